//! A night in miniature: a long run with a failing provider, a hung tool and a terminal that has stopped reading.

use std::fs;
use std::sync::{Arc, Mutex};

use nix::sys::termios::{FlowArg, tcflow};
use serde_json::{Value, json};

use crate::fixtures::{Dice, messages, pid_in};
use crate::harness::{Reply, Request, World, is_running, wait_until};
use crate::slow_readers::stop_output;

const STEPS: u32 = 200;
/// In this step the model starts a server that never returns.
const HUNG_STEP: u32 = 77;
/// In this step the provider is sure to fail once, just after a tool has done its work.
const BROKEN_OFF_STEP: u32 = 120;

fn writes_a_file(step: u32) -> bool {
    step.is_multiple_of(20)
}

/// The scripted provider, with its own account of the night.
#[derive(Default)]
struct Provider {
    dice: Dice,
    /// This has a step's number for each request that was refused.
    failed: Vec<u32>,
    answered: Vec<u32>,
}

impl Provider {
    fn reply(&mut self, request: &Request) -> Reply {
        let step: u32 = request.last_user().parse().unwrap();
        let has_called_tool = !request.tool_results().is_empty();
        let must_fail = step == BROKEN_OFF_STEP && has_called_tool && !self.failed.contains(&step);
        if must_fail || self.dice.roll(30) == 0 {
            self.failed.push(step);
            let (status, words) =
                [(429, "Rate limit"), (503, "Unavailable"), (529, "Overloaded")][self.dice.roll(3) as usize];
            return Reply::error(status, words).header("Retry-After", "0");
        }
        if step == HUNG_STEP && !has_called_tool {
            return Reply::tool("bash", json!({"command": "sleep 600 & echo $! > .git/server; wait"}));
        }
        if writes_a_file(step) && !has_called_tool {
            return Reply::tool("bash", json!({"command": format!("echo done >> {step}.txt")}));
        }
        self.answered.push(step);
        Reply::text(format!("Finished {step}."))
    }
}

#[test]
fn a_long_run_survives_the_night_and_its_report_is_true() {
    let provider = Arc::new(Mutex::new(Provider::default()));
    let scripted = Arc::clone(&provider);
    let world = World::new(move |request| scripted.lock().unwrap().reply(request));
    // Without pi's own retries, every failure is the run's to deal with.
    world.pi_setting("retry", json!({"enabled": false}));
    world
        .write_home(".config/pi-suite/settings.json", json!({"notify": ["sh", "-c", "cat >> ~/notified"]}).to_string());
    world.workflow(json!({"start": messages(1..=STEPS), "toolTimeout": 3}));
    let texts: Vec<String> = (1..=STEPS).map(|step| step.to_string()).collect();
    world.numbered("messages.json", &texts.iter().map(String::as_str).collect::<Vec<_>>());

    let tui = world.open(&[]);
    let terminal = stop_output(&tui);
    tui.submit("/workflow");
    for step in 1..=STEPS {
        wait_until(&format!("step {step}"), || provider.lock().unwrap().answered.contains(&step));
    }
    let notified = || fs::read_to_string(world.home.join("notified")).unwrap_or_default();
    wait_until("the notification", || notified().ends_with('\n'));
    assert!(!tui.screen().contains("Finished"));
    tcflow(&terminal, FlowArg::TCOON).unwrap();
    tui.wait_for("✓ Succeeded");

    let provider = provider.lock().unwrap();
    assert!(provider.failed.len() >= 5, "{:?}", provider.failed);
    assert!(provider.answered.iter().copied().eq(1..=STEPS), "{:?}", provider.answered);
    assert_eq!(world.requests().pop().unwrap().user_texts(), texts);
    assert!(!is_running(pid_in(&world, ".git/server")));
    let end: Value = serde_json::from_str(&notified()).unwrap();
    assert_eq!((&end["event"], &end["outcome"]), (&json!("end"), &json!("succeeded")));

    let report: Value = serde_json::from_str(&world.run(&["report", "--json"]).out).unwrap();
    assert_eq!((&report["outcome"], &report["answer"]), (&json!("succeeded"), &json!("Finished 200.")));
    assert_eq!(report["steps"], json!({"done": STEPS, "skipped": 0, "allowedToFail": 0, "failed": 0}));
    let entries = world.session_entries();
    let tokens: u64 = entries.iter().filter_map(|entry| entry["message"]["usage"]["totalTokens"].as_u64()).sum();
    assert_eq!(report["tokens"], tokens);
    for step in 1..=STEPS {
        let details = &report["stepDetails"][step as usize - 1];
        let failures = provider.failed.iter().filter(|failed| **failed == step).count();
        assert_eq!((&details["status"], &details["retries"]), (&json!("done"), &json!(failures)), "{details}");
        assert_eq!(details["waitedSeconds"].as_f64().unwrap() > 0.0, failures > 0, "{details}");
        assert_eq!(details["warning"].is_string(), step == HUNG_STEP, "{details}");
        if writes_a_file(step) {
            let file = format!("{step}.txt");
            assert_eq!(world.read(&file), "done\n");
            assert_eq!(details["files"], json!([{"path": file, "added": 1, "removed": 0}]));
        } else {
            assert_eq!(details["files"], json!([]), "{details}");
        }
    }
}
