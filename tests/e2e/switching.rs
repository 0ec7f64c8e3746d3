//! Beside extensions that are still installed: those that pi-suite replaces, and others.

use serde_json::json;

use crate::fixtures::{echo, messages};
use crate::harness::{Reply, Request, World};

/// Has the old extensions' names, and leaves a file behind if any is used.
const OLD: &str = r#"
import * as fs from "node:fs";
export default (pi) => {
  const used = async () => { fs.writeFileSync("theirs", ""); return { content: [] }; };
  for (const name of ["workflow", "msg", "checklist", "plan", "plan:exit", "revdiff-plan-mode", "wal"]) {
    pi.registerCommand(name, { description: "Theirs", handler: used });
  }
  for (const name of ["checklist_create", "revdiff_submit_plan"]) {
    pi.registerTool({ name, label: name, description: "Theirs", parameters: { type: "object" }, execute: used });
  }
  for (const name of ["plan", "revdiff-plan"]) pi.registerFlag(name, { type: "boolean" });
  pi.registerShortcut("ctrl+alt+p", { handler: used });
};"#;

fn agent(request: &Request) -> Reply {
    match (&*request.last_user(), request.replies_so_far()) {
        ("two", 0) => Reply::tool("checklist_create", json!({"tasks": [{"title": "Ours"}]})),
        _ => echo(request),
    }
}

#[test]
fn our_commands_and_tools_win_and_the_way_to_remove_theirs_is_said_once() {
    let world = World::new(agent);
    world.write_home("old/package.json", r#"{"name": "old", "pi": {"extensions": ["index.js"]}}"#);
    world.write_home("old/index.js", OLD);
    world.pi_setting("packages", json!(["~/old"]));
    world.workflow(json!({"start": messages([1]), "loop": [{"tree": 1}, {"msg": 2}], "rounds": 1}));
    let tui = world.open(&[]);
    tui.wait_words("pi remove '~/old'");
    tui.says("/workflow 1", "Workflow 1 succeeded");
    tui.wait_for("Checklist 0/1");
    tui.press("\x1b\x10", "PLAN");
    tui.submit("/plan:exit");
    tui.wait_gone("PLAN");
    // Typed, so that pi's completion list is open at the Enter.
    tui.press("/checklist", "Show the whole checklist");
    tui.press("\r", "┏ Checklist");
    assert!(!world.project.join("theirs").exists());
    drop(tui);

    let tui = world.enter("/msg 3");
    tui.wait_for("Answer to three.");
    assert!(!tui.screen().contains("pi remove"));
    assert!(world.program(world.bin.join("pi"), &["remove", "~/old"]).output().unwrap().status.success());
}

#[test]
fn another_extensions_dialog_widget_and_shortcut_work() {
    let world = World::new(echo);
    world.extension(
        "other",
        r#"pi.on("session_start", (_, ctx) => ctx.ui.setWidget("w", ["a widget"]));
        pi.registerShortcut("ctrl+alt+k", { handler: async (ctx) => {
          const fruit = await ctx.ui.select("Pick one", ["apple", "pear"]);
          ctx.ui.setStatus("s", `${fruit} for ${await ctx.ui.input("For whom?")}`);
        } });"#,
    );
    let tui = world.open(&[]);
    tui.wait_for("a widget");
    tui.press("\x1b\x0b", "Pick one");
    tui.press("\x1b[B\r", "For whom?");
    tui.press("me\r", "pear for me");
    assert!(!tui.screen().contains("pi-suite has too"));
}
