//! What costs a try and what does not, and what a later try or attempt is told.

use serde_json::json;

use super::{CHECK, assert_ends, end_of, project, projects, run, subjects};
use crate::harness::Reply;

#[test]
fn a_check_that_passes_when_it_is_run_again_costs_no_try_and_is_named() {
    for world in projects("- [ ] A\n  try1: echo a > a.txt; touch ~/.cache/unlucky\n") {
        world
            .write_home("check", "if rm ~/.cache/unlucky; then echo 'FAILED test_a.py::test_clock - late'; exit 1; fi");
        let check = format!("sh {}", world.home.join("check").display());
        let ran = world.run(&["run", "PLAN.md", "--check", &check, "--commit", "--json"]);
        assert_ends(&ran, 0, &["done 1"]);
        assert_eq!(world.requests().len(), 2);
        assert_eq!(world.git(&["log", "-1", "--format=%b"]).trim(), "Finished - [ ] A");
        let report = world.run(&["report"]).out;
        assert!(report.contains("The check is flaky") && report.contains("test_a.py::test_clock"), "{report}");
    }
}

#[test]
fn a_check_that_passes_only_on_what_its_first_run_left_is_no_flake() {
    let world = project("- [ ] A\n  try1: echo 'test -e made || { touch made; exit 1; }' > main.txt\n");
    world.write("main.txt", "true\n");
    assert_ends(&world.run(&["run", "PLAN.md", "--check", "sh main.txt", "--tries", "1", "--json"]), 1, &["failed 1"]);
}

#[test]
fn each_of_the_plans_commands_has_to_pass() {
    let plan = "## Validation commands\n- `test ! -e a.txt`\n- `lint || true`\n\n## Task 1: A\ntry1: touch a.txt\ntry2: mv a.txt b.txt\n";
    assert_ends(&project(plan).run(&["run", "PLAN.md", "--yes", "--json"]), 0, &["done 2"]);
}

#[test]
fn an_items_own_check_is_that_items_alone_and_runs_before_and_after_it() {
    let plan = "### Task 1: A\ntry1: touch a.txt\n\n### Task 2: B\nCheck: `echo ran >> ~/.cache/own; test -e b.txt`\n\n\
                try1: touch wrong.txt\ntry2: echo BROKEN > b.txt\ntry3: echo b > b.txt\n\n### Task 3: C\ntry1: rm b.txt\n";
    let world = project(plan);
    let refused = run(&world, &["--commit"]);
    assert!(refused.code == 2 && refused.err.contains("item 2: bash -c 'echo ran"), "{}", refused.err);
    assert!(world.run(&["run", "PLAN.md", "--yes"]).err.contains("checks only that item"));
    assert!(world.run(&["run", "PLAN.md", "--dry-run"]).out.contains("check: bash -c 'echo ran"));

    let ran = run(&world, &["--commit", "--yes"]);
    assert_ends(&ran, 0, &["done 1", "done 3", "done 1"]);
    assert_eq!(world.read("../home/.cache/own").lines().count(), 4, "before, twice in the first try, and in the last");
    assert_eq!(end_of(&ran)["items"][1]["evidence"]["ownCheck"]["passedBefore"], false);
    assert!(world.verifier_requests()[1].last_user().contains("Its own check failed before, and passes now"));
}

#[test]
fn the_last_try_is_a_fresh_context_on_the_other_model_and_is_told_what_failed() {
    let world = project(
        "- [ ] A\n  try1: test -e a.txt && echo fine > a.txt || echo BROKEN > a.txt\n- [ ] B\n  try1: touch b\n",
    );
    assert_ends(&run(&world, &["--tries", "4", "--escalate-model", "scripted-2"]), 0, &["done 4", "done 1"]);
    let requests = world.requests();
    let firsts: Vec<_> = requests.iter().filter(|request| request.replies_so_far() == 0).collect();
    let contexts: Vec<_> = firsts.iter().map(|request| (request.model(), request.user_texts().len())).collect();
    assert_eq!(contexts, [("scripted", 1), ("scripted", 2), ("scripted", 3), ("scripted-2", 1), ("scripted", 1)]);
    for part in ["Why the tries before this one failed:\n- the check exited", "```\nBROKEN", "This is try 4 of 4"] {
        assert!(firsts[3].last_user().contains(part), "{part}: {}", firsts[3].last_user());
    }
    assert!(world.verifier_requests().iter().all(|request| request.model() == "scripted"));
    for tries in ["0", "21"] {
        assert_eq!(run(&world, &["--tries", tries]).code, 2);
    }
}

#[test]
fn an_item_that_has_cost_its_limit_is_set_aside_even_in_mid_turn_and_the_next_goes_on() {
    let world = crate::harness::World::new(|request| match super::item_of(request).as_str() {
        "- [ ] Endless" => {
            Reply::tool("bash", json!({"command": format!("echo {} | tee a.txt", request.replies_so_far())}))
        }
        _ => super::agent(request),
    });
    world.write("PLAN.md", "- [ ] Endless\n- [ ] B\n  try1: touch b\n");
    world.commit_all();
    let ran = run(&world, &["--commit", "--max-item-cost", "0.05"]);
    assert_ends(&ran, 1, &["failed 1", "done 1"]);
    let item = &end_of(&ran)["items"][0];
    assert!(
        item["reason"].as_str().unwrap().contains("the limit for an item is $0.05") && item["files"] == 1,
        "{item}"
    );
    assert!(item["cost"].as_f64().unwrap() < 0.09 && subjects(&world) == ["B"], "{item}");

    let models = world.agent_dir().join("models.json");
    let free = std::fs::read_to_string(&models).unwrap().replace("\"input\": 3", "\"input\": 0").replace(": 15", ": 0");
    std::fs::write(models, free).unwrap();
    let refused = run(&world, &["--max-item-cost", "1"]);
    assert!(
        refused.code == 2 && format!("{}{}", refused.out, refused.err).contains("pi knows no price"),
        "{}",
        refused.out
    );
}

#[test]
fn a_retried_item_is_given_the_output_the_findings_and_what_it_had_changed() {
    let world = project("- [ ] A\n  try1: echo half > a.txt\n  try2: echo BROKEN again >> a.txt\n");
    world.verify_with(|_| Reply::verdict("unmet", "The second half is missing."));
    assert_ends(&run(&world, &[]), 1, &["failed 3"]);
    let before = world.requests().len();
    world.verify_with(|_| Reply::verdict("met", "Whole."));
    assert_ends(&world.run(&["run", "--resume", "--json"]), 0, &["done 1"]);
    let prompt = world.requests()[before].last_user();
    for part in [CHECK, "```\nBROKEN again", "The second half is missing.", "=== a.txt (new, +2 -0)", "+half"] {
        assert!(prompt.contains(part), "{part}: {prompt}");
    }
}

#[test]
fn tests_that_the_user_has_removed_meanwhile_are_not_counted_against_the_next_item() {
    let world = project(&format!("- [ ] A\n  try1: {}\n  stuck: No.\n- [ ] B\n  try1: touch b\n", super::WAIT));
    world.write("count", "5 passed in 0.1s\n");
    world.commit_all();
    let ran = std::thread::scope(|scope| {
        let running = scope
            .spawn(|| world.run(&["run", "PLAN.md", "--check", "cat count", "--commit", "--no-verifier", "--json"]));
        crate::harness::wait_until("the agent", || world.home.join(".cache/begun").exists());
        super::user(&world, "echo '3 passed in 0.1s' > count; git commit -qam Fewer; touch ~/.cache/go");
        running.join().unwrap()
    });
    assert_ends(&ran, 1, &["blocked 1", "done 1"]);
    assert_eq!(end_of(&ran)["items"][1]["evidence"]["testsBefore"]["passed"], 3);
}
