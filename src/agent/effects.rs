//! Carries out the engine's effects. Whatever can take time goes to a thread, and comes back as an event.

use std::path::PathBuf;
use std::thread;

use super::{Agent, Pending};
use crate::agent::programs;
use crate::checkpoint::changes::Site;
use crate::checkpoint::snapshot::Folders;
use crate::config::prefs;
use crate::engine::{Effect, Event};
use crate::features::items::io;
use crate::features::{plan, wal};
use crate::os::process::Ending;
use crate::os::{descendants, process, watch};
use crate::pi::protocol::{Gate, ProcessMark, Reply, Ticket, ToBridge};
use crate::{git, sandbox};

/// This file in the state folder lists what the user has been told once.
const SAID_FILE: &str = "said.json";

impl Agent {
    pub(super) fn perform(&mut self, effect: Effect) {
        self.log.effect(&effect);
        match effect {
            Effect::Bridge(message) => self.route_to_pi(message),
            Effect::Show(show) => self.pending.push_back(Pending::Show(show)),
            Effect::Stores(ticket, job) => self.store_worker.queue(ticket, job, self.environment().folder),
            Effect::Prefs { ticket, path, changes } => self.store_worker.run(move |sender| {
                let result = match changes {
                    Some(changes) => prefs::set(&path, &changes).map(|()| None),
                    None => prefs::read(&path).map(Some),
                };
                sender.event(Event::Prefs(ticket, result));
            }),
            Effect::SayOnce { topics, text } => self.say_once(topics, text),
            Effect::PlanFile(ticket, job) => {
                let project = self.environment().folder;
                let home = self.setup.paths.home.clone();
                self.store_worker.run(move |sender| {
                    sender.event(Event::PlanFile(ticket, plan::file::perform(job, &project, &home)));
                });
            }
            Effect::Items(ticket, job) => {
                let environment = self.environment();
                let has_checkpoints = self.settings.checkpoints.enabled;
                self.store_worker.run(move |sender| {
                    sender.event(Event::ItemJobDone(ticket, io::perform(job, &environment, has_checkpoints)));
                });
            }
            Effect::WatchPlan(file) => self.watch_plan(file),
            Effect::Wal(ticket, job) => {
                let project = self.environment().folder;
                let paths = self.setup.paths.clone();
                self.in_background(move || Event::Wal(ticket, wal::files::perform(job, &project, &paths)));
            }
            Effect::Checkpoint(ticket, job) => self.checkpoint_worker.queue(ticket, self.checkpoint_site(), job),
            Effect::CheckChanges(ticket) => {
                let environment = self.environment();
                self.in_background(move || Event::Changes(ticket, git::Git::new(&environment).work_tree()));
            }
            Effect::Report(job) => self.report_worker.queue(job, self.environment()),
            Effect::ProbeSandbox => {
                let scratch = self.link.folder().to_owned();
                self.in_background(move || Event::Sandbox(sandbox::check(&scratch)));
            }
            Effect::Confine { id, command, shell, confinement } => {
                let command = sandbox::wrap(process::this_program(), &command, &shell, confinement, self.link.folder());
                let gate = Gate::rewrite(serde_json::json!({ "command": command }));
                self.link.send(ToBridge::Reply { id, value: Reply::Gate(gate) });
            }
            Effect::Spawn(ticket, argv) => self.start_program(ticket, &argv),
            Effect::KillMarked(marks) => {
                thread::spawn(move || descendants::kill_marked(ProcessMark::VARIABLE, &marks));
            }
            Effect::Kill(ticket) => {
                if let Some(program) = self.programs.get(&ticket) {
                    program.end();
                }
            }
        }
    }

    fn route_to_pi(&mut self, message: ToBridge) {
        if matches!(message, ToBridge::Deliver { typeable: true, .. }) && self.engine.is_interactive() {
            self.pending.push_back(Pending::OfferTyping(message));
            return;
        }
        let went_over_rpc = self.rpc.as_ref().is_some_and(|rpc| rpc.send_if_shell(&message));
        if !went_over_rpc {
            self.send_to_bridge(message, false);
        }
    }

    fn say_once(&self, topics: Vec<String>, text: String) {
        let path = self.setup.paths.state.join(SAID_FILE);
        self.store_worker.run(move |sender| {
            let said = prefs::read(&path).unwrap_or_default();
            if topics.iter().all(|topic| said.contains_key(topic)) {
                return;
            }
            sender.event(Event::Trouble(text));
            let now_said = topics.into_iter().map(|topic| (topic, true.into())).collect();
            // If this fails, the text is only said again.
            let _ = prefs::set(&path, &now_said);
        });
    }

    fn watch_plan(&mut self, file: Option<PathBuf>) {
        let sender = self.inbox.sender();
        let on_saved = move || sender.event(Event::PlanFileSaved);
        // Without a watcher, the file is still read after each of the agent's messages.
        self.plan_watcher = file.and_then(|file| watch::saves_of(&file, on_saved).ok());
    }

    fn start_program(&mut self, ticket: Ticket, argv: &[String]) {
        let mut command = self.environment().command(&argv[0]);
        command.args(&argv[1..]);
        match programs::start(ticket, &command, self.inbox.sender()) {
            Ok(program) => drop(self.programs.insert(ticket, program)),
            Err(error) => self.in_background(move || Event::Exited(ticket, Ending::NotStarted(error.to_string()))),
        }
    }

    /// Says where checkpoints are taken and stored, and which folders are not the project's.
    fn checkpoint_site(&self) -> Site {
        let paths = &self.setup.paths;
        let environment = self.environment();
        let scratch = self.link.folder().to_owned();
        let our_folders = [&paths.stores, &paths.config, &paths.data, &paths.cache, &paths.state, &scratch];
        let mut left_out: Vec<PathBuf> = our_folders.into_iter().cloned().collect();
        let mut session_file = None;
        if let Some(info) = self.engine.info() {
            left_out.push(info.agent_dir.clone());
            session_file = info.file.as_ref().map(|file| environment.folder.join(file));
        }
        if let Some(file) = &session_file {
            // If pi keeps its sessions among the project's own files, only the live one can be told from them.
            let sessions_folder = file.parent().filter(|folder| !environment.folder.starts_with(folder));
            left_out.push(sessions_folder.unwrap_or(file).to_owned());
        }
        let data = if self.settings.checkpoints.enabled { paths.data.clone() } else { scratch.clone() };
        Site { environment, folders: Folders { data, home: paths.home.clone(), left_out }, session_file, scratch }
    }

    fn in_background(&self, job: impl FnOnce() -> Event + Send + 'static) {
        let sender = self.inbox.sender();
        thread::spawn(move || sender.event(job()));
    }
}
