//! Cuts the terminal's input into keys, mouse events, pastes and reports, each with the bytes that it came as.

use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseEvent};

use super::keys;
use super::sequence::{Csi, ESC, MAX_STRING, Sequence, find, scan, unfinished_utf8};

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

const ESC_WAIT: Duration = Duration::from_millis(8);
/// This wait is for Esc over ssh, and for Alt with a key that also opens a sequence.
const AMBIGUOUS_WAIT: Duration = Duration::from_millis(50);
const SEQUENCE_WAIT: Duration = Duration::from_millis(500);
/// A paste whose end was lost must not hide the leader for ever.
const PASTE_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    pub raw: Vec<u8>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Key(KeyEvent),
    Mouse(MouseEvent),
    PasteStart,
    /// Part of a paste, never cut inside a character.
    PasteText,
    PasteEnd,
    /// A reply to a query, or news of focus or theme: always for pi.
    Report,
    Unknown,
}

#[derive(Default)]
pub struct Decoder {
    held: Vec<u8>,
    in_paste: bool,
    is_remote: bool,
}

impl Decoder {
    /// A decoder that waits longer after Esc when the terminal is at the far end of ssh.
    pub fn new(is_remote: bool) -> Self {
        Self { is_remote, ..Self::default() }
    }

    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Input> {
        let seen = self.held.len();
        self.held.extend_from_slice(bytes);
        let mut inputs = Vec::new();
        let mut at = 0;
        while at < self.held.len() {
            let rest = &self.held[at..];
            let next = if self.in_paste { next_pasted(rest) } else { next_typed(rest, if at == 0 { seen } else { 0 }) };
            let Some((kind, len)) = next else { break };
            self.in_paste = matches!(kind, Kind::PasteStart | Kind::PasteText);
            inputs.push(Input { raw: rest[..len].to_vec(), kind });
            at += len;
        }
        self.held.drain(..at);
        if self.held.len() > MAX_STRING {
            inputs.extend(self.flush());
        }
        inputs
    }

    /// How long after the last input to call [`Self::flush`], if anything is unfinished.
    pub fn pending(&self) -> Option<Duration> {
        match self.held[..] {
            _ if self.in_paste => Some(PASTE_WAIT),
            [] => None,
            [ESC] if !self.is_remote => Some(ESC_WAIT),
            [ESC] | [ESC, _] => Some(AMBIGUOUS_WAIT),
            _ => Some(SEQUENCE_WAIT),
        }
    }

    /// Takes what is unfinished as it stands. An open paste gets an end with no bytes.
    pub fn flush(&mut self) -> Vec<Input> {
        let raw = std::mem::take(&mut self.held);
        let kind = match raw[..] {
            _ if self.in_paste => Kind::PasteText,
            [ESC] => Kind::Key(KeyCode::Esc.into()),
            [ESC, byte] if byte.is_ascii() => Kind::Key(keys::from_char(byte.into(), KeyModifiers::ALT)),
            _ => Kind::Unknown,
        };
        let mut inputs = Vec::new();
        if !raw.is_empty() {
            inputs.push(Input { raw, kind });
        }
        if self.in_paste {
            self.in_paste = false;
            inputs.push(Input { raw: Vec::new(), kind: Kind::PasteEnd });
        }
        inputs
    }

    pub fn in_paste(&self) -> bool {
        self.in_paste
    }
}

fn next_pasted(bytes: &[u8]) -> Option<(Kind, usize)> {
    if bytes.starts_with(PASTE_END) {
        return Some((Kind::PasteEnd, PASTE_END.len()));
    }
    let len = find(bytes, PASTE_END).unwrap_or_else(|| {
        let marker = (1..PASTE_END.len()).find(|len| bytes.ends_with(&PASTE_END[..*len]));
        bytes.len() - marker.unwrap_or_else(|| unfinished_utf8(bytes))
    });
    (len > 0).then_some((Kind::PasteText, len))
}

fn next_typed(bytes: &[u8], seen: usize) -> Option<(Kind, usize)> {
    let key = |event: Option<KeyEvent>| event.map_or(Kind::Unknown, Kind::Key);
    match *bytes {
        [ESC] | [ESC, b'O' | b']' | b'P' | b'_'] => None,
        [ESC, ESC, ..] => Some((Kind::Key(KeyCode::Esc.into()), 1)),
        [ESC, b'O', letter @ 0x40..0x7f, ..] => Some((key(keys::from_ss3(letter)), 3)),
        [ESC, b'[', b'M', ..] => {
            let values = bytes[3..].first_chunk::<3>()?.map(|byte| byte.saturating_sub(32).into());
            Some((keys::mouse(values, false).map_or(Kind::Unknown, Kind::Mouse), 6))
        }
        // The Linux console sends these for F1 to F5.
        [ESC, b'[', b'['] => None,
        [ESC, b'[', b'[', letter @ b'A'..=b'E', ..] => Some((Kind::Key(KeyCode::F(letter - b'@').into()), 4)),
        // Only the way that a reply goes on tells it from Alt with `]`, `P` or `_`.
        [ESC, b'[', ..]
        | [ESC, b']', b'0'..=b'9', ..]
        | [ESC, b'P', b'0'..=b'9' | b'>' | b'!', ..]
        | [ESC, b'_', b'G', ..] => Some(match scan(bytes, seen)? {
            (Sequence::Csi, len) => (control(&bytes[..len]), len),
            (Sequence::String, len) => (Kind::Report, len),
            (_, 2) => (Kind::Key(keys::from_char('[', KeyModifiers::ALT)), 2),
            (_, len) => (Kind::Unknown, len),
        }),
        [ESC, ..] => next_char(&bytes[1..], KeyModifiers::ALT).map(|(kind, len)| (kind, len + 1)),
        _ => next_char(bytes, KeyModifiers::NONE),
    }
}

fn next_char(bytes: &[u8], modifiers: KeyModifiers) -> Option<(Kind, usize)> {
    let chunk = bytes[..bytes.len().min(4)].utf8_chunks().next()?;
    match chunk.valid().chars().next() {
        Some(char) => Some((Kind::Key(keys::from_char(char, modifiers)), char.len_utf8())),
        None if unfinished_utf8(bytes) == bytes.len() => None,
        None => Some((Kind::Unknown, chunk.invalid().len())),
    }
}

fn control(raw: &[u8]) -> Kind {
    let csi = Csi::parse(raw);
    match (csi.prefix, csi.intermediate, csi.action) {
        _ if raw == PASTE_START => Kind::PasteStart,
        _ if raw == PASTE_END => Kind::PasteEnd,
        (Some(b'<'), None, b'M' | b'm') => {
            keys::mouse([0, 1, 2].map(|index| csi.param(index)), csi.action == b'm').map_or(Kind::Unknown, Kind::Mouse)
        }
        (Some(b'?' | b'>' | b'='), ..) | (_, Some(b'$'), b'y') | (None, None, b'I' | b'O' | b'R' | b'n' | b't') => {
            Kind::Report
        }
        (None, None, _) => keys::from_csi(csi).map_or(Kind::Unknown, Kind::Key),
        _ => Kind::Unknown,
    }
}
