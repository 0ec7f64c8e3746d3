//! The shapes of plans, and the identity of their steps while the file is edited.

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use serde_json::json;

use super::io::{self, PlanFileError, Ticked};
use super::outline::{Doubt, ItemMark, Outline};
use super::*;
use crate::features::WorkflowId;
use crate::pi::session::tests::{Transcript, seeded};

const TASKS: &str = "# Export\n\n## Acceptance criteria\n\n- [ ] It is fast\n\n## Phase 1\n\n### Task 1: Read\n\nUse `csv`.\n\n\
                     - [x] run the tests\n\n### Task 2: Write\n\n#### Step 1\n\n- [x] write it\n- [ ] run the tests\n\n\
                     ## Phase 2\n\n### **Task 3:** Document\n\n1. Say how.\n\n## Notes\n\nNone.\n";

fn step_texts(plan: &str) -> Vec<String> {
    Outline::parse(plan).steps.into_iter().map(|step| step.text).collect()
}

fn approved(text: &str) -> PlanState {
    let mut state = PlanState::default();
    state.submit(Plan { path: None, text: text.into() });
    state.approve(None);
    state
}

fn tick(project: &Path, state: &PlanState, number: usize) -> Result<Ticked, PlanFileError> {
    let steps = Vec::from_iter(state.progress.step_numbered(number).cloned());
    io::tick("PLAN.md", &state.text(), &steps, true, project, project)
}

#[test]
fn each_shape_of_plan_has_its_steps() {
    let shapes: [(&str, &[&str]); 12] = [
        (TASKS, &["run the tests", "write it", "run the tests", "**Task 3:** Document"]),
        ("# P\n## Task 1\n## Task 2\n## Acceptance criteria\n- [ ] fast", &["Task 1", "Task 2"]),
        ("# Task 12: Fix it\n- [ ] a\n- [ ] b", &["a", "b"]),
        ("## Phase 1\n- [ ] T001 a\n  - [ ] b\n## 2. Polish\n- [X] T002 c", &["T001 a", "b", "T002 c"]),
        ("# P\n### Step 1: a\n### Step 2: b", &["Step 1: a", "Step 2: b"]),
        ("# P\n- [ ] a\n- [ ] b\n## Step 1 in detail", &["a", "b"]),
        ("# P\n## Context\n1. old\n## Steps\n1. a\n   1. detail\n2. b\n## Success criteria\n- [ ] fast", &["a", "b"]),
        ("# P\n## 1. a\n1. detail\n## 2. b", &["1. a", "2. b"]),
        ("1) a\n2) b", &["a", "b"]),
        ("# P\n## Acceptance criteria\n- [ ] fast", &["fast"]),
        ("- [2026-01-05] note\n\n```\n- [ ] code\n## Task 1\n```\n<!--\n- [ ] hidden\n-->", &[]),
        ("# P\n## 2026 goals\n## Tasks\nJust do it.", &[]),
    ];
    for (plan, steps) in shapes {
        assert_eq!(step_texts(plan), steps, "{plan}");
    }
}

#[test]
fn a_task_is_one_item_with_all_that_stands_under_it() {
    let items = Outline::parse(TASKS).items;
    let summary: Vec<_> =
        items.iter().map(|item| (&*item.title, item.boxes.len(), item.status == ItemMark::Finished)).collect();
    assert_eq!(summary, [("Task 1: Read", 1, true), ("Task 2: Write", 2, false), ("**Task 3:** Document", 0, false)]);
    assert_eq!(items[0].source, "### Task 1: Read\n\nUse `csv`.\n\n- [x] run the tests");
    assert_eq!(items[2].source, "### **Task 3:** Document\n\n1. Say how.");
}

#[test]
fn without_tasks_each_top_level_box_is_an_item() {
    let items = Outline::parse("- [x] a\n  More.\n  - [ ] nested\n- [x] b\n").items;
    let summary: Vec<_> = items.iter().map(|item| (&*item.source, item.status == ItemMark::Finished)).collect();
    assert_eq!(summary, [("- [x] a\n  More.\n  - [ ] nested", false), ("- [x] b", true)]);
}

#[test]
fn steps_keep_their_ids_however_the_file_is_saved() {
    let ids = |plan: &str| Outline::parse(plan).steps.into_iter().map(|step| step.id).collect::<Vec<_>>();
    for saved in [
        format!("\u{feff}{TASKS}"),
        TASKS.replace('\n', "\r\n"),
        TASKS.replace('\n', " \n"),
        TASKS.replace("- [", "*\t["),
        TASKS.replace("[x]", "[X]"),
        TASKS.replace("# Export", "# Another title"),
        TASKS.trim_end().to_owned(),
    ] {
        assert_eq!(ids(&saved), ids(TASKS), "{saved:?}");
    }
}

#[test]
fn what_may_hide_a_step_is_named_with_its_line() {
    for (plan, warnings) in [
        ("- [ ] a\n\n```md\n```sh\nls\n```\n```\n\n- [ ] b\n", &[(4, Doubt::NestedFence)][..]),
        ("- [ ] a\n\n```\nls\n\n- [ ] b\n", &[(3, Doubt::UnclosedFence)]),
        ("- [ ] a\n\n````md\n```sh\nls\n```\n````\n\n- [ ] b\n  ```\n  ls\n  ```", &[]),
        (TASKS, &[(5, Doubt::BoxOutsideTasks { first: "It is fast".to_owned(), more: 0 })]),
    ] {
        let found: Vec<_> = Outline::parse(plan).warnings.into_iter().map(|it| (it.line, it.doubt)).collect();
        assert_eq!(found, warnings, "{plan}");
    }
}

#[test]
fn a_number_stays_with_its_step_and_equal_steps_are_not_guessed_at() {
    let mut state = approved("- [ ] a\n- [ ] test\n- [ ] test\n");
    state.follow(Plan { path: None, text: "- [ ] new\n- [ ] a\n- [ ] test\n".into() });
    assert!(prompts::remaining(&state).ends_with("These remain:\n3. new\n0. a\n4. test"));
}

#[test]
fn a_state_that_the_release_wrote_opens() {
    let entry: serde_json::Value =
        serde_json::from_str(include_str!("../../../tests/data/v1/plan-entry.json")).unwrap();
    let mut pi = Transcript::default();
    pi.add("custom", json!({"customType": ENTRY, "data": entry["data"]}));
    let state = PlanState::restore(&pi.session()).unwrap().unwrap();
    assert_eq!(state.then_review, Some(WorkflowId::Numbered(1)));
    assert!(prompts::remaining(&state).ends_with("\n1. Test it in test.sh\n2. Name it in the README"));
}

#[test]
fn a_state_from_the_release_keeps_the_numbers_that_the_agent_was_given() {
    let mut pi = Transcript::default();
    let stored = json!({"v": 1, "phase": "executing", "plan": {"path": null, "text": TASKS}, "previous": null,
        "edited": false, "notes": [], "thenReview": 1, "hiddenTools": ["edit"], "addedTools": ["ls"]});
    pi.add("custom", json!({"customType": ENTRY, "data": stored}));
    let state = PlanState::restore(&pi.session()).unwrap().unwrap();
    assert_eq!(state.steps().iter().map(|step| step.number).collect::<Vec<_>>(), [1, 2, 3, 4]);
    assert_eq!((state.fraction(), state.then_review), ("2/4".to_owned(), Some(WorkflowId::Numbered(1))));
}

#[test]
fn a_plan_is_followed_into_done_but_another_plan_of_its_name_is_left_alone() {
    let project = tempfile::tempdir().unwrap();
    let archived = project.path().join("done/PLAN.md");
    let state = approved("- [ ] a\n");
    fs::create_dir(project.path().join("done")).unwrap();
    fs::write(&archived, "- [ ] a\n- [ ] older\n").unwrap();
    assert!(matches!(tick(project.path(), &state, 0), Err(PlanFileError::Missing(_))));
    fs::write(&archived, "- [ ] a\n").unwrap();
    assert!(tick(project.path(), &state, 0).unwrap().wrote);
    assert_eq!(fs::read_to_string(archived).unwrap(), "- [x] a\n");
}

/// A box of the generated plan. `serial` is not in the text, and says which box it really is.
#[derive(Clone)]
struct Line {
    serial: usize,
    task: usize,
    text: String,
    ticked: bool,
}

fn render(lines: &[Line], preamble: usize) -> String {
    let mut text = format!("# Plan\n\n{}", "Präambel.\n\n".repeat(preamble));
    for task in 0..3 {
        text += &format!("\n## Task {task}\n\n");
        for line in lines.iter().filter(|line| line.task == task) {
            text += &format!("- [{}] {}\n", if line.ticked { 'x' } else { ' ' }, line.text);
        }
    }
    text
}

proptest! {
    #![proptest_config(seeded(200))]

    /// The agent ticks by numbers from any list that it has ever been given, and the watcher misses some of the saves.
    #[test]
    fn no_wrong_box_is_ticked_while_the_file_is_edited(moves in prop::collection::vec((0..9, 0..60usize, 0..60usize), 1..30)) {
        let project = tempfile::tempdir().unwrap();
        let path = project.path().join("PLAN.md");
        let first_text = |serial: usize| ["build", "run the tests"][serial % 2].to_owned();
        let mut lines: Vec<Line> =
            (0..6).map(|serial| Line { serial, task: serial / 2, text: first_text(serial), ticked: false }).collect();
        let mut preamble = 0;
        let mut state = approved(&render(&lines, preamble));
        let mut given: Vec<(usize, Line)> = lines.iter().cloned().enumerate().collect();

        for (turn, (kind, first, second)) in moves.into_iter().enumerate() {
            let at = first % lines.len();
            let other = second % lines.len();
            let fresh = format!("step {turn}");
            match kind {
                0 => lines.insert(at, Line { serial: 100 + turn, task: second % 3, text: fresh, ticked: false }),
                1 if lines.len() > 1 => drop(lines.remove(at)),
                2 => lines.swap(at, other),
                3 => lines[at].text = fresh,
                4 => lines[at].ticked = !lines[at].ticked,
                5 => preamble = second % 4,
                _ => {
                    fs::write(&path, render(&lines, preamble)).unwrap();
                    let (number, meant) = given[first % given.len()].clone();
                    state.follow(tick(project.path(), &state, number).unwrap().plan);
                    // A step that was reworded or deleted is not ticked, and nor is any other in its place.
                    if let Some(line) = lines.iter_mut().find(|line| line.serial == meant.serial && line.text == meant.text) {
                        line.ticked = true;
                    }
                    prop_assert_eq!(fs::read_to_string(&path).unwrap(), render(&lines, preamble));

                    lines.sort_by_key(|line| line.task);
                    let boxes = state.steps().into_iter().filter(|tracked| tracked.step.mark.is_some());
                    given.extend(boxes.map(|tracked| tracked.number).zip(lines.iter().cloned()));
                }
            }
            if second % 2 == 0 {
                state.follow(Plan { path: None, text: render(&lines, preamble).into() });
            }
        }
    }
}
