//! A run of 1,000 steps, and what the host holds as it goes on.

use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::fixtures::echo;
use crate::harness::{Reply, World, timeout};
use crate::probe::Counters;

const CYCLE: usize = 5;
const ROUNDS: usize = 5;
const STEPS: usize = 1000;
/// The steps over which a time is averaged.
const WINDOW: usize = 100;

pub fn soak() {
    // The last step of each cycle waits in the model until it has been measured, so each sample finds the same state.
    let ((arrive, arrived), (release, released)) = (mpsc::channel(), mpsc::channel());
    let released = Mutex::new(released);
    let world = World::new(move |request| match request.last_user().as_str() {
        "two" if request.tool_results().is_empty() => Reply::tool("bash", json!({"command": "date +%N > by-agent"})),
        "three" => {
            arrive.send(()).unwrap();
            released.lock().unwrap().recv().unwrap_or(());
            echo(request)
        }
        _ => echo(request),
    });
    let cycle = [json!({"tree": 1}), json!({"cmd": 1}), json!({"msg": 2}), json!({"cmd": 2}), json!({"msg": 3})];
    let round: Vec<_> = cycle.iter().cycle().take(STEPS / ROUNDS).collect();
    world.workflow(json!({"start": [{"msg": "1"}], "loop": round, "rounds": ROUNDS}));
    world.commands(&["sh -c 'date +%N > by-command'", "seq 300"]);
    let tui = world.enter("/workflow 1");

    let host = Counters::of_host(tui.pid().as_raw() as u32);
    let mut last = (Instant::now(), host.cpu());
    for step in (CYCLE..=STEPS).step_by(CYCLE) {
        assert!(arrived.recv_timeout(timeout()).is_ok(), "the run has stalled:\n{}", tui.screen());
        if step % WINDOW == 0 {
            let each = |time: Duration| time.as_secs_f64() * 1e3 / WINDOW as f64;
            let (time, cpu) = (each(last.0.elapsed()), each(host.cpu() - last.1));
            std::thread::sleep(Duration::from_millis(300));
            println!(
                "step {step}: {:.1} MB resident, {} threads, {} descriptors; for each of the last {WINDOW} steps \
                 {time:.1} ms, and {cpu:.1} ms of the host's CPU",
                host.megabytes("VmRSS"),
                host.count("task"),
                host.count("fd"),
            );
            last = (Instant::now(), host.cpu());
        }
        release.send(()).unwrap();
    }
    tui.wait_for("✓ Succeeded");
}
