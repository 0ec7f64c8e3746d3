//! How text looks: colours, attributes and its link, read from and written as escape sequences.

use std::rc::Rc;

use crate::tty::sequence::{Csi, number, numbers, push_number};

const MAX_LINK: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Color {
    #[default]
    Default,
    Indexed(u8),
    Rgb(u8, u8, u8),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Style {
    pub fg: Color,
    pub bg: Color,
    pub underline_color: Color,
    /// Bit n is set while SGR n is in force.
    pub attributes: u16,
    /// 0 for none, then single, double, curly, dotted and dashed.
    pub underline: u8,
    /// The `params;uri` of OSC 8.
    pub link: Option<Rc<String>>,
}

impl Style {
    /// This one is ours, and is not written.
    pub const BELOW_IMAGE: u16 = 1;
    pub const BOLD: u16 = 1 << 1;
    pub const DIM: u16 = 1 << 2;
    pub const ITALIC: u16 = 1 << 3;
    pub const BLINK: u16 = 1 << 5;
    pub const INVERSE: u16 = 1 << 7;
    pub const HIDDEN: u16 = 1 << 8;
    pub const STRIKE: u16 = 1 << 9;

    pub fn apply_sgr(&mut self, csi: Csi) {
        let mut fields = csi.fields();
        while let Some(field) = fields.next() {
            match number(field) {
                0 => *self = Self { link: self.link.take(), ..Self::default() },
                code @ (1..=3 | 5 | 7..=9) => self.attributes |= 1 << code,
                4 => self.underline = numbers(field).nth(1).unwrap_or(1).min(5) as u8,
                21 => self.underline = 2,
                22 => self.attributes &= !(Self::BOLD | Self::DIM),
                24 => self.underline = 0,
                code @ (23 | 25 | 27..=29) => self.attributes &= !(1 << (code - 20)),
                code @ 30..=37 => self.fg = Color::Indexed(code as u8 - 30),
                code @ 40..=47 => self.bg = Color::Indexed(code as u8 - 40),
                code @ 90..=97 => self.fg = Color::Indexed(code as u8 - 82),
                code @ 100..=107 => self.bg = Color::Indexed(code as u8 - 92),
                38 => self.fg = extended_color(field, &mut fields).unwrap_or(self.fg),
                48 => self.bg = extended_color(field, &mut fields).unwrap_or(self.bg),
                58 => self.underline_color = extended_color(field, &mut fields).unwrap_or(self.underline_color),
                39 => self.fg = Color::Default,
                49 => self.bg = Color::Default,
                59 => self.underline_color = Color::Default,
                _ => {}
            }
        }
    }

    /// Takes what follows `8;` in an OSC. A link that is malformed or over 4 KB leaves plain text.
    pub fn apply_link(&mut self, target: &[u8]) {
        let has_uri = |target: &&str| target.split_once(';').is_some_and(|(_, uri)| !uri.is_empty());
        let is_sound = |target: &&str| target.len() <= MAX_LINK && !target.contains(char::is_control);
        self.link = str::from_utf8(target).ok().filter(has_uri).filter(is_sound).map(|target| Rc::new(target.into()));
    }

    /// Writes what takes a terminal from this style to `next`, and becomes `next`.
    pub fn switch_to(&mut self, next: &Self, out: &mut Vec<u8>) {
        if self == next {
            return;
        }
        if self.link != next.link {
            out.extend_from_slice(b"\x1b]8;");
            out.extend_from_slice(next.link.as_ref().map_or(b";", |link| link.as_bytes()));
            out.extend_from_slice(b"\x1b\\");
        }
        next.write_sgr(out);
        self.clone_from(next);
    }

    /// Writes all but the link, whatever the terminal's style was.
    pub fn write_sgr(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(b"\x1b[0");
        for code in (1..=9).filter(|code| self.attributes & (1 << code) != 0) {
            out.extend_from_slice(&[b';', b'0' + code]);
        }
        match self.underline {
            0 => {}
            1 => out.extend_from_slice(b";4"),
            shape => out.extend_from_slice(&[b';', b'4', b':', b'0' + shape]),
        }
        for (color, base) in [(self.fg, 30), (self.bg, 40), (self.underline_color, 50)] {
            let codes: &[u8] = match color {
                Color::Default => &[],
                Color::Indexed(index @ 0..8) if base != 50 => &[base + index],
                Color::Indexed(index @ 8..16) if base != 50 => &[base + 52 + index],
                Color::Indexed(index) => &[base + 8, 5, index],
                Color::Rgb(red, green, blue) => &[base + 8, 2, red, green, blue],
            };
            for code in codes {
                out.push(b';');
                push_number(out, u32::from(*code));
            }
        }
        out.push(b'm');
    }
}

fn extended_color<'a>(field: &[u8], rest: &mut impl Iterator<Item = &'a [u8]>) -> Option<Color> {
    let parts = numbers(field).count();
    if parts == 1 {
        return read_color(rest.map(number));
    }
    // The long colon form has a colour space before the channels.
    let values = numbers(field).enumerate().skip(1).filter(|(index, _)| parts < 6 || *index != 2);
    read_color(values.map(|(_, value)| value))
}

fn read_color(mut values: impl Iterator<Item = u32>) -> Option<Color> {
    let mut next = || u8::try_from(values.next()?).ok();
    match next()? {
        2 => Some(Color::Rgb(next()?, next()?, next()?)),
        5 => Some(Color::Indexed(next()?)),
        _ => None,
    }
}
