//! Independent items in parallel, beside one job and beside a loop script.

use std::process::Stdio;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use nix::unistd::Pid;
use serde_json::json;

use crate::harness::{Reply, World, family_of};
use crate::probe::Counters;

/// A build with debug assertions is only run to see that the benchmark works.
const ITEMS: usize = if cfg!(debug_assertions) { 2 } else { 12 };
const MODEL_TIME: Duration = Duration::from_millis(if cfg!(debug_assertions) { 50 } else { 5000 });
const CHECK: &str = "sleep 0.5";

/// The model spends its time on the first answer of each item, in which it writes a file. The receiver gets the moment
/// of each such request.
fn project() -> (World, Receiver<Instant>) {
    let (asked, first_requests) = mpsc::channel();
    let world = World::new(move |request| match request.replies_so_far() {
        0 => {
            let _ = asked.send(Instant::now());
            thread::sleep(MODEL_TIME);
            let name = jiff::Timestamp::now().as_nanosecond();
            Reply::tool("write", json!({"path": format!("{name}.txt"), "content": "Written\n"}))
        }
        _ if request.last_user().contains("<item>") => {
            Reply::tool("plan_item_report", json!({"status": "done", "summary": "Wrote it."}))
        }
        _ => Reply::text("Done."),
    });
    world.write("PLAN.md", (1..=ITEMS).map(|number| format!("- [ ] Write file {number}\n")).collect::<String>());
    world.commit_all();
    (world, first_requests)
}

/// Returns the seconds that the run took, and the megabytes of its processes once every worker has asked the model.
fn run(jobs: usize) -> (f64, f64) {
    let (world, first_requests) = project();
    let mut command = world.command(&["run", "PLAN.md", "--check", CHECK, "--commit", "--jobs", &jobs.to_string()]);
    let began = Instant::now();
    let mut run = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let conductor = Pid::from_raw(run.id().try_into().unwrap());
    world.wait_requests(jobs.min(ITEMS));
    let family = family_of(conductor).into_iter().filter_map(|pid| pid.as_raw().try_into().ok());
    let megabytes = Counters(family.collect()).megabytes("VmRSS");
    assert!(run.wait().unwrap().success());
    assert_eq!(world.read("PLAN.md").matches("[x]").count(), ITEMS);
    let times: Vec<String> = first_requests.try_iter().map(|at| format!("{:.1}", (at - began).as_secs_f64())).collect();
    println!("with --jobs {jobs}, the items begin after {} s", times.join(", "));
    (began.elapsed().as_secs_f64(), megabytes)
}

pub fn twelve_items() {
    let ((one, ones_memory), (four, fours_memory)) = (run(1), run(4));
    let (world, _) = project();
    let step =
        format!("pi -p 'Do the next item.' </dev/null >/dev/null && {CHECK} && git add -A && git commit -qm Item");
    let began = Instant::now();
    for _ in 0..ITEMS {
        assert!(world.program("sh", &["-c", &step]).status().unwrap().success());
    }
    let script = began.elapsed().as_secs_f64();
    println!("{ITEMS} items of {MODEL_TIME:?} of model time, with the check {CHECK}:");
    println!("  a shell loop around pi -p {script:.1} s, --jobs 1 {one:.1} s, --jobs 4 {four:.1} s");
    println!("  --jobs 4 is {:.2} times as fast as --jobs 1, and {:.2} times the loop", one / four, script / four);
    println!(
        "  resident memory {ones_memory:.0} MB with one job, and {:.0} MB for each further one",
        (fours_memory - ones_memory) / 3.0
    );
}
