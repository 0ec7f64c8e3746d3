//! Keeps the terminal's images in step with the pane's. An image is cut into pieces that avoid the panels.

use std::collections::VecDeque;
use std::rc::Rc;

use pi_suite::pi::terminal::ImageProtocol;
use ratatui::layout::Rect;

use super::sequence::push_csi;
use crate::pane::Pane;
use crate::pane::cell::{Cell, Glyph};
use crate::pane::images::{Image, ImageSupport, Placement};
use crate::pane::style::Style;

/// How many images that are out of view stay in a terminal of kitty's kind, so that scrolling back sends nothing.
const MAX_OUT_OF_VIEW: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Look {
    /// These are the left edge, the top edge, the width and the height of the part, in the image's pixels.
    Kitty([u32; 4]),
    /// This protocol cannot cut, so the whole image is fitted into the piece.
    Iterm2,
    Placeholder,
}

#[derive(PartialEq)]
struct Piece {
    image: Rc<Image>,
    area: Rect,
    look: Look,
}

impl Piece {
    /// No two pieces of an image begin in the same cell.
    fn kitty_name(&self) -> String {
        format!("i={},p={}", self.image.number, ((u32::from(self.area.y) << 16) | u32::from(self.area.x)) + 1)
    }

    fn remove(&self, shown: &mut [Vec<Cell>], out: &mut Vec<u8>) {
        if matches!(self.look, Look::Kitty(_)) {
            return out.extend(format!("\x1b_Ga=d,d=i,{},q=2\x1b\\", self.kitty_name()).bytes());
        }
        // No real cell equals this one, so each is written anew, which erases an image that it holds.
        for position in self.area.positions() {
            shown[usize::from(position.y)][usize::from(position.x)].glyph = Glyph::Char('\0');
        }
        // Konsole keeps an image below the text, whichever protocol has brought it, until kitty's deletes it by its place.
        if self.look == Look::Iterm2 {
            out.extend(format!("\x1b_Ga=d,d=p,x={},y={},q=2\x1b\\", self.area.x + 1, self.area.y + 1).bytes());
        }
    }
}

#[derive(Default)]
pub struct ImageLayer {
    pub support: ImageSupport,
    pieces: Vec<Piece>,
    /// The indexes of the pieces that the terminal has yet to get.
    undrawn: Vec<usize>,
    /// The numbers of the images that a terminal of kitty's kind holds. The one that was placed last is last.
    uploaded: VecDeque<u32>,
}

impl ImageLayer {
    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// Takes all of our images out of the terminal.
    pub fn clear(&mut self, out: &mut Vec<u8>) {
        self.pieces.clear();
        for number in self.uploaded.drain(..) {
            free(number, out);
        }
    }

    /// Works out the pieces, and removes those that have gone. Returns whether anything has changed.
    pub fn arrange(
        &mut self,
        pane: &Pane,
        area: Rect,
        covered: &[Rect],
        shown: &mut [Vec<Cell>],
        out: &mut Vec<u8>,
    ) -> bool {
        let pieces: Vec<Piece> = (pane.images_in_view())
            .flat_map(|(top, placement, image)| cut(top, placement, image, self.support, area, covered))
            .collect();
        if pieces == self.pieces {
            return false;
        }
        for gone in self.pieces.iter().filter(|piece| !pieces.contains(piece)) {
            gone.remove(shown, out);
        }
        self.undrawn = (0..pieces.len()).filter(|index| !self.pieces.contains(&pieces[*index])).collect();
        self.pieces = pieces;
        true
    }

    /// Several terminals erase an image where a cell is written. So the cells below one are made such that they never
    /// change, and are never erased along with a run of blanks.
    pub fn mask(&self, y: u16, row: &mut [Cell]) {
        for piece in self.pieces.iter().filter(|piece| (piece.area.top()..piece.area.bottom()).contains(&y)) {
            let cells = &mut row[usize::from(piece.area.left())..usize::from(piece.area.right())];
            let styled = |attributes| Cell { style: Style { attributes, ..Style::default() }, ..Cell::default() };
            if piece.look != Look::Placeholder {
                cells.fill(styled(Style::BELOW_IMAGE));
            } else if y == piece.area.y {
                for (cell, char) in cells.iter_mut().zip(piece.image.placeholder().chars()) {
                    *cell = Cell { glyph: Glyph::Char(char), ..styled(Style::DIM) };
                }
            }
        }
    }

    /// This comes after the cells have been written.
    pub fn draw(&mut self, out: &mut Vec<u8>) {
        for index in std::mem::take(&mut self.undrawn) {
            let piece @ Piece { image, area, look } = &self.pieces[index];
            push_csi(out, &[u32::from(area.y) + 1, u32::from(area.x) + 1], b'H');
            match *look {
                Look::Kitty([x, y, width, height]) => {
                    if !self.uploaded.contains(&image.number) {
                        image.write_kitty(&format!("a=t,i={}", image.number), out);
                    }
                    self.uploaded.retain(|number| *number != image.number);
                    self.uploaded.push_back(image.number);
                    let part = format!("x={x},y={y},w={width},h={height},c={},r={}", area.width, area.height);
                    out.extend(format!("\x1b_Ga=p,{},{part},C=1,q=2\x1b\\", piece.kitty_name()).bytes());
                }
                Look::Iterm2 => image.write_iterm2(area.width, area.height, out),
                Look::Placeholder => {}
            }
        }
        let is_out_of_view = |number: &u32| self.pieces.iter().all(|piece| piece.image.number != *number);
        let out_of_view: Vec<u32> = self.uploaded.iter().copied().filter(is_out_of_view).collect();
        for oldest in out_of_view.into_iter().rev().skip(MAX_OUT_OF_VIEW) {
            self.uploaded.retain(|number| *number != oldest);
            free(oldest, out);
        }
    }
}

fn free(number: u32, out: &mut Vec<u8>) {
    out.extend(format!("\x1b_Ga=d,d=I,i={number},q=2\x1b\\").bytes());
}

/// The pieces of a placement whose first row is the row `top` of the view, which is negative above it.
fn cut(
    top: isize,
    placement: &Placement,
    image: &Rc<Image>,
    support: ImageSupport,
    area: Rect,
    covered: &[Rect],
) -> Vec<Piece> {
    let rows_above = (-top).max(0) as u16;
    let in_view = Rect::new(placement.column, top.max(0) as u16, placement.cols, placement.rows() - rows_above);
    let mut parts = vec![in_view.intersection(area)];
    for cover in covered {
        parts = parts.into_iter().flat_map(|part| outside(part, *cover)).collect();
    }
    parts.retain(|part| !part.is_empty());
    let piece = |area, look| Piece { image: Rc::clone(image), area, look };
    let largest = parts.iter().copied().max_by_key(|part| part.area());
    match (image.protocol_for(support), image.pixels) {
        (Some(ImageProtocol::Kitty), Some((width, height))) => {
            let band = placement.band.clone().unwrap_or(0..height);
            let source = |part: Rect| {
                let (x, width) = share(width, part.x - in_view.x, part.width, placement.cols);
                let (y, height) =
                    share(band.len() as u32, rows_above + part.y - in_view.y, part.height, placement.rows());
                Look::Kitty([x, band.start + y, width, height])
            };
            parts.into_iter().map(|part| piece(part, source(part))).collect()
        }
        (Some(ImageProtocol::Iterm2), _) => {
            let Some(mut part) = largest else { return Vec::new() };
            // Konsole also erases the column after an image, which would be a panel's border.
            if part.right() < in_view.right() && part.width > 1 {
                part.width -= 1;
            }
            vec![piece(part, Look::Iterm2)]
        }
        _ => largest.map(|part| piece(part, Look::Placeholder)).into_iter().collect(),
    }
}

/// The first and the number of the `pixels` that `count` of `all` cells show, after `skipped` of them.
fn share(pixels: u32, skipped: u16, count: u16, all: u16) -> (u32, u32) {
    let edge = |cells: u16| (u64::from(pixels) * u64::from(cells) / u64::from(all)) as u32;
    (edge(skipped), (edge(skipped + count) - edge(skipped)).max(1))
}

/// What is left of `part` above, below and on each side of `cover`. Some of these may be empty.
fn outside(part: Rect, cover: Rect) -> Vec<Rect> {
    let hidden = part.intersection(cover);
    if hidden.is_empty() {
        return vec![part];
    }
    vec![
        Rect { height: hidden.y - part.y, ..part },
        Rect { y: hidden.bottom(), height: part.bottom() - hidden.bottom(), ..part },
        Rect { x: part.x, width: hidden.x - part.x, ..hidden },
        Rect { x: hidden.right(), width: part.right() - hidden.right(), ..hidden },
    ]
}
