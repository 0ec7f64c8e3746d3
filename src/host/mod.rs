//! The outside world: carries out the engine's effects, and brings their results back as events.

mod bridge;
mod changes;
pub mod checkpoints;
mod follower;
mod git;
mod inbox;
pub mod keeper;
mod link;
pub mod log;
pub mod process;
mod programs;
mod rewind;
pub mod rpc;
pub mod sandbox;
mod stores;
pub mod streams;
mod watch;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use self::changes::{CheckpointWorker, Site};
use self::checkpoints::Folders;
pub use self::inbox::Signals;
use self::inbox::{Inbox, Letter, Mail};
use self::link::Link;
use self::log::Log;
use self::process::{Attach, Chores, Kept, Report};
use self::stores::Clerk;
use crate::config::file::FileError;
use crate::config::paths::Paths;
use crate::config::prefs;
use crate::config::settings::Settings;
use crate::engine::{Effect, Engine, Event, Show};
use crate::pi::args::Args;
use crate::pi::install::Pi;
use crate::pi::protocol::{self, FromBridge, Gate, Reply, Ticket, ToBridge};
use crate::{plan, wal};

/// In the state folder: what the user has been told once.
const SAID: &str = "said.json";

pub struct Setup {
    pub pi: Pi,
    pub paths: Paths,
    pub settings: Settings,
    pub place: Place,
}

impl Setup {
    /// Settings that cannot be read stop the start, since one of them may be there to switch something off.
    pub fn new(pi: Pi, paths: Paths, place: Place) -> Result<Self, FileError> {
        Ok(Self { settings: Settings::load(&paths.config)?, pi, paths, place })
    }
}

/// Where, and in what environment, pi and commands run.
#[derive(Clone)]
pub struct Place {
    pub folder: PathBuf,
    /// Variables to set or, with `None`, to remove.
    pub env: Vec<(OsString, Option<OsString>)>,
}

impl Place {
    pub fn here() -> io::Result<Self> {
        Ok(Self { folder: std::env::current_dir()?, env: Vec::new() })
    }
    pub fn at(&self, folder: &Path) -> Self {
        Self { folder: folder.to_owned(), env: self.env.clone() }
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        self.hold(Command::new(program))
    }

    fn hold(&self, mut command: Command) -> Command {
        command.current_dir(&self.folder);
        process::set_env(&mut command, self.env.iter().map(|(name, value)| (&**name, value.as_deref())));
        command
    }
}

/// What the host leaves to its owner, which has the terminal or the standard streams.
#[derive(Debug)]
pub enum News {
    Show(Show),
    Pi(Report),
    /// A message could be typed. Hold the user's keys if that is safe, and call [`Host::deliver`].
    Hold(ToBridge),
    /// Paste this into pi's stdin, with Enter.
    Type(String),
    Release,
}

pub struct Host {
    setup: Setup,
    engine: Engine,
    inbox: Inbox,
    link: Link,
    clerk: Clerk,
    plan_watcher: Option<notify::RecommendedWatcher>,
    checkpoint_worker: CheckpointWorker,
    activity_log: PathBuf,
    log: Log,
    /// pi's stdin, when pi is in RPC mode for us.
    rpc: Option<rpc::Input>,

    pi: Option<Kept>,
    programs: HashMap<Ticket, Kept>,
    news: Vec<News>,
}

impl Host {
    pub fn new(setup: Setup, engine: Engine) -> io::Result<Self> {
        let log = Log::start(&setup.paths, &setup.pi).map_err(io::Error::other)?;
        let inbox = Inbox::new()?;
        let link = Link::listen(inbox.mail())?;
        let clerk = Clerk::start(setup.paths.clone(), inbox.mail());
        let activity_log = changes::new_log_path(&setup.paths.data);
        let checkpoint_worker = CheckpointWorker::start(setup.settings.checkpoints, activity_log.clone(), inbox.mail());
        Ok(Self {
            setup,
            engine,
            inbox,
            link,
            clerk,
            plan_watcher: None,
            checkpoint_worker,
            activity_log,
            log,
            rpc: None,
            pi: None,
            programs: HashMap::new(),
            news: Vec::new(),
        })
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// pi with the bridge, ready for its streams to be set.
    pub fn pi_command(&self, args: &Args) -> io::Result<Command> {
        let bridge = bridge::unpack(&self.setup.paths.cache).or_else(|_| bridge::unpack(self.link.folder()))?;
        let mut command = self.setup.place.hold(self.setup.pi.command());
        command.arg("-e").arg(bridge).args(args.iter()).env(protocol::ADDRESS_VARIABLE, self.link.address());
        Ok(command)
    }

    pub fn start_pi(&mut self, command: &Command, attach: Attach) -> io::Result<()> {
        let chores = Chores { scratch: Some(self.link.folder().to_owned()), stamp: Some(self.activity_log.clone()) };
        let (kept, reports) = process::spawn(command, attach, chores)?;
        let mail = self.inbox.mail();
        thread::spawn(move || reports.for_each(|report| mail.send(Letter::Pi(report))));
        self.pi = Some(kept);
        Ok(())
    }

    pub fn pi(&self) -> Option<&Kept> {
        self.pi.as_ref()
    }

    /// Readable when [`Host::pump`] has work.
    pub fn wakeups(&self) -> BorrowedFd<'_> {
        self.inbox.wakeups()
    }

    /// Has these signals wake the owner, and returns a way to collect them.
    pub fn watch_signals(&self, signals: &[i32]) -> io::Result<Signals> {
        self.inbox.watch_signals(signals)
    }

    /// How long until [`Host::pump`] has work, even if nothing arrives.
    pub fn patience(&self) -> Option<Duration> {
        self.engine.deadline().map(|at| Timestamp::now().duration_until(at).try_into().unwrap_or_default())
    }

    /// For an owner with nothing else to wait for. A signal ends the wait too.
    pub fn wait(&mut self) -> io::Result<Vec<News>> {
        let patience = if self.news.is_empty() {
            self.patience().map(|left| left + Duration::from_millis(1))
        } else {
            Some(Duration::ZERO)
        };
        let timeout = patience.map_or(PollTimeout::NONE, |left| left.try_into().unwrap_or(PollTimeout::MAX));
        match poll(&mut [PollFd::new(self.wakeups(), PollFlags::POLLIN)], timeout) {
            Ok(_) | Err(Errno::EINTR) => Ok(self.pump()),
            Err(error) => Err(error.into()),
        }
    }

    /// Handles what has arrived, without waiting.
    pub fn pump(&mut self) -> Vec<News> {
        for letter in self.inbox.take() {
            match letter {
                Letter::Event(Event::Bridge(FromBridge::Type { text })) => self.news.push(News::Type(text)),
                Letter::Event(Event::Bridge(FromBridge::Release)) => self.news.push(News::Release),
                Letter::Event(event) => self.tell(event),
                Letter::Linked(writer) => self.link.adopt(writer),
                Letter::Pi(report) => {
                    self.log.pi(&report);
                    if matches!(report, Report::Ended(_)) {
                        self.pi = None;
                        self.tell(Event::PiEnded);
                    }
                    self.news.push(News::Pi(report));
                }
            }
        }
        if self.patience() == Some(Duration::ZERO) {
            self.tell(Event::Tick);
        }
        std::mem::take(&mut self.news)
    }

    /// Gives the engine an event. The next [`Host::pump`] returns the news that it makes.
    pub fn tell(&mut self, event: Event) {
        self.log.event(&event);
        match &event {
            Event::Unlinked => self.news.push(News::Release),
            Event::Exited(ticket, _) => drop(self.programs.remove(ticket)),
            _ => {}
        }
        for effect in self.engine.handle(event, Timestamp::now()) {
            self.perform(effect);
        }
    }

    /// `held` is whether the user's keys are held, and pi has read all earlier ones.
    pub fn deliver(&self, mut message: ToBridge, held: bool) {
        if let ToBridge::Deliver { typeable, .. } = &mut message {
            *typeable = held;
        }
        self.link.send(message);
    }

    fn perform(&mut self, effect: Effect) {
        self.log.effect(&effect);
        match effect {
            Effect::Bridge(message @ ToBridge::Deliver { typeable: true, .. }) if self.engine.is_interactive() => {
                self.news.push(News::Hold(message))
            }
            Effect::Bridge(message) if self.rpc.as_ref().is_some_and(|rpc| rpc.takes(&message)) => {}
            Effect::Bridge(message) => self.deliver(message, false),
            Effect::Show(show) => self.news.push(News::Show(show)),
            Effect::Stores(ticket, job) => self.clerk.take_on(ticket, job),
            Effect::Prefs { ticket, path, changes } => self.clerk.run(move |mail| {
                let read = changes
                    .map_or_else(|| prefs::read(&path).map(Some), |changes| prefs::set(&path, &changes).map(|()| None));
                mail.event(Event::Prefs(ticket, read));
            }),

            Effect::PlanFile(ticket, job) => {
                let (project, home) = (self.place().folder, self.setup.paths.home.clone());
                self.clerk
                    .run(move |mail| mail.event(Event::PlanFile(ticket, plan::file::perform(job, &project, &home))));
            }
            Effect::WatchPlan(file) => {
                let mail = self.inbox.mail();
                let on_saved = move || mail.event(Event::PlanFileSaved);
                // Without a watcher, the file is still read after each of the agent's messages.
                self.plan_watcher = file.and_then(|file| watch::saves_of(&file, on_saved).ok());
            }
            Effect::Wal(ticket, job) => {
                let (project, paths) = (self.place().folder, self.setup.paths.clone());
                self.in_background(move |mail| {
                    mail.event(Event::Wal(ticket, wal::files::perform(job, &project, &paths)))
                });
            }
            Effect::Checkpoint(ticket, job) => self.checkpoint_worker.queue(ticket, self.site(), job),
            Effect::SayOnce { topics, text } => {
                let path = self.setup.paths.state.join(SAID);
                self.clerk.run(move |mail| {
                    let said = prefs::read(&path).unwrap_or_default();
                    if !topics.iter().all(|topic| said.contains_key(topic)) {
                        mail.event(Event::Trouble(text));
                        // If this fails, it is only said again.
                        let _ = prefs::set(&path, &topics.into_iter().map(|topic| (topic, true.into())).collect());
                    }
                });
            }

            Effect::ProbeSandbox => {
                let scratch = self.link.folder().to_owned();
                self.in_background(move |mail| {
                    // Only the allowlist runs then, so this is the stricter choice.
                    let result = if std::env::var_os("PI_SUITE_NO_SANDBOX").is_some() {
                        Err(sandbox::NoSandbox::SwitchedOff)
                    } else {
                        sandbox::probe(process::this_program(), &scratch)
                    };
                    mail.event(Event::Sandbox(result));
                });
            }
            Effect::Confine { id, command, shell, confinement } => {
                let command = sandbox::wrap(process::this_program(), &command, &shell, confinement, self.link.folder());
                self.link.send(ToBridge::Reply {
                    id,
                    value: Reply::Gate(Gate::rewrite(serde_json::json!({ "command": command }))),
                });
            }
            Effect::CheckChanges(ticket) => {
                let place = self.place();
                self.in_background(move |mail| mail.event(Event::Changes(ticket, git::work_tree(&place))));
            }
            Effect::Spawn(ticket, argv) => {
                let mut command = self.place().command(&argv[0]);
                command.args(&argv[1..]);
                match programs::start(ticket, &command, self.inbox.mail()) {
                    Ok(kept) => drop(self.programs.insert(ticket, kept)),
                    Err(error) => self.in_background(move |mail| {
                        mail.event(Event::Exited(ticket, process::Ending::NotStarted(error.to_string())))
                    }),
                }
            }
            Effect::Kill(ticket) => {
                if let Some(program) = self.programs.get(&ticket) {
                    program.end();
                }
            }
        }
    }

    /// A resumed conversation has a folder of its own, which need not be the one that pi-suite started in.
    pub fn place(&self) -> Place {
        self.setup.place.at(self.engine.info().map_or(&self.setup.place.folder, |info| &info.cwd))
    }

    fn site(&self) -> Site {
        let Paths { home, stores, config, data, cache, state } = &self.setup.paths;
        let place = self.place();
        let scratch = self.link.folder().to_owned();
        let mut left_out =
            vec![stores.clone(), config.clone(), data.clone(), cache.clone(), state.clone(), scratch.clone()];
        left_out.extend(self.engine.info().map(|info| info.agent_dir.clone()));
        let session_file = self.engine.info().and_then(|info| info.file.as_ref()).map(|file| place.folder.join(file));
        if let Some(file) = &session_file {
            // If pi keeps its sessions among the project's own files, only the live one can be told from them.
            left_out.push(file.parent().filter(|folder| !place.folder.starts_with(folder)).unwrap_or(file).to_owned());
        }
        let data = if self.setup.settings.checkpoints.enabled { data.clone() } else { scratch };
        Site { place, folders: Folders { data, home: home.clone(), left_out }, session_file }
    }

    fn in_background(&self, job: impl FnOnce(Mail) + Send + 'static) {
        let mail = self.inbox.mail();
        thread::spawn(move || job(mail));
    }
}
