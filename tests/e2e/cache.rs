//! The provider's prompt cache holds, and the model still learns the state that moves.

use serde_json::{Value, json};

use crate::checklist::planner;
use crate::fixtures::{echo, messages};
use crate::harness::{Reply, Request, World};

/// Asserts that each request has the tools of the one before it, and begins with all its messages.
#[track_caller]
fn assert_each_extends_the_last(requests: &[Request]) {
    assert!(requests.len() > 1);
    for (index, pair) in requests.windows(2).enumerate() {
        let [earlier, later] = [&pair[0].json, &pair[1].json];
        assert_eq!(earlier["tools"].to_string(), later["tools"].to_string(), "the tools after request {index}");
        assert_eq!(pair[0].system(), pair[1].system(), "the system prompt after request {index}");
        for (place, message) in earlier["messages"].as_array().unwrap().iter().enumerate() {
            let again = &later["messages"][place];
            assert_eq!(message.to_string(), again.to_string(), "message {place} after request {index}");
        }
    }
}

fn last_request(world: &World) -> Request {
    world.requests().pop().unwrap()
}

#[test]
fn requests_only_grow_through_checklist_updates_a_hand_edit_and_rewinds_of_files() {
    let world = World::new(|request| match (&*request.last_user(), request.replies_so_far()) {
        ("write" | "rewrite", 0) => Reply::tool("write", json!({"path": "made.txt", "content": "made\n"})),
        _ => planner(request),
    });
    let tui = world.enter("one");
    tui.wait_for("Answer to one.");
    tui.says("two", "Answer to two.");
    assert_eq!(last_request(&world).briefings(), [""; 0], "the tools' results have told everything");

    tui.says("/checklist add My own", "Add a task");
    tui.press("\r", "Checklist 1/3");
    tui.says("write", "Answer to write.");
    let briefing = last_request(&world).briefing().unwrap();
    assert!(briefing.contains("The user added") && briefing.contains("1/3 done"), "{briefing}");

    // The second rewind has the same words as the first, and is news all the same.
    for prompt in ["rewrite", "next"] {
        tui.says("/rewind", "y both");
        tui.send("f");
        tui.wait_until("the rewind", |screen| {
            let since_answer = screen.rsplit("Answer to").next().unwrap_or_default();
            since_answer.contains("Rewound.")
        });
        tui.says(prompt, &format!("Answer to {prompt}."));
        let briefing = last_request(&world).briefing().unwrap();
        assert!(briefing.contains("rewound the project's files") && !briefing.contains("Checklist"), "{briefing}");
    }

    tui.says("/reload", "Reloaded");
    tui.says("last", "Answer to last.");
    assert_eq!(last_request(&world).briefing(), None);
    assert!(!tui.screen().contains("<pi-suite>"));
    assert_each_extends_the_last(&world.requests());

    let exported = world.run(&["wal", "export"]);
    assert!(exported.out.contains("rewrite") && !exported.out.contains("<pi-suite>"), "{}", exported.out);
}

#[test]
fn a_tree_step_is_followed_by_the_current_list_and_the_summary_has_the_cached_share() {
    let world = World::new(|request| planner(request).cached(75));
    world.workflow(json!({"rounds": 1, "start": messages([5, 1, 2]), "loop": [{"tree": 5}, {"msg": 4}, {"msg": 5}]}));
    let ran = world.run(&["run", "1", "--json"]);
    assert_eq!(ran.code, 0, "{}", ran.err);
    let briefings = last_request(&world).briefings();
    assert!(briefings.len() == 1 && briefings[0].contains("q1q [done]"), "{briefings:?}");

    let end: Value = serde_json::from_str(ran.out.lines().last().unwrap()).unwrap();
    assert!((end["cachedShare"].as_f64().unwrap() - 0.75).abs() < 0.01, "{end}");
    assert!(ran.out.contains("75% of input cached"), "{}", ran.out);
}

/// A world whose compactions keep next to nothing, and whose summary says nothing of the checklist.
fn forgetful(script: fn(&Request) -> Reply) -> World {
    let world = World::new(
        move |request| if request.tool_names().is_empty() { Reply::text("A summary.") } else { script(request) },
    );
    world.pi_setting("compaction", json!({"keepRecentTokens": 1}));
    world
}

#[test]
fn the_list_is_told_once_after_a_compaction() {
    let world = forgetful(planner);
    let tui = world.enter("one");
    tui.wait_for("Answer to one.");
    tui.says("/compact", "Compacted");
    tui.says("next", "Answer to next.");
    assert!(last_request(&world).briefing().unwrap().contains("q1q [planned, ready]"));
    tui.says("last", "Answer to last.");
    assert_eq!(last_request(&world).briefings().len(), 1);
}

#[test]
fn the_list_is_told_after_a_compaction_in_mid_turn_on_both_pis() {
    fn is_compacted(request: &Request) -> bool {
        request.user_texts().iter().any(|text| text.contains("A summary."))
    }
    fn overflowing(request: &Request) -> Reply {
        match &*request.last_user() {
            _ if is_compacted(request) => Reply::text("Done."),
            "next" => Reply::error(400, "Your input exceeds the context window of this model"),
            _ => planner(request),
        }
    }
    fn long_winded(request: &Request) -> Reply {
        match &*request.last_user() {
            _ if is_compacted(request) => Reply::text("Done."),
            "next" => Reply::text("word ".repeat(160_000)).and_tool("read", json!({"path": "README.md"})),
            _ => planner(request),
        }
    }
    for world in [forgetful(overflowing), forgetful(long_winded), forgetful(overflowing).on_oldest_pi()] {
        let ran = world.run(&["tui", "-p", "one", "next"]);
        assert_eq!((ran.code, ran.out.trim()), (0, "Done."), "{}", ran.err);
        let mut requests = world.requests();
        requests.retain(|request| is_compacted(request) && !request.tool_names().is_empty());
        assert_eq!(requests.len(), 1, "the briefing gets no answer of its own");
        assert!(requests[0].briefing().unwrap().contains("q1q [planned, ready]"));
    }
}

#[test]
fn a_turn_that_an_extension_starts_keeps_the_system_prompt_on_both_pis() {
    let script = |request: &Request| match (&*request.last_user(), request.replies_so_far()) {
        ("nudge", 0) => Reply::tool("checklist_read", json!({})),
        _ => echo(request),
    };
    for world in [World::new(script), World::new(script).on_oldest_pi()] {
        let nudge =
            r#"pi.sendMessage({ customType: "nudge", content: "nudge", display: true }, { triggerTurn: true })"#;
        world.extension("nudge", &format!(r#"pi.registerCommand("nudge", {{ handler: async () => {nudge} }});"#));
        let tui = world.enter("first");
        tui.wait_for("Answer to first.");
        tui.says("/nudge", "Answer to nudge.");
        tui.says("last", "Answer to last.");
        assert_each_extends_the_last(&world.requests());
    }
}

#[test]
fn requests_only_grow_through_a_plans_ticks_and_its_end_and_a_compaction_keeps_the_open_steps() {
    let world = forgetful(|request| match (&*request.last_user(), request.replies_so_far()) {
        ("plan", 0) => Reply::tool("revdiff_submit_plan", json!({"filePath": "PLAN.md"})),
        ("tick", 0) => Reply::tool("revdiff_mark_done", json!({"index": 0})),
        ("say", 0) => Reply::text("[DONE:1] Answer to say."),
        ("finish", 0) => Reply::tool("revdiff_mark_done", json!({"index": 2})),
        _ => echo(request),
    });
    world.write("PLAN.md", "# Export\n\n- [ ] Read rows\n- [ ] Write rows\n- [ ] Document it\n");
    let tui = world.open(&["--revdiff-plan", "plan"]);
    tui.wait_for("┏ Review · Export");
    tui.press("A", "Approve the plan");
    tui.press("y", "Answer to plan.");

    // The approval is a change of mode, so the comparison starts with the first prompt after it.
    let approved = world.requests().len();
    tui.says("tick", "Answer to tick.");
    tui.says("say", "Answer to say.");
    assert_eq!(last_request(&world).briefings(), [""; 0], "the tools' results have told everything");
    tui.wait_for("Plan 2/3");
    tui.says("next", "Answer to next.");
    let briefing = last_request(&world).briefing().unwrap();
    assert!(briefing.contains("2. Document it") && !briefing.contains("Write rows"), "{briefing}");
    assert_each_extends_the_last(&world.requests()[approved..]);

    tui.says("/compact", "Compacted");
    let compacted = world.requests().len();
    tui.says("finish", "Answer to finish.");
    assert!(last_request(&world).briefing().unwrap().contains("2. Document it"));
    tui.says("last", "Answer to last.");
    assert_each_extends_the_last(&world.requests()[compacted..]);
}
