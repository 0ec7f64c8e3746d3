//! The checklist's tools, pane and state, with the real pi.

use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};

use crate::fixtures::{echo, messages};
use crate::harness::{Gate, Reply, Request, World, wait_until};

/// "one" makes a list, and "two" finishes its first task.
fn planner(request: &Request) -> Reply {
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
    let system = world.requests()[3].json["messages"].to_string();
    for told in ["The user set q1q", "[done] Add parser tests", "My own", "almost every task"] {
        assert!(system.contains(told), "{told}");
    }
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
