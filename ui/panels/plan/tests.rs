use crossterm::event::KeyCode;
use pi_suite::engine::{Event, Panel};
use serde_json::json;

use crate::panels::frame::column::Column;
use crate::panels::tests::Desk;
use crate::widgets::Typed;

const PLAN: &str = "# Speed up the parser\n\nRead **each line** once, with `BufRead`, so that a long file costs no more for each line.\n\n\
                    - [ ] Add a benchmark\n- [ ] Keep the \u{1b}[31mplace\n- [ ] Update README";

fn propose(desk: &mut Desk, plan: &str) {
    desk.bridge(json!({"type": "said", "text": format!("<proposed_plan>\n{plan}\n</proposed_plan>")}));
    desk.answer();
}

fn planning(panel: Panel) -> (Desk, Column) {
    let (mut desk, mut column) = Desk::with_column();
    desk.tell(Event::Command("plan".into()));
    let all = ["read", "edit", "write", "deploy"]
        .map(|name| json!({"name": name, "description": format!("Does {name}."), "active": true, "builtin": true}));
    desk.bridge(json!({"type": "tools_changed", "all": all, "hidden": [], "added": []}));
    propose(&mut desk, &PLAN.replace("once", "twice"));
    propose(&mut desk, PLAN);
    column.open(panel, desk.view());
    (desk, column)
}

#[test]
fn each_panel() {
    for (name, panel, keys) in [
        ("menu", Panel::PlanMenu, ""),
        ("tools", Panel::PlanTools, "j "),
        ("notes", Panel::Review, "CToo small.\r/BENCH\rvjcWhich one?\rjcTyping"),
        ("changes", Panel::Review, "d"),
        ("editing", Panel::Review, "jjeFirst: "),
        ("approving", Panel::Review, "cSee me.\rA"),
    ] {
        let (mut desk, mut column) = planning(panel);
        desk.press(&mut column, keys);
        insta::assert_snapshot!(name, desk.picture(&mut column));
    }
}

#[test]
fn the_steps_show_while_the_plan_is_carried_out() {
    let (mut desk, mut column) = planning(Panel::Review);
    desk.press(&mut column, "Ay");
    desk.bridge(json!({"type": "said", "text": "[DONE:0]"}));
    insta::assert_snapshot!("progress", desk.picture(&mut column));
}

#[test]
fn stray_typing_never_approves() {
    for panel in [Panel::PlanMenu, Panel::Review] {
        let (mut desk, mut column) = planning(panel);
        desk.press(&mut column, "1. okay, Any day\r");
        assert!(desk.engine.features().plan.state().source().is_some());
    }
}

#[test]
fn a_run_a_plan_and_a_checklist_share_the_column() {
    let (mut desk, mut column) = planning(Panel::PlanMenu);
    desk.press(&mut column, "\r");
    desk.answer();
    let tasks: Vec<_> = (1..=9).map(|n| json!({"title": format!("Task {n}")})).collect();
    desk.bridge(json!({"type": "tool", "id": 1, "name": "checklist_create", "input": {"tasks": tasks}}));
    desk.tell(Event::Command("workflow".into()));
    insta::assert_snapshot!("shared", desk.picture(&mut column));
}

#[test]
fn a_workflow_file_is_offered_as_a_review_only_after_the_users_agreement() {
    let (mut desk, mut column) = planning(Panel::PlanMenu);
    desk.add_workflow_file("polish", r#"{"messages": {"m": "Look."}, "loop": [{"tree": "m"}, {"msg": "m"}]}"#);
    for code in [KeyCode::Right, KeyCode::Down, KeyCode::Down, KeyCode::Down, KeyCode::Enter] {
        let requests = column.enter(desk.view(), Typed::Key(code.into()));
        desk.grant(&mut column, requests);
    }
    assert_eq!(desk.engine.question().unwrap().title, "Trust the workflow polish?");
    assert_eq!(desk.view().features.plan.state().then_review, None);
}
