//! The runner against a model of pi in which anything can go wrong at any moment.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::engine::{Effect, Engine, Event, WorkTree};
use crate::pi::protocol::{Done, FromBridge, Ticket, ToBridge};
use crate::pi::session::tests::{Transcript, seeded};
use crate::workflow::{Outcome, RunState, Store, Stores};

#[derive(Debug, Clone, Copy)]
enum Happening {
    /// pi takes the next request, or else the turn or the command ends well.
    Progress,
    Fail,
    Escape,
    UserMessage,
    Reload,
    KillPi,
    KillBoth,
    Command(&'static str),
}

struct Sim {
    engine: Engine,
    now: Timestamp,
    stores: Arc<Stores>,
    pi: Transcript,
    /// How many of pi's lines the engine has been given.
    told: usize,
    requests: VecDeque<ToBridge>,
    turn: Option<String>,
    command: Option<Ticket>,
    /// Each message that got a whole answer, and each command that exited 0.
    finished: Vec<String>,
    /// A command has ended, and pi has not stored that yet.
    unrecorded: bool,
}

impl Sim {
    fn start(workflow: Value) -> Self {
        let text_of = |store| {
            Ok(match store {
                Store::Messages => json!({"1": "a", "2": "b", "3": "c", "4": "d"}).to_string(),
                Store::Commands => json!({"1": "make"}).to_string(),
                Store::Workflows => workflow.to_string(),
            })
        };
        let mut sim = Self {
            engine: Engine::new(true),
            now: Timestamp::UNIX_EPOCH,
            stores: Arc::new(Stores::parse(Path::new(""), text_of)),
            pi: Transcript::default(),
            told: 0,
            requests: VecDeque::new(),
            turn: None,
            command: None,
            finished: Vec::new(),
            unrecorded: false,
        };
        sim.link();
        sim.tell(Event::Command("workflow".into()));
        while sim.pi.lines.is_empty() {
            sim.happen(Happening::Progress);
        }
        sim
    }

    fn tell(&mut self, event: Event) {
        for effect in self.engine.handle(event, self.now) {
            match effect {
                Effect::Bridge(request) => self.requests.push_back(request),
                Effect::Stores(ticket, _) => self.tell(Event::Stores(Some(ticket), self.stores.clone())),
                Effect::Prefs { ticket, file, .. } => self.tell(Event::Prefs(ticket, file, Ok(None))),
                Effect::Checkpoint(ticket, _) => {
                    self.tell(Event::Checkpoint(ticket, Err(crate::timeline::NoCheckpoint::OutsideGit)))
                }
                Effect::CheckChanges(ticket) => self.tell(Event::Changes(ticket, Ok(WorkTree::Changed))),
                Effect::Spawn(ticket, _) => assert!(self.command.replace(ticket).is_none() && self.turn.is_none()),
                Effect::Kill(_) => self.end_command(Err("was killed".into())),
                _ => {}
            }
        }
    }

    fn bridge(&mut self, message: FromBridge) {
        let entries = self.pi.entries(std::mem::replace(&mut self.told, self.pi.lines.len()));
        self.tell(Event::Entries(entries));
        self.tell(Event::Bridge(message));
    }

    fn link(&mut self) {
        self.tell(Event::Conversation("s".into()));
        let position = json!({"leaf": self.pi.leaf, "last": self.last()});
        let session = json!({"type": "session", "id": "s", "cwd": "", "agent_dir": "", "one_shot": false, "position": position, "lines": []});
        self.bridge(serde_json::from_value(session).unwrap());
    }

    fn last(&self) -> Option<String> {
        self.pi.lines.len().checked_sub(1).map(|index| format!("e{index}"))
    }

    fn end_turn(&mut self, stop: &str) {
        let Some(prompt) = self.turn.take() else { return };
        self.pi.assistant(stop);
        self.finished.extend((stop == "stop" && prompt != "mine").then_some(prompt));
        self.bridge(FromBridge::Settled { aborted: stop == "aborted" });
    }

    fn end_command(&mut self, result: Result<(), String>) {
        let Some(ticket) = self.command.take() else { return };
        self.finished.extend(result.is_ok().then(|| "make".to_owned()));
        self.unrecorded = result.is_ok();
        self.tell(Event::Exited(ticket, result));
    }

    fn serve(&mut self, request: ToBridge) {
        let (ticket, result) = match request {
            ToBridge::Deliver { ticket, .. } | ToBridge::Navigate { ticket, .. } if self.turn.is_some() => {
                (ticket, Done::Busy)
            }
            ToBridge::AwaitIdle { ticket, .. } => {
                self.end_turn("stop");
                (ticket, Done::Ok)
            }
            ToBridge::Deliver { ticket, text, .. } => {
                self.pi.user(&text);
                self.turn = Some(text.to_string());
                (ticket, Done::Ok)
            }
            ToBridge::Navigate { ticket, target } => {
                self.pi.leaf = serde_json::from_value(json!(target)).unwrap();
                self.bridge(
                    serde_json::from_value(json!({"type": "moved", "leaf": target, "last": self.last()})).unwrap(),
                );
                (ticket, Done::Ok)
            }
            ToBridge::Append { name, data } => {
                self.unrecorded &= !self.requests.iter().all(|request| !matches!(request, ToBridge::Append { .. }));
                return drop(self.pi.add("custom", json!({"customType": name, "data": data})));
            }
            ToBridge::Abort => return self.end_turn("aborted"),
            _ => return,
        };
        self.bridge(FromBridge::Done { ticket, result });
    }

    fn happen(&mut self, happening: Happening) {
        self.now += SignedDuration::from_secs(1);
        match happening {
            Happening::Progress => match self.requests.pop_front() {
                Some(request) => self.serve(request),
                None if self.turn.is_some() => self.end_turn("stop"),
                None => self.end_command(Ok(())),
            },
            Happening::Fail if self.turn.is_some() => self.end_turn("error"),
            Happening::Fail => self.end_command(Err("exited with status 1".into())),
            Happening::Escape if self.turn.is_some() => self.end_turn("aborted"),
            Happening::Escape => self.bridge(FromBridge::Escape),
            Happening::UserMessage if self.turn.is_none() && self.command.is_none() => {
                self.pi.user("mine");
                self.turn = Some("mine".into());
            }
            Happening::Reload | Happening::KillPi => {
                self.requests.clear();
                if matches!(happening, Happening::KillPi) {
                    (self.turn, self.pi.leaf) = (None, self.last());
                    self.tell(Event::PiEnded);
                }
                self.tell(Event::Unlinked);
                self.link();
            }
            // In that one instant nobody can know that the command has run.
            Happening::KillBoth if !self.unrecorded => {
                (self.engine, self.told, self.turn, self.command) = (Engine::new(true), 0, None, None);
                self.requests.clear();
                self.pi.leaf = self.last();
                self.link();
            }
            Happening::Command(line) => self.tell(Event::Command(line.into())),
            _ => {}
        }
    }

    fn state(&self) -> Option<RunState> {
        self.engine.run().map(|run| run.state.clone())
    }

    fn run_on(&mut self) {
        (0..200).for_each(|_| self.happen(Happening::Progress));
    }
}

fn happening() -> impl Strategy<Value = Happening> {
    use Happening::*;
    let others =
        [Fail, Escape, UserMessage, Reload, KillPi, KillBoth, Command("workflow pause"), Command("workflow pause now")];
    prop_oneof![10 => Just(Progress), 3 => Just(Command("workflow resume")), 3 => prop::sample::select(others.to_vec())]
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn no_step_is_lost_or_finished_twice(happenings in prop::collection::vec(happening(), 0..140)) {
        let steps = json!([{"tree": 1}, {"cmd": 1}, {"msg": 3, "onlyIfChanges": true}, {"msg": 3}]);
        let mut sim = Sim::start(json!({"start": [{"msg": 1}, {"msg": 2}], "loop": steps, "finally": [{"msg": 4}]}));
        let wanted = ["a", "b", "make", "c", "c", "make", "c", "c", "d"];
        for happening in happenings {
            sim.happen(happening);
            if sim.state() == Some(RunState::Ended(Outcome::Succeeded)) {
                break;
            }
        }
        for _ in 0..3 {
            sim.happen(Happening::Command("workflow resume"));
            sim.run_on();
        }
        prop_assert_eq!(&sim.finished, &wanted);
        prop_assert_eq!(sim.state(), Some(RunState::Ended(Outcome::Succeeded)));
    }
}

#[test]
fn a_failure_can_be_skipped_and_the_summary_counts_it() {
    let mut sim = Sim::start(json!({"start": [{"cmd": 1, "onFail": "continue"}, {"cmd": 1}, {"msg": 1}]}));
    for _ in 0..2 {
        while sim.command.is_none() {
            sim.happen(Happening::Progress);
        }
        sim.happen(Happening::Fail);
    }
    assert_eq!(sim.state(), Some(RunState::Ended(Outcome::Failed)));
    sim.happen(Happening::Command("workflow skip"));
    sim.run_on();
    assert_eq!(sim.state(), Some(RunState::Ended(Outcome::Succeeded)));
    assert_eq!(sim.engine.run().unwrap().totals()[0], "3 steps: 1 done, 1 skipped, 1 allowed to fail");
}

#[test]
fn a_budget_pauses_and_each_resume_grants_it_again() {
    let mut sim =
        Sim::start(json!({"start": [{"msg": 1}, {"msg": 2}, {"msg": 3}, {"msg": 4}], "budget": {"cost": 0.5}}));
    sim.run_on();
    assert_eq!((sim.state(), sim.finished.len()), (Some(RunState::Paused("its budget of $0.5 is used up".into())), 2));
    sim.happen(Happening::KillBoth);
    sim.happen(Happening::Command("workflow resume"));
    sim.run_on();
    assert_eq!((sim.state(), sim.finished.len()), (Some(RunState::Ended(Outcome::Succeeded)), 4));
}

#[test]
fn a_damaged_record_is_not_resumed() {
    let mut sim = Sim::start(json!({"start": [{"msg": 1}]}));
    sim.pi.add("custom", json!({"customType": "pi-suite-run", "data": {"v": 99}}));
    sim.happen(Happening::KillBoth);
    assert_eq!(sim.state(), None);
    assert!(
        sim.requests.iter().any(|it| matches!(it, ToBridge::Notify { text, .. } if text.contains("cannot be resumed")))
    );
}
