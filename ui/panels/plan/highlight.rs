//! Renders Markdown line by line, so that a note can point at a line of the source.

use std::ops::Range;

use pi_suite::features::plan::markdown;
use pi_suite::text;
use pulldown_cmark::{CodeBlockKind, Event, Tag};
use ratatui::style::Style;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use crate::theme;

/// Each source line as rows of at most `width` columns.
pub fn rows(plan: &str, width: u16) -> Vec<Vec<Vec<Span<'static>>>> {
    // Line by line, so that the numbers stay those of the file.
    let plan = plan.lines().map(|line| text::inert(line).replace('\n', " ") + "\n").collect::<String>();
    let palette = [
        theme::PLAIN,
        theme::accent().bold(),
        theme::success(),
        theme::STRONG,
        theme::PLAIN.italic(),
        theme::accent(),
        theme::DIM,
    ];
    let (rendered, inks) = without_markup(&plan, &inks(&plan));
    let mut offset = 0;
    let line = |line: &str| {
        let rows = wrapped(line, &inks[offset..], &palette, width.into());
        offset += line.len() + 1;
        rows
    };
    rendered.lines().map(line).collect()
}

/// The text and its inks after [`markup`] has been replaced. No line is added or removed.
fn without_markup(plan: &str, inks: &[u8]) -> (String, Vec<u8>) {
    let mut text = String::new();
    let mut new_inks = Vec::new();
    let mut copied_to = 0;
    for (range, replacement) in markup(plan).into_iter().chain([(plan.len()..plan.len(), "")]) {
        let is_markup = plan.get(range.clone()).is_some_and(|old| old.chars().all(|c| "#*_~`[]xX>-+ ".contains(c)));
        if range.start < copied_to || !is_markup {
            continue;
        }
        text.push_str(&plan[copied_to..range.start]);
        new_inks.extend(&inks[copied_to..range.start]);
        text.push_str(replacement);
        new_inks.resize(text.len(), inks.get(range.start).copied().unwrap_or_default());
        copied_to = range.end;
    }
    (text, new_inks)
}

/// The marks that a reader is not to see, in order, each with what stands in for it. A link keeps its address, because
/// whoever approves a plan should see all that the agent will.
fn markup(plan: &str) -> Vec<(Range<usize>, &'static str)> {
    let mut found = Vec::new();
    for (event, range) in markdown::events(plan) {
        let source = &plan[range.clone()];
        let run_of = |marks: &[char]| source.len() - source.trim_start_matches(marks).len();
        let start = |length: usize| range.start..range.start + length;
        let mut both_ends = |length: usize, replacement| {
            let end = range.start + source.trim_end().len();
            found.extend([(start(length), replacement), (end.saturating_sub(length)..end, replacement)]);
        };
        match event {
            Event::Start(Tag::Emphasis) => both_ends(1, ""),
            Event::Start(Tag::Strong) => both_ends(2, ""),
            Event::Code(_) => both_ends(run_of(&['`']), ""),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => both_ends(run_of(&['`', '~']), "───"),
            Event::Start(Tag::Heading { .. }) if source.starts_with('#') => {
                found.push((start(run_of(&['#', ' '])), ""));
            }
            Event::Start(Tag::Item) if source.trim_start().starts_with(['-', '*', '+']) => {
                let bullet = range.start + run_of(&[' ']);
                let has_box =
                    ["[ ]", "[x]", "[X]"].iter().any(|mark| plan[bullet + 1..].trim_start().starts_with(mark));
                found.push(if has_box { (bullet..bullet + 2, "") } else { (bullet..bullet + 1, "•") });
            }
            Event::TaskListMarker(is_ticked) => found.push((range, if is_ticked { "☑" } else { "☐" })),
            Event::Rule => found.push((start(source.trim_end().len()), "────────")),
            _ => {}
        }
    }
    found.sort_by_key(|(range, _)| range.start);
    found
}

/// Each byte's place in the palette, from the innermost element around it. A byte is painted once, however deep it is.
fn inks(plan: &str) -> Vec<u8> {
    let mut inks = Vec::with_capacity(plan.len());
    let mut open = Vec::new();
    let mut paint_to = |at: usize, open: &mut Vec<(usize, u8)>| {
        while inks.len() < at {
            while open.pop_if(|(end, _)| *end <= inks.len()).is_some() {}
            let (end, ink) = open.last().copied().unwrap_or((at, 0));
            inks.resize(end.min(at), ink);
        }
    };
    for (event, range) in markdown::events(plan) {
        let ink = match event {
            Event::Start(Tag::Heading { .. }) => 1,
            Event::Code(_) | Event::Start(Tag::CodeBlock(_)) => 2,
            Event::Start(Tag::Strong) => 3,
            Event::Start(Tag::Emphasis) => 4,
            Event::TaskListMarker(_) | Event::Start(Tag::Link { .. }) => 5,
            Event::Rule | Event::Start(Tag::BlockQuote(_) | Tag::Strikethrough) => 6,
            _ => continue,
        };
        paint_to(range.start, &mut open);
        open.push((range.end, ink));
    }
    paint_to(plan.len(), &mut open);
    inks
}

fn wrapped(line: &str, inks: &[u8], palette: &[Style], width: usize) -> Vec<Vec<Span<'static>>> {
    let options = textwrap::Options::new(width.max(2)).wrap_algorithm(textwrap::WrapAlgorithm::FirstFit);
    let mut start = 0;
    let row = |piece: std::borrow::Cow<str>| {
        start += line[start..].find(&*piece).unwrap_or_default();
        let mut spans = Vec::new();
        for run in inks[start..start + piece.len()].chunk_by(u8::eq) {
            spans.push(Span::styled(
                line.get(start..start + run.len()).unwrap_or_default().to_owned(),
                palette[usize::from(run[0])],
            ));
            start += run.len();
        }
        spans
    };
    if line.width() <= width { vec![line.into()] } else { textwrap::wrap(line, options) }.into_iter().map(row).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::hostile;

    const TOKENS: &str =
        "word ¦a-b-c¦漢字¦\n¦\n\n¦\n- [ ] ¦§. ¦> ¦# ¦    ¦```¦`¦*¦**¦~~¦[¦](a)¦[a]: b¦\\¦<a>¦\n---¦\x1b[§m¦\x1b]";

    #[test]
    fn the_innermost_element_gives_the_colour() {
        assert_eq!(inks("> a *`b`* c\n\nd"), [6, 6, 6, 6, 4, 2, 2, 2, 4, 6, 6, 6, 0, 0]);
    }

    #[test]
    fn marks_give_way_to_what_they_mean() {
        let plan = "## A *b* **c**\n- [ ] `x * y`\n  * two_words\n- [X] [a](b)\n\n```sh\n# - kept\n```\n---\n";
        let text = |rows: &Vec<Vec<Span>>| rows.iter().flatten().map(|span| span.content.to_string()).collect();
        let shown: Vec<String> = rows(plan, 40).iter().map(text).collect();
        assert_eq!(
            shown,
            ["A b c", "☐ x * y", "  • two_words", "☑ [a](b)", "", "───sh", "# - kept", "───", "────────"]
        );
    }

    proptest! {
        #![proptest_config(crate::pane::tests::seeded())]

        #[test]
        fn fuzz_highlight(plan in hostile::text(TOKENS, &["# Plan\n\n- [ ] **one** `two`\n> *three*\n"]), width in 0..30u16) {
            let lines = rows(&plan, width);
            prop_assert_eq!(lines.len(), plan.lines().count());
            for (rows, source) in lines.iter().zip(plan.lines()) {
                prop_assert!(!rows.is_empty());
                let shown: String = rows.iter().flatten().map(|span| &*span.content).collect();
                let letters = |text: &str| text.replace(|c: char| !c.is_alphanumeric() || "xX".contains(c), "");
                prop_assert_eq!(letters(&shown), letters(&text::inert(source)));
            }
        }
    }
}
