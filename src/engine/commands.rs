//! The command table, which feeds pi's slash commands, Tab completion and the menu.

use std::sync::Arc;

use super::{
    Effect, Engine, StoreJob, checklist, errands, plan, store_commands as stores, timeline, wal,
    workflow_commands as workflow,
};
use crate::pi::protocol::{CommandInfo, Completion, Level, Question, Reply, Ticket};
use crate::text;
use crate::wal::files::Script;
use crate::workflow::{Number, NumberError, ResolveError, Store, StoreError, Stores};

/// The error is shown to the user.
type Handler = fn(&mut Engine, &str) -> Result<(), Refusal>;

pub struct Command {
    pub name: &'static str,
    /// `<x>` is required and `[x]` is optional.
    pub args: &'static str,
    pub help: &'static str,
    /// Uses with fixed arguments, each with its help. They have rows of their own in the menu.
    pub forms: &'static [(&'static str, &'static str)],
    /// The stores are read afresh before it runs or completes.
    reads_stores: bool,
    /// All that may follow the name, besides `forms`.
    choices: fn(&Engine) -> Vec<Completion>,
    run: Handler,
}

impl Command {
    const fn new(name: &'static str, args: &'static str, help: &'static str, run: Handler) -> Self {
        Self { name, args, help, forms: &[], reads_stores: false, choices: |_| Vec::new(), run }
    }

    const fn with_stores(self, choices: fn(&Engine) -> Vec<Completion>) -> Self {
        Self { reads_stores: true, choices, ..self }
    }

    const fn with_choices(self, choices: fn(&Engine) -> Vec<Completion>) -> Self {
        Self { choices, ..self }
    }

    const fn with_forms(self, forms: &'static [(&'static str, &'static str)]) -> Self {
        Self { forms, ..self }
    }

    pub fn usage(&self) -> String {
        format!("/{} {}", self.name, self.args).trim_end().to_owned()
    }
}

pub const COMMANDS: &[Command] = &[
    Command::new("workflow", "[workflow] [rounds]", "Run a workflow, by default 1", workflow::workflow)
        .with_stores(workflow::workflow_choices)
        .with_forms(&[
            ("dry", "Show a workflow's steps without running them"),
            ("list", "List the workflows"),
            ("pause", "Pause the run after its current step"),
            ("resume", "Go on with the paused or interrupted run"),
            ("retry", "Try the step that failed again"),
            ("skip", "Leave out the current or failed step, and go on"),
        ]),
    Command::new("workflow-stop", "[now]", "Stop the run after its current step", workflow::stop)
        .with_forms(&[("now", "Stop the run at once, ending its turn or command")]),
    Command::new("workflow-edit", "", "Edit the workflows, messages and commands", stores::edit)
        .with_stores(|_| Vec::new()),
    Command::new("workflow-reset", "", "Put the default stores back, keeping a backup", stores::reset),
    Command::new("msg", "<number>", "Send a stored message", errands::send_message)
        .with_stores(workflow::message_choices),
    Command::new("show-msg", "[number]", "Show a stored message, or list them", |engine, args| {
        stores::show(engine, Store::Messages, args)
    })
    .with_stores(workflow::message_choices),
    Command::new("change-msg", "<number> \"<content>\"", "Create or change a stored message", |engine, args| {
        stores::change(engine, Store::Messages, args)
    })
    .with_stores(workflow::message_choices),
    Command::new("cmd", "<number>", "Run a stored command", errands::run_command)
        .with_stores(workflow::command_choices),
    Command::new("show-cmd", "[number]", "Show a stored command, or list them", |engine, args| {
        stores::show(engine, Store::Commands, args)
    })
    .with_stores(workflow::command_choices),
    Command::new("change-cmd", "<number> \"<content>\"", "Create or change a stored command", |engine, args| {
        stores::change(engine, Store::Commands, args)
    })
    .with_stores(workflow::command_choices),
    Command::new("tree-jump", "<number>", "Go back to the answer to a stored message", errands::jump)
        .with_stores(workflow::message_choices),
    Command::new("checklist", "[action]", "Show the whole checklist", checklist::command)
        .with_choices(checklist::choices)
        .with_forms(&[
            ("add", "Add a task of your own"),
            ("clear", "Empty the checklist"),
            ("hide", "Hide the checklist's pane and summary"),
            ("show", "Show the checklist, also after hiding it"),
            ("settings", "Choose how the checklist looks and is used"),
        ]),
    Command::new("plan", "[prompt]", "Plan with a read-only agent, or open the plan's menu", plan::plan),
    Command::new("plan:tools", "", "Choose further tools for planning", plan::tools),
    Command::new("plan:exit", "", "Leave plan mode", plan::exit),
    Command::new("revdiff-plan-mode", "", "Switch planning in a Markdown file on or off", plan::toggle_file_way),
    Command::new("revdiff-plan-abort", "", "Stop tracking the plan that is being carried out", plan::abort),
    Command::new("revdiff-plan-status", "", "Show the plan's phase, file and open steps", plan::status),
    Command::new("timeline", "", "Show what each turn cost and changed", timeline::show),
    Command::new(
        "rewind",
        "[turns]",
        "Take the files and the conversation back, by default one turn",
        timeline::rewind,
    )
    .with_forms(&[("undo", "Take the last rewind back")]),
    Command::new("wal", "<action> [file]", "Save, preview, run or import a WAL script", wal::command).with_forms(&[
        ("save", "Save this conversation as a WAL script"),
        ("preview", "Look through this conversation's steps, and drop some before saving"),
        ("run <file>", "Replay a WAL script"),
        ("import <file>", "Turn a WAL script into a workflow"),
    ]),
];

/// More would only slow pi's list down. Typing a digit narrows them.
const MAX_COMPLETIONS: usize = 200;

pub enum Refusal {
    /// The arguments are wrong. The command's usage is shown after this.
    Usage(String),
    Because(String),
}

impl Refusal {
    pub fn unknown(argument: &str) -> Self {
        Self::Usage(format!("Unknown argument \"{}\"", text::preview(argument, 40)))
    }
}

impl From<String> for Refusal {
    fn from(reason: String) -> Self {
        Self::Because(reason)
    }
}

impl From<NumberError> for Refusal {
    fn from(error: NumberError) -> Self {
        Self::Usage(error.to_string())
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::Because(error.to_string())
    }
}

impl From<ResolveError> for Refusal {
    fn from(error: ResolveError) -> Self {
        Self::Because(error.to_string())
    }
}

impl From<&str> for Refusal {
    fn from(reason: &str) -> Self {
        Self::Because(reason.to_owned())
    }
}

pub(super) enum Call {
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
    Review(Number),
    Import(Script),
    /// Show the workflow that an import has just saved.
    Imported(Number),
    /// Only holds later calls back.
    Wait,
}

impl Call {
    pub fn from_line(line: &str) -> Self {
        let (name, args) = line.split_once(' ').unwrap_or((line, ""));
        Self::Run { id: None, name: name.to_owned(), args: args.to_owned() }
    }

    fn command(&self) -> Option<&'static Command> {
        let (Self::Run { name, .. } | Self::Complete { name, .. }) = self else { return None };
        COMMANDS.iter().find(|command| command.name == name)
    }
}

pub(super) fn for_bridge() -> Vec<CommandInfo> {
    let describe = |command: &Command| match command.args {
        "" => command.help.to_owned(),
        args => format!("{args} · {}", command.help),
    };
    COMMANDS.iter().map(|command| CommandInfo { name: command.name, description: describe(command) }).collect()
}

pub(super) fn choice(value: impl ToString, description: &str) -> Completion {
    Completion { label: value.to_string(), value: value.to_string(), description: text::preview(description, 70) }
}

impl Engine {
    /// Calls take effect in the order given, also when an earlier one has to wait for the stores.
    pub(super) fn call(&mut self, call: Call) {
        if call.command().is_some_and(|command| command.reads_stores) {
            return self.after_reading_stores(call);
        }
        self.calls.push_back((None, call));
        self.take_calls();
    }

    pub(super) fn after_reading_stores(&mut self, call: Call) {
        let ticket = self.ticket();
        self.effects.push(Effect::Stores(ticket, StoreJob::Load));
        self.calls.push_back((Some(ticket), call));
    }

    pub(super) fn on_stores(&mut self, ticket: Option<Ticket>, stores: Arc<Stores>) {
        self.stores = Some(stores);
        ticket.into_iter().for_each(|ticket| self.release_calls(ticket));
    }

    pub(super) fn release_calls(&mut self, ticket: Ticket) {
        for (reading, _) in &mut self.calls {
            reading.take_if(|reading| *reading == ticket);
        }
        self.take_calls();
    }

    /// As last read.
    pub fn stores(&self) -> Result<&Arc<Stores>, String> {
        self.stores.as_ref().ok_or_else(|| "The stores have not been read yet.".to_owned())
    }

    /// Whether a save or a reading of the stores is under way.
    pub fn is_storing(&self) -> bool {
        !self.calls.is_empty()
    }

    fn take_calls(&mut self) {
        while let Some((_, call)) = self.calls.pop_front_if(|(reading, _)| reading.is_none()) {
            let command = call.command();
            match call {
                Call::Run { id, name, args } => {
                    self.execute(command, &name, args.trim());
                    match id {
                        Some(id) if self.info.as_ref().is_some_and(|info| info.one_shot) => self.unanswered.push(id),
                        Some(id) => self.reply(id, Reply::Nothing),
                        None => {}
                    }
                }
                Call::Wait => {}
                Call::Import(script) => {
                    let begun = self.import(&script);
                    self.report(begun, "");
                }
                Call::Imported(number) => self.show_import(number),
                Call::Review(number) => {
                    let started = workflow::review(self, number);
                    self.report(started, "");
                }
                Call::Ping(id) => self.reply(id, Reply::Nothing),
                Call::Complete { id, prefix, .. } => {
                    let completions = command.map(|command| self.complete(command, prefix.trim_start()));
                    self.reply(id, Reply::Completions(completions.unwrap_or_default()));
                }
            }
        }
    }

    fn execute(&mut self, command: Option<&Command>, name: &str, args: &str) {
        let Some(command) = command else { return self.notify(Level::Error, &format!("There is no command /{name}.")) };
        let result = (command.run)(self, args);
        self.report(result, &command.usage());
    }

    pub(super) fn report(&mut self, result: Result<(), Refusal>, usage: &str) {
        match result {
            Ok(()) => {}
            Err(Refusal::Because(reason)) => self.notify(Level::Error, &reason),
            Err(Refusal::Usage(reason)) => self.notify(Level::Error, &format!("{reason}. Usage: {usage}")),
        }
    }

    fn complete(&self, command: &Command, prefix: &str) -> Vec<Completion> {
        let mut choices = (command.choices)(self);
        choices.extend(command.forms.iter().map(|(form, help)| choice(form.split(' ').next().unwrap_or(form), help)));
        // With a list open, Enter would only pick from it. Once the argument is whole, Enter must submit.
        if choices.iter().any(|choice| choice.value == prefix) {
            return Vec::new();
        }
        // What follows one of the forms is offered once that has been typed.
        let form_of = |value: &str| command.forms.iter().position(|(form, _)| value.starts_with(&format!("{form} ")));
        choices.retain(|choice| choice.value.starts_with(prefix) && form_of(&choice.value) == form_of(prefix));

        choices.truncate(MAX_COMPLETIONS);
        choices
    }
}
