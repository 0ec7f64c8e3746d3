//! Finds the commands that a plan names as checks: in a line such as "Check: `make test`", or in a list under the
//! heading "Validation commands".

use pulldown_cmark::{Event, Tag, TagEnd};

use super::markdown;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct CheckLine {
    /// Where the line begins in the plan.
    pub offset: usize,
    /// There are none if a `Check:` line is only prose.
    pub commands: Vec<String>,
}

/// One line of a paragraph or a list, without its emphasis.
#[derive(Default)]
struct InlineLine {
    offset: Option<usize>,
    /// The text before the first code span, and the text between and after the spans.
    label: String,
    rest: String,
    spans: Vec<String>,
}

pub(super) fn lines_in(plan: &str) -> Vec<CheckLine> {
    let mut found = Vec::new();
    let mut line = InlineLine::default();
    let (mut is_in_section, mut is_in_code) = (false, false);
    for (event, range) in markdown::events(plan) {
        match event {
            Event::Text(_) if is_in_code => {}
            Event::Text(text) => {
                line.offset.get_or_insert(range.start);
                if line.spans.is_empty() { &mut line.label } else { &mut line.rest }.push_str(&text);
            }
            Event::Code(span) => {
                line.offset.get_or_insert(range.start);
                line.spans.push(span.trim().to_owned());
            }
            // A box that begins with "Check:" is a task.
            Event::TaskListMarker(_) => line.label.push_str("box "),
            Event::Start(Tag::Strong | Tag::Emphasis) | Event::End(TagEnd::Strong | TagEnd::Emphasis) => {}
            Event::End(TagEnd::Heading(_)) => {
                is_in_section = std::mem::take(&mut line).words() == "validation commands";
            }
            event => {
                is_in_code = matches!(event, Event::Start(Tag::CodeBlock(_)));
                found.extend(std::mem::take(&mut line).into_check(is_in_section));
            }
        }
    }
    found
}

impl InlineLine {
    fn words(&self) -> String {
        self.label.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase()
    }

    fn into_check(mut self, is_in_section: bool) -> Option<CheckLine> {
        let offset = self.offset?;
        self.spans.retain(|span| !span.is_empty());
        if is_in_section {
            self.spans.truncate(1);
            return Some(CheckLine { offset, commands: self.spans }).filter(|line| !line.commands.is_empty());
        }
        let words = self.words();
        if words != "check" || !self.label.contains(':') {
            return words.starts_with("check:").then(|| CheckLine { offset, commands: Vec::new() });
        }
        let (joints, remark) = self.rest.split_once(['(', '—', '–']).unwrap_or((&self.rest, ""));
        let mut joints = joints.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        match joints.find(|word| !matches!(*word, "and" | "then")) {
            None if remark.is_empty() => {}
            // In "`make test` passes" the span is a command. In "`total` is 12" it is not.
            None | Some("passes" | "succeeds" | "must" | "exits") => self.spans.truncate(1),
            Some(_) => self.spans.clear(),
        }
        Some(CheckLine { offset, commands: self.spans })
    }
}
