//! The agent's entry in the user's list of agents, and the clients that it brings.

use std::io;
use std::path::PathBuf;

use jiff::Timestamp;

use super::inbox::LoopMessage;
use super::{Agent, PiState, View, ViewEvent};
use crate::config::paths::Paths;
use crate::detach::connection::{Connection, Visitor};
use crate::detach::messages::ToClient;
use crate::detach::registry::{self, Clock, Registration, Status};
use crate::detach::{self, State};
use crate::engine::Event;
use crate::features::agents::AgentsAction;
use crate::features::remedies::RemedyAction;
use crate::features::remedies::io::Orderer;
use crate::features::review::ReviewAction;
use crate::features::run::{self, LatestRun, RunState};
use crate::pi::owner::OtherOwner;
use crate::pi::protocol::{Activity, FromBridge};

#[derive(Debug, thiserror::Error)]
#[error("{} cannot be used, so nobody could attach to this agent: {cause}", folder.display())]
pub struct NotListed {
    folder: PathBuf,
    cause: io::Error,
}

pub(super) struct Listing {
    registration: Option<Registration>,
    /// With `None`, the list is in the agent's own folders.
    paths: Option<Paths>,
    /// Only a worker has one. Any other agent is named after its conversation.
    worker_name: Option<String>,
    started: Timestamp,
    is_attached: bool,
    is_dialog_open: bool,
    other_owner: Option<OtherOwner>,
}

impl Listing {
    pub fn new() -> Self {
        Self {
            registration: None,
            paths: None,
            worker_name: None,
            started: Timestamp::now(),
            is_attached: false,
            is_dialog_open: false,
            other_owner: None,
        }
    }

    pub fn note(&mut self, event: &Event) {
        match event {
            Event::Bridge(FromBridge::Activity { activity: Activity::DialogOpened { .. } }) => {
                self.is_dialog_open = true;
            }
            Event::Bridge(FromBridge::Activity { activity: Activity::DialogClosed }) | Event::Unlinked => {
                self.is_dialog_open = false;
            }
            Event::Ownership(other) => self.other_owner.clone_from(other),
            _ => {}
        }
    }

    /// An agent that is ending is no longer offered to anybody.
    pub fn withdraw(&mut self) {
        self.registration = None;
    }
}

impl Agent {
    /// Has [`Agent::join_list`] use the list in `paths`. The demo has folders of its own, but is on the user's list.
    pub fn use_list_in(&mut self, paths: Paths) {
        self.listing.paths = Some(paths);
    }

    pub(super) fn list_paths(&self) -> &Paths {
        self.listing.paths.as_ref().unwrap_or(self.paths())
    }

    /// Has [`Agent::join_list`] enter the agent as a worker, which only its name finds.
    pub fn name_as_worker(&mut self, name: String) {
        self.listing.worker_name = Some(name);
    }

    pub fn list_folder(&self) -> PathBuf {
        registry::folder(self.list_paths())
    }

    /// Puts the agent on the user's list. From then on, its view gets [`ViewEvent::Attach`] for each client.
    pub fn join_list(&mut self) -> Result<(), NotListed> {
        let paths = self.list_paths();
        let sender = self.inbox.sender();
        let on_visitor = move |visitor| sender.send(LoopMessage::Visitor(visitor));
        let registration = Registration::new(paths, self.link.folder(), self.status(), self.clock(), on_visitor)
            .map_err(|cause| NotListed { folder: self.list_folder(), cause })?;
        self.listing.registration = Some(registration);
        Ok(())
    }

    pub fn is_listed(&self) -> bool {
        self.listing.registration.is_some()
    }

    /// The name follows the conversation, if this agent owns one.
    pub fn name(&self) -> String {
        if let Some(name) = &self.listing.worker_name {
            return name.clone();
        }
        let process = std::process::id().to_string();
        match self.engine.info() {
            Some(info) if self.listing.other_owner.is_none() => detach::name_for(&info.cwd, &info.id),
            Some(info) => detach::name_for(&info.cwd, &process),
            None => detach::name_for(&self.setup.environment.folder, &process),
        }
    }

    /// The pi-suite that had this conversation open first, while it still has.
    pub fn other_owner(&self) -> Option<&OtherOwner> {
        self.listing.other_owner.as_ref()
    }

    pub fn set_attached(&mut self, is_attached: bool) {
        self.listing.is_attached = is_attached;
        self.tell(Event::Agents(AgentsAction::Watch(is_attached)));
        self.update_listing();
    }

    /// Returns the name, once `pi-suite ls` would show the agent as it is now.
    pub fn publish(&mut self) -> String {
        self.update_listing();
        if let Some(registration) = &self.listing.registration {
            registration.wait_until_written();
        }
        self.name()
    }

    /// Tells whoever has started this agent in the background that it is there.
    pub fn answer_starter(&mut self, starter: &Connection) {
        let _ = starter.send(&ToClient::Started { name: self.publish() });
    }

    pub(super) fn update_listing(&mut self) {
        if let Some(mut registration) = self.listing.registration.take() {
            registration.update(self.status(), self.clock());
            self.listing.registration = Some(registration);
        }
    }

    pub(super) fn on_visitor(&mut self, visitor: Visitor, view: &mut dyn View) {
        match visitor {
            Visitor::Attach(terminal) => view.handle(self, ViewEvent::Attach(terminal)),
            Visitor::Start(starter) => self.answer_starter(&starter),
            Visitor::Tell(sender, _) if self.engine.underway().run || self.engine.info().is_none() => {
                let _ = sender.send(&ToClient::failure("this agent is busy"));
            }
            Visitor::Tell(sender, message) => {
                self.inbox.sender().event(Event::Review(ReviewAction::TakeNotes(message)));
                self.answer_starter(&sender);
            }
            Visitor::Order(sender, orders) => {
                self.inbox.sender().event(Event::Remedy(RemedyAction::Sent(orders, Orderer(sender))));
            }
            Visitor::Stop(stopper) => {
                self.stoppers.push(stopper);
                self.stop(view);
            }
        }
    }

    /// The run, unless it has ended, or is another pi-suite's.
    fn open_run(&self) -> Option<LatestRun<'_>> {
        let run = run::latest(self.engine.features())?;
        let is_open = !matches!(run.state(), RunState::Ended(_)) && self.listing.other_owner.is_none();
        is_open.then_some(run)
    }

    fn status(&self) -> Status {
        let info = self.engine.info();
        let run = self.open_run();
        Status {
            name: self.name(),
            project: info.map_or(&self.setup.environment.folder, |info| &info.cwd).clone(),
            conversation: info.map(|info| info.id.clone()),
            session_file: info.and_then(|info| Some(info.cwd.join(info.file.as_ref()?))),
            state: self.listed_state(),
            step: run.and_then(LatestRun::place),
            cost: run.map_or(self.engine.session().usage().cost, |run| run.spent().usage.cost),
            is_attached: self.listing.is_attached,
            is_worker: self.listing.worker_name.is_some(),
        }
    }

    pub fn listed_state(&self) -> State {
        let features = self.engine.features();
        let is_user_awaited = self.listing.is_dialog_open
            || features
                .conductor
                .get()
                .is_some_and(|conductor| conductor.workers().any(|(.., live)| live.dialog.is_some()))
            || self.engine.question().is_some()
            || features.plan.review_is_awaited()
            || matches!(self.state, PiState::Crashed(_));
        if is_user_awaited && self.engine.is_interactive() {
            State::Waiting
        } else if self.engine.underway().is_at_work() {
            State::Working
        } else if self.open_run().is_some() {
            State::Paused
        } else {
            State::Idle
        }
    }

    /// The time of the run, or with no run the agent's own.
    fn clock(&self) -> Clock {
        match self.open_run() {
            Some(run) => Clock {
                seconds: run.spent().time.as_secs_f64(),
                running_since: run.is_active().then(|| self.engine.now()),
            },
            None => Clock { seconds: 0.0, running_since: Some(self.listing.started) },
        }
    }
}
