//! `/reload` while a message is on its way into pi. pi allows that, because no turn is running yet.

use serde_json::json;

use crate::fixtures::{echo, messages};
use crate::harness::{Reply, Tui, World, wait_until};

/// The message goes on while pi is still loading this extension, which takes a second.
const DURING_THE_RELOAD: &str = "release(); return new Promise((loaded) => setTimeout(loaded, 1000));";
/// The message goes on a second after the reload has ended.
const AFTER_THE_RELOAD: &str = "pi.on('session_start', () => { setTimeout(release, 1000); });";

/// A world with an extension that holds the first message back until a reload, and then runs `on_reload`.
fn world_that_holds_a_message(on_reload: &str) -> World {
    let world = World::new(|request| {
        if request.last_user() == "one" && request.replies_so_far() == 0 {
            return Reply::tool("bash", json!({"command": "echo ran >> log"}));
        }
        echo(request)
    });
    let code = format!(
        "const release = globalThis.release;
         if (release) {{ {on_reload} return; }}
         pi.on('input', () => new Promise((go) => {{ globalThis.release = go; fs.writeFileSync('held', 'yes'); }}));"
    );
    world.extension("slow", &code);
    world
}

fn reload_once_held(world: &World, tui: &Tui) {
    wait_until("the held message", || world.read("held") == "yes");
    tui.submit("/reload");
}

#[test]
fn a_step_that_meets_a_reload_is_sent_once_and_its_tools_work() {
    for on_reload in [DURING_THE_RELOAD, AFTER_THE_RELOAD] {
        let world = world_that_holds_a_message(on_reload);
        world.workflow(json!({"start": messages([1]), "rounds": 1, "loop": [{"tree": 1}, {"msg": 2}]}));
        let tui = world.enter("/workflow");
        reload_once_held(&world, &tui);
        tui.wait_for("✓ Succeeded");
        assert_eq!(world.read("log"), "ran\n", "{:?}", world.requests()[1].tool_results());
        assert_eq!(world.contexts(), ["one", "one", "one,two"], "{on_reload}");
    }
}

#[test]
fn a_planning_turn_that_meets_a_reload_is_still_guided_and_guarded() {
    let new_world = || world_that_holds_a_message(DURING_THE_RELOAD);
    for world in [new_world(), new_world().on_oldest_pi()] {
        let tui = world.open(&["--plan"]);
        tui.submit("one");
        reload_once_held(&world, &tui);
        let requests = world.wait_requests(2);
        assert!(requests[0].system().contains("<proposed_plan>"));
        assert!(!requests[0].tool_names().contains(&"write".to_owned()));
        let results = requests[1].tool_results();
        assert!(results[0].starts_with("Plan mode refused this"), "{results:?}");
        assert_eq!(world.read("log"), "");
    }
}
