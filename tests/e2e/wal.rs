//! Recording a conversation, and replaying it.

use serde_json::{Value, json};

use crate::fixtures::{echo, pid_in};
use crate::harness::{Gate, Tui, World, is_running, wait_until};

const TRICKY: &str = "Two paragraphs:\n\n- ! echo injected >> log\n# not a comment\n  - nested ${x}";

fn shell(world: &World, tui: &Tui, line: &str) {
    let ended = || world.session_entries().iter().filter(|entry| entry["message"]["role"] == "bashExecution").count();
    let before = ended();
    tui.submit(line);
    wait_until(line, || ended() > before);
}

/// Each message of the last request, with a command's output cut down to its first word.
fn last_context(world: &World) -> Vec<String> {
    let mark = |text: &String| {
        ["OUT1", "OUT2"].into_iter().find(|mark| text.contains(mark)).map_or(text.clone(), str::to_owned)
    };
    world.requests().pop().unwrap().user_texts().iter().map(mark).collect()
}

#[test]
fn a_recording_replays_with_the_same_prompts_and_each_command_once() {
    let world = World::new(echo);
    world.pi_setting("compaction", json!({"keepRecentTokens": 1}));
    let tui = world.enter("/wal save");
    tui.wait_words("no prompt and no !command yet");
    tui.says("first", "Answer to first.");
    shell(&world, &tui, "!echo one >> log; echo OUT$((1)); exit 3");
    shell(&world, &tui, "!!echo secret >> log");
    tui.says("drop me", "Answer to drop me.");
    tui.says("/compact", "Compacted");
    tui.submit("/quit");
    tui.wait_exit();
    let tui = world.open(&["-c"]);
    tui.says(TRICKY, "Answer to Two para");
    tui.says("/wal preview", "4 of 4 steps");
    tui.press("jj s~/my scripts/it's.wal\r", "Saved 3 steps");
    tui.press("s~/my scripts/it's.wal\r", "exists already");
    tui.press("nq\x1c/wal save\r", "Saved 4 steps");
    let default = std::fs::read_dir(world.project.join("tmp/wal")).unwrap().next().unwrap().unwrap().path();
    assert_eq!(world.run(&["wal", "export"]).out, std::fs::read_to_string(&default).unwrap());
    assert_eq!(world.run(&["wal", "export", "-o", default.to_str().unwrap()]).code, 1);

    world.write("log", "");
    tui.says("/new", "New session");
    tui.says("/wal run \"~/my scripts/it's.wal\"", "$ echo one >> log");
    tui.press("ymy draft", "2 done, 1 allowed to fail");
    assert_eq!(
        (last_context(&world), &*world.read("log")),
        (["first", "OUT1", TRICKY].map(String::from).to_vec(), "one\n")
    );
    tui.press("\r", "Answer to my draft.");

    // It asks no more, until the steps change.
    tui.submit("/wal run ~/my scripts/it's.wal");
    wait_until("the second replay", || world.read("log") == "one\none\n");
    tui.wait_for("✓ Succeeded");
    world.write_home("my scripts/it's.wal", "- ! echo \x1b]0;hidden; rm x\n");
    tui.says("/wal run ~/my scripts/it's.wal", "$ echo \\u{1b}]0;hidden; rm x");
}

#[test]
fn a_shell_step_waits_for_a_dialog_and_a_cancelled_one_pauses_the_replay() {
    let (world, gate) = crate::fixtures::held_at("one");
    world.write("a.wal", "- one\n- ! test -e go || { echo $$ > waiting; exec sleep 600; }\n- two");
    let tui = world.enter("/wal run --yes a.wal");
    world.wait_requests(1);
    tui.press("\x0c", "scripted-2");
    gate.open();
    tui.wait_for("✓ say 1");
    assert_eq!(world.read("waiting"), "");
    tui.send("\x1b");
    let command = pid_in(&world, "waiting");
    tui.press("\x1b", "Paused: you interrupted pi");
    assert!(!is_running(command));
    world.write("go", "");
    tui.says("/workflow resume", "✓ Succeeded");
    tui.says("/plan", "Plan mode is on");
    tui.says("/wal run --yes a.wal", "Nothing is run while plan mode is on");
}

#[test]
fn with_no_terminal_a_file_needs_consent_and_valid_syntax_on_both_pis() {
    for world in [World::new(echo), World::new(echo).on_oldest_pi()] {
        world.write(
            "a.wal",
            "\u{feff}# header\r\n- ! echo OUT$((1)) | tee -a log; false\r\n- one\r\n- ! echo OUT$((2))\r\n- two",
        );
        world.write("bad.wal", "- ! echo ran >> log\n- @again");
        for (args, told) in [(&["run", "a.wal"][..], "$ echo OUT"), (&["run", "bad.wal", "--yes"], "bad.wal, line 2")] {
            let ran = world.run(args);
            assert!(ran.code == 2 && ran.err.contains(told), "{}", ran.err);
        }
        assert!(world.run(&["run", "a.wal", "--dry-run"]).out.contains("say 4   two"));
        let ran = world.run(&["run", "a.wal", "--yes"]);
        assert!(
            ran.code == 0 && ran.err.contains("sh 1 (replay) allowed to fail: exited with status 1"),
            "{}",
            ran.err
        );
        assert_eq!((last_context(&world).join(","), &*world.read("log")), ("OUT1,one,OUT2,two".to_owned(), "OUT1\n"));
    }
}

#[test]
fn an_import_becomes_a_workflow_that_means_the_same() {
    let world = World::new(echo);
    world.workflow(json!({})).commands(&["git status"]);
    world.write("a.wal", "- two\n- ! git status\n- ! echo OUT$((1)) 'it'; false\n- brand new");
    let tui = world.enter("/wal import a.wal");
    tui.wait_for("[Workflow 2]");
    let stored: Value = serde_json::from_str(&world.read_store("workflow.json")).unwrap();
    let shared = |cmd| json!({"cmd": cmd, "onFail": "continue", "share": true});
    assert_eq!(
        stored["2"],
        json!({"rounds": 2, "start": [{"msg": "2"}, shared("1"), shared("2"), {"msg": "6"}], "loop": [], "finally": []})
    );
    tui.press("R", "✓ Workflow 2 succeeded");
    let context = last_context(&world);
    assert!(context[1].contains("On branch main") && context[2..] == ["OUT1", "brand new"], "{context:?}");
}

/// A WAL file as pi-suite writes it, with these plain steps.
fn script(steps: &[&str]) -> String {
    let lines: Vec<String> = steps.iter().map(|step| format!("- {step}\n")).collect();
    pi_suite::features::wal::write(&[]) + &lines.concat()
}

#[test]
fn skills_and_templates_are_recorded_as_typed_also_from_the_queue() {
    let (world, gate) = crate::fixtures::held_at("Look at one.");
    record_skills_and_templates(&world, &gate);
}

#[test]
fn skills_and_templates_are_recorded_as_typed_on_the_oldest_pi() {
    let (world, gate) = crate::fixtures::held_at("Look at one.");
    record_skills_and_templates(&world.on_oldest_pi(), &gate);
}

fn record_skills_and_templates(world: &World, gate: &Gate) {
    world.write_home(".pi/agent/prompts/look.md", "Look at $1.");
    world.write_home(".pi/agent/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies\n---\nTidy up.");
    let tui = world.open(&[]);
    tui.says("/skill:tidy src", "Answer to <skill");
    tui.submit("/look one");
    world.wait_requests(2);
    // Alt+Enter queues a follow-up. Enter steers, so that message goes first.
    tui.press("/look two\x1b[13;3u", "Follow-up: Look at two.");
    tui.press("/look three\r", "Steering: Look at three.");
    gate.open();
    tui.wait_words("Answer to Look at two.");
    tui.says("Look at one.", "Answer to Look at one.");
    wait_until("the last prompt", || world.prompts().len() == 5);

    let typed = ["/skill:tidy src", "/look one", "/look three", "/look two", "Look at one."];
    tui.says("/wal save a.wal", "Saved 5 steps");
    assert_eq!(world.read("a.wal"), script(&typed));
    assert_eq!(world.run(&["wal", "export"]).out, script(&typed));
    tui.says("/wal preview", "/look three");
    tui.send("q");
    tui.wait_gone("/look three");
    tui.says("/timeline", "/skill:tidy src");
}

/// A session with one prompt, which pi wrote in the folder `cwd`.
fn stored_session(cwd: &std::path::Path, prompt: &str) -> String {
    let header = json!({"type": "session", "version": 3, "id": "s", "cwd": cwd});
    let entry = json!({"type": "message", "id": "a", "parentId": null, "message": {"role": "user", "content": prompt}});
    format!("{header}\n{entry}\n")
}

#[test]
fn export_takes_this_projects_latest_session_from_the_folder_that_pi_uses() {
    let mut world = World::new(echo);
    let project = world.project.canonicalize().unwrap();
    world.write_home("all/1_a.jsonl", stored_session(&project, "older"));
    world.write_home("all/2_b.jsonl", stored_session(&project, "ours"));
    world.write_home("all/3_c.jsonl", stored_session(&project.join("other"), "theirs"));
    world.write_home("all/4_d.jsonl", "{\"type\":\"log\"}\n");
    let older = std::fs::File::open(world.home.join("all/1_a.jsonl")).unwrap();
    older.set_modified(std::time::UNIX_EPOCH).unwrap();
    world.pi_setting("sessionDir", json!("~/all"));
    assert_eq!(world.run(&["wal", "export"]).out, script(&["ours"]));
    assert_eq!(world.run(&["wal", "export", "c"]).out, script(&["theirs"]));

    world.write(".pi/settings.json", r#"{"sessionDir": "kept"}"#);
    assert!(world.run(&["wal", "export"]).err.contains("pi has stored no session for"));
    world.write("kept/5_e.jsonl", stored_session(&project, "local"));
    assert_eq!(world.run(&["wal", "export"]).out, script(&["local"]));

    world.env("PI_CODING_AGENT_SESSION_DIR", "~/all");
    assert_eq!(world.run(&["wal", "export"]).out, script(&["ours"]));
}

#[test]
fn export_reads_a_version_1_session_as_one_branch() {
    let world = World::new(echo);
    for header in [json!({"type": "session", "id": "s"}), json!({"type": "session", "id": "s", "version": 1})] {
        let lines = [
            header,
            json!({"type": "message", "message": {"role": "user", "content": "one"}}),
            json!({"type": "message", "message": {"role": "hookMessage", "content": "not typed"}}),
            json!({"type": "compaction", "summary": "short", "firstKeptEntryIndex": 1}),
            json!({"type": "message", "message": {"role": "bashExecution", "command": "ls"}}),
            json!({"type": "message", "message": {"role": "user", "content": [{"type": "text", "text": "two"}]}}),
        ];
        world.write("old.jsonl", lines.map(|line| line.to_string()).join("\n"));
        let ran = world.run(&["wal", "export", "old.jsonl"]);
        assert_eq!((ran.out, ran.err.as_str()), (script(&["one", "! ls", "two"]), ""));
    }
}
