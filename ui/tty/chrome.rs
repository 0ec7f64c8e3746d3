//! Turns what ratatui drew into the painter's cells.

use ratatui::buffer::{Buffer, CellWidth};
use ratatui::layout::Size;
use ratatui::style::{Color as Named, Modifier};

use crate::pane::cell::{Cell, Glyph, mend_halves, push_cells};
use crate::pane::style::{Color, Style};

const ATTRIBUTES: [(Modifier, u16); 7] = [
    (Modifier::BOLD, Style::BOLD),
    (Modifier::DIM, Style::DIM),
    (Modifier::ITALIC, Style::ITALIC),
    (Modifier::SLOW_BLINK, Style::BLINK),
    (Modifier::REVERSED, Style::INVERSE),
    (Modifier::HIDDEN, Style::HIDDEN),
    (Modifier::CROSSED_OUT, Style::STRIKE),
];

#[derive(Default)]
pub struct Chrome {
    drawn: Buffer,
    rows: Vec<Vec<Cell>>,
    dirty: Vec<bool>,
}

impl Chrome {
    /// Converts only the rows that differ, since a ticking clock should not cost a whole screen.
    pub fn update(&mut self, buffer: &Buffer) {
        if self.drawn.area != buffer.area {
            let (width, height) = (buffer.area.width.into(), buffer.area.height.into());
            let rows = vec![vec![Cell::default(); width]; height];
            *self = Self { drawn: Buffer::empty(buffer.area), rows, dirty: vec![true; height] };
        }
        let width = buffer.area.width.max(1).into();
        for (y, (old, new)) in self.drawn.content.chunks_mut(width).zip(buffer.content.chunks(width)).enumerate() {
            if old != new {
                old.clone_from_slice(new);
                self.rows[y] = convert(new);
                self.dirty[y] = true;
            }
        }
    }

    /// `None` until something has been drawn.
    pub fn size(&self) -> Option<Size> {
        (!self.rows.is_empty()).then(|| self.drawn.area.as_size())
    }

    pub fn row(&self, y: u16) -> Option<&[Cell]> {
        self.rows.get(usize::from(y)).map(Vec::as_slice)
    }

    pub fn take_dirty(&mut self, y: u16) -> bool {
        self.dirty.get_mut(usize::from(y)).is_some_and(std::mem::take)
    }
}

/// A terminal gives some syllables another width than ratatui has left for them. The text after such a syllable moves,
/// and the next padding makes up for it. A panel's border stays in its column, and cuts off what does not fit.
fn convert(drawn: &[ratatui::buffer::Cell]) -> Vec<Cell> {
    let mut row: Vec<Cell> = Vec::with_capacity(drawn.len());
    let mut x = 0;
    while let Some(cell) = drawn.get(x) {
        if let [letter @ b'!'..=b'~'] = cell.symbol().as_bytes() {
            row.push(Cell { glyph: Glyph::Char(char::from(*letter)), width: 1, style: style(cell) });
            x += 1;
            continue;
        }
        let symbol = if cell.symbol().contains(char::is_control) { " " } else { cell.symbol() };
        let is_padding =
            symbol == " " && row.last().is_some_and(|last| last.width == 1 && last.glyph == Glyph::Char(' '));
        if is_padding && row.len() > x {
            x += 1;
            continue;
        }
        if is_padding || symbol.starts_with(is_border) {
            row.resize(x, Cell { style: style(cell), ..Cell::default() });
        }
        push_cells(&mut row, symbol, &style(cell));
        x += usize::from(symbol.cell_width().max(1));
    }
    row.resize(drawn.len(), Cell::default());
    mend_halves(&mut row);
    row
}

fn is_border(char: char) -> bool {
    matches!(char, '\u{2500}'..='\u{257f}')
}

fn style(drawn: &ratatui::buffer::Cell) -> Style {
    let attributes = ATTRIBUTES.iter().filter(|(modifier, _)| drawn.modifier.contains(*modifier));
    Style {
        fg: color(drawn.fg),
        bg: color(drawn.bg),
        attributes: attributes.map(|(_, bit)| bit).sum(),
        underline: drawn.modifier.contains(Modifier::UNDERLINED).into(),
        ..Style::default()
    }
}

fn color(color: Named) -> Color {
    Color::Indexed(match color {
        Named::Reset => return Color::Default,
        Named::Rgb(red, green, blue) => return Color::Rgb(red, green, blue),
        Named::Indexed(index) => index,
        Named::Black => 0,
        Named::Red => 1,
        Named::Green => 2,
        Named::Yellow => 3,
        Named::Blue => 4,
        Named::Magenta => 5,
        Named::Cyan => 6,
        Named::Gray => 7,
        Named::DarkGray => 8,
        Named::LightRed => 9,
        Named::LightGreen => 10,
        Named::LightYellow => 11,
        Named::LightBlue => 12,
        Named::LightMagenta => 13,
        Named::LightCyan => 14,
        Named::White => 15,
    })
}
