//! Draws the rows of the diff that are in view, and the list of files.

use std::ops::{Range, RangeInclusive};

use pi_suite::checkpoint::ChangedFile;
use pi_suite::diff::{self, LineKind};
use pi_suite::features::review::{Record, ReviewNote};
use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::document::DiffDocument;
use super::section::{self, DiffRow};
use super::syntax::Marks;
use crate::theme;
use crate::widgets::{self, ListCursor, Notepad};

/// The columns of the mark before each row.
pub const MARK_COLUMNS: u16 = 2;

/// What the rows are drawn with, besides the document.
pub struct DiffPainter<'a> {
    pub record: &'a Record,
    pub notepad: &'a Notepad<ReviewNote>,
    pub selected: RangeInclusive<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Both,
    Old,
    New,
}

fn counts(file: &ChangedFile) -> String {
    format!("+{} -{}", file.added, file.removed)
}

fn colour(kind: LineKind) -> Style {
    match kind {
        LineKind::Unchanged => theme::PLAIN,
        LineKind::Added => theme::success(),
        LineKind::Removed => theme::error(),
    }
}

/// These bytes of `text`, filled up to `width` columns. Later marks lie over earlier ones.
fn marked(text: &str, bytes: Range<usize>, base: Style, marks: &Marks, width: usize) -> Vec<Span<'static>> {
    let mut spans: Vec<Span> = Vec::new();
    for (at, cluster) in text[bytes.clone()].grapheme_indices(true) {
        let covering = marks.iter().filter(|(marked, _)| marked.contains(&(bytes.start + at)));
        let style = covering.fold(base, |style, (_, mark)| style.patch(*mark));
        match spans.last_mut() {
            Some(last) if last.style == style => last.content.to_mut().push_str(cluster),
            _ => spans.push(Span::styled(cluster.to_owned(), style)),
        }
    }
    let used: usize = spans.iter().map(Span::width).sum();
    spans.push(Span::raw(" ".repeat(width.saturating_sub(used))));
    spans
}

impl DiffPainter<'_> {
    pub fn draw(&self, document: &mut DiffDocument, area: Rect, buffer: &mut Buffer) {
        document.colours.receive();
        let mut lines = Vec::new();
        for row in document.cursor.visible(document.len(), area.height) {
            let Some((file, place)) = document.locate(row) else { break };
            let section = &document.sections[file];
            if let DiffRow::Lines { right, .. } = section.rows[place] {
                document.colours.request(file, &document.comparison.files[file], &section.lines, right);
            }
            let has_note = |line| section.notes.iter().any(|note| note.covers(line));
            let mark =
                widgets::row_mark(self.selected.contains(&row), section.lines_in(&section.rows[place]).any(has_note));
            let mut spans = vec![mark];
            spans.extend(self.row(document, file, &section.rows[place], area.width.saturating_sub(MARK_COLUMNS)));
            lines.push(Line::from(spans));
        }
        widgets::draw_lines(lines, area, buffer);
    }

    fn row(&self, document: &DiffDocument, file: usize, row: &DiffRow, width: u16) -> Vec<Span<'static>> {
        match *row {
            DiffRow::Title => self.title(document, file, width).spans,
            DiffRow::Remark(ref remark) => vec![Span::styled(remark.clone(), theme::DIM)],
            DiffRow::Gap { lines, .. } => vec![Span::styled(format!("  ⋯ {}", text::count(lines, "line")), theme::DIM)],
            DiffRow::Note { ref text, .. } => vec![Span::styled(text.to_string(), text.style)],
            DiffRow::Lines { left, right, part } if document.sections[file].is_split => {
                let mut spans = self.line(document, file, left, part, Side::Old);
                spans.push(Span::styled("┊", theme::DIM));
                spans.extend(self.line(document, file, right, part, Side::New));
                spans
            }
            DiffRow::Lines { left, part, .. } => self.line(document, file, left, part, Side::Both),
        }
    }

    fn title(&self, document: &DiffDocument, index: usize, width: u16) -> Line<'static> {
        let file = document.file(index);
        let changed = ChangedFile::from(file);
        let mut facts = Vec::new();
        if self.record.is_viewed(file) {
            facts.push("viewed".to_owned());
        }
        if document.sections[index].is_folded {
            facts.push("folded".to_owned());
        }
        if document.comparison.partly_staged.contains(&file.path) {
            facts.push("partly staged".to_owned());
        } else if document.comparison.staged.contains(&file.path) {
            facts.push("staged".to_owned());
        }
        if document.comparison.doubt_about(file).is_some() {
            facts.push("may be yours too".to_owned());
        }
        facts.push(counts(&changed));
        let remark = widgets::file_remark(file).map(|remark| format!(" ({remark})")).unwrap_or_default();
        let left = vec![Span::styled(changed.path, theme::accent().bold()), Span::raw(remark), Span::raw(" ")];
        let right = Span::styled(facts.join(" · "), theme::DIM);
        let used = left.iter().map(Span::width).sum::<usize>() + right.width() + 1;
        let rule = Span::styled("─".repeat(usize::from(width).saturating_sub(used)), theme::DIM);
        widgets::ends([left, vec![rule]].concat(), right, width)
    }

    /// Draws one part of a line. Only the first has its numbers and its sign.
    fn line(
        &self,
        document: &DiffDocument,
        file_index: usize,
        index: usize,
        part: usize,
        side: Side,
    ) -> Vec<Span<'static>> {
        let (section, file) = (&document.sections[file_index], document.file(file_index));
        let (line, digits) = (&section.lines[index], section.digits());
        let own_text = line.text(file);
        let text = format!("{own_text}{}", section.ending_of(line, file));
        let is_absent = matches!((side, line.kind), (Side::Old, LineKind::Added) | (Side::New, LineKind::Removed));
        let Some(bytes) = section::parts(&text, section.room).into_iter().nth(part).filter(|_| !is_absent) else {
            return vec![Span::raw(" ".repeat(section.gutter() + section.room))];
        };

        let mut gutter = String::new();
        for (number, other_side, other_kind) in
            [(line.old, Side::New, LineKind::Added), (line.new, Side::Old, LineKind::Removed)]
        {
            if side != other_side {
                let number = if line.kind == other_kind || part > 0 { String::new() } else { (number + 1).to_string() };
                gutter += &format!("{number:>digits$} ");
            }
        }

        let mut marks = document.colours.of_line(file_index, index);
        if let Some(partner) = line.partner {
            let style = colour(line.kind).not_dim().reversed();
            let changed = diff::changed_words(&own_text, &section.lines[partner].text(file));
            marks.extend(changed.into_iter().map(|bytes| (bytes, style)));
        }
        marks.extend(self.notepad.find_in(&own_text).map(|bytes| (bytes, theme::warning().reversed().underlined())));
        marks.push((own_text.len()..usize::MAX, theme::DIM));

        let gutter_style = if line.kind == LineKind::Unchanged { theme::DIM } else { colour(line.kind) };
        let sign = if part == 0 {
            Span::styled(line.sign().to_string(), colour(line.kind).bold())
        } else {
            Span::styled("↪", gutter_style)
        };
        let mut spans = vec![Span::styled(gutter, gutter_style), sign];
        spans.extend(marked(&text, bytes, colour(line.kind), &marks, section.room));
        spans
    }

    /// `list` follows the file that the cursor is in.
    pub fn draw_files(
        &self,
        document: &DiffDocument,
        list: &mut ListCursor,
        focused: bool,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        list.index = document.current_file().unwrap_or_default();
        list.draw(document.sections.len(), focused, area, buffer, |index| {
            let file = document.file(index);
            let changed = ChangedFile::from(file);
            let mut facts = counts(&changed);
            if document.comparison.staged.contains(&file.path) {
                facts.insert_str(0, "S ");
            }
            if !document.sections[index].notes.is_empty() {
                facts.insert_str(0, "✎ ");
            }
            let is_viewed = self.record.is_viewed(file);
            let name = end_of(&file.path.to_string(), usize::from(area.width).saturating_sub(facts.width() + 3));
            let left = vec![
                Span::styled(if is_viewed { "✓ " } else { "  " }, theme::success()),
                Span::styled(name, if is_viewed { theme::DIM } else { theme::PLAIN }),
            ];
            widgets::ends(left, Span::styled(facts, theme::DIM), area.width)
        });
    }
}

/// The end of a path tells more than its start.
fn end_of(path: &str, width: usize) -> String {
    if path.width() <= width {
        return path.to_owned();
    }
    let mut ends = path.char_indices().map(|(at, _)| &path[at..]);
    format!("…{}", ends.find(|end| end.width() < width).unwrap_or_default())
}
