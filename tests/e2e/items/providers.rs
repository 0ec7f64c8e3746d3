//! A plan on a provider that limits, breaks off and refuses, and what the plan itself costs there.

use std::sync::Mutex;

use super::*;
use crate::harness::Wire;

const PLAN: &str =
    "- [ ] A\n  try1: echo a >> a.txt\n- [ ] B\n  try1: echo b >> b.txt\n- [ ] C\n  try1: echo c >> c.txt\n";

/// The agent works as usual, unless `instead` has a reply. pi's own retries are off.
fn troubled(plan: &str, instead: impl FnMut(&Request) -> Option<Reply> + Send + 'static) -> World {
    let instead = Mutex::new(instead);
    let world = World::new(move |request| instead.lock().unwrap()(request).unwrap_or_else(|| agent(request)));
    world.pi_setting("retry", json!({"enabled": false}));
    world.write("PLAN.md", plan);
    world.commit_all();
    world
}

fn is_about(request: &Request, title: &str) -> bool {
    item_of(request).starts_with(&format!("- [ ] {title}"))
}

#[test]
fn a_plan_outlasts_a_limit_a_broken_stream_and_a_refusal_in_each_format() {
    for wire in [Wire::AnthropicMessages, Wire::OpenaiResponses, Wire::OpenaiCompletions] {
        let limited = Reply::error(429, "Slow down").header("Retry-After", "1");
        let mut faults = vec![("A", 0, limited), ("B", 1, Reply::broken("Half")), ("C", 1, Reply::refusal())];
        let world = troubled(PLAN, move |request| {
            let is_due = |(title, replies, _): &(&str, usize, Reply)| {
                is_about(request, title) && request.replies_so_far() == *replies
            };
            Some(faults.remove(faults.iter().position(is_due)?).2)
        });
        world.speak(wire);
        let ran = run(&world, &["--commit"]);
        assert_ends(&ran, 0, &["done 1", "done 1", "done 1"]);
        assert_eq!(["a.txt", "b.txt", "c.txt"].map(|file| world.read(file)), ["a\n", "b\n", "c\n"], "{wire}");
        assert_eq!(
            (world.requests().len(), ran.out.matches("\"event\":\"wait\"").count()),
            (9, 2),
            "{wire}: {}",
            ran.out
        );
        assert!(end_of(&ran)["cost"].as_f64().unwrap() > 0.0);
    }
}

#[test]
fn an_item_that_is_always_refused_or_is_a_bad_request_costs_only_itself() {
    let world = troubled(&format!("- [ ] First\n{PLAN}"), |request| match request.replies_so_far() {
        _ if is_about(request, "A") => Some(Reply::refusal()),
        0 if is_about(request, "B") && !request.last_user().contains("refused to go on") => {
            Some(Reply::error(400, "Something in this conversation is invalid"))
        }
        _ => None,
    });
    let ran = run(&world, &["--tries", "2"]);
    assert_ends(&ran, 1, &["done 1", "failed 2", "done 2", "done 1"]);
    assert!(end_of(&ran)["items"][1]["reason"].to_string().contains("content_filter"));
}

#[test]
fn a_connection_that_fails_as_a_later_item_begins_is_waited_for() {
    let mut outage = Some(Reply::hang_up());
    let world = troubled(PLAN, move |request| outage.take_if(|_| is_about(request, "B")));
    assert_ends(&run(&world, &[]), 0, &["done 1", "done 1", "done 1"]);
}

#[test]
fn a_fallback_takes_over_until_the_first_is_back_and_the_report_names_each_items_model() {
    let mut limit = Some(Reply::error(429, "Slow down").header("Retry-After", "3"));
    let world =
        troubled(&PLAN.replace("echo b", "sleep 3; echo b"), move |request| limit.take_if(|_| is_about(request, "B")));
    let ran = run(&world, &["--fallback-model", "scripted-2"]);
    assert_ends(&ran, 0, &["done 1", "done 1", "done 1"]);
    let models: Vec<Value> =
        end_of(&ran)["items"].as_array().unwrap().iter().map(|item| item["models"].clone()).collect();
    assert_eq!(models, [json!(["scripted/scripted"]), json!(["scripted/scripted-2"]), json!(["scripted/scripted"])]);
    assert!(world.run(&["report", "--full"]).out.contains("The work is that of scripted/scripted-2"));
}

#[test]
fn a_model_that_is_out_of_money_or_back_too_late_is_not_asked_again() {
    let world = troubled(PLAN, |request| match request.model() {
        "scripted" => Some(Reply::error(429, "Usage limit reached. It resets in 3 days.")),
        "empty" => Some(Reply::error(402, "Insufficient credits")),
        _ => None,
    });
    world.change_provider(|provider| provider["models"].as_array_mut().unwrap().push(json!({"id": "empty"})));
    let ran = run(&world, &["--fallback-model", "empty", "--fallback-model", "scripted-2"]);
    assert_ends(&ran, 0, &["done 1", "done 1", "done 1"]);
    let asked: Vec<String> = world.requests().iter().map(|request| request.model().to_owned()).collect();
    assert_eq!(asked, [&["scripted", "empty"][..], &["scripted-2"; 6]].concat());
    assert!(world.verifier_requests().iter().all(|request| request.model() == "scripted-2"));
}

#[test]
fn the_system_prompt_has_the_plan_and_changes_only_with_the_users_edit() {
    let plan = format!(
        "# Plan\n\n### Task 1: Boxes\n- [ ] one\n\ntry1: touch a\n\n### Task 2: No boxes\n\ntry1: touch b\n\n\
         ### Task 3: Set aside\n\nstuck: Why?\n\n### Task 4: Edited\n\ntry1: {WAIT}\n\n### Task 5\n\n### Task 6\n"
    );
    for world in projects(&plan) {
        world.speak(Wire::AnthropicMessages);
        meanwhile(&world, &[], "sed -i 's/# Plan/# The new plan/' PLAN.md");
        let firsts: Vec<Request> =
            world.requests().into_iter().filter(|request| request.replies_so_far() == 0).collect();
        let cached = |request: &Request| format!("{}{}", request.json["tools"], request.json["system"]);
        let changes: Vec<bool> = firsts.windows(2).map(|pair| cached(&pair[0]) != cached(&pair[1])).collect();
        assert_eq!(changes, [false, false, false, true, false]);
        assert!(firsts[0].system().contains(plan.trim()) && cached(&firsts[0]).contains("cache_control"));
        assert!(!firsts[0].last_user().contains("Task 4"));
    }
}

#[test]
fn the_share_of_the_plan_that_is_quoted_follows_the_models_window() {
    let plan = format!(
        "### Task 1: A\n\ntry1: seq 5000 > a.txt\n\n## Background\n\n{}",
        "Words about the plan.\n".repeat(2600)
    );
    let world = project(&plan);
    world.change_provider(|provider| provider["models"][0]["contextWindow"] = json!(16_000));
    world.pi_setting("compaction", json!({"enabled": false}));
    assert_ends(&run(&world, &[]), 0, &["done 1"]);
    for request in [&world.requests()[0], &world.verifier_requests()[0]] {
        assert!(request.prompt().len() < 16_000 * 2, "{} bytes", request.prompt().len());
        assert!(request.system().contains("this is its beginning") && request.system().contains("plan/PLAN.md"));
    }
}
