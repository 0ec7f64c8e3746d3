//! Cuts the child's output into whole pieces, and holds back a synchronized frame until its end.

use super::emulator::Emulator;
use super::images::ITERM2_PREFIX;
use crate::tty::sequence::{Csi, ESC, MAX_STRING, Sequence, find, scan, unfinished_utf8};

const FRAME_START: &[u8] = b"\x1b[?2026h";
const FRAME_END: &[u8] = b"\x1b[?2026l";
const MAX_FRAME: usize = 2 << 20;
const MAX_IMAGE_KEYS: usize = 1024;
const IDLE_CAPACITY: usize = 128 << 10;

#[derive(Default)]
pub struct Stream {
    /// An open frame, or one unfinished sequence or character.
    held: Vec<u8>,
    in_frame: bool,
}

impl Stream {
    pub fn in_frame(&self) -> bool {
        self.in_frame
    }

    #[cfg(test)]
    pub fn held_bytes(&self) -> usize {
        self.held.capacity()
    }

    pub fn feed(&mut self, bytes: &[u8], emulator: &mut Emulator) {
        let seen = self.held.len();
        self.held.extend_from_slice(bytes);
        if !self.in_frame {
            self.release(seen, 0, emulator);
        } else if find(&self.held[seen.saturating_sub(FRAME_END.len())..], FRAME_END).is_some() {
            self.release(0, 0, emulator);
        }
        if self.held.len() > MAX_FRAME {
            self.abandon_frame(emulator);
        }
        if self.held.len() > MAX_STRING {
            self.drop_string();
        }
    }

    /// What remains of the string is read as one of a kind that means nothing. An image keeps its keys, since it must
    /// still take its rows, and its content is spoilt.
    fn drop_string(&mut self) {
        let is_image = self.held[2..].starts_with(ITERM2_PREFIX);
        let keys = self.held.iter().take(MAX_IMAGE_KEYS).position(|byte| *byte == b':').filter(|_| is_image);
        let start = keys.map_or_else(|| b"\x1bX".to_vec(), |end| [&self.held[..=end], b"!"].concat());
        let end: &[u8] = if self.held.ends_with(&[ESC]) { &[ESC] } else { &[] };
        self.held = [&start, end].concat();
    }

    pub fn abandon_frame(&mut self, emulator: &mut Emulator) {
        if self.in_frame {
            self.release(0, self.held.len(), emulator);
        }
    }

    /// Acts on every whole piece that is held. A frame that starts before `free_until` is not waited for.
    /// The first `seen` bytes were scanned by an earlier call, and hold no end of a sequence.
    fn release(&mut self, mut seen: usize, mut free_until: usize, emulator: &mut Emulator) {
        self.in_frame = false;
        let mut at = 0;
        while at < self.held.len() {
            let rest = &self.held[at..];
            if at >= free_until && rest.starts_with(FRAME_START) {
                let Some(len) = find(rest, FRAME_END) else {
                    self.in_frame = true;
                    break;
                };
                free_until = at + len;
            }
            let Some(len) = act(rest, std::mem::take(&mut seen), emulator) else { break };
            at += len;
        }
        self.held.drain(..at);
        if self.held.is_empty() {
            self.held.shrink_to(IDLE_CAPACITY);
        }
    }
}

/// Acts on the first piece of `bytes` and gives its length, or `None` if it is unfinished.
fn act(bytes: &[u8], seen: usize, emulator: &mut Emulator) -> Option<usize> {
    if bytes[0] == ESC {
        let (kind, len) = scan(bytes, seen)?;
        let raw = &bytes[..len];
        match kind {
            Sequence::Escape => emulator.escape(raw),
            Sequence::Csi => emulator.control(Csi::parse(raw), raw),
            Sequence::String => emulator.string(raw),
            Sequence::Broken => {}
        }
        return Some(len);
    }
    if bytes[0].is_ascii_control() {
        emulator.control_byte(bytes[0]);
        return Some(1);
    }
    let len = bytes.iter().position(u8::is_ascii_control).unwrap_or_else(|| bytes.len() - unfinished_utf8(bytes));
    emulator.text(&String::from_utf8_lossy(&bytes[..len]));
    (len > 0).then_some(len)
}
