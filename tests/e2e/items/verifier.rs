//! The second reader: what it is given, what it can do, and what follows from its finding.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::{agent, assert_ends, end_of, project, run, subjects};
use crate::harness::{Gate, Reply, Request, World};

const TWO_PARTS: &str = "- [ ] Write a.txt and b.txt\n  try1: echo a > a.txt\n  try2: echo b > b.txt\n- [ ] Write c.txt\n  try1: echo c > c.txt\n";

fn wants_b(request: &Request) -> Reply {
    let has_b = request.last_user().contains("=== b.txt (new") || request.last_user().contains("=== c.txt");
    if has_b { Reply::verdict("met", "All is there.") } else { Reply::verdict("unmet", "\"and b.txt\" is missing.") }
}

#[test]
fn half_an_item_goes_back_to_the_agent_in_its_own_context_with_the_missing_part() {
    for world in [project(TWO_PARTS), project(TWO_PARTS).on_oldest_pi()] {
        world.verify_with(wants_b);
        let ran = run(&world, &["--commit", "--verifier-model", "scripted-2"]);
        assert_ends(&ran, 0, &["done 2", "done 1"]);
        assert_eq!(world.git(&["show", "HEAD~:b.txt"]), "b\n");

        let requests = world.requests();
        let second_try = requests.iter().find(|request| request.user_texts().len() == 2).unwrap();
        assert!(second_try.last_user().contains("\"and b.txt\" is missing."), "{}", second_try.last_user());
        assert!(second_try.last_user().contains("Giving up is better than weakening a check"));
        assert!(!second_try.json.to_string().contains("You are the verifier"));
        for request in &requests {
            assert_eq!(request.model(), "scripted");
            assert_eq!(request.tool_names(), ["read", "bash", "edit", "write", "plan_item_report"]);
            assert_eq!(request.system(), requests[0].system(), "the provider's cache holds");
        }
        let verifications = world.verifier_requests();
        assert!(verifications.len() == 3 && verifications[0].system().contains("- [ ] Write c.txt"));
        for request in &verifications {
            assert_eq!((request.model(), request.user_texts().len()), ("scripted-2", 1));
            assert_eq!(
                (request.tool_names(), request.system()),
                (verifications[0].tool_names(), verifications[0].system())
            );
        }
        for part in ["<item>\n- [ ] Write a.txt", "The check passes", "+a\n", "not proven:\n\n```\nFinished"] {
            assert!(verifications[0].last_user().contains(part), "{part}: {}", verifications[0].last_user());
        }

        let end = end_of(&ran);
        let [cost, share] = ["cost", "verifierCost"].map(|field| end["items"][0][field].as_f64().unwrap());
        assert!(0.0 < share && share < cost && end["totals"].to_string().contains("of that, the verifier: "), "{end}");
        assert_eq!(end["needsYou"], json!([]));
    }
}

#[test]
fn the_verifier_reads_a_large_diff_with_tools_and_cannot_write_and_the_agent_cannot_give_a_verdict() {
    let world = World::new(|request| match request.replies_so_far() {
        0 => Reply::tool("bash", json!({"command": "seq 30000 > many.txt"})),
        1 => Reply::verdict("met", "I say so myself."),
        _ => agent(request),
    });
    world.write("PLAN.md", "- [ ] A\n");
    world.verify_with(|request| {
        let prompt = request.last_user();
        let file = prompt.split_once("It is in ").unwrap().1.split_once(", where").unwrap().0;
        match request.replies_so_far() {
            0 => Reply::tool("read", json!({"path": file, "offset": 29_000}))
                .and_tool("read", json!({"path": "README.md"}))
                .and_tool("write", json!({"path": "many.txt", "content": ""}))
                .and_tool("bash", json!({"command": "touch ~/.cache/written"}))
                .and_tool("plan_item_report", json!({"status": "done", "summary": "Mine."})),
            _ => Reply::verdict("met", "Read."),
        }
    });
    let ran = run(&world, &[]);
    assert_ends(&ran, 0, &["done 1"]);
    let last = world.verifier_requests().pop().unwrap();
    assert!(last.last_user().contains("- many.txt (new, +30000 -0)") && last.last_user().len() < 5000);
    assert!(last.tool_results()[0].contains("+30000") && last.tool_results()[1].contains("# A project"));
    let mut tools = last.tool_names();
    tools.sort();
    assert_eq!(tools, ["find", "grep", "ls", "plan_item_verdict", "read"]);
    assert!(!world.home.join(".cache/written").exists() && world.read("many.txt").len() > 100_000);
    let item = &end_of(&ran)["items"][0];
    assert_eq!((&item["verdict"]["reason"], &item["summary"]), (&json!("Read."), &json!("Finished - [ ] A")));
}

#[test]
fn the_agent_can_answer_a_wrong_finding_and_its_subject_and_decisions_reach_the_commit_and_the_report() {
    let world = World::new(|request| match (request.user_texts().len(), request.replies_so_far()) {
        (1, 0) => Reply::tool("bash", json!({"command": "echo a > a.txt"})),
        (1, _) => Reply::tool(
            "plan_item_report",
            json!({"status": "done", "summary": "Added a.", "subject": "feat: add a\n", "decisions": ["I chose UTF-8."]}),
        ),
        _ => Reply::tool(
            "plan_item_report",
            json!({"status": "done", "summary": "Added a.", "subject": "", "decisions": ["b is in item 2."]}),
        ),
    });
    world.write("PLAN.md", "- [ ] A\n");
    world.verify_with(|request| match request.last_user() {
        prompt if prompt.contains("b is missing") && prompt.contains("b is in item 2.") => {
            Reply::verdict("met", "True.")
        }
        _ => Reply::verdict("unmet", "b is missing"),
    });
    let ran = run(&world, &["--commit"]);
    assert_ends(&ran, 0, &["done 2"]);
    assert_eq!(world.git(&["log", "-1", "--format=%B"]).trim(), "feat: add a\n\nAdded a.\n\nPlan item: A");
    assert_eq!(world.read("../home/.cache/checks").lines().count(), 3, "the same files are not checked twice");
    let report = world.run(&["report"]).out;
    assert!(report.contains("Item 1: `I chose UTF-8.`") && report.contains("| met | Added a. |"), "{report}");
}

#[test]
fn an_item_that_changed_nothing_is_done_only_if_the_verifier_finds_it_true_already() {
    let plan = "- [ ] Have a README\n- [ ] Have a licence\n";
    let world = project(plan);
    world.verify_with(|request| {
        assert!(request.last_user().contains("It changed no file"));
        let status = if request.last_user().contains("<item>\n- [ ] Have a README") { "met" } else { "unmet" };
        Reply::verdict(status, "See the files.")
    });
    assert_ends(&run(&world, &["--commit"]), 1, &["done 1", "failed 3"]);
    let report = world.run(&["report", "--full"]).out;
    assert!(
        report.contains("true already: See the files.") && report.contains("the verifier found it unmet"),
        "{report}"
    );

    let world = project(plan);
    let ran = run(&world, &["--commit", "--no-verifier"]);
    assert_ends(&ran, 1, &["failed 3", "failed 3"]);
    assert!(world.verifier_requests().is_empty() && subjects(&world).is_empty() && world.read("PLAN.md") == plan);
    assert_eq!(end_of(&ran)["items"][0]["reason"], "it changed nothing");
}

#[test]
fn a_verifier_with_no_finding_is_asked_again_and_never_makes_an_item_done() {
    let plan = "- [ ] A\n  try1: echo a > a.txt\n";
    let world = project(plan);
    let asked = AtomicUsize::new(0);
    world.verify_with(move |_| match asked.fetch_add(1, Ordering::SeqCst) {
        0 | 2 => Reply::text("It looks fine to me."),
        1 => Reply::cut_off("It"),
        3 => Reply::error(402, "no credit"),
        _ => Reply::verdict("met", "Now."),
    });
    let ran = run(&world, &["--commit"]);
    assert_ends(&ran, 1, &["blocked 1"]);
    assert!(end_of(&ran)["needsYou"].to_string().contains("gave no finding") && subjects(&world).is_empty());
    assert_ends(&world.run(&["run", "--resume", "--json"]), 1, &["unfinished 1"]);
    assert!(subjects(&world).is_empty() && world.read("PLAN.md") == plan);
    let asked_of_agent = world.requests().len();
    assert_ends(&world.run(&["run", "--resume", "--json"]), 0, &["done 1"]);
    assert_eq!((world.requests().len(), world.read("a.txt")), (asked_of_agent, "a\n".to_owned()));
}

#[test]
fn the_verifiers_tokens_count_in_the_budget() {
    let world = project("- [ ] A\n  try1: echo a > a.txt\n- [ ] B\n");
    world.verify_with(|_| Reply::verdict("met", &"word ".repeat(100_000)));
    let ran = run(&world, &["--max-tokens", "100000"]);
    assert!(end_of(&ran)["summary"].as_str().unwrap().contains("budget"), "{}", ran.out);
    assert_eq!(world.requests().len(), 2);
}

#[test]
fn a_pause_in_the_verifiers_turn_goes_on_there() {
    let world = project(&format!("Check: `true`\n\n{TWO_PARTS}"));
    let gate = Gate::new();
    let held = gate.clone();
    world.verify_with(move |request| {
        held.wait();
        wants_b(request)
    });
    let tui = world.enter("/plan:run PLAN.md");
    tui.wait_words("with a second reader");
    tui.press("\r", "is every part of the item");
    crate::harness::wait_until("the verifier", || !world.verifier_requests().is_empty());
    tui.says("/workflow pause now", "paused at verifier");
    gate.open();
    tui.says("/workflow resume", "2 items: 2 done");
    assert_eq!((world.read("b.txt"), super::tries(&world).len()), ("b\n".to_owned(), 3));
}
