//! The user edits the plan around an item that is at work, or that has ended.

use super::*;

fn two_tasks() -> World {
    project(&format!(
        "### Task 1: Parse dates\n- [ ] parse\ntry1: {WAIT}; echo 1 >> one\n\n### Task 2: Add since\n- [ ] add\ntry1: touch two\n"
    ))
}

const INSERT: &str = "sed -i 's/Task 2/Task 3/; s/Task 1/Task 2/; 1i ### Task 1: Fix the login\\n- [ ] fix\\ntry1: touch login\\n' PLAN.md";

#[test]
fn an_item_that_is_put_in_the_place_of_the_one_at_work_is_done_by_itself() {
    for commit in ["git commit -qam Insert", "true"] {
        let world = two_tasks();
        let ran = meanwhile(&world, &["--commit"], &format!("{INSERT}; {commit}"));
        assert_ends(&ran, 0, &["done 1"; 3]);
        assert_eq!(tries(&world), ["### Task 1: Parse dates", "### Task 1: Fix the login", "### Task 3: Add since"]);
        assert_eq!((world.read("one"), world.read("PLAN.md").matches("[x]").count()), ("1\n".to_owned(), 3));
        assert!(world.git(&["show", "HEAD~2", "--", "PLAN.md"]).contains("+- [x] parse"));
    }
}

#[test]
fn what_is_added_to_the_item_at_work_is_ticked_only_once_an_agent_has_had_it() {
    for (options, commit) in [(&["--commit"][..], "git commit -qam More"), (&["--commit"], "true"), (&[], "true")] {
        let world = two_tasks();
        let add = "sed -i 's/echo 1 >> one/touch docs/; 2a - [ ] also the docs' PLAN.md";
        let ran = meanwhile(&world, options, &format!("{add}; {commit}"));
        assert_ends(&ran, 0, &["done 1"; 3]);
        assert!(world.project.join("docs").exists() && !world.read("PLAN.md").contains("[ ]"));
        assert!(end_of(&ran)["needsYou"].to_string().contains("item 3 does what it says now"), "{}", ran.out);
        if !options.is_empty() {
            assert!(!world.git(&["show", "HEAD~2:PLAN.md"]).contains("[x] also"));
        }
    }
}

#[test]
fn a_box_that_is_added_to_a_done_item_is_done_in_the_same_run() {
    let world =
        project(&format!("### Task 1: A\n- [ ] a\ntry1: touch a\n\n### Task 2: B\n- [ ] b\ntry1: {WAIT}; touch b\n"));
    let ran = meanwhile(&world, &["--commit"], "sed -i 's/touch a/touch more/; 2a - [ ] more' PLAN.md");
    assert_ends(&ran, 0, &["done 1"; 3]);
    assert!(world.project.join("more").exists() && !world.read("PLAN.md").contains("[ ]"));
}

#[test]
fn an_item_that_is_done_again_can_still_be_dropped() {
    let world = project("- [ ] A\n  try1: test -e one && touch again; echo 1 > one\n");
    assert_ends(&run(&world, &["--commit"]), 0, &["done 1"]);
    user(&world, "sed -i 's/\\[x]/[ ]/' PLAN.md; git commit -qam Untick");
    assert_ends(&world.run(&["run", "--resume", "--json"]), 0, &["done 1", "done 1"]);
    let dropped = world.run(&["item", "drop", "1"]);
    assert!(dropped.code == 0 && !world.project.join("one").exists(), "{}{}", dropped.out, dropped.err);
    assert!(world.run(&["report"]).out.contains("builds on an item that you have dropped"));
}

#[test]
fn an_item_that_a_reset_has_unticked_is_done_again_by_one_resume() {
    let world = project("- [ ] A\n  try1: touch a\n- [ ] B\n  try1: touch b\n");
    assert_ends(&run(&world, &["--commit"]), 0, &["done 1"; 2]);
    user(&world, "git reset -q --hard HEAD~");
    assert_ends(&world.run(&["run", "--resume", "--json"]), 0, &["done 1"; 2]);
    assert!(world.project.join("b").exists() && !world.read("PLAN.md").contains("[ ]"));
}

#[test]
fn an_item_keeps_its_number_when_it_is_renumbered_or_retitled() {
    let world = project(
        "### Task 1: Parse\n- [ ] a\ntry1: touch a\n\n### Task 2: Colour\n- [ ] b\nstuck: Which?\ntry1: touch b\n",
    );
    assert_ends(&run(&world, &["--commit"]), 1, &["done 1", "blocked 1"]);
    user(&world, &format!("{INSERT}; sed -i 's/Colour/Colour the levels/' PLAN.md; git commit -qam Edit"));
    let retried = world.run(&["item", "retry", "2", "Red"]);
    assert!(retried.code == 0 && retried.out.contains("3 of 3 done"), "{}{}", retried.out, retried.err);
    assert_eq!(world.run(&["item", "drop", "1"]).code, 0);
    assert!(world.read("PLAN.md").contains("- [ ] a") && !world.project.join("a").exists());
    assert_eq!(world.run(&["item", "retry", "1"]).code, 0);
    assert!(!world.read("PLAN.md").contains("[ ]") && world.project.join("a").exists());
}
