//! The few colour roles. They come from the terminal's own palette, so light and dark themes both work.

use std::sync::LazyLock;

use pi_suite::pi::protocol::Level;
use ratatui::style::{Color, Style};

static NO_COLOR: LazyLock<bool> = LazyLock::new(|| std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()));

fn coloured(color: Color) -> Style {
    if *NO_COLOR { Style::new() } else { Style::new().fg(color) }
}

pub fn has_colours() -> bool {
    !*NO_COLOR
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

/// The parts of source code that have a colour. None is green or red, which belong to a diff's lines.
#[derive(Debug, Clone, Copy)]
pub enum Token {
    Plain,
    Comment,
    String,
    Constant,
    Keyword,
    Name,
}

pub fn of_token(token: Token) -> Style {
    match token {
        Token::Plain => PLAIN,
        Token::Comment => DIM,
        Token::String => coloured(Color::Yellow),
        Token::Constant => coloured(Color::Cyan),
        Token::Keyword => coloured(Color::Magenta),
        Token::Name => coloured(Color::Blue),
    }
}
