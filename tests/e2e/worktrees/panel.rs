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
    tui.press("h", "y stop");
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
    tui.press("o", "Workflow hi");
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

/// Opens `/agents` with this worktree selected.
fn panel_at(world: &World, name: &str) -> Tui {
    let tui = world.enter("/agents");
    tui.wait_for("(this one)");
    tui.press(&format!("/{name}\r"), &format!("Agents: {name}"));
    tui
}

#[test]
fn a_squash_is_checked_first_and_a_forced_removal_keeps_the_commits() {
    let world = World::new(agent);
    world.write("PLAN.md", "- [ ] One\n  do: touch one\n- [ ] Two\n  do: touch two\n");
    world.commit_all();
    assert_eq!(
        world.run(&["run", "PLAN.md", "--check", "sh -c '! ls stop'", "--commit", "--worktree", "side"]).code,
        0
    );
    shell(&world, &world.project, "touch stop; git add stop; git commit -qm Stop");
    let tui = panel_at(&world, "side");
    tui.press("m", "must first pass this check");
    tui.press("o", "nothing was merged");
    shell(&world, &world.project, "git reset -q --hard HEAD~");
    tui.press("q", "Agents: side");
    tui.press("m", "as one commit");
    tui.press("o", "Merged side into main");
    assert_eq!(world.git(&["log", "-2", "--format=%B"]), "side\n\n- One\n- Two\n\nMore\n\n");

    let folder = folder_of(&world, "side");
    shell(&world, &folder, "git commit -q --allow-empty -m Later; touch draft");
    tui.press("x", "delete it anyway");
    tui.wait_words("an untracked file: draft");
    tui.press("D", "Removed side");
    assert!(!folder.exists());
    assert_eq!(world.git(&["log", "-1", "--format=%s", "side"]), "Later\n");
}

#[test]
fn a_conflict_is_offered_to_an_agent() {
    let world = World::new(agent);
    let folder = start(&world, &["side"]);
    shell(&world, &folder, "echo theirs > README.md");
    shell(&world, &world.project, "echo ours > README.md; git commit -qam Ours");
    let tui = panel_at(&world, "side");
    tui.press("m", "Have an agent resolve it in side?");
    tui.press("y", "Started side");
    world.wait_requests(2);
    wait_until("the agent to rest", || world.run(&["worktree", "list"]).out.contains(": idle"));
    tui.press("m", "Merge side into main?");
    tui.press("y", "Merged side into main");
    assert_eq!(world.read("README.md"), "both\n");
}

#[test]
fn a_worktrees_changes_are_searched_and_their_notes_go_to_its_agent() {
    let world = World::new(agent);
    let folder = start(&world, &["side"]);
    shell(&world, &folder, "echo committed > a.txt; git add .; git commit -qm A; printf 'one\\nneedle\\n' > b.txt");
    let tui = panel_at(&world, "side");
    // The first notes reopen the worktree's conversation, and the second find its agent alive.
    for (count, note) in [(1, "Why this?"), (2, "And this?")] {
        tui.press("d", "Changes · the worktree side");
        tui.wait_for("+committed");
        tui.press(&format!("/needle\rc{note}\r"), "1 note");
        tui.press("s", "Agents: side");
        let prompt = world.wait_requests(count).pop().unwrap().last_user();
        assert!(prompt.ends_with(&format!("On b.txt:2:\n```diff\n+needle\n```\n{note}")), "{prompt}");
        tui.wait_words("The agent in side has your notes.");
    }
    assert_eq!(world.requests()[1].user_texts().len(), 2);
    assert!(!tui.screen().contains("All done."));
}
