//! How the window is shared between pi, the side column and the status line.

use std::path::Path;

use pi_suite::config::file::{self, FileError};
use ratatui::layout::{Rect, Size};
use serde::{Deserialize, Serialize};

const FILE: &str = "layout.json";
/// In a narrower window the panels are below the pane.
const MIN_SIDE_BY_SIDE_WIDTH: u16 = 110;
/// In a window that is narrow and lower than this, only a focused panel shows.
const MIN_STACKED_HEIGHT: u16 = 15;
const MIN_COLUMN_WIDTH: u16 = 24;
/// pi crashes in a very small terminal, so its PTY never gets smaller than this. The pane then shows a part of it.
const MIN_PTY: Size = Size::new(24, 6);

/// How the user has set the side column. This is remembered from one start to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ColumnChoice {
    pub width: u16,
    pub hidden: bool,
    pub zoomed: bool,
}

impl Default for ColumnChoice {
    fn default() -> Self {
        Self { width: 46, hidden: false, zoomed: false }
    }
}

impl ColumnChoice {
    /// A file that is missing or damaged gives the defaults.
    pub fn load(folder: &Path) -> Self {
        let text = file::read(&folder.join(FILE)).ok().flatten().unwrap_or_default();
        serde_json::from_str(&text).unwrap_or_default()
    }

    pub fn save(self, folder: &Path) -> Result<(), FileError> {
        file::update(&folder.join(FILE), |_| Ok(serde_json::to_string(&self).ok()))
    }

    pub fn set_width(&mut self, width: u16, window: Size) {
        self.width = width.min(window.width.saturating_sub(MIN_PTY.width)).max(MIN_COLUMN_WIDTH);
    }
}

/// What the side column has to show.
#[derive(Debug, Clone, Copy)]
pub struct Demand {
    pub rows: u16,
    /// The column holds a panel to work in, such as an editor, which needs more width.
    pub wide: bool,
    /// The focused panel needs the whole window.
    pub whole: bool,
    pub focused: bool,
    /// The focused panel has opened by itself, and the user has not turned to it yet.
    pub unasked: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct WindowLayout {
    pub window: Size,
    pub pane: Rect,
    pub side: Rect,
    /// The side column lies over the pane.
    pub floating: bool,
    pub status: Rect,
}

impl WindowLayout {
    /// `demand` is given a width for the side column, and answers with what the column has to show at that width.
    pub fn new(window: Size, choice: ColumnChoice, demand: impl Fn(u16) -> Demand) -> Self {
        let status_height = if window.height > 2 { 1 } else { 0 };
        let height = window.height - status_height;
        let status = Rect::new(0, height, window.width, status_height);
        let whole = Rect::new(0, 0, window.width, height);
        let chosen_width = choice.width.min(window.width);
        let Demand { rows, wide, whole: needs_whole, focused, unasked } = demand(chosen_width);
        let is_narrow = window.width < MIN_SIDE_BY_SIDE_WIDTH;

        let mut layout = Self { window, pane: whole, side: Rect::ZERO, floating: false, status };
        if rows == 0 || (choice.hidden && !focused) {
            return layout;
        }
        let can_stack = height >= MIN_STACKED_HEIGHT;
        let is_in_use = focused && !(unasked && can_stack);
        if (is_in_use && (choice.zoomed || needs_whole || (wide && is_narrow))) || (focused && is_narrow && !can_stack)
        {
            layout.side = whole;
            layout.floating = true;
        } else if is_narrow && can_stack {
            // pi gives up rows, so none of its text is covered. Their number is fixed, or pi would keep redrawing.
            let given_up = if wide { height.div_ceil(2) } else { height / 3 };
            let shown = if is_in_use { rows.clamp(given_up, height) } else { given_up };
            layout.pane.height -= given_up;
            layout.side = Rect::new(0, height - shown, window.width, shown);
            layout.floating = shown > given_up;
        } else if !is_narrow {
            let width = if wide { choice.width.max(window.width / 2) } else { choice.width };
            let width = width.clamp(MIN_COLUMN_WIDTH, window.width - MIN_PTY.width);
            layout.side = Rect::new(window.width - width, 0, width, height);
            layout.pane.width -= layout.side.width;
        }
        layout
    }

    pub fn pty_size(&self) -> Size {
        Size::new(self.pane.width.max(MIN_PTY.width), self.pane.height.max(MIN_PTY.height))
    }
}

/// Shares `total` rows: each gets what it wants, and when that is too much, those that want most give way first.
pub fn share(total: u16, wanted: &[u16]) -> Vec<u16> {
    let mut order: Vec<usize> = (0..wanted.len()).collect();
    order.sort_by_key(|&index| wanted[index]);
    let mut given = vec![0; wanted.len()];
    let mut left = total;
    for (served, index) in order.into_iter().enumerate() {
        let equal_share = left / (wanted.len() - served) as u16;
        given[index] = wanted[index].min(equal_share);
        left -= given[index];
    }
    given
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_panels_stay_whole_and_long_ones_share_the_rest() {
        assert_eq!(share(40, &[10, 5]), [10, 5]);
        assert_eq!(share(24, &[30, 4, 12]), [10, 4, 10]);
    }

    #[test]
    fn every_part_stays_inside_any_window() {
        for (width, height) in (0..130).flat_map(|width| [0, 1, 2, 3, 24].map(|height| (width, height))) {
            for flags in 0..64 {
                let [hidden, zoomed, wide, whole, focused, unasked] = [1, 2, 4, 8, 16, 32].map(|bit| flags & bit != 0);
                let choice = ColumnChoice { width: 200, hidden, zoomed };
                let demand = Demand { rows: 30, wide, whole, focused, unasked };
                let layout = WindowLayout::new(Size::new(width, height), choice, |_| demand);
                let is_asked_for = focused && !unasked;
                assert!(is_asked_for || height < 24 || !layout.floating, "it covers pi unasked: {layout:?}");
                for part in [layout.pane, layout.side, layout.status] {
                    assert!(part.right() <= width && part.bottom() <= height, "{layout:?}");
                }
                assert!(layout.floating || !layout.pane.intersects(layout.side));
            }
        }
    }
}
