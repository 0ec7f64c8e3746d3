//! The review of a large change, beside `git diff --stat` on the same change.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::fixtures::echo;
use crate::harness::{Reply, World};
use crate::probe::{Counters, PAINTED, Probe, percentile};

const FILES: usize = 1000;
/// A quarter of each file's lines are replaced, which makes 100,000 changed lines in all.
const LINES: usize = 200;
const ROUNDS: usize = 7;

pub fn large_change() {
    let world = World::new(|request| match request.replies_so_far() {
        0 => Reply::tool("bash", json!({"command": "sed -i s/before/after/ src/*/*.rs"})),
        _ => echo(request),
    });
    for file in 0..FILES {
        let line = |line: usize| {
            let name = if line % 20 < 5 { "before" } else { "kept" };
            format!("pub const VALUE_{file}_{line}: usize = {name}({line}, \"text\");\n")
        };
        world.write(&format!("src/part{:02}/file{file:03}.rs", file / 25), (0..LINES).map(line).collect::<String>());
    }
    world.commit_all();
    let probe = Probe::start(&world.command(&["tui"]));
    probe.wait_for("π");
    probe.time("edit\r", "Answer");
    probe.time("\x1c/timeline\r", "-50000");
    probe.send("q");
    probe.settle(Duration::from_secs(1));
    let memory = || Counters::of_host(probe.pid()).megabytes("VmRSS");
    let memory_before = memory();

    let mut peer = Vec::new();
    let mut ours = Vec::new();
    for round in 0..ROUNDS {
        if round > 0 {
            probe.send("q");
        }
        probe.send("\x1c/changes");
        probe.settle(Duration::from_millis(300));
        let began = Instant::now();
        assert!(world.git(&["diff", "--stat"]).contains("50000 insertions(+), 50000 deletions(-)"));
        peer.push(began.elapsed());
        ours.push(probe.time("\r", "VALUE_0_0"));
    }
    let [peer, ours] = [peer, ours].map(|times| percentile(&times, 50));
    println!("first frame: {ours:.0} ms, git diff --stat {peer:.0} ms, ratio {:.2}", ours / peer);

    let cases: [(&str, &[&str]); 6] = [
        ("line", &["j"]),
        ("hunk", &["]"]),
        ("file", &["}"]),
        ("both ends", &["G", "g"]),
        ("more context", &["+", "-"]),
        ("side by side", &["|"]),
    ];
    for (name, keys) in cases {
        let time = |key: &&str| {
            probe.settle(Duration::from_millis(50));
            probe.time(key, PAINTED)
        };
        let times: Vec<_> = keys.iter().cycle().take(20).map(time).collect();
        println!("{name}: {:.1} ms (worst {:.1})", percentile(&times, 50), percentile(&times, 100));
    }
    probe.send("/value_999_184");
    probe.settle(Duration::from_millis(50));
    println!("a search through all files: {:.1} ms", probe.time("\r", PAINTED).as_secs_f64() * 1e3);
    println!("memory: {memory_before:.0} MB before the review, {:.0} MB in it", memory());
}
