//! Everything that the menu or a key can do: the screen's own actions, and the engine's commands.

use std::path::Path;

use pi_suite::config::file;
use pi_suite::engine::Engine;
use pi_suite::engine::commands::COMMANDS;
use pi_suite::features::run::{self, RunState};
use pi_suite::features::timeline::Span;

const RECENT_FILE: &str = "recent-actions";
const RECENT_ACTIONS: usize = 3;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AppAction {
    Menu,
    Focus,
    Toggle,
    Zoom,
    Wider,
    Narrower,
    ScrollUp,
    ScrollDown,
    ShowRun,
    WatchWorker,
    TogglePlan,
    Quit,
    /// A slash command, without the slash.
    Command(String),
}

/// An action as the menu and the reference pages list it.
pub struct ListedAction {
    /// The name by which `keys.json` knows the action, such as "zoom" or "/workflow list".
    pub name: String,
    pub args: &'static str,
    pub help: String,
    /// The action's key while the menu is open. This is empty when it has none.
    pub menu_key: &'static str,
    pub action: AppAction,
}

impl ListedAction {
    /// `line` is a slash command without its slash, such as "workflow list".
    pub fn command(line: String, args: &'static str, help: &str) -> Self {
        Self { name: format!("/{line}"), args, help: help.to_owned(), menu_key: "", action: AppAction::Command(line) }
    }

    /// The place of its group in [`GROUPS`], and its own place in that group.
    pub fn place(&self) -> (usize, usize) {
        let first_word = self.name.split(' ').next().unwrap_or_default();
        for (group, (_, names)) in GROUPS.iter().enumerate() {
            if let Some(place) = names.split(' ').position(|name| name == first_word) {
                return (group, place);
            }
        }
        (GROUPS.len() - 1, 0)
    }

    pub fn is_known_as(&self, word: &str) -> bool {
        let starts = |words: &str| word.len() >= 3 && words.split(' ').any(|known| known.starts_with(word));
        EVERYDAY_WORDS.iter().any(|(name, words)| *name == self.name && starts(words))
    }

    /// A required argument is written as `<number>`, and an optional one as `[number]`.
    pub fn needs_argument(&self) -> bool {
        self.args.starts_with('<')
    }
}

/// The menu looks this far back in the conversation for a change to review.
const RECENT_ENTRIES: usize = 2000;

/// Each row holds an action's name, its help, its key in the menu, and the action.
const SCREEN_ACTIONS: [(&str, &str, &str, AppAction); 12] = [
    ("focus", "Move the focus between pi and the panels", "tab", AppAction::Focus),
    ("toggle", "Show or hide the side column", "ctrl-t", AppAction::Toggle),
    ("zoom", "Give the side column the whole window, or give it back", "ctrl-z", AppAction::Zoom),
    ("wider", "Widen the side column", "left", AppAction::Wider),
    ("narrower", "Narrow the side column", "right", AppAction::Narrower),
    ("run", "Show the latest run", "", AppAction::ShowRun),
    ("worker", "Watch or steer the pi that does a plan's item", "ctrl-o", AppAction::WatchWorker),
    ("plan", "Switch plan mode on or off", "", AppAction::TogglePlan),
    ("scroll-up", "Scroll back in pi's regular mode", "pageup", AppAction::ScrollUp),
    ("scroll-down", "Scroll forward in pi's regular mode", "pagedown", AppAction::ScrollDown),
    ("quit", "End pi and quit, even if pi hangs", "", AppAction::Quit),
    ("menu", "Open the menu; again, send this key to pi", "", AppAction::Menu),
];

/// The menu's groups, each with the names of its actions. The last has all the others.
pub const GROUPS: [(&str, &str); 8] = [
    (
        "Plan",
        "/plan /plan:run /plan:retry /plan:drop /plan:accept /plan:restore worker plan /plan:tools /plan:exit /checklist",
    ),
    ("Review and undo", "/changes /report /timeline /rewind"),
    ("Run", "/workflow /workflow-stop run /workflow-edit /wal"),
    ("Come and go", "/detach /agents /attach-agent quit"),
    ("The window", "focus toggle zoom wider narrower scroll-up scroll-down"),
    ("Plans in a file", "/revdiff-plan-mode /revdiff-plan-abort /revdiff-plan-status"),
    (
        "Stored messages and commands",
        "/msg /show-msg /change-msg /cmd /show-cmd /change-cmd /tree-jump /workflow-reset",
    ),
    ("More", ""),
];

/// What people call an action when they do not know its name.
const EVERYDAY_WORDS: [(&str, &str); 13] = [
    ("/plan:retry", "mend fix answer"),
    ("/changes", "diff review commit stage git hunk revert"),
    ("/rewind", "undo revert rollback back"),
    ("/rewind undo", "redo"),
    ("/timeline", "history cost log"),
    ("/checklist", "todo tasks list"),
    ("/detach", "background leave disconnect"),
    ("/agents", "parallel worktree branch sessions"),
    ("/plan:run", "overnight loop implement commit"),
    ("/report", "summary results morning"),
    ("/workflow resume", "continue"),
    ("/workflow-stop", "cancel abort"),
    ("quit", "exit close"),
];

/// The names of the actions that the state of things calls for, the most pressing first.
pub fn useful_now(engine: &Engine) -> Vec<&'static str> {
    let features = engine.features();
    let mut names = Vec::new();
    match run::latest(features).map(|run| (run.state(), run)) {
        Some((RunState::Active, _)) => names.extend(["/detach", "/workflow pause"]),
        Some((RunState::Paused(_), _)) => names.extend(["/workflow resume", "/report"]),
        Some((_, run)) if run.has_failed_step() => names.extend(["/workflow retry", "/report"]),
        Some(_) => names.push("/report"),
        None => {}
    }
    if features.conductor.worker_to_watch(None).is_some() {
        names.push("worker");
    }
    if features.plan.state().source().is_some() {
        names.push("/plan");
    }
    let spans = engine.session().entries().iter().rev().take(RECENT_ENTRIES).filter_map(Span::stored_in);
    let has_landed = features.conductor.run().is_some_and(|run| !run.landed_paths.is_empty());
    if has_landed || spans.filter_map(|span| span.tally).any(|tally| tally.files > 0) {
        names.push("/changes");
    }
    names
}

/// Lists the screen's actions, and then each command followed by its forms.
pub fn all() -> Vec<ListedAction> {
    let mut all = Vec::new();
    for (name, help, menu_key, action) in SCREEN_ACTIONS {
        all.push(ListedAction { name: name.to_owned(), args: "", help: help.to_owned(), menu_key, action });
    }
    for command in COMMANDS {
        all.push(ListedAction::command(command.name.to_owned(), command.args, command.help));
        for &(form, help) in command.forms {
            let (word, args) = form.split_once(' ').unwrap_or((form, ""));
            all.push(ListedAction::command(format!("{} {word}", command.name), args, help));
        }
    }
    all
}

/// The names of the actions that were last chosen in the menu, the latest first. A damaged file lists none.
pub fn recent(state_folder: &Path) -> Vec<String> {
    let text = file::read(&state_folder.join(RECENT_FILE)).ok().flatten().unwrap_or_default();
    text.lines().map(str::to_owned).collect()
}

/// The file is written on a thread, since that waits for the disk. A failure costs only the order of the menu.
pub fn remember(state_folder: &Path, action: &AppAction) {
    let Some(chosen) = all().into_iter().find(|listed| listed.action == *action && listed.menu_key.is_empty()) else {
        return;
    };
    let mut names = recent(state_folder);
    names.retain(|name| *name != chosen.name);
    names.insert(0, chosen.name);
    names.truncate(RECENT_ACTIONS);
    let path = state_folder.join(RECENT_FILE);
    std::thread::spawn(move || file::update(&path, |_| Ok(Some(names.join("\n")))));
}

/// Finds an action by its name. A command's name may be followed by its arguments, as in "/workflow 2".
pub fn named(name: &str) -> Option<AppAction> {
    if let Some(line) = name.strip_prefix('/') {
        let first_word = line.split(' ').next()?;
        let is_known = COMMANDS.iter().any(|command| command.name == first_word);
        return is_known.then(|| AppAction::Command(line.to_owned()));
    }
    let (.., action) = SCREEN_ACTIONS.into_iter().find(|(known, ..)| *known == name)?;
    Some(action)
}
