//! The lines of a plan's prose, without their emphasis. Nothing in a code block is among them.

use std::ops::Range;

use pulldown_cmark::{Event, Tag, TagEnd};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum LineKind {
    #[default]
    Prose,
    Heading,
    /// It begins an entry of a list.
    Entry,
    Box,
}

#[derive(Debug, Default)]
pub(super) struct ProseLine {
    /// Where it begins in the plan.
    pub offset: usize,
    pub kind: LineKind,
    /// How many lists it stands in.
    pub depth: usize,
    pub text: String,
    /// The parts of `text` that are code spans.
    pub spans: Vec<Range<usize>>,
}

pub(super) fn of(events: &[(Event, Range<usize>)]) -> Vec<ProseLine> {
    let mut lines = Vec::new();
    let mut line = ProseLine::default();
    let (mut depth, mut is_in_code) = (0, false);
    for (event, range) in events {
        match event {
            Event::Text(_) if is_in_code => {}
            Event::Text(text) | Event::Code(text) => {
                if line.text.is_empty() {
                    (line.offset, line.depth) = (range.start, depth);
                }
                if matches!(event, Event::Code(_)) {
                    line.spans.push(line.text.len()..line.text.len() + text.len());
                }
                line.text += text;
            }
            Event::TaskListMarker(_) => line.kind = LineKind::Box,
            Event::Start(Tag::Strong | Tag::Emphasis | Tag::Link { .. })
            | Event::End(TagEnd::Strong | TagEnd::Emphasis | TagEnd::Link) => {}
            Event::Start(Tag::Paragraph) if line.text.is_empty() => {}
            _ => {
                lines.extend(Some(std::mem::take(&mut line)).filter(|line| !line.text.is_empty()));
                is_in_code = matches!(event, Event::Start(Tag::CodeBlock(_)));
                match event {
                    Event::Start(Tag::Heading { .. }) => line.kind = LineKind::Heading,
                    Event::Start(Tag::Item) => line.kind = LineKind::Entry,
                    Event::Start(Tag::List(_)) => depth += 1,
                    Event::End(TagEnd::List(_)) => depth -= 1,
                    _ => {}
                }
            }
        }
    }
    lines
}
