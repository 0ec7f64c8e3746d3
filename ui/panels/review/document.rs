//! All the files of a comparison as one list of rows, with the cursor in it.

use std::ops::RangeInclusive;
use std::sync::Arc;

use pi_suite::diff::notes::Anchor;
use pi_suite::diff::{Comparison, FileDiff, LineKind, Pick};
use pi_suite::features::review::{NotedItem, Place, Record, ReviewNote};
use pi_suite::text;

use super::section::{self, DiffLine, DiffRow, FileSection, PlacedNote, Shape};
use super::syntax::Colours;
use crate::widgets::{ListCursor, NoteSearch, Notepad};

/// A note quotes no more lines than this, and no more bytes of each.
const QUOTED_LINES: usize = 40;
const QUOTED_BYTES: usize = 400;
/// After a jump, this many rows above the cursor stay in view.
const ROWS_ABOVE: usize = 4;

#[derive(Default)]
pub struct DiffDocument {
    pub comparison: Arc<Comparison>,
    pub sections: Vec<FileSection>,
    /// The number of rows up to the end of each section.
    ends: Vec<usize>,
    pub cursor: ListCursor,
    /// The notes that the sections were laid out with.
    pub notes: Vec<ReviewNote>,
    /// The item whose diff this is. Notes on other items are not shown in it.
    pub item: Option<NotedItem>,
    pub colours: Colours,
    shape: Shape,
}

/// Where the cursor is, in terms that outlast a new layout.
#[derive(Clone, Copy)]
struct Spot {
    file: usize,
    /// The new line, or `None` on the file's title.
    line: Option<usize>,
    is_removed: bool,
}

impl DiffDocument {
    /// The cursor, the folds and the context stay with the files that are still there.
    pub fn replace(&mut self, comparison: Arc<Comparison>, record: &Record) {
        let spot = self.spot();
        let old = std::mem::replace(&mut self.comparison, comparison);
        let old_sections = std::mem::take(&mut self.sections);
        for file in &self.comparison.files {
            let mut section = FileSection::default();
            match old.files.binary_search_by(|other| other.path.cmp(&file.path)) {
                Ok(place) if old.files[place].contents.new_id == file.contents.new_id => {
                    section.is_folded = old_sections[place].is_folded;
                    section.more_context = old_sections[place].more_context;
                }
                _ => section.is_folded = record.is_viewed(file) || section::is_large(file),
            }
            self.sections.push(section);
        }
        self.notes.clone_from(&record.notes);
        self.colours.forget();
        self.lay_out_files(0..self.sections.len(), Shape::default());
        if let Some(spot) = spot {
            let path = &old.files[spot.file].path;
            let file = self.comparison.files.partition_point(|file| file.path < *path);
            let is_same_file = self.comparison.files.get(file).is_some_and(|file| file.path == *path);
            self.return_to(Spot { file, line: spot.line.filter(|_| is_same_file), ..spot });
        }
    }

    pub fn set_notes(&mut self, notes: &[ReviewNote]) {
        if self.notes != notes {
            let paths: Vec<&str> = self.notes.iter().chain(notes).map(|note| &*note.place.path).collect();
            let files = 0..self.sections.len();
            let noted: Vec<usize> = files.filter(|&file| paths.contains(&&*self.file(file).path.to_text())).collect();
            self.notes = notes.to_vec();
            self.lay_out(noted);
        }
    }

    /// Gives `shape` to the files within `height` rows of the cursor. The others get it when they come that near, so
    /// the time does not grow with the diff.
    pub fn set_shape(&mut self, shape: Shape, height: u16) {
        self.shape = shape;
        while let Some(current) = self.current_file() {
            let file_at = |row: usize| self.locate(row.min(self.len() - 1)).map_or(current, |(file, _)| file);
            let first = file_at(self.cursor.index.saturating_sub(height.into()));
            let mut near = first..=file_at(self.cursor.index + usize::from(height));
            let Some(file) = near.find(|&file| self.sections[file].shape != shape) else { return };
            if file == current {
                self.lay_out([file]);
                continue;
            }
            let start = self.start_of(current);
            self.lay_out_files([file], shape);
            let shift = self.start_of(current) as isize - start as isize;
            self.cursor.index = self.cursor.index.saturating_add_signed(shift);
            self.cursor.view.top = self.cursor.view.top.saturating_add_signed(shift);
        }
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn set_folded(&mut self, file: usize, is_folded: bool) {
        self.sections[file].is_folded = is_folded;
        self.colours.forget();
        self.lay_out([file]);
    }

    pub fn add_context(&mut self, file: usize, lines: isize) {
        let section = &mut self.sections[file];
        section.more_context = section.more_context.saturating_add_signed(lines);
        self.set_folded(file, false);
    }

    fn lay_out(&mut self, files: impl IntoIterator<Item = usize>) {
        let spot = self.spot();
        self.lay_out_files(files, self.shape);
        if let Some(spot) = spot {
            self.return_to(spot);
        }
    }

    fn lay_out_files(&mut self, files: impl IntoIterator<Item = usize>, shape: Shape) {
        for index in files {
            let file = &self.comparison.files[index];
            let notes = self.placed_notes(file);
            let section = &mut self.sections[index];
            section.notes = notes;
            section.lay_out(file, shape);
        }
        self.ends.clear();
        for section in &self.sections {
            self.ends.push(self.len() + section.rows.len());
        }
    }

    fn placed_notes(&self, file: &FileDiff) -> Vec<PlacedNote> {
        let path = file.path.to_text();
        let is_here = |place: &Place| place.path == path && (place.item.is_none() || place.item == self.item);
        let mut placed = Vec::new();
        for (index, note) in self.notes.iter().enumerate().filter(|(_, note)| is_here(&note.place)) {
            let mut new_lines = None;
            let mut is_outdated = false;
            if let Some(anchor) = &note.place.anchor {
                let followed = self.comparison.notes_in_diff.get(anchor);
                if file.contents.new_id.as_ref() == Some(&anchor.version) {
                    new_lines = Some(anchor.lines.clone());
                } else {
                    new_lines = followed.map(|followed| followed.lines.clone());
                    is_outdated = note.place.removed.is_none() && followed.is_none_or(|followed| followed.is_outdated);
                }
            }
            let text = if is_outdated { format!("(outdated) {}", note.text) } else { note.text.clone() };
            placed.push(PlacedNote { index, text, new_lines, removed_lines: note.place.removed.clone() });
        }
        placed
    }

    fn spot(&self) -> Option<Spot> {
        let (file, row) = self.locate(self.cursor.index)?;
        let section = &self.sections[file];
        let line = section.rows[..=row].iter().rev().find_map(|row| section.lines_in(row).last());
        let is_removed = line.is_some_and(|line| line.kind == LineKind::Removed);
        Some(Spot { file, line: line.map(|line| line.new), is_removed })
    }

    /// The cursor keeps its height on the screen.
    fn return_to(&mut self, spot: Spot) {
        let height = self.cursor.index.saturating_sub(self.cursor.view.top);
        let file = spot.file.min(self.sections.len().saturating_sub(1));
        let Some(section) = self.sections.get(file) else { return };
        let is_there = |line: &DiffLine| {
            Some(line.new) > spot.line
                || (Some(line.new) == spot.line && (spot.is_removed || line.kind != LineKind::Removed))
        };
        let row = match spot.line {
            Some(_) => section.rows.iter().position(|row| section.lines_in(row).any(is_there)),
            None => Some(0),
        };
        self.cursor.index = self.start_of(file) + row.unwrap_or(section.rows.len() - 1);
        self.cursor.view.top = self.cursor.index.saturating_sub(height);
    }

    pub fn len(&self) -> usize {
        self.ends.last().copied().unwrap_or_default()
    }

    pub fn file(&self, index: usize) -> &FileDiff {
        &self.comparison.files[index]
    }

    pub fn start_of(&self, file: usize) -> usize {
        file.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    /// The file that a row is in, and the row's place in that file's section.
    pub fn locate(&self, row: usize) -> Option<(usize, usize)> {
        let file = self.ends.partition_point(|&end| end <= row);
        (file < self.ends.len()).then(|| (file, row - self.start_of(file)))
    }

    pub fn current_file(&self) -> Option<usize> {
        self.locate(self.cursor.index).map(|(file, _)| file)
    }

    pub fn current_row(&self) -> Option<&DiffRow> {
        self.locate(self.cursor.index).map(|(file, row)| &self.sections[file].rows[row])
    }

    /// The line of the new version that the cursor is at, counted from 1.
    pub fn current_line(&self) -> usize {
        let first_change = || section::hunks(self.file(self.current_file()?)).first().map(|hunk| hunk.first_new_line());
        self.spot().and_then(|spot| spot.line).or_else(first_change).unwrap_or_default() + 1
    }

    pub fn go_to_file(&mut self, file: usize) {
        if file < self.sections.len() {
            self.cursor.index = self.start_of(file);
            self.cursor.view.top = self.cursor.index;
        }
    }

    fn jump(&mut self, row: usize) {
        self.cursor.index = row;
        self.cursor.view.top = row.saturating_sub(ROWS_ABOVE);
    }

    pub fn go_to_hunk(&mut self, backwards: bool) {
        let Some(current) = self.current_file() else { return };
        let cursor = self.cursor.index;
        let starts = |file: usize| {
            let first_row = self.start_of(file);
            self.sections[file].hunk_starts().into_iter().map(move |row| first_row + row)
        };
        let found = if backwards {
            (0..=current).flat_map(starts).rfind(|&row| row < cursor)
        } else {
            (current..self.sections.len()).flat_map(starts).find(|&row| row > cursor)
        };
        if let Some(row) = found {
            self.jump(row);
        }
    }

    /// With `is_hunk`, the cursor has to be in a hunk, unless the file has none.
    pub fn pick(&self, is_hunk: bool) -> Option<Pick> {
        let (file, row) = self.locate(self.cursor.index)?;
        let mut hunk = None;
        if is_hunk && !section::hunks(self.file(file)).is_empty() {
            hunk = Some(self.sections[file].hunk_at(row)?);
        }
        Some(Pick::new(self.file(file).clone(), hunk))
    }

    /// Puts the cursor on the next match, in a folded file too. Returns `None` if nothing matches.
    pub fn find<T>(&mut self, search: NoteSearch, notepad: &Notepad<T>) -> Option<()> {
        let matches = |bytes: &[u8]| notepad.find_in(&section::decode(bytes)).is_some();
        let row = search.rows(self.cursor.index, self.len()).find(|&row| {
            let Some((file, row)) = self.locate(row) else { return false };
            let (section, file) = (&self.sections[file], self.file(file));
            match &section.rows[row] {
                DiffRow::Title => {
                    let mut hidden = section::hunks(file).iter().flat_map(|hunk| &hunk.lines);
                    matches(&file.path.0) || (section.is_folded && hidden.any(|line| matches(&line.bytes)))
                }
                row @ DiffRow::Lines { part, .. } => section.lines_in(row).any(|line| {
                    let has_match_here = |text: String| {
                        let bytes = section::parts(&text, section.room).into_iter().nth(*part).unwrap_or_default();
                        notepad.find_in(&text).map_or(*part == 0, |found| bytes.contains(&found.start))
                    };
                    matches(line.bytes(file)) && has_match_here(line.text(file))
                }),
                _ => false,
            }
        })?;
        self.jump(row);
        let (index, _) = self.locate(row)?;
        if self.sections[index].is_folded && !matches(&self.file(index).path.0) {
            self.set_folded(index, false);
            return self.find(search, notepad);
        }
        Some(())
    }

    /// The note that the cursor is on, or whose line it is on. On a title, that is the note on the whole file.
    pub fn note_at_cursor(&self) -> Option<&ReviewNote> {
        let (file, row) = self.locate(self.cursor.index)?;
        let section = &self.sections[file];
        let index = match &section.rows[row] {
            DiffRow::Note { note, .. } => *note,
            DiffRow::Title => {
                let place = self.note_on_file()?.place;
                self.notes.iter().position(|note| note.place == place)?
            }
            row => section.notes.iter().find(|note| section.lines_in(row).any(|line| note.covers(line)))?.index,
        };
        self.notes.get(index)
    }

    /// An empty note on the file that the cursor is in.
    pub fn note_on_file(&self) -> Option<ReviewNote> {
        let path = self.file(self.current_file()?).path.to_text();
        Some(ReviewNote {
            place: Place { path, anchor: None, removed: None, item: self.item },
            quote: Vec::new(),
            text: String::new(),
        })
    }

    /// An empty note on the lines of these rows, as far as they are in the cursor's file. With no lines among them, it
    /// is on the file.
    pub fn note_on_rows(&self, rows: RangeInclusive<usize>) -> Option<ReviewNote> {
        let mut note = self.note_on_file()?;
        let index = self.current_file()?;
        let (section, file) = (&self.sections[index], self.file(index));
        let own_rows = rows.filter_map(|row| section.rows.get(row.checked_sub(self.start_of(index))?));
        let mut lines: Vec<&DiffLine> = own_rows.flat_map(|row| section.lines_in(row)).collect();
        // Side by side, the rows mix the removed lines with the added ones.
        lines.sort_by_key(|line| (line.new, line.kind != LineKind::Removed, line.old));
        lines.dedup_by(|one, other| std::ptr::eq(*one, *other));
        let (Some(first), Some(last)) = (lines.first(), lines.last()) else { return Some(note) };

        let mut kept = lines.iter().filter(|line| line.kind != LineKind::Removed).map(|line| line.new);
        let new_lines = match kept.next() {
            Some(start) => start..=kept.next_back().unwrap_or(start),
            None => {
                note.place.removed = Some(first.old..=last.old);
                first.new..=first.new
            }
        };
        let path = note.place.path.clone();
        note.place.anchor = file.contents.new_id.clone().map(|version| Anchor { path, version, lines: new_lines });
        for line in lines.iter().take(QUOTED_LINES) {
            let text = section::decode(line.bytes(file));
            note.quote.push(format!("{}{}", line.sign(), text::inert(&text[..text.floor_char_boundary(QUOTED_BYTES)])));
        }
        if lines.len() > QUOTED_LINES {
            note.quote.push(format!("… and {} more", text::count(lines.len() - QUOTED_LINES, "line")));
        }
        Some(note)
    }
}
