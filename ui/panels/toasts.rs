//! Notices that show for a moment over the top of the window. They never take the focus.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use pi_suite::pi::protocol::Level;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::{theme, widgets};

const MAX_WIDTH: u16 = 72;
const MAX_QUEUED: usize = 32;

#[derive(Default)]
pub struct Toasts {
    /// The first is showing.
    queue: VecDeque<(Level, String)>,
    until: Option<Instant>,
}

impl Toasts {
    /// Warnings and errors wait their turn. A confirmation gives way to whatever comes next.
    pub fn push(&mut self, level: Level, text: String) {
        if self.queue.front().is_some_and(|(level, _)| *level == Level::Info) {
            self.until = None;
        }
        self.queue.retain(|(level, _)| *level != Level::Info);
        let toast = (level, text);
        if !self.queue.contains(&toast) && self.queue.len() < MAX_QUEUED {
            self.queue.push_back(toast);
        }
        self.until = self.until.or_else(|| self.deadline_of_first());
    }

    /// Shows the next. Returns whether any was showing.
    pub fn dismiss(&mut self) -> bool {
        let was_showing = self.queue.pop_front().is_some();
        self.until = self.deadline_of_first();
        was_showing
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.until
    }

    fn deadline_of_first(&self) -> Option<Instant> {
        let (level, text) = self.queue.front()?;
        let reading = Duration::from_millis(40 * text.len().min(400) as u64);
        Some(Instant::now() + reading + Duration::from_secs(if *level == Level::Info { 1 } else { 4 }))
    }

    /// Returns the area that it covers.
    pub fn draw(&self, within: Rect, buffer: &mut Buffer) -> Option<Rect> {
        let (level, text) = self.queue.front()?;
        let lines = widgets::wrap(text, MAX_WIDTH.min(within.width).saturating_sub(4), "", theme::of_level(*level));
        let name = match level {
            Level::Info => "pi-suite",
            Level::Warning => "Warning",
            Level::Error => "Error",
        };
        let title = if self.queue.len() > 1 { format!("{name} (1 of {})", self.queue.len()) } else { name.to_owned() };
        let width = lines.iter().map(|line| line.width()).max().unwrap_or_default().max(title.len()) as u16 + 4;
        let height = lines.len().min(within.height.into()) as u16 + 2;
        let area = Rect::new(within.right().saturating_sub(width), within.y, width, height).intersection(within);
        widgets::draw_lines(lines, widgets::frame(&title, false, area, buffer), buffer);
        Some(area)
    }
}
