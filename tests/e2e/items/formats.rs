//! Other tools' plans, run in place.

use serde_json::json;

use super::{CHECK, assert_ends, changed_in, end_of, item_of, project, projects, run, status, subjects};
use crate::fixtures::Ran;
use crate::harness::World;

fn run_file(world: &World, file: &str, more: &[&str]) -> Ran {
    world.run(&[&["run", file, "--check", CHECK, "--commit", "--json"], more].concat())
}

#[test]
fn each_format_is_run_in_place_and_only_its_statuses_change() {
    let cursor = "---\r\ntodos:\r\n  - id: b\r\n    content: Second\r\n    status: pending # soon\r\n    dependencies: [a]\r\n  \
                  - id: a\r\n    content: First\r\n    status: \"in_progress\"\r\n---\r\n- [ ] Context\r\n";
    let ralph = "\u{feff}{\"userStories\": [\n\t{\"id\": \"b\", \"title\": \"Second\", \"priority\": 2, \"passes\":false},\n\
                 {\"id\": \"a\", \"title\": \"First\", \"priority\": 1, \"passes\" : false,},\n]}";
    let task_master = r#"{"master": {"tasks": [{"id": "a", "title": "First", "status": "pending"}, {"id": "b", "title": "Second", "status": "pending"}]}}"#;
    let gsd = "<task type=\"auto\">\n<name>First</name>\n<verify>`true` passes</verify>\n</task>\n<task type=\"auto\">\n<name>Second</name>\n</task>\n";
    let odd_boxes = "- [] First\r-[\u{a0}] Second\r- [-] Third\r";
    for (file, plan, ticked) in [
        ("a.plan.md", cursor, cursor.replace("pending", "completed").replace("in_progress", "completed")),
        ("prd.json", ralph, ralph.replace("false", "true")),
        (".taskmaster/tasks/tasks.json", task_master, task_master.replace("pending", "done")),
        ("01-01-PLAN.md", gsd, gsd.to_owned()),
        ("TODO.md", odd_boxes, odd_boxes.replace("[]", "[x]").replace('\u{a0}', "x")),
    ] {
        let world = World::new(|request| match request.replies_so_far() {
            0 => crate::harness::Reply::tool("bash", json!({"command": "date +%N >> work"})),
            _ => super::agent(request),
        });
        world.write(file, plan);
        world.commit_all();
        assert_ends(&run_file(&world, file, &["--yes"]), 0, &["done 1", "done 1"]);
        assert_eq!((world.read(file), status(&world)), (ticked, String::new()));
        assert_eq!(subjects(&world), ["First", "Second"], "{file}");
    }
}

#[test]
fn a_parent_is_ticked_with_its_last_child_and_the_agent_can_read_the_specifications_beside_the_plan() {
    let plan = "- [ ] 1. Parent\n- [ ] 1.1 First\n  try1: cut -c 5- specs/x/design.md > seen.txt\n- [ ] 1.2 Second\n";
    for world in projects("unused") {
        world.write("specs/x/tasks.md", plan);
        world.commit_all();
        world.write("specs/x/design.md", "Not committed.\n");
        assert_ends(&run_file(&world, "specs/x/tasks.md", &[]), 0, &["done 1", "done 1"]);
        assert_eq!(world.git(&["show", "HEAD~:specs/x/tasks.md"]), plan.replace("[ ] 1.1", "[x] 1.1"));
        assert_eq!(world.git(&["show", "HEAD:specs/x/tasks.md"]), plan.replace("[ ]", "[x]"));
        assert!(world.requests()[0].last_user().contains("bear on this item:\n- specs/x/design.md"));
        assert_eq!(
            (world.read("seen.txt"), status(&world)),
            ("committed.\n".to_owned(), "?? specs/x/design.md\n".to_owned())
        );
    }
}

#[test]
fn an_ambiguous_plan_needs_a_yes_and_the_report_says_what_was_not_run() {
    let world = project(
        "## Problem 1: a\n## Problem 2: b\n## Fix 1: c\n## Fix 2: d\n\n## Verification\n- [ ] Look\n\n```\n## Fix 3: e\n",
    );
    let refused = run(&world, &[]);
    assert!(
        refused.code == 2 && refused.err.contains("can be read in two ways") && refused.err.contains("add --yes"),
        "{}",
        refused.err
    );
    let dry = end_of(&world.run(&["run", "PLAN.md", "--dry-run", "--json"]));
    assert!(
        dry["ambiguous"] == true && dry["warnings"].as_array().unwrap().len() == 3 && world.requests().is_empty(),
        "{dry}"
    );

    let ran = run(&world, &["--yes"]);
    assert_ends(&ran, 0, &["done 1", "done 1"]);
    assert_eq!(end_of(&ran)["items"][0]["title"], dry["items"][0]["title"]);
    let report = world.run(&["report"]).out;
    for part in [
        "can be read in two ways",
        "Line 7: “Look” is a box outside the tasks",
        "Line 9: this code fence is never closed",
    ] {
        assert!(report.contains(part), "{part}: {report}");
    }
}

#[test]
fn a_file_that_is_no_plan_or_is_past_a_limit_is_refused_with_the_cause() {
    let world = project(&("- ".repeat(300_000) + "[ ] a"));
    world.write("package.json", r#"{"name": "a"}"#);
    world.write("list.json", "[1, 2]");
    world.write("prd.json", "{\"userStories\": [\n{\"title\": \"a\" \"b\"}]}");
    for (file, cause) in [
        ("PLAN.md", "nested more than 64 levels deep at line 1"),
        ("package.json", "\"userStories\" (Ralph) or \"tasks\" (task-master)"),
        ("list.json", "\"userStories\" (Ralph)"),
        ("prd.json", "prd.json cannot be read at line 2"),
    ] {
        let ran = run_file(&world, file, &[]);
        assert!(ran.code == 2 && ran.err.contains(cause), "{file}: {}", ran.err);
    }
}

const RED_THEN_GREEN: &str = "- [ ] Write a failing test\n  try1: echo BROKEN > t.txt\n\
                              - [ ] Make it pass\n  try1: test -e ~/.cache/able && sed -i s/BROKEN/fine/ t.txt\n- [ ] Other\n  try1: touch o\n";

#[test]
fn a_failing_test_and_the_item_that_makes_it_pass_share_one_check_and_one_commit() {
    for world in projects(RED_THEN_GREEN) {
        let ran = run(&world, &["--commit"]);
        assert_ends(&ran, 1, &["failed 1", "failed 3", "done 1"]);
        assert_eq!(end_of(&ran)["items"][0]["reason"], "it shares its commit with item 2, which is not done");
        assert_eq!(world.read("PLAN.md").matches("[x]").count(), 1);

        world.write_home(".cache/able", "");
        world.write_home(".cache/checks", "");
        let earlier = world.requests().len();
        let ran = world.run(&["run", "--resume", "--json"]);
        assert_ends(&ran, 0, &["done 1", "done 1", "done 1"]);
        assert_eq!(subjects(&world), ["Other", "Make it pass"]);
        assert_eq!(
            (changed_in(&world, "HEAD"), world.read("t.txt")),
            ("M PLAN.md, A t.txt".to_owned(), "fine\n".to_owned())
        );
        assert_eq!(world.git(&["show", "HEAD:PLAN.md"]), RED_THEN_GREEN.replace("[ ]", "[x]"));
        assert_eq!(world.read("../home/.cache/checks").lines().count(), 2, "one for both, and the last");
        let items = &end_of(&ran)["items"];
        assert_eq!(
            (&items[0]["commit"], &items[0]["summary"]),
            (&items[1]["commit"], &json!("Finished - [ ] Write a failing test"))
        );

        let requests = world.requests();
        let (red, green) = (&requests[earlier], requests.last().unwrap());
        assert!(item_of(red).contains("failing test") && red.last_user().contains("New tests may fail for now"));
        assert!(green.user_texts().len() == 1 && green.last_user().contains("Make their tests pass"));
        assert!(item_of(&world.verifier_requests().pop().unwrap()).matches("- [ ]").count() == 2);
    }
}
