//! Acts on each piece of the child's output: in vt100 where that is right, and here where it is not.

use super::cell::Glyph;
use super::grid::Grid;
use super::images::{ITERM2_PREFIX, Images, Lines, Place};
use super::outer::{MIRRORED_MODES, Outer};
use super::placeholders::Placeholders;
use super::style::{Color, Style};
use super::width::{JOINER, char_width, cluster_width, is_modifier, joins};
use crate::tty::sequence::{BEL, Csi, number, push_csi, string_body};

const MAX_CLUSTER: usize = 64;
/// Fewer spaces are quicker to write than to skip.
const LEAST_SKIPPED: usize = 4;
/// What `_` to `~` draw in the DEC line-drawing set.
const LINE_DRAWING: &str = " ◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·";

#[derive(Default)]
struct State {
    pen: Style,
    saved_pen: Style,
    /// The style that vt100 writes with, when known. It is told only once something is drawn.
    applied: Option<Style>,
    no_wrap: bool,
    insert: bool,
    line_drawing: bool,
    after_joiner: bool,
    /// How far the cursor was last told to go up, and the row on which that has left it.
    climb: (u32, u16),
}

pub struct Emulator {
    pub grid: Grid,
    pub outer: Outer,
    pub images: Images,
    pub replies: Vec<u8>,
    state: State,
    scratch: Vec<u8>,
}

impl Emulator {
    pub fn new(cols: u16, rows: u16) -> Self {
        let grid = Grid::new(cols, rows);
        Self {
            grid,
            outer: Outer::default(),
            images: Images::default(),
            replies: Vec::new(),
            state: State::default(),
            scratch: Vec::new(),
        }
    }

    /// Draws text that holds no ASCII control.
    pub fn text(&mut self, mut text: &str) {
        while let Some(first) = text.chars().next() {
            let len = self.ordinary_prefix(text);
            if len == 0 {
                self.unusual_char(first);
            } else {
                self.ordinary_text(&text[..len]);
            }
            text = &text[len.max(first.len_utf8())..];
        }
    }

    /// Draws text that fits in the row. Padding at its end is skipped where the row is blank already.
    fn ordinary_text(&mut self, text: &str) {
        self.apply_style(self.state.pen.clone());
        let words = if self.state.pen == Style::default() { text.trim_end_matches(' ') } else { text };
        let padding = &text.as_bytes()[words.len()..];
        if !words.is_empty() {
            self.grid.process(words.as_bytes());
            self.grid.touch_cursor_row_before(self.grid.cursor().0);
        }
        let (col, row) = self.grid.cursor();
        // The primary screen's rows go into the history, where vt100 gives a gap the style of the cell before it.
        if padding.len() >= LEAST_SKIPPED && col >= self.grid.blank_from(row) && self.grid.screen().alternate_screen() {
            // Only a cell that is written can leave a wrap pending.
            self.send(&[padding.len() as u32 - 1], b'C');
            self.grid.process(b" ");
        } else if !padding.is_empty() {
            self.grid.process(padding);
            self.grid.touch_cursor_row_before(0);
        }
    }

    /// The length of the text that fits in the row and that vt100 gets right.
    fn ordinary_prefix(&self, text: &str) -> usize {
        if self.state.insert || self.state.line_drawing || self.state.after_joiner {
            return 0;
        }
        let mut room = usize::from(self.grid.size().0.saturating_sub(self.grid.cursor().0));
        if text.len() <= room && text.is_ascii() {
            return text.len();
        }
        for (at, char) in text.char_indices() {
            let width = match char {
                ' '..='~' => 1,
                _ if is_modifier(char) || Placeholders::is_needed_for(char) => 0,
                _ => char_width(char).unwrap_or(0),
            };
            if !(1..=room.min(2)).contains(&width) {
                return at;
            }
            room -= width;
        }
        text.len()
    }

    /// Draws a character that vt100 would get wrong, or that meets the row's end or a mode that vt100 lacks.
    fn unusual_char(&mut self, mut char: char) {
        self.state.after_joiner = char == JOINER;
        if self.state.line_drawing && ('_'..='~').contains(&char) {
            char = LINE_DRAWING.chars().nth(char as usize - '_' as usize).unwrap_or(char);
        }
        let Some(width) = char_width(char) else { return };
        if self.join_previous(char) || width == 0 {
            return;
        }
        if Placeholders::is_needed_for(char) {
            char = self.grid.placeholders().for_cluster(char.encode_utf8(&mut [0; 4]), width as u8);
        }
        let (cols, _) = self.grid.size();
        let (col, _) = self.grid.cursor();
        let width = width as u16;
        if col.saturating_add(width) > cols {
            match (self.state.no_wrap, width) {
                (false, _) => self.grid.touch_all(),
                (true, 1) => self.send(&[cols.into()], b'G'),
                (true, _) => return,
            }
        } else if self.state.insert {
            self.send(&[width.into()], b'@');
        }
        self.put(char, self.state.pen.clone());
    }

    /// Redraws the previous cell with `char` added, so a cluster comes out the same however reads split it.
    fn join_previous(&mut self, char: char) -> bool {
        let Some((col, cell)) = self.grid.cell_before_cursor().filter(|_| !char.is_ascii()) else { return false };
        let mut cluster = cell.glyph.as_str(&mut [0; 4]).to_owned();
        if !joins(&cluster, char) {
            return false;
        }
        cluster.push(char);
        let width = cluster_width(&cluster).max(cell.width);
        if cluster.len() <= MAX_CLUSTER && u16::from(width) <= self.grid.size().0 - col {
            let placeholder = self.grid.placeholders().for_cluster(&cluster, width);
            self.send(&[u32::from(col) + 1], b'G');
            self.put(placeholder, cell.style);
        }
        true
    }

    fn put(&mut self, char: char, style: Style) {
        self.apply_style(style);
        self.grid.process(char.encode_utf8(&mut [0; 4]).as_bytes());
        self.grid.touch_cursor_row();
    }

    fn apply_style(&mut self, style: Style) {
        if self.state.applied.as_ref() != Some(&style) {
            self.scratch.clear();
            self.grid.placeholders().for_style(&style).write_sgr(&mut self.scratch);
            self.grid.process(&self.scratch);
            self.state.applied = Some(style);
        }
    }

    /// Gives vt100 a control sequence of our own.
    fn send(&mut self, params: &[u32], action: u8) {
        self.scratch.clear();
        push_csi(&mut self.scratch, params, action);
        self.grid.process(&self.scratch);
    }

    pub fn control_byte(&mut self, byte: u8) {
        match byte {
            BEL => self.outer.pass(&[BEL]),
            0x08 | b'\t' | b'\r' => self.grid.process(&[byte]),
            b'\n' | 0x0b | 0x0c => self.feed_line(b"\n"),
            _ => {}
        }
    }

    /// Moves a row up or down, which scrolls when the cursor cannot.
    fn feed_line(&mut self, bytes: &[u8]) {
        self.state.climb.0 = 0;
        let row = self.grid.cursor().1;
        self.grid.process(bytes);
        if self.grid.cursor().1 == row {
            self.grid.touch_all();
        }
    }

    pub fn escape(&mut self, raw: &[u8]) {
        match &raw[1..] {
            b"7" => self.save_cursor(b"\x1b7"),
            b"8" => self.restore_cursor(b"\x1b8"),
            b"D" => self.feed_line(b"\n"),
            b"E" => self.feed_line(b"\r\n"),
            b"M" => self.feed_line(raw),
            b"=" | b">" => self.outer.set_keypad(raw[1] == b'='),
            [b'(', set] => self.state.line_drawing = *set == b'0',
            b"c" => {
                self.grid.process(raw);
                self.grid.touch_all();
                self.outer.reset();
                self.images = Images::default();
                self.state = State::default();
            }
            _ => {}
        }
    }

    fn save_cursor(&mut self, bytes: &[u8]) {
        self.state.saved_pen = self.state.pen.clone();
        self.grid.process(bytes);
    }

    fn restore_cursor(&mut self, bytes: &[u8]) {
        self.state.pen = Style { link: self.state.pen.link.take(), ..self.state.saved_pen.clone() };
        self.state.applied = None;
        self.grid.process(bytes);
    }

    pub fn string(&mut self, raw: &[u8]) {
        match (raw[1], string_body(raw)) {
            (b']', [b'8', b';', target @ ..]) => self.state.pen.apply_link(target),
            (b']', body) if body.starts_with(ITERM2_PREFIX) => {
                let (place, (climbed, row)) = (self.place(), std::mem::take(&mut self.state.climb));
                let climbed = if row == place.row { climbed } else { 0 };
                let size = self.images.iterm2_command(&body[ITERM2_PREFIX.len()..], &place, climbed);
                self.move_past_image(size);
            }
            (b']', body) => self.outer.command(body, raw),
            (b'_', [b'G', body @ ..]) => {
                let size = self.images.kitty_command(body, &self.place());
                self.move_past_image(size);
            }
            _ => {}
        }
    }

    /// Puts the cursor to the right of an image's last row.
    fn move_past_image(&mut self, size: Option<(u16, u16)>) {
        if let Some((cols, rows)) = size {
            for _ in 1..rows {
                self.feed_line(b"\n");
            }
            self.send(&[cols.into()], b'C');
        }
    }

    fn place(&self) -> Place {
        let (column, row) = self.grid.cursor();
        Place { screen: self.lines_from(self.grid.history().end()), column, row }
    }

    /// The lines of a view that has the line `top` of the history's count at its top.
    pub fn lines_from(&self, top: usize) -> Lines {
        let is_alternate = self.grid.screen().alternate_screen();
        let top = if is_alternate { 0 } else { top };
        Lines { is_alternate, range: top..top + usize::from(self.grid.size().1) }
    }

    pub fn control(&mut self, csi: Csi, raw: &[u8]) {
        match (csi.prefix, csi.intermediate, csi.action) {
            (None, None, b'm') => self.state.pen.apply_sgr(csi),
            (None, None, b'A') => {
                self.grid.process(raw);
                self.state.climb = (csi.param(0).max(1), self.grid.cursor().1);
            }
            (None, None, b'B'..=b'H' | b'`' | b'd' | b'f' | b'r') => self.grid.process(raw),
            (None | Some(b'?'), None, b'J') if csi.param(0) == 3 => self.grid.clear_history(),
            (None | Some(b'?'), None, b'J' | b'K') | (None, None, b'@' | b'L' | b'M' | b'P' | b'S' | b'T' | b'X') => {
                self.edit(csi, raw);
            }
            (None, None, b'a' | b'b' | b'e' | b'I' | b'Z') => self.move_or_repeat(csi),
            (None, None, b's') => self.save_cursor(b"\x1b7"),
            (None, None, b'u') => self.restore_cursor(b"\x1b8"),
            (None, None, b'h' | b'l') if csi.param(0) == 4 => self.state.insert = csi.action == b'h',
            (Some(b'?'), None, b'h' | b'l') => {
                for mode in csi.fields() {
                    self.set_mode(number(mode), csi.action == b'h');
                }
            }
            (None, Some(b'!'), b'p') => {
                self.state = State::default();
                self.grid.process(b"\x1b7\x1b[r\x1b8\x1b[?25h");
            }
            (Some(b'?'), Some(b'$'), b'p') => self.report_mode(csi.param(0), raw),
            (None | Some(b'?'), None, b'n') if csi.param(0) == 6 => {
                let (col, row) = self.grid.cursor();
                self.outer.ask_position((col.min(self.grid.size().0 - 1), row), raw);
            }
            (None, None, b't') if matches!(csi.param(0), 18 | 19) => {
                let (cols, rows) = self.grid.size();
                push_csi(&mut self.replies, &[csi.param(0) - 10, rows.into(), cols.into()], b't');
            }
            _ => self.outer.control(csi, raw),
        }
    }

    /// Erases, inserts or deletes cells or rows.
    fn edit(&mut self, csi: Csi, raw: &[u8]) {
        // Erased cells take the background alone, but vt100 would give them the whole style.
        self.apply_style(Style { bg: self.state.pen.bg, ..Style::default() });
        self.grid.process(raw);
        match csi.action {
            b'K' if csi.param(0) == 2 && self.state.pen.bg == Color::Default => self.grid.note_blank_cursor_row(),
            b'@' | b'K' | b'P' | b'X' => self.grid.touch_cursor_row(),
            _ => self.grid.touch_all(),
        }
        let Place { screen, row, .. } = self.place();
        let line = screen.range.start + usize::from(row);
        match (csi.action, csi.param(0)) {
            (b'J', 2) => self.images.erase(&screen),
            (b'J', 0) => self.images.erase_cells(&Lines { range: line..screen.range.end, ..screen }),
            (b'K', 2) => self.images.erase_cells(&Lines { range: line..line + 1, ..screen }),
            _ => {}
        }
    }

    /// Acts on the relative moves and the tab moves that vt100 lacks, and on `CSI b`, which repeats the last character.
    fn move_or_repeat(&mut self, csi: Csi) {
        let count = csi.param(0).clamp(1, u16::MAX.into());
        let col = u32::from(self.grid.cursor().0);
        match csi.action {
            b'a' => self.send(&[count], b'C'),
            b'e' => self.send(&[count], b'B'),
            b'I' => self.send(&[(col / 8 + count) * 8 + 1], b'G'),
            b'Z' => self.send(&[col.div_ceil(8).saturating_sub(count) * 8 + 1], b'G'),
            _ => {
                if let Some(Glyph::Char(char)) = self.grid.cell_before_cursor().map(|(_, cell)| cell.glyph) {
                    self.text(&char.to_string().repeat(count.min(self.grid.size().0.into()) as usize));
                }
            }
        }
    }

    fn set_mode(&mut self, mode: u32, on: bool) {
        if MIRRORED_MODES.contains(&mode) {
            self.outer.set_mode(mode, on);
        }
        match (mode, on) {
            (7, _) => self.state.no_wrap = !on,
            (1048, true) => self.save_cursor(b"\x1b7"),
            (1048, false) => self.restore_cursor(b"\x1b8"),
            (47 | 1047 | 1049, _) if on != self.grid.screen().alternate_screen() => {
                if on {
                    self.save_cursor(b"\x1b[?1049h");
                } else {
                    self.images.erase(&Lines { is_alternate: true, range: 0..usize::MAX });
                    self.images.free_unplaced();
                    self.restore_cursor(b"\x1b[?1049l");
                }
                self.grid.touch_all();
            }
            (1 | 6 | 9 | 25 | 1000 | 1002 | 1003 | 1005 | 1006 | 2004, _) => {
                self.grid.process(format!("\x1b[?{mode}{}", if on { 'h' } else { 'l' }).as_bytes());
            }
            _ => {}
        }
    }

    /// Answers the question whether a private mode is set. The answer 0 means that the mode is unknown.
    fn report_mode(&mut self, mode: u32, raw: &[u8]) {
        let screen = self.grid.screen();
        let is_set = match mode {
            _ if MIRRORED_MODES.contains(&mode) => return self.outer.pass(raw),
            7 => Some(!self.state.no_wrap),
            25 => Some(!screen.hide_cursor()),
            1049 => Some(screen.alternate_screen()),
            2004 => Some(screen.bracketed_paste()),
            2026 => Some(false),
            _ => None,
        };
        let answer = match is_set {
            None => 0,
            Some(true) => 1,
            Some(false) => 2,
        };
        self.replies.extend(format!("\x1b[?{mode};{answer}$y").bytes());
    }
}
