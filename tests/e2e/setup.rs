//! Finding and installing pi, the scripted model, the demo, and the harness itself against bare pi.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};
use std::{env, fs, thread};

use nix::sys::signal::Signal;
use pi_suite::config::paths::Paths;
use pi_suite::demo::Demo;
use pi_suite::pi::install::{Missing, PRIVATE_PI, Pi, Search};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Gate, Reply, World, installed, is_running, wait_until};

/// A machine whose PATH holds only the stand-ins that a test puts there.
struct Machine {
    root: PathBuf,
    paths: Paths,
    search: Search,
    _folder: TempDir,
}

impl Machine {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let path = env::join_paths(["bin", "later"].map(|name| root.join(name))).unwrap();
        fs::create_dir(root.join("bin")).unwrap();
        Self { paths: Paths::under(&root), search: Search::on(path), root, _folder: folder }
    }

    /// A shell writes the file: one that this process held open while another test forked would be "text file busy".
    fn program(&self, name: &str, body: &str) -> PathBuf {
        let file = self.root.join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        let log = self.root.join("calls");
        let text = format!("#!/bin/sh\nPATH=/usr/bin:/bin\necho {name} >> '{}'\n{body}\n", log.display());
        let write = ["-c", r#"printf %s "$1" > "$0" && chmod +x "$0""#];
        assert!(Command::new("sh").args(write).arg(&file).arg(text).status().unwrap().success());
        file
    }

    fn node(&self, version: &str) -> PathBuf {
        self.program("bin/node", &format!("echo v{version}"))
    }

    fn pi_package(&self, folder: &str, version: &str) -> PathBuf {
        let script = self.program(&format!("{folder}/dist/cli.js"), "exit 1");
        let manifest =
            json!({"name": "@earendil-works/pi-coding-agent", "version": version, "bin": {"pi": "dist/cli.js"}});
        fs::write(self.root.join(folder).join("package.json"), manifest.to_string()).unwrap();
        script
    }

    fn users_pi(&self, version: &str) -> PathBuf {
        let script = self.pi_package("package", version);
        symlink(&script, self.root.join("bin/pi")).unwrap();
        script
    }

    /// A package tool that copies a prepared folder to the prefix that it is given.
    fn installer(&self, name: &str) {
        self.pi_package("stock/npm/node_modules/@earendil-works/pi-coding-agent", "1.11.0");
        self.program("stock/npm/node_modules/node/bin/node", "echo v22.20.0");
        self.program("stock/micromamba/bin/node", "echo v22.21.0");
        let stock = self.root.join("stock").join(name);
        let copy = format!("while [ \"$1\" != --prefix ]; do shift; done; cp -R '{}' \"$2\"", stock.display());
        self.program(&format!("bin/{name}"), &copy);
    }

    fn calls(&self, name: &str) -> usize {
        fs::read_to_string(self.root.join("calls")).unwrap_or_default().lines().filter(|line| *line == name).count()
    }

    fn find(&self) -> Result<Pi, Missing> {
        self.search.find(&self.paths)
    }

    fn install(&self) -> Result<Pi, String> {
        self.search.install(&self.paths, &mut |_| {}).map_err(|error| error.to_string())
    }
}

#[test]
fn the_users_pi_is_found_without_being_run() {
    let machine = Machine::new();
    let (node, script) = (machine.node("22.19.0"), machine.users_pi("1.3.0"));
    let pi = machine.find().unwrap();
    assert_eq!((pi.program, pi.leading_args), (node, vec![script.into()]));
    assert_eq!(pi.version.to_string(), "1.3.0");
    assert_eq!(machine.calls("package/dist/cli.js"), 0);
}

#[test]
fn what_is_too_old_is_named_with_the_remedy() {
    let machine = Machine::new();
    machine.node("22.18.9");
    machine.users_pi("1.2.9");
    let bare = machine.find().unwrap_err();
    assert!(!bare.installable() && bare.to_string().contains("Install Node 22.19.0 or newer"), "{bare}");
    assert_eq!(machine.install().unwrap_err(), bare.to_string());

    machine.installer("npm");
    let text = machine.find().unwrap_err().to_string();
    for part in ["bin/pi is version 1.2.9", "bin/node is version 22.18.9", "pi 1.11.0 and Node 22", "share/pi-suite"] {
        assert!(text.contains(part), "{text}");
    }
    assert!(!machine.paths.data.exists());
}

#[test]
fn a_shim_is_asked_its_version_once_until_it_changes() {
    let machine = Machine::new();
    let shim = machine.program("bin/pi", "echo 1.4.0");
    assert_eq!(machine.find().unwrap(), machine.find().unwrap());
    assert_eq!((machine.find().unwrap().program, machine.calls("bin/pi")), (shim.clone(), 1));

    machine.program("bin/pi", "echo 1.5.0");
    fs::File::open(shim).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(machine.find().unwrap().version.to_string(), "1.5.0");
}

#[test]
fn a_pi_that_is_this_program_is_passed_over() {
    let machine = Machine::new();
    symlink(env::current_exe().unwrap(), machine.root.join("bin/pi")).unwrap();
    assert!(machine.find().unwrap_err().to_string().starts_with("pi 1.3.0 or newer is needed, and there is none"));
    let real = machine.program("later/pi", "echo 1.4.0");
    assert_eq!(machine.find().unwrap().program, real);
}

#[test]
fn a_named_pi_wins_and_is_never_replaced() {
    let mut machine = Machine::new();
    machine.program("bin/pi", "echo 1.4.0");
    machine.search.named = Some(machine.program("other/pi", "echo 1.6.0"));
    assert_eq!(machine.find().unwrap().version.to_string(), "1.6.0");
    machine.search.named = Some(machine.root.join("absent"));
    assert!(machine.install().unwrap_err().starts_with("PI_SUITE_PI names"));
}

#[test]
fn a_good_pi_on_an_old_node_gets_only_a_node() {
    let machine = Machine::new();
    machine.node("20.1.0");
    let script = machine.users_pi("1.5.0");
    machine.installer("micromamba");
    machine.installer("npm");
    let pi = machine.install().unwrap();
    assert_eq!((pi.program, pi.leading_args), (machine.paths.data.join("node/bin/node"), vec![script.into()]));
    assert_eq!((machine.calls("bin/micromamba"), machine.calls("bin/npm")), (1, 0));
}

#[test]
fn npm_supplies_node_when_micromamba_fails() {
    let machine = Machine::new();
    machine.program("bin/micromamba", "exit 1");
    machine.installer("npm");
    assert_eq!(machine.install().unwrap().version, PRIVATE_PI);
    assert_eq!((machine.calls("bin/micromamba"), machine.calls("bin/npm")), (1, 2));
}

#[test]
fn a_failed_or_interrupted_install_heals() {
    let machine = Machine::new();
    machine.node("24.0.0");
    machine.program("bin/npm", "echo 'the network is down' >&2; exit 1");
    assert!(machine.install().unwrap_err().contains("the network is down"));
    for debris in ["staging/half/pi", "pi-1.11.0/node_modules"] {
        fs::create_dir_all(machine.paths.data.join(debris)).unwrap();
    }
    assert!(machine.find().is_err());

    machine.installer("npm");
    assert_eq!(machine.install().unwrap(), machine.find().unwrap());
    assert_eq!(fs::read_dir(machine.paths.data.join("staging")).unwrap().count(), 0);
}

#[test]
fn installs_at_the_same_time_download_once() {
    let machine = Machine::new();
    machine.node("24.0.0");
    machine.installer("npm");
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| machine.install().unwrap());
        }
    });
    assert_eq!(machine.calls("bin/npm"), 1);
}

fn answers(world: &World) -> Vec<Value> {
    let messages = world.session_entries().into_iter().map(|entry| entry["message"].clone());
    messages.filter(|message| message["role"] == "assistant").collect()
}

#[test]
fn bare_pi_runs_a_tool_turn_on_both_versions() {
    let script = |request: &crate::harness::Request| match request.tool_results().as_slice() {
        [] => Reply::text("Looking.")
            .and_tool("read", json!({"path": "README.md"}))
            .and_tool("bash", json!({"command": "echo made > made.txt"})),
        [readme, ..] => Reply::text(format!("It says 日本語 {readme}")).paced(2, Duration::from_millis(1)),
    };
    for (world, version) in [(World::new(script), "v1.11.0"), (World::new(script).on_oldest_pi(), "v1.3.0")] {
        let pi = world.spawn("pi", &[], 100, 30);
        pi.ready().wait_for(version);
        pi.submit("first line\nsecond line");
        pi.wait_for("It says 日本語 # A project");
        wait_until("the answer to be stored", || answers(&world).len() == 2);

        let request = &world.wait_requests(2)[1];
        assert_eq!((request.model(), request.last_user().as_str()), ("scripted", "first line\nsecond line"));
        assert!(request.tool_names().contains(&"edit".into()) && request.system().contains("project"));
        assert_eq!(world.git(&["status", "--porcelain"]), "?? made.txt\n");
        assert!(answers(&world)[1]["usage"]["cost"]["total"].as_f64().unwrap() > 0.0);

        pi.resize(70, 20);
        pi.wait_until("a narrower editor", |screen| screen.lines().any(|line| line == "─".repeat(70)));
        pi.submit("/quit");
        assert!(pi.wait_exit().success());
        assert!(pi.history().contains("second line"), "{}", pi.history());
    }
}

#[test]
fn pi_sees_each_way_that_a_reply_can_fail() {
    let replies = std::sync::Mutex::new(vec![Reply::cut_off("c"), Reply::dropped("b"), Reply::error(503, "busy")]);
    let world = World::new(move |_| replies.lock().unwrap().pop().unwrap_or(Reply::error(400, "no more")));
    let pi = world.spawn("pi", &[], 100, 30);
    pi.ready().submit("go");
    wait_until("three answers", || answers(&world).len() >= 3);
    let reasons: Vec<_> = answers(&world).iter().map(|answer| answer["stopReason"].clone()).collect();
    assert_eq!(reasons[..3], ["error", "error", "length"]);
}

#[test]
fn a_gate_holds_an_answer_and_chunks_arrive_one_by_one() {
    let gate = Gate::new();
    let held = gate.clone();
    let world = World::new(move |_| {
        held.wait();
        Reply::text(format!("opening{}", " more".repeat(50_000))).paced(7, Duration::from_millis(100))
    });
    let pi = world.spawn("pi", &[], 100, 30);
    pi.ready().submit("go");
    world.wait_requests(1);
    assert!(!pi.screen().contains("opening"));
    gate.open();
    pi.wait_for("opening");
    assert!(answers(&world).is_empty());
}

#[test]
fn the_terminal_keeps_history_hangs_up_and_cleans_up() {
    let world = World::new(|_| Reply::text(""));
    let start = || {
        let shell = world.spawn("sh", &["-c", "seq 1 50; sleep 600 & echo started; wait"], 40, 10);
        shell.wait_for("started");
        (shell.descendants()[0], shell)
    };
    let (_, shell) = start();
    assert!(shell.history().starts_with("1\n2\n") && shell.history().contains("\n50\nstarted"));
    shell.hang_up();
    assert_eq!(shell.wait_exit().signal(), Some(Signal::SIGHUP as i32));

    let (sleeper, shell) = start();
    drop(shell);
    wait_until("the child to end", || !is_running(sleeper));
}

/// Sends default messages to the demo's model through pi, and returns the last answer.
fn ask_demo(demo: &Demo, numbers: &[u8]) -> String {
    let messages: BTreeMap<u8, String> = serde_json::from_str(include_str!("../../defaults/messages.json")).unwrap();
    let mut pi = installed(PRIVATE_PI).command();
    for (name, value) in demo.env() {
        match value {
            Some(value) => pi.env(name, value),
            None => pi.env_remove(name),
        };
    }
    pi.arg("--print").args(numbers.iter().map(|number| messages.get(number).map_or("hello", String::as_str)));
    let output = pi.current_dir(demo.project()).stdin(Stdio::null()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn tally(project: &Path, question: &str) -> String {
    let output = Command::new("sh").args(["tally.sh", question, "expenses.csv"]).current_dir(project).output();
    String::from_utf8_lossy(&output.unwrap().stdout).trim().to_owned()
}

#[test]
fn the_demo_really_fixes_its_project_in_either_order_and_only_once() {
    let review = [1, 2, 3, 4, 5, 6, 7, 5, 6, 7, 5, 8];
    let clean_up = [1, 9, 10, 11, 12, 13, 14, 12, 13, 14, 15];
    for order in [[&review[..], &clean_up].concat(), [&clean_up[..], &review].concat()] {
        let demo = Demo::with_pace(false).unwrap();
        assert_eq!(tally(demo.project(), "largest"), "850");
        let summary = ask_demo(&demo, &order);
        assert!(summary.contains("\n5. ") && summary.contains("passes"), "{summary}");
        assert_eq!([tally(demo.project(), "largest"), tally(demo.project(), "smallest")], ["1200", "350"]);

        let files = || ["tally.sh", "test.sh"].map(|name| fs::read_to_string(demo.project().join(name)).unwrap());
        let before = files();
        assert_eq!((ask_demo(&demo, &order), files()), (summary, before));
    }
}

#[test]
fn the_demo_owns_up_to_its_script_and_leaves_nothing_behind() {
    let demo = Demo::with_pace(false).unwrap();
    let answer = ask_demo(&demo, &[0]);
    assert!(answer.contains("scripted") && answer.contains("/workflow"), "{answer}");
    let home = demo.home().to_owned();
    drop(demo);
    assert!(!home.exists());
}
