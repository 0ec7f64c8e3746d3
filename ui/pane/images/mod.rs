//! The images that the child has sent, and the lines that they lie on.

mod commands;
mod image;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use self::commands::Upload;
pub use self::commands::{ITERM2_PREFIX, Place};
pub use self::image::{Image, ImageSupport};

/// Past this many bytes of base64, the oldest images become placeholders. pi counts on a terminal for 32 MB of images
/// that are out of view.
const MAX_BYTES: usize = 48 << 20;
/// Past this many images or placements, the oldest are forgotten.
const MAX_COUNT: usize = 1000;

/// How the child refers to an image.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Name {
    Kitty(u32),
    /// It cannot be referred to, and lasts as long as its one placement.
    Unnamed(u64),
}

/// A line of the primary screen has its number in the history's count. On the alternate screen it is a row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lines {
    pub is_alternate: bool,
    pub range: Range<usize>,
}

impl Lines {
    fn meet(&self, other: &Self) -> bool {
        self.is_alternate == other.is_alternate
            && self.range.start < other.range.end
            && other.range.start < self.range.end
    }
}

#[derive(Debug, Clone)]
pub struct Placement {
    name: Name,
    pub lines: Lines,
    pub column: u16,
    pub cols: u16,
    /// The part that is shown, in pixels from the top, when the child has cut the image itself.
    pub band: Option<Range<u32>>,
    /// iTerm2 keeps an image in its cells, so that erasing them erases it. kitty keeps it above them.
    is_in_cells: bool,
}

impl Placement {
    pub fn rows(&self) -> u16 {
        self.lines.range.len() as u16
    }
}

#[derive(Default)]
pub struct Images {
    /// The one that was placed longest ago is first.
    stored: VecDeque<(Name, Rc<Image>)>,
    placements: VecDeque<Placement>,
    upload: Option<Upload>,
    unnamed: u64,
}

impl Images {
    /// The placements that have a part on `lines`, each with its image.
    pub fn on(&self, lines: Lines) -> impl Iterator<Item = (&Placement, &Rc<Image>)> {
        let placements = self.placements.iter().filter(move |placement| placement.lines.meet(&lines));
        placements.filter_map(|placement| Some((placement, self.get(placement.name)?)))
    }

    pub fn erase(&mut self, lines: &Lines) {
        self.remove_placements(|placement| placement.lines.meet(lines));
    }

    /// For an erasure that takes only text in kitty.
    pub fn erase_cells(&mut self, lines: &Lines) {
        self.remove_placements(|placement| placement.is_in_cells && placement.lines.meet(lines));
    }

    /// Takes away what lies wholly before the line `end` of the primary screen.
    pub fn forget_history(&mut self, end: usize) {
        self.remove_placements(|placement| !placement.lines.is_alternate && placement.lines.range.end <= end);
    }

    pub fn free_unplaced(&mut self) {
        self.stored.retain(|(name, _)| self.placements.iter().any(|placement| placement.name == *name));
    }

    fn bytes(&self) -> usize {
        self.stored.iter().map(|(_, image)| image.bytes()).sum()
    }

    fn get(&self, name: Name) -> Option<&Rc<Image>> {
        self.stored.iter().rfind(|(stored, _)| *stored == name).map(|(_, image)| image)
    }

    fn next_unnamed(&mut self) -> Name {
        self.unnamed += 1;
        Name::Unnamed(self.unnamed)
    }

    /// As in kitty, the placements of an earlier image of that name go with it.
    fn store(&mut self, name: Name, image: Image) {
        self.free(name);
        self.stored.push_back((name, Rc::new(image)));
        if self.stored.len() > MAX_COUNT {
            self.free(self.stored[0].0);
        }
        let mut bytes = self.bytes();
        for (_, image) in &mut self.stored {
            if bytes <= MAX_BYTES {
                break;
            }
            bytes -= image.bytes();
            *image = Rc::new(image.without_content());
        }
    }

    fn free(&mut self, name: Name) {
        self.stored.retain(|(stored, _)| *stored != name);
        self.placements.retain(|placement| placement.name != name);
    }

    fn place(&mut self, placement: Placement) {
        let Some(index) = self.stored.iter().position(|(name, _)| *name == placement.name) else { return };
        self.stored.make_contiguous()[index..].rotate_left(1);
        self.placements.push_back(placement);
        if self.placements.len() > MAX_COUNT {
            self.placements.pop_front();
        }
    }

    fn remove_placements(&mut self, goes: impl Fn(&Placement) -> bool) {
        self.placements.retain(|placement| {
            let stays = !goes(placement);
            if !stays && matches!(placement.name, Name::Unnamed(_)) {
                self.stored.retain(|(name, _)| *name != placement.name);
            }
            stays
        });
    }
}
