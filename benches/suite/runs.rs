//! Runs: the gap between steps, and a very large session.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::fixtures::{echo, messages};
use crate::harness::{World, wait_until};
use crate::probe::{Counters, Probe, percentile};

const STEPS: usize = 60;

/// Notes, inside pi, when each answer ends and when each request leaves. `/chain` is the peer: an extension that sends
/// the next message straight from pi's own event, which nothing outside pi can beat.
const SPY: &str = r#"
const note = (what) => fs.appendFileSync("times", `${what} ${performance.now()}\n`);
let left = 0;
pi.on("message_end", (event) => { if (event.message.role === "assistant") note("answer"); });
pi.on("before_provider_request", () => note("request"));
pi.on("agent_settled", () => { if (left-- > 0) pi.sendUserMessage("one"); });
pi.registerCommand("chain", { handler: async (steps) => { left = steps - 1; pi.sendUserMessage("one"); } });
"#;

pub fn gap() {
    let mut gaps = [const { Vec::new() }; 5];
    for which in (0..5).cycle().take(15) {
        let world = World::new(echo);
        world.extension("spy", SPY);

        world.write_home(".config/pi-suite/settings.json", json!({"checkpoints": {"enabled": which < 3}}).to_string());
        world.workflow(json!({"start": messages([1; STEPS])}));
        let probe =
            Probe::start(&if which == 0 { world.program(world.bin.join("pi"), &[]) } else { world.command(&["tui"]) });
        probe.wait_for("π");
        probe.settle(Duration::from_secs(1));
        let line = if which == 0 { format!("/chain {STEPS}") } else { "/workflow 1".to_owned() };
        probe.send(&format!("\x1b[200~{line}\x1b[201~\r{}", if matches!(which, 2 | 4) { "a draft" } else { "" }));
        wait_until("the last answer", || {
            sleep(Duration::from_millis(300));
            world.read("times").lines().count() == 2 * STEPS
        });
        let times: Vec<f64> =
            world.read("times").lines().map(|line| line.split_once(' ').unwrap().1.parse().unwrap()).collect();
        gaps[which].extend(times[1..].chunks_exact(2).map(|pair| Duration::from_secs_f64((pair[1] - pair[0]) / 1e3)));
    }
    let [floor, ours @ ..] = gaps.map(|gaps| percentile(&gaps, 50));
    println!("answer's end to next request, median: inside bare pi {floor:.1} ms");
    for (way, gap) in ["typed", "bridge", "typed, no checkpoints", "bridge, no checkpoints"].iter().zip(ours) {
        println!("pi-suite, {way}: {gap:.1} ms ({:+.1})", gap - floor);
    }
}

pub fn large_session() {
    let world = World::new(echo);
    let path = world.home.join("large.jsonl");
    let mut file = BufWriter::new(File::create(&path).unwrap());
    let time = "2026-01-01T00:00:00.000Z";
    writeln!(
        file,
        "{}",
        json!({"type": "session", "version": 3, "id": "large", "timestamp": time, "cwd": world.project})
    )
    .unwrap();
    let text = "Some words of a long conversation. ".repeat(48);
    let usage =
        json!({"input": 1, "output": 1, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 2, "cost": {"total": 0}});
    for n in 0..52_000 {
        let mut message = json!({"role": "user", "content": [{"type": "text", "text": text}], "timestamp": 0});
        if n % 2 == 1 {
            message = json!({"role": "assistant", "content": message["content"], "api": "openai-completions", "provider": "scripted",
                             "model": "scripted", "usage": usage, "stopReason": "stop", "timestamp": 0});
        }
        // Many short branches, as review loops leave them.
        let parent = (n > 0).then(|| format!("e{}", if n % 20 == 0 { 1 } else { n - 1 }));
        writeln!(
            file,
            "{}",
            json!({"type": "message", "id": format!("e{n}"), "parentId": parent, "timestamp": time, "message": message})
        )
        .unwrap();
    }
    drop(file);
    let probe = Probe::start(&world.command(&["tui", "--session", path.to_str().unwrap()]));
    probe.wait_for("menu");
    let (counters, began, mut answers) = (Counters::of_host(probe.pid()), Instant::now(), Vec::new());
    while began.elapsed() < Duration::from_secs(6) {
        answers.push(probe.time("\x1c", "┏"));
        probe.send("\x1b[27u");
        sleep(Duration::from_millis(20));
    }
    probe.time("\x1c", "┏");
    probe.time("\x1b[27u", "\x1b[?2026l");
    let before = counters.cpu();
    probe.time("hello\r", "Answer");
    probe.settle(Duration::from_millis(500));
    println!(
        "{} MB session: the menu opens in {:.1} ms meanwhile, at worst {:.1} ms; host peak {:.1} MB, and {:.1} MB of data; host CPU for one more turn {:.1} ms",
        fs::metadata(&path).unwrap().len() / 1_000_000,
        percentile(&answers, 50),
        percentile(&answers, 100),
        counters.megabytes("VmHWM"),
        counters.megabytes("RssAnon"),
        (counters.cpu() - before).as_secs_f64() * 1e3,
    );
}
