//! What goes wrong around pi-suite: a killed pi, a dropped link, damaged sessions, and awkward or unwritable folders.

use std::fs;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};

use crate::fixtures::{echo, messages, pid_in};
use crate::harness::{Reply, Request, Tui, World, is_running, wait_until};

const PLAN: &str = "# Tidy up\n\n- [ ] First step\n- [ ] Second step\n";
/// Waits, the first time that it runs, until the file `go` exists.
const STALL: &str = "test -e stalled || { echo $$ > stalled; until test -e go; do sleep 0.05; done; }";
const KILL: &str = r#"process.kill(process.pid, "SIGKILL")"#;
/// Holds pi where it is until the link is back, so that the host learns of the drop at just that point.
const DROP: &str = r#"const { link } = globalThis.piSuite;
    await new Promise((closed) => link.socket.once("close", closed).destroy());
    for (let trip = 0; trip < 20; trip++) await link.ask("ping", {})"#;

fn bash(command: &str) -> Reply {
    Reply::tool("bash", json!({"command": command}))
}

fn agent(request: &Request) -> Reply {
    let tick = |index: u8| Reply::tool("revdiff_mark_done", json!({"index": index}));
    let (prompt, results) = (request.last_user(), request.tool_results());
    let approved =
        prompt.starts_with("Implement the plan") || results.iter().any(|result| result.contains("all your tools"));
    match (&*prompt, results.last()) {
        (_, Some(last)) if last.contains("Step 0 is ticked") => bash(STALL),
        _ if approved => tick(0),
        ("file", None) => Reply::tool("write", json!({"path": "PLAN.md", "content": PLAN}))
            .and_tool("revdiff_submit_plan", json!({"filePath": "PLAN.md"})),
        ("finish", None) => tick(1),
        ("poke" | "poke again", None) => bash("echo poked >> README.md"),
        ("wreck", None) => bash(&format!("echo more >> README.md; {STALL}")),
        ("look", None) => bash("sh -c 'echo seen > \"$TMPDIR/x\"; cat \"$TMPDIR/x\"'; git diff; cat README.md"),
        _ => echo(request),
    }
}

/// Runs `code` in pi the `nth` time that `event` fires.
pub fn at_event(world: &World, event: &str, nth: usize, code: &str) {
    let count = r#"fs.appendFileSync(`${process.env.HOME}/fired`, "x"); const fired = fs.statSync(`${process.env.HOME}/fired`).size"#;
    world.extension(
        "fault",
        &format!(r#"pi.on("{event}", async () => {{ {count}; if (fired === {nth}) {{ {code}; }} }});"#),
    );
}

/// Runs `code` in pi when it gets SIGUSR2.
fn at_signal(world: &World, code: &str) {
    world.extension("fault", &format!(r#"process.on("SIGUSR2", async () => {{ {code}; }});"#));
}

fn crash(tui: &Tui) {
    kill(tui.pi_pid(), Signal::SIGKILL).unwrap();
    tui.restart_pi();
}

fn review(world: &World) -> Tui {
    let tui = world.open(&["--revdiff-plan", "file"]);
    tui.wait_for("┏ Review · Tidy up");
    tui
}

fn phases() -> World {
    let world = World::new(echo);
    let round = json!([{"tree": 1}, {"cmd": 1}, {"msg": 3}]);
    world.workflow(json!({"start": messages([1, 2]), "loop": round, "finally": messages([5])}));
    world.commands(&["sh -c 'echo ran >> log'"]);
    world
}

#[track_caller]
fn assert_each_step_ran_once(world: &World, fault: &str) {
    assert_eq!(world.contexts(), ["one", "one,two", "one,three", "one,three", "one,three,five"], "{fault}");
    assert_eq!(world.read("log"), "ran\nran\n", "{fault}");
}

#[test]
fn a_pi_killed_in_any_phase_of_a_run_is_restarted_and_each_step_runs_once() {
    for (event, nth) in [
        ("before_agent_start", 1),
        ("agent_end", 2),
        ("session_before_tree", 1),
        ("session_tree", 2),
        ("input", 3),
        ("agent_end", 5),
    ] {
        let world = phases();
        at_event(&world, event, nth, KILL);
        let tui = world.enter("/workflow");
        tui.restart_pi();
        tui.wait_for("Workflow 1 · paused");
        tui.says("/workflow resume", "✓ Succeeded");
        assert_each_step_ran_once(&world, event);
    }
}

#[test]
fn a_link_dropped_in_any_part_of_a_step_costs_the_run_nothing() {
    for (event, nth) in [
        ("input", 2),
        ("before_agent_start", 2),
        ("before_provider_request", 3),
        ("agent_end", 2),
        ("session_before_tree", 1),
        ("session_tree", 2),
    ] {
        let world = phases();
        at_event(&world, event, nth, DROP);
        let tui = world.enter("/workflow");
        tui.wait_for("✓ Succeeded");
        assert_each_step_ran_once(&world, event);
    }
}

#[test]
fn a_command_that_ends_while_pi_is_dead_keeps_its_outcome_and_its_diff() {
    let world = World::new(echo);
    world.workflow(json!({"start": [{"msg": 1}, {"cmd": 1}, {"msg": 2}]}));
    let tui = world.commands(&[&format!("sh -c '{STALL}; echo ran >> log; exit 3'")]).enter("/workflow");
    pid_in(&world, "stalled");
    kill(tui.pi_pid(), Signal::SIGKILL).unwrap();
    tui.wait_for("pi was killed");
    world.write("go", "");
    tui.wait_words("exited with status 3");
    tui.restart_pi();
    tui.says("/timeline", "3 files +2 -0");
    assert_eq!((world.prompts(), &*world.read("log")), (vec!["one".to_owned()], "ran\n"));
}

#[test]
fn a_turn_that_pi_died_in_has_its_diff_and_is_rewound() {
    let world = World::new(agent);
    let tui = world.enter("wreck");
    let tool = pid_in(&world, "stalled");
    crash(&tui);
    assert!(!is_running(tool));
    tui.says("/timeline", "2 files +2 -0");
    tui.press("r", "delete stalled");
    tui.press("y", "Rewound. 2 files put back.");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn plan_mode_outlasts_a_killed_pi_even_before_the_first_message() {
    let world = World::new(agent);
    let tui = world.enter("/plan");
    tui.wait_for("Plan mode is on");
    for prompt in ["poke", "poke again"] {
        crash(&tui);
        tui.says(prompt, &format!("Answer to {prompt}."));
        assert_eq!(world.read("README.md"), "# A project\n");
    }
}

#[test]
fn a_restart_does_not_go_back_to_the_conversation_that_was_left() {
    let world = World::new(echo);
    let tui = world.open(&["--session", &world.old_session([])]);
    tui.says("/new", "New session");
    crash(&tui);
    tui.says("one", "Answer to one.");
    assert_eq!(world.contexts(), ["one"]);
}

#[test]
fn a_switch_to_plan_mode_that_was_waiting_outlasts_a_killed_pi() {
    let world = World::new(agent);
    let tui = world.enter("wreck");
    pid_in(&world, "stalled");
    tui.says("/plan poke", "plan mode on after this turn");
    crash(&tui);
    tui.wait_for("Answer to poke.");
    assert_eq!(world.read("README.md"), "# A project\nmore\n");
}

#[test]
fn a_review_and_then_its_plan_outlast_a_killed_pi() {
    let world = World::new(agent);
    let tui = review(&world);
    tui.press("cBefore\r", "Review, 1 note");
    kill(tui.pi_pid(), Signal::SIGKILL).unwrap();
    tui.wait_for("pi was killed");
    tui.press("CMeanwhile\r", "Review, 2 notes");
    tui.send("q");
    tui.restart_pi();
    tui.says("/plan", "Show latest proposed plan");
    tui.press("\x1b[B\x1b[B\x1b[B\x1b[B\r", "Review, 2 notes");
    tui.press("A", "Approve the plan");
    tui.send("y");
    pid_in(&world, "stalled");
    let approval = world.prompts().pop().unwrap();
    assert!(approval.contains("Before") && approval.contains("Meanwhile"), "{approval}");

    crash(&tui);
    tui.says("/revdiff-plan-status", "Progress: 1/2");
    tui.says("finish", "The plan is complete");
    assert_eq!(world.read("PLAN.md"), PLAN.replace("[ ]", "[x]"));
    assert_eq!(world.requests().pop().unwrap().user_texts(), ["file", &approval, "finish"]);
}

#[test]
fn a_review_outlasts_a_dropped_link() {
    let world = World::new(agent);
    at_signal(&world, &format!(r#"{DROP}; fs.writeFileSync("back", "")"#));
    let tui = review(&world);
    tui.press("cBe quick\r", "Review, 1 note");
    kill(tui.pi_pid(), Signal::SIGUSR2).unwrap();
    world.wait_requests(2);
    wait_until("the link to be back", || world.project.join("back").exists());
    assert!(world.requests()[1].tool_results()[1].contains("link to pi-suite was lost"));
    tui.press("A", "Approve the plan");
    tui.press("y", "test -e stalled");
    assert!(world.prompts().pop().unwrap().contains("Be quick"));
}

#[test]
fn a_replayed_command_is_not_taken_for_done_when_pi_dies_nor_run_again_when_the_link_drops() {
    for (signal, log) in [(Signal::SIGKILL, "began\nbegan\nended\n"), (Signal::SIGUSR2, "began\nended\n")] {
        let world = World::new(echo);
        at_signal(&world, &format!(r#"{DROP}; fs.writeFileSync("go", "")"#));
        world.write("a.wal", format!("- one\n- ! echo began >> log; {STALL}; echo ended >> log\n- two"));
        let tui = world.enter("/wal run --yes a.wal");
        pid_in(&world, "stalled");
        kill(tui.pi_pid(), signal).unwrap();
        if signal == Signal::SIGKILL {
            tui.restart_pi();
            tui.submit("/workflow resume");
        }
        tui.wait_for("✓ Succeeded");
        assert_eq!((world.prompts().join(","), &*world.read("log")), ("one,two".to_owned(), log));
    }
}

#[test]
fn a_tool_still_waits_for_its_checkpoint_when_the_link_drops_at_the_gate() {
    let world = World::new(agent);
    let tui = world.enter("one");
    tui.wait_for("Answer to one.");
    drop(tui);
    // Checkpoints wait for this lock, and the tool waits for them.
    let store = fs::read_dir(world.home.join(".local/share/pi-suite/checkpoints")).unwrap().next().unwrap().unwrap();
    let lock = fs::File::open(store.path()).unwrap();
    lock.lock().unwrap();
    let cut = format!(r#"{DROP}; fs.writeFileSync(`${{process.env.HOME}}/dropped`, "")"#);
    let asked = "[...globalThis.piSuite.link.waiting].length > 0";
    let watch =
        format!("const watch = setInterval(async () => {{ if ({asked}) {{ clearInterval(watch); {cut}; }} }}, 5)");
    at_event(&world, "tool_execution_start", 1, &watch);
    let tui = world.enter("poke");
    wait_until("the link to be back", || world.home.join("dropped").exists());
    drop(lock);
    tui.wait_for("Answer to poke.");
    tui.says("/timeline", "1 file +1 -0");
}

#[test]
fn a_session_with_damaged_and_enormous_lines_resumes_in_plan_mode() {
    let world = World::new(agent);
    let tui = world.enter("/plan one");
    tui.wait_for("Answer to one.");
    tui.says("two", "Answer to two.");
    tui.submit("/quit");
    tui.wait_exit();
    let (path, last) = (world.session_file().unwrap(), world.session_entries().pop().unwrap());
    let enormous = json!({"type": "custom", "customType": "other", "data": "x".repeat(40 << 20), "id": "big",
                          "parentId": last["id"], "timestamp": last["timestamp"]});
    let whole = fs::read_to_string(&path).unwrap();
    let torn = r#"{"type":"message","id":"torn","par"#;
    for (text, context) in [
        (format!("{whole}not JSON\n{enormous}\n{torn}"), "one,two,poke"),
        // pi's context begins after an entry that is missing.
        (whole.replace(r#""Answer to one.""#, "\0\0"), "two,poke"),
    ] {
        fs::write(&path, text).unwrap();
        let tui = world.open(&["--session", path.to_str().unwrap()]);
        tui.wait_words("damaged");
        tui.says("poke", "Answer to poke.");
        assert_eq!((&*world.contexts().pop().unwrap(), &*world.read("README.md")), (context, "# A project\n"));
        tui.says("/plan:exit", "Plan mode is off");
        world.workflow(json!({"start": messages([3])}));
        tui.says("/workflow", "✓ Succeeded");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn with_a_read_only_home_it_works_and_says_what_it_cannot_save() {
    use std::os::unix::process::CommandExt;
    const CAP_DAC_OVERRIDE: nix::libc::c_ulong = 1;

    let mut world = World::new(agent);
    // pi itself needs a folder that it can write to.
    let agent_dir = world.home.with_file_name("agent");
    fs::rename(world.agent_dir(), &agent_dir).unwrap();
    world.env("PI_CODING_AGENT_DIR", agent_dir);
    let chmod = |mode| assert!(world.program("chmod", &["-R", mode]).arg(&world.home).status().unwrap().success());
    fs::remove_dir_all(world.home.join(".cache")).unwrap();
    chmod("a-w");
    let mut command = world.command(&["tui"]);
    // SAFETY: the closure makes one system call. It binds root to the modes, and fails for others, who are bound already.
    unsafe {
        command.pre_exec(|| {
            nix::libc::prctl(nix::libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE);
            Ok(())
        });
    }
    let tui = Tui::start(command, 160, 45, false);
    tui.ready().says("poke", "Answer to poke.");
    tui.wait_words("A checkpoint failed");
    tui.says("/change-msg 20 'a new message'", "Not saved.");
    tui.says("/workflow 1 1", "✓ Succeeded");
    tui.says("/workflow-edit", "rounds");
    tui.press("\taa precious prompt", "a precious prompt");
    tui.signal(Signal::SIGTERM);
    tui.wait_exit();
    chmod("u+w");
    let history = tui.history();
    assert!(history.split_once("These edits were not saved:").expect(&history).1.contains("a precious prompt"));
    assert_eq!(fs::read_dir(&world.home).unwrap().count(), 2, "only .pi and .gitconfig");
}

#[test]
fn two_instances_in_one_project_keep_stores_and_checkpoints_whole() {
    let world = World::new(echo);
    let round = json!([{"tree": 1}, {"cmd": 1}, {"msg": 2}, {"cmd": 1}]);
    world.workflow(json!({"rounds": 5, "start": messages([1]), "loop": round}));
    world.commands(&["sh -c 'echo ran >> README.md; seq 999 > \"$(mktemp made.XXXXXX)\"'"]);
    let pair = [world.open(&[]), world.open(&[])];
    for tui in &pair {
        tui.submit("/workflow");
    }
    for number in (10..30).step_by(2) {
        for (tui, number) in pair.iter().zip(number..) {
            tui.submit(&format!("/change-msg {number} 'message {number}'"));
        }
        let saved = |number: i32| world.read_store("messages.json").contains(&format!("message {number}"));
        wait_until("both messages", || saved(number) && saved(number + 1));
    }
    for tui in &pair {
        tui.wait_for("✓ Succeeded");
    }
    let stored: Value = serde_json::from_str(&world.read_store("messages.json")).unwrap();
    assert_eq!((stored.as_object().unwrap().len(), world.read("README.md").lines().count()), (25, 21));
    assert!(pair.iter().all(|tui| !String::from_utf8_lossy(&tui.raw()).contains("checkpoint failed")));

    // Either may have begun after the other's first command, so it takes both to be sure of reaching the start.
    let lines = pair.each_ref().map(|tui| {
        tui.says("/rewind 6 --yes --exact", "Rewound.");
        let lines = world.read("README.md").lines().count();
        assert_eq!(lines == 1, world.git(&["status", "--porcelain"]).is_empty());
        lines
    });
    assert!(lines.contains(&1), "{lines:?}");
}

#[test]
fn folders_may_have_awkward_names_and_tmpdir_any_length() {
    for name in ["e2e it's \"a\" $dir é日本 #1 %20 ".to_owned(), "e2e-".repeat(40)] {
        let world = World::named(&name, agent);
        world.workflow(json!({"start": [{"msg": 1}, {"cmd": 1}]})).commands(&["sh -c 'echo ran > \"naïve file\"'"]);
        let tui = world.enter("/plan look");
        tui.wait_for("Answer to look.");
        tui.wait_for("PLAN: sandboxed");
        assert_eq!(world.requests()[1].tool_results()[0].trim(), "seen\n# A project");
        tui.says("/plan:exit", "Plan mode is off");
        tui.says("/workflow", "✓ Succeeded");
        crash(&tui);
        tui.says("/wal save ~/é.wal", "Saved 2 steps");
        assert_eq!(world.run(&["wal", "export"]).out, fs::read_to_string(world.home.join("é.wal")).unwrap());
        tui.says("/rewind", "delete naïve file");
        tui.press("y", "Rewound. 1 file put back.");
        let headless = world.command(&["run", "1"]).stdin(Stdio::null()).output().unwrap();
        assert!(headless.status.success() && world.read("naïve file") == "ran\n", "{headless:?}");
    }
}
