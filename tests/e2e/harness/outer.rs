//! The outer terminal's side of the queries that a program sends it.

use vt100::{Callbacks, Screen};

#[derive(Default)]
pub struct Outer {
    /// Replies that are due, in the order of their queries.
    pub replies: String,
    pub title: String,
    /// The stack of kitty keyboard flags, in a terminal that has them.
    pub kitty: Option<Vec<u16>>,
}

impl Callbacks for Outer {
    fn set_window_title(&mut self, _: &mut Screen, title: &[u8]) {
        self.title = String::from_utf8_lossy(title).into_owned();
    }

    fn unhandled_csi(&mut self, screen: &mut Screen, mark: Option<u8>, _: Option<u8>, params: &[&[u16]], end: char) {
        let first = params.first().and_then(|param| param.first()).copied().unwrap_or(0);
        match (mark, end, &mut self.kitty) {
            (None, 'c', _) => self.replies += "\x1b[?62;22c",
            (None, 'n', _) if first == 5 => self.replies += "\x1b[0n",
            (None, 'n', _) if first == 6 => {
                let (row, col) = screen.cursor_position();
                self.replies += &format!("\x1b[{};{}R", row + 1, col + 1);
            }
            (Some(b'?'), 'u', Some(flags)) => self.replies += &format!("\x1b[?{}u", flags.last().unwrap_or(&0)),
            (Some(b'>'), 'u', Some(flags)) => flags.push(first),
            (Some(b'<'), 'u', Some(flags)) => flags.truncate(flags.len().saturating_sub(first.max(1).into())),
            _ => {}
        }
    }

    fn unhandled_osc(&mut self, _: &mut Screen, params: &[&[u8]]) {
        match params {
            [b"10", b"?"] => self.replies += "\x1b]10;rgb:dddd/dddd/dddd\x1b\\",
            [b"11", b"?"] => self.replies += "\x1b]11;rgb:1111/1111/1111\x1b\\",
            [b"4", pairs @ ..] => {
                for pair in pairs.chunks_exact(2).filter(|pair| pair[1] == b"?") {
                    let index: u8 = String::from_utf8_lossy(pair[0]).parse().unwrap_or(0);
                    let [red, green, blue] = [1, 2, 4].map(|bit| if index & bit == 0 { "3333" } else { "cccc" });
                    self.replies += &format!("\x1b]4;{index};rgb:{red}/{green}/{blue}\x1b\\");
                }
            }
            _ => {}
        }
    }
}
