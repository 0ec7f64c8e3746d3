//! The morning in the terminal: the report's keys, and notes on an item's diff.

use serde_json::json;

use super::morning::{THREE, mending_agent, morning_project, night, object_to, report};
use super::{WAIT, changed_in, item_of, run, subjects};
use crate::harness::{Reply, World, wait_until};

/// Item 2 is blocked, item 3 waits for it, and the verifier objects to item 4.
fn troubled_night() -> World {
    let plan =
        THREE.replace("b.txt\n", "b.txt\nstuck: Which port?\n") + "\n### Task 4: Dd\n- [ ] d\n\ntry1: echo d > d.txt\n";
    let world = morning_project(&plan);
    object_to(&world, "<item>\n### Task 4");
    assert_eq!(run(&world, &["--commit", "--tries", "1"]).code, 1);
    world
}

#[test]
fn each_action_works_from_the_report_in_the_runs_conversation_and_in_any_other() {
    for options in [&["-c"][..], &[]] {
        let world = troubled_night();
        let tui = world.open(options);
        tui.says("/report", "1 of 4 done, 1 failed, 1 blocked, 1 not begun");
        tui.wait_words("t answer · d drop · b restore");
        assert!(
            !tui.screen().contains("/workflow resume") && tui.screen().matches("4 Dd").count() == 1,
            "{}",
            tui.screen()
        );

        tui.press("b", "1 file put back");
        assert_eq!(world.read("b.txt"), "b\n");
        std::fs::remove_file(world.project.join("b.txt")).unwrap();
        tui.press("t", "Your answer for Item 2 (Bb): Which port?");
        tui.press("run: echo 80 > b.txt\r", "3 of 4 done, 1 failed  ");

        tui.press("gA", "Accept Item 4 (Dd) as it is?");
        tui.press("y", "4 of 4 done  ");
        tui.wait_words("Nothing needs you");
        tui.press("gjd", "The plan builds on it in item 3.");
        tui.press("y", "3 of 4 done, 1 dropped  ");
        assert_eq!(subjects(&world), ["Task 1: Aa", "Task 2: Bb", "Task 3: Cc", "Task 4: Dd", "Revert \"Task 2: Bb\""]);
        assert!(world.read("PLAN.md").contains("[ ] b") && world.read("b.txt").is_empty());
    }
}

#[test]
fn each_action_is_a_command_in_any_conversation() {
    let world = troubled_night();
    let tui = world.open(&[]);
    tui.says("/plan:restore 4", "1 file put back");
    std::fs::remove_file(world.project.join("d.txt")).unwrap();
    tui.says("/plan:accept 1", "nothing to accept");
    tui.says("/plan:accept 4", "PLAN.md: 2 of 4 done");
    tui.says("/plan:retry 2 run: echo 80 > b.txt", "PLAN.md: 4 of 4 done");
    tui.says("/plan:drop 2", "PLAN.md: 3 of 4 done, 1 dropped");
    tui.says("/changes item 3", "c.txt (new file)");
    assert_eq!(subjects(&world).len(), 5);
}

#[test]
fn notes_on_several_items_mend_each_in_its_own_context() {
    for options in [&["-c"][..], &[]] {
        let world = night(THREE, 0);
        let asked_before = world.requests().len();
        let tui = world.open(options);
        tui.says("/report", "3 of 3 done");
        tui.press("\r", "a.txt (new file)");
        tui.press("]crun: echo first >> a.txt\r", "✎ run: echo first");
        tui.press("q", "What was done");
        tui.press("G\r", "1 note outside this diff: item 1");
        tui.press("]crun: echo third >> c.txt\r", "✎ run: echo third");
        tui.send("s");
        tui.wait_until("both mends", |screen| {
            screen.matches("mended").count() == 2 && screen.contains("3 of 3 done  ")
        });
        assert_eq!([changed_in(&world, "HEAD~"), changed_in(&world, "HEAD")], ["M a.txt", "M c.txt"]);

        let requests = world.requests().split_off(asked_before);
        let firsts: Vec<_> = requests.iter().filter(|request| request.replies_so_far() == 0).collect();
        assert_eq!(
            firsts.iter().map(|request| item_of(request)[..10].to_owned()).collect::<Vec<_>>(),
            ["### Task 1", "### Task 3"]
        );
        let prompt = firsts[0].last_user();
        assert!(
            prompt.contains("On a.txt:1:\n```diff\n+a\n```\nrun: echo first") && !prompt.contains("echo third"),
            "{prompt}"
        );

        tui.press("g\r", "+first");
        assert!(!tui.screen().contains('✎'), "{}", tui.screen());
    }
}

#[test]
fn notes_that_no_run_takes_are_kept() {
    let world = night(THREE, 0);
    let tui = world.open(&[]);
    tui.says("/changes item 1", "a.txt (new file)");
    tui.press("]cKeep me\r", "✎ Keep me");
    std::fs::remove_dir_all(world.home.join(".local/share/pi-suite/plan-runs")).unwrap();
    tui.press("s", "Your notes are kept");
    tui.says("/changes item 1", "✎ Keep me");
}

#[test]
fn reverting_a_whole_item_in_its_diff_drops_it() {
    let world = night(THREE, 0);
    let tui = world.open(&["-c"]);
    tui.says("/changes item 1", "a.txt (new file)");
    tui.press("T", "Drop Item 1 (Aa)?");
    tui.press("y", "3 items: 2 done, 1 dropped");
    assert!(world.read("PLAN.md").contains("[ ] a") && !world.project.join("a.txt").exists());
    wait_until("the report", || report(&world)["items"][0]["status"] == "dropped");
}

#[test]
fn an_order_from_the_shell_goes_to_the_terminal_that_has_the_run() {
    let world = night(THREE, 0);
    let tui = world.open(&["-c"]);
    tui.says("/report", "3 of 3 done");
    let ran = world.run(&["item", "drop", "1"]);
    assert!(ran.code == 0 && ran.err.contains("has this run"), "{}{}", ran.out, ran.err);
    tui.wait_words("2 of 3 done, 1 dropped");
}

#[test]
fn a_paused_run_is_resumed_from_its_report_in_another_conversation() {
    let world = morning_project(&THREE.replace("echo b > b.txt", &format!("echo b > b.txt; {WAIT}")));
    let name = world.run(&["run", "PLAN.md", "--check", "true", "--commit", "--detach"]).out;
    wait_until("item 2", || world.home.join(".cache/begun").exists());
    assert_eq!(world.run(&["stop", name.trim()]).code, 0);
    world.write_home(".cache/go", "");
    let tui = world.open(&[]);
    tui.says("/report", "c resume");
    tui.press("c", "3 of 3 done  ");
    assert_eq!(subjects(&world).len(), 3);
}

#[test]
fn a_task_of_the_checklist_is_dropped_from_the_shell() {
    let world = World::new(|request| match (item_of(request).as_str(), request.replies_so_far()) {
        ("", 0) => {
            Reply::tool("checklist_create", json!({"tasks": [{"title": "Walls", "notes": "try1: echo w > w.txt"}]}))
        }
        _ => mending_agent(request),
    });
    let tui = world.enter("make a list");
    tui.wait_for("No item.");
    tui.says("/plan:run", "1 item to do");
    tui.press("\r", "1 item: 1 done");
    tui.submit("/quit");
    tui.wait_exit();
    let ran = world.run(&["item", "drop", "1"]);
    assert!(ran.code == 0 && !world.project.join("w.txt").exists(), "{}{}", ran.out, ran.err);
    world.open(&["-c"]).wait_words("0/1");
}
