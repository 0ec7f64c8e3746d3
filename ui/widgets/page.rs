//! A long text to scroll through. It wraps, so that no part of it is out of sight.

use pi_suite::diff::{Body, FileDiff};
use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::{Motion, Viewport, diff, draw_lines, wrap};
use crate::theme;

pub struct Page {
    lines: Vec<(String, Style)>,
    view: Viewport,
    /// The top line at which the last one just comes into view.
    last_top: usize,
}

impl Page {
    pub fn of(lines: Vec<(String, Style)>) -> Self {
        Self { lines, view: Viewport::default(), last_top: usize::MAX }
    }

    pub fn plain(text: &str) -> Self {
        Self::styled(text, theme::PLAIN)
    }

    pub fn styled(text: &str, style: Style) -> Self {
        Self::of(text.lines().map(|line| (line.to_owned(), style)).collect())
    }

    /// A file's changes under its name.
    pub fn diff(file: &FileDiff) -> Self {
        Self::of(diff::file_lines(file))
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

    /// Returns all the rows of a page that is short enough not to be scrolled.
    pub fn wrapped(&self, width: u16) -> Vec<Line<'static>> {
        self.lines.iter().flat_map(|(line, style)| wrap(line, width, "", *style)).collect()
    }

    pub fn scroll(&mut self, motion: Motion) {
        self.view.scroll(motion);
        self.view.top = self.view.top.min(self.last_top);
    }

    /// Only the lines in view are wrapped. If there is more below, the last row says so.
    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer) {
        let height = usize::from(area.height);
        // No more of a line is wrapped than could fill the whole area, at four bytes for each cell.
        let max_bytes = area.area() as usize * 4;
        let rows_of = |(line, style): &(String, Style)| {
            wrap(&line[..line.floor_char_boundary(max_bytes)], area.width, "", *style)
        };

        let mut lines_on_last_page = 0;
        let mut rows_on_last_page = 0;
        for line in self.lines.iter().rev() {
            rows_on_last_page += rows_of(line).len();
            if rows_on_last_page > height {
                break;
            }
            lines_on_last_page += 1;
        }
        self.last_top = self.lines.len().saturating_sub(lines_on_last_page.max(1));
        self.view.top = self.view.top.min(self.last_top);

        let top = self.view.visible(usize::MAX, area.height).start;
        // Each row is paired with the index of the line that it is a part of.
        let mut shown: Vec<(usize, Line)> = Vec::new();
        for (index, line) in self.lines.iter().enumerate().skip(top) {
            shown.extend(rows_of(line).into_iter().map(|row| (index, row)));
            if shown.len() > height {
                break;
            }
        }
        if shown.len() > height && height > 1 {
            let (index, last_row) = &mut shown[height - 1];
            let hidden = text::count(self.lines.len() - *index, "line");
            *last_row = Line::styled(format!("… {hidden} more"), theme::warning());
        }
        draw_lines(shown.into_iter().map(|(_, row)| row), area, buffer);
    }
}
