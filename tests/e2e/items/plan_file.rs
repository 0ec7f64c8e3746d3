//! The plan is the user's. Only the conductor ticks it.

use std::thread;

use super::{CHECK, WAIT, assert_ends, changed_in, meanwhile, projects, run, status, subjects, tries, user};
use crate::harness::wait_until;

#[test]
fn a_plan_that_its_last_item_moves_is_ticked_there() {
    for options in [&["--commit"][..], &[]] {
        for world in projects("- [ ] A\n  try1: touch a\n- [ ] Archive\n  try1: mkdir done; git mv PLAN.md done/\n") {
            assert_ends(&run(&world, options), 0, &["done 1", "done 1"]);
            assert_eq!(world.read("done/PLAN.md").matches("[x]").count(), 2);
            assert!(!world.project.join("PLAN.md").exists());
            assert_eq!(status(&world), if options.is_empty() { " D PLAN.md\n?? a\n?? done/\n" } else { "" });
        }
    }
}

#[test]
fn items_that_the_agent_deletes_stay_in_the_plan_and_get_their_turn() {
    let plan = "- [ ] A\n  try1: sed -i 3,4d PLAN.md\n- [ ] B\n  try1: rm PLAN.md\n- [ ] C\n";
    for options in [&["--commit"][..], &[]] {
        for world in projects(plan) {
            assert_ends(&run(&world, options), 0, &["done 1"; 3]);
            assert_eq!((world.read("PLAN.md"), tries(&world).len()), (plan.replace("[ ]", "[x]"), 3));
            assert_eq!(status(&world), if options.is_empty() { " M PLAN.md\n" } else { "" });
        }
    }
}

#[test]
fn the_users_edits_of_the_plan_stay_uncommitted_beside_the_ticks() {
    for world in projects(&format!("- [ ] A\n  try1: {WAIT}\n- [ ] B\n")) {
        let ran = meanwhile(
            &world,
            &["--commit"],
            r"sed -i '1i - [ ] New\n  try1: touch new' PLAN.md; sed -i 's/ ] B/x] B/' PLAN.md",
        );
        assert_ends(&ran, 0, &["done 1", "done 1"]);
        assert_eq!((subjects(&world), changed_in(&world, "HEAD")), (vec!["A".into(), "New".into()], "A new".into()));
        assert_eq!(world.read("PLAN.md").matches("[x]").count(), 3);
        assert!(!world.git(&["show", "HEAD:PLAN.md"]).contains("New"));
    }
}

#[test]
fn an_item_that_the_user_unticks_is_done_again_on_resuming() {
    for world in projects("- [ ] A\n  try1: echo a >> a.txt\n- [ ] B\n") {
        assert_eq!(run(&world, &["--commit"]).code, 0);
        user(&world, "sed -i '1s/x/ /' PLAN.md");
        assert_ends(&world.run(&["run", "--resume", "--json"]), 0, &["done 1"; 3]);
        assert_eq!(tries(&world), ["- [ ] A", "- [ ] B", "- [ ] A"]);
        assert_eq!([world.git(&["show", "HEAD:a.txt"]), status(&world)], ["a\na\n", ""]);
    }
}

#[test]
fn a_plan_that_is_being_run_is_refused_with_the_name_of_the_first_run() {
    for world in projects(&format!("- [ ] A\n  try1: {WAIT}\n")) {
        thread::scope(|scope| {
            let mut first = world.command(&["run", "PLAN.md", "--check", CHECK, "--commit"]);
            let first = scope.spawn(move || first.output().unwrap());
            wait_until("the item", || world.home.join(".cache/begun").exists());
            let listed: serde_json::Value = serde_json::from_str(&world.run(&["ls", "--json"]).out).unwrap();
            let second = world.run(&["run", "./PLAN.md", "--no-check"]);
            world.write_home(".cache/go", "");
            let refusal = format!("PLAN.md is being run already, by {}", listed["name"].as_str().unwrap());
            assert!(second.code == 2 && second.err.contains(&refusal), "{}: {}", second.code, second.err);
            assert!(first.join().unwrap().status.success());
        });
        assert_eq!((tries(&world).len(), subjects(&world).len()), (1, 1));
    }
}
