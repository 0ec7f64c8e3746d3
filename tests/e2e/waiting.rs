//! Runs whose provider fails: what is waited for, what fails at once, and how a step goes on.

use std::process::Stdio;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::fixtures::{Ran, echo, messages, shell};
use crate::harness::{Reply, World, wait_until};

/// The model gives these replies in order, and then echoes. pi's own retries are off, so each error reaches the run.
fn replying(replies: impl IntoIterator<Item = Reply>) -> World {
    let replies = Mutex::new(Vec::from_iter(replies).into_iter());
    let world = World::new(move |request| replies.lock().unwrap().next().unwrap_or_else(|| echo(request)));
    world.pi_setting("retry", json!({"enabled": false}));
    world
}

fn events(ran: &Ran, name: &str) -> Vec<Value> {
    let all = ran.out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    all.filter(|event| event["event"] == name).collect()
}

/// The last stored progress of the run's first step.
fn first_step(world: &World) -> Value {
    let entries = world.session_entries();
    let stored = entries.iter().filter_map(|entry| entry["data"]["steps"].as_array()).flatten();
    stored.rev().find(|step| step[0] == 0).unwrap()[1].clone()
}

fn append_a_line() -> Reply {
    Reply::tool("bash", json!({"command": "echo line >> log.txt"}))
}

#[test]
fn a_step_waits_as_the_headers_say_and_goes_on_after_its_tools_on_both_versions_of_pi() {
    let replies = || {
        [
            Reply::error(529, "busy").header("Retry-After", "1"),
            append_a_line(),
            Reply::error(429, "slow down").header("Retry-After-Ms", "1500"),
            Reply::error(503, "down").header("Retry-After", "2"),
        ]
    };
    for world in [replying(replies()), replying(replies()).on_oldest_pi()] {
        world.workflow(json!({"rounds": 1, "start": messages([1, 2]), "loop": [{"tree": 1}, {"msg": 3}]}));
        let ran = world.run(&["run", "1", "--json"]);
        assert_eq!(ran.code, 0, "{}{}", ran.out, ran.err);
        let waits: Vec<Value> = events(&ran, "wait").iter().map(|event| event["seconds"].clone()).collect();
        assert_eq!(waits, [1.0, 1.5, 2.0]);
        assert_eq!(world.contexts(), ["one", "one", "one", "one", "one", "one,two", "one,three"]);
        let last = world.requests().pop().unwrap();
        assert_eq!(last.briefings().len(), 1, "the try at going on that came to nothing is taken back");
        assert!(last.json.to_string().contains("Answer to one."), "the tree step lands after the whole answer");
        assert_eq!(world.read("log.txt"), "line\n");

        let step = first_step(&world);
        let waited: jiff::SignedDuration = serde_json::from_value(step["waited"].clone()).unwrap();
        assert!(step["retries"] == 3 && waited.as_millis() >= 4500 && step["usage"]["tokens"] != 0, "{step}");
    }
}

#[test]
fn the_countdown_shows_and_a_step_goes_on_after_a_kill_in_its_wait() {
    let limited = || Reply::error(429, "Rate limit reached. Try again in 50 minutes.");
    let world = replying([append_a_line(), Reply::dropped("Half"), limited(), limited()]);
    let tui = world.workflow(json!({"start": messages([1])})).enter("/workflow");
    tui.wait_for("provider failed: again in 49m");
    tui.wait_for("msg 1 · again in 49m");
    tui.submit("/workflow retry");
    world.wait_requests(4);
    tui.wait_for("provider failed: again in 49m");
    drop(tui);
    let ran = world.run(&["run", "--resume"]);
    assert_eq!((ran.code, &*ran.out), (0, "Answer to one.\n"), "{}", ran.err);
    assert_eq!(world.contexts(), ["one"; 5]);
    assert_eq!(world.requests()[4].tool_results().len(), 1);
}

#[test]
fn what_needs_a_person_fails_at_once_with_the_providers_words() {
    let texts = ["Insufficient balance. Please recharge.", "Usage limit reached. It resets in 12 days."];
    let world = replying(texts.map(|text| Reply::error(429, text)));
    world.workflow(json!({"start": messages([1])}));
    for text in texts {
        let ran = world.run(&["run", "1"]);
        assert!(ran.code == 1 && ran.err.contains(text), "{}", ran.err);
    }
}

#[test]
fn a_connection_that_never_worked_is_not_waited_for() {
    let world = replying([Reply::hang_up(), Reply::text("Here."), Reply::hang_up()]);
    world.workflow(json!({"start": messages([1, 2])}));
    let ran = world.run(&["run", "1"]);
    assert!(ran.code == 1 && ran.err.contains("Connection error"), "{}", ran.err);
    let ran = world.run(&["run", "--resume"]);
    assert!(ran.code == 0 && ran.err.contains("msg 2 (start) tries again in 5.0s"), "{}", ran.err);
}

#[test]
fn a_tool_that_ends_the_turn_finishes_the_step_and_its_subagents_count_for_the_budget() {
    let hand_over = || [Reply::tool("hand_over", json!({}))];
    for world in [replying(hand_over()), replying(hand_over()).on_oldest_pi()] {
        world.extension(
            "subagents",
            r#"const details = { results: [{ usage: { input: 9, output: 1, cost: 7 } }] };
            pi.registerTool({ name: "hand_over", label: "Hand over", description: "Hands over",
              parameters: { type: "object", properties: {} },
              execute: async () => ({ content: [{ type: "text", text: "ok" }], details, terminate: true }) });"#,
        );
        let steps = json!([{"tree": 1}, {"msg": 2}]);
        world.workflow(json!({"rounds": 1, "start": messages([1]), "loop": steps, "budget": {"cost": 5}}));
        let ran = world.run(&["run", "1"]);
        assert!(ran.code == 3 && ran.err.contains("budget of $5"), "{}", ran.err);
        assert_eq!(first_step(&world)["status"], "done");
        let ran = world.run(&["run", "--resume"]);
        assert!(ran.code == 0 && ran.err.contains("3 steps: 3 done"), "{}", ran.err);
        assert_eq!(world.contexts(), ["one", "one,two"]);
    }
}

#[test]
fn a_cost_budget_is_refused_on_a_model_with_no_price() {
    let world = replying([]);
    world.change_provider(|provider| provider["models"][0] = json!({"id": "scripted"}));
    world.workflow(json!({"start": messages([1]), "budget": {"cost": 5}}));
    let ran = world.run(&["run", "1"]);
    assert!(ran.code == 2 && ran.err.contains("scripted/scripted") && ran.err.contains("\"tokens\""), "{}", ran.err);
    assert!(world.requests().is_empty());
}

#[test]
fn a_workflow_runs_beside_an_invalid_one_with_a_warning() {
    let world = replying([]);
    world.workflow(json!({}));
    world.write_store("workflow.json", json!({"1": {"start": messages([1])}, "4": {"rounds": 9}}).to_string());
    let ran = world.run(&["run", "1"]);
    assert!(ran.code == 0 && ran.err.contains("Workflow 4 is invalid"), "{}", ran.err);
    let ran = world.run(&["run", "4"]);
    assert!(ran.code == 2 && ran.err.contains("rounds must be 1 to 5"), "{}", ran.err);
}

#[test]
fn a_limit_that_does_not_clearly_need_a_person_is_waited_for() {
    let world = replying(
        [
            (429, "Resource has been exhausted (e.g. check quota)."),
            (403, "You have used up the quota of your 5-hour window."),
            (429, "insufficient_quota: the limit of your 5-hour window is reached"),
        ]
        .map(|(status, text)| Reply::error(status, text)),
    );
    let tui = world.workflow(json!({"start": messages([1])})).enter("/workflow");
    for (wait, requests) in [("5.0s", 2), ("10s", 3), ("20s", 4)] {
        tui.wait_words(&format!("tries again in {wait}"));
        tui.submit("/workflow retry");
        world.wait_requests(requests);
    }
    tui.wait_for("✓ Succeeded");
}

#[test]
fn with_waiting_off_the_step_after_a_limit_is_sent_at_once() {
    let world = replying([Reply::error(429, "Try again in 50 minutes."), append_a_line()]);
    let steps =
        json!({"start": messages([1]), "finally": messages([2]), "finallyOnError": true, "waitOnRateLimit": false});
    let ran = world.workflow(steps).run(&["run", "1"]);
    assert_eq!((ran.code, &*ran.out, world.requests().len()), (1, "Answer to two.\n", 3), "{}", ran.err);
}

#[test]
fn a_long_wait_alerts_once() {
    let limited = || Reply::error(429, "Try again in 50 minutes.");
    let world = replying([limited(), limited()]);
    let tui = world.workflow(json!({"start": messages([1])})).enter("/workflow");
    for requests in [2, 3] {
        tui.wait_for("provider failed: again in 49m");
        tui.submit("/workflow retry");
        world.wait_requests(requests);
    }
    tui.wait_for("✓ Succeeded");
    assert_eq!(String::from_utf8_lossy(&tui.raw()).matches("has a long wait for its provider").count(), 1);
}

#[test]
fn the_time_of_a_codex_limit_is_known_over_websocket() {
    let world = replying([]);
    world.extension(
        "codex",
        r#"const [http, crypto] = ["http", "crypto"].map(process.getBuiltinModule);
        const server = http.createServer().on("upgrade", (request, socket) => {
          const key = request.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
          const accept = crypto.createHash("sha1").update(key).digest("base64");
          socket.write(`HTTP/1.1 101 Go\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: ${accept}\r\n\r\n`);
          const error = { type: "usage_limit_reached", message: "The usage limit has been reached", resets_in_seconds: 316800 };
          const event = Buffer.from(JSON.stringify({ type: "error", status: 429, error }));
          socket.unref().on("error", () => {}).once("data", () => socket.write(Buffer.from([0x81, 126, 0, event.length, ...event])));
        });
        const claims = btoa(JSON.stringify({ "https://api.openai.com/auth": { chatgpt_account_id: "made-up" } }));
        const cost = { input: 1, output: 1, cacheRead: 0, cacheWrite: 0 };
        const models = [{ id: "codex", name: "codex", reasoning: false, input: ["text"], cost, contextWindow: 100000, maxTokens: 1000 }];
        return new Promise((listening) => server.unref().listen(0, "127.0.0.1", listening)).then(() => {
          const baseUrl = `http://127.0.0.1:${server.address().port}`;
          pi.registerProvider("local", { baseUrl, api: "openai-codex-responses", apiKey: `a.${claims}.b`, models });
        });"#,
    );
    let ran = world.workflow(json!({"start": messages([1])})).run(&["run", "1", "--", "--model", "local/codex"]);
    assert!(ran.code == 1 && ran.err.contains("the next try would be in 88h"), "{}", ran.err);
}

#[test]
fn a_limit_during_a_compaction_is_waited_for() {
    let too_long = || Reply::error(400, "prompt is too long: 300000 tokens > 200000 maximum");
    let limited = Reply::error(429, "Slow down").header("Retry-After", "1");
    let world = replying([Reply::text("First."), too_long(), limited, too_long()]);
    world.pi_setting("compaction", json!({"keepRecentTokens": 1}));
    let ran = world.workflow(json!({"start": messages([1, 2])})).run(&["run", "1", "--json"]);
    let waits = events(&ran, "wait");
    assert!(ran.code == 0 && waits.len() == 1, "{}", ran.out);
    assert!(waits[0]["seconds"] == 1.0 && waits[0]["reason"].to_string().contains("Slow down"), "{waits:?}");
}

#[test]
fn a_stream_of_keep_alives_is_cut_off_and_sent_again_on_both_versions_of_pi() {
    for world in [replying([Reply::stalled()]), replying([Reply::stalled()]).on_oldest_pi()] {
        world.pi_setting("httpIdleTimeoutMs", json!(1500));
        let ran = world.workflow(json!({"start": messages([1])})).run(&["run", "1"]);
        assert!(ran.code == 0 && ran.err.contains("sent nothing of an answer for 3.0s"), "{}", ran.err);
        assert_eq!(world.contexts(), ["one", "one"]);
    }
}

#[test]
fn a_refused_answer_is_asked_for_again_and_then_fails_its_step() {
    let world =
        replying([Reply::refusal(), Reply::text("Here."), Reply::refusal(), Reply::refusal(), Reply::refusal()]);
    let ran = world.workflow(json!({"start": messages([1, 2])})).run(&["run", "1"]);
    assert!(ran.code == 1 && ran.err.contains("failed at msg 2") && ran.err.contains("content_filter"), "{}", ran.err);
    assert_eq!(world.contexts(), ["one", "one", "one,two", "one,two", "one,two"]);
    assert_eq!(world.run(&["run", "--resume"]).code, 0);
}

#[test]
fn a_workflows_fallback_takes_over_and_the_users_model_comes_back() {
    let world = replying([append_a_line(), Reply::error(503, "down").header("Retry-After", "3")]);
    world.commands(&["sleep 3"]);
    world.workflow(json!({"start": [{"msg": 1}, {"cmd": 1}, {"msg": 2}], "fallbackModels": ["scripted-2"]}));
    let ran = world.run(&["run", "1", "--json"]);
    assert!(
        ran.code == 0 && events(&ran, "wait").is_empty() && ran.out.contains("scripted-2 takes over"),
        "{}",
        ran.out
    );
    let models: Vec<String> = world.requests().iter().map(|request| request.model().to_owned()).collect();
    assert_eq!(models, ["scripted", "scripted", "scripted-2", "scripted"]);
    assert_eq!(world.read("log.txt"), "line\n");
}

#[test]
fn a_cost_budget_on_a_virtual_model_goes_by_its_answers() {
    let world = replying([]);
    world.extension(
        "router",
        r#"const route = (_, ctx) => ({ model: ctx.modelRegistry.find("scripted", "scripted"), thinkingLevel: "off" });
        pi.registerVirtualModel({ provider: "router", id: "auto", name: "Auto", route });"#,
    );
    world.workflow(json!({"start": messages([1, 2])}));
    let args = ["run", "1", "--max-cost", "0.001", "--", "--model", "router/auto"];
    let ran = world.run(&args);
    assert!(ran.code == 3 && ran.err.contains("budget of $0.001 is used up"), "{}", ran.err);
    world.change_provider(|provider| provider["models"][0] = json!({"id": "scripted"}));
    let ran = world.run(&args);
    assert!(ran.code == 3 && ran.err.contains("its answers have no price"), "{}", ran.err);
}

/// A suspend moves the wall clock and not the monotonic one. This library does the same to pi-suite, by a file's size.
#[cfg(target_os = "linux")]
const CLOCK_SHIFTER: &str = r#"#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *time) {
  struct stat file;
  int result = syscall(SYS_clock_gettime, clock, time);
  const char *path = getenv("HOURS_SLEPT");
  if (clock == CLOCK_REALTIME && path && stat(path, &file) == 0) time->tv_sec += file.st_size * 3600;
  return result;
}
"#;

#[cfg(target_os = "linux")]
#[test]
fn time_asleep_counts_against_no_limit_and_ends_a_wait() {
    let held = "touch called; until test -e call-may-end; do sleep 0.02; done; echo ended by itself";
    let limited = Reply::error(429, "Try again in 50 minutes.");
    let mut world = replying([Reply::tool("bash", json!({"command": held})), limited]);
    world.write_home("shift.c", CLOCK_SHIFTER);
    shell(&world, &world.home, "cc -shared -fPIC -o shift.so shift.c");
    let (library, hours) = (world.home.join("shift.so"), world.home.join("hours"));
    world.env("LD_PRELOAD", library).env("HOURS_SLEPT", hours);
    world.commands(&["sh -c 'touch begun; until test -e may-end; do sleep 0.02; done; echo awake'"]);
    world.workflow(json!({"start": [{"cmd": 1, "timeout": 600}, {"msg": 1}], "budget": {"minutes": 60}}));
    let log = std::fs::File::create(world.project.join("log")).unwrap();
    let mut run = world.command(&["run", "1"]).stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn().unwrap();

    // The file has a byte for each hour that the machine has slept.
    for (sign, hours, release) in [("begun", "12", "may-end"), ("called", "1234", "call-may-end")] {
        wait_until(sign, || world.project.join(sign).exists());
        world.write_home("hours", hours);
        world.write(release, "");
    }
    wait_until("the wait", || world.read("log").contains("tries again in 50m"));
    world.write_home("hours", "123456");
    wait_until("the run's end", || run.try_wait().unwrap().is_some());
    assert!(run.wait().unwrap().success(), "{}", world.read("log"));
    assert_eq!(world.requests()[1].tool_results(), ["ended by itself\n"]);
}
