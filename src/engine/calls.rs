//! Commands take effect in the order given, also when one has to wait for a file to be read or written.

use std::collections::VecDeque;

use super::Engine;
use super::commands::{COMMANDS, Command};
use crate::features::workflow::{Library, Number, StepKind, StoreJob};
use crate::features::{RunControl, run};
use crate::pi::protocol::{Level, Question, Reply};

pub(super) enum Call {
    /// A command that was typed in pi has a question, to which pi awaits the reply.
    Command {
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
    Control(RunControl),
    ManualStep(StepKind, Number),
}

impl Call {
    pub fn from_line(line: &str) -> Self {
        let (name, args) = line.split_once(' ').unwrap_or((line, ""));
        Self::Command { id: None, name: name.to_owned(), args: args.to_owned() }
    }

    fn needs_stores(&self) -> bool {
        match self {
            Self::Command { name, .. } | Self::Complete { name, .. } => find(name).is_some_and(Command::reads_stores),
            Self::Control(control) => run::commands::reads_stores(control),
            Self::ManualStep(..) => true,
            Self::Ping(_) => false,
        }
    }
}

fn find(name: &str) -> Option<&'static Command> {
    COMMANDS.iter().find(|command| command.name == name)
}

#[derive(Default)]
pub(super) struct Calls {
    waiting: VecDeque<Call>,
    /// The stores have been read for the first call that waits.
    stores_are_fresh: bool,
}

impl Calls {
    pub fn push(&mut self, call: Call) {
        self.waiting.push_back(call);
    }
}

impl Engine {
    /// Returns whether anything was done for a call.
    pub(super) fn take_call(&mut self) -> bool {
        if self.shared.underway.storing {
            return false;
        }
        let Some(next) = self.calls.waiting.pop_front() else { return false };
        if next.needs_stores() && !self.calls.stores_are_fresh {
            self.calls.stores_are_fresh = true;
            self.calls.waiting.push_front(next);
            Library::request(&mut self.shared.context(), StoreJob::Load);
        } else {
            self.calls.stores_are_fresh = false;
            self.execute(next);
        }
        true
    }

    fn execute(&mut self, call: Call) {
        let features = &mut self.features;
        let cx = &mut self.shared.context();
        match call {
            Call::Command { id, name, args } => {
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
            Call::ManualStep(kind, number) => {
                let result = run::commands::manual_step(features, cx, kind, number);
                cx.report(result);
            }
            Call::Control(control) => {
                let result = run::commands::control(features, cx, control);
                cx.report(result);
            }
        }
    }
}
