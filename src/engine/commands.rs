//! The table of commands. It feeds pi's slash commands, Tab completion, the menu and the reference.

use crate::engine::queue::Owner;
use crate::features::checklist::ChecklistFeature;
use crate::features::items::{self};
use crate::features::remedies::commands as remedies;
use crate::features::report::Reports;
use crate::features::run::commands::{manual_step, workflow, workflow_stop};
use crate::features::workflow::commands::{entry_choices, number, workflow_choices};
use crate::features::workflow::named::arguments::key_choices;
use crate::features::workflow::{Library, StepKind, Store};
use crate::features::{Context, Feature, Features, Panel, Problem, Show, review, wal};
use crate::pi::protocol::{CommandInfo, Completion, Level};

/// More would only slow pi's list down. Typing a digit narrows them.
const MOST_COMPLETIONS: usize = 200;

pub const COMMANDS: &[Command] = &[
    Command::new("workflow", "[workflow] [rounds]", "Run a workflow, by default 1", workflow)
        .with_stores(|f| f.library.stores().map(|stores| workflow_choices(stores)).unwrap_or_default())
        .with_next_words(|f, typed| f.library.stores().map(|stores| key_choices(stores, typed)).unwrap_or_default())
        .with_forms(&[
            ("dry", "Show a workflow's steps without running them"),
            ("list", "List the workflows"),
            ("pause", "Pause the run after its current step"),
            ("resume", "Go on with the paused or interrupted run"),
            ("retry", "Try the step that failed again"),
            ("skip", "Leave out the current or failed step, and go on"),
        ]),
    Command::new("workflow-stop", "[now]", "Stop the run after its current step", workflow_stop)
        .with_forms(&[("now", "Stop the run at once, ending its turn or command")]),
    Command::new("workflow-edit", "", "Edit the workflows, messages and commands", |_, cx, _| cx.open(Panel::Editor))
        .with_stores(|_| Vec::new()),
    Command::new("workflow-reset", "", "Put the default stores back, keeping a backup", |_, cx, args| {
        Library::reset(cx, args)
    }),
    Command::new("msg", "<number>", "Send a stored message", |f, cx, args| {
        manual_step(f, cx, StepKind::Msg, number(args)?)
    })
    .with_stores(message_choices),
    Command::new("show-msg", "[number]", "Show a stored message, or list them", |f, cx, args| {
        f.library.show(cx, Store::Messages, args)
    })
    .with_stores(message_choices),
    Command::new("change-msg", "<number> \"<content>\"", "Create or change a stored message", |f, cx, args| {
        f.library.change(cx, Store::Messages, args)
    })
    .with_stores(message_choices),
    Command::new("cmd", "<number>", "Run a stored command", |f, cx, args| {
        manual_step(f, cx, StepKind::Cmd, number(args)?)
    })
    .with_stores(command_choices),
    Command::new("show-cmd", "[number]", "Show a stored command, or list them", |f, cx, args| {
        f.library.show(cx, Store::Commands, args)
    })
    .with_stores(command_choices),
    Command::new("change-cmd", "<number> \"<content>\"", "Create or change a stored command", |f, cx, args| {
        f.library.change(cx, Store::Commands, args)
    })
    .with_stores(command_choices),
    Command::new("tree-jump", "<number>", "Go back to the answer to a stored message", |f, cx, args| {
        manual_step(f, cx, StepKind::Tree, number(args)?)
    })
    .with_stores(message_choices),
    Command::new("checklist", "[action]", "Show the whole checklist", |f, cx, args| f.checklist.command(cx, args))
        .with_choices(|_| ChecklistFeature::choices())
        .with_forms(&[
            ("add", "Add a task of your own"),
            ("clear", "Empty the checklist"),
            ("hide", "Hide the checklist's pane and summary"),
            ("show", "Show the checklist, also after hiding it"),
            ("settings", "Choose how the checklist looks and is used"),
        ]),
    Command::new("plan", "[prompt]", "Plan with a read-only agent, or open the plan's menu", |f, cx, args| {
        f.plan.command(cx, args)
    }),
    Command::new("plan:tools", "", "Choose further tools for planning", |f, cx, _| f.plan.choose_tools(cx)),
    Command::new("plan:exit", "", "Leave plan mode", |f, cx, _| f.plan.exit(cx)),
    Command::new("plan:run", "[file]", "Work through a plan item by item, with a check for each", items::commands::run)
        .with_stores(|_| Vec::new()),
    Command::new("plan:retry", "<item> [words]", "Have an item mended, or answer its question", remedies::retry)
        .with_choices(remedies::choices),
    Command::new("plan:drop", "<item>", "Revert an item in a checked commit, and untick it", remedies::drop)
        .with_choices(remedies::choices),
    Command::new("plan:accept", "<item>", "Land an item over the verifier's objection", remedies::accept)
        .with_choices(remedies::choices),
    Command::new("plan:restore", "<item>", "Bring a set-aside item's changes into your files", remedies::restore)
        .with_choices(remedies::choices),
    Command::new("revdiff-plan-mode", "", "Switch planning in a Markdown file on or off", |f, cx, _| {
        f.plan.toggle_file_planning(cx)
    }),
    Command::new("revdiff-plan-abort", "", "Stop tracking the plan that is being carried out", |f, cx, _| {
        f.plan.abort(cx)
    }),
    Command::new("revdiff-plan-status", "", "Show the plan's phase, file and open steps", |f, cx, _| {
        f.plan.show_status(cx)
    }),
    Command::new("report", "[number]", "Show the report of the latest run, or of an older one", |_, cx, args| {
        Reports::open(cx, args)
    }),
    Command::new("changes", "[range]", "Review what the agent has changed in this conversation", review::command)
        .with_forms(&[
            ("review", "Review what has changed since your last review"),
            ("turn", "Review the last turn"),
            ("run", "Review the latest run"),
            ("item <number>", "Review one item of the latest run"),
            ("uncommitted", "Review everything that is not committed"),
        ]),
    Command::new("timeline", "", "Show what each turn cost and changed", |_, cx, _| cx.open(Panel::Timeline)),
    Command::new(
        "rewind",
        "[turns]",
        "Take the files and the conversation back, by default one turn",
        |f, cx, args| f.timeline.rewind_command(cx, args),
    )
    .with_forms(&[("undo", "Take the last rewind back")]),
    Command::new("wal", "<action> [file]", "Save, preview, run or import a WAL script", wal::command).with_forms(&[
        ("save", "Save this conversation as a WAL script"),
        ("preview", "Look through this conversation's steps, and drop some before saving"),
        ("run <file>", "Replay a WAL script"),
        ("import <file>", "Turn a WAL script into a workflow"),
    ]),
    Command::new("agents", "", "Start, visit and merge the project's agents and worktrees", |_, cx, _| {
        cx.open(Panel::Agents)
    }),
    Command::new("detach", "", "Return to the shell, and leave pi running", |_, cx, args| {
        if !args.trim().is_empty() {
            return Err(Problem::unknown(args));
        }
        ask_of_terminal(cx, Show::Detach)
    }),
    Command::new("attach-agent", "[name]", "Move this terminal to another agent, or back", |_, cx, args| {
        ask_of_terminal(cx, Show::AttachAgent(args.trim().to_owned()))
    }),
];

fn ask_of_terminal(cx: &mut Context, request: Show) -> Result<(), Problem> {
    cx.require_panels()?;
    cx.show(request);
    Ok(())
}

fn message_choices(features: &Features) -> Vec<Completion> {
    features.library.stores().map(|stores| entry_choices(stores, Store::Messages)).unwrap_or_default()
}

fn command_choices(features: &Features) -> Vec<Completion> {
    features.library.stores().map(|stores| entry_choices(stores, Store::Commands)).unwrap_or_default()
}

impl Features {
    pub(super) fn owned_by(&mut self, owner: Owner) -> Option<&mut dyn Feature> {
        self.all_mut().into_iter().find(|feature| feature.owner() == Some(owner))
    }

    pub(super) fn with_tool(&mut self, name: &str) -> Option<&mut dyn Feature> {
        self.all_mut().into_iter().find(|feature| feature.tools().iter().any(|tool| tool.name == name))
    }
}

type Handler = fn(&mut Features, &mut Context, &str) -> Result<(), Problem>;
type Choices = fn(&Features) -> Vec<Completion>;
type NextWords = fn(&Features, &str) -> Vec<Completion>;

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
    choices: Choices,
    /// The choices that depend on what has been typed.
    next_words: NextWords,
    handler: Handler,
}

impl Command {
    const fn new(name: &'static str, args: &'static str, help: &'static str, handler: Handler) -> Self {
        Self {
            name,
            args,
            help,
            forms: &[],
            reads_stores: false,
            choices: |_| Vec::new(),
            next_words: |_, _| Vec::new(),
            handler,
        }
    }

    const fn with_stores(self, choices: Choices) -> Self {
        Self { reads_stores: true, choices, ..self }
    }

    const fn with_choices(self, choices: Choices) -> Self {
        Self { choices, ..self }
    }

    const fn with_next_words(self, next_words: NextWords) -> Self {
        Self { next_words, ..self }
    }

    const fn with_forms(self, forms: &'static [(&'static str, &'static str)]) -> Self {
        Self { forms, ..self }
    }

    pub fn usage(&self) -> String {
        format!("/{} {}", self.name, self.args).trim_end().to_owned()
    }

    pub(super) fn reads_stores(&self) -> bool {
        self.reads_stores
    }

    pub(super) fn run(&self, features: &mut Features, cx: &mut Context, args: &str) {
        if let Err(problem) = (self.handler)(features, cx, args) {
            cx.notify(Level::Error, &problem.in_command(&self.usage()).to_string());
        }
    }

    pub(super) fn complete(&self, features: &Features, prefix: &str) -> Vec<Completion> {
        let mut choices = (self.choices)(features);
        choices.extend((self.next_words)(features, prefix));
        for (form, help) in self.forms {
            choices.push(Completion::new(form.split(' ').next().unwrap_or(form), help));
        }
        // With a list open, Enter would only pick from it. Once the argument is whole, Enter must submit.
        if choices.iter().any(|choice| choice.value == prefix) {
            return Vec::new();
        }
        // What follows one of the forms is offered once that form has been typed.
        let form_of = |value: &str| self.forms.iter().position(|(form, _)| value.starts_with(&format!("{form} ")));
        choices.retain(|choice| choice.value.starts_with(prefix) && form_of(&choice.value) == form_of(prefix));
        choices.truncate(MOST_COMPLETIONS);
        choices
    }
}

pub(super) fn for_bridge() -> Vec<CommandInfo> {
    let describe = |command: &Command| match command.args {
        "" => command.help.to_owned(),
        args => format!("{args} · {}", command.help),
    };
    COMMANDS.iter().map(|command| CommandInfo { name: command.name, description: describe(command) }).collect()
}
