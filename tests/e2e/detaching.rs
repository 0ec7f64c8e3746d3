//! An agent outlives its terminal: detaching, attaching, the list of agents, and stopping one.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use pi_suite::detach::launch;
use pi_suite::pi::install::PRIVATE_PI;
use serde_json::{Value, json};

use crate::fixtures::{echo, held_at, messages};
use crate::harness::{Gate, Tui, World, comes_true, family_of, installed, is_running, wait_until};

const PI_SUITE: &str = env!("CARGO_BIN_EXE_pi-suite");

fn agents(world: &World) -> Vec<Value> {
    world.run(&["ls", "--json"]).out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Waits until an agent is listed with these fields, and returns it.
#[track_caller]
fn listed(world: &World, fields: Value) -> Value {
    let fits = |agent: &Value| fields.as_object().unwrap().iter().all(|(name, value)| agent[name] == *value);
    let mut found = None;
    comes_true(|| {
        found = agents(world).into_iter().find(fits);
        found.is_some()
    });
    found.unwrap_or_else(|| panic!("no agent has {fields}: {:#?}", agents(world)))
}

fn name_of(agent: &Value) -> &str {
    agent["name"].as_str().unwrap()
}

fn host_of(agent: &Value) -> Pid {
    Pid::from_raw(agent["pid"].as_i64().unwrap() as i32)
}

fn attach(world: &World, args: &[&str]) -> Tui {
    world.spawn(PI_SUITE, &[&["attach"], args].concat(), 160, 45)
}

/// Detaches through the menu, which leaves a draft alone.
#[track_caller]
fn detach(tui: &Tui) {
    tui.send("\x1c/detach\r");
    assert!(tui.wait_exit().success());
}

fn wait_all_gone(family: &[Pid]) {
    wait_until("every process to end", || !family.iter().any(|&pid| is_running(pid)));
}

fn three_steps_held_at_two() -> (World, Gate) {
    let (world, gate) = held_at("two");
    world.workflow(json!({"start": messages(1..=3)}));
    (world, gate)
}

fn agent_files(world: &World, extension: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(world.home.join(".local/state/pi-suite/agents")).unwrap();
    files.map(|file| file.unwrap().path()).filter(|file| file.extension().unwrap() == extension).collect()
}

fn shell(world: &mut World) -> Tui {
    world.env("PS1", "shell> ").spawn("bash", &["--norc"], 160, 45)
}

fn has_written(tui: &Tui, text: &str) -> bool {
    String::from_utf8_lossy(&tui.raw()).contains(text)
}

#[test]
fn a_run_outlives_its_terminal_and_comes_back_in_another_size_and_kind() {
    let (world, gate) = three_steps_held_at_two();
    let first = world.kitty_tui(&[]);
    first.ready().submit("/workflow");
    world.wait_requests(2);
    first.press("my draft", "my draft");
    first.hang_up();
    wait_until("the client to end", || first.exit_status().is_some());
    let agent = listed(&world, json!({"state": "working", "attached": false, "project": world.project}));
    assert!(agent["step"].as_str().unwrap().starts_with("msg 2"));

    let second = world.spawn(PI_SUITE, &["attach"], 120, 30);
    second.ready().wait_for("Answer to one.");
    second.wait_until("pi to draw beside the run's panel", |screen| {
        let rules = screen.lines().filter(|line| line.starts_with(&format!("{}│", "─".repeat(74))));
        rules.count() >= 1 && screen.contains("my draft") && screen.lines().last().unwrap().contains("Workflow 1")
    });
    gate.open();
    second.wait_for("Succeeded");

    // This terminal has no kitty keys. Shift+Enter needs modifyOtherKeys, and Alt+B comes as Esc and a letter.
    wait_until("modifyOtherKeys", || has_written(&second, "\x1b[>4;2m"));
    second.send("\x1b[27;2;13~second\x1bbthe \r");
    world.wait_requests(4);
    assert_eq!(world.prompts(), ["one", "two", "three", "my draft\nthe second"]);
}

#[test]
fn with_nobody_there_the_end_of_the_run_notifies_keeps_the_draft_and_leaves_no_process() {
    let (world, gate) = three_steps_held_at_two();
    world.write_home(".config/pi-suite/settings.json", json!({"notify": ["sh", "-c", "cat >> ../events"]}).to_string());
    let first = world.enter("/workflow");
    world.wait_requests(2);
    first.press("my draft", "my draft");
    let family = first.descendants();
    first.hang_up();
    let live = listed(&world, json!({"attached": false}));
    gate.open();
    wait_all_gone(&family);
    assert_eq!(world.prompts(), ["one", "two", "three"]);
    assert!(world.read("../events").contains(r#""outcome":"succeeded""#));
    listed(&world, json!({"name": live["name"], "state": "finished", "outcome": "succeeded", "pid": null}));
    assert!(world.run(&["ls"]).out.contains("finished, unread"));

    let mut from_elsewhere = world.command(&["attach", name_of(&live)]);
    from_elsewhere.current_dir(&world.home);
    let second = Tui::start(from_elsewhere, 160, 45, false);
    for text in ["Answer to three.", "my draft", "unread report"] {
        second.wait_for(text);
    }
    assert!(!second.screen().contains("paused"));
}

#[test]
fn detaching_leaves_the_shell_as_it_was_and_the_newer_of_two_terminals_takes_over() {
    let world = World::new(echo);
    let script =
        format!("a=$(stty -g); {PI_SUITE} tui; echo status $?; [ $a = $(stty -g) ] && read x; echo \"read [$x]\"");
    let first = Tui::start(world.program("sh", &["-c", &script]), 160, 45, true);
    first.ready().says("hello", "Answer to hello.");
    first.submit("/detach");
    first.wait_for("status 0");
    let agent = listed(&world, json!({"state": "idle", "attached": false}));
    first.wait_for(&format!("To return: pi-suite attach {}", name_of(&agent)));
    first.with_screen(|screen| {
        assert!(!(screen.alternate_screen() || screen.bracketed_paste() || screen.hide_cursor()));
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
    });
    assert!(first.kitty_flags().is_empty());
    // `read` would fail on a terminal that was left non-blocking. The host keeps no hold on the terminal either.
    first.send("typed\r");
    first.wait_for("read [typed]");
    first.wait_exit();

    let second = Tui::start(world.command(&["attach"]), 160, 45, true);
    second.wait_for("Answer to hello.");
    assert_eq!(second.kitty_flags(), [7]);
    let third = attach(&world, &[name_of(&agent)]);
    assert!(second.wait_exit().success());
    assert!(second.history().contains("Another terminal has attached") && second.kitty_flags().is_empty());
    third.ready().says("again", "Answer to again.");

    third.press("my draft", "my draft");
    let family = family_of(host_of(&agent));
    assert_eq!(world.run(&["stop", name_of(&agent)]).code, 0);
    assert_eq!(third.wait_exit().signal(), Some(Signal::SIGTERM as i32));
    assert!(third.history().contains("was ended by pi-suite stop"));
    wait_all_gone(&family);
    assert!(agents(&world).is_empty());
    world.open(&["-c"]).wait_for("my draft");
}

#[test]
fn a_hundred_attaches_and_detaches_leak_no_descriptor_thread_or_process() {
    let world = World::new(echo);
    let tui = world.enter("hello");
    tui.wait_for("Answer to hello.");
    let host = host_of(&listed(&world, json!({"state": "idle"})));
    detach(&tui);
    let count = |what: &str| fs::read_dir(format!("/proc/{host}/{what}")).unwrap().count();
    let counts = || [count("fd"), count("task"), family_of(host).len()];
    let before = counts();
    for round in 0..100 {
        let tui = world.spawn(PI_SUITE, &["attach"], 80 + round % 7, 24);
        tui.wait_for("Answer to hello.");
        detach(&tui);
    }
    let has_settled = comes_true(|| counts().iter().zip(before).all(|(now, before)| *now <= before));
    assert!(has_settled, "descriptors, threads and processes were {before:?}, and are {:?}", counts());
    attach(&world, &[]).ready().says("still there", "Answer to still there.");
}

#[test]
fn a_run_goes_on_behind_a_suspended_client_and_the_shell_keeps_its_keys() {
    for signal in [None, Some(Signal::SIGSTOP)] {
        let (mut world, gate) = three_steps_held_at_two();
        let tui = shell(&mut world);
        tui.send(format!("{PI_SUITE} tui\r"));
        tui.ready().submit("/workflow");
        world.wait_requests(2);
        match signal {
            Some(signal) => kill(tui.descendants()[0], signal).unwrap(),
            None => tui.send("\x1a"),
        }
        wait_until("the shell", || has_written(&tui, "Stopped"));
        gate.open();
        listed(&world, json!({"state": "finished"}));
        tui.press("echo $((6 * 7))x\r", "42x");
        tui.press("fg\r", "Succeeded");
        tui.says("four", "Answer to four.");
        assert_eq!(world.prompts(), ["one", "two", "three", "four"]);
    }
}

#[test]
fn a_job_that_was_put_in_the_background_can_be_killed() {
    let mut world = World::new(echo);
    let tui = shell(&mut world);
    tui.send(format!("set -b; {PI_SUITE} tui\r"));
    let family = tui.ready().descendants();
    tui.press("\x1a", "Stopped");
    tui.send("bg\r");
    tui.wait_until("the job to stop again", |screen| screen.matches("Stopped").count() == 2);
    tui.send("kill %1\r");
    wait_all_gone(&family);
}

#[test]
fn a_question_to_no_terminal_is_answered_and_is_not_asked_again_of_the_next() {
    let world = World::new(echo);
    world.extension(
        "asker",
        r#"pi.on("session_start", (_event, ctx) => {
            process.once("SIGUSR2", () => {
                ctx.ui.onTerminalInput((data) => {
                    fs.appendFileSync("../input", JSON.stringify(data) + "\n");
                    return data.startsWith("\x1b") ? { consume: true } : undefined;
                });
                process.stdout.write("\x1b[6n\x1b[c");
                ctx.ui.confirm("Go on?", "Say yes");
            });
        });"#,
    );
    let first = world.open(&[]);
    let pi = first.pi_pid();
    detach(&first);
    kill(pi, Signal::SIGUSR2).unwrap();
    wait_until("both answers", || world.read("../input").contains("R\"\n\"\\u001b[?62;22c\"\n"));
    let answers = world.read("../input");
    listed(&world, json!({"state": "waiting"}));

    let second = attach(&world, &[]);
    second.wait_for("Go on?");
    second.send("\r");
    second.wait_gone("Go on?");
    assert_eq!(world.read("../input"), answers + "\"\\r\"\n");
    assert!(!has_written(&second, "\x1b[6n"));
}

#[test]
fn a_detached_run_is_listed_shows_its_panel_and_obeys_its_controls() {
    let (world, gate) = three_steps_held_at_two();
    let refused = world.run(&["run", "--resume", "--detach"]);
    assert!(refused.code == 2 && refused.err.contains("no run to resume"), "{}", refused.err);
    let started = world.run(&["run", "1", "--detach"]);
    let name = started.out.trim_end();
    assert_eq!((started.code, name_of(&agents(&world)[0])), (0, name));
    world.wait_requests(2);

    let onlooker = attach(&world, &[name]);
    onlooker.wait_for("p pause");
    onlooker.send("\x1b");
    assert!(onlooker.wait_exit().success());
    let onlooker = attach(&world, &[name]);
    onlooker.wait_for("p pause");
    onlooker.signal(Signal::SIGKILL);
    let family = family_of(host_of(&listed(&world, json!({"state": "working", "attached": false}))));

    let tui = attach(&world, &[]);
    tui.wait_for("p pause");
    tui.press("p", "Pauses after this step");
    gate.open();
    assert_eq!(tui.wait_exit().code(), Some(3));
    assert!(tui.history().contains("pi-suite run --resume"), "{}", tui.history());
    wait_all_gone(&family);
    listed(&world, json!({"name": name, "state": "paused", "pid": null}));

    assert_eq!(world.run(&["run", "--resume", "--detach"]).out, started.out);
    listed(&world, json!({"name": name, "state": "finished"}));
    assert_eq!(world.prompts(), ["one", "two", "three"]);
    world.run(&["report"]);
    wait_until("the list to be empty", || agents(&world).is_empty());
}

#[test]
fn stop_says_that_a_host_is_frozen_and_its_advice_works() {
    let (world, _gate) = three_steps_held_at_two();
    world.run(&["run", "1", "--detach"]);
    world.wait_requests(2);
    let agent = listed(&world, json!({"state": "working"}));
    let host = host_of(&agent);
    let family = family_of(host);
    kill(host, Signal::SIGSTOP).unwrap();
    let stopped = world.run(&["stop", name_of(&agent)]);
    kill(host, Signal::SIGCONT).unwrap();
    assert_ne!(stopped.code, 0);
    assert!(stopped.err.contains("suspended or stuck"), "{}", stopped.err);
    assert!(stopped.err.contains(&format!("kill -CONT {host}")), "{}", stopped.err);
    wait_all_gone(&family);
    assert_eq!(agents(&world)[0]["state"], "paused");
}

#[test]
fn stop_pauses_a_run_of_either_kind_and_then_takes_it_off_the_list() {
    for is_interactive in [false, true] {
        let (world, _gate) = three_steps_held_at_two();
        if is_interactive {
            let tui = world.enter("/workflow");
            world.wait_requests(2);
            detach(&tui);
        } else {
            world.run(&["run", "1", "--detach"]);
            world.wait_requests(2);
        }
        let agent = listed(&world, json!({"state": "working"}));
        let family = family_of(host_of(&agent));
        let stopped = world.run(&["stop", name_of(&agent)]);
        assert!(stopped.out.contains("pi-suite run --resume"), "{}{}", stopped.out, stopped.err);
        assert_eq!(agents(&world)[0]["state"], "paused");
        wait_all_gone(&family);
        assert!(world.run(&["stop", name_of(&agent)]).out.contains("off the list"));
        assert!(agents(&world).is_empty());
    }
}

#[test]
fn a_run_in_the_foreground_outlives_its_terminal() {
    let (world, gate) = three_steps_held_at_two();
    let tui = world.spawn(PI_SUITE, &["run", "1"], 80, 24);
    world.wait_requests(2);
    tui.hang_up();
    // The run has dealt with its SIGHUP by the time that it draws for another terminal.
    attach(&world, &[]).wait_for("p pause");
    gate.open();
    assert!(tui.wait_exit().success());
    assert_eq!(world.prompts(), ["one", "two", "three"]);
}

#[test]
fn a_killed_host_is_listed_as_interrupted_and_its_stale_entry_harms_nobody() {
    let (world, gate) = three_steps_held_at_two();
    let tui = world.enter("/workflow");
    world.wait_requests(2);
    wait_until("the report", || world.run(&["report"]).out.contains("at msg 2"));
    let agent = listed(&world, json!({"state": "working"}));
    let family = tui.descendants();
    kill(host_of(&agent), Signal::SIGKILL).unwrap();
    assert_eq!(tui.wait_exit().signal(), Some(Signal::SIGKILL as i32));
    assert!(tui.history().contains("was killed by SIGKILL") && !tui.with_screen(vt100::Screen::alternate_screen));
    wait_all_gone(&family);

    // After a restart of the machine, the entry's process id is another program's.
    let mut bystander = world.program("cat", &[]).stdin(std::process::Stdio::piped()).spawn().unwrap();
    let file = agent_files(&world, "json").remove(0);
    let mut entry: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    entry["pid"] = json!(bystander.id());
    entry["status"]["name"] = json!("stale");
    fs::write(&file, entry.to_string()).unwrap();
    assert!(world.run(&["stop", "stale"]).err.contains("no agent is named"));
    assert!(bystander.wait().unwrap().success() && agent_files(&world, "sock").is_empty());

    let exited = listed(&world, json!({"name": agent["name"], "state": "interrupted", "pid": null}));
    let command = exited["resume"].as_str().unwrap();
    assert!(world.run(&["ls"]).out.contains(command));
    gate.open();
    assert_eq!(world.run(&command.split(' ').skip(1).collect::<Vec<_>>()).code, 0);
    assert_eq!(world.prompts(), ["one", "two", "two", "three"]);
}

#[test]
fn an_upgrade_or_a_client_of_another_version_leaves_a_run_unharmed() {
    let (world, gate) = held_at("one");
    world.commands(&["touch finished"]).workflow(json!({"start": [{"msg": 1}, {"cmd": 1}]}));
    let program = world.bin.join("pi-suite");
    let install = || assert!(world.program("install", &[PI_SUITE]).arg(&program).status().unwrap().success());
    install();
    assert!(world.program(&program, &["run", "1", "--detach"]).output().unwrap().status.success());
    install();

    let socket = agent_files(&world, "sock").remove(0);
    assert_eq!(fs::metadata(socket.parent().unwrap()).unwrap().permissions().mode() & 0o777, 0o700);
    let mut newer_client = UnixStream::connect(socket).unwrap();
    writeln!(newer_client, "{}", json!({"version": 1000, "request": {"attach": {}}})).unwrap();
    let answer = BufReader::new(newer_client).lines().next().unwrap().unwrap();
    assert!(answer.contains("cannot talk with this version") && answer.contains("pi-suite stop"), "{answer}");

    let tui = world.spawn(&program, &["attach"], 80, 24);
    tui.wait_for("p pause");
    gate.open();
    assert!(tui.wait_exit().success() && world.project.join("finished").exists());
}

#[test]
fn opening_a_live_conversation_offers_to_attach_before_pi_starts_and_after() {
    let world = World::new(echo);
    let first = world.enter("hello");
    first.wait_for("Answer to hello.");
    first.press("my draft", "my draft");
    detach(&first);

    let second = world.tui(&["-c"]);
    second.wait_for("Attach to it?");
    second.press("\r", "my draft");
    detach(&second);

    let third = world.tui(&["-c"]);
    third.wait_for("Attach to it?");
    third.press("n\r", "/attach-agent takes you there");
    let second_copy = third.descendants();
    third.ready().says("/attach-agent", "my draft");
    wait_all_gone(&second_copy);
    assert_eq!(agents(&world).len(), 1);
}

#[test]
fn several_agents_are_offered_as_a_list_and_hand_the_terminal_to_each_other() {
    let world = World::new(echo);
    let names = ["apples", "pears"].map(|prompt| {
        let host = world.command(&[launch::ARGUMENT, "tui", prompt]);
        launch::start_detached(host, &installed(PRIVATE_PI), |_| {}).unwrap()
    });
    world.wait_requests(2);

    let tui = attach(&world, &[]);
    tui.wait_for("Attach to which? [1-2]");
    tui.press(&format!("{}\r", names[0]), "Answer to apples.");
    tui.says(&format!("/attach-agent {}", names[1]), "Answer to pears.");
    tui.says("/attach-agent nobody", "no agent is named");
    tui.says("/attach-agent", "Answer to apples.");
    detach(&tui);
    assert_eq!(agents(&world).len(), 2);
}

#[test]
fn what_was_saved_in_an_editor_survives_a_takeover() {
    let mut world = World::new(echo);
    world.stand_in("editor", "echo 'from the editor' > \"$1\"; echo Editing; read line");
    world.env("EDITOR", "editor").workflow(json!({"start": messages([1])}));
    let first = world.open(&[]);
    first.says("/workflow-edit", "rounds");
    first.press("\taa start", "a start");
    first.press("\x07", "Editing");
    let second = attach(&world, &[]);
    second.wait_for("from the editor");
    assert!(first.wait_exit().success());
}
