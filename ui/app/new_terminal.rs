//! pi learns what its terminal can do only when it starts. This makes up for that when another terminal is attached, or
//! when pi has asked while there was none.

use pi_suite::agent::Agent;
use pi_suite::detach::client::{STATUS_QUERY, STATUS_REPLY};

use super::App;
use crate::pane;
use crate::tty::sequence::ESC;

const KITTY_QUERY: &[u8] = b"\x1b[?u";
const THEME_QUERY: &[u8] = b"\x1b[?996n";
const CELL_SIZE_QUERY: &[u8] = b"\x1b[16t";
/// On any report of a theme, pi asks for the terminal's colours, and these decide. Dark is pi's own default.
const THEME_REPORT: &[u8] = b"\x1b[?997;1n";

/// What pi knows of the terminal.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Acquaintance {
    /// pi has asked this terminal itself, or has been told.
    #[default]
    Known,
    /// The terminal is to be asked as soon as pi's modes are set in it.
    Unknown,
    Asked {
        has_kitty_keys: bool,
    },
    /// The terminal has no kitty keys, and pi may still believe that it has.
    WithoutKittyKeys,
}

impl App {
    pub(super) fn answer_for_terminal(&mut self, agent: &mut Agent, passthrough: &[u8]) {
        let answers = pane::answer_without_terminal(passthrough);
        self.pi_lacks_colours |= answers.was_asked_for_colours;
        if !answers.replies.is_empty() {
            self.acquaintance = Acquaintance::Unknown;
            agent.send_to_pi(&answers.replies);
        }
    }

    /// Returns what to write to the terminal after pi's modes.
    pub(super) fn meet_terminal(&mut self, agent: &mut Agent) -> Vec<u8> {
        if self.acquaintance != Acquaintance::Unknown {
            return Vec::new();
        }
        self.acquaintance = Acquaintance::Known;
        let mut out = Vec::new();
        if self.pane.wants_theme_reports() {
            if std::mem::take(&mut self.pi_lacks_colours) {
                agent.send_to_pi(THEME_REPORT);
            }
            out.extend_from_slice(THEME_QUERY);
        }
        if self.pane.wants_cell_size() {
            out.extend_from_slice(CELL_SIZE_QUERY);
        }
        if self.pane.wants_kitty_keys() {
            self.acquaintance = Acquaintance::Asked { has_kitty_keys: false };
            out.extend_from_slice(KITTY_QUERY);
            out.extend_from_slice(STATUS_QUERY);
        }
        out
    }

    /// Passes a report of the terminal on to pi, unless it only ends our own questions.
    pub(super) fn on_report(&mut self, agent: &mut Agent, raw: &[u8]) {
        match self.acquaintance {
            Acquaintance::Asked { has_kitty_keys: true } if raw == STATUS_REPLY => {
                self.acquaintance = Acquaintance::Known;
            }
            Acquaintance::Asked { has_kitty_keys: false } if raw == STATUS_REPLY => {
                self.acquaintance = Acquaintance::WithoutKittyKeys;
                self.pane.stand_in_for_kitty_keys();
            }
            Acquaintance::Asked { .. } if raw.starts_with(b"\x1b[?") && raw.ends_with(b"u") => {
                // pi takes this reply at any time.
                self.acquaintance = Acquaintance::Asked { has_kitty_keys: true };
                agent.send_to_pi(raw);
            }
            _ => agent.send_to_pi(raw),
        }
    }

    /// A pi that has once had kitty keys no longer takes Esc and a letter for Alt with that letter. It always
    /// understands kitty's own form, which this returns for such a key.
    pub(super) fn key_in_kitty_form(&self, raw: &[u8]) -> Option<Vec<u8>> {
        if self.acquaintance != Acquaintance::WithoutKittyKeys || !self.pane.wants_kitty_keys() {
            return None;
        }
        match *raw {
            [ESC, key] if key == b'\r' || (matches!(key, b' '..=b'~') && !key.is_ascii_uppercase()) => {
                Some(format!("\x1b[{key};3u").into_bytes())
            }
            _ => None,
        }
    }
}
