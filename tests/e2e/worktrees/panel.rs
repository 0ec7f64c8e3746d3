//! `/agents`, and the status line's word on the other agents.

use super::*;
use crate::harness::{Tui, wait_until};

/// Opens the form with `key`, and fills it in.
fn start_from_panel(tui: &Tui, key: &str, name: &str, task: &str) {
    tui.press(key, "in a new worktree");
    tui.press(&format!("{name}\r{task}"), task);
    tui.send("\r");
}

#[test]
fn a_prompt_is_started_visited_stopped_merged_and_removed() {
    let world = World::new(agent);
    let tui = world.enter("/agents");
    tui.wait_for("(this one)");
    start_from_panel(&tui, "a", "side", "do: echo side > side.txt");
    world.wait_requests(2);
    tui.press("/side\r", "Agents: side");
    tui.wait_words("side 1 uncommitted file");
    tui.press("\r", "All done.");
    tui.submit("/attach-agent");
    tui.wait_for("project (main)");

    tui.says("/agents", "(this one)");
    tui.press("/side\r", "Agents: side");
    tui.press("d", "+side");
    tui.press("q", "Agents: side");
    tui.press("x", "a live agent");
    tui.press("q", "Agents: side");
    tui.press("s", "y stop");
    tui.press("y", "no agent");
    tui.press("m", "Commit what is uncommitted, and merge side into main?");
    tui.press("y", "Merged side into main");
    assert_eq!(world.read("side.txt"), "side\n");
    tui.press("x", "Remove side?");
    tui.press("y", "Removed side");
    assert!(listed(&world).is_empty());
}

#[test]
fn a_workflow_and_a_plan_start_once_agreed_to_and_their_reports_call_for_the_user() {
    let world = World::new(agent);
    world.write(".pi-suite/workflows/hi.json", r#"{"messages": {"hi": "Hello."}, "start": [{"msg": "hi"}]}"#);
    world.write(".pi-suite/worktree.json", r#"{"setup": "true"}"#);
    world.write("PLAN.md", "- [ ] One\n");
    let tui = world.enter("/agents");
    tui.wait_for("(this one)");
    start_from_panel(&tui, "w", "greet", "hi");
    tui.wait_words("Trust the set-up command?");
    tui.press("y", "Agree, and start greet?");
    assert!(listed(&world).is_empty());
    tui.press("y", "greet needs you: /agents");
    tui.wait_for("✓ finished");
    tui.press("r", "Workflow hi");
    tui.send("q");
    tui.wait_gone("needs you");

    start_from_panel(&tui, "p", "plan", "PLAN.md");
    tui.wait_words("--no-check");
    tui.press("q", "in a new worktree");
    tui.press(" --no-check", "PLAN.md --no-check");
    tui.press("\r", "plan needs you");
    assert_eq!(fs::read_to_string(folder_of(&world, "plan").join("PLAN.md")).unwrap(), "- [x] One\n");
}

#[test]
fn a_yes_agrees_to_exactly_what_was_shown() {
    let world = World::new(agent);
    for name in ["look", "other"] {
        let workflow = json!({"messages": {"it": format!("Message of {name}.")}, "start": [{"msg": "it"}], "loop": [{"tree": "it"}, {"msg": "it"}]});
        world.write(&format!(".pi-suite/workflows/{name}.json"), workflow.to_string());
    }
    world.write("PLAN.md", "Check: `test -e README.md`\n\n- [ ] One\n");
    world.commit_all();
    let tui = world.enter("/agents");
    tui.wait_for("(this one)");
    start_from_panel(&tui, "p", "plan", "PLAN.md --review look");
    tui.wait_words("Agree, and start plan?");
    tui.wait_words("test -e README.md");
    tui.wait_words("Message of look.");
    assert!(world.requests().is_empty());

    // The file changes while the question is open, so the yes does not cover it.
    let changed = json!({"messages": {"it": "Something else."}, "start": [{"msg": "it"}], "loop": [{"tree": "it"}, {"msg": "it"}]});
    world.write(".pi-suite/workflows/look.json", changed.to_string());
    tui.press("y", "Something else.");
    assert!(world.requests().is_empty());
    tui.press("y", "plan needs you");
    assert_eq!(world.run(&["run", "other"]).code, 2);
}

#[test]
fn an_agent_that_waits_for_an_answer_is_named_in_the_status_line_and_listed_first() {
    let world = World::new(agent);
    world.extension(
        "ask",
        r#"pi.registerCommand("ask", { handler: async (_, ctx) => { await ctx.ui.confirm("Sure?", "") } })"#,
    );
    world.write("mine", "");
    start(&world, &["a"]);
    let other = world.open(&["--worktree", "z"]);
    other.wait_words("do not come along");
    other.says("/ask", "Sure?");
    let tui = world.open(&[]);
    assert!(!tui.screen().contains("needs you"));
    other.send("\x1c/detach\r");
    wait_until("the client to leave", || other.exit_status().is_some());
    tui.wait_for("z needs you: /agents");
    tui.says("/agents", "no agent");
    tui.press("\r", "Sure?");
}
