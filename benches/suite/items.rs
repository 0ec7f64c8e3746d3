//! A long plan, item by item: whether the last item costs more than the first.

use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::harness::{Reply, World};
use crate::probe::{Counters, percentile};

const ITEMS: usize = 200;
/// The first and the last this many items are compared.
const SAMPLE: usize = 20;
/// The peer is what a loop script does for each item: a new pi, the check, and a commit.
const LOOP: &str = "pi -p 'Do the next item.' </dev/null >/dev/null && true && git add -A && git commit -qm Item";

/// What was true when an item's first request arrived.
struct Sample {
    at: Instant,
    bytes: usize,
    host_cpu: Duration,
}

pub fn long_plan() {
    let samples = Arc::new(Mutex::new(Vec::new()));
    let host = Arc::new(Mutex::new(None));
    let (taken, measured) = (Arc::clone(&samples), Arc::clone(&host));
    let world = World::new(move |request| match request.replies_so_far() {
        0 => {
            let mut taken = taken.lock().unwrap();
            let host_cpu = Counters(Vec::from_iter(*measured.lock().unwrap())).cpu();
            taken.push(Sample { at: Instant::now(), bytes: request.json.to_string().len(), host_cpu });
            Reply::tool("write", json!({"path": format!("{}.txt", taken.len()), "content": "Done.\n"}))
        }
        _ if measured.lock().unwrap().is_none() => Reply::text("Done."),
        _ => Reply::tool("plan_item_report", json!({"status": "done", "summary": "A long summary. ".repeat(40)})),
    });
    let tasks = (1..=ITEMS).map(|number| format!("### Task {number}: Write file {number}\n\n- [ ] Write it.\n\n"));
    world.write("PLAN.md", tasks.collect::<String>());
    world.git(&["config", "user.name", "Benchmark"]);
    world.git(&["config", "user.email", "benchmark@example.invalid"]);
    world.commit_all();

    let mut command = world.command(&["run", "PLAN.md", "--check", "true", "--commit"]);
    let mut run = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    *host.lock().unwrap() = Some(run.id());
    assert!(run.wait().unwrap().success());
    *host.lock().unwrap() = None;
    {
        let samples = samples.lock().unwrap();
        for (name, part) in [("first", &samples[..=SAMPLE]), ("last", &samples[ITEMS - SAMPLE - 1..])] {
            let times: Vec<Duration> = part.windows(2).map(|pair| pair[1].at - pair[0].at).collect();
            let cpu = (part[SAMPLE].host_cpu - part[0].host_cpu).as_secs_f64() * 1e3 / SAMPLE as f64;
            println!(
                "{name} {SAMPLE} of {ITEMS} items: {:.0} ms each, of which host CPU {cpu:.1} ms",
                percentile(&times, 50)
            );
        }
        println!("first request {} bytes, last {} bytes", samples[0].bytes, samples[ITEMS - 1].bytes);
    }

    let mut times = Vec::new();
    for _ in 0..5 {
        let began = Instant::now();
        assert!(world.program("sh", &["-c", LOOP]).status().unwrap().success());
        times.push(began.elapsed());
    }
    println!("a shell loop around pi -p: {:.0} ms an item", percentile(&times, 50));
}
