//! One file of the diff as rows: its title, its lines with their context, the gaps between them, and its notes.

use std::borrow::Cow;
use std::ops::{Range, RangeInclusive};

use pi_suite::diff::{Body, FileDiff, FileKind, Hunk, LineKind};
use pi_suite::text;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::widgets;

/// A file with more changed lines than this, or with a longer line, starts out folded.
const MOST_LINES: usize = 2000;
pub const LONGEST_LINE: usize = 10_000;
const TAB_WIDTH: usize = 4;
/// No byte takes more columns than this, when it is spelt out.
const SPELT_OUT_COLUMNS: usize = 8;
const LEAST_DIGITS: usize = 3;
/// In a window that leaves less than this, a line is cut by the window's edge.
const LEAST_ROOM: usize = 8;

enum LineSource {
    /// The place of the line in its hunk.
    Hunk(usize),
    /// The bytes of further context in the file's new version.
    Context(Range<usize>),
}

pub struct DiffLine {
    pub kind: LineKind,
    /// Both are counted from 0. On the side that lacks the line, it is the place of the next one.
    pub old: usize,
    pub new: usize,
    pub hunk: usize,
    /// The line that this one replaces or is replaced by.
    pub partner: Option<usize>,
    source: LineSource,
}

pub enum DiffRow {
    Title,
    /// Why no lines are shown.
    Remark(String),
    /// This many unchanged lines are left out before this hunk.
    Gap {
        hunk: usize,
        lines: usize,
    },
    /// Side by side, a removed line shares its row with its partner. Any other row has the same line twice.
    Lines {
        left: usize,
        right: usize,
        /// A long line is wrapped into several rows, which are counted from 0.
        part: usize,
    },
    /// One row of the note at this index.
    Note {
        note: usize,
        text: ratatui::text::Line<'static>,
    },
}

/// A note on this file, and where it belongs in the version that is shown.
pub struct PlacedNote {
    pub index: usize,
    pub text: String,
    pub new_lines: Option<RangeInclusive<usize>>,
    pub removed_lines: Option<RangeInclusive<usize>>,
}

impl PlacedNote {
    pub fn covers(&self, line: &DiffLine) -> bool {
        match (&self.removed_lines, &self.new_lines) {
            (Some(removed), _) => line.kind == LineKind::Removed && removed.contains(&line.old),
            (None, Some(new)) => line.kind != LineKind::Removed && new.contains(&line.new),
            (None, None) => false,
        }
    }
}

/// What the rows are made to fit. With no width, nothing is wrapped.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Shape {
    pub width: u16,
    pub is_split: bool,
}

#[derive(Default)]
pub struct FileSection {
    pub shape: Shape,
    pub is_folded: bool,
    /// How many lines of context are shown beyond the usual three.
    pub more_context: usize,
    pub is_split: bool,
    pub notes: Vec<PlacedNote>,
    pub lines: Vec<DiffLine>,
    pub rows: Vec<DiffRow>,
    /// The columns that a row has for the text of one line.
    pub room: usize,
}

pub fn hunks(file: &FileDiff) -> &[Hunk] {
    match &file.body {
        Body::Lines(hunks) => hunks,
        _ => &[],
    }
}

pub fn is_large(file: &FileDiff) -> bool {
    let (added, removed) = file.body.counts();
    let mut lines = hunks(file).iter().flat_map(|hunk| &hunk.lines);
    added + removed > MOST_LINES || lines.any(|line| line.bytes.len() > LONGEST_LINE)
}

/// A line without its ending. Bytes that are not UTF-8 are taken for Latin-1.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let bytes = bytes.strip_suffix(b"\r\n").or(bytes.strip_suffix(b"\n")).unwrap_or(bytes);
    match str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => bytes.iter().copied().map(char::from).collect(),
    }
}

impl DiffLine {
    pub fn bytes<'a>(&self, file: &'a FileDiff) -> &'a [u8] {
        match &self.source {
            LineSource::Hunk(place) => &hunks(file)[self.hunk].lines[*place].bytes,
            LineSource::Context(bytes) => &file.contents.new_text.as_deref().unwrap_or_default()[bytes.clone()],
        }
    }

    /// The line as it is drawn: with its tabs expanded, its control characters spelt out, and cut if it is huge.
    pub fn text(&self, file: &FileDiff) -> String {
        let whole = decode(self.bytes(file));
        let start = &whole[..whole.floor_char_boundary(LONGEST_LINE)];
        let mut shown = String::new();
        let mut columns = 0;
        for (place, part) in start.split('\t').enumerate() {
            if place > 0 {
                let spaces = TAB_WIDTH - columns % TAB_WIDTH;
                shown += &" ".repeat(spaces);
                columns += spaces;
            }
            shown += &text::spelt_out(part);
            columns += part.chars().count();
        }
        if start.len() < whole.len() {
            shown.push('…');
        }
        shown
    }

    pub fn sign(&self) -> char {
        match self.kind {
            LineKind::Unchanged => ' ',
            LineKind::Added => '+',
            LineKind::Removed => '-',
        }
    }
}

/// The bytes of `text` that each of its rows has, if a row has `room` columns. An empty text has one row.
pub fn parts(text: &str, room: usize) -> Vec<Range<usize>> {
    let (mut parts, mut start, mut used) = (Vec::new(), 0, 0);
    // A row ends after its last blank, if that is in its second half. This is that place, and the columns up to it.
    let mut last_blank = None;
    for (at, cluster) in text.grapheme_indices(true) {
        if used + cluster.width() > room {
            let (end, columns) = last_blank.take().unwrap_or((at, used));
            parts.push(start..end);
            (start, used) = (end, used - columns);
        }
        used += cluster.width();
        if cluster == " " && used > room / 2 {
            last_blank = Some((at + 1, used));
        }
    }
    parts.push(start..text.len());
    parts
}

/// Where each line of `text` is.
fn line_ranges(text: &[u8]) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut start = 0;
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        ranges.push(start..start + line.len());
        start += line.len();
    }
    ranges
}

impl FileSection {
    /// Makes the lines and the rows anew.
    pub fn lay_out(&mut self, file: &FileDiff, shape: Shape) {
        let width = shape.width;
        self.shape = shape;
        // A new or a deleted file has only one side.
        self.is_split = shape.is_split && file.old.is_some() && file.new.is_some();
        self.lines.clear();
        self.rows = vec![DiffRow::Title];
        let remark = match &file.body {
            Body::Counted { .. } => Some("Too long to show."),
            Body::Binary => Some("A binary file."),
            Body::Unknown => Some("No checkpoint has its content."),
            Body::Lines(_) => None,
        };
        if let Some(remark) = remark {
            self.rows.push(DiffRow::Remark(remark.to_owned()));
        } else if !self.is_folded {
            self.list_lines(file);
            self.pair_lines();
            let side = if self.is_split { width.saturating_sub(1) / 2 } else { width };
            self.room =
                if width == 0 { LONGEST_LINE } else { usize::from(side).saturating_sub(self.gutter()).max(LEAST_ROOM) };
            self.list_rows(file);
        }
        self.insert_notes(width);
    }

    fn list_lines(&mut self, file: &FileDiff) {
        let new_text = file.contents.new_text.as_deref().filter(|_| self.more_context > 0);
        let context = line_ranges(new_text.unwrap_or_default());
        let hunks = hunks(file);
        let mut new = 0;
        for (number, hunk) in hunks.iter().enumerate() {
            let start = hunk.first_new_line();
            let lead = self.more_context.min(start - new).min(context.len());
            new = start - lead;
            let mut old = (hunk.old_start as usize).saturating_sub(1) - lead;

            let end = start + hunk.lines.iter().filter(|line| line.kind != LineKind::Removed).count();
            let next = hunks.get(number + 1).map_or(usize::MAX, Hunk::first_new_line);
            let unchanged = |lines: Range<usize>| {
                let held = lines.map_while(|line| context.get(line));
                held.map(|bytes| (LineKind::Unchanged, LineSource::Context(bytes.clone())))
            };
            let own = hunk.lines.iter().enumerate().map(|(place, line)| (line.kind, LineSource::Hunk(place)));
            let trailing = unchanged(end..next.min(end + self.more_context));
            for (kind, source) in unchanged(new..start).chain(own).chain(trailing) {
                self.lines.push(DiffLine { kind, old, new, hunk: number, partner: None, source });
                old += usize::from(kind != LineKind::Added);
                new += usize::from(kind != LineKind::Removed);
            }
        }
    }

    /// Pairs each run of removed lines with the added lines that follow it, in order.
    fn pair_lines(&mut self) {
        let mut unpaired = 0..0;
        for index in 0..self.lines.len() {
            match self.lines[index].kind {
                LineKind::Removed if unpaired.end == index => unpaired.end += 1,
                LineKind::Removed => unpaired = index..index + 1,
                LineKind::Unchanged => unpaired = 0..0,
                LineKind::Added => {
                    if let Some(removed) = unpaired.next() {
                        self.lines[removed].partner = Some(index);
                        self.lines[index].partner = Some(removed);
                    }
                }
            }
        }
    }

    fn list_rows(&mut self, file: &FileDiff) {
        let mut expected = 0;
        for (index, line) in self.lines.iter().enumerate() {
            if line.new > expected {
                self.rows.push(DiffRow::Gap { hunk: line.hunk, lines: line.new - expected });
            }
            expected = line.new + usize::from(line.kind != LineKind::Removed);
            match (line.kind, line.partner.filter(|_| self.is_split)) {
                (LineKind::Added, Some(_)) => {}
                (_, partner) => {
                    let right = partner.unwrap_or(index);
                    let partners_rows = partner.map_or(1, |partner| self.rows_for(&self.lines[partner], file));
                    let parts = 0..self.rows_for(line, file).max(partners_rows);
                    self.rows.extend(parts.map(|part| DiffRow::Lines { left: index, right, part }));
                }
            }
        }
    }

    fn rows_for(&self, line: &DiffLine, file: &FileDiff) -> usize {
        if self.shape.width == 0 {
            return 1;
        }
        let (bytes, ending) = (line.bytes(file), self.ending_of(line, file));
        // Most lines are short and plain, and a large diff would take long if each were measured.
        let shown = bytes.strip_suffix(b"\n").unwrap_or(bytes);
        let most_columns = |byte: &u8| match byte {
            b' '..=b'~' => 1,
            b'\t' => TAB_WIDTH,
            _ => SPELT_OUT_COLUMNS,
        };
        if shown.iter().map(most_columns).sum::<usize>() + ending.len() <= self.room {
            return 1;
        }
        parts(&(line.text(file) + ending), self.room).len()
    }

    /// What a changed line's ending has to say, since the text does not show it.
    pub fn ending_of(&self, line: &DiffLine, file: &FileDiff) -> &'static str {
        let has_crlf = |line: &DiffLine| line.bytes(file).ends_with(b"\r\n");
        if !line.bytes(file).ends_with(b"\n") && line.kind != LineKind::Unchanged && file.new != Some(FileKind::Link) {
            " (no final newline)"
        } else if has_crlf(line) && line.partner.is_some_and(|partner| !has_crlf(&self.lines[partner])) {
            " (CRLF)"
        } else {
            ""
        }
    }

    /// The width of the largest line number.
    pub fn digits(&self) -> usize {
        let largest = self.lines.last().map_or(0, |last| last.old.max(last.new)) + 1;
        largest.to_string().len().max(LEAST_DIGITS)
    }

    /// The columns of a line's numbers and its sign.
    pub fn gutter(&self) -> usize {
        (self.digits() + 1) * if self.is_split { 1 } else { 2 } + 1
    }

    /// A note stands below the last of its lines. If none of them is shown, it stands below the title.
    fn insert_notes(&mut self, width: u16) {
        for note in self.notes.iter().rev() {
            let is_its_row = |row: &DiffRow| self.lines_in(row).any(|line| note.covers(line));
            let row = self.rows.iter().rposition(is_its_row);
            let text = match (row, &note.new_lines) {
                (None, Some(lines)) => format!("line {}: {}", lines.start() + 1, note.text),
                _ => note.text.clone(),
            };
            let below = row.unwrap_or_default() + 1;
            let rows =
                widgets::note_lines(&text, width).into_iter().map(|text| DiffRow::Note { note: note.index, text });
            self.rows.splice(below..below, rows);
        }
    }

    /// The lines of a row, with the old one first.
    pub fn lines_in(&self, row: &DiffRow) -> impl Iterator<Item = &DiffLine> + use<'_> {
        let indices = match *row {
            DiffRow::Lines { left, right, .. } => [Some(left), Some(right).filter(|_| right != left)],
            _ => [None, None],
        };
        indices.into_iter().flatten().map(|index| &self.lines[index])
    }

    /// The hunk that the row belongs to. A note belongs to the hunk of the row above it.
    pub fn hunk_at(&self, row: usize) -> Option<usize> {
        match self.rows[..=row].iter().rfind(|row| !matches!(row, DiffRow::Note { .. }))? {
            DiffRow::Gap { hunk, .. } => Some(*hunk),
            DiffRow::Lines { left, .. } => Some(self.lines[*left].hunk),
            _ => None,
        }
    }

    /// The row of each hunk's first changed line.
    pub fn hunk_starts(&self) -> Vec<usize> {
        let mut starts = Vec::new();
        for (place, row) in self.rows.iter().enumerate() {
            if self.lines_in(row).any(|line| line.kind != LineKind::Unchanged && line.hunk == starts.len()) {
                starts.push(place);
            }
        }
        starts
    }
}
