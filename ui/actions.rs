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

pub struct Listed {
    /// What the settings file calls it.
    pub name: String,
    pub args: &'static str,
    pub help: &'static str,
    /// Its key while the menu is open, or nothing.
    pub menu_key: &'static str,
    pub action: Action,
}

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

pub fn all() -> Vec<Listed> {
    let screen = SCREEN_ACTIONS.map(|(name, help, menu_key, action)| Listed {
        name: name.to_owned(),
        args: "",
        help,
        menu_key,
        action,
    });
    let commands = COMMANDS.iter().flat_map(|command| {
        let forms = command.forms.iter().map(|&(form, help)| {
            let (word, args) = form.split_once(' ').unwrap_or((form, ""));
            (format!("{} {word}", command.name), args, help)
        });
        [(command.name.to_owned(), command.args, command.help)].into_iter().chain(forms)
    });
    let commands = commands.map(|(line, args, help)| Listed {
        name: format!("/{line}"),
        args,
        help,
        menu_key: "",
        action: Action::Command(line),
    });
    screen.into_iter().chain(commands).collect()
}

/// A command's name may be followed by its arguments.
pub fn named(name: &str) -> Option<Action> {
    match name.strip_prefix('/') {
        Some(line) => {
            let known = COMMANDS.iter().any(|command| line.split(' ').next() == Some(command.name));
            known.then(|| Action::Command(line.to_owned()))
        }
        None => SCREEN_ACTIONS.into_iter().find(|row| row.0 == name).map(|row| row.3),
    }
}
