//! What holds for the keys of all panels alike.

use crossterm::event::KeyCode;
use pi_suite::engine::{Event, Panel as PanelKind};
use pi_suite::features::agents::{AgentAnswer, AgentJob};
use serde_json::json;

use super::frame::column::Column;
use super::reference::PANELS;
use super::tests::Desk;
use super::{Request, agents};
use crate::widgets::{Key, Typed};

/// A panel, and the keys that bring it into some state.
type Scene = (PanelKind, &'static str);

const CONFIRMATIONS: [Scene; 8] = [
    (PanelKind::Question, ""),
    (PanelKind::Rewind, ""),
    (PanelKind::Editor, "d"),
    (PanelKind::Editor, "]q"),
    (PanelKind::Tasks, "x"),
    (PanelKind::Review, "A"),
    (PanelKind::Changes, "R"),
    (PanelKind::Agents, "x"),
];

const FORMS: [Scene; 4] =
    [(PanelKind::AddTask, ""), (PanelKind::ItemForm, ""), (PanelKind::Values, ""), (PanelKind::Agents, "a")];

const PROMPTS: [Scene; 9] = [
    (PanelKind::Tasks, "e"),
    (PanelKind::Recording, "s"),
    (PanelKind::Review, "e"),
    (PanelKind::Review, "/"),
    (PanelKind::Changes, "C"),
    (PanelKind::Agents, "/"),
    (PanelKind::Editor, "w"),
    (PanelKind::Editor, "P"),
    (PanelKind::Editor, "\te"),
];

/// Opens the panel on a desk where it has something to show, and presses the keys.
fn stage((kind, keys): (PanelKind, &str)) -> (Desk, Column) {
    let (mut desk, mut column) = Desk::with_column();
    desk.add_workflow_file(
        "fix",
        r#"{"params": {"a": {}, "b": {}}, "messages": {"m": "{{a}} {{b}}"}, "start": [{"msg": "m"}]}"#,
    );
    desk.bridge(json!({"type": "tool", "id": 1, "name": "checklist_create", "input": {"tasks": [{"title": "One"}]}}));
    desk.list_agents(vec![agents::tests::worktree("parser", 3, true)]);
    let removal = AgentJob::ProposeRemoval("parser".to_owned());
    desk.agents_answer = Some(AgentAnswer::ask("Remove it?".to_owned(), String::new(), "remove", removal));
    desk.tell(Event::Command("msg 1".into()));
    desk.answer();
    let command = match kind {
        PanelKind::Question => "workflow-reset",
        PanelKind::Rewind => "rewind",
        PanelKind::Editor => "workflow-edit",
        PanelKind::Changes => "changes",
        PanelKind::Recording => "wal preview",
        PanelKind::Values => "workflow fix --yes",
        PanelKind::Run => "workflow",
        _ => "plan",
    };
    desk.tell(Event::Command(command.into()));
    if command == "plan" {
        desk.bridge(json!({"type": "said", "text": "<proposed_plan>\n- [ ] One\n</proposed_plan>"}));
        desk.answer();
    }
    column.open(kind, desk.view());
    column.sync(desk.view());
    desk.press(&mut column, keys);
    column.sync(desk.view());
    (desk, column)
}

/// Returns the picture of the column after these further keys.
fn picture_after(scene: Scene, keys: &str) -> String {
    let (mut desk, mut column) = stage(scene);
    desk.press(&mut column, keys);
    desk.picture(&mut column)
}

#[test]
fn the_same_keys_refuse_every_confirmation_and_no_other_key_closes_it() {
    for scene in CONFIRMATIONS {
        let (desk, column) = stage(scene);
        assert!(column.keys(desk.view()).is_question(), "{scene:?}");
        let asked = picture_after(scene, "");
        assert_eq!(picture_after(scene, "zY\x19\t"), asked, "{scene:?}");
        let refused = picture_after(scene, "n");
        assert_ne!(refused, asked, "{scene:?}");
        for key in ["q", "\x1b", "\x03"] {
            assert_eq!(picture_after(scene, key), refused, "{scene:?} {key:?}");
        }
    }
}

#[test]
fn esc_and_ctrl_c_leave_every_form_and_prompt() {
    for scene in FORMS.into_iter().chain(PROMPTS) {
        for key in ["\x1b", "\x03"] {
            let (mut desk, mut column) = stage(scene);
            assert!(column.keys(desk.view()).is_typing(), "{scene:?}");
            desk.press(&mut column, key);
            assert!(!column.keys(desk.view()).is_typing(), "{scene:?} {key:?}");
        }
    }
}

#[test]
fn esc_and_q_leave_every_panel() {
    let (desk, _) = Desk::with_column();
    for &(title, kind) in PANELS {
        for key in [KeyCode::Esc, KeyCode::Char('q')] {
            let mut panel = super::create(kind, desk.view());
            if key == KeyCode::Esc || !panel.key_table(desk.view()).is_typing() {
                let requests = panel.enter(desk.view(), Typed::Key(key.into()));
                assert!(requests.iter().any(|request| matches!(request, Request::Leave)), "{key}: {title}");
            }
        }
    }
}

#[test]
fn enter_in_the_form_of_an_agent_goes_to_the_empty_row_and_starts_from_either_row() {
    let scene = (PanelKind::Agents, "a");
    assert!(picture_after(scene, "docs\r\r").contains("Say what the agent is to do."));
    for keys in ["docs\rWrite them.\r", "\tWrite them.\tdocs\r"] {
        assert!(picture_after(scene, keys).contains("Working on it…"), "{keys:?}");
    }
}

/// Checks the focused panel's table, and returns its keys.
fn checked_keys(desk: &Desk, column: &Column, scene: Scene) -> Vec<Key> {
    let table = column.keys(desk.view());
    let keys: Vec<Key> = table.bindings().map(|(key, _)| key).collect();
    for (index, key) in keys.iter().enumerate() {
        assert!(!keys[..index].contains(key), "{scene:?} binds {key:?} twice");
    }
    for name in table.hints().iter().flat_map(|hint| hint.keys.split(' ')) {
        let is_bound = keys.iter().any(|key| key.hint_name() == name);
        let is_typed = table.is_typing() && ["type", "Ctrl+J"].contains(&name);
        // The timeline's hints also explain one of its marks.
        assert!(is_bound || is_typed || name == "↩", "{scene:?} has a hint for {name}, and ignores it");
    }
    assert!(table.is_typing() || !keys.contains(&'?'.into()), "{scene:?} binds the key of the help");
    keys
}

#[test]
fn no_key_is_bound_twice_and_each_hint_is_handled_in_every_state_that_a_key_leads_to() {
    let opened = PANELS.iter().map(|&(_, kind)| (kind, ""));
    for scene in opened.chain(CONFIRMATIONS).chain(FORMS).chain(PROMPTS).chain([(PanelKind::Editor, "\t")]) {
        let (desk, column) = stage(scene);
        for key in checked_keys(&desk, &column, scene) {
            let (mut desk, mut column) = stage(scene);
            let requests = column.enter(desk.view(), Typed::Key(key));
            desk.grant(&mut column, requests);
            checked_keys(&desk, &column, scene);
        }
    }
}
