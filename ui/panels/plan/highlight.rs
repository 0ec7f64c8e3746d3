//! Markdown as its own source lines, coloured, so that notes can point at lines.

use pi_suite::plan::markdown;
use pi_suite::text;
use pulldown_cmark::{Event, Tag};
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
    let inks = inks(&plan);
    let mut offset = 0;
    let line = |line: &str| {
        let rows = wrapped(line, &inks[offset..], &palette, width.into());
        offset += line.len() + 1;
        rows
    };
    plan.lines().map(line).collect()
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

    proptest! {
        #![proptest_config(crate::pane::tests::seeded())]

        #[test]
        fn fuzz_highlight(plan in hostile::text(TOKENS, &["# Plan\n\n- [ ] **one** `two`\n> *three*\n"]), width in 0..30u16) {
            let lines = rows(&plan, width);
            prop_assert_eq!(lines.len(), plan.lines().count());
            for (rows, source) in lines.iter().zip(plan.lines()) {
                prop_assert!(!rows.is_empty());
                let shown: String = rows.iter().flatten().map(|span| &*span.content).collect();
                prop_assert_eq!(shown.replace(' ', ""), text::inert(source).replace([' ', '\n'], ""));
            }
        }
    }
}
