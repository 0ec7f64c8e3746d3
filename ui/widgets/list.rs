//! Moving through a list, and scrolling through lines.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyModifiers};

use crate::keymap::Key;

/// How far a key moves in a list that shows `page` rows.
fn rows_moved_by(key: Key, page: usize) -> Option<isize> {
    let page = page.saturating_sub(1).max(1) as isize;
    Some(match key {
        Key(KeyCode::Up | KeyCode::Char('k'), KeyModifiers::NONE) => -1,
        Key(KeyCode::Down | KeyCode::Char('j'), KeyModifiers::NONE) => 1,
        Key(KeyCode::PageUp, _) => -page,
        Key(KeyCode::PageDown, _) => page,
        Key(KeyCode::Home | KeyCode::Char('g'), KeyModifiers::NONE) => isize::MIN,
        Key(KeyCode::End | KeyCode::Char('G'), KeyModifiers::NONE) => isize::MAX,
        _ => return None,
    })
}

/// Which of many lines are in view.
#[derive(Debug, Default, Clone, Copy)]
pub struct Viewport {
    pub top: usize,
    height: usize,
}

impl Viewport {
    /// Returns whether the key was one that scrolls.
    pub fn key(&mut self, key: Key) -> bool {
        let Some(rows) = rows_moved_by(key, self.height) else { return false };
        self.top = self.top.saturating_add_signed(rows);
        true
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
    /// Returns whether the key was one that moves.
    pub fn key(&mut self, key: Key, len: usize) -> bool {
        let Some(rows) = rows_moved_by(key, self.view.height) else { return false };
        self.select(self.index.saturating_add_signed(rows), len);
        true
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
}
