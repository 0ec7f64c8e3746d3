//! The end of a program's output, in bounded memory.

use crate::text;

const KEPT_BYTES: usize = 32 << 10;

#[derive(Debug, Default)]
pub struct Output(Vec<u8>);

impl Output {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
        if self.0.len() > 2 * KEPT_BYTES {
            self.0.drain(..self.0.len() - KEPT_BYTES);
        }
    }

    /// Its last lines as inert text. Of a line that was redrawn, as progress bars are, only the last state.
    pub fn last_lines(&self, most: usize) -> String {
        let all = String::from_utf8_lossy(&self.0);
        let redrawn = all.trim_end().lines().rev().take(most).filter_map(|line| line.rsplit('\r').next());
        let mut lines: Vec<String> = redrawn.map(text::inert).collect();
        lines.reverse();
        lines.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_leaves_only_its_end() {
        let mut output = Output::default();
        for _ in 0..10_000 {
            output.push(b"a line of some length\n");
        }
        output.push(b"10%\r\x1b[1m100%\r\nend\n");
        assert_eq!(output.last_lines(2), "100%\nend");
        assert!(output.0.len() <= 2 * KEPT_BYTES);
    }
}
