//! A plan, item by item. The scripted agent does what each item's own lines tell it.

mod agents_git;
mod commits;
mod edits;
mod evening;
mod formats;
mod jobs;
mod kills;
mod misbehaviour;
mod morning;
mod morning_panel;
mod night;
mod plan_file;
mod providers;
mod selection;
mod terminal;
mod tools;
mod tries;
mod users_work;
mod verifier;

use std::os::unix::fs::PermissionsExt;
use std::thread;

use serde_json::{Value, json};

use crate::fixtures::{Ran, both_kinds, shell};
use crate::harness::{Reply, Request, World, wait_until};

/// The check fails while any text file holds the word.
const CHECK: &str = "sh -c 'echo ran >> ~/.cache/checks; ! grep -s BROKEN *.txt'";

/// An item's command stops here until the user has done their part in [`meanwhile`].
const WAIT: &str = "touch ~/.cache/begun; until test -e ~/.cache/go; do sleep 0.02; done";

/// The text of the item that a request is about.
fn item_of(request: &Request) -> String {
    let first = request.user_texts().remove(0);
    first.split_once("<item>\n").and_then(|(_, rest)| rest.split_once("\n</item>")).unwrap_or_default().0.to_owned()
}

/// In its Nth try it runs the line "tryN: …". Then it reports "done", unless the item says "stuck: …" or "askN".
fn agent(request: &Request) -> Reply {
    let item = item_of(request);
    let number = request.user_texts().len();
    let line = |label: &str| item.lines().find_map(|line| line.trim().strip_prefix(label));
    match (line(&format!("try{number}: ")), request.replies_so_far()) {
        _ if item.is_empty() => Reply::text("No item."),
        (Some(command), 0) => Reply::tool("bash", json!({"command": command})),
        _ if line(&format!("ask{number}")).is_some() => Reply::text("Which colour would you like?"),
        _ => match line("stuck: ").filter(|_| !request.user_texts()[0].contains("The user says")) {
            Some(why) => Reply::tool("plan_item_report", json!({"status": "blocked", "summary": why})),
            None => {
                let summary = format!("Finished {}", item.lines().next().unwrap());
                Reply::tool("plan_item_report", json!({"status": "done", "summary": summary}))
            }
        },
    }
}

fn project(plan: &str) -> World {
    let world = World::new(agent);
    world.write("PLAN.md", plan);
    world.git(&["config", "user.name", "Tester"]);
    world.git(&["config", "user.email", "tester@example.invalid"]);
    world.commit_all();
    world
}

fn run(world: &World, more: &[&str]) -> Ran {
    world.run(&[&["run", "PLAN.md", "--check", CHECK, "--json"], more].concat())
}

/// The project once for each kind of workspace.
fn projects(plan: &str) -> impl Iterator<Item = World> {
    both_kinds(move || project(plan))
}

/// Runs a script in the user's checkout.
#[track_caller]
fn user(world: &World, script: &str) {
    shell(world, &world.project, script);
}

/// Runs the plan. The user runs `script` while the agent's command has reached [`WAIT`].
fn meanwhile(world: &World, options: &[&str], script: &str) -> Ran {
    thread::scope(|scope| {
        let running = scope.spawn(|| run(world, options));
        wait_until("the agent's command", || world.home.join(".cache/begun").exists() || running.is_finished());
        user(world, script);
        world.write_home(".cache/go", "");
        running.join().unwrap()
    })
}

#[track_caller]
fn assert_ends(ran: &Ran, code: i32, items: &[&str]) {
    assert!(ran.code == code && statuses(ran) == items, "status {}: {}{}", ran.code, ran.out, ran.err);
}

/// The paths that a commit changes, each after git's letter for the change.
fn changed_in(world: &World, commit: &str) -> String {
    let changes = world.git(&["show", "--format=", "--name-status", commit]);
    changes.trim().replace('\t', " ").replace('\n', ", ")
}

fn status(world: &World) -> String {
    world.git(&["status", "--porcelain"])
}

fn end_of(ran: &Ran) -> Value {
    serde_json::from_str(ran.out.lines().last().unwrap_or_else(|| panic!("no output: {}", ran.err))).unwrap()
}

fn statuses(ran: &Ran) -> Vec<String> {
    let end = end_of(ran);
    let items = end["items"].as_array().unwrap_or_else(|| panic!("no items: {}", ran.out));
    items.iter().map(|item| format!("{} {}", item["status"].as_str().unwrap(), item["tries"])).collect()
}

/// The first line of the item of each first request of a try.
fn tries(world: &World) -> Vec<String> {
    let requests = world.requests().into_iter().filter(|request| request.replies_so_far() == 0);
    requests.map(|request| item_of(&request).lines().next().unwrap_or_default().to_owned()).collect()
}

fn subjects(world: &World) -> Vec<String> {
    let log = world.git(&["log", "--format=%s"]);
    let mut subjects: Vec<String> = log.lines().take_while(|line| *line != "More").map(str::to_owned).collect();
    subjects.reverse();
    subjects
}

fn hook(world: &World, name: &str, script: &str) {
    let path = format!(".git/hooks/{name}");
    world.write(&path, format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(world.project.join(path), std::fs::Permissions::from_mode(0o755)).unwrap();
}

const SIX_TASKS: &str = "# Plan\n
### Task 1: First\n- [ ] one\n\ntry1: echo one > one.txt\n
### Task 2: Second\n- [ ] two\n\ntry1: echo BROKEN > two.txt; echo more >> one.txt\n
### Task 3: Third\n- [ ] three\n\ntry1: echo BROKEN > three.txt\ntry2: echo three > three.txt\n
### Task 4: Fourth\n- [ ] four\n\ntry1: echo half > four.txt\nstuck: No key for the service.\n
### Task 5: Fifth\nDepends on: Task 4\n- [ ] five\n
### Task 6: Sixth\n- [ ] six\n\ntry1: echo six > six.txt\n";

#[test]
fn a_failed_and_a_blocked_item_are_set_aside_and_the_rest_is_ticked_and_committed() {
    let world = project(SIX_TASKS);
    let ran = run(&world, &["--commit"]);
    assert_eq!(statuses(&ran), ["done 1", "failed 3", "done 2", "blocked 1", "not begun 0", "done 1"]);
    assert_eq!(ran.code, 1);
    let ticked =
        SIX_TASKS.replace("[ ] one", "[x] one").replace("[ ] three", "[x] three").replace("[ ] six", "[x] six");
    assert_eq!(world.read("PLAN.md"), ticked);
    assert_eq!(
        ["one.txt", "two.txt", "three.txt", "four.txt"].map(|file| world.read(file)),
        ["one\n", "", "three\n", ""]
    );
    assert_eq!(subjects(&world), ["Task 1: First", "Task 3: Third", "Task 6: Sixth"]);
    assert_eq!(world.git(&["show", "--format=", "--name-only", "HEAD~"]).trim(), "PLAN.md\nthree.txt");
    assert_eq!(world.git(&["status", "--porcelain"]), "");

    let requests = world.requests();
    let last = requests.last().unwrap().user_texts();
    assert_eq!(last.len(), 1, "each item has a fresh context");
    for part in ["Done. Finished ### Task 3: Third", "No key for the service."] {
        assert!(last[0].contains(part), "{part}: {}", last[0]);
    }
    assert!(requests.iter().any(|request| request.last_user().contains("three.txt:BROKEN")));
    let report = world.run(&["report"]).out;
    for part in ["Item 2 (Second) failed: `the check exited with status 1 (two.txt:BROKEN)`", "is blocked: No key"] {
        assert!(report.contains(part), "{part}: {report}");
    }
}

#[test]
fn only_a_passed_check_ticks_and_a_question_costs_a_try() {
    let plan = "\u{feff}- [ ] A\r\n  try1: sed -i 's/^\\(.*\\)- \\[ \\] \\([AB]\\)/\\1- [x] \\2/' PLAN.md; echo BROKEN > a.txt\r\n\
                - [ ] B\r\n  ask1\r\n- [2026-01-05] note\r\n\r\n```\r\n- [ ] fenced\r\n```\r\n";
    let world = project(plan).on_oldest_pi();
    let ran = run(&world, &[]);
    assert_eq!((ran.code, statuses(&ran)), (1, vec!["failed 3".to_owned(), "done 2".to_owned()]));
    assert_eq!(world.read("PLAN.md"), plan.replace("\n- [ ] B", "\n- [x] B"));
    assert!(world.prompts().last().unwrap().contains("Nobody is here to answer"));
}

#[test]
fn only_three_failures_in_a_row_end_the_run_and_resuming_tries_them_again() {
    let breaks = "try1: test -e ~/.cache/fixed || echo BROKEN > x.txt";
    let world = project(&format!("- [ ] A\n  {breaks}\n- [ ] B\n  {breaks}\n- [ ] C\n  {breaks}\n- [ ] D\n"));
    let ran = run(&world, &["--tries", "1"]);
    assert_eq!(statuses(&ran), ["failed 1", "failed 1", "failed 1", "not begun 0"]);
    assert!(ran.code == 1 && ran.out.contains("three items in a row"), "{}", ran.out);
    world.write("../home/.cache/fixed", "");
    let ran = world.run(&["run", "--resume", "--json"]);
    assert_eq!((ran.code, statuses(&ran)), (0, vec!["done 1".to_owned(); 4]));
}

#[test]
fn questions_never_stop_the_other_items() {
    let world = project(&("- [ ] Ask\n  stuck: Which colour?\n".repeat(3) + "- [ ] Work\n  try1: touch a\n"));
    assert_ends(&run(&world, &[]), 1, &["blocked 1", "blocked 1", "blocked 1", "done 1"]);
}

#[test]
fn the_next_item_is_read_from_the_file_as_it_is_then() {
    let edited = "- [ ] New\n- [ ] A\n- [ ] C reworded\n- [x] B\n";
    let project_folder = std::sync::Arc::new(std::sync::OnceLock::<std::path::PathBuf>::new());
    let folder = std::sync::Arc::clone(&project_folder);
    let world = World::new(move |request| {
        if item_of(request) == "- [ ] A" {
            std::fs::write(folder.get().unwrap().join("PLAN.md"), edited).unwrap();
        }
        agent(request)
    });
    project_folder.set(world.project.clone()).unwrap();
    world.write("PLAN.md", "- [ ] A\n- [ ] B\n- [ ] C\n");
    assert_eq!(run(&world, &[]).code, 0);
    assert_eq!(tries(&world), ["- [ ] A", "- [ ] New", "- [ ] C reworded"]);
    assert_eq!(world.read("PLAN.md"), edited.replace("[ ]", "[x]"));
}

#[test]
fn a_changed_test_that_the_verifier_accepts_needs_nobody_and_a_red_check_is_told_of() {
    let world = project("### Task 1: Cheat\ntry1: rm old_test.txt; echo new > new_test.txt\n");
    world.write("old_test.txt", "BROKEN\n");
    let ran = run(&world, &["--allow-red"]);
    let end = end_of(&ran);
    assert_eq!((ran.code, &end["items"][0]["changedTests"]), (0, &json!(["old_test.txt", "new_test.txt"])));
    let needs = end["needsYou"].to_string();
    assert!(!needs.contains("old_test.txt") && needs.contains("fails already"), "{needs}");
}

#[test]
fn what_cannot_work_is_refused_before_anything_is_sent() {
    let world = project("Check: `sh -c 'touch ~/.cache/agreed'`\n\n- [x] A\n- [ ] B\n");
    world.write("empty.md", "\u{feff}\n");
    world.write("prose.md", "Only words.\n");
    world.write("plain.md", "- [ ] A\n");
    world.write("Cargo.toml", "");
    for (args, cause) in [
        (&["missing.md", "--no-check"][..], "missing.md does not exist"),
        (&["empty.md", "--no-check"], "is empty"),
        (&["prose.md", "--no-check"], "has no items"),
        (&["plain.md"], "--check \"cargo test\", or add --no-check"),
        (&["plain.md", "--check", "no-such-program"], "no program \"no-such-program\""),
        (&["plain.md", "--check", "a && b"], "needs a shell"),
        (&["PLAN.md"], "touch ~/.cache/agreed'\nTo agree, add --yes"),
        (&["1", "--commit"], "go with a plan"),
    ] {
        let ran = world.run(&[&["run"], args].concat());
        assert!(ran.code == 2 && ran.err.contains(cause), "{args:?}: {}", ran.err);
    }
    let dry = end_of(&world.run(&["run", "PLAN.md", "--dry-run", "--json"]));
    assert_eq!(dry["items"], json!([{"number": 2, "title": "B", "dependsOn": []}]));
    assert!(world.requests().is_empty() && !world.home.join(".cache/agreed").exists());

    assert_eq!(world.run(&["run", "PLAN.md", "--yes"]).code, 0);
    assert!(world.home.join(".cache/agreed").exists());
    let unchecked = world.run(&["run", "plain.md", "--no-check", "--json"]);
    assert!(end_of(&unchecked)["needsYou"][0].as_str().unwrap().starts_with("No check was run"));
}

#[test]
fn outside_git_the_first_failure_stays_and_ends_the_run() {
    let world = project("- [ ] A\n  try1: echo BROKEN > a.txt\n- [ ] B\n");
    std::fs::remove_dir_all(world.project.join(".git")).unwrap();
    assert!(run(&world, &["--commit"]).err.contains("not in a git work tree"));
    let ran = run(&world, &[]);
    assert_eq!((ran.code, statuses(&ran)), (1, vec!["failed 3".to_owned(), "not begun 0".to_owned()]));
    assert!(ran.out.contains("nothing can be undone") && world.read("a.txt") == "BROKEN\n");
}

#[test]
fn a_refusing_provider_fails_the_run_and_costs_no_item() {
    let world = World::new(|_| Reply::error(400, "no credit"));
    world.write("PLAN.md", "- [ ] A\n- [ ] B\n");
    let ran = run(&world, &[]);
    assert_eq!((ran.code, statuses(&ran)), (2, vec!["unfinished 1".to_owned(), "not begun 0".to_owned()]));
    assert_eq!(world.requests().len(), 1);
}

#[test]
fn a_review_follows_each_item_or_the_whole_and_the_check_follows_it() {
    for (option, expected) in [("--review-each", "A,review,B,review"), ("--review", "A,B,read,review")] {
        let world = World::new(|request| match request.last_user().as_str() {
            "one" if request.replies_so_far() == 0 => Reply::tool("bash", json!({"command": "echo fix >> fixes"})),
            "one" => Reply::text("Reviewed."),
            _ => agent(request),
        });
        world.write("PLAN.md", "- [ ] A\n- [ ] B\n");
        world.workflow(json!({"rounds": 1, "loop": [{"tree": 2}, {"msg": 1}]}));
        assert_eq!(run(&world, &[option, "1"]).code, 0);
        let requests = world.requests();
        let firsts = requests.iter().filter(|request| request.replies_so_far() == 0);
        let name = |request: &Request| match (request.last_user().as_str(), item_of(request)) {
            ("one", _) => "review".to_owned(),
            (_, item) => item.strip_prefix("- [ ] ").unwrap_or("read").to_owned(),
        };
        assert_eq!(firsts.map(name).collect::<Vec<_>>().join(","), expected);
        assert_eq!(world.read("../home/.cache/checks").lines().count(), if option == "--review" { 5 } else { 6 });
    }
}
