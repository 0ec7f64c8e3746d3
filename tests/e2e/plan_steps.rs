//! An approved plan's steps: edits between ticks, the user's own ticks, the ways in which a plan ends.

use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::{Signal, kill};
use serde_json::json;

use crate::fixtures::{echo, messages};
use crate::harness::{Reply, Request, Tui, World, wait_until};

const TASKS: &str = "# Export\n\n## Task 1: Read\n\n- [ ] run the tests\n\n## Task 2: Write\n\n- [ ] run the tests\n\n\
                     ## Task 3: Document\n\nSay how.\n";

/// Submits PLAN.md, and then ticks the step that each `tick N` names.
fn file_agent(request: &Request) -> Reply {
    let prompt = request.last_user();
    if !request.tool_results().is_empty() {
        return Reply::text(format!("Finished {prompt}."));
    }
    match prompt.strip_prefix("tick ") {
        Some(number) => Reply::tool("revdiff_mark_done", json!({"index": number.parse::<u8>().unwrap()})),
        None if prompt == "file" => Reply::tool("revdiff_submit_plan", json!({"filePath": "PLAN.md"})),
        None => echo(request),
    }
}

fn review(world: &World, plan: &str) -> Tui {
    world.write("PLAN.md", plan);
    let tui = world.open(&["--revdiff-plan", "file"]);
    tui.wait_for("┏ Review · Export");
    tui
}

fn add_review_workflow(world: &World) {
    world.workflow(json!({"rounds": 1, "start": messages([1]), "loop": [{"tree": 1}, {"msg": 2}]}));
}

/// Opens the menu of a proposed plan at "Implement, then review", and takes it.
fn implement_then_review(tui: &Tui) {
    tui.wait_for("Implement, then review");
    tui.send("\x1b[B\x1b[B\x1b[B\r");
}

fn proposing(plan: &'static str, implementing: &'static str) -> World {
    let world = World::new(move |request| match &*request.last_user() {
        "talk" => Reply::text(format!("Here it is: <proposed_plan>\n{plan}</proposed_plan>")),
        "Implement the plan." => Reply::text(implementing),
        _ => echo(request),
    });
    add_review_workflow(&world);
    world
}

#[test]
fn ticks_follow_their_steps_through_edits_and_change_nothing_that_was_sent() {
    let world = World::new(file_agent);
    let tui = review(&world, TASKS);
    tui.press("A", "Approve the plan");
    tui.press("y", "Finished file.");
    tui.wait_words("Task 1: Read ▶ 1 run the tests Task 2: Write · 2 run the tests · 3 Task 3: Document");
    let since_approval = world.requests().len();

    // The first save is by rename, and the second must be seen all the same.
    let edited = TASKS.replacen("- [ ] run", "- [ ] inserted\n- [ ] run", 1);
    world.write("PLAN.md.new", &edited);
    std::fs::rename(world.project.join("PLAN.md.new"), world.project.join("PLAN.md")).unwrap();
    tui.wait_for("▶ 1 inserted");
    let edited = edited.replacen("run the tests", "run all tests", 1);
    world.write("PLAN.md", &edited);
    tui.wait_for("· 2 run all tests");

    tui.says("tick 0", "Finished tick 0.");
    let refusal = world.requests().pop().unwrap().tool_results().remove(0);
    assert!(refusal.contains("Nothing was ticked") && refusal.contains("4. run all tests"), "{refusal}");
    tui.says("tick 1", "Finished tick 1.");
    assert_eq!(world.read("PLAN.md"), edited.replace("[ ] run the tests", "[x] run the tests"));
    for number in [2, 3, 4] {
        tui.says(&format!("tick {number}"), &format!("Finished tick {number}."));
    }
    tui.wait_for("The plan is complete");
    assert_eq!(world.read("PLAN.md"), edited.replace("[ ]", "[x]"));
    tui.says("thanks", "Answer to thanks.");

    let requests = world.requests();
    let first = &requests[since_approval];
    assert!(first.system().contains("your one list"));
    for later in &requests[since_approval..] {
        assert_eq!((later.system(), later.tool_names()), (first.system(), first.tool_names()));
    }
}

#[test]
fn a_review_says_what_it_waits_for_and_the_user_ticks_and_skips() {
    let plan = "# Export\n- [ ] Build it\n- [ ] Look in the browser\n- [ ] Tell the team\n";
    let world = proposing(plan, "[DONE:0] I leave `[DONE:1]` to you.");
    let tui = world.enter("/plan talk");
    implement_then_review(&tui);
    tui.wait_for("The review waits for: “Look in the browser”");
    tui.press("\x1c\t", "┏ Plan 1/3");
    tui.press(" ", "✓ 2 Look in the browser");
    tui.press(" ", "▶ 2 Look in the browser");
    tui.press(" ", "Plan 2/3");
    tui.press("jn", "Answer to two.");
}

#[test]
fn a_plan_with_a_numbered_list_or_no_steps_ends_and_is_reviewed() {
    for (plan, ending) in [
        ("# Export\n1. Read\n2. Write\n", "The plan is complete"),
        ("# Export\nJust do it.\n", "The plan has ended with its turn"),
    ] {
        let world = proposing(plan, "[DONE:0] [DONE:1]");
        let tui = world.enter("/plan talk");
        implement_then_review(&tui);
        wait_until(ending, || world.prompts().contains(&"two".to_owned()));
    }
}

#[test]
fn the_review_runs_when_the_last_step_moves_the_plan_away() {
    for folder in ["done", "elsewhere"] {
        let world = World::new(move |request| match (&*request.last_user(), request.tool_results().len()) {
            ("Implement the plan.", 0) => {
                Reply::tool("bash", json!({"command": format!("mkdir {folder}; mv PLAN.md {folder}")}))
            }
            ("Implement the plan.", _) => Reply::text("[DONE:0] [DONE:1]"),
            _ => file_agent(request),
        });
        add_review_workflow(&world);
        let tui = review(&world, "# Export\n- [ ] Build it\n- [ ] Put this plan away\n");
        tui.press("q", "closed without a decision");
        tui.submit("/plan");
        implement_then_review(&tui);
        tui.wait_for("Answer to two.");
        assert_eq!(world.read(&format!("{folder}/PLAN.md")).contains("[x] Put"), folder == "done");
    }
}

#[test]
fn a_note_and_an_edit_in_the_editor_outlast_pi() {
    let mut world = World::new(file_agent);
    let editor = world.home.join("editor");
    world.write_home("editor", "#!/bin/sh\necho 'From the editor.' >> \"$1\"\necho Editing now\nread line\n");
    std::fs::set_permissions(&editor, std::fs::Permissions::from_mode(0o755)).unwrap();
    world.env("VISUAL", editor);
    world.extension("quit", r#"process.once("SIGUSR2", () => process.exit(0));"#);
    let tui = review(&world, "# Export\n- [ ] Build it\n\n```md\n```sh\n```\n```\n");
    tui.wait_for("Line 5: a fence inside a fence");

    tui.press("e\x07", "Editing now");
    let pi = tui.pi_pid();
    kill(pi, Signal::SIGUSR2).unwrap();
    wait_until("pi to end", || !tui.descendants().contains(&pi));
    tui.press("\r", "From the editor.");
    tui.wait_for("restart");
    tui.press("\x13", "┏ Review");
    assert!(world.read("PLAN.md").ends_with("From the editor.\n"));

    // With pi down, no session can store the note.
    tui.press("cKeep me\r", "Review, 1 note");
    tui.signal(Signal::SIGTERM);
    tui.wait_exit();
    let history = tui.history();
    let path = history.split_once("Your unsaved edits are in ").unwrap().1.trim();
    assert!(std::fs::read_to_string(path).unwrap().ends_with("Keep me"));
}
