//! The checklist's tools, pane and state, with the real pi.

use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};

use crate::fixtures::{echo, messages};
use crate::harness::{Gate, Reply, Request, World, wait_until};

/// "one" makes a list, and "two" finishes its first task.
pub fn planner(request: &Request) -> Reply {
    let tasks = json!([{"title": "Add parser tests"}, {"title": "Update README", "dependsOn": "q1q"}]);
    match (&*request.last_user(), request.replies_so_far()) {
        ("one", 0) => Reply::tool("checklist_create", json!({"tasks": tasks})),
        ("two", 0) => Reply::tool("checklist_update", json!({"updates": [{"id": "q1q", "status": "done"}]})),
        ("three", 0) => Reply::tool("checklist_read", json!({})),
        _ => echo(request),
    }
}

#[test]
fn the_pane_changes_in_mid_turn_and_the_agent_learns_of_the_users_edit() {
    let gates = [Gate::new(), Gate::new()];
    let held = gates.clone();
    let world = World::new(move |request| match (&*request.last_user(), request.replies_so_far()) {
        ("one", 1) => {
            held[0].wait();
            Reply::tool("checklist_update", json!({"updates": [{"id": "4g6", "status": "ongoing"}]}))
                .and_tool("checklist_update", json!({"updates": [{"id": "q1q", "status": "ongoing"}]}))
        }
        ("one", 2) => {
            held[1].wait();
            echo(request)
        }
        _ => planner(request),
    });
    let tui = world.enter("one");
    tui.wait_words("ready q1q Add parser tests blocked 4g6 Update README ← q1q");
    gates[0].open();
    tui.wait_words("ongoing q1q");
    assert!(world.wait_requests(3)[2].tool_results()[1].contains("4g6 is blocked by q1q"));
    tui.wait_for("q1q ongoing · 2 tasks, 0/2 done");
    gates[1].open();
    tui.wait_for("Answer to one.");

    tui.press("\x1c\tdq", "Checklist 1/2");
    tui.says("/checklist settings emoji aggressive", "☑️");
    tui.says("/checklist add My own", "Add a task");
    tui.press("\r", "Checklist 1/3");
    tui.says("next", "Answer to next.");
    let request = &world.requests()[3];
    for told in ["The user set q1q", "[done] Add parser tests", "My own"] {
        assert!(request.briefing().unwrap().contains(told), "{told}");
    }
    assert!(request.system().contains("almost every task"));
    let saved: Value =
        serde_json::from_slice(&std::fs::read(world.agent_dir().join("pi-checklist.json")).unwrap()).unwrap();
    assert_eq!(saved, json!({"v": 1, "iconSet": "emoji", "usage": "aggressive"}));
}

#[test]
fn the_list_follows_the_session() {
    let world = World::new(planner);
    world.pi_setting("compaction", json!({"keepRecentTokens": 1}));
    let back =
        r#"ctx.sessionManager.getBranch().findLast((entry) => entry.message?.content?.[0]?.text === "two").parentId"#;
    world.extension(
        "back",
        &format!(r#"pi.registerCommand("back", {{ handler: (_, ctx) => ctx.navigateTree({back}) }});"#),
    );
    let tui = world.enter("one");
    tui.wait_for("Answer to one.");
    tui.says("two", "Answer to two.");
    tui.says("/back", "Checklist 0/2");
    tui.wait_gone("Answer to two.");
    tui.says("two", "Answer to two.");
    tui.says("/reload", "Reloaded");
    tui.says("/compact", "Compacted");
    kill(tui.pi_pid(), Signal::SIGKILL).unwrap();
    tui.restart_pi();
    tui.says("three", "Answer to three.");
    assert!(world.requests().last().unwrap().tool_results()[0].contains("q1q [done]"));
    tui.submit("/new");
    tui.wait_gone("Checklist");
    tui.says("/resume", "Resume Session");
    tui.wait_for("one");
    tui.press("\r", "Checklist 1/2");
    tui.says("/fork", "Fork from");
    tui.press("\x1b[A\r", "Checklist 0/2");
}

#[test]
fn a_tree_step_carries_the_list_over_with_no_terminal_on_both_pis() {
    for world in [World::new(planner), World::new(planner).on_oldest_pi()] {
        world.workflow(json!({"rounds": 1, "start": messages([5, 1, 2]), "loop": [{"tree": 5}, {"msg": 3}]}));
        assert_eq!(world.run(&["run", "1"]).code, 0);
        assert!(world.requests().last().unwrap().tool_results()[0].contains("q1q [done]"));
        let ran = world.run(&["tui", "-c", "-p", "/checklist add Fix bug #42!", "three"]);
        assert_eq!((ran.code, &*ran.err), (0, "You added nho \"Fix bug #42!\".\n"));
        assert!(world.requests().last().unwrap().tool_results()[0].contains("1/3 done"));
    }
}

#[test]
fn a_session_of_pi_checklist_opens_with_its_last_good_list() {
    let world = World::new(echo);
    let task = json!({"id": "q1q", "title": "Add \u{1b}]0;evil\u{7}parser tests", "status": "ongoing", "dependsOn": [], "createdAt": 1, "updatedAt": 2});
    let snapshots = [
        json!({"v": 1, "checklist": {"tasks": [task], "updatedAt": 2}, "iconSet": "emoji"}),
        json!({"v": 1, "checklist": 5}),
    ];
    let session = world.old_session(snapshots.map(|data| ("pi-checklist", data)));
    world.write_home(".pi/agent/pi-checklist.json", "\u{feff}{\"statusStyle\": \"icon\", \"usage\": \"always\",}\r\n");
    let tui = world.open(&["--session", &session]);
    tui.wait_words("🔄 q1q Add parser tests");
    tui.wait_words("The latest stored checklist is damaged");
    tui.wait_words("\"usage\": unknown variant `always`");
    tui.says("/checklist hide", "F2: menu");
    tui.wait_gone("q1q");
    wait_until("the setting", || {
        std::fs::read_to_string(world.agent_dir().join("pi-checklist.json")).unwrap().contains("hidden")
    });
    assert!(!tui.title().contains("evil"));
}

#[test]
fn tasks_and_updates_may_come_as_strings_of_json_on_both_pis() {
    let script = |request: &Request| match request.replies_so_far() {
        0 => Reply::tool("checklist_create", json!({"tasks": r#"[{"title": "Add parser tests"}]"#})),
        1 => Reply::tool("checklist_update", json!({"updates": r#"[{"id": "q1q", "status": "done"}]"#})),
        2 => Reply::tool("checklist_update", json!({"updates": "[{"})),
        _ => echo(request),
    };
    for world in [World::new(script), World::new(script).on_oldest_pi()] {
        assert_eq!(world.run(&["tui", "-p", "one"]).code, 0);
        let results = world.requests().pop().unwrap().tool_results();
        assert!(results[1].contains("q1q [done]") && results[2].contains("updates"), "{results:?}");
    }
}

#[test]
fn a_task_that_is_added_before_the_first_message_is_kept() {
    let world = World::new(echo);
    let tui = world.open(&[]);
    tui.says("/checklist add My own", "Add a task");
    tui.press("\r", "Checklist 0/1");
    tui.says("first", "Answer to first.");
    assert!(world.requests()[0].briefing().unwrap().contains("[planned, ready] My own"));
    assert!(world.run(&["tui", "-c", "-p", "/checklist"]).err.contains("My own"));
}

#[test]
fn a_task_that_is_added_with_no_message_waits_for_the_next_conversation_alone() {
    let world = World::new(echo);
    assert_eq!(world.run(&["tui", "-p", "/checklist add My own"]).code, 0);
    let ran = world.run(&["tui", "-c", "-p", "first"]);
    assert!(ran.err.contains("1 task that you added earlier"), "{}", ran.err);
    assert!(world.requests()[0].briefing().unwrap().contains("[planned, ready] My own"));
    assert_eq!(world.run(&["tui", "-p", "another"]).code, 0);
    assert_eq!(world.requests()[1].briefing(), None);
}

#[test]
fn the_schemas_are_plain_and_an_empty_optional_field_is_absent() {
    let world = World::new(|request| match request.replies_so_far() {
        0 => {
            let first = json!({"id": "aaa", "title": "First", "notes": "Keep me", "dependsOn": "", "meta": ""});
            let second = json!({"id": "", "title": "Second", "dependsOn": "aaa", "subtasks": ""});
            Reply::tool("checklist_create", json!({"title": "", "mode": "", "tasks": [first, second]}))
        }
        1 => {
            Reply::tool("checklist_update", json!({"updates": [{"id": "aaa", "title": "", "notes": "", "status": ""}]}))
        }
        2 => Reply::tool("checklist_read", json!({"status": "", "includeDone": ""})),
        _ => Reply::text("Listed."),
    });
    world.enter("go").wait_for("Listed.");
    let last = world.requests().pop().unwrap();
    assert!(!last.json["tools"].to_string().contains("anyOf"));
    let results = last.tool_results();
    assert!(results.iter().all(|result| result.contains("Keep me") && result.contains("blocked")), "{results:#?}");
}

#[test]
fn the_user_undoes_their_keys_also_after_the_agent_has_changed_another_task() {
    let world = World::new(|request| match (&*request.last_user(), request.replies_so_far()) {
        ("rename", 0) => Reply::tool("checklist_update", json!({"updates": [{"id": "4g6", "title": "Write docs"}]})),
        _ => planner(request),
    });
    let tui = world.enter("one");
    tui.wait_for("Answer to one.");
    tui.says("/checklist", "u undo");
    tui.press("pu", "There is no change of yours to undo");
    tui.press("d", "Checklist 1/2");
    tui.press("u", "Checklist 0/2");
    tui.press("e twice\r", "Add parser tests twice");
    tui.send("q");
    tui.says("rename", "Answer to rename.");
    tui.says("/checklist", "u undo");
    tui.press("u", "Undone: you had reworded");
    tui.wait_words("ready q1q Add parser tests blocked 4g6 Write docs");

    tui.press("jc", "cancelled 4g6");
    tui.send("q");
    tui.says("/checklist clear", "The checklist is empty");
    tui.says("/checklist", "No tasks yet");
    tui.press("uu", "blocked 4g6");
    tui.send("q");
    tui.says("next", "Answer to next.");
    let told = format!("{:?}", world.requests().last().unwrap());
    assert!(told.contains("The user had cleared the checklist, and has undone that."), "{told}");
}
