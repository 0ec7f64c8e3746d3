//! Generates `assets/bridge/protocol.ts` from the Rust types, and tests that the committed file is current.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use ts_rs::{Config, TS, TypeVisitor};

use super::*;

const UPDATE: &str = "UPDATE_DOCS=1 cargo test reference";

/// Returns an example of each question, with the TypeScript type of its reply. `tsc` fails on a question that is
/// missing here, and a test in `agent/bridge.rs` puts each example to the engine.
pub fn questions() -> Vec<(Value, &'static str)> {
    vec![
        (json!({"type": "hello", "version": VERSION}), "Welcome"),
        (json!({"type": "ping"}), "null"),
        (json!({"type": "command", "name": "none", "args": ""}), "null"),
        (json!({"type": "complete", "name": "plan", "prefix": ""}), "Array<Completion>"),
        (json!({"type": "tool", "name": "checklist_read", "input": {}}), "ToolOutcome"),
        (json!({"type": "gate", "name": "read", "input": {}, "stage": "only", "messages": []}), "Gate"),
        (
            json!({"type": "call_result", "call": "c", "tool": "read", "input": {}, "digest": "", "text": "", "details": ""}),
            "Amendment",
        ),
        (json!({"type": "user_shell", "command": "true"}), "null"),
        (json!({"type": "finish"}), "null"),
        (json!({"type": "prompt", "typed": "a", "prompt": "a", "tools": []}), "PromptReply"),
        (json!({"type": "queued_prompt", "typed": "/a", "prompt": "b"}), "null"),
        (json!({"type": "compacted", "tools": []}), "Briefing | null"),
    ]
}

pub fn typescript_type(reply: &Reply) -> String {
    fn name_of<T: TS>(_: &T) -> String {
        T::name(&Config::new())
    }
    match reply {
        Reply::Nothing => name_of(&()),
        Reply::Welcome(value) => name_of(value),
        Reply::Prompt(value) => name_of(value),
        Reply::Briefing(value) => name_of(value),
        Reply::Tool(value) => name_of(value),
        Reply::Gate(value) => name_of(value),
        Reply::Amendment(value) => name_of(value),
        Reply::Completions(value) => name_of(value),
    }
}

/// Collects the declaration of a type, and of every type that it uses.
struct Declarations {
    config: Config,
    by_name: BTreeMap<String, String>,
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        let is_built_in = T::output_path().is_none();
        if is_built_in {
            return;
        }
        let is_new = self.by_name.insert(T::ident(&self.config), T::decl(&self.config)).is_none();
        if is_new {
            T::visit_dependencies(self);
        }
    }
}

fn typescript() -> String {
    let mut declarations = Declarations { config: Config::new().with_large_int("number"), by_name: BTreeMap::new() };
    declarations.visit::<FromBridge>();
    declarations.visit::<ToBridge>();

    let mut text = format!("// Generated from src/pi/protocol/, which explains each message, by: {UPDATE}\n\n");
    text += &format!("export type Version = {VERSION};\n\nexport interface Replies {{\n");
    for (question, reply) in questions() {
        text += &format!("  {}: {reply};\n", question["type"]);
    }
    text += "}\n";
    for declaration in declarations.by_name.values() {
        text += &format!("\nexport {}\n", one_variant_a_line(declaration));
    }
    text
}

/// ts-rs writes a type on one line, which it breaks only for the comments on fields. Those are left out here.
fn one_variant_a_line(declaration: &str) -> String {
    let code = declaration.lines().filter(|line| !line.trim_start().starts_with(['/', '*']));
    code.collect::<String>().replace(r#" | { "type""#, "\n  | { \"type\"")
}

#[test]
fn the_bridges_types_are_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/bridge/protocol.ts");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, typescript()).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == typescript(), "protocol.ts is out of date: {UPDATE}");
}
