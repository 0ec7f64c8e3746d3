//! Every subcommand and the opening of every panel, in a usual project and in one with ten times as much of everything.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::fixtures::{echo, messages};
use crate::harness::{Reply, World};
use crate::probe::{Probe, percentile};

const ROUNDS: usize = 5;
const COMMANDS: [&str; 14] = [
    "--help",
    "completions bash",
    "ls",
    "stop nobody",
    "report",
    "report --list",
    "item drop 1",
    "run 1 --dry-run",
    "run PLAN.md --dry-run",
    "run file1 --dry-run",
    "wal export",
    "worktree list",
    "setup",
    "doctor",
];
const PANELS: [&str; 13] = [
    "/workflow-edit",
    "/checklist",
    "/checklist add",
    "/checklist settings",
    "/timeline",
    "/rewind",
    "/changes",
    "/report",
    "/agents",
    "/workflow file1",
    "/plan:run PLAN.md",
    "/wal preview",
    "/plan:tools",
];

/// Usual is 1,000 files, 30 turns that each change one, 30 items, 5 workflow files, 3 worktrees and 3 reports.
fn project(scale: usize) -> World {
    let world = World::new(|request| match (&*request.last_user(), request.replies_so_far()) {
        ("one", 0) => {
            let command = "for f in $(ls src/*/* | shuf -n 1); do echo changed >> $f; done";
            Reply::tool("bash", json!({"command": command}))
        }
        ("tasks", 0) => Reply::tool("checklist_create", json!({"tasks": vec![json!({"title": "Task"}); 10]})),
        _ => echo(request),
    });
    for file in 0..1000 * scale {
        world.write(&format!("src/{}/{file}.py", file / 50), format!("value = {file}\n").repeat(100));
    }
    world.write("PLAN.md", (0..30 * scale).map(|item| format!("- [ ] Add part {item}\n")).collect::<String>());
    for file in 0..5 * scale {
        let text = json!({"params": {"issue": {}}, "messages": {"m": "Fix {{issue}}."}, "start": [{"msg": "m"}]});
        world.write_home(&format!(".config/pi-suite/workflows/file{file}.json"), text.to_string());
    }
    world.commit_all();
    world.workflow(json!({"start": messages([2])}));
    for tree in 0..3 * scale {
        assert_eq!(world.run(&["run", "1", "--worktree", &format!("tree{tree}")]).code, 0);
    }
    world.workflow(json!({"start": messages([1; 30])}));
    assert_eq!(world.run(&["-p", "tasks"]).code, 0);
    for _ in 0..scale {
        assert_eq!(world.run(&["run", "1", "--", "-c"]).code, 0);
    }
    world
}

fn median(measure: impl FnMut() -> Duration) -> f64 {
    percentile(&std::iter::repeat_with(measure).take(ROUNDS).collect::<Vec<_>>(), 50)
}

fn times(scale: usize) -> Vec<f64> {
    let world = project(scale);
    let mut times = Vec::new();
    for line in COMMANDS {
        times.push(median(|| {
            let began = Instant::now();
            world.command(&line.split(' ').collect::<Vec<_>>()).output().unwrap();
            began.elapsed()
        }));
    }
    let probe = Probe::start(&world.command(&["tui", "-c"]));
    probe.wait_for("π");
    probe.settle(Duration::from_secs(2));
    for line in PANELS {
        times.push(median(|| {
            probe.send(&format!("\x1c{line}"));
            probe.settle(Duration::from_millis(100));
            let began = Instant::now();
            probe.send("\r");
            let framed = probe.wait_for("┏");
            let filled = probe.last_output(Duration::from_millis(400)).unwrap_or(framed);
            probe.send("\x1b[27u");
            filled - began
        }));
    }
    times
}

pub fn commands_and_panels() {
    let names = COMMANDS.into_iter().chain(PANELS);
    for ((name, usual), large) in names.zip(times(1)).zip(times(10)) {
        println!("{name}: {usual:.1} ms, and {large:.1} ms at ten times the size");
    }
}
