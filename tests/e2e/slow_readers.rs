//! A terminal or a pipe that stops reading holds up neither a run nor pi.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use nix::libc::{O_NOCTTY, O_NONBLOCK};
use nix::sys::signal::{Signal, kill};
use nix::sys::termios::{FlowArg, LocalFlags, tcflow, tcgetattr};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::fixtures::{echo, messages};
use crate::harness::{Reply, Tui, World, comes_true, is_running, wait_until};

/// Has the terminal take no more output, as Ctrl+S does. Returns the terminal's device.
pub fn stop_output(tui: &Tui) -> File {
    let path = format!("/proc/{}/fd/1", tui.pid());
    let device = File::options().write(true).custom_flags(O_NOCTTY).open(path).unwrap();
    tcflow(&device, FlowArg::TCOOFF).unwrap();
    device
}

fn is_non_blocking(pid: Pid, fd: u8) -> bool {
    let info = fs::read_to_string(format!("/proc/{pid}/fdinfo/{fd}")).unwrap();
    let flags = info.lines().find_map(|line| line.strip_prefix("flags:")).unwrap();
    i32::from_str_radix(flags.trim(), 8).unwrap() & O_NONBLOCK != 0
}

#[test]
fn a_run_goes_on_behind_a_stalled_terminal_which_then_catches_up() {
    let world = World::new(echo);
    // Before the second answer, pi sets 3 MB of window titles, and then the cursor's shape.
    world.extension(
        "chatty",
        r#"pi.on("before_agent_start", async (event) => {
            if (event.prompt !== "two") return;
            for (let n = 0; n < 3000; n++) process.stdout.write(`\x1b]2;title ${n} ${"x".repeat(1000)}\x07`);
            process.stdout.write("\x1b[5 q");
        });"#,
    );
    world.commands(&["touch finished"]).workflow(json!({"start": [{"msg": 1}, {"msg": 2}, {"msg": 3}, {"cmd": 1}]}));
    let tui = world.open(&[]);
    let device = stop_output(&tui);
    tui.submit("/workflow");
    wait_until("the run's last step", || world.project.join("finished").exists());
    assert_eq!(world.prompts(), ["one", "two", "three"]);
    assert!(!tui.screen().contains("Answer to"));
    assert!((0..=2).all(|fd| !is_non_blocking(tui.pid(), fd)));

    tcflow(&device, FlowArg::TCOON).unwrap();
    for text in ["Answer to one.", "Answer to two.", "Answer to three."] {
        tui.wait_for(text);
    }
    let raw = String::from_utf8_lossy(&tui.raw()).into_owned();
    let titles: Vec<usize> =
        raw.split("\x1b]2;title ").skip(1).map(|rest| rest.split(' ').next().unwrap().parse().unwrap()).collect();
    assert!((500..1500).contains(&titles.len()), "{} titles", titles.len());
    // Those that came while it was too far behind are dropped, and it ends with the latest.
    assert!(titles.iter().copied().eq((0..titles.len() - 1).chain([2999])), "{:?}", &titles[titles.len() - 3..]);
    assert!(raw.contains("\x1b[5 q"));
    tui.says("four", "Answer to four.");
}

#[test]
fn quitting_does_not_wait_for_ever_for_a_stalled_terminal() {
    let world = World::new(echo);
    let tui = world.open(&[]);
    let pi = tui.pi_pid();
    let device = stop_output(&tui);
    tui.signal(Signal::SIGTERM);
    wait_until("the terminal to leave raw mode", || tcgetattr(&device).unwrap().local_flags.contains(LocalFlags::ECHO));
    wait_until("pi-suite to end", || tui.exit_status().is_some());
    assert_eq!(tui.exit_status().unwrap().signal(), Some(Signal::SIGTERM as i32));
    assert!(!is_running(pi));
}

/// Starts a run whose command prints 20 MB and whose pi fills stderr, and reads neither stream until the last step.
fn unread_run(world: &World, args: &[&str]) -> Child {
    world.extension("loud", r#"pi.on("before_agent_start", async () => console.error("e".repeat(200000)));"#);
    world.commands(&["sh -c 'yes $(printf %01000d 0) | head -n 20000'", "touch finished"]);
    world.workflow(json!({"start": [{"cmd": 1}, {"msg": 1}, {"cmd": 2}]}));
    let mut run =
        world.command(args).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    if !comes_true(|| world.project.join("finished").exists()) {
        run.kill().unwrap();
        panic!("the run did not reach its last step");
    }
    run
}

#[test]
fn a_run_goes_on_behind_full_pipes_and_its_result_arrives() {
    let world = World::new(echo);
    let output = unread_run(&world, &["run", "1", "--json"]).wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(0));
    assert!(output.stdout.len() < 5 << 20, "{} bytes were kept", output.stdout.len());
    assert!(output.stderr.len() > 200_000);
    let text = String::from_utf8(output.stdout).unwrap();
    let events: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let kept = events.iter().filter(|event| event["event"] == "output").count();
    assert!(text.contains(&format!("Left out {} lines", 20_000 - kept)));
    assert_eq!(events.iter().filter(|event| event["status"] == "done").count(), 3);
    assert_eq!(events.last().unwrap()["answer"], "Answer to one.");
}

#[test]
fn the_answer_arrives_and_the_run_exits_though_stderr_is_never_read() {
    let world = World::new(echo);
    let mut run = unread_run(&world, &["run", "1"]);
    wait_until("the run to exit", || run.try_wait().unwrap().is_some());
    let mut answer = String::new();
    run.stdout.take().unwrap().read_to_string(&mut answer).unwrap();
    assert_eq!((run.wait().unwrap().code(), answer.as_str()), (Some(0), "Answer to one.\n"));
}

#[test]
fn a_signal_ends_the_wait_for_a_reader_of_the_result() {
    let world = World::new(|_| Reply::text("long ".repeat(40_000)));
    world.workflow(json!({"start": messages([1])}));
    let mut command = world.command(&["run", "1"]);
    let mut run = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    run.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    wait_until("the run to exit", || {
        kill(Pid::from_raw(run.id() as i32), Signal::SIGTERM).unwrap();
        run.try_wait().unwrap().is_some()
    });
    assert_eq!(run.wait().unwrap().signal(), Some(Signal::SIGTERM as i32));
}
