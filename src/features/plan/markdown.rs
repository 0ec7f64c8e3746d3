//! Reads a plan's title, and the tags and markers in the agent's answers.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::outline::is_nested_too_deeply;

const OPENING_TAG: &str = "<proposed_plan>";
const CLOSING_TAG: &str = "</proposed_plan>";

/// Parses `text`, which may start with a BOM, and gives each event with its byte range. Text that is nested past the
/// limit has none.
pub fn events(text: &str) -> impl Iterator<Item = (Event<'_>, Range<usize>)> {
    let body = if is_nested_too_deeply(text) { "" } else { text.trim_start_matches('\u{feff}') };
    events_from(text, text.len() - body.len()).into_iter()
}

/// The events of the Markdown that begins at the offset `start`.
pub(super) fn events_from(text: &str, start: usize) -> Vec<(Event<'_>, Range<usize>)> {
    let parser = Parser::new_ext(&text[start..], Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH);
    parser.into_offset_iter().map(|(event, range)| (event, range.start + start..range.end + start)).collect()
}

/// A plan's title is its first heading, or else its first line.
pub fn title(plan: &str) -> &str {
    let heading = events(plan).find(|(event, _)| matches!(event, Event::Start(Tag::Heading { .. })));
    let text = heading.map_or(plan.trim_start_matches('\u{feff}').trim_start(), |(_, range)| &plan[range]);
    first_line(text).trim_matches(['#', ' '])
}

/// In Markdown a lone CR ends a line too.
pub(super) fn first_line(text: &str) -> &str {
    text.split(['\n', '\r']).next().unwrap_or_default()
}

/// A line of three or more backticks or tildes.
#[derive(Clone, Copy)]
pub(super) struct Fence {
    mark: char,
    length: usize,
    /// Text such as `rust` follows the marks, so this line can only open a block.
    has_label: bool,
}

impl Fence {
    pub fn on(line: &str) -> Option<Self> {
        let bare = line.trim_start_matches(|c: char| c.is_ascii_digit() || " \t>-*+.)".contains(c));
        let mark = bare.chars().next().filter(|c| matches!(c, '`' | '~'))?;
        let label = bare.trim_start_matches(mark);
        let length = bare.len() - label.len();
        let is_inline_code = mark == '`' && label.contains('`');
        (length >= 3 && !is_inline_code).then_some(Self { mark, length, has_label: !label.trim().is_empty() })
    }

    pub fn is_as_strong_as(self, other: Self) -> bool {
        self.mark == other.mark && self.length >= other.length
    }

    pub fn closes(self, opening: Self) -> bool {
        self.is_as_strong_as(opening) && !self.has_label
    }
}

/// Returns `answer` with each byte of fenced and inline code replaced by a backtick, so that offsets stay the same.
///
/// It goes line by line, because a Markdown parser would take a tag for the start of raw HTML and miss a fence after it.
fn mask_code(answer: &str) -> String {
    let mut masked = String::with_capacity(answer.len());
    let mut open: Option<Fence> = None;
    for line in answer.split_inclusive('\n') {
        let was_open = open.is_some();
        match (open, Fence::on(line)) {
            (None, fence) => open = fence,
            (Some(opening), Some(fence)) if fence.closes(opening) => open = None,
            _ => {}
        }
        if was_open || open.is_some() {
            let content = line.trim_end_matches('\n');
            masked += &"`".repeat(content.len());
            masked += &line[content.len()..];
        } else {
            masked += &mask_inline_code(line);
        }
    }
    masked
}

fn mask_inline_code(line: &str) -> String {
    // After a word, the line is parsed as a paragraph whatever it starts with.
    const LEAD: &str = "a ";
    let paragraph = format!("{LEAD}{line}");
    let mut masked = paragraph.clone();
    for (event, range) in events(&paragraph) {
        if matches!(event, Event::Code(_)) {
            masked.replace_range(range.clone(), &"`".repeat(range.len()));
        }
    }
    masked.split_off(LEAD.len())
}

/// The offsets of `tag` where it starts or ends a line. In the middle of a sentence it may be only a mention.
fn tags_at_line_edges(text: &str, tag: &str) -> Vec<usize> {
    let is_at_edge = |&offset: &usize| {
        let before = text[..offset].trim_end_matches([' ', '\t']);
        let after = text[offset + tag.len()..].trim_start_matches([' ', '\t', '\r']);
        before.is_empty() || before.ends_with('\n') || after.is_empty() || after.starts_with('\n')
    };
    text.match_indices(tag).map(|(offset, _)| offset).filter(is_at_edge).collect()
}

/// The last whole `<proposed_plan>` block of an answer.
pub fn proposed_plan(answer: &str) -> Option<String> {
    let lowercase = answer.to_ascii_lowercase();
    let prose = mask_code(&lowercase);
    let last_closing = lowercase.rfind(CLOSING_TAG)?;
    let before_closing = prose.get(..last_closing)?;
    let opening = tags_at_line_edges(&prose, OPENING_TAG).into_iter().rfind(|&offset| offset < last_closing);
    let start = opening.or_else(|| before_closing.rfind(OPENING_TAG))? + OPENING_TAG.len();

    let length = match tags_at_line_edges(&prose, CLOSING_TAG).into_iter().find(|&offset| offset >= start) {
        Some(end) => end - start,
        // A fence that the plan never closes must not hide its end.
        None => match tags_at_line_edges(&lowercase[start..], CLOSING_TAG).pop() {
            Some(length) => length,
            None if answer[start..].trim_start().starts_with(['#', '-']) => prose[start..].find(CLOSING_TAG)?,
            None => return None,
        },
    };
    let plan = answer[start..start + length].replace("\r\n", "\n");
    let plan = plan.trim_start_matches([' ', '\t']).trim_start_matches('\n').trim_end();
    (!plan.is_empty()).then(|| plan.to_owned())
}

/// The `n` of each `[DONE:n]` outside code.
pub fn done_markers(answer: &str) -> Vec<usize> {
    let prose = mask_code(answer);
    let after_marks = prose.lines().flat_map(|line| line.split("[DONE:").skip(1));
    after_marks.filter_map(|rest| rest.split_once(']')?.0.trim().parse().ok()).collect()
}
