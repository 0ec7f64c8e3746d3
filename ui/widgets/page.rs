//! A long text to scroll through. It wraps, so that no part of it is out of sight.

use pi_suite::diff::{Body, FileDiff};
use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::{Viewport, diff, draw_lines, wrap};
use crate::keymap::Key;
use crate::theme;

pub struct Page {
    lines: Vec<(String, Style)>,
    view: Viewport,
    /// The top line at which the last one just comes into view.
    last_top: usize,
}

impl Page {
    fn of(lines: Vec<(String, Style)>) -> Self {
        Self { lines, view: Viewport::default(), last_top: usize::MAX }
    }

    pub fn plain(text: &str) -> Self {
        Self::of(text.lines().map(|line| (line.to_owned(), theme::PLAIN)).collect())
    }

    /// Each file's changes under its name.
    pub fn diff(files: &[FileDiff]) -> Self {
        Self::of(files.iter().flat_map(diff::file_lines).collect())
    }

    /// The changes of one text.
    pub fn changes(body: &Body) -> Self {
        Self::of(diff::body_lines(body))
    }

    /// The same page below some lines of text.
    pub fn after(mut self, text: &str) -> Self {
        self.lines.splice(..0, Self::plain(text).lines);
        self
    }

    pub fn key(&mut self, key: Key) {
        self.view.key(key);
        self.view.top = self.view.top.min(self.last_top);
    }

    /// Only the lines in view are wrapped. If there is more below, the last row says so.
    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer) {
        let height = usize::from(area.height);
        let rows = |(line, style): &(String, Style)| {
            wrap(&line[..line.floor_char_boundary(area.area() as usize * 4)], area.width, "", *style)
        };
        let heights = self.lines.iter().rev().scan(0, |sum, line| {
            *sum += rows(line).len();
            Some(*sum)
        });
        self.last_top = self.lines.len().saturating_sub(heights.take_while(|sum| *sum <= height).count().max(1));
        self.view.top = self.view.top.min(self.last_top);
        let top = self.view.visible(usize::MAX, area.height).start;
        let numbered = self
            .lines
            .iter()
            .enumerate()
            .skip(top)
            .flat_map(|(number, line)| rows(line).into_iter().map(move |row| (number, row)));
        let mut shown: Vec<(usize, Line)> = numbered.take(height + 1).collect();
        if shown.len() > height && height > 1 {
            let (number, row) = &mut shown[height - 1];
            *row =
                Line::styled(format!("… {} more", text::count(self.lines.len() - *number, "line")), theme::warning());
        }
        draw_lines(shown.into_iter().map(|(_, row)| row), area, buffer);
    }
}
