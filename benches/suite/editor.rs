//! The workflow editor with large stores, beside the same editor with the default ones.

use std::time::Duration;

use serde_json::json;

use crate::fixtures::{echo, messages};
use crate::harness::World;
use crate::probe::{PAINTED, Probe, percentile};

pub fn large_stores() {
    let sentence =
        |n: usize| format!("Message {n} asks for a careful look at one more part of the code, and says why. ");
    let cases = [
        ("15 messages", (0..15).map(sentence).collect::<Vec<_>>()),
        ("5,000 messages", (0..5000).map(|n| sentence(n).repeat(4)).collect()),
        ("one message of 1 MB", vec![(0..13_500).map(sentence).collect(), sentence(0)]),
    ];
    for (name, texts) in cases {
        let world = World::new(echo);
        world.workflow(json!({"start": messages([1, 2])}));
        world.numbered("messages.json", &texts.iter().map(String::as_str).collect::<Vec<_>>());
        let probe = Probe::start(&world.command(&["tui"]));
        probe.wait_for("π");
        probe.time("\x1c/workflow-edit\r", "rounds");
        let measure = |keys: &[&str]| {
            let time = |key: &&str| {
                probe.settle(Duration::from_millis(20));
                probe.time(key, PAINTED)
            };
            let times: Vec<_> = keys.iter().cycle().take(60).map(time).collect();
            format!("{:.1} ms (worst {:.1})", percentile(&times, 50), percentile(&times, 100))
        };
        probe.send("\t");
        let moving = measure(&["j", "k"]);
        let opening = measure(&["e", "\x1b[27u"]);
        probe.send("e");
        let typing = measure(&["x", "\x7f"]);
        probe.send("\x1b[27u/");
        let searching = measure(&["c", "o", "d", "\x7f", "\x7f", "\x7f"]);
        println!("{name}: move {moving}, open {opening}, type {typing}, search {searching}");
    }
}
