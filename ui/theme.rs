//! The few colour roles. They come from the terminal's own palette, so light and dark themes both work.

use std::sync::LazyLock;

use pi_suite::pi::protocol::Level;
use ratatui::style::{Color, Style};

static NO_COLOR: LazyLock<bool> = LazyLock::new(|| std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()));

fn coloured(color: Color) -> Style {
    if *NO_COLOR { Style::new() } else { Style::new().fg(color) }
}

pub fn accent() -> Style {
    coloured(Color::Cyan)
}

pub fn success() -> Style {
    coloured(Color::Green)
}

pub fn warning() -> Style {
    coloured(Color::Yellow)
}

pub fn error() -> Style {
    coloured(Color::Red)
}

pub const PLAIN: Style = Style::new();
pub const DIM: Style = Style::new().dim();
pub const STRONG: Style = Style::new().bold();
pub const SELECTED: Style = Style::new().reversed();

pub fn of_level(level: Level) -> Style {
    match level {
        Level::Info => success(),
        Level::Warning => warning(),
        Level::Error => error(),
    }
}
