//! What the sandbox adds to a real project's test suite. The project is `strsim`, one of pi-suite's own dependencies.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::fixtures::shell;
use crate::harness::{Reply, World};
use crate::probe::percentile;

const ROUNDS: usize = if cfg!(debug_assertions) { 1 } else { 4 };
const SUITE: &str = "cargo clean -q && cargo test -q --offline";

fn source_of(name: &str) -> String {
    let metadata = Command::new(env!("CARGO")).args(["metadata", "--format-version=1", "--locked"]).output().unwrap();
    let metadata: Value = serde_json::from_slice(&metadata.stdout).unwrap();
    let package = metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == name).unwrap();
    package["manifest_path"].as_str().unwrap().replace("Cargo.toml", "")
}

/// How long each of a run's three checks took.
fn checks(world: &World, options: &[&str]) -> Vec<Duration> {
    world.write("PLAN.md", "- [ ] Nothing\n");
    let check = format!("sh -c '{SUITE}'");
    let ran = world.command(&[&["run", "PLAN.md", "--check", &check, "--json"], options].concat()).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stdout));
    let events = serde_json::Deserializer::from_slice(&ran.stdout).into_iter::<Value>().map(Result::unwrap);
    let checks = events.filter(|event| event["step"] == "check" && event["status"] == "done");
    checks.map(|event| Duration::from_secs_f64(event["seconds"].as_f64().unwrap())).collect()
}

pub fn test_suite() {
    let mut world = World::new(|_| Reply::tool("plan_item_report", json!({"status": "done", "summary": "Done."})));
    let toolchain = Path::new(env!("CARGO")).with_file_name("");
    let path = format!("{}:{}:/usr/bin:/bin", world.bin.display(), toolchain.display());
    world.env("PATH", path);
    let copy = format!("cp -R '{}'. .; printf 'target\nCargo.lock\n' > .gitignore", source_of("strsim"));
    shell(&world, &world.project, &copy);
    world.commit_all();

    let (mut by_hand, mut outside, mut inside) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let began = Instant::now();
        shell(&world, &world.project, SUITE);
        by_hand.push(began.elapsed());
        outside.extend(checks(&world, &["--no-sandbox"]));
        inside.extend(checks(&world, &[]));
    }
    let [by_hand, outside, inside] = [by_hand, outside, inside].map(|times| percentile(&times, 50));
    println!(
        "building and testing strsim, median: in a shell {by_hand:.0} ms, as a check with --no-sandbox {outside:.0} ms, \
         in the sandbox {inside:.0} ms ({:.2}×)",
        inside / outside
    );
}
