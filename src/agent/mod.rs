//! One supervised pi with its engine. It needs no terminal: a [`View`] shows it and steers it.

pub mod bridge;
mod drafts;
mod effects;
mod event_loop;
mod follower;
pub mod inbox;
pub mod keep_awake;
mod lanes;
mod leaving;
mod link;
mod listing;
pub mod log;
pub(crate) mod ownership;
mod programs;
mod pty;
mod rpc;
mod signals;
mod sleep;
mod supervise;
mod view;

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::PathBuf;

pub use self::event_loop::READ_BUDGET;
use self::lanes::Lanes;
use self::leaving::Leaving;
use self::listing::Listing;
pub use self::listing::NotListed;
use self::pty::Pty;
pub use self::pty::PtySize;
pub use self::supervise::{PiMode, PiState};
pub use self::view::{UserActivity, View, ViewEvent, Watched};
use crate::agent::inbox::{Inbox, LoopMessage};
use crate::agent::keep_awake::KeepAwake;
use crate::agent::link::{Link, SocketError};
use crate::agent::log::{Log, LogError};
use crate::agent::ownership::Ownership;
use crate::agent::rpc::Rpc;
use crate::agent::sleep::SleepWatch;
use crate::checkpoint::changes;
use crate::config::file::FileError;
use crate::config::paths::Paths;
use crate::config::settings::Settings;
use crate::detach::connection::{Connection, Visitor};
use crate::engine::{Engine, Event, Show};
use crate::os::Environment;
use crate::os::process::{Process, Report};
use crate::os::signals::Signals;
use crate::os::wake::Waker;
use crate::pi::args::Args;
use crate::pi::folders;
use crate::pi::install::Pi;
use crate::pi::protocol::{FromBridge, Ticket, ToBridge};
use crate::sandbox::{ItemSandbox, Secrets};

/// What an agent is started with.
pub struct Setup {
    pub pi: Pi,
    pub args: Args,
    pub mode: PiMode,
    pub paths: Paths,
    pub environment: Environment,
    /// How the user started us, such as `pi-suite run`. Another pi-suite names it as the conversation's owner.
    pub command: &'static str,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// Settings that cannot be read stop the start, since one of them may be there to switch something off.
    #[error(transparent)]
    Settings(#[from] FileError),
    #[error(transparent)]
    Log(#[from] LogError),
    #[error(transparent)]
    Socket(#[from] SocketError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Work that involves the view or the PTY. It is done in order, once the engine has had its events.
enum Pending {
    Show(Show),
    PiReport(Report),
    PiStderr(Vec<u8>),
    /// Send the bridge this message, which may be typed if the user's keys can be held back.
    OfferTyping(ToBridge),
    /// Paste this into pi's stdin, with Enter.
    Type(String),
    ReleaseKeys,
    Visitor(Visitor),
}

pub struct Agent {
    setup: Setup,
    settings: Settings,
    engine: Engine,
    pending: VecDeque<Pending>,

    state: PiState,
    /// pi has stopped itself, as it does on Ctrl+Z.
    is_pi_suspended: bool,
    leaving: Leaving,
    pi: Option<Process>,
    pty: Option<Pty>,
    pty_size: PtySize,
    resume_token: String,
    rpc: Option<Rpc>,
    /// The commands that the engine has started.
    programs: HashMap<Ticket, Process>,
    /// Only a worker has one.
    sandbox: Option<ItemSandbox>,

    inbox: Inbox,
    listing: Listing,
    link: Link,
    ownership: Ownership,
    lanes: Lanes,
    keep_awake: KeepAwake,
    sleep_watch: SleepWatch,
    activity_log: PathBuf,
    log: Log,
    /// Each `pi-suite stop` waits until its connection closes, so these are dropped after the conversation's lock.
    stoppers: Vec<Connection>,
    /// This is dropped last, so that no signal cuts the other fields' cleanup short.
    signals: Signals,
    first_ending_signal: Option<i32>,
}

impl Agent {
    /// pi is not started until [`Agent::run`].
    pub fn new(setup: Setup, mut engine: Engine) -> Result<Self, StartError> {
        engine.remember_pi_options(setup.args.lasting());
        let mut settings = Settings::load(&setup.paths.config)?;
        // A worker's files are a private copy, which nobody rewinds.
        settings.checkpoints.enabled &= !engine.features().serving.is_worker();
        let log = Log::start(&setup.paths, &setup.pi)?;
        let inbox = Inbox::new()?;
        let activity_log = changes::new_log_path(&setup.paths.data);
        Ok(Self {
            signals: Signals::watch(&[], &inbox.waker())?,
            first_ending_signal: None,
            link: Link::listen(inbox.sender())?,
            ownership: Ownership::new(&setup.paths.state, setup.command, inbox.sender()),
            lanes: Lanes::default(),
            keep_awake: KeepAwake::default(),
            sleep_watch: SleepWatch::new(),
            pending: VecDeque::new(),
            state: PiState::Running,
            is_pi_suspended: false,
            leaving: Leaving::No,
            listing: Listing::new(),
            stoppers: Vec::new(),
            pi: None,
            pty: None,
            pty_size: PtySize::default(),
            resume_token: format!("{:016x}{:016x}", RandomState::new().hash_one(0), RandomState::new().hash_one(1)),
            rpc: None,
            programs: HashMap::new(),
            sandbox: None,
            setup,
            settings,
            engine,
            inbox,
            activity_log,
            log,
        })
    }

    /// The secret with which pi signs the command that resumes it. It stands in for the terminal's.
    pub fn resume_token(&self) -> &str {
        &self.resume_token
    }

    /// Confines pi and the commands of steps. pi must not have started yet.
    pub fn confine(&mut self, sandbox: Option<ItemSandbox>) {
        self.sandbox = sandbox;
    }

    /// They are looked up each time, since pi refreshes its tokens.
    fn secrets(&self) -> Secrets {
        let known = self.engine.info().map(|info| info.agent_dir.clone());
        Secrets::find(&self.setup.environment, &known.unwrap_or_else(|| folders::agent(&self.setup.paths.home)))
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn paths(&self) -> &Paths {
        &self.setup.paths
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// A resumed conversation has a folder of its own, which need not be the one that pi-suite started in.
    pub fn environment(&self) -> Environment {
        match self.engine.info() {
            Some(info) => self.setup.environment.at(&info.cwd),
            None => self.setup.environment.clone(),
        }
    }

    /// With this, another thread has the loop call [`View::draw`].
    pub fn waker(&self) -> Waker {
        self.inbox.waker()
    }

    /// Gives the engine an event, and carries out its effects. The view hears of them before the loop sleeps again,
    /// or at once from [`Agent::update_view`].
    pub fn tell(&mut self, event: Event) {
        self.log.event(&event);
        self.listing.note(&event);
        match &event {
            Event::Unlinked => self.pending.push_back(Pending::ReleaseKeys),
            Event::Exited(ticket, _) => {
                self.programs.remove(ticket);
            }
            Event::Bridge(FromBridge::CallResult(_) | FromBridge::UserShell { .. }) => {
                self.engine.keep_secret(self.secrets());
            }
            _ => {}
        }
        let (now, slept) = self.sleep_watch.look();
        for event in slept.map(Event::Slept).into_iter().chain([event]) {
            for effect in self.engine.handle(event, now) {
                self.perform(effect);
            }
        }
        let needs_machine = self.engine.underway().has_run() && !self.engine.features().serving.is_worker();
        self.keep_awake.set(needs_machine, &self.setup.environment);
    }

    /// Passes on all that the engine and pi have for the view.
    pub fn update_view(&mut self, view: &mut dyn View) {
        while let Some(pending) = self.pending.pop_front() {
            match pending {
                Pending::Show(show) => view.handle(self, ViewEvent::Show(show)),
                Pending::PiReport(report) => self.on_pi_report(report, view),
                Pending::Visitor(visitor) => self.on_visitor(visitor, view),
                Pending::PiStderr(bytes) => view.handle(self, ViewEvent::PiStderr(&bytes)),
                Pending::OfferTyping(message) => {
                    let keys_are_held = view.user_activity().allows_typing && self.pty.as_mut().is_some_and(Pty::hold);
                    self.send_to_bridge(message, keys_are_held);
                }
                Pending::Type(text) => {
                    if let Some(pty) = &mut self.pty {
                        pty.submit(&text);
                    }
                }
                Pending::ReleaseKeys => {
                    if let Some(pty) = &mut self.pty {
                        pty.release();
                    }
                }
            }
        }
        self.update_listing();
        view.handle(self, ViewEvent::EngineChanged);
    }

    /// Queues the user's keys, or the terminal's answers, for pi's PTY.
    pub fn send_to_pi(&mut self, bytes: &[u8]) {
        if let Some(pty) = &mut self.pty {
            pty.send(bytes);
        }
    }

    /// Whether the view should read more keys now.
    pub fn takes_input(&self) -> bool {
        !matches!(self.state, PiState::Quitting { .. }) && !self.pty.as_ref().is_some_and(Pty::is_full)
    }

    /// The size also holds for a pi that is started later.
    pub fn resize_pty(&mut self, size: PtySize) {
        self.pty_size = size;
        if let Some(pty) = &self.pty {
            pty.resize(size);
        }
    }

    fn on_message(&mut self, message: LoopMessage) {
        match message {
            LoopMessage::Event(Event::Bridge(FromBridge::Type { text })) => self.pending.push_back(Pending::Type(text)),
            LoopMessage::Event(Event::Bridge(FromBridge::Release)) => self.pending.push_back(Pending::ReleaseKeys),
            LoopMessage::Event(Event::Bridge(FromBridge::Draft { text })) => self.on_draft(&text),
            LoopMessage::Event(event) => {
                if let Event::Bridge(FromBridge::Session(info)) = &event {
                    let other_owner = self.ownership.enter(&info.id);
                    self.tell(Event::Ownership(other_owner));
                    self.restore_draft(info);
                }
                self.tell(event);
            }
            LoopMessage::OwnerLeft { conversation } => {
                if self.ownership.end_wait(&conversation) {
                    let other_owner = self.ownership.enter(&conversation);
                    self.tell(Event::Ownership(other_owner));
                }
            }
            LoopMessage::Visitor(visitor) => self.pending.push_back(Pending::Visitor(visitor)),
            LoopMessage::Linked(writer) => self.link.adopt(writer),
            LoopMessage::PiStderr(bytes) => self.pending.push_back(Pending::PiStderr(bytes)),
            LoopMessage::PiReport(report) => {
                self.log.pi(&report);
                if matches!(report, Report::Ended(_)) {
                    self.pi = None;
                    self.tell(Event::PiEnded);
                }
                self.pending.push_back(Pending::PiReport(report));
            }
        }
    }

    /// A message may be typed only if `keys_are_held`: the user's keys are held back, and pi has read all earlier ones.
    fn send_to_bridge(&self, mut message: ToBridge, keys_are_held: bool) {
        if let ToBridge::Deliver { typeable, .. } = &mut message {
            *typeable = keys_are_held;
        }
        self.link.send(message);
    }
}
