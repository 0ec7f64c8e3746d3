pub mod sim;
mod watchdogs;

use proptest::prelude::*;
use serde_json::json;

use self::sim::{Happening, Sim};
use super::Event;
use crate::features::run::{Outcome, PauseReason, RunState};
use crate::pi::owner::OtherOwner;
use crate::pi::session::tests::seeded;

const SUCCEEDED: Option<RunState> = Some(RunState::Ended(Outcome::Succeeded));

fn happening() -> impl Strategy<Value = Happening> {
    use Happening::*;
    let faults = vec![Fail, Escape, UserMessage, Reload, KillPi, KillBoth, Answer('n')];
    let commands = vec![
        "workflow pause",
        "workflow pause now",
        "msg 5",
        "tree-jump 1",
        "rewind --yes",
        "plan",
        "plan:exit",
        "checklist clear",
        "wal preview",
        "workflow-reset",
    ];
    prop_oneof![
        24 => Just(Progress),
        4 => Just(HostFirst),
        4 => Just(Command("workflow resume")),
        3 => prop::sample::select(faults),
        3 => prop::sample::select(commands).prop_map(Command),
    ]
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn no_step_is_lost_or_finished_twice_and_no_job_is_left_waiting(happenings in prop::collection::vec(happening(), 0..300)) {
        let steps = json!([{"tree": 1}, {"cmd": 1}, {"msg": 3, "onlyIfChanges": true}, {"msg": 3}]);
        let mut sim = Sim::start(&json!({"start": [{"msg": 1}, {"msg": 2}], "loop": steps, "finally": [{"msg": 4}]}));
        for happening in happenings {
            sim.happen(happening);
            if sim.state() == SUCCEEDED {
                break;
            }
        }
        for _ in 0..3 {
            sim.give("plan:exit");
            sim.give("workflow resume");
        }
        prop_assert_eq!(&sim.finished, &["a", "b", "make", "c", "c", "make", "c", "c", "d"]);
        prop_assert_eq!(sim.state(), SUCCEEDED);
        prop_assert!(!sim.engine.underway().holds_exit());
    }
}

#[test]
fn a_run_starts_after_a_jump_or_a_rewind_that_is_pending() {
    for pending in ["tree-jump 1", "rewind --yes"] {
        let mut sim = Sim::new(&json!({"start": [{"msg": 1}, {"msg": 2}, {"msg": 3}]}));
        sim.give("msg 1");
        sim.give("msg 2");
        sim.happen(Happening::Command(pending));
        sim.happen(Happening::Command("workflow"));
        for _ in 0..3 {
            sim.happen(Happening::HostFirst);
        }
        assert!(sim.engine.queue().who_waits().is_some(), "{pending}");
        sim.run_on();
        assert_eq!(sim.finished, ["a", "b", "b", "c"], "{pending}");
    }
}

#[test]
fn a_paused_run_is_dropped_only_after_a_yes() {
    let mut sim = Sim::start(&json!({"start": [{"cmd": 1}, {"msg": 1}]}));
    sim.give("workflow pause now");
    sim.give("workflow");
    sim.happen(Happening::Answer('n'));
    assert_eq!(sim.state(), Some(RunState::Paused(PauseReason::Asked)));
    sim.give("workflow");
    sim.happen(Happening::Answer('y'));
    sim.run_on();
    assert_eq!(sim.state(), SUCCEEDED);
}

#[test]
fn a_run_is_resumed_only_by_an_owner_that_has_seen_all_of_it() {
    let another = || Event::Ownership(Some(OtherOwner { pid: 7, command: "pi-suite run".into() }));
    for other_goes_on in [false, true] {
        let mut sim = Sim::start(&json!({"start": [{"msg": 1}]}));
        sim.give("workflow pause now");
        sim.tell(another());
        sim.give("workflow resume");
        assert!(sim.notices.last().unwrap().contains("in use by pi-suite run (process 7)"));
        if other_goes_on {
            let entry = sim.pi.lines.len();
            sim.pi.add("custom", json!({"customType": "pi-suite-run", "data": {}}));
            sim.tell(Event::Entries(sim.pi.entries(entry)));
        }
        sim.tell(Event::Ownership(None));
        sim.give("workflow resume");
        assert_eq!(sim.finished.is_empty(), other_goes_on);
    }
}

#[test]
fn a_failure_can_be_skipped_and_the_summary_counts_it() {
    let mut sim = Sim::start(&json!({"start": [{"cmd": 1, "onFail": "continue"}, {"cmd": 1}, {"msg": 1}]}));
    for _ in 0..2 {
        while sim.command.is_none() {
            sim.happen(Happening::Progress);
        }
        sim.happen(Happening::Fail);
    }
    assert_eq!(sim.state(), Some(RunState::Ended(Outcome::Failed)));
    sim.give("workflow skip");
    assert_eq!(sim.state(), SUCCEEDED);
    assert_eq!(sim.run().unwrap().totals()[0], "3 steps: 1 done, 1 skipped, 1 allowed to fail");
}

#[test]
fn a_budget_pauses_and_each_resume_grants_it_again() {
    let mut sim =
        Sim::start(&json!({"start": [{"msg": 1}, {"msg": 2}, {"msg": 3}, {"msg": 4}], "budget": {"cost": 0.5}}));
    sim.run_on();
    assert_eq!(sim.state(), Some(RunState::Paused("its budget of $0.5 is used up".into())));
    assert_eq!(sim.finished.len(), 2);
    sim.happen(Happening::KillBoth);
    sim.give("workflow resume");
    assert_eq!((sim.state(), sim.finished.len()), (SUCCEEDED, 4));
}

#[test]
fn a_damaged_record_is_not_resumed() {
    let mut sim = Sim::start(&json!({"start": [{"msg": 1}]}));
    sim.pi.add("custom", json!({"customType": "pi-suite-run", "data": {"v": 99}}));
    sim.happen(Happening::KillBoth);
    assert_eq!(sim.state(), None);
    assert!(sim.notices.iter().any(|text| text.contains("cannot be resumed")));
}

#[test]
fn a_checkpoint_that_panics_is_named_once_and_holds_no_run_up() {
    let mut sim = Sim::new(&json!({"start": [{"cmd": 1}, {"msg": 1}]}));
    sim.checkpoints_crash = true;
    sim.give("workflow");
    assert_eq!((sim.state(), sim.finished.len()), (SUCCEEDED, 2));
    assert_eq!(sim.notices.iter().filter(|notice| notice.contains("the pack is torn")).count(), 1);
}
