//! Commands take effect in the order given, also when one has to wait for a file to be read or written.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;

use super::commands::{COMMANDS, Command};
use super::{Effect, Engine, handoffs, wal};
use crate::config::file::FileError;
use crate::config::prefs::Prefs;
use crate::engine::queue::Owner;
use crate::features::WorkflowId;
use crate::features::wal::files::Script;
use crate::features::workflow::{Number, StoreJob};
use crate::pi::protocol::{Level, Question, Reply, Ticket};

pub(super) enum Call {
    /// A command that was typed in pi has a question, to which pi awaits the reply.
    Run {
        id: Option<Question>,
        name: String,
        args: String,
    },
    Complete {
        id: Question,
        name: String,
        prefix: String,
    },
    Ping(Question),
    /// Run this workflow's rounds on a plan that has been implemented.
    Review(WorkflowId),
    /// With a name, the script becomes a workflow file.
    Import(Script, Option<String>),
    /// Show the workflow that an import has just saved.
    ShowImport(Number),
}

impl Call {
    pub fn from_line(line: &str) -> Self {
        let (name, args) = line.split_once(' ').unwrap_or((line, ""));
        Self::Run { id: None, name: name.to_owned(), args: args.to_owned() }
    }

    fn needs_stores(&self) -> bool {
        match self {
            Self::Run { name, .. } | Self::Complete { name, .. } => find(name).is_some_and(Command::reads_stores),
            Self::Review(_) | Self::Import(..) => true,
            Self::Ping(_) | Self::ShowImport(_) => false,
        }
    }
}

fn find(name: &str) -> Option<&'static Command> {
    COMMANDS.iter().find(|command| command.name == name)
}

enum FileInUse {
    Stores,
    Prefs(Owner, PathBuf),
}

#[derive(Default)]
pub(super) struct Calls {
    waiting: VecDeque<Call>,
    /// No call is taken until these readings and writings are done.
    files: HashMap<Ticket, FileInUse>,
    /// The stores have been read for the first call that waits.
    stores_are_fresh: bool,
}

impl Calls {
    pub fn push(&mut self, call: Call) {
        self.waiting.push_back(call);
    }

    pub fn on_stores_read(&mut self, ticket: Ticket) {
        self.files.remove(&ticket);
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.files.is_empty()
    }
}

impl Engine {
    /// Returns whether a call was taken.
    pub(super) fn take_call(&mut self) -> bool {
        let Some(next) = self.calls.waiting.front().filter(|_| self.calls.files.is_empty()) else { return false };
        if next.needs_stores() && !self.calls.stores_are_fresh {
            self.calls.stores_are_fresh = true;
            self.use_stores(StoreJob::Load);
            return false;
        }
        self.calls.stores_are_fresh = false;
        if let Some(call) = self.calls.waiting.pop_front() {
            self.execute(call);
        }
        true
    }

    fn execute(&mut self, call: Call) {
        let features = &mut self.features;
        let cx = &mut self.shared.context();
        match call {
            Call::Run { id, name, args } => {
                match find(&name) {
                    Some(command) => command.run(features, cx, args.trim()),
                    None => cx.notify(Level::Error, &format!("There is no command /{name}.")),
                }
                match id {
                    Some(id) if cx.info().is_some_and(|info| info.one_shot) => self.held_replies.push(id),
                    Some(id) => cx.reply(id, Reply::Nothing),
                    None => {}
                }
            }
            Call::Complete { id, name, prefix } => {
                let completions = find(&name).map(|command| command.complete(features, prefix.trim_start()));
                cx.reply(id, Reply::Completions(completions.unwrap_or_default()));
            }
            Call::Ping(id) => cx.reply(id, Reply::Nothing),
            Call::Review(workflow) => {
                let started = handoffs::start_review(features, cx, &workflow);
                cx.report(started);
            }
            Call::Import(script, Some(name)) => {
                let imported = wal::import_as_file(features, &script, &name);
                cx.report(imported);
            }
            Call::Import(script, None) => match wal::import(features, &script) {
                Ok(number) => self.calls.waiting.push_front(Call::ShowImport(number)),
                Err(refusal) => cx.report(Err(refusal)),
            },
            Call::ShowImport(number) => features.library.show_in_editor(cx, number),
        }
    }

    pub(super) fn use_stores(&mut self, job: StoreJob) {
        let ticket = self.shared.context().ticket();
        self.calls.files.insert(ticket, FileInUse::Stores);
        self.effects.push(Effect::Stores(ticket, job));
    }

    /// Reads a feature's settings file in pi's folder, or sets some of its fields.
    pub(super) fn use_prefs(&mut self, owner: Owner, file: PathBuf, changes: Option<Prefs>) {
        let Some(path) = self.info().map(|info| info.agent_dir.join(&file)) else { return };
        let ticket = self.shared.context().ticket();
        self.calls.files.insert(ticket, FileInUse::Prefs(owner, file));
        self.effects.push(Effect::Prefs { ticket, path, changes });
    }

    /// `read` is `None` after a write.
    pub(super) fn on_prefs(&mut self, ticket: Ticket, read: Result<Option<Prefs>, FileError>) {
        let Some(FileInUse::Prefs(owner, file)) = self.calls.files.remove(&ticket) else { return };
        let path = self.info().map(|info| info.agent_dir.join(&file)).unwrap_or_default();
        let cx = &mut self.shared.context();
        let feature = self.features.owned_by(owner);
        let flaws = match (read, feature) {
            (Ok(Some(prefs)), Some(feature)) => {
                feature.on_prefs(cx, &file, prefs).into_iter().map(|flaw| FileError::new(&path, flaw)).collect()
            }
            (Ok(_), _) => Vec::new(),
            (Err(error), _) => vec![error],
        };
        for flaw in flaws {
            cx.notify(Level::Warning, &format!("{flaw}. The file is left as it is."));
        }
    }
}
