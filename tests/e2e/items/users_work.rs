//! The user goes on working in their checkout, and none of that is lost or committed.

use std::fs;

use super::{WAIT, assert_ends, changed_in, end_of, meanwhile, projects, run, status, subjects, tries, user};

#[test]
fn a_file_that_is_saved_during_a_command_stays_uncommitted_whether_the_item_is_done_or_blocked() {
    for (stuck, item) in [("", "done 1"), ("  stuck: No.\n", "blocked 1")] {
        for world in projects(&format!("- [ ] A\n  try1: echo a > a.txt; {WAIT}\n{stuck}")) {
            let ran = meanwhile(&world, &["--commit"], "echo mine >> README.md; echo new > notes.txt");
            assert_ends(&ran, i32::from(!stuck.is_empty()), &[item]);
            assert_eq!([world.read("README.md"), world.read("notes.txt")], ["# A project\nmine\n", "new\n"]);
            assert_eq!(status(&world), " M README.md\n?? notes.txt\n");
            assert_eq!(changed_in(&world, "HEAD"), if stuck.is_empty() { "M PLAN.md, A a.txt" } else { "A PLAN.md" });
        }
    }
}

#[test]
fn the_user_is_told_once_that_items_do_not_see_uncommitted_work() {
    for world in projects("- [ ] A\n  try1: ls > a.list\n- [ ] B\n") {
        world.write("draft", "mine\n");
        let ran = run(&world, &["--commit"]);
        assert_eq!(ran.out.matches("Items start from the last commit").count(), 1, "{}", ran.out);
        assert_eq!(world.read("a.list"), "PLAN.md\nREADME.md\na.list\n");
    }
}

#[test]
fn without_commits_an_item_sees_the_users_files_and_is_merged_into_them() {
    let plan = format!(
        "- [ ] A\n  try1: cp draft copy; sed -i s/^9$/nine/ lines; git add .; git stash -q; git stash pop; {WAIT}\n"
    );
    for world in projects(&plan) {
        user(
            &world,
            "seq 9 > lines; git add lines; git commit -qm More; echo mine > draft; echo s > staged; git add staged",
        );
        assert_ends(&meanwhile(&world, &[], "sed -i s/^1$/one/ lines"), 0, &["done 1"]);
        assert_eq!([world.read("copy"), world.read("lines")], ["mine\n", "one\n2\n3\n4\n5\n6\n7\n8\nnine\n"]);
        assert_eq!(status(&world), " M PLAN.md\n M lines\nA  staged\n?? copy\n?? draft\n");
        assert!(subjects(&world).is_empty());
    }
}

#[test]
fn without_commits_an_item_that_clashes_with_the_users_edit_is_set_aside() {
    for world in projects(&format!("- [ ] A\n  try1: echo agent > README.md; touch a; {WAIT}\n")) {
        let ran = meanwhile(&world, &[], "echo mine > README.md");
        assert_ends(&ran, 1, &["blocked 1"]);
        assert!(end_of(&ran)["items"][0]["reason"].as_str().unwrap().contains("README.md"));
        assert_eq!([world.read("README.md"), status(&world)], ["mine\n", " M README.md\n"]);
    }
}

#[test]
fn items_land_on_top_of_the_users_commit_and_are_checked_there() {
    let plan = format!(
        "- [ ] A\n  try1: echo a > a.txt; {WAIT}\n  try2: echo mended > mine.txt\n- [ ] B\n  try1: echo b > b.txt\n"
    );
    for world in projects(&plan) {
        let ran = meanwhile(&world, &["--commit"], "echo BROKEN > mine.txt; git add .; git commit -qm Mine");
        assert_ends(&ran, 0, &["done 1", "done 1"]);
        assert_eq!(subjects(&world), ["Mine", "A", "B"]);
        assert_eq!(changed_in(&world, "HEAD~"), "M PLAN.md, A a.txt, M mine.txt");
        assert_eq!(end_of(&ran)["items"][0]["commit"], world.git(&["rev-parse", "--short", "HEAD~"]).trim());
        assert_eq!(status(&world), "");
    }
}

#[test]
fn a_conflict_with_the_users_commit_goes_back_to_the_agent_and_no_marker_lands() {
    let plan = format!("- [ ] A\n  try1: echo agent > README.md; {WAIT}\n  try3: echo both > README.md\n");
    for world in projects(&plan) {
        let ran = meanwhile(&world, &["--commit"], "echo mine > README.md; git commit -qam Mine");
        assert_ends(&ran, 0, &["done 2"]);
        assert_eq!((subjects(&world), world.read("README.md")), (vec!["Mine".into(), "A".into()], "both\n".into()));
    }
}

#[test]
fn items_land_on_the_runs_branch_after_the_user_has_left_it() {
    for world in projects(&format!("- [ ] A\n  try1: echo a > a.txt; {WAIT}\n- [ ] B\n  try1: echo b > b.txt\n")) {
        let ran = meanwhile(&world, &["--commit"], "git switch -qc side; touch s; git add s; git commit -qm Side");
        assert_ends(&ran, 0, &["done 1", "done 1"]);
        assert_eq!((subjects(&world), status(&world)), (vec!["Side".to_owned()], String::new()));
        world.git(&["switch", "--quiet", "main"]);
        assert_eq!(subjects(&world), ["A", "B"]);
        assert_eq!(world.read("PLAN.md").matches("[x]").count(), 2);
    }
}

#[test]
fn a_reset_behind_a_landed_item_pauses_the_run_and_resuming_does_it_again() {
    for world in projects(&format!("- [ ] A\n  try1: echo a > a.txt\n- [ ] B\n  try1: echo b > b.txt; {WAIT}\n")) {
        let ran = meanwhile(&world, &["--commit"], "git reset -q --hard HEAD~");
        let end = end_of(&ran);
        assert_eq!((&end["outcome"], &end["items"][0]["status"]), (&"paused".into(), &"not begun".into()), "{end}");
        assert!(ran.code != 0 && ran.out.contains("main was reset, and no longer has the commit of item 1"));
        assert!(subjects(&world).is_empty());

        assert_ends(&world.run(&["run", "--resume", "--json"]), 0, &["done 1", "done 1"]);
        assert_eq!([world.read("a.txt"), world.read("b.txt"), status(&world)], ["a\n", "b\n", ""]);
        assert_eq!(world.read("PLAN.md").matches("[x]").count(), 2);
    }
}

#[test]
fn an_amended_item_stays_done() {
    for world in projects(&format!("- [ ] A\n  try1: echo a > a.txt\n- [ ] B\n  try1: echo b > b.txt; {WAIT}\n")) {
        let ran = meanwhile(&world, &["--commit"], "echo better > a.txt; git commit -qa --amend -m Better");
        assert_ends(&ran, 0, &["done 1", "done 1"]);
        assert_eq!((subjects(&world), tries(&world).len()), (vec!["Better".into(), "B".into()], 2));
    }
}

#[test]
fn a_merge_or_a_cherry_pick_of_the_users_is_untouched_and_the_model_never_hears_of_it() {
    let conflict = "git switch -qc side; echo side > README.md; git commit -qam Side; git switch -q main
                    echo main > README.md; git commit -qam More";
    for (format, operation, head) in [
        ("files", "merge", "MERGE_HEAD"),
        ("files", "cherry-pick", "CHERRY_PICK_HEAD"),
        ("reftable", "cherry-pick", "CHERRY_PICK_HEAD"),
    ] {
        for world in projects("- [ ] A\n  try1: git status; echo a > a.txt\n") {
            user(
                &world,
                &format!("rm -rf .git; git init -qb main --ref-format={format}; git add .; git commit -qm More"),
            );
            user(&world, &format!("{conflict}; ! git {operation} side; echo resolved > README.md; git add ."));
            let before = (fs::read(world.project.join(".git/index")).unwrap(), world.git(&["rev-parse", "HEAD", head]));
            let ran = run(&world, &["--commit"]);
            assert_ends(&ran, 0, &["done 1"]);
            assert!(
                before
                    == (fs::read(world.project.join(".git/index")).unwrap(), world.git(&["rev-parse", "HEAD", head]))
            );
            assert_eq!(world.read("README.md"), "resolved\n");
            let heard = world.requests().pop().unwrap();
            assert!(!(heard.user_texts().concat() + &heard.tool_results().concat()).contains(operation));

            let branch = end_of(&ran)["waitingBranch"].as_str().unwrap().to_owned();
            user(&world, &format!("git commit -qm Resolved; git merge -q --no-edit {branch}"));
            assert_eq!((world.read("a.txt"), world.read("PLAN.md").matches("[x]").count()), ("a\n".to_owned(), 1));
        }
    }
}

#[test]
fn commits_that_clash_with_an_uncommitted_edit_wait_on_a_branch_and_the_run_goes_on_from_there() {
    for world in projects("- [ ] A\n  try1: echo agent > README.md\n- [ ] B\n  try1: cp README.md b.txt\n") {
        world.write("README.md", "mine\n");
        let ran = run(&world, &["--commit"]);
        assert_ends(&ran, 0, &["done 1", "done 1"]);
        assert_eq!([world.read("README.md"), status(&world)], ["mine\n", " M README.md\n"]);
        assert!(subjects(&world).is_empty());

        let report = world.run(&["report"]).out.replace('\\', "");
        let command = &report[report.find("git merge pi-suite-").expect(&report)..];
        user(&world, &format!("git stash -q; {}", command.split('`').next().unwrap()));
        assert_eq!((subjects(&world), world.read("b.txt")), (vec!["A".into(), "B".into()], "agent\n".into()));
        assert_eq!(world.read("PLAN.md").matches("[x]").count(), 2);
    }
}
