//! What is proven before the user leaves, and what the machine's failures come to after that.

use std::process::Stdio;

use super::*;
use crate::harness::{Gate, Tui};

const PLAN: &str = "- [ ] A\n  try1: touch a\n- [ ] B\n  try1: touch b\n";
/// It signs unless the key is locked.
const GPG: &str = "if test -e ~/.cache/locked; then echo 'gpg: no passphrase given' >&2; exit 2; fi; cat > /dev/null; \
                   printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nx\\n-----END PGP SIGNATURE-----\\n'";

fn detach(world: &World, more: &[&str]) -> Ran {
    world.run(&[&["run", "PLAN.md", "--check", CHECK, "--commit", "--detach"], more].concat())
}

fn in_terminal(world: &World, args: &[&str]) -> Tui {
    Tui::start(world.command(args), 160, 40, false)
}

fn signing(world: World) -> World {
    world.stand_in("gpg", GPG);
    world.git(&["config", "commit.gpgSign", "true"]);
    world
}

fn wait_for_outcome(world: &World, outcome: &str) {
    wait_until(outcome, || world.run(&["report", "--json"]).out.contains(&format!("\"outcome\":\"{outcome}\"")));
    wait_until("the agent's exit", || {
        world.run(&["ls", "--json"]).out.lines().all(|line| line.contains("\"pid\":null"))
    });
}

#[track_caller]
fn assert_refused(ran: &Ran, parts: &[&str]) {
    let says_all = parts.iter().all(|part| ran.err.contains(part));
    assert!(ran.code == 2 && ran.out.is_empty() && says_all, "status {}: {}{}", ran.code, ran.out, ran.err);
}

#[test]
fn a_red_check_is_exit_2_and_a_resumed_run_begins_from_the_fix() {
    let world = project(PLAN);
    world.write("old.txt", "BROKEN\n");
    world.commit_all();
    assert_refused(&detach(&world, &[]), &["fails already on the last commit", "\nBROKEN\n", "--allow-red"]);
    assert!(world.requests().is_empty());
    user(&world, "git rm -q old.txt; git commit -qm More");
    let ran = world.run(&["run", "--resume", "--json"]);
    assert_ends(&ran, 0, &["done 1", "done 1"]);
    assert_eq!(end_of(&ran)["changedFiles"], json!(["a", "b"]));
}

#[test]
fn a_run_that_is_stopped_in_its_first_check_has_that_again() {
    let world = project(PLAN);
    let terminal = in_terminal(&world, &["run", "PLAN.md", "--check", &format!("sh -c '{WAIT}; false'")]);
    wait_until("the check", || world.home.join(".cache/begun").exists());
    terminal.send("\x03");
    terminal.wait_exit();
    world.write_home(".cache/go", "");
    assert_refused(&world.run(&["run", "--resume"]), &["fails already"]);
}

#[test]
fn a_red_check_that_is_allowed_is_told_to_the_agent() {
    let world = project("- [ ] A\n  try1: rm old.txt\n- [ ] B\n  try1: touch b\n");
    world.write("old.txt", "BROKEN\n");
    assert_ends(&run(&world, &[]), 2, &["not begun 0", "not begun 0"]);
    assert_ends(&world.run(&["run", "--resume", "--allow-red", "--json"]), 0, &["done 1", "done 1"]);
    let is_told = |request: &Request| request.last_user().contains("check fails already");
    assert_eq!(world.requests().iter().map(is_told).collect::<Vec<_>>(), [true, true, false, false]);
}

#[test]
fn a_locked_key_an_unknown_model_and_a_cost_with_no_price_are_exit_2() {
    let world = signing(project(PLAN));
    world.write_home(".cache/locked", "");
    assert_refused(&detach(&world, &[]), &["no passphrase given", "hold the key unlocked"]);
    for option in ["--fallback-model", "--verifier-model", "--escalate-model"] {
        assert_refused(&detach(&world, &[option, "scriptde"]), &["pi has no model scriptde", "--list-models"]);
    }
    world.change_provider(|provider| provider["models"][0] = json!({"id": "scripted"}));
    assert_refused(&detach(&world, &["--max-cost", "5"]), &["no price for scripted/scripted", "--max-tokens"]);
    assert!(world.requests().is_empty() && !world.home.join(".cache/checks").exists());
}

#[test]
fn a_wrong_api_key_is_exit_2() {
    let world = World::new(|_| Reply::error(401, "Incorrect API key provided"));
    world.write("PLAN.md", PLAN);
    assert_refused(&detach(&world, &[]), &["Incorrect API key", "/login"]);
}

#[test]
fn detaching_shows_its_progress_and_returns_once_the_model_has_begun() {
    let (first_answer, gate) = (Gate::new(), Gate::new());
    let (held_first, held) = (first_answer.clone(), gate.clone());
    let world = World::new(move |request| {
        if request.replies_so_far() == 0 { &held_first } else { &held }.wait();
        agent(request)
    });
    world.write("PLAN.md", PLAN);
    let ran = thread::scope(|scope| {
        let detaching = scope.spawn(|| detach(&world, &[]));
        world.wait_requests(1);
        assert!(!detaching.is_finished());
        first_answer.open();
        detaching.join().unwrap()
    });
    for part in ["the workspace is ready", "git can commit as you", "check (start) done", "scripted/scripted has begun"]
    {
        assert!(ran.code == 0 && ran.err.contains(part) && ran.out.starts_with("project-"), "{part}: {}", ran.err);
    }
    gate.open();
    wait_for_outcome(&world, "succeeded");
}

#[test]
fn closing_the_terminal_during_the_evening_check_does_not_end_the_run() {
    for how in [&["--detach"][..], &[]] {
        let world = project(PLAN);
        let check = format!("sh -c '{WAIT}'");
        let terminal = in_terminal(&world, &[&["run", "PLAN.md", "--check", &check, "--commit"], how].concat());
        terminal.wait_for("check (start) running");
        terminal.hang_up();
        if !how.is_empty() {
            terminal.wait_exit();
        }
        world.write_home(".cache/go", "");
        wait_for_outcome(&world, "succeeded");
        assert_eq!(subjects(&world), ["A", "B"]);
    }
}

#[test]
fn a_key_that_locks_in_the_night_pauses_the_run_and_keeps_the_work() {
    let world = signing(project("- [ ] A\n  try1: touch a ~/.cache/locked\n- [ ] B\n  try1: touch b\n"));
    world.write_home(".config/pi-suite/settings.json", json!({"notify": ["sh", "-c", "cat >> ~/events"]}).to_string());
    let ran = run(&world, &["--commit"]);
    assert_ends(&ran, 3, &["unfinished 1", "not begun 0"]);
    assert!(world.read("../home/events").contains("no passphrase given"), "{}", ran.out);
    let asked = (world.requests().len(), world.verifier_requests().len());
    assert_eq!((world.run(&["run", "--resume"]).code, asked), (2, (2, 1)));

    std::fs::remove_file(world.home.join(".cache/locked")).unwrap();
    assert_ends(&world.run(&["run", "--resume", "--json"]), 0, &["done 1", "done 1"]);
    assert_eq!((tries(&world), world.verifier_requests().len()), (vec!["- [ ] A".to_owned(), "- [ ] B".to_owned()], 2));
    assert_eq!(changed_in(&world, "HEAD~"), "M PLAN.md, A a");
}

#[test]
fn the_agents_subject_satisfies_a_hook_that_wants_conventional_commits() {
    let world = World::new(|request| match request.last_user() {
        told if told.contains("give a `subject`") => {
            Reply::tool("plan_item_report", json!({"status": "done", "summary": "Made a.", "subject": "feat: add a"}))
        }
        _ => agent(request),
    });
    world.write("PLAN.md", "- [ ] A\n  try1: touch a\n");
    world.commit_all();
    hook(&world, "commit-msg", "head -1 \"$1\" | grep -q '^feat: ' || { echo 'Begin with feat: '; exit 1; }");
    assert_ends(&run(&world, &["--commit"]), 0, &["done 2"]);
    assert_eq!(subjects(&world), ["feat: add a"]);
}

#[test]
fn our_tools_are_added_to_the_users_list() {
    let world = project(PLAN);
    assert_ends(&run(&world, &["--", "--tools", "read,bash,edit,write"]), 0, &["done 1", "done 1"]);
    assert_eq!(world.requests()[0].tool_names(), ["read", "bash", "edit", "write", "plan_item_report"]);
    assert_eq!(world.verifier_requests()[0].tool_names(), ["read", "plan_item_verdict"]);
}

#[test]
fn resuming_sets_a_budget_and_keeps_pis_options_but_no_key() {
    let world = project(&format!("{PLAN}- [ ] C\n  try1: touch c\n"));
    world.write(".pi/APPEND_SYSTEM.md", "The project's own words.\n");
    world.commit_all();
    let own_folder = world.home.join("own-pi");
    std::fs::rename(world.agent_dir(), &own_folder).unwrap();
    let model = ["--model", "scripted/scripted-2", "--thinking", "high", "--api-key", "made-up-key"];
    let options = ["--max-tokens", "10", "--", "--approve", "--agent-dir", own_folder.to_str().unwrap()];
    assert_eq!(run(&world, &[&options[..], &model].concat()).code, 3);

    let ran = world.run(&["run", "--resume", "--max-tokens", "20"]);
    assert!(ran.code == 3 && ran.err.contains("budget of 20 tokens is used up"), "{}", ran.err);
    let ran = world.run(&["run", "--resume"]);
    assert!(ran.code == 3 && ran.err.contains("budget of 20 tokens is used up"), "{}", ran.err);
    let listed: Value = serde_json::from_str(&world.run(&["ls", "--json"]).out).unwrap();
    let terminal = in_terminal(&world, &["attach", listed["name"].as_str().unwrap()]);
    terminal.wait_words("Go on with /workflow resume");
    let before = world.requests().len() + world.verifier_requests().len();
    terminal.submit("/workflow resume");
    wait_until("another request", || world.requests().len() + world.verifier_requests().len() > before);
    drop(terminal);
    for request in world.requests().iter().chain(&world.verifier_requests()) {
        assert!(request.json["reasoning_effort"] == "high" && request.system().contains("project's own words"));
    }
    let mut search = world.program("grep", &["-r", "made-up-key", world.home.to_str().unwrap()]);
    assert_eq!(search.stderr(Stdio::null()).output().unwrap().stdout, b"");
}
