//! How the window is shared between pi, the side column and the status line.

use std::path::Path;

use pi_suite::config::file::{self, FileError};
use ratatui::layout::{Rect, Size};
use serde::{Deserialize, Serialize};

const FILE: &str = "layout.json";
/// In a narrower window the panels lie over the pane.
const SIDE_BY_SIDE: u16 = 110;
const MIN_SIDE: u16 = 24;
/// pi crashes in a very small terminal, so its PTY never gets smaller than this. The pane then shows a part of it.
const MIN_PTY: Size = Size::new(24, 6);

/// What the user chose. It is remembered from one start to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choice {
    pub width: u16,
    pub hidden: bool,
    pub zoomed: bool,
}

impl Default for Choice {
    fn default() -> Self {
        Self { width: 46, hidden: false, zoomed: false }
    }
}

impl Choice {
    /// A damaged file is worth no more than the defaults.
    pub fn load(folder: &Path) -> Self {
        let text = file::read(&folder.join(FILE)).ok().flatten().unwrap_or_default();
        serde_json::from_str(&text).unwrap_or_default()
    }

    pub fn save(self, folder: &Path) -> Result<(), FileError> {
        file::update(&folder.join(FILE), |_| Ok(serde_json::to_string(&self).ok()))
    }

    pub fn set_width(&mut self, width: u16, window: Size) {
        self.width = width.min(window.width.saturating_sub(MIN_PTY.width)).max(MIN_SIDE);
    }
}

/// What the side column has to show.
#[derive(Debug, Clone, Copy)]
pub struct Demand {
    pub rows: u16,
    /// It holds a panel to work in, such as an editor, which needs more width.
    pub roomy: bool,
    pub focused: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Layout {
    pub window: Size,
    pub pane: Rect,
    pub side: Rect,
    /// The side column lies over the pane.
    pub floating: bool,
    pub status: Rect,
}

impl Layout {
    /// `demand` gets the column's width.
    pub fn new(window: Size, choice: Choice, demand: impl Fn(u16) -> Demand) -> Self {
        let height = window.height - u16::from(window.height > 2);
        let status = Rect::new(0, height, window.width, window.height - height);
        let whole = Rect::new(0, 0, window.width, height);
        let Demand { rows, roomy, focused } = demand(choice.width.min(window.width));
        let on_right = |width: u16, height| Rect::new(window.width - width, 0, width, height);
        let (side, floating) = if rows == 0 || (choice.hidden && !focused) {
            (Rect::ZERO, false)
        } else if focused && (choice.zoomed || (roomy && window.width < SIDE_BY_SIDE)) {
            (whole, true)
        } else if window.width < SIDE_BY_SIDE {
            // pi's newest lines and its editor are at the bottom, and stay in view.
            let most = if focused { height } else { height / 2 };
            (on_right(choice.width.min(window.width), rows.min(most)), true)
        } else {
            let width = if roomy { choice.width.max(window.width / 2) } else { choice.width };
            (on_right(width.clamp(MIN_SIDE, window.width - MIN_PTY.width), height), false)
        };
        let pane = if floating { whole } else { Rect { width: window.width - side.width, ..whole } };
        Self { window, pane, side, floating, status }
    }

    pub fn pty_size(&self) -> Size {
        Size::new(self.pane.width.max(MIN_PTY.width), self.pane.height.max(MIN_PTY.height))
    }
}

/// Shares `total` rows: each gets what it wants, and when that is too much, those that want most give way first.
pub fn share(total: u16, wanted: &[u16]) -> Vec<u16> {
    let mut order: Vec<usize> = (0..wanted.len()).collect();
    order.sort_by_key(|&index| wanted[index]);
    let (mut given, mut left) = (vec![0; wanted.len()], total);
    for (served, index) in order.into_iter().enumerate() {
        given[index] = wanted[index].min(left / (wanted.len() - served) as u16);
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
            for flags in 0..16 {
                let [hidden, zoomed, roomy, focused] = [1, 2, 4, 8].map(|bit| flags & bit != 0);
                let choice = Choice { width: 200, hidden, zoomed };
                let layout = Layout::new(Size::new(width, height), choice, |_| Demand { rows: 30, roomy, focused });
                for part in [layout.pane, layout.side, layout.status] {
                    assert!(part.right() <= width && part.bottom() <= height, "{layout:?}");
                }
                assert!(layout.floating || !layout.pane.intersects(layout.side));
            }
        }
    }
}
