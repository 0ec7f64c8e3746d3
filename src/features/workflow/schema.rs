//! The JSON Schemas of `workflow.json` and of a workflow file, made from the types that read them.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::named::{MAX_GUARDED_ROUNDS, Param};
use super::{MAX_ROUNDS, Number, Workflow};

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

/// A workflow file has the fields of a numbered workflow, with names in place of numbers, and four of its own.
pub fn file_schema() -> Value {
    let mut generator = SchemaSettings::draft07().into_generator();
    let param = generator.subschema_for::<Param>();
    let mut schema = generator.into_root_schema_for::<Workflow>().to_value();
    let text = json!({ "type": "string" });
    let file = json!({ "type": "object", "properties": { "file": text }, "required": ["file"], "additionalProperties": false });
    let by_name =
        |about: &str, entry: Value| json!({ "description": about, "type": "object", "additionalProperties": entry });
    schema["title"] = json!("A workflow file");
    schema["definitions"]["Number"] =
        json!({ "description": "The name of a message or a command.", "type": ["string", "integer"] });
    schema["if"] = json!({ "anyOf": [{ "required": ["until"] }, { "required": ["stopWhenUnchanged"] }, { "required": ["budget"] }] });
    schema["else"] = json!({ "properties": { "rounds": { "maximum": MAX_ROUNDS } } });
    let properties = &mut schema["properties"];
    properties["name"] = json!(false);
    properties["rounds"]["maximum"] = json!(MAX_GUARDED_ROUNDS);
    properties["description"] = json!({ "description": "Shown in lists.", "type": "string" });
    properties["params"] = by_name("The values that {{name}} stands for.", json!(param));
    properties["messages"] = by_name("Each is a text, or a file beside this one.", json!({ "oneOf": [text, file] }));
    properties["commands"] = by_name("Each is a program and its arguments, with no shell.", text);
    schema
}
