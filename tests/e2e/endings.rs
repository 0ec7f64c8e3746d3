//! Each way in which pi or pi-suite can end.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::fixtures::{echo, messages, pid_in};
use crate::harness::{Reply, Tui, World, is_running, wait_until};

/// The model starts a tool that never ends, with a child in a session of its own.
fn busy_world() -> World {
    let command = "setsid sleep 600 & echo $! > child; wait";
    World::new(move |request| match &*request.last_user() {
        "work" => Reply::tool("bash", json!({"command": command})),
        _ => echo(request),
    })
}

/// pi-suite under a shell that outlives it, with a tool running and a draft. Returns pi-suite and all below it.
fn at_work(world: &World) -> (Tui, Vec<Pid>) {
    let script = format!("{} tui; echo \"status $?\"; read line; echo \"read $line\"", env!("CARGO_BIN_EXE_pi-suite"));
    let tui = world.spawn("sh", &["-c", &script], 160, 45);
    tui.ready().send("work\r");
    let child = pid_in(world, "child");
    tui.send("my draft");
    tui.wait_for("my draft");
    let family = tui.descendants();
    assert!(family.contains(&child));
    (tui, family)
}

fn assert_all_gone(world: &World, family: &[Pid]) {
    wait_until("every process to end", || !family.iter().any(|&pid| is_running(pid)));
    assert!(!world.prompts().iter().any(|prompt| prompt.contains("my draft")));
    let scratch = std::fs::read_dir(world.home.with_file_name("tmp")).unwrap().flatten();
    assert!(!scratch.into_iter().any(|entry| entry.file_name().to_string_lossy().starts_with("pi-suite-")));
}

fn assert_restored(tui: &Tui) {
    wait_until("the terminal's modes to be undone", || {
        tui.with_screen(|screen| {
            let mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
            !(screen.alternate_screen() || screen.bracketed_paste() || screen.hide_cursor() || mouse)
        })
    });
    // A raw terminal would not take Enter for the end of a line.
    tui.send("cooked\r");
    tui.wait_for("read cooked");
}

#[test]
fn a_signal_leaves_no_process_and_restores_the_terminal() {
    for signal in [Signal::SIGTERM, Signal::SIGHUP, Signal::SIGINT, Signal::SIGKILL] {
        let world = busy_world();
        let (tui, family) = at_work(&world);
        kill(family[0], signal).unwrap();
        assert_all_gone(&world, &family);
        wait_until("its status", || {
            String::from_utf8_lossy(&tui.raw()).contains(&format!("status {}", 128 + signal as i32))
        });
        assert_restored(&tui);
    }
}

#[cfg(debug_assertions)]
#[test]
fn a_panic_leaves_no_process_and_shows_its_message_in_a_restored_terminal() {
    let mut world = busy_world();
    let (tui, family) = at_work(world.env("PI_SUITE_PANIC_ON_RESIZE", "1"));
    tui.resize(150, 40);
    tui.wait_for("status 101");
    assert!(tui.history().contains("panicked at"));
    assert_all_gone(&world, &family);
    assert_restored(&tui);
}

#[test]
fn closing_the_terminal_leaves_no_process() {
    let world = busy_world();
    let (tui, family) = at_work(&world);
    tui.hang_up();
    assert_all_gone(&world, &family);
}

#[test]
fn quitting_pi_ends_what_its_tools_left_behind() {
    let world = World::new(|request| match request.replies_so_far() {
        0 => Reply::tool("bash", json!({"command": "setsid sleep 600 > /dev/null 2>&1 & echo $! > child"})),
        _ => Reply::text("Started."),
    });
    let tui = world.enter("work");
    tui.wait_for("Started.");
    tui.send("\x04");
    assert!(tui.wait_exit().success());
    assert!(!is_running(pid_in(&world, "child")));
}

#[test]
fn the_whole_transcript_stays_in_the_scrollback_in_both_modes() {
    for mode in ["fullscreen", "regular"] {
        let world = World::new(|_| Reply::text((1..=100).map(|n| format!("line {n}.\n\n")).collect::<String>()));
        let tui = world.open(&["--tui-mode", mode, "go"]);
        tui.wait_for("line 100.");
        tui.submit("/quit");
        assert!(tui.wait_exit().success());
        let history = tui.history();
        assert!((1..=100).all(|n| history.matches(&format!("line {n}.")).count() == 1), "{mode}: {history}");
        assert!(history.contains("pi-suite --session"));
    }
}

#[test]
fn a_killed_pi_keeps_its_screen_and_restarts_on_the_same_conversation() {
    let world = World::new(echo);
    let tui = world.open(&["first"]);
    tui.wait_for("Answer to first.");
    for (signal, cause) in
        [(Signal::SIGKILL, "pi was killed by SIGKILL"), (Signal::SIGTERM, "pi was killed by SIGTERM")]
    {
        kill(tui.pi_pid(), signal).unwrap();
        tui.wait_for(cause);
        assert!(tui.screen().contains("Answer to first."));
        tui.restart_pi();
    }
    tui.submit("second");
    tui.wait_for("Answer to second.");
    assert_eq!(world.contexts(), ["first", "first,second"]);
}

#[test]
fn a_crash_gives_pis_status_and_quitting_passes_it_on() {
    let world = World::new(echo);
    world.extension("crash", r#"pi.registerCommand("crash", { handler: async () => process.exit(7) });"#);
    let tui = world.enter("/crash");
    tui.wait_for("pi exited with status 7");
    tui.send("\x03");
    assert_eq!(tui.wait_exit().code(), Some(7));
}

#[test]
fn ctrl_z_returns_to_the_shell_and_fg_returns_to_pi() {
    let mut world = World::new(echo);
    let tui = world.env("PS1", "shell> ").spawn("bash", &["--norc"], 160, 45);
    tui.send(format!("{} tui\r", env!("CARGO_BIN_EXE_pi-suite")));
    tui.ready().send("my draft");
    tui.wait_for("my draft");
    let pi_starts = || String::from_utf8_lossy(&tui.raw()).matches("\x1b[>7u").count();
    for round in 1..=2 {
        tui.send("\x1a");
        tui.wait_until("the shell", |screen| screen.contains("Stopped") && screen.trim_end().ends_with("shell>"));
        tui.send("clear; fg\r");
        tui.wait_until("pi to be back", |screen| pi_starts() > round && screen.contains("my draft"));
        tui.send("!");
        tui.wait_for(&format!("my draft{}", "!".repeat(round)));
        let raw = String::from_utf8_lossy(&tui.raw()).into_owned();
        assert!(raw.rsplit_once("\x1b[23;0t").unwrap().1.contains("\x1b]0;π"), "pi's title is not back");
    }

    tui.send("\r");
    tui.wait_for("Answer to my draft!!.");
}

#[test]
fn subcommands_and_non_interactive_modes_match_bare_pi() {
    let world = World::new(|request| match &*request.last_user() {
        "refuse" => Reply::error(400, "refused"),
        prompt => Reply::text(format!("You said: {prompt}")),
    });
    let state = "{\"id\":\"1\",\"type\":\"get_messages\"}\n";
    for (args, input) in [
        (&["--version"][..], ""),
        (&["list"], ""),
        (&["-p", "hello"], ""),
        (&["-p", "refuse"], ""),
        (&["-z"], ""),
        (&[], "piped text"),
        (&["--mode", "rpc"], state),
    ] {
        let [bare, ours] = [world.program(world.bin.join("pi"), args), world.command(&[&["tui"], args].concat())].map(
            |mut command| {
                let mut child =
                    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
                child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
                child.wait_with_output().unwrap()
            },
        );
        assert!(!(bare.stdout.is_empty() && bare.stderr.is_empty()), "{args:?}");
        assert_eq!(ours, bare, "{args:?}");
    }
}

#[test]
fn print_mode_waits_for_a_workflow_and_reports_its_failure() {
    let world = World::new(echo);
    world.commands(&["false"]).workflow(json!({"start": messages([1, 2])}));
    let output = world.command(&["tui", "-p", "/workflow"]).output().unwrap();
    assert_eq!((output.status.code(), &*output.stdout), (Some(0), &b"Answer to two.\n"[..]));
    world.workflow(json!({"start": [{"msg": 1}, {"cmd": 1}]}));
    let output = world.command(&["tui", "-p", "/workflow"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("failed at cmd 1"));
}

#[test]
fn a_killed_host_in_print_mode_leaves_no_process() {
    let world = busy_world();
    let mut host = world.command(&["tui", "-p", "work"]).stdin(Stdio::null()).spawn().unwrap();
    let child = pid_in(&world, "child");
    host.kill().unwrap();
    assert_eq!(host.wait().unwrap().signal(), Some(9));
    wait_until("the tool's child to end", || !is_running(child));
}
