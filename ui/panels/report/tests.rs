use pi_suite::engine::{Event, Panel};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use serde_json::{Value, json};

use crate::keymap::Keymap;
use crate::panels::frame::column::Column;
use crate::panels::tests::{Desk, text_of};

fn done(number: usize, title: &str, tests: usize) -> Value {
    let tree = "0".repeat(40);
    json!({
        "number": number, "title": format!("Task {number}: {title}"), "status": "done", "reason": null,
        "summary": format!("{title}, with tests."), "tries": 1, "seconds": 410.0, "tokens": 90_000, "cost": 0.45,
        "files": 2, "added": 12 * number, "removed": number, "paths": ["src/log.rs"], "changedTests": [], "cautions": [],
        "commit": format!("9f3a1c{number}"), "landed": format!("1970-01-01T00:0{number}:00Z"),
        "verdict": {"status": "met", "reason": "All of it is there."},
        "evidence": {
            "checkPasses": true,
            "testsBefore": {"passed": tests - 2, "skipped": 0}, "testsAfter": {"passed": tests, "skipped": 0},
        },
        "work": [{"trees": {"old": tree, "new": tree, "except": []}}],
    })
}

fn with(mut item: Value, changes: Value) -> Value {
    item.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    item
}

/// The report of eight items, of which one is mended, one has failed and one has a question.
fn morning() -> (Desk, Column) {
    let question = "Should --until include the day that it names?";
    let mend =
        with(done(2, "Add --since", 44), json!({"kind": "mend", "asked": "Use local time.", "commit": "77b0e41"}));
    let set_aside = json!({"commit": null, "landed": null, "verdict": null});
    let items = [
        done(1, "Parse ISO dates", 40),
        with(done(2, "Add --since", 42), json!({"followUps": [mend], "dependsOn": [1]})),
        with(
            with(done(3, "Colour the levels", 42), set_aside.clone()),
            json!({
                "status": "failed", "tries": 3, "evidence": {"checkPasses": false}, "decisions": ["Warnings are yellow."],
                "reason": "the check exited with status 101 (output::plain_when_piped)",
            }),
        ),
        with(
            with(done(4, "Add --until", 42), set_aside),
            json!({"status": "blocked", "reason": question, "summary": question, "evidence": {}}),
        ),
        done(5, "Read gzipped logs", 46),
        done(6, "Follow a growing file", 48),
        done(7, "Print \u{1b}[31mJSON 何", 50),
        done(8, "Describe the filters in the manual, with an example for each", 52),
    ];
    let (mut desk, mut column) = Desk::with_column();
    let report = json!({
        "v": 1, "id": "1", "title": "PLAN.md", "outcome": "failed", "summary": "", "needsYou": [], "resume": "pi-suite",
        "project": "/project", "conversation": "other", "began": "1970-01-01T00:00:00Z", "updated": "1970-01-01T01:00:00Z",
        "steps": {"done": 0, "skipped": 0, "allowedToFail": 0, "failed": 0}, "seconds": 6720.0, "tokens": 0, "cost": 4.1,
        "totals": ["8 items", "1h52m · 810k tokens · $4.10", "in a sandbox (namespaces)"], "items": items,
        "check": "cargo test", "lastCheck": {"commit": "77b0e41", "failure": null}, "stepDetails": [],
    });
    desk.report = Some(serde_json::from_value(report).unwrap());
    desk.tell(Event::OpenReport);
    column.open(Panel::Report, desk.view());
    (desk, column)
}

/// The window without its status line. The title is left out too, since it has the machine's time zone.
fn picture(desk: &Desk, column: &mut Column, width: u16, height: u16) -> String {
    let mut buffer = Buffer::empty(Rect::new(0, 0, width, height - 1));
    column.draw(desk.view(), buffer.area, &mut buffer);
    text_of(&buffer).split_once('\n').unwrap().1.to_owned()
}

#[test]
fn eight_items_are_one_screen() {
    let (mut desk, mut column) = morning();
    assert!(column.demand(desk.view(), 160).whole);
    insta::assert_snapshot!("80x24", picture(&desk, &mut column, 80, 24));
    insta::assert_snapshot!("160x45", picture(&desk, &mut column, 160, 45));
    desk.press(&mut column, "jtYes.");
    insta::assert_snapshot!("answering", picture(&desk, &mut column, 80, 24));
    desk.press(&mut column, "\x1bjd");
    insta::assert_snapshot!("dropping", picture(&desk, &mut column, 80, 24));
    desk.picture(&mut column);
}

#[test]
fn a_need_names_the_users_own_keys() {
    let (desk, _) = morning();
    let keymap = Keymap::parse("keys.json".as_ref(), r#"{"panels": {"report": {"t": "d", "b": "ctrl-b"}}}"#).unwrap();
    let mut column = Column::new(desk.view(), keymap.panels);
    column.open(Panel::Report, desk.view());
    let picture = picture(&desk, &mut column, 80, 24);
    assert!(picture.contains("  d answer · Ctrl+B restore"), "{picture}");
}

#[test]
fn words_that_no_run_has_taken_come_back() {
    let (mut desk, mut column) = morning();
    desk.press(&mut column, "tOnly in a terminal.\rt");
    assert!(desk.work.contains(&"hand orders over"));
    assert_eq!(column.unsaved().collect::<Vec<_>>(), ["Only in a terminal."]);
    desk.press(&mut column, "\x1bjt");
    assert_eq!(column.unsaved().count(), 0);
}

#[test]
fn a_failed_runs_report_and_a_steps_diff() {
    let (mut desk, mut column) = Desk::with_column();
    desk.tell(Event::Command("workflow".into()));
    desk.answer();
    desk.end_command(1);
    let began = desk.engine.features().reports.latest().unwrap().began_text();
    desk.tell(Event::OpenReport);
    column.open(Panel::Report, desk.view());
    let picture = desk.picture(&mut column);
    for part in [&*began, "! cmd 2 (round 1/2) failed: exited with status 1", "+1 -1        src/main.rs"] {
        assert!(picture.contains(part), "{part}:\n{picture}");
    }
    desk.press(&mut column, "\r");
    column.open(Panel::Changes, desk.view());
    let picture = desk.picture(&mut column);
    assert!(picture.contains("Changes · cmd 2 (round 1/2)") && picture.contains("+new"), "{picture}");
}
