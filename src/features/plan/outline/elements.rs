//! GSD's plans, whose tasks are `<task type="auto">` elements. They have no status, so nothing is ticked in the file.
//!
//! The file is no XML document: code stands in it unescaped. So a task's tags count only at the start of a line.

use std::ops::Range;

use super::tidy::Tidied;
use super::{Doubt, Item, Outline, Step, StepId, Warning, checks, lines};
use crate::features::plan::markdown::{self, Fence};
use crate::text;

const CLOSING_TAG: &str = "</task>";
const TITLE_CHARACTERS: usize = 200;

/// Returns `None` if the plan has no such element.
pub(super) fn read(tidied: &Tidied) -> Option<Outline> {
    let (elements, unclosed) = find(tidied);
    if elements.is_empty() {
        return None;
    }
    let mut outline = Outline::default();
    let warning = |offset, doubt| Warning { line: tidied.line_at(offset), doubt };
    outline.warnings.extend(unclosed.into_iter().map(|offset| warning(offset, Doubt::UnclosedElement)));
    let titles: Vec<String> = elements.iter().map(|range| title_of(&tidied.text[range.clone()])).collect();
    for ((range, title), id) in elements.into_iter().zip(&titles).zip(StepId::of_each(&titles)) {
        let element = &tidied.text[range.clone()];
        let mut item = Item::new(id.clone(), title.clone(), element.trim().to_owned(), tidied.line_at(range.start));
        let opening_tag = element.split('>').next().unwrap_or_default();
        let kind = opening_tag.split_once("type=").and_then(|(_, rest)| rest.split(['"', '\'']).nth(1));
        item.is_for_person = kind.is_some_and(|kind| kind != "auto" && kind != "tdd");
        if let Some(verify) = child(element, "verify").filter(|_| !item.is_for_person) {
            item.checks = commands_in(verify);
            if item.checks.is_empty() {
                let offset = range.start + element.find("<verify>").unwrap_or_default();
                outline.warnings.push(warning(offset, Doubt::CheckIsProse));
            }
        }
        outline.items.push(item);
        outline.steps.push(Step { id, text: title.clone(), headings: Vec::new(), depth: 0, mark: None, ticked: false });
    }
    Some(outline)
}

/// The range of each element, and the offsets of those that are never closed. Only between them can a fence hide a tag.
fn find(tidied: &Tidied) -> (Vec<Range<usize>>, Vec<usize>) {
    let (mut elements, mut unclosed) = (Vec::new(), Vec::new());
    let (mut start, mut fence) = (None, None::<Fence>);
    let mut offset = tidied.body;
    for line in tidied.text[tidied.body..].split_inclusive('\n') {
        let after_name = line.trim_start().strip_prefix("<task");
        match (fence, Fence::on(line).filter(|_| start.is_none())) {
            (Some(opening), found) => fence = fence.filter(|_| !found.is_some_and(|it| it.closes(opening))),
            (None, Some(opening)) => fence = Some(opening),
            (None, None)
                if after_name.is_some_and(|rest| rest.starts_with(|c: char| c == '>' || c.is_whitespace())) =>
            {
                unclosed.extend(start.replace(offset));
            }
            (None, None) => {}
        }
        offset += line.len();
        elements.extend(start.take_if(|_| line.trim_end().ends_with(CLOSING_TAG)).map(|start| start..offset));
    }
    unclosed.extend(start);
    (elements, unclosed)
}

fn child<'a>(element: &'a str, name: &str) -> Option<&'a str> {
    let (_, from_start) = element.split_once(&format!("<{name}>"))?;
    Some(from_start.split_once(&format!("</{name}>"))?.0.trim()).filter(|text| !text.is_empty())
}

/// A checkpoint has no name, and says what it is about in another child.
fn title_of(element: &str) -> String {
    let named = ["name", "what-built", "decision", "action"].into_iter().find_map(|name| child(element, name));
    text::preview(named.unwrap_or(element), TITLE_CHARACTERS)
}

/// A command is in `<automated>`, or in backticks at the start of a line such as "`cargo build` succeeds".
fn commands_in(verify: &str) -> Vec<String> {
    if let Some(command) = child(verify, "automated").filter(|command| !command.starts_with("MISSING")) {
        return vec![command.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")];
    }
    let unindented: Vec<&str> = verify.lines().map(str::trim_start).collect();
    let prose = lines::of(&markdown::events_from(&unindented.join("\n"), 0));
    let opens_with_span = |line: &&lines::ProseLine| {
        line.spans.first().is_some_and(|span| matches!(line.text[..span.start].trim(), "" | "Run" | "Run:"))
    };
    prose.iter().filter(opens_with_span).flat_map(checks::commands_in).collect()
}
