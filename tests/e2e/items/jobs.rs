//! Several items at work at once, which land one at a time.

use std::process::Stdio;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::*;
use crate::fixtures::workspaces;
use crate::harness::{family_of, is_running};

/// A command that goes on only once this many items have reached it.
fn meeting(of: usize) -> String {
    format!("touch ~/.cache/met-$PI_SUITE_JOB; until test $(ls ~/.cache/ | grep -c met-) -ge {of}; do sleep 0.02; done")
}

/// A command that waits until the user's branch has a commit with this subject.
fn after_landing(subject: &str) -> String {
    format!("until test -e ~/.cache/landed-{subject}; do sleep 0.02; done")
}

/// Each landing leaves the file that [`after_landing`] waits for.
fn watched(plan: &str) -> World {
    let world = project(plan);
    hook(&world, "post-commit", "touch ~/.cache/landed-$(git log -1 --format=%s)");
    world
}

fn wait_for_meeting(world: &World, of: usize) {
    wait_until("the items to meet", || (1..=of).all(|job| world.home.join(format!(".cache/met-{job}")).exists()));
}

/// The history is a straight line, and each commit passes the check by itself.
#[track_caller]
fn assert_each_commit_passes(world: &World, check: &str) {
    assert_eq!(world.git(&["rev-list", "--merges", "HEAD"]), "");
    let each = format!("for commit in $(git rev-list HEAD); do git checkout -q $commit && {check} || exit 1; done");
    user(world, &format!("rm -rf ../clone; git clone -q . ../clone; cd ../clone; {each}"));
}

/// Three items that meet, are held, and then write a file each. A fourth needs the first.
fn held_plan() -> String {
    let item = |name: &str| format!("- [ ] {name}\n  try1: {}; {WAIT}; echo $PI_SUITE_JOB > {name}\n", meeting(3));
    format!("{}{}{}- [ ] D, after item 1\n  try1: cp A D\n", item("A"), item("B"), item("C"))
}

#[test]
fn independent_items_work_at_once_and_no_two_checks_do() {
    // The check stands for a test that binds a fixed port.
    let check = "sh -c 'mkdir ~/.cache/port && test $PI_SUITE_JOB -le 3 && sleep 0.2 && rmdir ~/.cache/port'";
    for commits in [&["--commit"][..], &[]] {
        for world in projects(&held_plan()) {
            world.write_home(".cache/go", "");
            let ran = world.run(&[&["run", "PLAN.md", "--check", check, "--json", "--jobs", "3"], commits].concat());
            assert_ends(&ran, 0, &["done 1"; 4]);
            assert_eq!(["A", "B", "C", "D"].map(|file| world.read(file)), ["1\n", "2\n", "3\n", "1\n"]);
            assert_eq!(world.read("PLAN.md"), held_plan().replace("[ ]", "[x]"));
            assert!(
                !ran.out.contains("allowed to fail") && ran.out.matches("\"flakes\":[]").count() == 4,
                "{}",
                ran.out
            );
            assert_eq!((world.verifier_requests().len(), workspaces(&world)), (4, 0));
            if !commits.is_empty() {
                assert_eq!((subjects(&world).len(), status(&world)), (4, String::new()));
                assert!(
                    ["HEAD", "HEAD~", "HEAD~2", "HEAD~3"]
                        .iter()
                        .all(|it| changed_in(&world, it).split(", ").count() == 2)
                );
            }
        }
    }
}

#[test]
fn items_that_clash_in_text_go_back_to_their_agent_at_no_cost_of_a_try() {
    let (met, after_a) = (meeting(2), after_landing("A"));
    let plan = format!(
        "- [ ] A\n  try1: {met}; echo from A > shared\n- [ ] B\n  try1: {met}; {after_a}; echo from B > shared\n  \
         try2: grep -q '<<<' shared && echo from A and B > shared\n"
    );
    let world = watched(&plan);
    assert_ends(&run(&world, &["--commit", "--jobs", "2"]), 0, &["done 1", "done 1"]);
    assert!(world.prompts().last().unwrap().contains("These files have conflicts:\n- shared"));
    assert_eq!(
        (world.read("shared"), subjects(&world)),
        ("from A and B\n".to_owned(), vec!["A".to_owned(), "B".to_owned()])
    );
    assert_each_commit_passes(&world, "! grep -s '<<<' shared");
}

#[test]
fn items_that_clash_only_in_meaning_never_land_together() {
    let check = "test ! -e caller || test -e $(cat caller)";
    for (mends, code, second) in [("echo new > caller", 0, "done 1"), ("true", 1, "failed 2")] {
        let (met, after_a) = (meeting(2), after_landing("A"));
        let world = watched(&format!(
            "- [ ] A\n  try1: {met}; mv old new\n- [ ] B\n  try1: {met}; {after_a}; echo old > caller\n  try2: {mends}\n"
        ));
        world.write("old", "a function\n");
        world.commit_all();
        let line = format!("sh -c '{check}'");
        let ran = world.run(&["run", "PLAN.md", "--check", &line, "--json", "--commit", "-j", "2", "--tries", "2"]);
        assert_ends(&ran, code, &["done 1", second]);
        let told = world.prompts().into_iter().find(|prompt| prompt.contains("Others' work has landed")).unwrap();
        assert!(told.contains("- A: Done.") && told.contains("exited with status 1"), "{told}");
        assert_each_commit_passes(&world, &format!("({check})"));
    }
}

#[test]
fn a_slow_verifier_holds_nobody_up_and_is_not_asked_again_after_a_merge() {
    let met = meeting(2);
    let world = watched(&format!(
        "- [ ] A\n  try1: {met}; touch a\n- [ ] B\n  try1: {met}; until test -e ~/.cache/verifying; do sleep 0.02; done; touch b\n"
    ));
    let home = world.home.clone();
    world.verify_with(move |request| {
        if item_of(request).starts_with("- [ ] A") {
            std::fs::write(home.join(".cache/verifying"), "").unwrap();
            wait_until("the other item to land", || home.join(".cache/landed-B").exists());
        }
        Reply::verdict("met", "It is there.")
    });
    assert_ends(&run(&world, &["--commit", "--jobs", "2"]), 0, &["done 1", "done 1"]);
    assert_eq!((subjects(&world), world.verifier_requests().len()), (vec!["B".to_owned(), "A".to_owned()], 2));
}

#[test]
fn an_item_gets_the_packages_that_another_has_added() {
    let (met, after_a) = (meeting(2), after_landing("A"));
    let world = watched(&format!(
        "- [ ] A\n  try1: {met}; echo left-pad > package-lock.json; npm ci\n- [ ] B\n  try1: {met}; {after_a}; touch b\n"
    ));
    world.stand_in("npm", "mkdir -p node_modules; cp package-lock.json node_modules/installed");
    world.write(".gitignore", "node_modules\n");
    world.commit_all();
    let check = "sh -c 'test ! -e package-lock.json || cmp package-lock.json node_modules/installed'";
    let ran = world.run(&["run", "PLAN.md", "--check", check, "--json", "--commit", "--jobs", "2"]);
    assert_ends(&ran, 0, &["done 1", "done 1"]);
    assert_eq!(tries(&world).len(), 2);
}

#[test]
fn when_one_worker_is_told_to_wait_the_others_ask_nothing_either() {
    let held = "until test -e ~/.cache/go; do sleep 0.02; done";
    let plan = format!("- [ ] A\n  try1: {0}; touch a\n- [ ] B\n  try1: {0}; {held}; echo b >> b\n", meeting(2));
    let limited_at = Mutex::new(None);
    let world = World::new(move |request| {
        let mut limited_at = limited_at.lock().unwrap();
        match *limited_at {
            None if request.replies_so_far() == 1 => {
                *limited_at = Some(Instant::now());
                Reply::error(429, "Slow down").header("Retry-After", "4")
            }
            Some(at) if at.elapsed() < Duration::from_secs(4) => Reply::error(401, "You were told to wait"),
            _ => agent(request),
        }
    });
    world.pi_setting("retry", json!({"enabled": false}));
    world.write("PLAN.md", plan);
    let log = std::fs::File::create(world.home.join("log")).unwrap();
    let mut command = world.command(&["run", "PLAN.md", "--check", CHECK, "--jobs", "2"]);
    let mut running = command.stdin(Stdio::null()).stderr(log).spawn().unwrap();
    wait_until("the wait", || world.read("../home/log").contains("tries again in"));
    world.write_home(".cache/go", "");
    assert!(running.wait().unwrap().success(), "{}", world.read("../home/log"));
    assert_eq!((world.requests().len(), &*world.read("b")), (5, "b\n"));
}

#[test]
fn the_workers_share_one_budget() {
    let world = project(&held_plan());
    let ran = run(&world, &["--jobs", "3", "--max-tokens", "10"]);
    assert!(ran.code == 3 && world.requests().len() <= 3, "{}", ran.out);
}

#[test]
fn a_pause_a_stop_and_a_kill_leave_no_process_and_each_item_lands_once() {
    for signal in ["-TERM", "-INT", "-KILL"] {
        let world = project(&held_plan());
        let mut command = world.command(&["run", "PLAN.md", "--check", CHECK, "--commit", "--jobs", "3"]);
        let mut running = command.stdin(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_for_meeting(&world, 3);
        let family = family_of(nix::unistd::Pid::from_raw(running.id().try_into().unwrap()));
        user(&world, &format!("kill {signal} {}", running.id()));
        running.wait().unwrap();
        wait_until("every process to end", || !family.iter().any(|pid| is_running(*pid)));
        assert!(family.len() > 9 && subjects(&world).is_empty());

        world.write_home(".cache/go", "");
        // A turn that was paused goes on after its command, which was ended.
        let ran = world.run(&["run", "--resume", "--json", "--jobs", "4"]);
        assert_ends(&ran, 0, &["done 1"; 4]);
        let plan_at = |commit: usize| world.git(&["show", &format!("HEAD~{commit}:PLAN.md")]).matches("[x]").count();
        assert_eq!(([0, 1, 2, 3].map(plan_at), status(&world), workspaces(&world)), ([4, 3, 2, 1], String::new(), 0));
    }
}

#[test]
fn the_panel_shows_each_item_at_work_and_any_can_be_watched_or_skipped() {
    let world = project(&held_plan().replace("] A", "] [P] A").replace("] B", "] [P] B").replace("] C", "] [P] C"));
    let dry = world.run(&["run", "PLAN.md", "--dry-run"]);
    assert!(dry.out.contains("with --jobs 3: 1 + 2 + 3, then 4"), "{}", dry.out);
    let tui = world.enter("/plan:run PLAN.md");
    tui.wait_words("Jobs 3");
    tui.send("\r");
    wait_for_meeting(&world, 3);
    tui.wait_for("3 items at work");
    tui.wait_for("needs item 1");
    tui.wait_until("a row for each", |screen| screen.matches("│ bash: touch").count() == 3);

    tui.press("\x1cShow the latest run\r", "w watch");
    tui.press("jw", "WORKER");
    tui.wait_words("echo $PI_SUITE_JOB > B");
    tui.press("\x1c", "3 items at work");
    tui.send("n");
    tui.wait_for("2 items at work");
    world.write_home(".cache/go", "");
    tui.wait_words("3 done, 1 skipped");
    assert_eq!(["A", "B", "C"].map(|file| world.project.join(file).exists()), [true, false, true]);
}

#[test]
fn too_many_jobs_and_jobs_outside_git_are_refused() {
    let world = project("- [ ] A\n");
    let ran = run(&world, &["--jobs", "17"]);
    assert!(ran.code == 2 && ran.err.contains("1..=16"), "{}", ran.err);
    std::fs::remove_dir_all(world.project.join(".git")).unwrap();
    let ran = run(&world, &["--jobs", "2"]);
    assert!(ran.code == 2 && ran.err.contains("not in a git work tree") && world.requests().is_empty(), "{}", ran.err);
}
