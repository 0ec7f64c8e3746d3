//! Turns what ratatui drew into the painter's cells.

use ratatui::buffer::Buffer;
use ratatui::style::{Color as Named, Modifier};

use crate::pane::cell::{Cell, Glyph, cluster_width};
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

pub fn read(buffer: &Buffer, rows: &mut Vec<Vec<Cell>>) {
    rows.resize_with(if buffer.area.is_empty() { 0 } else { buffer.area.height.into() }, Vec::new);
    for (row, drawn) in rows.iter_mut().zip(buffer.content.chunks(buffer.area.width.max(1).into())) {
        row.clear();
        for drawn in drawn {
            let follows_wide = row.last().is_some_and(|cell| cell.width == 2);
            row.push(if follows_wide { Cell::right_half() } else { cell(drawn) });
        }
    }
}

fn cell(drawn: &ratatui::buffer::Cell) -> Cell {
    let symbol = if drawn.symbol().contains(char::is_control) { " " } else { drawn.symbol() };
    let attributes = ATTRIBUTES.iter().filter(|(modifier, _)| drawn.modifier.contains(*modifier));
    let style = Style {
        fg: color(drawn.fg),
        bg: color(drawn.bg),
        attributes: attributes.map(|(_, bit)| bit).sum(),
        underline: drawn.modifier.contains(Modifier::UNDERLINED).into(),
        ..Style::default()
    };
    Cell { glyph: Glyph::new(symbol), width: if symbol.len() == 1 { 1 } else { cluster_width(symbol) }, style }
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
