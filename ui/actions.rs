//! Everything that the menu or a key can do: the screen's own actions, and the engine's commands.

use pi_suite::engine::commands::COMMANDS;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    Menu,
    Focus,
    Toggle,
    Zoom,
    Wider,
    Narrower,
    ScrollUp,
    ScrollDown,
    ShowRun,
    TogglePlan,
    Quit,
    /// A slash command, without the slash.
    Command(String),
}

/// An action as the menu and the reference pages list it.
pub struct Listed {
    /// The name by which `keys.json` knows the action, such as "zoom" or "/workflow list".
    pub name: String,
    pub args: &'static str,
    pub help: String,
    /// The action's key while the menu is open. This is empty when it has none.
    pub menu_key: &'static str,
    pub action: Action,
}

impl Listed {
    /// `line` is a slash command without its slash, such as "workflow list".
    pub fn command(line: String, args: &'static str, help: &str) -> Self {
        Self { name: format!("/{line}"), args, help: help.to_owned(), menu_key: "", action: Action::Command(line) }
    }

    /// A required argument is written as `<number>`, and an optional one as `[number]`.
    pub fn needs_argument(&self) -> bool {
        self.args.starts_with('<')
    }
}

/// Each row holds an action's name, its help, its key in the menu, and the action.
const SCREEN_ACTIONS: [(&str, &str, &str, Action); 11] = [
    ("focus", "Move the focus between pi and the panels", "tab", Action::Focus),
    ("toggle", "Show or hide the side column", "ctrl-t", Action::Toggle),
    ("zoom", "Give the side column the whole window, or give it back", "ctrl-z", Action::Zoom),
    ("wider", "Widen the side column", "left", Action::Wider),
    ("narrower", "Narrow the side column", "right", Action::Narrower),
    ("run", "Show the latest run", "", Action::ShowRun),
    ("plan", "Switch plan mode on or off", "", Action::TogglePlan),
    ("scroll-up", "Scroll back in pi's regular mode", "pageup", Action::ScrollUp),
    ("scroll-down", "Scroll forward in pi's regular mode", "pagedown", Action::ScrollDown),
    ("quit", "End pi and quit, even if pi hangs", "", Action::Quit),
    ("menu", "Open the menu; again, send this key to pi", "", Action::Menu),
];

/// Lists the screen's actions, and then each command followed by its forms.
pub fn all() -> Vec<Listed> {
    let mut all = Vec::new();
    for (name, help, menu_key, action) in SCREEN_ACTIONS {
        all.push(Listed { name: name.to_owned(), args: "", help: help.to_owned(), menu_key, action });
    }
    for command in COMMANDS {
        all.push(Listed::command(command.name.to_owned(), command.args, command.help));
        for &(form, help) in command.forms {
            let (word, args) = form.split_once(' ').unwrap_or((form, ""));
            all.push(Listed::command(format!("{} {word}", command.name), args, help));
        }
    }
    all
}

/// Finds an action by its name. A command's name may be followed by its arguments, as in "/workflow 2".
pub fn named(name: &str) -> Option<Action> {
    if let Some(line) = name.strip_prefix('/') {
        let first_word = line.split(' ').next()?;
        let is_known = COMMANDS.iter().any(|command| command.name == first_word);
        return is_known.then(|| Action::Command(line.to_owned()));
    }
    let (.., action) = SCREEN_ACTIONS.into_iter().find(|(known, ..)| *known == name)?;
    Some(action)
}
