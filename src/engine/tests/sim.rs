//! A pi and a host in memory. Every answer waits until a test lets it come, so it can be late or lost.

use std::collections::{HashSet, VecDeque};
use std::path::Path;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::checkpoint::{NoCheckpoint, Preview, RewindPlan, SpanEnd, Written};
use crate::config::prefs::Prefs;
use crate::diff::{CheckpointId, Look};
use crate::engine::{Effect, Engine, Event};
use crate::features::report::ProjectReports;
use crate::features::run::{Run, RunState};
use crate::features::work::Finished;
use crate::features::workflow::io::Reading;
use crate::features::workflow::{Store, Stores};
use crate::features::{Problem, Show};
use crate::git::WorkTree;
use crate::os::process::Ending;
use crate::os::worker::Crash;
use crate::pi::protocol::{Done, FromBridge, Ticket, ToBridge};
use crate::pi::session::tests::Transcript;

#[derive(Debug, Clone, Copy)]
pub enum Happening {
    /// pi takes its next request, or else the host ends its next job, or else the turn or the command ends well.
    Progress,
    /// The host ends its next job ahead of pi.
    HostFirst,
    Fail,
    Escape,
    UserMessage,
    Reload,
    KillPi,
    KillBoth,
    Command(&'static str),
    Answer(char),
}

pub struct Sim {
    pub engine: Engine,
    pub pi: Transcript,
    pub command: Option<Ticket>,
    /// Each message that got a whole answer, and each command that exited 0.
    pub finished: Vec<String>,
    pub notices: Vec<String>,
    pub alerts: Vec<String>,
    /// The checkpoint at the start of each span panics.
    pub checkpoints_crash: bool,
    now: Timestamp,
    stores: Arc<Stores>,
    /// How many of pi's lines the engine has been given.
    told: usize,
    requests: VecDeque<ToBridge>,
    host_results: VecDeque<Event>,
    /// The tickets of the actions that pi has been asked for. None may come twice.
    asked: HashSet<Ticket>,
    turn: Option<String>,
    /// A command has ended, and pi has not stored that yet.
    unrecorded: bool,
}

fn ok<T: Send + 'static>(done: T) -> Result<T, Problem> {
    Ok(done)
}

fn checkpoint<T: Send + 'static>(done: T) -> Finished {
    Finished::of(Ok::<T, NoCheckpoint>(done))
}

pub fn result_of(work: &str, stores: &Arc<Stores>) -> Finished {
    let id = || CheckpointId("c".into());
    let end = || SpanEnd { after: id(), tally: Default::default(), authorship: Default::default(), at: None };
    match work {
        "begin span" => checkpoint(id()),
        "end span" => checkpoint(end()),
        "recover span" => checkpoint(Some(end())),
        "note activity" | "prune" => checkpoint(()),
        "preview rewind" => checkpoint(Preview::default()),
        "plan rewind" => checkpoint(RewindPlan {
            from: id(),
            to: id(),
            tally: Default::default(),
            unstaged: 0,
            left_alone: Vec::new(),
            remarks: Vec::new(),
        }),
        "write rewind" => checkpoint(Written::default()),
        "look at files" => Finished::of(Err::<Look, _>(NoCheckpoint::OutsideGit)),
        "use stores" => Finished::of(ok(Reading { stores: stores.clone(), saved: Ok(None), troubles: Vec::new() })),
        "read settings" => Finished::of(ok(Prefs::new())),
        "check work tree" => Finished::of(ok(WorkTree::Changed)),
        "load reports" => Finished::of(ok(ProjectReports::default())),
        "write settings" | "probe sandbox" | "save report" | "notify" => Finished::of(ok(())),
        other => panic!("the simulation cannot {other}"),
    }
}

impl Sim {
    /// The messages are "a" to "d" and "mine", and command 1 is `make`.
    pub fn new(workflow: &Value) -> Self {
        let text_of = |store| {
            Ok(match store {
                Store::Messages => json!({"1": "a", "2": "b", "3": "c", "4": "d", "5": "mine"}).to_string(),
                Store::Commands => json!({"1": "make"}).to_string(),
                Store::Workflows => workflow.to_string(),
            })
        };
        let mut sim = Self {
            engine: Engine::new(true),
            pi: Transcript::default(),
            command: None,
            finished: Vec::new(),
            notices: Vec::new(),
            alerts: Vec::new(),
            checkpoints_crash: false,
            now: Timestamp::UNIX_EPOCH,
            stores: Arc::new(Stores::parse(Path::new(""), text_of)),
            told: 0,
            requests: VecDeque::new(),
            host_results: VecDeque::new(),
            asked: HashSet::new(),
            turn: None,
            unrecorded: false,
        };
        sim.link();
        sim.run_on();
        sim
    }

    /// The same, with the workflow started and stored.
    pub fn start(workflow: &Value) -> Self {
        let mut sim = Self::new(workflow);
        sim.happen(Happening::Command("workflow"));
        while sim.pi.lines.is_empty() {
            sim.happen(Happening::Progress);
        }
        sim
    }

    pub fn tell(&mut self, event: Event) {
        for effect in self.engine.handle(event, self.now) {
            let result = match effect {
                Effect::Bridge(ToBridge::Notify { text, .. }) => {
                    self.notices.push(text);
                    continue;
                }
                Effect::Bridge(request) => {
                    self.accept(request);
                    continue;
                }
                Effect::Show(Show::Alert(text)) => {
                    self.alerts.push(text);
                    continue;
                }
                Effect::Spawn(ticket, _) => {
                    assert!(self.command.replace(ticket).is_none());
                    continue;
                }
                Effect::Kill(ticket) if self.command.take() == Some(ticket) => {
                    Event::Exited(ticket, Ending::Signal(15))
                }
                Effect::Work(ticket, errand) if self.checkpoints_crash && errand.name == "begin span" => {
                    let crash = NoCheckpoint::Crashed(Crash("the pack is torn".to_owned()));
                    Event::Finished(ticket, Finished::of(Err::<CheckpointId, _>(crash)))
                }
                Effect::Work(ticket, errand) => Event::Finished(ticket, result_of(errand.name, &self.stores)),
                _ => continue,
            };
            self.host_results.push_back(result);
        }
    }

    /// Moves the clock on, and wakes the engine only at the deadlines that it names.
    pub fn pass_minutes(&mut self, minutes: i64) {
        let end = self.now + jiff::SignedDuration::from_mins(minutes);
        while let Some(deadline) = self.engine.deadline().filter(|deadline| *deadline <= end) {
            self.now = deadline;
            self.tell(Event::Tick);
        }
        self.now = end;
    }

    fn accept(&mut self, request: ToBridge) {
        let action = |request: &ToBridge| match request {
            ToBridge::Deliver { ticket, .. } | ToBridge::Navigate { ticket, .. } => Some(*ticket),
            _ => None,
        };
        if let Some(ticket) = action(&request) {
            assert!(self.asked.insert(ticket), "{request:?} was asked for twice");
            assert!(self.requests.iter().all(|other| action(other).is_none()), "two jobs are in flight");
        }
        self.requests.push_back(request);
    }

    pub fn bridge(&mut self, message: Value) {
        self.report(serde_json::from_value(message).unwrap());
    }

    fn report(&mut self, message: FromBridge) {
        let entries = self.pi.entries(std::mem::replace(&mut self.told, self.pi.lines.len()));
        self.tell(Event::Entries(entries));
        self.tell(Event::Bridge(message));
    }

    fn link(&mut self) {
        self.tell(Event::Conversation("s".into()));
        let position = json!({"leaf": self.pi.leaf, "last": self.last()});
        self.bridge(json!({"type": "session", "id": "s", "cwd": "", "agent_dir": "", "one_shot": false,
                           "idle": self.turn.is_none(), "position": position, "lines": []}));
    }

    fn last(&self) -> Option<String> {
        self.pi.lines.len().checked_sub(1).map(|index| format!("e{index}"))
    }

    fn begin_turn(&mut self, text: &str) {
        self.bridge(json!({"type": "prompt", "id": 1, "typed": text, "prompt": text, "tools": []}));
        self.pi.user(text);
        self.turn = Some(text.to_owned());
    }

    fn end_turn(&mut self, stop: &str) {
        let Some(prompt) = self.turn.take() else { return };
        self.pi.assistant(stop);
        if stop == "stop" && prompt != "mine" {
            self.finished.push(prompt);
        }
        self.report(FromBridge::Settled { aborted: stop == "aborted" });
    }

    fn end_command(&mut self, status: i32) {
        let Some(ticket) = self.command.take() else { return };
        if status == 0 {
            self.finished.push("make".to_owned());
            self.unrecorded = true;
        }
        self.tell(Event::Exited(ticket, Ending::Exit(status)));
    }

    fn serve(&mut self, request: ToBridge) {
        let (ticket, result) = match request {
            ToBridge::Deliver { ticket, queue: false, .. } | ToBridge::Navigate { ticket, .. }
                if self.turn.is_some() =>
            {
                (ticket, Done::Busy)
            }
            ToBridge::AwaitIdle { ticket, .. } => {
                self.end_turn("stop");
                (ticket, Done::Ok)
            }
            ToBridge::Deliver { ticket, text, .. } => {
                self.end_turn("stop");
                self.begin_turn(&text);
                (ticket, Done::Ok)
            }
            ToBridge::Navigate { ticket, target } => {
                self.pi.leaf = serde_json::from_value(json!(target)).unwrap();
                self.bridge(json!({"type": "moved", "leaf": target, "last": self.last()}));
                (ticket, Done::Ok)
            }
            ToBridge::Append { name, data } => {
                self.unrecorded &= self.requests.iter().any(|request| matches!(request, ToBridge::Append { .. }));
                self.pi.add("custom", json!({"customType": name, "data": data}));
                return;
            }
            ToBridge::Abort => return self.end_turn("aborted"),
            _ => return,
        };
        self.report(FromBridge::Done { ticket, result });
    }

    pub fn happen(&mut self, happening: Happening) {
        self.now += SignedDuration::from_secs(1);
        match happening {
            Happening::Progress => self.progress(),
            Happening::HostFirst => {
                if let Some(result) = self.host_results.pop_front() {
                    self.tell(result);
                }
            }
            Happening::Fail if self.turn.is_some() => self.end_turn("error"),
            Happening::Fail => self.end_command(1),
            Happening::Escape if self.turn.is_some() => self.end_turn("aborted"),
            Happening::Escape => self.report(FromBridge::Escape),
            Happening::UserMessage if self.turn.is_none() => self.begin_turn("mine"),
            Happening::Reload | Happening::KillPi => {
                self.requests.clear();
                if matches!(happening, Happening::KillPi) {
                    self.turn = None;
                    self.pi.leaf = self.last();
                    self.tell(Event::PiEnded);
                }
                self.tell(Event::Unlinked);
                self.link();
            }
            // In the instant after a command has ended, nobody can know that it has run.
            Happening::KillBoth if !self.unrecorded => {
                self.engine = Engine::new(true);
                self.told = 0;
                self.turn = None;
                self.command = None;
                self.requests.clear();
                self.host_results.clear();
                self.asked.clear();
                self.pi.leaf = self.last();
                self.link();
            }
            Happening::Command(line) => self.tell(Event::Command(line.into())),
            Happening::Answer(key) => self.tell(Event::Answer(key)),
            Happening::UserMessage | Happening::KillBoth => {}
        }
    }

    fn progress(&mut self) {
        if let Some(request) = self.requests.pop_front() {
            self.serve(request);
        } else if let Some(result) = self.host_results.pop_front() {
            self.tell(result);
        } else if self.turn.is_some() {
            self.end_turn("stop");
        } else {
            self.end_command(0);
        }
    }

    pub fn run(&self) -> Option<&Run> {
        self.engine.features().runs.run()
    }

    pub fn state(&self) -> Option<RunState> {
        self.run().map(|run| run.state.clone())
    }

    /// Lets everything end well that is under way.
    pub fn run_on(&mut self) {
        for _ in 0..2000 {
            if self.requests.is_empty() && self.host_results.is_empty() && self.turn.is_none() && self.command.is_none()
            {
                return;
            }
            self.happen(Happening::Progress);
        }
        panic!("it never comes to rest");
    }

    pub fn give(&mut self, command: &'static str) {
        self.happen(Happening::Command(command));
        self.run_on();
    }
}
