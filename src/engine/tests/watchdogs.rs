//! The watchdogs with their default times, which are too long for a test with a real clock.

use serde_json::{Value, json};

use super::sim::{Happening, Sim};
use crate::engine::Event;
use crate::features::run::{Outcome, RunState, Status};

fn in_first_turn(workflow: &Value) -> Sim {
    let mut sim = Sim::start(workflow);
    while !sim.engine.underway().turn {
        sim.happen(Happening::Progress);
    }
    sim
}

fn begin_call(sim: &mut Sim, tool: &str) {
    sim.bridge(json!({"type": "activity", "activity": {"call_began": {"call": tool, "tool": tool, "mark": null}}}));
}

fn warning(sim: &Sim) -> Option<&str> {
    sim.engine.features().runs.run()?.steps[0].warning.as_deref()
}

#[test]
fn a_command_alerts_once_for_each_ten_minutes_of_silence_and_goes_on() {
    let mut sim = Sim::start(&json!({"start": [{"cmd": 1}]}));
    while sim.command.is_none() {
        sim.happen(Happening::Progress);
    }
    for silences in 0..2 {
        sim.pass_minutes(9);
        assert_eq!(sim.alerts.len(), silences);
        sim.pass_minutes(600);
        assert_eq!(sim.alerts.len(), silences + 1);
        sim.tell(Event::Output(sim.command.unwrap(), b"still here".to_vec()));
    }
    assert_eq!(sim.alerts[0], "Workflow 1: cmd 1 (start) has printed nothing for 10 minutes");
}

#[test]
fn a_call_gets_thirty_minutes_apart_from_the_time_that_a_plan_review_takes() {
    let mut sim = in_first_turn(&json!({"start": [{"msg": 1}]}));
    begin_call(&mut sim, "codemode");
    sim.pass_minutes(29);
    let own_tool = sim.engine.features().all().iter().flat_map(|feature| feature.tools()).last().unwrap().name;
    begin_call(&mut sim, own_tool);
    sim.pass_minutes(600);
    sim.bridge(json!({"type": "activity", "activity": {"call_ended": {"call": own_tool}}}));
    assert_eq!(warning(&sim), None);
    sim.pass_minutes(1);
    assert_eq!(warning(&sim), Some("a call of codemode was ended after 30m00s"));
}

#[test]
fn a_tool_timeout_of_zero_sets_no_limit() {
    let mut sim = in_first_turn(&json!({"start": [{"msg": 1}], "toolTimeout": 0}));
    begin_call(&mut sim, "slow");
    sim.pass_minutes(6000);
    assert_eq!(warning(&sim), None);
}

#[test]
fn steps_that_each_make_the_same_call_are_no_repetition() {
    let mut sim = Sim::start(&json!({"start": vec![json!({"msg": 1}); 20]}));
    for index in 0..20 {
        while sim.engine.features().runs.run().unwrap().steps[index].status != Status::Running {
            sim.happen(Happening::Progress);
        }
        sim.bridge(json!({"type": "call_result", "id": 1, "call": "c", "tool": "ls", "input": {}, "digest": "", "text": "", "details": ""}));
        assert_eq!(sim.engine.features().runs.run().unwrap().halt, None);
    }
    assert_eq!(sim.engine.features().runs.run().unwrap().state, RunState::Active);
    assert!(sim.notices.is_empty(), "{:?}", sim.notices);
}

#[test]
fn a_hung_call_in_the_users_own_turn_is_ended_and_the_run_goes_on() {
    let mut sim = Sim::start(&json!({"start": [{"cmd": 1}, {"msg": 1}]}));
    while sim.command.is_none() {
        sim.happen(Happening::Progress);
    }
    sim.happen(Happening::UserMessage);
    begin_call(&mut sim, "slow");
    sim.pass_minutes(30);
    sim.run_on();
    assert!(sim.pi.lines.concat().contains("aborted"));
    assert_eq!(sim.finished, ["make", "a"]);
    assert_eq!(sim.engine.features().runs.run().unwrap().state, RunState::Ended(Outcome::Succeeded));
}

#[test]
fn an_answer_that_grows_adds_no_entry_and_its_model_is_stored_with_the_steps_end() {
    let mut sim = in_first_turn(&json!({"start": [{"msg": 1}]}));
    let entries = sim.pi.lines.len();
    sim.bridge(json!({"type": "activity", "activity": {"answer_grew": {"model": "acme/large"}}}));
    sim.run_on();
    let with_model: Vec<&String> = sim.pi.lines[entries..].iter().filter(|line| line.contains("acme/large")).collect();
    assert!(matches!(with_model[..], [record] if record.contains(r#""status":"done""#)), "{with_model:?}");
}
