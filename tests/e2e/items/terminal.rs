//! `/plan:run`, its form and its panel.

use serde_json::json;

use super::{WAIT, agent, item_of, project, projects, run, subjects, tries, user};
use crate::fixtures::pid_in;
use crate::harness::{Reply, World, wait_until};

#[test]
fn the_form_starts_a_run_whose_items_can_be_read_restored_and_retried() {
    let world = project("- [ ] A\n  try1: echo kept > a.txt\n  stuck: Which port?\n- [ ] B\n  try1: echo b > b.txt\n");
    world.write("Makefile", "test:\n\ttrue\n");
    let tui = world.enter("/plan:run PLAN.md");
    tui.wait_words("make test");
    tui.press("\x15missing-program\r", "no program \"missing-program\"");
    tui.press("\x15true\t \r", "Not every item is done");
    assert_eq!((world.read("a.txt"), subjects(&world)), (String::new(), vec!["B".to_owned()]));

    tui.says("/plan:restore 1", "1 file put back");
    assert_eq!(world.read("a.txt"), "kept\n");
    tui.says("/plan:retry 1 Use port 80.", "Succeeded");
    assert!(
        world.requests().last().unwrap().last_user().contains("The reason: Which port?\n\nThe user says: Use port 80.")
    );
    assert_eq!(world.git(&["show", "--format=%s", "--name-only"]).trim(), "A\n\nPLAN.md\na.txt");

    world.write("PLAN.md", "- [ ] C\n");
    tui.says("/plan:run PLAN.md", "as you chose last time");
    tui.wait_words("[x] each done item");
}

#[test]
fn one_done_item_is_taken_back_and_the_later_one_stays() {
    let world = project("Check: `true`\n\n- [ ] A\n  try1: echo a > a.txt\n- [ ] B\n  try1: echo b > b.txt\n");
    let tui = world.enter("/plan:run PLAN.md");
    tui.wait_words("2 items to do");
    tui.press("\r", "Succeeded");
    tui.press("\x1cShow the latest run\r", "Enter diff");
    tui.press("gd", "Drop Item 1 (A)?");
    tui.press("y", "1 done, 1 dropped");
    assert_eq!([world.read("a.txt"), world.read("b.txt")], ["", "b\n"]);
}

#[test]
fn a_skipped_item_is_set_aside_and_the_run_goes_on() {
    let world =
        project("Check: `true`\n\n- [ ] A\n  try1: echo a > a.txt; echo $$ > ~/.cache/waiting; sleep 600\n- [ ] B\n");
    let tui = world.enter("/plan:run PLAN.md");
    tui.wait_words("named in the plan");
    tui.send("\r");
    pid_in(&world, "../home/.cache/waiting");
    tui.says("/workflow skip", "1 done, 1 skipped");
    assert_eq!((world.read("a.txt"), tries(&world).len()), (String::new(), 2));
}

#[test]
fn a_proposed_plan_is_implemented_item_by_item_from_its_menu() {
    let world = World::new(|request| {
        if item_of(request).is_empty() {
            return Reply::text(
                "<proposed_plan>\n# Two\n\n### Task 1: A\ntry1: touch a\n\n### Task 2: B\ntry1: touch b\n</proposed_plan>",
            );
        }
        agent(request)
    });
    let tui = world.enter("/plan do two things");
    tui.wait_words("Implement, then review");
    tui.press("\x1b[B\x1b[B\r", "2 items to do");
    tui.press("\r", "Succeeded");
    assert!(world.project.join("a").exists() && world.project.join("b").exists());
    let tools = world.requests().last().unwrap().tool_names();
    assert!(tools.contains(&"plan_item_report".to_owned()) && !tools.contains(&"plan_mark_done".to_owned()));

    tui.submit("afterwards");
    wait_until("the prompt", || world.prompts().last().is_some_and(|prompt| prompt == "afterwards"));
    assert!(!world.requests().last().unwrap().tool_names().contains(&"plan_item_report".to_owned()));
}

#[test]
fn the_checklist_is_worked_through_in_dependency_order_and_the_agent_cannot_tick_it() {
    let world = World::new(|request| match (item_of(request).as_str(), request.replies_so_far()) {
        ("", 0) => {
            let tasks = json!([{"id": "aaa", "title": "Roof", "dependsOn": ["bbb"]}, {"id": "bbb", "title": "Walls"}]);
            Reply::tool("checklist_create", json!({"tasks": tasks}))
        }
        ("Walls", 0) => Reply::tool("checklist_create", json!({"tasks": [{"title": "My own"}]})),
        _ => agent(request),
    });
    let tui = world.enter("make a list");
    tui.wait_for("No item.");
    tui.says("/plan:run", "2 items to do");
    tui.press("\r", "2 items: 2 done");
    assert_eq!(tries(&world), ["", "Walls", "Roof"]);
    tui.wait_words("2/2");
}

#[test]
fn an_items_review_opens_from_the_run_panel() {
    let world =
        project("Check: `true`\n\n- [ ] Cheat\n  try1: echo weaker > old_test.txt\n- [ ] B\n  try1: echo b > b.txt\n");
    world.write("old_test.txt", "strict\n");
    let tui = world.enter("/plan:run PLAN.md");
    tui.wait_words("named in the plan");
    tui.press("\r", "2 items: 2 done");
    tui.says("/changes item 3", "The latest run has no item 3.");
    tui.press("\x1cShow the latest run\r", "Enter diff");
    tui.press("g\r", "+weaker");
    tui.press("dG\r", "b.txt (new file)");
}

#[test]
fn the_users_pi_stays_free_and_one_key_leads_to_the_workers_and_one_back() {
    for world in projects(&format!("Check: `true`\n\n- [ ] A\n  try1: {WAIT}; echo a > a.txt\n")) {
        let tui = world.enter("/plan:run PLAN.md");
        tui.wait_words("named in the plan");
        tui.press("\r", "bash: touch ~/.cache/begun");
        assert!(!tui.screen().contains("End by calling"), "{}", tui.screen());
        tui.says("A question of mine", "No item.");

        tui.press("\x1c\x0f", "WORKER");
        tui.says("Use tabs.", "Steering: Use tabs.");
        tui.press("\x1c", "A question of mine");
        world.write_home(".cache/go", "");
        tui.wait_words("Succeeded");
        assert!(
            world.requests().iter().any(|request| !item_of(request).is_empty() && request.last_user() == "Use tabs.")
        );
        assert_eq!(world.read("a.txt"), "a\n");
    }
}

#[test]
fn attaching_to_a_background_run_shows_its_worker_too() {
    let world = project(&format!("- [ ] A\n  try1: {WAIT}\n"));
    assert_eq!(world.run(&["run", "PLAN.md", "--check", "true", "--detach"]).code, 0);
    wait_until("the item", || world.home.join(".cache/begun").exists());
    let tui = world.spawn(env!("CARGO_BIN_EXE_pi-suite"), &["attach"], 120, 40);
    tui.wait_words("bash: touch ~/.cache/begun");
    tui.press("w", "End by calling");
    tui.press("\x1c", "w watch");
    tui.press("w", "WORKER");
    // The terminal comes back by itself when the worker ends.
    world.write_home(".cache/go", "");
    tui.wait_until("the end", |_| tui.history().to_lowercase().contains("succeeded"));
}

#[test]
fn a_run_goes_on_beside_a_command_that_never_ends() {
    for world in projects("Check: `true`\n\n- [ ] A\n  try1: echo a > a.txt\n") {
        world.commands(&["sh -c 'echo $$ > ~/.cache/waiting; sleep 600'"]);
        let tui = world.enter("/cmd 1");
        pid_in(&world, "../home/.cache/waiting");
        tui.says("/plan:run PLAN.md", "named in the plan");
        tui.press("\r", "Succeeded");
        assert_eq!(world.read("a.txt"), "a\n");
    }
}

#[test]
fn a_set_aside_item_outlasts_the_checkpoints_and_gits_garbage_collection() {
    for world in projects("- [ ] A\n  try1: echo kept > a.txt\n  stuck: Which port?\n") {
        assert_eq!(run(&world, &["--commit"]).code, 1);
        user(&world, "rm -rf ~/.local/share/pi-suite/checkpoints; git gc -q --prune=now");
        world.open(&["-c"]).says("/plan:restore 1", "1 file put back");
        assert_eq!(world.read("a.txt"), "kept\n");
    }
}
