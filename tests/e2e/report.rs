//! The report that a run leaves, and the `notify` program.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::fixtures::{echo, held_at, messages, pid_in};
use crate::harness::{Reply, World, is_running, wait_until};

fn set_notify(world: &World, command_line: Value) {
    world.write_home(".config/pi-suite/settings.json", json!({"notify": command_line}).to_string());
}

fn record_notifications(world: &World) {
    set_notify(world, json!(["sh", "-c", "cat >> ~/notified"]));
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn notifications(world: &World) -> Vec<Value> {
    let text = fs::read_to_string(world.home.join("notified")).unwrap_or_default();
    json_lines(&text[..text.rfind('\n').unwrap_or_default()])
}

fn listed(world: &World) -> Vec<Value> {
    json_lines(&world.run(&["report", "--list", "--json"]).out)
}

#[test]
fn a_failed_run_is_told_once_and_its_report_is_found_from_a_subfolder() {
    let world = World::new(|_| Reply::text("Done.\n```\n<img src=x> @someone"));
    record_notifications(&world);
    assert_eq!(world.run(&["report"]).code, 1);
    world.commands(&["sh -c 'mkdir src; echo new > src/made'", "sh -c 'echo it broke; exit 7'"]);
    world.workflow(json!({"start": [{"msg": 1}, {"cmd": 1}, {"cmd": 2}, {"msg": 2}]}));
    let ran = world.run(&["run", "1", "--json"]);
    let end = json_lines(&ran.out).pop().unwrap();
    assert_eq!((ran.code, &end["outcome"], &end["project"]), (1, &json!("failed"), &json!(world.project)));
    assert_eq!(end["changedFiles"], json!(["src/made"]));
    assert_eq!(notifications(&world), std::slice::from_ref(&end));

    let report = listed(&world).remove(0);
    assert_eq!((&report["id"], &report["read"]), (&end["id"], &json!(false)));
    assert_eq!(report["stepDetails"][0]["tokens"], end["tokens"]);
    assert_eq!(report["stepDetails"][1]["files"], json!([{"path": "src/made", "added": 1, "removed": 0}]));

    let printed = world.command(&["report", "--full"]).current_dir(world.project.join("src")).output().unwrap();
    let markdown = String::from_utf8(printed.stdout).unwrap();
    for part in [
        "## Workflow 1 failed at cmd 2 (start): exited with status 7\n",
        "`src/made` +1 -0",
        "### Output of step 3, cmd 2 (start)\n\n```text\nit broke\n```",
        "````text\nDone.\n```\n<img src=x> @someone\n````",
    ] {
        assert!(markdown.contains(part), "{part}: {markdown}");
    }
    assert_eq!(listed(&world)[0]["read"], true);
    assert_eq!(world.git(&["status", "--porcelain"]), "?? src/\n");
}

#[test]
fn a_killed_run_has_a_true_report_whose_command_resumes_it() {
    let (world, gate) = held_at("two");
    world.commands(&["touch made"]).workflow(json!({"start": [{"msg": 1}, {"cmd": 1}, {"msg": 2}]}));
    let mut child = world.command(&["run", "1"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    world.wait_requests(2);
    wait_until("the last step", || {
        listed(&world).pop().is_some_and(|live| live["stepDetails"][2]["status"] == "running")
    });
    assert_eq!(listed(&world)[0]["outcome"], "running");
    child.kill().unwrap();
    child.wait().unwrap();

    let killed = json_lines(&world.run(&["report", "--json"]).out).remove(0);
    assert_eq!((&killed["outcome"], &killed["currentStep"]), (&json!("interrupted"), &json!("msg 2 (start)")));
    assert_eq!((&killed["steps"]["done"], &killed["answer"]), (&json!(2), &json!("Answer to one.")));

    gate.open();
    let command = shlex::split(killed["resume"].as_str().unwrap()).unwrap();
    let ran = world.run(&command[1..].iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(ran.code, 0, "{}", ran.err);
    let [resumed] = &listed(&world)[..] else { panic!("a resumed run keeps its one report") };
    assert_eq!((&resumed["id"], &resumed["outcome"]), (&killed["id"], &json!("succeeded")));
    assert_eq!((&resumed["read"], &resumed["resume"]), (&json!(false), &Value::Null));
    assert_eq!(resumed["stepDetails"][1]["files"][0]["path"], "made");
}

#[test]
fn the_morning_after_the_report_is_mentioned_and_shows_a_steps_diff() {
    let world = World::new(echo);
    world.commands(&["sh -c 'echo a fresh line > made'"]).workflow(json!({"start": [{"msg": 1}, {"cmd": 1}]}));
    assert_eq!(world.run(&["run", "1"]).code, 0);

    let tui = world.open(&["-c"]);
    tui.wait_words("Workflow 1 has an unread report (succeeded). /report shows it.");
    tui.press("\x1c", "type to search");
    tui.press("Show the latest run\r", "Workflow 1 succeeded");
    tui.press("j\r", "+a fresh line");
    wait_until("the mark", || listed(&world)[0]["read"] == true);
    drop(tui);

    let tui = world.open(&[]);
    tui.says("/report", "Workflow 1 succeeded");
    tui.press("a", "Answer to one.");
    tui.press("q", "Workflow 1 succeeded");
    tui.press("j\r", "+a fresh line");
    assert!(!tui.screen().contains("unread report"));
}

#[test]
fn in_the_terminal_a_pause_and_an_end_are_each_told_even_to_a_notify_that_fails() {
    let world = World::new(echo);
    set_notify(&world, json!(["sh", "-c", "cat >> ~/notified; echo no signal; exit 4"]));
    world.workflow(json!({"start": messages([1, 2]), "budget": {"tokens": 1}}));
    let tui = world.enter("/workflow");
    tui.wait_words("The notify program of settings.json exited with status 4. no signal");
    tui.says("/workflow resume", "Workflow 1 succeeded");
    tui.submit("/quit");
    tui.wait_exit();
    let outcomes: Vec<Value> = notifications(&world).iter().map(|event| event["outcome"].clone()).collect();
    assert_eq!(outcomes, ["paused", "succeeded"]);
}

#[test]
fn a_notify_that_hangs_is_ended_and_changes_nothing() {
    let world = World::new(echo);
    set_notify(&world, json!(["sh", "-c", "echo $$ > pid; exec sleep 600"]));
    let ran = world.workflow(json!({"start": messages([1])})).run(&["run", "1"]);
    assert_eq!((ran.code, &*ran.out), (0, "Answer to one.\n"));
    assert_eq!(ran.err.matches("The notify program of settings.json was ended after 10 seconds.").count(), 1);
    let notifier = pid_in(&world, "pid");
    wait_until("the notify program's end", || !is_running(notifier));
}

#[test]
fn a_dialog_that_waits_is_told_as_an_alert_before_the_end() {
    let world = World::new(echo);
    record_notifications(&world);
    world.extension("asking", r#"pi.on("turn_start", async (_, ctx) => { await ctx.ui.confirm("Deploy?", ""); });"#);
    let tui = world.workflow(json!({"start": messages([1])})).enter("/workflow");
    wait_until("the alert", || !notifications(&world).is_empty());
    tui.wait_for("Deploy?");
    tui.send("\r");
    wait_until("the end", || notifications(&world).len() > 1);
    let [alert, end] = &notifications(&world)[..] else { panic!("each is told once") };
    assert_eq!((&alert["event"], &alert["outcome"]), (&json!("alert"), &json!("running")));
    assert_eq!(alert["summary"], "Workflow 1 waits for your answer: Deploy?");
    assert_eq!((&end["event"], &end["outcome"]), (&json!("end"), &json!("succeeded")));
}
