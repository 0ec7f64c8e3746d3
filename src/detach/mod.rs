//! The user's agents in all projects: the live ones, and those whose run has left something to come back to.

pub mod client;
pub mod connection;
pub mod launch;
pub mod messages;
pub mod registry;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use serde::{Deserialize, Serialize};

use self::connection::Connection;
use self::messages::{Hello, OrderAnswer, Request, ToClient};
use self::registry::Entry;
use crate::config::file::FileError;
use crate::config::paths::Paths;
use crate::features::conductor::RunOrders;
use crate::features::report::io::store::{self, ReportStore};
use crate::features::report::{Outcome, StoredReport};
use crate::text::{self, Digest};

/// This allows for the pause of a run, pi's exit and the `notify` program.
const STOP_PATIENCE: Duration = Duration::from_secs(30);
const ANSWER_PATIENCE: Duration = Duration::from_secs(5);
const MAX_NAME_CHARACTERS: usize = 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Working,
    #[strum(to_string = "waiting for you")]
    Waiting,
    Idle,
    Paused,
    Interrupted,
    /// Its run has ended, and nobody has read the report.
    Finished,
}

/// One agent. Its JSON is a line of `pi-suite ls --json`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedAgent {
    pub name: String,
    pub project: PathBuf,
    pub state: State,
    /// How the run of a finished agent ended.
    pub outcome: Option<Outcome>,
    /// The same in a few words, such as "7 of 8 done".
    pub ending: Option<String>,
    pub step: Option<String>,
    pub seconds: f64,
    pub cost: f64,
    /// The host's process id. An agent that has exited has none.
    pub pid: Option<u32>,
    pub attached: bool,
    /// The shell command that goes on with the run of an agent that has exited.
    pub resume: Option<String>,
    pub conversation: Option<String>,
    pub session_file: Option<PathBuf>,
    #[serde(skip)]
    source: Source,
}

#[derive(Debug, Clone, PartialEq)]
enum Source {
    Host { socket: PathBuf, first_name: String },
    Report(Box<StoredReport>),
}

#[derive(Debug, Default)]
pub struct AgentList {
    /// The live ones come first. Of the others, the latest comes first.
    pub agents: Vec<ListedAgent>,
    pub unreadable: Vec<FileError>,
}

#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    #[error("no agent is named \"{0}\". pi-suite ls lists them.")]
    Unknown(String),
    #[error("\"{wanted}\" fits several agents: {}", names.join(", "))]
    Ambiguous { wanted: String, names: Vec<String> },
    #[error("{0} takes no message now. Let its run end, or stop it.")]
    Busy(String),
    #[error("{0} has exited")]
    Exited(String),
    #[error("{name} cannot be reached: {cause}. It may be on another machine that shares this home folder.")]
    Unreachable { name: String, cause: io::Error },
    #[error("{0} has been asked to stop, and has not ended yet. pi-suite ls --json gives its process id.")]
    StillRunning(String),
    #[error(
        "{name} does not answer: its process is suspended or stuck.\nIf it is suspended, kill -CONT {pid} lets it stop. \
         Otherwise kill -KILL {pid} ends it, and its run can be resumed."
    )]
    Frozen { name: String, pid: u32 },
}

/// What comes of greeting a host.
#[derive(PartialEq, Eq)]
enum Greeted {
    Answered,
    Silent,
    Gone,
}

/// Such as "shop-3f9a". With the conversation's id for `identity`, an agent keeps its name after it has exited.
pub fn name_for(project: &Path, identity: &str) -> String {
    let folder = project.file_name().unwrap_or_default().to_string_lossy();
    let plain = |letter: char| if letter.is_alphanumeric() { letter } else { '-' };
    let stem: String = folder.chars().take(MAX_NAME_CHARACTERS).map(plain).collect();
    let stem = stem.trim_matches('-');
    format!("{}-{}", if stem.is_empty() { "agent" } else { stem }, &Digest::of(identity).as_str()[..4])
}

impl ListedAgent {
    fn of_entry(Entry { pid, socket, first_name, status, clock }: Entry) -> Self {
        let running = clock.running_since.map_or(0.0, |since| Timestamp::now().duration_since(since).as_secs_f64());
        Self {
            name: status.name,
            project: status.project,
            state: status.state,
            outcome: None,
            ending: None,
            step: status.step,
            seconds: clock.seconds + running.max(0.0),
            cost: status.cost,
            pid: Some(pid),
            attached: status.is_attached,
            resume: None,
            conversation: status.conversation,
            session_file: status.session_file,
            source: Source::Host { socket, first_name },
        }
    }

    fn of_report(stored: StoredReport) -> Self {
        let report = &stored.report;
        let state = match report.outcome {
            Outcome::Running => State::Working,
            Outcome::Interrupted => State::Interrupted,
            Outcome::Paused => State::Paused,
            Outcome::Succeeded | Outcome::Failed | Outcome::Stopped => State::Finished,
        };
        Self {
            name: name_for(&report.project, &report.conversation),
            project: report.project.clone(),
            state,
            outcome: (state == State::Finished).then_some(report.outcome),
            ending: (state == State::Finished).then(|| report.ending_in_brief()),
            step: report.current_step.clone(),
            seconds: report.seconds,
            cost: report.cost,
            pid: None,
            attached: false,
            resume: report.resume_command().map(str::to_owned),
            conversation: Some(report.conversation.clone()),
            session_file: report.session_file.clone(),
            source: Source::Report(Box::new(stored)),
        }
    }

    /// The options that the pi of an agent which has exited had.
    pub fn pi_options(&self) -> &[String] {
        match &self.source {
            Source::Report(stored) => &stored.report.pi_options,
            Source::Host { .. } => &[],
        }
    }

    pub fn is_live(&self) -> bool {
        matches!(self.source, Source::Host { .. })
    }

    pub fn is_in_project_of(&self, folder: &Path) -> bool {
        store::project_root(&self.project) == store::project_root(folder)
    }

    fn is_named(&self, wanted: &str) -> bool {
        self.name == wanted || matches!(&self.source, Source::Host { first_name, .. } if first_name == wanted)
    }

    pub fn connect(&self) -> Result<Connection, AgentError> {
        let Source::Host { socket, .. } = &self.source else { return Err(AgentError::Exited(self.name.clone())) };
        UnixStream::connect(socket).and_then(Connection::new).map_err(|cause| self.unreachable(cause))
    }

    fn unreachable(&self, cause: io::Error) -> AgentError {
        AgentError::Unreachable { name: self.name.clone(), cause }
    }

    /// Whether the host is still there. One that is only slow counts as there.
    pub fn answers(&self) -> bool {
        self.greet() != Greeted::Gone
    }

    /// A host that was killed a moment ago holds its entry until its last thread has ended, and then closes this
    /// connection unanswered.
    fn greet(&self) -> Greeted {
        let Ok(mut host) = self.connect() else { return Greeted::Gone };
        host.set_patience(ANSWER_PATIENCE);
        match host.send(&Hello::new(Request::Start)).and_then(|()| host.wait_for_message::<serde_json::Value>()) {
            Ok(_) => Greeted::Answered,
            Err(error) if error.kind() == ErrorKind::WouldBlock => Greeted::Silent,
            Err(_) => Greeted::Gone,
        }
    }

    /// Asks a live agent to pause its run and end, and waits until it has. No process is sent a signal.
    pub fn stop(&self) -> Result<(), AgentError> {
        let greeted = self.greet();
        let mut host = self.connect()?;
        host.set_patience(STOP_PATIENCE);
        // A frozen host is asked too, and finds the request as soon as it goes on.
        host.send(&Hello::new(Request::Stop)).map_err(|cause| self.unreachable(cause))?;
        if let (Greeted::Silent, Some(pid)) = (greeted, self.pid) {
            return Err(AgentError::Frozen { name: self.name.clone(), pid });
        }
        loop {
            match host.read_more() {
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    return Err(AgentError::StillRunning(self.name.clone()));
                }
                Err(_) => return Ok(()),
            }
        }
    }

    /// Gives a live agent a message. One that is in the middle of a run refuses, since the run would take the answer.
    pub fn tell(&self, message: String) -> Result<(), AgentError> {
        let mut host = self.connect()?;
        host.set_patience(ANSWER_PATIENCE);
        let answer = host.send(&Hello::new(Request::Tell(message))).and_then(|()| host.wait_for_message());
        match answer.map_err(|cause| self.unreachable(cause))? {
            ToClient::Started { .. } => Ok(()),
            _ => Err(AgentError::Busy(self.name.clone())),
        }
    }

    /// Gives a live agent orders for a plan's run. One of an older pi-suite refuses them unread.
    pub fn order(&self, orders: &RunOrders) -> Result<OrderAnswer, AgentError> {
        let Ok(mut host) = self.connect() else { return Ok(OrderAnswer::NotHere) };
        host.set_patience(STOP_PATIENCE);
        match host.send(&Hello::new(Request::Order(orders.clone()))).and_then(|()| host.wait_for_message()) {
            Ok(ToClient::Ordered(answer)) => Ok(answer),
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => Err(self.unreachable(cause)),
            // It has ended in this very moment.
            Ok(_) | Err(_) => Ok(OrderAnswer::NotHere),
        }
    }

    /// Takes an agent that has exited off the list, until its run goes on. Its report and its conversation stay.
    pub fn dismiss(&self, paths: &Paths) -> io::Result<()> {
        match &self.source {
            Source::Report(stored) => ReportStore::new(paths).dismiss(&stored.report),
            Source::Host { .. } => Ok(()),
        }
    }
}

/// The agents that have a process. This reads no report, so it is quick, and none of them is [`State::Finished`].
pub fn live(paths: &Paths) -> AgentList {
    live_where(paths, |entry| !entry.status.is_worker)
}

fn live_where(paths: &Paths, is_wanted: impl Fn(&Entry) -> bool) -> AgentList {
    let mut list = AgentList::default();
    for file in registry::live_files(&registry::folder(paths)) {
        match registry::read(&file) {
            Ok(entry) => list.agents.extend(entry.filter(&is_wanted).map(ListedAgent::of_entry)),
            Err(error) => list.unreadable.push(error),
        }
    }
    list.agents.sort_by(|a, b| a.name.cmp(&b.name));
    list
}

/// The live agents, and each other one whose last run can go on or has an unread report.
pub fn list(paths: &Paths) -> AgentList {
    let store = ReportStore::new(paths);
    let mut list = live(paths);
    for stored in store.latest_of_each_conversation() {
        let is_unread = !stored.read;
        let is_dismissed = store.is_dismissed(&stored.report);
        let exited = ListedAgent::of_report(stored);
        if let Some(live) = list.agents.iter_mut().find(|live| live.name == exited.name && live.is_live()) {
            if live.state == State::Idle && exited.state == State::Finished && is_unread {
                live.state = State::Finished;
                live.outcome = exited.outcome;
                live.ending = exited.ending;
                live.seconds = exited.seconds;
                live.cost = exited.cost;
            }
            continue;
        }
        let is_worth_a_line = match exited.state {
            State::Paused | State::Interrupted => is_unread || exited.resume.is_some(),
            State::Finished => is_unread,
            // A run with no entry is about to end, or is in print mode, where nobody can attach.
            State::Working | State::Waiting | State::Idle => false,
        };
        if is_worth_a_line && !is_dismissed {
            list.agents.push(exited);
        }
    }
    list
}

/// `wanted` is a name, or the start of a listed agent's. A whole name also finds an agent that is no longer listed.
pub fn find(paths: &Paths, wanted: &str) -> Result<ListedAgent, AgentError> {
    let mut found = live_where(paths, |_| true).agents;
    found.retain(|agent| agent.is_named(wanted));
    if found.is_empty() {
        let reports = ReportStore::new(paths).latest_of_each_conversation();
        found.extend(reports.into_iter().map(ListedAgent::of_report).find(|agent| agent.is_named(wanted)));
    }
    if found.is_empty() && !wanted.is_empty() {
        found = list(paths).agents;
        found.retain(|agent| agent.name.starts_with(wanted));
    }
    let wanted = text::preview(wanted, 60);
    match found.len() {
        0 => Err(AgentError::Unknown(wanted)),
        1 => Ok(found.remove(0)),
        _ => Err(AgentError::Ambiguous { wanted, names: found.into_iter().map(|agent| agent.name).collect() }),
    }
}

/// Calls `on_change`, on another thread, whenever [`list`] may have changed, until the watcher is dropped. Nothing runs
/// in between. A host that is killed changes no file, so a thread waits for the lock of each live one.
pub fn watch(paths: &Paths, on_change: impl Fn() + Send + Sync + 'static) -> notify::Result<RecommendedWatcher> {
    let folder = registry::private_folder(paths)?;
    let reports = ReportStore::new(paths).create_folder()?;
    let listener = Arc::new(Listener { folder: folder.clone(), awaited: Mutex::default(), on_change });
    let for_changes = Arc::clone(&listener);
    let on_settled = move || {
        for_changes.await_new_hosts();
        (for_changes.on_change)();
    };
    // An agent rewrites its entry as one step ends and again as the next begins, which is when it is most in a hurry.
    let mut watcher = crate::os::watch::settled(|_| true, on_settled)?;
    watcher.watch(&folder, RecursiveMode::NonRecursive)?;
    watcher.watch(&reports, RecursiveMode::Recursive)?;
    listener.await_new_hosts();
    Ok(watcher)
}

struct Listener<F> {
    folder: PathBuf,
    /// The entry files for whose host a thread is waiting.
    awaited: Mutex<HashSet<PathBuf>>,
    on_change: F,
}

impl<F: Fn() + Send + Sync + 'static> Listener<F> {
    fn await_new_hosts(self: &Arc<Self>) {
        let mut awaited = self.awaited.lock().unwrap_or_else(PoisonError::into_inner);
        let live: HashSet<PathBuf> = registry::live_files(&self.folder).into_iter().collect();
        for file in live.difference(&awaited) {
            let file = file.clone();
            let listener = Arc::downgrade(self);
            thread::spawn(move || {
                registry::wait_for_end(&file);
                if let Some(listener) = listener.upgrade() {
                    (listener.on_change)();
                }
            });
        }
        *awaited = live;
    }
}
