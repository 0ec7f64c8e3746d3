//! Every feature in one flow, by following the demo's tour.

use std::fs;

use crate::fixtures::echo;
use crate::harness::World;

#[test]
fn plan_review_checklist_workflow_timeline_rewind_and_wal() {
    let mut world = World::new(echo);
    let tui = world.env("PI_SUITE_DEMO_PACE", "0").open(&["--demo"]);
    let project = fs::read_link(format!("/proc/{}/cwd", tui.pi_pid())).unwrap();
    let read = |file: &str| fs::read_to_string(project.join(file)).unwrap();
    let original = read("tally.sh");

    tui.wait_for("Tour 1/8");
    tui.says("/plan add a count", "Implement this plan");
    tui.wait_for("Tour 2/8");
    tui.press("\x1b[B\x1b[B\x1b[B\x1b[B\r", "approve");
    tui.press("cSkip blank lines\r", "Tour 3/8");
    assert_eq!(read("tally.sh"), original);

    tui.press("A", "Approve the plan");
    tui.press("y", "count is in");
    tui.wait_for("Checklist 4/4");
    tui.wait_for("Tour 5/8");
    tui.says("/workflow", "Tour 6/8");
    assert!(read("tally.sh").contains("sort -n | head"));

    tui.says("/timeline", "Timeline");
    tui.press("gj\r", "+count() {");
    tui.press("q", "Tour 7/8");
    tui.press("r", "y both");
    tui.press("y", "Tour 8/8");
    tui.wait_words("Rewound. 3 files put back.");
    assert_eq!(read("tally.sh"), original);
    tui.wait_gone("Checklist 4/4");

    tui.press("\x1bOQwal save\r", "That is the tour");
    let saved = fs::read_dir(project.join("tmp/wal")).unwrap().next().unwrap().unwrap().path();
    assert!(fs::read_to_string(saved).unwrap().ends_with("\n- add a count\n"));
}
