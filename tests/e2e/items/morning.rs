//! The morning from the shell: the report, and mending, dropping, accepting and restoring an item.

use serde_json::{Value, json};

use super::{WAIT, agent, changed_in, hook, item_of, project, run, status, subjects, user};
use crate::fixtures::Ran;
use crate::harness::{Reply, Request, World, wait_until};

pub const THREE: &str = "### Task 1: Aa\n- [ ] a\n\ntry1: echo a > a.txt\n
### Task 2: Bb\n- [ ] b\n\ntry1: echo b > b.txt\n
### Task 3: Cc\nDepends on: Task 2\n- [ ] c\n\ntry1: echo c > c.txt\n";

/// If the user's words end in a line "run: …", or if it is to drop an item, it runs that in place of the item's own.
pub fn mending_agent(request: &Request) -> Reply {
    let first = request.user_texts().remove(0);
    let words = first.split_once("The user says: ").map_or("", |(_, words)| words);
    let item = item_of(request);
    let for_drop = item
        .lines()
        .find_map(|line| line.trim().strip_prefix("ondrop: "))
        .filter(|_| first.contains("taken out again"));
    let command = words.lines().filter_map(|line| line.strip_prefix("run: ")).next_back().or(for_drop);
    match (command, request.replies_so_far()) {
        (Some(command), 0) => Reply::tool("bash", json!({"command": command})),
        (Some(_), _) => Reply::tool(
            "plan_item_report",
            json!({"status": "done", "summary": "Mended.", "decisions": ["I kept it short."]}),
        ),
        (None, _) if words.starts_with("Ask") && !words.contains("Blue") => {
            Reply::tool("plan_item_report", json!({"status": "blocked", "summary": "Which colour?"}))
        }
        (None, _) => agent(request),
    }
}

pub fn morning_project(plan: &str) -> World {
    let world = World::new(mending_agent);
    world.write("PLAN.md", plan);
    world.git(&["config", "user.name", "Tester"]);
    world.git(&["config", "user.email", "tester@example.invalid"]);
    world.commit_all();
    world
}

/// The project after a night with commits.
pub fn night(plan: &str, code: i32) -> World {
    let world = morning_project(plan);
    let ran = run(&world, &["--commit"]);
    assert_eq!(ran.code, code, "{}{}", ran.out, ran.err);
    world
}

pub fn object_to(world: &World, word: &'static str) {
    world.verify_with(move |request| {
        let is_unmet = request.last_user().contains(word);
        Reply::verdict(if is_unmet { "unmet" } else { "met" }, if is_unmet { "It has no test." } else { "All there." })
    });
}

#[track_caller]
fn item(world: &World, args: &[&str], code: i32, said: &str) -> Ran {
    let ran = world.run(&[&["item"], args].concat());
    assert!(
        ran.code == code && format!("{}{}", ran.out, ran.err).contains(said),
        "{}: {}{}",
        ran.code,
        ran.out,
        ran.err
    );
    ran
}

pub fn report(world: &World) -> Value {
    serde_json::from_str(&world.run(&["report", "--json"]).out).unwrap()
}

fn head(world: &World) -> String {
    world.git(&["rev-parse", "--short", "HEAD"]).trim().to_owned()
}

#[test]
fn the_report_answers_its_three_questions_briefly_and_gives_no_prompt_or_home_away() {
    let plan = "### Task 1: Aa\n- [ ] a\n\ntry1: echo a > a.txt\n
### Task 2: Bb\n- [ ] b\n\ntry1: echo \"FAIL test_total in $HOME/x: BROKEN\" > b.txt\n
### Task 3: Cc\n- [ ] c\n\nstuck: Which port?\n
### Task 4: Dd\nDepends on: Task 3\n- [ ] d\n";
    let mut world = night(plan, 1);
    world.env("TZ", "JST-9");
    assert!(world.run(&["ls"]).out.contains("1 of 4 done, unread"));
    let brief = world.run(&["report"]).out;
    let opening =
        format!(": 1 of 4 done, 1 failed, 1 blocked, 1 not begun\n\nThe last commit, `{}`, passes `sh", head(&world));
    for part in [
        &*opening,
        "- Item 2 (Bb) failed: `the check exited with status 1 (b.txt:FAIL test_total in ~/x: BROKEN)`",
        "`pi-suite item retry 2 'what to do'` or `pi-suite item drop 2` or `pi-suite item restore 2`",
        "- Item 3 (Cc) is blocked: Which port?\n  - `pi-suite item retry 3 'your answer'`",
        "| Measured by pi-suite | Judged by the verifier | Claimed by the agent |",
        "| 2: Bb | failed, 3 tries | +1 -0 | check fails |  | `Finished ### Task 2: Bb` |",
        " JST",
    ] {
        assert!(brief.contains(part), "{part}:\n{brief}");
    }
    assert!(brief.lines().count() < 40 && !brief.contains("resume") && !brief.contains("Item 4"), "{brief}");
    let full = world.run(&["report", "--full"]).out;
    assert!(!brief.contains("### Steps") && full.contains("### Steps"));
    assert_eq!(full.matches("### Output of").count(), 1, "{full}");
    for text in [brief, full] {
        assert!(!text.contains(world.home.to_str().unwrap()) && !text.contains("Implement this item"), "{text}");
    }
}

#[test]
fn a_done_item_is_mended_in_a_context_and_a_commit_of_its_own() {
    let world = night(THREE, 0);
    let before = head(&world);
    user(&world, "echo mine >> c.txt");
    item(&world, &["retry", "1", "Add more.\nrun: echo more >> a.txt"], 0, "Item 1 (Aa) is mended, in ");
    assert_eq!(world.git(&["rev-parse", "--short", "HEAD~"]).trim(), before);
    assert_eq!((changed_in(&world, "HEAD"), status(&world)), ("M a.txt".to_owned(), " M c.txt\n".to_owned()));
    assert_eq!(subjects(&world)[3], "Mend \"Task 1: Aa\"");

    let prompts = world.requests().last().unwrap().user_texts();
    assert!(
        prompts.len() == 1 && prompts[0].contains("### Task 1: Aa") && prompts[0].contains("\n+a\n"),
        "{prompts:?}"
    );
    let verified = world.verifier_requests().last().unwrap().last_user();
    assert!(verified.contains("Add more.") && verified.contains("+more"), "{verified}");
    let report = report(&world);
    assert_eq!((&report["outcome"], &report["lastCheck"]["commit"]), (&json!("succeeded"), &json!(head(&world))));
    assert_eq!((&report["items"][0]["added"], report["items"].as_array().unwrap().len()), (&json!(2), 3));
    assert!(world.run(&["report"]).out.contains("- Item 1: I kept it short."));
    assert_eq!(world.run(&["report", "--list"]).out.lines().count(), 1);
}

#[test]
fn a_mend_that_fails_or_asks_leaves_the_item_done_and_can_be_answered() {
    let world = night(THREE, 0);
    let before = head(&world);
    item(&world, &["retry", "1", "run: echo BROKEN > a.txt"], 1, "Item 1 (Aa) was not mended: the check exited");
    assert_eq!(
        (head(&world), world.read("a.txt"), &report(&world)["items"][0]["status"]),
        (before, "a\n".into(), &json!("done"))
    );
    item(&world, &["restore", "1"], 0, "1 file put back");
    assert_eq!(world.read("a.txt"), "BROKEN\n");
    user(&world, "git checkout -q a.txt");

    item(&world, &["retry", "2", "Ask me."], 1, "was not mended: Which colour?");
    assert!(world.run(&["report"]).out.contains("item retry 2 'your answer'"));
    item(&world, &["retry", "2", "Blue\nrun: echo blue > b.txt"], 0, "is mended");
    assert!(world.requests().last().unwrap().last_user().contains("Which colour?\n\nThe user says: Ask me.\n\nBlue"));
    assert_eq!(world.read("b.txt"), "blue\n");
}

#[test]
fn an_answer_lets_a_blocked_item_and_those_that_wait_for_it_be_done() {
    let world = night(&THREE.replace("try1: echo b > b.txt", "stuck: Which port?"), 1);
    item(&world, &["retry", "2", "run: echo 80 > b.txt"], 0, "3 of 3 done");
    assert_eq!((world.read("b.txt"), world.read("c.txt")), ("80\n".to_owned(), "c\n".to_owned()));
}

#[test]
fn a_drop_reverts_an_item_with_its_mends_unticks_it_and_warns() {
    let world = night(THREE, 0);
    item(&world, &["retry", "2", "run: echo more >> b.txt; echo x > extra.txt"], 0, "mended");
    user(&world, "echo '\nMy own line.' >> PLAN.md");
    let requests = world.requests().len() + world.verifier_requests().len();
    let ran = item(&world, &["drop", "2"], 0, "Item 2 (Bb) is dropped, in ");
    assert!(ran.err.contains("The plan builds on it in item 3."), "{}", ran.err);
    assert_eq!(world.requests().len() + world.verifier_requests().len(), requests);
    assert_eq!(changed_in(&world, "HEAD"), "M PLAN.md, D b.txt, D extra.txt");
    assert_eq!(subjects(&world)[4], "Revert \"Task 2: Bb\"");
    let ticked = THREE.replace("[ ] a", "[x] a").replace("[ ] c", "[x] c");
    assert_eq!(
        (world.git(&["show", "HEAD:PLAN.md"]), world.read("PLAN.md")),
        (ticked.clone(), ticked + "\nMy own line.\n")
    );
    let text = world.run(&["report"]).out;
    for part in [
        "2 of 3 done, 1 dropped",
        "| 2: Bb | dropped |",
        "Item 3 (Cc) builds on an item that you have dropped",
        &head(&world),
    ] {
        assert!(text.contains(part), "{part}: {text}");
    }

    assert!(world.run(&["run", "--resume"]).err.contains("no item to go on with"));
    item(&world, &["drop", "2"], 2, "dropped already");
    item(&world, &["restore", "2"], 0, "2 files put back");
    user(&world, "test -e extra.txt && rm b.txt extra.txt");
    item(&world, &["retry", "2"], 0, "3 of 3 done");
    assert!(world.read("b.txt") == "b\n" && world.read("PLAN.md").contains("[x] b"));
}

#[test]
fn a_drop_that_breaks_the_check_or_a_hook_changes_nothing() {
    let world = morning_project(THREE);
    let check = "sh -c 'if test -e c.txt && ! test -e b.txt; then echo FAIL c needs b; exit 1; fi'";
    assert_eq!(world.run(&["run", "PLAN.md", "--commit", "--check", check]).code, 0);
    let (before, requests) = (head(&world), world.requests().len());
    item(
        &world,
        &["drop", "2"],
        1,
        "was not dropped: the check exited with status 1 (FAIL c needs b). The plan builds on it in item 3",
    );
    hook(&world, "commit-msg", "echo no reverts; exit 1");
    item(&world, &["drop", "1"], 1, "no reverts");
    assert_eq!((head(&world), world.requests().len(), status(&world)), (before, requests, String::new()));
    assert!(world.run(&["report"]).out.contains("3 of 3 done"));

    user(&world, "rm .git/hooks/commit-msg");
    item(&world, &["drop", "3"], 0, "dropped");
    item(&world, &["drop", "2"], 0, "1 of 3 done, 2 dropped");
}

#[test]
fn a_drop_that_conflicts_with_later_work_is_resolved_and_verified() {
    let world =
        night("- [ ] A\n  try1: echo a >> x.txt\n  ondrop: echo b > x.txt\n- [ ] B\n  try1: echo b >> x.txt\n", 0);
    item(&world, &["drop", "1"], 0, "Its files were changed later by item 2.");
    assert_eq!(world.git(&["show", "HEAD:x.txt"]), "b\n");
    assert!(world.verifier_requests().last().unwrap().last_user().contains("taken out again"));
}

#[test]
fn items_that_share_a_commit_are_dropped_together() {
    let world =
        night("- [ ] Write a failing test\n  try1: echo t > t.txt\n- [ ] Make it pass\n  try1: echo p > p.txt\n", 0);
    item(&world, &["drop", "1"], 0, "0 of 2 done, 2 dropped");
    assert!(!world.read("PLAN.md").contains("[x]") && world.read("t.txt").is_empty() && world.read("p.txt").is_empty());
}

#[test]
fn without_commits_a_mend_and_a_drop_reach_the_users_files() {
    let world = morning_project(THREE);
    assert_eq!(run(&world, &[]).code, 0);
    item(&world, &["retry", "1", "run: echo more >> a.txt"], 0, "is mended.");
    assert_eq!(world.read("a.txt"), "a\nmore\n");
    item(&world, &["drop", "1"], 0, "is dropped.");
    assert!(
        !world.project.join("a.txt").exists() && world.read("PLAN.md").contains("[ ] a") && subjects(&world).is_empty()
    );
}

#[test]
fn accepting_overrules_the_verifier_and_never_the_check() {
    let world = morning_project(&format!("{THREE}\n### Task 4: Dd\n- [ ] d\n\ntry1: echo BROKEN > d.txt\n"));
    object_to(&world, "<item>\n### Task 2");
    assert_eq!(run(&world, &["--commit", "--tries", "1"]).code, 1);
    assert!(world.run(&["report"]).out.contains("or `pi-suite item accept 2`"));
    let before = head(&world);
    item(&world, &["accept", "4"], 1, "Item 4 (Dd) failed: the check exited");
    item(&world, &["accept", "1"], 2, "nothing to accept");
    assert_eq!(head(&world), before);

    item(&world, &["accept", "2"], 0, "Item 2 (Bb) is accepted, in ");
    assert_eq!(subjects(&world), ["Task 1: Aa", "Task 2: Bb", "Task 3: Cc"]);
    assert_eq!(changed_in(&world, "HEAD~"), "M PLAN.md, A b.txt");
    assert!(world.run(&["report"]).out.contains("| check passes | unmet, overruled by you |"));
    item(&world, &["drop", "4"], 0, "3 of 4 done, 1 dropped");
    assert_eq!(report(&world)["outcome"], "succeeded");
}

#[test]
fn a_mend_does_not_go_on_with_a_paused_run_or_begin_new_items() {
    let world = morning_project(&THREE.replace("echo b > b.txt", &format!("echo b > b.txt; {WAIT}")));
    let name = world.run(&["run", "PLAN.md", "--check", "true", "--commit", "--detach"]).out;
    wait_until("item 2", || world.home.join(".cache/begun").exists());
    assert_eq!(world.run(&["stop", name.trim()]).code, 0);
    item(&world, &["retry", "1", "run: echo more >> a.txt"], 0, "(paused)");
    assert_eq!(subjects(&world), ["Task 1: Aa", "Mend \"Task 1: Aa\""]);

    let text = world.run(&["report"]).out;
    let command = text.split('`').find(|part| part.starts_with("pi-suite run --resume")).unwrap();
    world.write_home(".cache/go", "");
    assert_eq!(world.run(&command.split(' ').skip(1).collect::<Vec<_>>()).code, 0);
    assert_eq!(
        (subjects(&world).len(), world.read("a.txt"), world.read("b.txt")),
        (4, "a\nmore\n".into(), "b\n".into())
    );

    user(&world, "printf '\\n### Task 4: Dd\\n- [ ] d\\n' >> PLAN.md");
    item(&world, &["drop", "3"], 0, "2 of 4 done, 1 dropped, 1 not begun");
}

#[test]
fn an_order_for_a_run_that_is_at_work_goes_to_its_agent() {
    let world = morning_project(&THREE.replace("echo b > b.txt", &format!("echo b > b.txt; {WAIT}")));
    let name = world.run(&["run", "PLAN.md", "--check", "true", "--commit", "--detach"]).out;
    wait_until("item 2", || world.home.join(".cache/begun").exists());
    item(&world, &["drop", "2"], 2, "Item 2 is at work");
    item(&world, &["retry", "1", "run: echo more >> a.txt", "--detach"], 0, name.trim());
    std::thread::scope(|scope| {
        let dropping = scope.spawn(|| item(&world, &["drop", "3"], 0, "2 of 3 done, 1 dropped"));
        wait_until("the drop", || report(&world)["items"][2]["status"] == "dropped" || dropping.is_finished());
        world.write_home(".cache/go", "");
    });
    assert_eq!(subjects(&world), ["Task 1: Aa", "Task 2: Bb", "Mend \"Task 1: Aa\""]);
}

#[test]
fn a_mend_that_is_killed_is_finished_by_resuming_and_lands_once() {
    let world = night(THREE, 0);
    item(&world, &["retry", "1", &format!("run: echo more >> a.txt; {WAIT}"), "--detach"], 0, "");
    wait_until("the mend", || world.home.join(".cache/begun").exists());
    let agent: Value = serde_json::from_str(world.run(&["ls", "--json"]).out.lines().next().unwrap()).unwrap();
    let host = nix::unistd::Pid::from_raw(agent["pid"].as_i64().unwrap() as i32);
    let tui = world.open(&[]);
    tui.says("/report", "(running)");
    nix::sys::signal::kill(host, nix::sys::signal::SIGKILL).unwrap();
    tui.wait_for("(interrupted)");
    assert_eq!(report(&world)["outcome"], "interrupted");
    assert!(world.run(&["report"]).out.contains("being mended"));
    world.write_home(".cache/go", "");
    assert_eq!(world.run(&["run", "--resume"]).code, 0);
    assert_eq!((subjects(&world).len(), world.read("a.txt")), (4, "a\nmore\n".to_owned()));
}

#[test]
fn an_older_run_is_reached_by_its_report_and_bad_orders_are_refused() {
    let world = project("- [ ] A\n  try1: echo a > a.txt\n");
    item(&world, &["drop", "1"], 2, "No plan has been run");
    assert_eq!(run(&world, &["--commit"]).code, 0);
    world.write("NEXT.md", "- [ ] B\n  stuck: Why?\n");
    assert_eq!(world.run(&["run", "NEXT.md", "--check", "true", "--", "-c"]).code, 1);
    item(&world, &["drop", "9"], 2, "no item 9");
    item(&world, &["drop", "0"], 2, "no item 0");
    item(&world, &["restore", "1"], 2, "no changes that are set aside");
    item(&world, &["drop", "1", "--report", "7"], 2, "no report \"7\"");
    item(&world, &["drop", "1", "--report", "2"], 0, "Item 1 (A) is dropped");
    assert!(!world.project.join("a.txt").exists());
    assert!(world.run(&["report", "2"]).out.contains("'your answer' --report 2"));
}
