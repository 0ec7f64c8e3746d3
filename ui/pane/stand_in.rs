//! Answers the child's questions while no terminal can, as a plain terminal would: one that has no kitty keys and does
//! not tell its colours. The questions are never asked again later, so no late reply can reach the child or a shell.

use crate::tty::sequence::{Csi, ESC, Sequence, push_csi, scan, string_body};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct StandInAnswers {
    pub replies: Vec<u8>,
    pub was_asked_for_colours: bool,
}

/// `passthrough` is what [`super::Pane::take_passthrough`] has returned.
pub fn answer_without_terminal(mut passthrough: &[u8]) -> StandInAnswers {
    let mut answers = StandInAnswers::default();
    // The pane moves the cursor before it passes on a question about its position.
    let mut position = [1, 1];
    while let Some(start) = passthrough.iter().position(|&byte| byte == ESC) {
        let Some((kind, length)) = scan(&passthrough[start..], 0) else { break };
        let raw = &passthrough[start..start + length];
        passthrough = &passthrough[start + length..];
        if kind == Sequence::String {
            let body = string_body(raw);
            answers.was_asked_for_colours |= body == b"10;?" || body == b"11;?";
        }
        if kind != Sequence::Csi {
            continue;
        }
        let csi = Csi::parse(raw);
        let replies = &mut answers.replies;
        match (csi.prefix, csi.intermediate, csi.action, csi.param(0)) {
            (None, None, b'H', row) => position = [row, csi.param(1)],
            (None, None, b'c', _) => replies.extend_from_slice(b"\x1b[?62;22c"),
            (Some(b'>'), None, b'c', _) => replies.extend_from_slice(b"\x1b[>1;0;0c"),
            (None, None, b'n', 5) => replies.extend_from_slice(b"\x1b[0n"),
            (None, None, b'n', 6) => push_csi(replies, &position, b'R'),
            (Some(b'?'), None, b'n', 6) => replies.extend(format!("\x1b[?{};{}R", position[0], position[1]).bytes()),
            (Some(b'?'), Some(b'$'), b'p', mode) => replies.extend(format!("\x1b[?{mode};0$y").bytes()),
            _ => {}
        }
    }
    answers
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pane::Pane;

    fn answers_to(output: &str) -> StandInAnswers {
        let mut pane = Pane::new(20, 5);
        pane.feed(output.as_bytes());
        answer_without_terminal(&pane.take_passthrough())
    }

    #[test]
    fn questions_are_answered_in_order_and_nothing_else_is() {
        let answers = answers_to("\x1b[>7u\x1b[?u\x1b]0;title\x07\x07\r\nab\x1b[6n\x1b[c\x1b[?1004$p\x1b[5n");
        assert_eq!(String::from_utf8_lossy(&answers.replies), "\x1b[2;3R\x1b[?62;22c\x1b[?1004;0$y\x1b[0n");
        assert!(!answers.was_asked_for_colours);
        assert!(answers_to("\x1b]11;?\x07").was_asked_for_colours);
    }
}
