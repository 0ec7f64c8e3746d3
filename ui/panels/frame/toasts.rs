//! Notices that show for a moment over the top of the window. They never take the focus.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use pi_suite::pi::protocol::Level;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::column::{FRAME_COLUMNS, FRAME_ROWS};
use crate::{theme, widgets};

const MAX_WIDTH: u16 = 72;
const MAX_QUEUED: usize = 32;

/// A toast shows for a fixed time, and then for as long as its text takes to read.
const INFO_TIME: Duration = Duration::from_secs(1);
const PROBLEM_TIME: Duration = Duration::from_secs(4);
const READING_TIME_PER_BYTE: Duration = Duration::from_millis(40);
const MAX_READING_TIME: Duration = Duration::from_secs(16);

#[derive(PartialEq)]
struct Toast {
    level: Level,
    text: String,
}

#[derive(Default)]
pub struct Toasts {
    /// The first toast is showing, and the others wait.
    queue: VecDeque<Toast>,
    /// When the toast that is showing goes away.
    until: Option<Instant>,
}

impl Toasts {
    /// Warnings and errors wait their turn. A confirmation gives way to whatever comes next.
    pub fn push(&mut self, level: Level, text: String) {
        if self.queue.front().is_some_and(|toast| toast.level == Level::Info) {
            self.until = None;
        }
        self.queue.retain(|toast| toast.level != Level::Info);
        let toast = Toast { level, text };
        if !self.queue.contains(&toast) && self.queue.len() < MAX_QUEUED {
            self.queue.push_back(toast);
        }
        if self.until.is_none() {
            self.until = self.deadline_of_first();
        }
    }

    /// Goes on to the next toast. Returns whether any was showing.
    pub fn dismiss(&mut self) -> bool {
        let was_showing = self.queue.pop_front().is_some();
        self.until = self.deadline_of_first();
        was_showing
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.until
    }

    fn deadline_of_first(&self) -> Option<Instant> {
        let toast = self.queue.front()?;
        let fixed = if toast.level == Level::Info { INFO_TIME } else { PROBLEM_TIME };
        let reading = READING_TIME_PER_BYTE.saturating_mul(toast.text.len() as u32).min(MAX_READING_TIME);
        Some(Instant::now() + fixed + reading)
    }

    /// Returns the area that it covers.
    pub fn draw(&self, within: Rect, buffer: &mut Buffer) -> Option<Rect> {
        let Toast { level, text } = self.queue.front()?;
        let lines =
            widgets::wrap(text, MAX_WIDTH.min(within.width).saturating_sub(FRAME_COLUMNS), "", theme::of_level(*level));
        let name = match level {
            Level::Info => "pi-suite",
            Level::Warning => "Warning",
            Level::Error => "Error",
        };
        let title = if self.queue.len() > 1 { format!("{name} (1 of {})", self.queue.len()) } else { name.to_owned() };
        let widest_line = lines.iter().map(Line::width).max().unwrap_or_default();
        let width = widest_line.max(title.len()) as u16 + FRAME_COLUMNS;
        let height = lines.len().min(within.height.into()) as u16 + FRAME_ROWS;
        let area = Rect::new(within.right().saturating_sub(width), within.y, width, height).intersection(within);
        widgets::draw_lines(lines, widgets::frame(&title, false, area, buffer), buffer);
        Some(area)
    }
}
