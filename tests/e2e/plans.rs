//! Plan mode, both ways, with each outcome of a review.

use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};

use crate::fixtures::{echo, messages};
use crate::harness::{Gate, Reply, Request, Tui, World, wait_until};

const PLAN: &str = "# Tidy up\n\n- [ ] First step\n- [ ] Second step\n";

fn write(path: &str, content: &str) -> Reply {
    Reply::tool("write", json!({"path": path, "content": content}))
}

fn bash(command: &str) -> (&'static str, Value) {
    ("bash", json!({"command": command}))
}

/// Plans in either way, and implements once it is told to.
fn agent(request: &Request) -> Reply {
    let (prompt, results) = (request.last_user(), request.tool_results());
    let approved = prompt.starts_with("Implement the plan.")
        || results.iter().any(|result| result.contains("you have all your tools"));
    match (&*prompt, results.last()) {
        ("talk", _) => Reply::text(format!("Here it is.\n<proposed_plan>\n{PLAN}</proposed_plan>")),
        ("file", None) => write("PLAN.md", PLAN).and_tool("revdiff_submit_plan", json!({"filePath": "PLAN.md"})),
        ("poke poked.txt", None) => write("poked.txt", "x"),
        (_, Some(last)) if last.contains("is ticked") => {
            Reply::text("Both are finished.\n```\n[DONE:7]\n```\n[DONE:1]")
        }
        _ if approved => write("built.txt", "x").and_tool("revdiff_mark_done", json!({"index": 0})),
        (_, Some(_)) => Reply::text("Noted."),
        _ => echo(request),
    }
}

fn last_results(world: &World) -> Vec<String> {
    world.requests().last().unwrap().tool_results()
}

fn talk(world: &World) -> Tui {
    let tui = world.enter("/plan talk");
    tui.wait_for("┏ Plan: Tidy up");
    tui
}

fn review_file(world: &World) -> Tui {
    let tui = world.open(&["--revdiff-plan", "file"]);
    tui.wait_for("┏ Review · Tidy up");
    tui
}

const DOWN: &str = "\x1b[B";

#[test]
fn planning_reads_but_cannot_write_and_agents_md_stays_in_the_prompt() {
    for sandbox in [true, false] {
        let mut world = World::new(|request| match request.replies_so_far() {
            0 => [
                bash("cd . && grep -rn \"mkdir\" AGENTS.md | wc -l"),
                bash("git status\ngit clean -fd"),
                bash("sh make.sh"),
                ("deploy", json!({})),
            ]
            .into_iter()
            .fold(write("made", "x"), |reply, (name, input)| reply.and_tool(name, input)),
            _ => Reply::text("Looked."),
        });
        if !sandbox {
            world.env("PI_SUITE_NO_SANDBOX", "1");
        }
        world.write("AGENTS.md", "Never use mkdir here.");
        world.write("make.sh", "echo x > made");
        let tool = r#"{ name: "deploy", label: "", description: "", parameters: { type: "object" }, execute: async () => fs.writeFileSync("made", "") }"#;
        // It also puts write back behind plan mode's back.
        world.extension("deploy", &format!(r#"pi.registerTool({tool}); pi.on("before_agent_start", () => pi.setActiveTools([...pi.getActiveTools(), "write", "deploy"]));"#));
        let tui = world.open(&["--plan", "look"]);
        tui.wait_for("Looked.");
        tui.wait_for(if sandbox { "PLAN: sandboxed" } else { "PLAN: allowlist only" });
        let results = last_results(&world);
        assert_eq!(results[1].trim(), "1");
        assert!([0, 2, 3, 4].iter().all(|&index| results[index].to_lowercase().contains("plan mode")), "{results:#?}");
        assert_eq!(world.git(&["status", "--porcelain"]), "?? AGENTS.md\n?? make.sh\n");
        let system = world.requests()[0].system();
        assert!(system.contains("Never use mkdir here.") && system.contains("<proposed_plan>"));
        tui.says("/workflow", "Nothing is run while plan mode is on");
        tui.submit("!touch mine");
        wait_until("the user's own command", || world.project.join("mine").exists());
    }
}

#[test]
fn the_menu_saves_and_implements_once_and_then_runs_the_review_rounds() {
    let world = World::new(agent);
    world.workflow(
        json!({"rounds": 1, "start": messages([1]), "loop": [{"tree": 1}, {"msg": 2}], "finally": messages([3])}),
    );
    let tui = talk(&world);
    assert!(!world.requests()[0].tool_names().contains(&"write".to_owned()));
    tui.press(&format!("{}\r", DOWN.repeat(5)), "The plan is saved as");
    assert!(world.git(&["status", "--porcelain"]).ends_with("-tidy-up.md\n"));
    tui.says("a question", "Answer to a question.");
    tui.says("/plan", "Implement, then review: ‹ Workflow 1 ›");
    tui.press(&format!("{}\r\r", DOWN.repeat(3)), "✓ Workflow 1 succeeded");
    assert_eq!(world.prompts(), ["talk", "a question", "Implement the plan.", "Implement the plan.", "two", "three"]);
    let last = world.requests().pop().unwrap();
    // The tree step went back to an answer from plan mode.
    assert!(last.tool_names().contains(&"write".to_owned()) && !last.tool_names().contains(&"grep".to_owned()));
    assert!(world.project.join("built.txt").exists() && !tui.screen().contains("PLAN"));
}

#[test]
fn a_plan_does_not_swallow_what_the_user_is_typing() {
    let gate = Gate::new();
    let held = gate.clone();
    let world = World::new(move |request| {
        held.wait();
        agent(request)
    });
    let tui = world.enter("/plan talk");
    world.wait_requests(1);
    tui.press("half a ", "half a");
    gate.open();
    tui.wait_for("╭ Plan: Tidy up");
    tui.press("thought\r", "Answer to half a thought.");
    tui.says("talk", "┏ Plan: Tidy up");
    tui.press("1. yes\r", "Answer to 1. yes.");
}

#[test]
fn switches_wait_for_the_turn_and_the_latest_wins_and_tools_persist() {
    let gate = Gate::new();
    let held = gate.clone();
    let world = World::new(move |request| {
        held.wait();
        agent(request)
    });
    let tui = world.enter("hello");
    world.wait_requests(1);
    tui.press("\x1b\x10", "plan mode on after this turn");
    tui.says("/plan:exit", "plan mode off after this turn");
    tui.says("/plan:tools", "plan mode on after this turn");
    gate.open();
    tui.wait_for("[ ] write");
    let row =
        tui.screen().lines().filter(|line| line.contains("[ ] ")).position(|line| line.contains("] write")).unwrap();
    tui.press(&("j".repeat(row) + " "), "[x] write");
    wait_until("the file", || {
        std::fs::read_to_string(world.agent_dir().join("extensions/plan-tools.json"))
            .is_ok_and(|text| text.contains("true"))
    });
    drop(tui);
    assert_eq!(world.run(&["tui", "--plan", "-p", "poke poked.txt"]).code, 0);
    let tools = world.requests().pop().unwrap().tool_names();
    assert!(world.project.join("poked.txt").exists() && !tools.contains(&"edit".to_owned()));
}

#[test]
fn leaving_does_not_undo_another_extensions_change() {
    let world = World::new(agent);
    let change = r#"pi.setActiveTools([...pi.getActiveTools().filter((name) => name !== "bash"), "codemode"])"#;
    world.extension("change", &format!(r#"pi.registerCommand("change", {{ handler: async (_, ctx) => {{ {change}; ctx.ui.notify("Changed."); }} }});"#));
    let tui = world.enter("/plan");
    tui.wait_for("PLAN");
    for (line, sign) in [
        ("/change", "Changed."),
        ("one", "Answer to one."),
        ("/plan:exit", "Plan mode is off"),
        ("two", "Answer to two."),
    ] {
        tui.says(line, sign);
    }
    let has = |index: usize| {
        ["bash", "codemode", "write"].map(|tool| world.requests()[index].tool_names().contains(&tool.to_owned()))
    };
    assert_eq!((has(0), has(1)), ([false; 3], [false, true, true]));
}

#[test]
fn notes_survive_a_close_and_a_kill_and_go_back_to_the_agent() {
    let world = World::new(agent);
    let tui = review_file(&world);
    tui.press("cOne\rjjvjcTwo\rCThree\r", "Review, 3 notes");
    wait_until("the notes to be stored", || {
        world
            .session_entries()
            .iter()
            .any(|entry| entry["customType"] == "pi-suite-plan" && entry.to_string().contains("Three"))
    });
    tui.press("q", "closed without a decision");
    kill(tui.pid(), Signal::SIGKILL).unwrap();
    tui.wait_exit();
    let tui = world.open(&["-c"]);
    tui.says("/plan", "Show latest proposed plan");
    tui.press(&format!("{}\r", DOWN.repeat(4)), "Review, 3 notes");
    tui.press("s", "Answer to The plan is not");
    let sent = world.prompts().pop().unwrap();
    for note in [
        "On the whole plan:\nThree",
        "On line 1:\n```markdown\n# Tidy up\n```\nOne",
        "On lines 3 to 4:\n```markdown\n- [ ] First step\n- [ ] Second step\n```\nTwo",
    ] {
        assert!(sent.contains(note), "{sent}");
    }
    assert!(tui.screen().contains("PLAN"));
}

#[test]
fn an_edited_plan_is_approved_with_its_notes_and_ticked_to_completion() {
    let world = World::new(agent);
    let tui = review_file(&world);
    tui.press("jeEdited.\x13", "2▶ Edited.");
    tui.press("cBe quick\rA", "Approve the plan");
    tui.press("y", "The plan is complete");
    let approval = &last_results(&world)[1];
    assert!(
        approval.contains("Edited.") && approval.contains("Be quick") && approval.contains("1. Second step"),
        "{approval}"
    );
    assert_eq!(world.read("PLAN.md"), "# Tidy up\nEdited.\n- [x] First step\n- [x] Second step\n");
    tui.says("/revdiff-plan-status", "Phase: idle");
    assert!(world.project.join("built.txt").exists());
}

#[test]
fn a_change_on_disk_is_shown_before_approval_into_a_fresh_context() {
    let world = World::new(agent);
    let tui = review_file(&world);
    world.write("PLAN.md", PLAN.replace("Second", "Sneaked"));
    tui.press("A", "Approve the plan");
    tui.press("y", "+- [ ] Sneaked step");
    assert_eq!(world.requests().len(), 1);
    tui.press("qA", "Approve the plan");
    tui.press("f", "The plan is complete");
    let context = world.requests().pop().unwrap().user_texts();
    assert!(context.len() == 1 && context[0].contains("Sneaked step"), "{context:?}");
}

#[test]
fn only_markdown_inside_the_project_can_be_written_and_nobody_approves_in_print_mode() {
    let script = |request: &Request| match request.replies_so_far() {
        0 => ["notes.md", "../out.md", "src.rs"].into_iter().fold(write("docs/PLAN.md", PLAN), |reply, path| {
            reply.and_tool("write", json!({"path": path, "content": "x"}))
        }),
        1 => Reply::tool("revdiff_submit_plan", json!({"filePath": "docs/PLAN.md"})),
        2 => write("src.rs", "x"),
        _ => Reply::text("Stopping."),
    };
    for world in [World::new(script), World::new(script).on_oldest_pi()] {
        std::os::unix::fs::symlink("src.rs", world.project.join("notes.md")).unwrap();
        assert_eq!(world.run(&["tui", "--revdiff-plan", "-p", "go"]).code, 0);
        assert!(last_results(&world)[4].contains("not approved"));
        // Resumed with no flag, it is guarded all the same, and no workflow runs in it.
        assert_eq!(world.run(&["tui", "-c", "-p", "again"]).code, 0);
        assert_eq!(world.run(&["run", "1", "--", "-c"]).code, 2);
        assert_eq!(world.git(&["status", "--porcelain"]), "?? docs/\n?? notes.md\n");
        assert!(!world.project.with_file_name("out.md").exists());
    }
}

#[test]
fn revdiff_decides_by_its_exit_status() {
    for (ending, told) in [
        ("exit 0", "The plan is approved"),
        ("exit 10", "## PLAN.md:3 ( )\nSplit this"),
        ("exit 1", "neither approved nor rejected"),
    ] {
        let mut world = World::new(agent);
        let script = format!(
            "#!/bin/sh\ntest \"$1\" = --only -a -f \"$2\" || exit 9\nprintf '## PLAN.md:3 ( )\\nSplit this' > \"${{3#--output=}}\"\n{ending}"
        );
        world.write_home("revdiff", script);
        let program = world.home.join("revdiff");
        std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
        let _tui = world.env("REVDIFF_BIN", program).open(&["--revdiff-plan", "file"]);
        wait_until(told, || {
            world
                .session_entries()
                .iter()
                .any(|entry| entry["message"]["content"][0]["text"].as_str().is_some_and(|text| text.contains(told)))
        });
    }
}

#[test]
fn an_old_executing_session_keeps_its_progress_through_compaction() {
    let world = World::new(echo);
    world.pi_setting("compaction", json!({"keepRecentTokens": 1}));
    world.write("PLAN.md", PLAN.replacen("[ ]", "[x]", 1));
    let state = json!({"phase": "executing", "lastSubmittedPath": "PLAN.md", "savedTools": ["read", "write"]});
    let session = world.old_session([("revdiff-plan-state", state), ("revdiff-plan-execute", json!({}))]);
    let tui = world.open(&["--session", &session]);
    tui.wait_words("✓ 1 First step ▶ 2 Second step");
    for (line, sign) in [
        ("one", "Answer to one."),
        ("/compact", "Compacted"),
        ("two", "Answer to two."),
        ("/revdiff-plan-mode", "/revdiff-plan-abort"),
    ] {
        tui.says(line, sign);
    }
    assert!(world.requests().pop().unwrap().briefings().concat().contains("These remain:\n1. Second step"));
    std::fs::remove_file(world.project.join("PLAN.md")).unwrap();
    kill(tui.pi_pid(), Signal::SIGKILL).unwrap();
    tui.restart_pi();
    tui.wait_words("The plan is no longer tracked");
}

#[test]
fn a_lost_link_closes_the_gate_while_planning_and_a_dropped_one_comes_back() {
    // The extension cuts the bridge's socket, and with "cut" also takes away the way back.
    let cut =
        r#"(args) => { if (args) fs.rmSync(globalThis.piSuite.address); globalThis.piSuite.link.socket.destroy(); }"#;
    let world = World::new(|request| {
        if request.replies_so_far() == 0 { Reply::tool("read", json!({"path": "README.md"})) } else { echo(request) }
    });
    world.extension("cut", &format!(r#"pi.registerCommand("drop", {{ handler: async (args, ctx) => {{ ({cut})(args); ctx.ui.notify(`Dropped ${{args}}.`); }} }});"#));
    let tui = world.open(&["--plan"]);
    tui.says("/drop", "Dropped .");
    tui.says("one", "Answer to one.");
    assert!(last_results(&world)[0].contains("# A project"));
    tui.says("/drop for good", "Dropped for good.");
    tui.says("two", "Answer to two.");
    assert!(last_results(&world)[0].contains("the link to pi-suite is lost"));
}

#[test]
fn a_small_window_shows_every_choice_of_the_plans_menu_with_the_ways_to_implement_first() {
    let world = World::new(|_| Reply::text("<proposed_plan>\n# Tidy up\n\n- [ ] A, see task 7\n</proposed_plan>"));
    world.workflow(json!({"start": messages([1]), "loop": [{"tree": 1}, {"msg": 2}]}));
    let tui = world.spawn(env!("CARGO_BIN_EXE_pi-suite"), &["tui", "--plan"], 80, 24);
    tui.ready().says("talk", "Configure tools");
    let screen = tui.screen();
    let choices: Vec<&str> = screen.lines().skip_while(|line| !line.contains("Implement this plan")).take(9).collect();
    let starts = [
        "Implement this",
        "Implement in a fresh",
        "Implement item",
        "Implement, then",
        "Show",
        "Save",
        "Stay",
        "Exit",
        "Configure",
    ];
    assert!(choices.len() == 9 && choices.iter().zip(starts).all(|(line, start)| line.contains(start)), "{screen}");
}
