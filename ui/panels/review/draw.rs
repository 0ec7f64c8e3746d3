//! Draws the rows of the diff that are in view, and the list of files.

use std::ops::RangeInclusive;

use pi_suite::checkpoint::ChangedFile;
use pi_suite::diff::{self, FileDiff, LineKind};
use pi_suite::features::review::{Record, ReviewNote};
use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::document::DiffDocument;
use super::section::{DiffLine, DiffRow};
use super::syntax::Marks;
use crate::theme;
use crate::widgets::{self, ListCursor, Notepad};

/// The columns of the mark before each row.
pub const MARK_COLUMNS: u16 = 2;
const LEAST_DIGITS: usize = 3;

/// What the rows are drawn with, besides the document.
pub struct DiffPainter<'a> {
    pub record: &'a Record,
    pub notepad: &'a Notepad<ReviewNote>,
    pub selected: RangeInclusive<usize>,
    /// The lines are scrolled to the left by this many columns.
    pub shift: usize,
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

/// Exactly `width` columns of `text`, from the column `shift` on. Later marks lie over earlier ones.
fn window(text: &str, base: Style, marks: &Marks, shift: usize, width: usize) -> Vec<Span<'static>> {
    let is_cut = text.width() > shift + width;
    let end = shift + width.saturating_sub(usize::from(is_cut));
    let mut spans: Vec<Span> = Vec::new();
    let mut column = 0;
    for (at, cluster) in text.grapheme_indices(true) {
        column += cluster.width();
        if column > end {
            break;
        }
        if column - cluster.width() < shift {
            continue;
        }
        let covering = marks.iter().filter(|(bytes, _)| bytes.contains(&at));
        let style = covering.fold(base, |style, (_, mark)| style.patch(*mark));
        match spans.last_mut() {
            Some(last) if last.style == style => last.content.to_mut().push_str(cluster),
            _ => spans.push(Span::styled(cluster.to_owned(), style)),
        }
    }
    if is_cut && width > 0 {
        spans.push(Span::styled("…", theme::DIM));
    }
    let used: usize = spans.iter().map(Span::width).sum();
    spans.push(Span::raw(" ".repeat(width.saturating_sub(used))));
    spans
}

/// What a changed line's ending has to say, since the text does not show it.
fn ending(file: &FileDiff, line: &DiffLine, partner: Option<&DiffLine>) -> &'static str {
    let has_crlf = |line: &DiffLine| line.bytes(file).ends_with(b"\r\n");
    if !line.bytes(file).ends_with(b"\n") && line.kind != LineKind::Unchanged && file.new != Some(diff::FileKind::Link)
    {
        " (no final newline)"
    } else if has_crlf(line) && partner.is_some_and(|partner| !has_crlf(partner)) {
        " (CRLF)"
    } else {
        ""
    }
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
            DiffRow::Lines { left, right } if document.sections[file].is_split => {
                let half = usize::from(width.saturating_sub(1)) / 2;
                let mut spans = self.line(document, file, left, Side::Old, half);
                spans.push(Span::styled("┊", theme::DIM));
                spans.extend(self.line(document, file, right, Side::New, half));
                spans
            }
            DiffRow::Lines { left, .. } => self.line(document, file, left, Side::Both, width.into()),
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
        if document.comparison.staged.contains(&file.path) {
            facts.push("staged".to_owned());
        }
        facts.push(counts(&changed));
        let remark = widgets::file_remark(file).map(|remark| format!(" ({remark})")).unwrap_or_default();
        let left = vec![Span::styled(changed.path, theme::accent().bold()), Span::raw(remark), Span::raw(" ")];
        let right = Span::styled(facts.join(" · "), theme::DIM);
        let used = left.iter().map(Span::width).sum::<usize>() + right.width() + 1;
        let rule = Span::styled("─".repeat(usize::from(width).saturating_sub(used)), theme::DIM);
        widgets::ends([left, vec![rule]].concat(), right, width)
    }

    fn line(
        &self,
        document: &DiffDocument,
        file_index: usize,
        index: usize,
        side: Side,
        width: usize,
    ) -> Vec<Span<'static>> {
        let (lines, file) = (&document.sections[file_index].lines, document.file(file_index));
        let line = &lines[index];
        if matches!((side, line.kind), (Side::Old, LineKind::Added) | (Side::New, LineKind::Removed)) {
            return vec![Span::raw(" ".repeat(width))];
        }
        let largest = lines.last().map_or(0, |last| last.old.max(last.new)) + 1;
        let digits = largest.to_string().len().max(LEAST_DIGITS);
        let mut gutter = String::new();
        for (number, other_side, other_kind) in
            [(line.old, Side::New, LineKind::Added), (line.new, Side::Old, LineKind::Removed)]
        {
            if side != other_side {
                let number = if line.kind == other_kind { String::new() } else { (number + 1).to_string() };
                gutter += &format!("{number:>digits$} ");
            }
        }

        let mut text = line.text(file);
        let mut marks = document.colours.of_line(file_index, index);
        let partner = line.partner.map(|partner| &lines[partner]);
        if let Some(partner) = partner {
            let style = colour(line.kind).not_dim().reversed();
            marks.extend(diff::changed_words(&text, &partner.text(file)).into_iter().map(|bytes| (bytes, style)));
        }
        marks.extend(self.notepad.find_in(&text).map(|bytes| (bytes, theme::warning().reversed().underlined())));
        marks.push((text.len()..usize::MAX, theme::DIM));
        text += ending(file, line, partner);

        let room = width.saturating_sub(gutter.len() + 1);
        let gutter_style = if line.kind == LineKind::Unchanged { theme::DIM } else { colour(line.kind) };
        let mut spans =
            vec![Span::styled(gutter, gutter_style), Span::styled(line.sign().to_string(), colour(line.kind).bold())];
        spans.extend(window(&text, colour(line.kind), &marks, self.shift, room));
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
