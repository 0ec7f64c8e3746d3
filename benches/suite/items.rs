//! Plans, item by item: whether the last item of a long one costs more than the first, and what a large project adds.

use std::fs;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::fixtures::shell;
use crate::harness::{Reply, Wire, World};
use crate::probe::{Counters, percentile};

/// A build with debug assertions is only run to see that the benchmark works.
const ITEMS: usize = if cfg!(debug_assertions) { 6 } else { 1000 };
/// The first and the last this many items are compared.
const SAMPLE: usize = if cfg!(debug_assertions) { 2 } else { 20 };
const CACHED_ITEMS: usize = if cfg!(debug_assertions) { 4 } else { 24 };
const TRACKED_FILES: usize = if cfg!(debug_assertions) { 50 } else { 50_000 };
/// Each has 50 kB.
const IGNORED_FILES: usize = if cfg!(debug_assertions) { 20 } else { 20_000 };
/// The peer is what a loop script does for each item: a new pi, the check, and a commit.
const LOOP: &str = "pi -p 'Do the next item.' </dev/null >/dev/null && true && git add -A && git commit -qm Item";

/// What was true when an item's first request arrived.
struct Sample {
    at: Instant,
    request_bytes: usize,
    conductor_cpu: Duration,
    conductor_megabytes: f64,
    /// When the item's last request arrived.
    reported: Instant,
}

/// A project with a plan, and a model that writes one file for each item.
struct Plan {
    world: World,
    samples: Arc<Mutex<Vec<Sample>>>,
    conductor: Arc<Mutex<Option<u32>>>,
}

impl Plan {
    fn new() -> Self {
        let samples = Arc::new(Mutex::new(Vec::<Sample>::new()));
        let conductor = Arc::new(Mutex::new(None));
        let (taken, measured) = (Arc::clone(&samples), Arc::clone(&conductor));
        let world = World::new(move |request| {
            let (mut taken, at) = (taken.lock().unwrap(), Instant::now());
            let counters = Counters(Vec::from_iter(*measured.lock().unwrap()));
            if request.replies_so_far() == 0 {
                let (conductor_cpu, conductor_megabytes) = (counters.cpu(), counters.megabytes("VmHWM"));
                let request_bytes = request.json.to_string().len();
                taken.push(Sample { at, request_bytes, conductor_cpu, conductor_megabytes, reported: at });
                return Reply::tool(
                    "write",
                    json!({"path": format!("{}.txt", taken.len()), "content": format!("{at:?}\n")}),
                );
            }
            taken.last_mut().unwrap().reported = at;
            if counters.0.is_empty() {
                return Reply::text("Done.");
            }
            Reply::tool("plan_item_report", json!({"status": "done", "summary": "A long summary. ".repeat(40)}))
        });
        Self { world, samples, conductor }
    }

    /// Returns when the run was started, and a sample for each item.
    fn run(&self, items: usize, details: &str) -> (Instant, Vec<Sample>) {
        let tasks =
            (1..=items).map(|number| format!("### Task {number}: Write file {number}\n\n- [ ] Write it.\n\n{details}"));
        self.world.write("PLAN.md", tasks.collect::<String>());
        self.world.commit_all();
        let mut command = self.world.command(&["run", "PLAN.md", "--check", "true", "--commit"]);
        let began = Instant::now();
        let mut run = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        *self.conductor.lock().unwrap() = Some(run.id());
        assert!(run.wait().unwrap().success());
        *self.conductor.lock().unwrap() = None;
        (began, std::mem::take(&mut self.samples.lock().unwrap()))
    }
}

fn time(mut command: Command) -> Duration {
    let began = Instant::now();
    assert!(command.output().unwrap().status.success(), "{command:?}");
    began.elapsed()
}

fn kilobytes_stored(world: &World) -> usize {
    let listed = world.program("du", &["-sk", world.home.to_str().unwrap()]).output().unwrap().stdout;
    String::from_utf8(listed).unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

pub fn long_plan() {
    for items in [ITEMS / 5 + SAMPLE, ITEMS] {
        let plan = Plan::new();
        let (_, samples) = plan.run(items, "");
        println!("{items} items:");
        for (name, part) in [("first", &samples[..=SAMPLE]), ("last", &samples[items - SAMPLE - 1..])] {
            let times: Vec<Duration> = part.windows(2).map(|pair| pair[1].at - pair[0].at).collect();
            let cpu = (part[SAMPLE].conductor_cpu - part[0].conductor_cpu).as_secs_f64() * 1e3 / SAMPLE as f64;
            println!("  {name} {SAMPLE}: {:.0} ms each, of which conductor CPU {cpu:.1} ms", percentile(&times, 50));
        }
        let last = &samples[items - 1];
        println!("  first request {} bytes, last {} bytes", samples[0].request_bytes, last.request_bytes);
        println!("  conductor's peak {:.1} MB, stored {} kB", last.conductor_megabytes, kilobytes_stored(&plan.world));
        let steps = plan.world.run(&["report", "--json"]).out;
        let (checks, verdicts) = (steps.matches("\"step\":\"check\"").count(), plan.world.verifier_requests().len());
        println!("  {checks} checks, with the first and the last, and {verdicts} requests of the verifier");
        let times: Vec<Duration> = (0..5).map(|_| time(plan.world.program("sh", &["-c", LOOP]))).collect();
        println!("  a shell loop around pi -p: {:.0} ms an item", percentile(&times, 50));
    }
}

/// How much of a later item's first request a provider can read from its cache, with a plan of 47 kB.
pub fn cached_plan() {
    let plan = Plan::new();
    plan.world.speak(Wire::AnthropicMessages);
    plan.run(CACHED_ITEMS, &"A sentence that says what this file is for.\n".repeat(47_000 / CACHED_ITEMS / 44 - 1));
    let requests = plan.world.requests().into_iter().filter(|request| request.replies_so_far() == 0);
    let prompts: Vec<String> = requests.map(|request| request.prompt()).collect();
    let share = |later: &String| {
        let same = prompts[0].bytes().zip(later.bytes()).take_while(|(one, other)| one == other).count();
        let marked = later[..later.floor_char_boundary(same)].rfind("\"cache_control\"").unwrap_or(0);
        marked as f64 / later.len() as f64 * 100.0
    };
    println!("a plan of {} bytes in {CACHED_ITEMS} items:", plan.world.read("PLAN.md").len());
    for number in [2, CACHED_ITEMS / 2, CACHED_ITEMS] {
        let later = &prompts[number - 1];
        println!(
            "  item {number}: {:.1}% of {} bytes is the first item's, up to a mark for caching",
            share(later),
            later.len()
        );
    }
}

/// The medians of three runs: from the start to the first request, and from an item's end to the next one's request.
fn start_and_gap(plan: &Plan, mut between_runs: impl FnMut()) -> (f64, f64) {
    let (mut starts, mut gaps) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        let (began, samples) = plan.run(6, "");
        starts.push(samples[0].at - began);
        gaps.extend(samples.windows(2).map(|pair| pair[1].at - pair[0].reported));
        between_runs();
    }
    (percentile(&starts, 50), percentile(&gaps, 50))
}

pub fn large_project() {
    let (small_start, small_gap) = start_and_gap(&Plan::new(), || {});

    let plan = Plan::new();
    let world = &plan.world;
    for number in 0..TRACKED_FILES {
        world.write(&format!("src/{}/{number}.txt", number % 100), format!("Line {number}\n").repeat(100));
    }
    for number in 0..IGNORED_FILES {
        world.write(&format!("node_modules/{}/{number}.js", number % 500), "x".repeat(50_000));
    }
    world.write(".gitignore", "node_modules/\n");
    shell(world, &world.project, "git add .; git -c gc.auto=0 commit -qm Files; git gc -q; sync");

    let (mut checkouts, mut statuses) = (Vec::new(), Vec::new());
    let by_hand = world.home.join("by-hand");
    let (start, gap) = start_and_gap(&plan, || {
        statuses.extend((0..3).map(|_| time(world.program("git", &["status"]))));
        checkouts.push(time(world.program("git", &["worktree", "add", "-f", "--detach", by_hand.to_str().unwrap()])));
        fs::remove_dir_all(&by_hand).unwrap();
    });
    let (checkout, status) = (percentile(&checkouts, 50), percentile(&statuses, 50));
    println!("{TRACKED_FILES} tracked files and {} MB of ignored ones, median:", IGNORED_FILES / 20);
    println!(
        "  start to first request {start:.0} ms, {small_start:.0} ms in an empty project; git worktree add {checkout:.0} ms \
         (the difference is {:.2}×)",
        (start - small_start) / checkout
    );
    println!(
        "  an item's end to the next request {gap:.0} ms, {small_gap:.0} ms in an empty project; git status {status:.0} ms \
         ({:.2}×)",
        gap / status
    );
}

/// `--dry-run` of plans in four formats, in which each item depends on the one before.
pub fn reading() {
    let world = World::new(|_| Reply::text(""));
    type Writer = fn(usize) -> String;
    let formats: [(&str, &str, Writer, &str); 4] = [
        (
            "headings.md",
            "",
            |n| format!("### Story {n}: Write a file\nDepends on: Story {}\n\n- [ ] Write it.\n\n", n - 1),
            "",
        ),
        ("boxes.md", "", |n| format!("- [ ] T{n:05} [P] Write a file (depends on T{:05})\n", n - 1), ""),
        (
            "front.md",
            "---\ntodos:\n",
            |n| format!("  - id: t{n}\n    content: Write\n    status: pending\n    dependencies: [t{}]\n", n - 1),
            "---\n",
        ),
        (
            "prd.json",
            "{\"userStories\": [\n",
            |n| format!("{},\n", json!({"id": n, "title": "Write", "passes": false, "dependsOn": [n - 1]})),
            "]}",
        ),
    ];
    for (file, opening, item, closing) in formats {
        let [one, thousand, ten_thousand] = [1, 1000, 10_000].map(|items| {
            world.write(file, format!("{opening}{}{closing}", (1..=items).map(item).collect::<String>()));
            percentile(&[(); 5].map(|()| time(world.command(&["run", file, "--dry-run"]))), 50)
        });
        let (small, large) = (thousand - one, ten_thousand - one);
        println!(
            "{file}: 1,000 items {small:.0} ms and 10,000 {large:.0} ms ({:.1}×), after {one:.0} ms for one",
            large / small
        );
    }
}
