//! What the child asks of the real terminal, and the modes that it has set there.

use std::collections::BTreeSet;

use super::status::Status;
use crate::tty::sequence::{Csi, number, push_csi};

/// Cursor keys, all mouse motion, focus and theme reports: only the real terminal can act on these.
pub const MIRRORED_MODES: [u32; 4] = [1, ALL_MOTION, 1004, THEME_REPORTS];
const THEME_REPORTS: u32 = 2031;
const ALL_MOTION: u32 = 1003;
const MAX_KITTY_DEPTH: usize = 16;
/// A longer title is passed on, but not kept.
const MAX_TITLE: usize = 4096;

#[derive(Default)]
pub struct Outer {
    /// Bytes that wait to be written to the real terminal.
    pub pending: Vec<u8>,
    pub title: Vec<u8>,
    pub status: Status,
    pub resume_report: Option<String>,
    pub wants_cell_size: bool,
    modes: BTreeSet<u32>,
    kitty_flags: Vec<u32>,
    modify_other_keys: u32,
    /// We have set `modify_other_keys`, and the child does not know of it.
    stands_in_for_kitty_keys: bool,
    cursor_shape: u32,
    keypad: bool,
    progress: Option<Vec<u8>>,
}

impl Outer {
    pub fn pass(&mut self, raw: &[u8]) {
        self.pending.extend_from_slice(raw);
    }

    pub fn set_mode(&mut self, mode: u32, on: bool) {
        let changed = if on { self.modes.insert(mode) } else { self.modes.remove(&mode) };
        if changed {
            write_mode(&mut self.pending, mode, on);
        }
    }

    pub fn set_keypad(&mut self, on: bool) {
        self.keypad = on;
        self.pass(if on { b"\x1b=" } else { b"\x1b>" });
    }

    /// Passes on a control sequence that is the real terminal's business, and drops any other.
    pub fn control(&mut self, csi: Csi, raw: &[u8]) {
        let first = csi.param(0);
        match (csi.prefix, csi.intermediate, csi.action) {
            (Some(b'>'), None, b'u') if self.kitty_flags.len() < MAX_KITTY_DEPTH => self.kitty_flags.push(first),
            (Some(b'<'), None, b'u') => return self.pop_kitty(first.max(1) as usize),
            (Some(b'='), None, b'u') => self.change_kitty(first, csi.param(1)),
            (Some(b'>'), None, b'm') if first == 4 => self.modify_other_keys = csi.param(1),
            (None, Some(b' '), b'q') => self.cursor_shape = first,
            // The rest are queries: for the terminal's kind, key protocol, version, health, theme and cell size.
            (None | Some(b'>' | b'='), None, b'c') | (Some(b'?'), None, b'u') | (Some(b'>'), None, b'q') => {}
            (None, None, b'n') if first == 5 => {}
            (Some(b'?'), None, b'n') if first == 996 => {}
            (Some(b'?'), None, b'm') if first == 4 => {}
            (None, None, b't') if first == 16 => self.wants_cell_size = true,
            _ => return,
        }
        self.pass(raw);
    }

    /// Passes on titles, notifications, copies, status and colour queries. A change of palette would outlive pi.
    pub fn command(&mut self, body: &[u8], raw: &[u8]) {
        if !body.first().is_some_and(u8::is_ascii_digit) {
            return;
        }
        match number(body) {
            9 if body.starts_with(b"9;4;") => self.progress = (number(&body[4..]) != 0).then(|| raw.to_vec()),
            7501 if body.starts_with(b"7501;state=") => return self.status.set_childs(raw, &mut self.pending),
            7577 => {
                self.resume_report = body.strip_prefix(b"7577;").map(|report| String::from_utf8_lossy(report).into());
                return;
            }
            0 | 2 if raw.len() <= MAX_TITLE => raw.clone_into(&mut self.title),
            0..=2 | 7 | 9 | 52 | 99 | 777 | 7501 => {}
            4 | 10..=12 if body.ends_with(b";?") => {}
            _ => return,
        }
        self.pass(raw);
    }

    fn pop_kitty(&mut self, count: usize) {
        let count = count.min(self.kitty_flags.len());
        self.kitty_flags.truncate(self.kitty_flags.len() - count);
        write_kitty_pop(&mut self.pending, count);
        if self.kitty_flags.is_empty() && std::mem::take(&mut self.stands_in_for_kitty_keys) {
            self.modify_other_keys = 0;
            self.pass(b"\x1b[>4;0m");
        }
    }

    pub fn wants_theme_reports(&self) -> bool {
        self.modes.contains(&THEME_REPORTS)
    }

    pub fn wants_kitty_keys(&self) -> bool {
        !self.kitty_flags.is_empty()
    }

    pub fn stand_in_for_kitty_keys(&mut self) {
        if self.wants_kitty_keys() && self.modify_other_keys == 0 {
            self.stands_in_for_kitty_keys = true;
            self.modify_other_keys = 2;
            self.pass(b"\x1b[>4;2m");
        }
    }

    fn change_kitty(&mut self, flags: u32, how: u32) {
        let current = self.kitty_flags.pop().unwrap_or_else(|| {
            // An entry of the child's own, so that a pop can undo the change.
            self.pending.extend_from_slice(b"\x1b[>0u");
            0
        });
        self.kitty_flags.push(match how {
            2 => current | flags,
            3 => current & !flags,
            _ => flags,
        });
    }

    pub fn reset(&mut self) {
        let mut pending = std::mem::take(&mut self.pending);
        pending.extend(self.write_modes(false));
        *self = Self { pending, ..Self::default() };
    }

    /// The bytes that apply, or undo, every mode now set.
    pub fn write_modes(&self, on: bool) -> Vec<u8> {
        let mut out = Vec::new();
        for mode in &self.modes {
            write_mode(&mut out, *mode, on);
        }
        if on {
            out.extend(self.kitty_flags.iter().flat_map(|flags| format!("\x1b[>{flags}u").into_bytes()));
        } else {
            write_kitty_pop(&mut out, self.kitty_flags.len());
        }
        if self.modify_other_keys != 0 {
            out.extend(format!("\x1b[>4;{}m", if on { self.modify_other_keys } else { 0 }).bytes());
        }
        if self.cursor_shape != 0 {
            out.extend(format!("\x1b[{} q", if on { self.cursor_shape } else { 0 }).bytes());
        }
        if self.keypad {
            out.extend_from_slice(if on { b"\x1b=" } else { b"\x1b>" });
        }
        if let Some(progress) = &self.progress {
            out.extend_from_slice(if on { progress } else { b"\x1b]9;4;0\x07" });
        }
        self.status.write(on, &mut out);
        out
    }

    /// Has the real terminal report a position, which keeps the answer in order with its other answers.
    pub fn ask_position(&mut self, (col, row): (u16, u16), query: &[u8]) {
        self.pass(b"\x1b7");
        push_csi(&mut self.pending, &[u32::from(row) + 1, u32::from(col) + 1], b'H');
        self.pass(query);
        self.pass(b"\x1b8");
    }
}

fn write_mode(out: &mut Vec<u8>, mode: u32, on: bool) {
    out.extend(format!("\x1b[?{mode}{}", if on { 'h' } else { 'l' }).bytes());
    if mode == ALL_MOTION && !on {
        // Terminals keep one tracking mode, so this ended the panels' mouse as well.
        out.extend_from_slice(b"\x1b[?1000h\x1b[?1002h");
    }
}

fn write_kitty_pop(out: &mut Vec<u8>, count: usize) {
    if count > 0 {
        out.extend(format!("\x1b[<{count}u").bytes());
    }
}
