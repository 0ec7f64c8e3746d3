//! The JSON Schema of `workflow.json`, made from the types that read it.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::{Number, Workflow};

impl JsonSchema for Number {
    fn schema_name() -> Cow<'static, str> {
        "Number".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "integer"], "pattern": "^[0-9]+$", "minimum": 0 })
    }
}

pub fn schema() -> Value {
    let mut generator = SchemaSettings::draft07().into_generator();
    let workflow = generator.subschema_for::<Workflow>();
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "workflow.json",
        "description": "Workflows by number, or the fields of workflow 1 alone.",
        "type": "object",
        "patternProperties": { "^[0-9]+$": workflow },
        "allOf": [workflow],
        "definitions": generator.definitions(),
    })
}
