use pi_suite::engine::{Event, Panel};
use pi_suite::features::workflow::Number;
use pi_suite::features::workflow::save::Change;
use proptest::prelude::*;

use crate::panels::frame::column::Column;
use crate::panels::tests::Desk;

fn open() -> (Desk, Column) {
    let (mut desk, mut column) = Desk::with_column();
    desk.tell(Event::Command("workflow-edit".into()));
    column.open(Panel::Editor, desk.view());
    column.sync(desk.view());
    (desk, column)
}

#[test]
fn each_tab_and_dialog() {
    for (name, keys) in [
        ("workflow", "jjjjjjj"),
        ("messages", "\tj"),
        ("commands", "\t\tamake check\r"),
        ("text", "\tje And that is all, as this long line wraps.\x1b"),
        ("refused_command", "\t\taa | b\r"),
        ("picker", "jjjjjastag"),
        ("switch", "w"),
        ("new_workflow", "w7\r"),
        ("delete", "d"),
        ("unsaved", "]q"),
        ("dry_run", "]D"),
        ("help", "?"),
        ("options", "jjjjjjojjj\r\rGkk\r-1\r"),
    ] {
        let (mut desk, mut column) = open();
        desk.press(&mut column, keys);
        insta::assert_snapshot!(name, desk.picture(&mut column));
    }
}

#[test]
fn the_manuals_keys_change_the_workflow() {
    let (mut desk, mut column) = open();
    let notices = desk.press(&mut column, "]]][fjjje3\rjjJjjtKamsg 3\rjjjxs");
    assert!(notices.contains(&"The tree step stays first.".to_owned()), "{notices:?}");
    let Some(Change::Workflows(edits)) = desk.saved.pop() else { panic!("nothing was saved") };
    let wanted = serde_json::json!({
        "rounds": 4,
        "start": [{"msg": "3"}],
        "loop": [{"tree": "1"}, {"msg": "2"}, {"msg": "3"}, {"cmd": "2"}],
        "finally": [],
        "finallyOnError": true,
    });
    assert_eq!(serde_json::json!(edits[&Number(1)].to), wanted);
}

#[test]
fn every_optional_field_can_be_set() {
    let (mut desk, mut column) = open();
    desk.press(
        &mut column,
        "jjjojjeother/model\rjeeeeojjjojje90\rjeeGeone, a/two\rke0\rkeke30\rke1.5\rke500\rkeke2\rkereview\rs",
    );
    let Some(Change::Workflows(edits)) = desk.saved.pop() else { panic!("nothing was saved") };
    let wanted = serde_json::json!({
        "name": "review",
        "rounds": 2,
        "start": [{"msg": "1", "model": "other/model", "thinking": "medium"}],
        "loop": [{"tree": "1"}, {"cmd": "2", "timeout": 90, "onFail": "tell"}, {"msg": "2", "onlyIfChanges": true}],
        "finally": [{"cmd": "1"}],
        "until": {"cmd": "2"},
        "stopWhenUnchanged": true,
        "budget": {"tokens": 500, "cost": 1.5, "minutes": 30},
        "waitOnRateLimit": false,
        "toolTimeout": 0,
        "fallbackModels": ["one", "a/two"],
    });
    assert_eq!(serde_json::json!(edits[&Number(1)].to), wanted);
}

#[test]
fn a_change_on_disk_under_an_open_text_is_a_conflict() {
    let (mut desk, mut column) = open();
    desk.press(&mut column, "\te mine");
    desk.stores.messages.as_mut().unwrap().insert(Number(1), "Theirs.".into());
    desk.tell(Event::LookAtStores);
    desk.press(&mut column, "\rs");
    assert_eq!(desk.saved.pop(), None);
    insta::assert_snapshot!("conflict", desk.picture(&mut column));
    desk.press(&mut column, "m");
    let Some(Change::Entries(_, edits)) = desk.saved.pop() else { panic!("nothing was saved") };
    let edit = &edits[&Number(1)];
    assert_eq!((edit.from.as_deref(), edit.to.as_deref()), (Some("Theirs."), Some("Read the code. mine")));
}

#[test]
fn r_runs_the_selected_command_or_the_workflow_once_it_is_saved() {
    let (mut desk, mut column) = open();
    desk.press(&mut column, "\t\tjR");
    assert_eq!(desk.view().features.manual_steps.running_command(), Some("cargo test"));
    desk.end_command(0);
    desk.press(&mut column, "\t]R");
    assert!(!desk.engine.underway().run);
    desk.press(&mut column, "uR");
    assert!(desk.engine.underway().run);
}

#[test]
fn the_reset_asks_first() {
    let (mut desk, mut column) = Desk::with_column();
    desk.work.clear();
    for (answer, wanted) in [("\rn", false), ("y", true)] {
        desk.tell(Event::Command("workflow-reset".into()));
        column.open(Panel::Question, desk.view());
        insta::allow_duplicates! { insta::assert_snapshot!("reset", desk.picture(&mut column)) };
        assert!(!desk.work.contains(&"use stores"));
        desk.press(&mut column, answer);
        assert_eq!(desk.work.contains(&"use stores"), wanted);
    }
}

proptest! {
    #![proptest_config(crate::pane::tests::seeded())]

    #[test]
    fn any_keys_undo_to_the_start(keys in "[jkaexoJKtfuUw12\\[\\]\t\r\x1b/G]{0,60}") {
        let (mut desk, mut column) = open();
        for key in keys.chars().chain("\x1b\x1b\x1bn".chars()) {
            desk.press(&mut column, &key.to_string());
            column.open(Panel::Editor, desk.view());
        }
        desk.picture(&mut column);
        for _ in 0..3 {
            desk.press(&mut column, &("u".repeat(60) + "\t"));
        }
        prop_assert_eq!(column.unsaved().next(), None);
    }
}

#[test]
fn a_workflow_file_shows_its_names_and_runs_only_once_it_is_saved() {
    let file = r#"{"description": "Fixes", "messages": {"fix": "Fix it."}, "commands": {"test": "make"}, "start": [{"msg": "fix"}]}"#;
    let (mut desk, mut column) = open();
    desk.add_workflow_file("fix", file);
    desk.press(&mut column, "Fejjjacmd\r");
    insta::assert_snapshot!("file", desk.picture(&mut column));
    assert_eq!(desk.press(&mut column, "R"), ["Save the Workflow fix tab first."]);
    let unsaved: serde_json::Value = serde_json::from_str(&column.unsaved().next().unwrap()).unwrap();
    assert!(unsaved["file"].as_str().unwrap().ends_with("fix.json"));
    assert_eq!(unsaved["edited"]["start"], serde_json::json!([{"msg": "fix"}, {"cmd": "test"}]));
}

const LONG_LOOP: &str = r#"{"messages": {"a": "Do this.", "b": "Do that."}, "commands": {"test": "make"},
    "start": [{"msg": "a"}], "loop": [{"tree": "a"}, {"cmd": "test"}], "until": {"cmd": "test"}, "rounds": 20}"#;

fn open_with_file(text: &str) -> (Desk, Column) {
    let (mut desk, column) = open();
    desk.add_workflow_file("fix", text);
    (desk, column)
}

#[test]
fn enter_steps_through_a_numbered_workflows_rounds_and_asks_for_a_files() {
    let (mut desk, mut column) = open_with_file(LONG_LOOP);
    assert_eq!(desk.press(&mut column, "eeee"), ["Rounds: 3.", "Rounds: 4.", "Rounds: 5.", "Rounds: 1."]);
    assert_eq!(desk.press(&mut column, "Fee0\r"), [""; 0]);
    assert!(desk.picture(&mut column).contains("200"));
    assert_eq!(desk.press(&mut column, "\x7f\x7f5\r"), ["Rounds: 25."]);
}

#[test]
fn a_dialog_closes_when_another_step_takes_the_place_of_its_own() {
    for keys in ["jjje", "jjjojje"] {
        let (mut desk, mut column) = open_with_file(LONG_LOOP);
        desk.press(&mut column, &format!("Fe{keys}"));
        assert!(column.keys(desk.view()).is_typing());
        desk.add_workflow_file("fix", &LONG_LOOP.replace(r#"[{"msg": "a"}]"#, r#"[{"msg": "b"}, {"msg": "a"}]"#));
        column.sync(desk.view());
        assert!(!column.keys(desk.view()).is_typing());
    }
}

#[test]
fn taking_theirs_goes_on_to_save_the_rest_of_the_file() {
    let (mut desk, mut column) = open_with_file(LONG_LOOP);
    desk.press(&mut column, "Fe\te mine\r\te all\r");
    desk.add_workflow_file("fix", &LONG_LOOP.replace("Do this.", "Theirs."));
    desk.press(&mut column, "s");
    desk.picture(&mut column);
    desk.press(&mut column, "t");
    assert_eq!(desk.written, [LONG_LOOP.replace("Do this.", "Theirs.").replace("make", "make all")]);
}

#[test]
fn a_files_dry_run_goes_back_to_the_list_and_its_text_keeps_its_mark_first() {
    let (mut desk, mut column) = open_with_file(&format!("\u{feff}{}", LONG_LOOP.replace('\n', "\r\n")));
    desk.press(&mut column, "FD\x1bE/* top */\r");
    assert_eq!(desk.written, [format!("\u{feff}/* top */{}", LONG_LOOP.replace('\n', "\r\n"))]);
}
