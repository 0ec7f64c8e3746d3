//! The pane: bare pi, pi in tmux and pi in pi-suite, taking turns.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::fixtures::echo;
use crate::harness::{Reply, World};
use crate::probe::{Counters, Probe, percentile};
use crate::relay;

/// No other output holds this character, so its arrival is the echo.
const KEY: &str = "Ж";
const QUIET: Duration = Duration::from_millis(25);
const TMUX_CONF: &str =
    "set -g extended-keys on\nset -g extended-keys-format csi-u\nset -as terminal-features ',*:RGB:sync'\n";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Host {
    Bare,
    Tmux,
    PiSuite,
    Relay,
}

const HOSTS: [Host; 3] = [Host::Bare, Host::Tmux, Host::PiSuite];

struct Running<'a> {
    host: Host,
    probe: Probe,
    world: &'a World,
}

fn tmux(world: &World, args: &[&str]) -> std::process::Command {
    let [socket, conf] = ["tmux.socket", "tmux.conf"].map(|name| world.home.join(name).display().to_string());
    let tmux = which::which("tmux").expect("the benchmark needs tmux");
    world.program(tmux, &[&["-S", &socket, "-f", &conf], args].concat())
}

impl<'a> Running<'a> {
    /// Returns once a key has been echoed.
    fn start(host: Host, world: &'a World) -> Self {
        world.write_home("tmux.conf", TMUX_CONF);
        let probe = Probe::start(&match host {
            Host::Bare => world.program(world.bin.join("pi"), &[]),
            Host::Tmux => tmux(world, &["new-session", "env", "pi"]),
            Host::PiSuite => world.command(&["tui"]),
            Host::Relay => world.program(std::env::current_exe().unwrap(), &[relay::ARGUMENT, "pi"]),
        });
        // Typed ahead, so the PTY echoes it once by itself. pi's echo is the one that comes after its editor's rule.
        probe.send(KEY);
        probe.wait_for_all(&["───", KEY]);
        probe.send("\x7f");
        Self { host, probe, world }
    }

    /// The host's own processes: tmux's client and server, or pi-suite's client, host and keeper.
    fn counters(&self) -> Counters {
        match self.host {
            Host::Bare => Counters(Vec::new()),
            Host::PiSuite => Counters::of_pi_suite(self.probe.pid()),
            Host::Relay => Counters(vec![self.probe.pid()]),
            Host::Tmux => {
                let server = tmux(self.world, &["display", "-p", "#{pid}"]).output().unwrap().stdout;
                Counters(vec![self.probe.pid(), String::from_utf8(server).unwrap().trim().parse().unwrap()])
            }
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if self.host == Host::Tmux {
            let _ = tmux(self.world, &["kill-server"]).status();
        }
    }
}

fn compare(what: &str, values: [f64; 3]) {
    let [bare, tmux, ours] = values;
    println!(
        "{what}: bare {bare:.2} ms, tmux {tmux:.2} ms ({:.2}×), pi-suite {ours:.2} ms ({:.2}×)",
        tmux / bare,
        ours / bare
    );
}

/// `measure` of each host in turn, `rounds` times, with a different one first each time.
fn interleaved<T, const COUNT: usize>(rounds: usize, mut measure: impl FnMut(usize) -> T) -> [Vec<T>; COUNT] {
    let mut results = [(); COUNT].map(|()| Vec::new());
    for host in (0..rounds).flat_map(|round| (0..COUNT).map(move |place| (round + place) % COUNT)) {
        results[host].push(measure(host));
    }
    results
}

pub fn start() {
    let world = World::new(echo);
    let times = interleaved(21, |host| {
        sleep(Duration::from_millis(300));
        let began = Instant::now();
        let _running = Running::start(HOSTS[host], &world);
        began.elapsed()
    });
    // The first round fills pi's compile caches.
    compare("start to first echoed key, median", times.map(|times| percentile(&times[1..], 50)));
}

fn echo_times(world: &World) -> [Vec<Duration>; 4] {
    let running = [Host::Bare, Host::Tmux, Host::PiSuite, Host::Relay].map(|host| Running::start(host, world));
    sleep(Duration::from_secs(2));
    interleaved(80, |host| {
        let probe = &running[host].probe;
        probe.settle(QUIET);
        let time = probe.time(KEY, KEY);
        probe.settle(QUIET);
        probe.send("\x7f");
        probe.settle(Duration::from_millis(5));
        time
    })
}

pub fn echo_and_idle() {
    let world = World::new(echo);
    // One pi is a little quicker than the next for as long as it lives, so several are started.
    let rounds: Vec<_> = (0..5).map(|_| echo_times(&world)).collect();
    let median = |host: usize| percentile(&rounds.iter().flat_map(|times| times[host].clone()).collect::<Vec<_>>(), 50);
    let [bare, tmux, ours, relay] = [0, 1, 2, 3].map(median);
    compare("key to echo, median", [bare, tmux, ours]);
    let added = |time: f64| (time - bare) / (tmux - bare);
    println!(
        "added delay against tmux's: pi-suite {:.2}, a bare relay {:.2} ({relay:.2} ms)",
        added(ours),
        added(relay)
    );
    for running in [Host::Tmux, Host::PiSuite].map(|host| Running::start(host, &world)) {
        running.probe.settle(Duration::from_secs(1));
        let counters = running.counters();
        let before = counters.wakeups();
        let bytes = running.probe.settle(Duration::from_secs(5));
        let wakeups = counters.wakeups() - before;
        let [all, data] = ["Pss:", "Pss_Anon"].map(|field| counters.megabytes(field));
        println!(
            "idle for 5 s, {:?}: {bytes} bytes, {wakeups} wake-ups, {all:.1} MB PSS, {data:.1} MB of it data",
            running.host
        );
    }
}

/// Each attach takes the terminal from nobody, and is timed until the draft that was left in pi is on the screen.
pub fn attach() {
    let world = World::new(echo);
    let hosts = [(Host::Tmux, "\x02d", "[detached"), (Host::PiSuite, "\x1c/detach\r", "Detached.")];
    let detach = |host: usize, probe: &Probe| {
        let (_, keys, farewell) = hosts[host];
        probe.settle(Duration::from_millis(100));
        probe.time(keys, farewell);
    };
    let running = hosts.map(|(host, ..)| Running::start(host, &world));
    sleep(Duration::from_secs(3));
    let our_host = Counters::of_host(running[1].probe.pid());
    for (host, running) in running.iter().enumerate() {
        running.probe.time(KEY, KEY);
        detach(host, &running.probe);
    }
    let times = interleaved(21, |host| {
        let command = if hosts[host].0 == Host::Tmux { tmux(&world, &["attach"]) } else { world.command(&["attach"]) };
        let began = Instant::now();
        let probe = Probe::start(&command);
        let time = probe.wait_for(KEY) - began;
        detach(host, &probe);
        time
    });
    let [tmux, ours] = times.map(|times| percentile(&times, 50));
    println!("attach to first frame, median: tmux {tmux:.2} ms, pi-suite {ours:.2} ms ({:.2}× tmux)", ours / tmux);

    sleep(Duration::from_secs(1));
    let before = our_host.wakeups();
    sleep(Duration::from_secs(5));
    let (wakeups, memory) = (our_host.wakeups() - before, our_host.megabytes("VmRSS"));
    println!("a detached host, idle for 5 s: {wakeups} wake-ups, {memory:.1} MB resident");
}

fn long_answer() -> String {
    let section = |n: usize| {
        format!(
            "## Part {n}\n\nThe parser in `src/part{n}.rs` reads **each line once** and keeps its place, so that a long file \
             costs no more for each line than a short one does, however it was written and whoever wrote it.\n\n\
             - one point about part {n}\n- and *another* one\n\n```rust\nfn part_{n}(input: &str) -> usize {{\n    \
             input.lines().count() + {n}\n}}\n```\n\n"
        )
    };
    (0..60).map(section).collect::<String>() + "Ω"
}

pub fn stream() {
    let world = World::new(|_| Reply::text(long_answer()).paced(16, Duration::from_millis(8)));
    let ask = |host: usize| {
        let running = Running::start(HOSTS[host], &world);
        running.probe.settle(Duration::from_millis(500));
        let counters = running.counters();
        let before = counters.cpu();
        running.probe.send("go\r");
        (running, counters, before)
    };
    let cpu = interleaved(3, |host| {
        let (running, counters, before) = ask(host);
        running.probe.wait_for("Ω");
        counters.cpu() - before
    });
    let [_, tmux, ours] = cpu.map(|times| percentile(&times, 50));
    println!("host CPU for one answer, median: tmux {tmux:.0} ms, pi-suite {ours:.0} ms ({:.2}× tmux)", ours / tmux);

    let times: [_; 3] = interleaved(6, |host| {
        let (running, ..) = ask(host);
        let until = running.probe.wait_for("parser") + Duration::from_secs(8);
        let mut times = Vec::new();
        while Instant::now() < until {
            // Each key differs from the last few, so a late redrawing of an old one is not taken for its echo.
            let key = char::from_u32('А' as u32 + times.len() as u32 % 32).unwrap().to_string();
            times.push(running.probe.time(&format!("\x7f{key}"), &key));
            sleep(Duration::from_millis(20 + times.len() as u64 % 17));
        }
        times
    });
    let times = times.map(|rounds| rounds.concat());
    compare("key to echo while streaming, median", times.each_ref().map(|times| percentile(times, 50)));
    compare("key to echo while streaming, 99th percentile", times.each_ref().map(|times| percentile(times, 99)));
}

/// pi's external editor is the flood, so it is the real pi's own child that prints.
pub fn flood() {
    let mut world = World::new(echo);
    let line = "a line of a long build log, with \\033[32msome colour\\033[0m in it, and a little more text after that";
    world.write_home("flood.sh", format!("yes \"$(printf '{line}')\" | head -c 200000000; touch flooded"));
    let editor = format!("sh {}", world.home.join("flood.sh").display());
    world.env("EDITOR", editor);
    for host in [Host::Tmux, Host::PiSuite] {
        let running = Running::start(host, &world);
        running.probe.settle(Duration::from_millis(500));
        let (counters, began) = (running.counters(), Instant::now());
        let (mut memory, mut answers) = (Vec::new(), Vec::new());
        running.probe.time("\x07", "build");
        while std::fs::remove_file(world.project.join("flooded")).is_err() {
            sleep(Duration::from_millis(200));
            memory.push(counters.megabytes("VmRSS"));
            if host == Host::PiSuite {
                answers.push(running.probe.time("\x1c", "┏"));
                running.probe.send("\x1b[27u");
            }
        }
        let [quarter, end] = [memory.len() / 4, memory.len() - 1].map(|index| memory[index]);
        print!(
            "200 MB flood, {host:?}: {:.1} s, {quarter:.1} MB after a quarter, {end:.1} MB at the end",
            began.elapsed().as_secs_f64()
        );
        if answers.is_empty() {
            println!();
        } else {
            println!(
                "; the menu opens in {:.1} ms, at worst {:.1} ms",
                percentile(&answers, 50),
                percentile(&answers, 100)
            );
        }
    }
}
