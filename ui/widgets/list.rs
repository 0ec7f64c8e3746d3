//! Moving through a list, and scrolling through lines.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::{draw_lines, selected_if};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Motion {
    Up,
    Down,
    PageUp,
    PageDown,
    First,
    Last,
}

impl Motion {
    /// How far it moves in a list that shows `page` rows.
    fn rows(self, page: usize) -> isize {
        let page = page.saturating_sub(1).max(1) as isize;
        match self {
            Self::Up => -1,
            Self::Down => 1,
            Self::PageUp => -page,
            Self::PageDown => page,
            Self::First => isize::MIN,
            Self::Last => isize::MAX,
        }
    }
}

/// Which of many lines are in view.
#[derive(Debug, Default, Clone, Copy)]
pub struct Viewport {
    pub top: usize,
    height: usize,
}

impl Viewport {
    pub fn scroll(&mut self, motion: Motion) {
        self.top = self.top.saturating_add_signed(motion.rows(self.height));
    }

    /// Scrolls as little as shows `lines`, or their start if they are too many.
    pub fn reveal(&mut self, lines: Range<usize>, height: u16) {
        self.top = self.top.max(lines.end.saturating_sub(height.into())).min(lines.start);
    }

    pub fn visible(&mut self, total: usize, height: u16) -> Range<usize> {
        self.height = height.into();
        self.top = self.top.min(total.saturating_sub(self.height));
        self.top..total.min(self.top + self.height)
    }
}

/// The chosen row of a list.
#[derive(Debug, Default, Clone, Copy)]
pub struct ListCursor {
    pub index: usize,
    pub view: Viewport,
}

impl ListCursor {
    pub fn go(&mut self, motion: Motion, len: usize) {
        self.select(self.index.saturating_add_signed(motion.rows(self.view.height)), len);
    }

    pub fn select(&mut self, index: usize, len: usize) {
        self.index = index.min(len.saturating_sub(1));
    }

    /// Selects the item on `row`, in a list with one line for each item.
    pub fn click(&mut self, row: u16, len: usize) {
        self.select(self.view.top + usize::from(row), len);
    }

    /// The items in view, for a list with one line for each.
    pub fn visible(&mut self, len: usize, height: u16) -> Range<usize> {
        self.select(self.index, len);
        self.view.reveal(self.index..self.index + 1, height);
        self.view.visible(len, height)
    }

    /// Draws the items in view, with one line for each, and marks the selected one.
    pub fn draw(
        &mut self,
        len: usize,
        focused: bool,
        area: Rect,
        buffer: &mut Buffer,
        line_of: impl Fn(usize) -> Line<'static>,
    ) {
        let visible = self.visible(len, area.height);
        let lines = visible.map(|index| selected_if(index == self.index, focused, line_of(index)));
        draw_lines(lines, area, buffer);
    }
}
