//! What is read out of a plan's text and out of the agent's answers.

use pulldown_cmark::{Event, Options, Parser, Tag};

/// A `- [ ]` item.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item {
    pub text: String,
    pub done: bool,
    /// Of the byte between the brackets.
    pub offset: usize,
}

/// With the byte range of each event in `text`, which may start with a BOM.
pub fn events(text: &str) -> impl Iterator<Item = (Event<'_>, std::ops::Range<usize>)> {
    let body = text.trim_start_matches('\u{feff}');
    let skipped = text.len() - body.len();
    let parser = Parser::new_ext(body, Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH);
    parser.into_offset_iter().map(move |(event, range)| (event, range.start + skipped..range.end + skipped))
}

pub fn items(plan: &str) -> Vec<Item> {
    let item = |(event, range): (Event, std::ops::Range<usize>)| {
        let Event::TaskListMarker(done) = event else { return None };
        let offset = range.start + plan[range.start..].find('[')? + 1;
        let text = first_line(plan.get(offset + 2..)?).trim().to_owned();
        Some(Item { text, done, offset })
    };
    events(plan).filter_map(item).collect()
}

/// Its first heading, or else its first line.
pub fn title(plan: &str) -> &str {
    let heading = events(plan).find(|(event, _)| matches!(event, Event::Start(Tag::Heading { .. })));
    let text = heading.map_or(plan.trim_start_matches('\u{feff}').trim_start(), |(_, range)| &plan[range]);
    first_line(text).trim_matches(['#', ' '])
}

/// In Markdown a lone CR ends a line too.
fn first_line(text: &str) -> &str {
    text.split(['\n', '\r']).next().unwrap_or_default()
}

/// Each line, and whether it belongs to a fenced code block. A Markdown parser would take a tag such as
/// `<proposed_plan>` for the start of raw HTML, and miss a fence that follows it.
fn fenced_lines(text: &str) -> impl Iterator<Item = (&str, bool)> {
    text.lines().scan(None, |open: &mut Option<(char, usize)>, line| {
        let bare = line.trim_start_matches(|c: char| c.is_ascii_digit() || " \t>-*+.)".contains(c));
        let mark = bare.chars().next().filter(|c| matches!(c, '`' | '~'));
        let fence = mark
            .map(|mark| (mark, bare.len() - bare.trim_start_matches(mark).len()))
            .filter(|(_, length)| *length >= 3);
        let was_open = open.is_some();
        match (*open, fence) {
            (None, Some((mark, length))) if mark == '~' || !bare[length..].contains('`') => *open = fence,
            (Some((opened, least)), Some((mark, length)))
                if mark == opened && length >= least && bare[length..].trim().is_empty() =>
            {
                *open = None
            }
            _ => {}
        }
        Some((line, was_open || open.is_some()))
    })
}

/// The last whole `<proposed_plan>` block of an answer.
pub fn proposed_plan(answer: &str) -> Option<String> {
    let lines: Vec<(&str, bool)> = fenced_lines(answer).collect();
    let is = |tag: &str, (line, _): &(&str, bool)| line.trim().eq_ignore_ascii_case(tag);
    let start = lines.iter().rposition(|line| is("<proposed_plan>", line) && !line.1)?;
    let body = &lines[start + 1..];
    // A fence that the plan never closes must not hide its end.
    let end = body.iter().position(|line| is("</proposed_plan>", line) && !line.1);
    let end = end.or_else(|| body.iter().rposition(|line| is("</proposed_plan>", line)))?;
    let plan = body[..end].iter().map(|(line, _)| *line).collect::<Vec<_>>().join("\n");
    Some(plan.trim_matches('\n').to_owned()).filter(|plan| !plan.trim().is_empty())
}

/// The `n` of each `[DONE:n]` outside fenced code.
pub fn done_markers(answer: &str) -> Vec<usize> {
    let lines = fenced_lines(answer).filter(|(_, fenced)| !fenced);
    let after_marks = lines.flat_map(|(line, _)| line.split("[DONE:").skip(1));
    after_marks.filter_map(|rest| rest.split_once(']')?.0.trim().parse().ok()).collect()
}
