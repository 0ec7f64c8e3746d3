//! A plan as people save it, turned into the Markdown that they meant. Each offset leads back to the file's own bytes.

use std::ops::Range;

use super::{MOST_NESTING, Refusal};

const BOM: char = '\u{feff}';

/// Finds the line of an offset. A lone CR ends a line too.
pub(super) struct LineStarts(Vec<usize>);

impl LineStarts {
    pub fn of(text: &str) -> Self {
        let mut offset = 0;
        let start_of = |line: &str| {
            offset += line.len();
            offset - line.len()
        };
        Self(lines_of(text).map(start_of).collect())
    }

    /// Lines count from 1.
    pub fn line_at(&self, offset: usize) -> usize {
        self.0.partition_point(|&start| start <= offset).max(1)
    }
}

/// Each line with its ending.
fn lines_of(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let end =
            rest.find(['\n', '\r']).map_or(rest.len(), |at| at + if rest[at..].starts_with("\r\n") { 2 } else { 1 });
        let (line, later) = rest.split_at(end);
        rest = later;
        (!line.is_empty()).then_some(line)
    })
}

pub(super) struct Tidied<'a> {
    pub original: &'a str,
    /// It has no BOM, no lone CR, only plain spaces before a line's text, and only boxes that are `[ ]` or `[x]`.
    pub text: String,
    /// The YAML between the two `---` lines at the top of `text`.
    pub front_matter: Option<Range<usize>>,
    /// Where the Markdown begins in `text`.
    pub body: usize,
    /// Offsets in `text` and in `original` from which the two run alike again.
    anchors: Vec<(usize, usize)>,
    /// How much of `original` has been taken in.
    taken: usize,
    line_starts: LineStarts,
}

impl<'a> Tidied<'a> {
    pub fn of(original: &'a str) -> Result<Self, Refusal> {
        let mut tidied = Self {
            original,
            text: String::with_capacity(original.len()),
            front_matter: None,
            body: 0,
            anchors: vec![(0, 0)],
            taken: 0,
            line_starts: LineStarts::of(original),
        };
        let start = original.trim_start_matches(|c: char| c == BOM || c.is_whitespace());
        let has_front_matter = has_front_matter(start);
        let rest = if has_front_matter { start } else { original.trim_start_matches(BOM) };
        tidied.swap(original.len() - rest.len(), "");

        let mut lines = lines_of(rest);
        if has_front_matter {
            tidied.take_front_matter(&mut lines);
        }
        for line in lines {
            let content = line.trim_end_matches(['\n', '\r']);
            if has_too_many_markers(content) {
                return Err(Refusal::TooDeep(tidied.line_starts.line_at(tidied.taken)));
            }
            let end = tidied.taken + content.len();
            tidied.take_opening(end);
            tidied.keep(end - tidied.taken);
            tidied.take_ending(&line[content.len()..]);
        }
        Ok(tidied)
    }

    /// The offset in the file that an offset in `text` stands for.
    pub fn in_original(&self, offset: usize) -> usize {
        let (tidy, original) = self.anchors[self.anchors.partition_point(|&(tidy, _)| tidy <= offset) - 1];
        self.original.floor_char_boundary(original + offset - tidy)
    }

    pub fn range_in_original(&self, range: Range<usize>) -> Range<usize> {
        let start = self.in_original(range.start);
        start..self.in_original(range.end).max(start)
    }

    /// `offset` is in `text`.
    pub fn line_at(&self, offset: usize) -> usize {
        self.line_starts.line_at(self.in_original(offset))
    }

    fn keep(&mut self, length: usize) {
        self.text += &self.original[self.taken..self.taken + length];
        self.taken += length;
    }

    fn swap(&mut self, length: usize, new: &str) {
        if self.original[self.taken..self.taken + length] == *new {
            return self.keep(length);
        }
        self.text += new;
        self.taken += length;
        self.anchors.push((self.text.len(), self.taken));
    }

    fn take_ending(&mut self, ending: &str) {
        self.swap(ending.len(), if ending == "\r" { "\n" } else { ending });
    }

    fn take_front_matter(&mut self, lines: &mut impl Iterator<Item = &'a str>) {
        let mut start = None;
        for line in lines {
            let (line_start, content) = (self.text.len(), line.trim_end_matches(['\n', '\r']));
            for character in content.chars() {
                self.take_character(character);
            }
            self.take_ending(&line[content.len()..]);
            match start {
                None => start = Some(self.text.len()),
                Some(start) if content.trim_end() == "---" => {
                    self.front_matter = Some(start..line_start);
                    break;
                }
                Some(_) => {}
            }
        }
        self.body = self.text.len();
    }

    fn take_character(&mut self, character: char) {
        if character.is_whitespace() && !character.is_ascii() {
            self.swap(character.len_utf8(), " ");
        } else {
            self.keep(character.len_utf8());
        }
    }

    /// Takes in the indent, the markers of lists, quotes and headings, and a box. The line's text ends at `end`.
    fn take_opening(&mut self, end: usize) {
        let mut is_in_entry = false;
        loop {
            let rest = &self.original[self.taken..end];
            let Some(first) = rest.chars().next() else { return };
            if first.is_whitespace() {
                self.take_character(first);
            } else if first == '>' || first == '#' {
                self.keep(1);
                is_in_entry = false;
            } else if let Some(length) = list_marker(rest) {
                self.keep(length);
                is_in_entry = true;
                if rest[length..].starts_with('[') {
                    self.swap(0, " ");
                }
            } else {
                if let Some(inside) = box_at(rest).filter(|_| is_in_entry) {
                    self.take_box(inside, end);
                }
                return;
            }
        }
    }

    fn take_box(&mut self, inside: &str, end: usize) {
        self.keep(1);
        let is_closed = matches!(inside.trim(), "x" | "X" | "-" | "✓" | "✔" | "✅");
        self.swap(inside.len(), if is_closed { "x" } else { " " });
        self.keep(1);
        match self.original[self.taken..end].chars().next() {
            Some(space) if space.is_whitespace() => self.take_character(space),
            Some(_) => self.swap(0, " "),
            None => {}
        }
    }
}

/// A rule at the top opens front matter only if a key follows, and another rule after that.
fn has_front_matter(text: &str) -> bool {
    let mut lines = lines_of(text).map(str::trim_end).filter(|line| !line.is_empty());
    let is_key = |line: &str| {
        line.split_once(':').is_some_and(|(key, _)| key.chars().all(|c| c.is_alphanumeric() || "_-\"".contains(c)))
    };
    lines.next() == Some("---") && lines.next().is_some_and(is_key) && lines.any(|line| line == "---")
}

/// The length of the list's marker that `text` begins with. `-[ ]` counts, although it lacks a space.
fn list_marker(text: &str) -> Option<usize> {
    let after_number = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let signs: &[char] = if after_number.len() < text.len() { &['.', ')'] } else { &['-', '*', '+'] };
    let rest = after_number.strip_prefix(signs)?;
    let touches_box = !text.starts_with('*') && box_at(rest).is_some();
    (rest.starts_with(char::is_whitespace) || touches_box).then_some(text.len() - rest.len())
}

/// What stands between the brackets, if `text` begins with a box and not with a link or a note such as `[1]`.
fn box_at(text: &str) -> Option<&str> {
    let (inside, rest) = text.strip_prefix('[')?.split_once(']')?;
    let mut marks = inside.trim().chars();
    let is_mark =
        marks.next().is_none_or(|mark| matches!(mark, 'x' | 'X') || !(mark.is_alphanumeric() || "[\\`".contains(mark)));
    (is_mark && marks.next().is_none() && !rest.starts_with(['(', '[', ':'])).then_some(inside)
}

/// The parser's time grows with the square of the number of lists that one line opens.
fn has_too_many_markers(line: &str) -> bool {
    let is_marker = |word: &&str| {
        word.chars().all(|c| c.is_ascii_digit() || "-*+>.)".contains(c))
            && !word.ends_with(|c: char| c.is_ascii_digit())
    };
    let is_rule = || line.chars().all(|c| c.is_whitespace() || c == '-' || c == '*');
    line.split_whitespace().take_while(is_marker).nth(MOST_NESTING).is_some() && !is_rule()
}

pub(in crate::features::plan) fn is_nested_too_deeply(text: &str) -> bool {
    lines_of(text).any(has_too_many_markers)
}
