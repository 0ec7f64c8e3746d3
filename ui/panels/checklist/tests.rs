use pi_suite::engine::{Event, Panel};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use serde_json::{Value, json};

use crate::panels::frame::column::Column;
use crate::panels::tests::{Desk, text_of};

fn call(desk: &mut Desk, name: &str, input: Value) {
    desk.bridge(json!({"type": "tool", "id": 1, "name": name, "input": input}));
}

fn with_tasks(settings: &str) -> (Desk, Column) {
    let (mut desk, column) = Desk::with_column();
    desk.tell(Event::Command(format!("checklist settings subtasks meta {settings}")));
    let meta: Value = (0..10).map(|n| ("k".repeat(n + 1), json!(n))).collect();
    let mut tasks = vec![
        json!({"title": "Update README", "dependsOn": ["q1q"]}),
        json!({"title": "Add parser tests", "subtasks": [{"title": "Empty input", "meta": {"pr": 42}}], "notes": "See the manual."}),
        json!({"title": "Fix bug #42!"}),
        json!({"title": "Refactor \u{1b}]0;x\u{7}state restoration", "id": "z56"}),
        json!({"title": "Tag it", "id": "tag", "meta": meta}),
    ];
    tasks.extend((6..=8).map(|n| json!({"title": format!("Task {n}")})));
    call(&mut desk, "checklist_create", json!({"title": "Parser", "tasks": tasks}));
    let moves = [("q1q", "ongoing"), ("nho", "done"), ("z56", "cancelled")]
        .map(|(id, status)| json!({"id": id, "status": status}));
    call(&mut desk, "checklist_update", json!({"updates": moves}));
    (desk, column)
}

fn draw(desk: &Desk, column: &mut Column, height: u16) -> Buffer {
    let mut buffer = Buffer::empty(Rect::new(0, 0, 46, height));
    column.draw(desk.view(), buffer.area, &mut buffer);
    buffer
}

#[test]
fn each_style_and_icon_set() {
    for settings in ["color", "pill", "icon nerd-font", "icon emoji"] {
        let (desk, mut column) = with_tasks(settings);
        insta::assert_snapshot!(settings.replace(' ', "_"), desk.picture(&mut column));
    }
}

#[test]
fn a_short_pane_shows_the_top_five() {
    let (desk, mut column) = with_tasks("");
    insta::assert_snapshot!(text_of(&draw(&desk, &mut column, 9)));
}

#[test]
fn the_placements_decide_what_the_pane_shows() {
    for (placement, before, after) in [
        ("statusbar", true, true),
        ("end-of-turn", false, true),
        ("status-minimal", false, false),
        ("hidden", false, false),
    ] {
        let (mut desk, mut column) = with_tasks(placement);
        assert_eq!(text_of(&draw(&desk, &mut column, 20)).contains("q1q"), before, "{placement}");
        desk.answer();
        assert_eq!(text_of(&draw(&desk, &mut column, 20)).contains("q1q"), after, "{placement}");
    }
}

#[test]
fn the_dialog_the_form_and_the_settings() {
    for (name, panel, keys) in [
        ("dialog", Panel::Tasks, "l"),
        ("dialog_meta", Panel::Tasks, "j"),
        ("settings", Panel::ChecklistSettings, "jljl"),
        ("add", Panel::AddTask, "\t \t\u{15}q1q\tMine\r"),
    ] {
        let (mut desk, mut column) = with_tasks("");
        column.open(panel, desk.view());
        desk.press(&mut column, keys);
        insta::assert_snapshot!(name, desk.picture(&mut column));
    }
}

#[test]
fn the_panes_keys_edit_the_selected_task() {
    let (mut desk, mut column) = with_tasks("");
    column.open(Panel::Checklist, desk.view());
    let notices = desk.press(&mut column, "xyje now\rodxy");
    assert_eq!(notices, ["q1q is needed by 4g6. Cancel or delete that first."]);
    let list = desk.engine.features().checklist.list();
    assert!(list.find("tag".parse().unwrap()).is_none());
    assert_eq!(list.progress(), "1/6");
}
