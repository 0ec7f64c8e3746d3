//! Words that are typed at a panel by mistake answer none of its questions.

use serde_json::json;

use crate::fixtures::{echo, messages};
use crate::harness::{Reply, Tui, World};

/// Esc is taken after every key before it, so `question` going shows that those have been handled.
fn cancel(tui: &Tui, question: &str) {
    tui.wait_for(question);
    tui.send("\x1b");
    tui.wait_gone(question);
}

#[test]
fn typing_neither_rewinds_nor_deletes_and_a_deliberate_answer_works_at_once() {
    let world = World::new(|request| match request.replies_so_far() {
        0 => Reply::tool("bash", json!({"command": "echo new > made.txt"})),
        _ => echo(request),
    });
    let tui = world.workflow(json!({"start": messages([1])})).enter("one");
    tui.wait_for("Answer to one.");

    tui.says("/workflow-edit", "Workflow editor");
    for words in ["dy", "dry run"] {
        tui.send(words);
        cancel(&tui, "Delete workflow 1");
    }
    assert!(world.read_store("workflow.json").contains("start"));
    tui.send("q");
    tui.wait_gone("Workflow editor");

    tui.says("/timeline", "1 file +1 -0");
    tui.send("try again");
    cancel(&tui, "y both");
    // The question comes in the middle of the sentence.
    tui.press("ret", "y both");
    tui.send("ry now");
    cancel(&tui, "y both");
    assert_eq!(world.read("made.txt"), "new\n");

    tui.press("kr", "y both");
    tui.press("y", "Rewound.");
    assert!(!world.project.join("made.txt").exists());
}
