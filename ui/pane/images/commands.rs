//! Reads the commands of kitty's and iTerm2's protocols, as far as pi's own library writes them.

use pi_suite::pi::terminal::ImageProtocol;

use super::{Image, Images, Lines, MAX_BYTES, Name, Placement};
use crate::tty::sequence::number;

pub const ITERM2_PREFIX: &[u8] = b"1337;File=";
/// The size of a cell in pixels that pi assumes, for an image that comes with no size in cells.
const CELL: (u32, u32) = (9, 18);
const MAX_CELLS: u32 = 1000;

/// Where the child's cursor is when a command comes.
pub struct Place {
    /// The lines of the screen.
    pub screen: Lines,
    pub column: u16,
    pub row: u16,
}

impl Place {
    fn placement(&self, name: Name, cols: u32, rows: u32) -> Placement {
        let first = self.screen.range.start + usize::from(self.row);
        let lines = Lines { range: first..first + rows.clamp(1, MAX_CELLS) as usize, ..self.screen };
        let cols = cols.clamp(1, MAX_CELLS) as u16;
        Placement { name, lines, column: self.column, cols, band: None, is_in_cells: false }
    }
}

/// An image of kitty's that comes in several commands. The first has the keys.
pub struct Upload {
    keys: Vec<u8>,
    base64: Vec<u8>,
    is_too_large: bool,
}

/// Pairs such as `a=T,c=40`, or `inline=1;width=40`.
#[derive(Clone, Copy)]
struct Keys<'a>(&'a [u8]);

impl<'a> Keys<'a> {
    fn text(self, key: &str) -> Option<&'a [u8]> {
        let mut pairs = self.0.split(|byte| b",;".contains(byte));
        pairs.find_map(|pair| pair.strip_prefix(key.as_bytes())?.strip_prefix(b"="))
    }

    /// `None` for 0 too, and for a size that has a unit.
    fn number(self, key: &str) -> Option<u32> {
        self.text(key).filter(|text| text.iter().all(u8::is_ascii_digit)).map(number).filter(|value| *value > 0)
    }
}

fn split_at_first(bytes: &[u8], separator: u8) -> (&[u8], &[u8]) {
    bytes.iter().position(|byte| *byte == separator).map_or((bytes, &[]), |at| (&bytes[..at], &bytes[at + 1..]))
}

impl Images {
    /// `body` follows the `G` of an APC. Returns the columns and rows of an image that the cursor is to move past.
    pub fn kitty_command(&mut self, body: &[u8], place: &Place) -> Option<(u16, u16)> {
        let (keys, payload) = split_at_first(body, b';');
        let keys = Keys(keys);
        let unfinished = self.upload.take();
        let mut upload = match (keys.text("a"), unfinished) {
            (Some(b"d"), _) => {
                self.delete(keys, place);
                return None;
            }
            (Some(b"p"), _) => return self.place_kitty(Name::Kitty(keys.number("i")?), keys, place),
            (None, Some(upload)) => upload,
            (None | Some(b"t" | b"T"), _) => Upload { keys: keys.0.to_vec(), base64: Vec::new(), is_too_large: false },
            _ => return None,
        };
        upload.is_too_large |= upload.base64.len() + payload.len() > MAX_BYTES / 2;
        if upload.is_too_large {
            upload.base64 = Vec::new();
        } else {
            upload.base64.extend_from_slice(payload);
        }
        if keys.number("m").is_some() {
            self.upload = Some(upload);
            return None;
        }
        let keys = Keys(&upload.keys);
        let name = keys.number("i").map_or_else(|| self.next_unnamed(), Name::Kitty);
        self.store(name, Image::new(upload.base64, ImageProtocol::Kitty));
        (keys.text("a") == Some(b"T")).then(|| self.place_kitty(name, keys, place))?
    }

    fn place_kitty(&mut self, name: Name, keys: Keys, place: &Place) -> Option<(u16, u16)> {
        let (width, height) = self.get(name)?.pixels.unwrap_or(CELL);
        let cols = keys.number("c").unwrap_or(width.div_ceil(CELL.0));
        let rows = keys.number("r").unwrap_or(height.div_ceil(CELL.1));
        let top = keys.number("y").unwrap_or(0).min(height - 1);
        let band = keys.number("h").map(|band| top..top.saturating_add(band).min(height));
        let placement = Placement { band, ..place.placement(name, cols, rows) };
        let size = (placement.cols, placement.rows());
        self.place(placement);
        keys.number("C").is_none().then_some(size)
    }

    /// A capital letter frees the content as well.
    fn delete(&mut self, keys: Keys, place: &Place) {
        match (keys.text("d").unwrap_or(b"a"), keys.number("i").map(Name::Kitty)) {
            (b"a", _) => self.erase(&place.screen),
            (b"A", _) => {
                self.erase(&place.screen);
                self.free_unplaced();
            }
            (b"i", Some(name)) => self.remove_placements(|placement| placement.name == name),
            (b"I", Some(name)) => self.free(name),
            _ => {}
        }
    }

    /// `body` follows [`ITERM2_PREFIX`]. pi leaves the height to the terminal, but goes up by all of the image's rows
    /// but one just before, which is `rows_climbed`. Returns the columns and rows that the cursor is to move past.
    pub fn iterm2_command(&mut self, body: &[u8], place: &Place, rows_climbed: u32) -> Option<(u16, u16)> {
        let (keys, payload) = split_at_first(body, b':');
        let keys = Keys(keys);
        // Anything else is a download.
        keys.number("inline")?;
        let image = Image::new(payload.to_vec(), ImageProtocol::Iterm2);
        let cols = keys.number("width").unwrap_or(image.pixels.unwrap_or(CELL).0.div_ceil(CELL.0));
        let rows = keys.number("height").unwrap_or(rows_climbed.saturating_add(1));
        let name = self.next_unnamed();
        let placement = Placement { is_in_cells: true, ..place.placement(name, cols, rows) };
        let size = (placement.cols, placement.rows());
        self.erase_cells(&placement.lines);
        self.store(name, image);
        self.place(placement);
        Some(size)
    }
}
