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
    let mut inks = vec![0_u8; plan.len()];
    for (event, range) in markdown::events(&plan) {
        let ink = match event {
            Event::Start(Tag::Heading { .. }) => 1,
            Event::Code(_) | Event::Start(Tag::CodeBlock(_)) => 2,
            Event::Start(Tag::Strong) => 3,
            Event::Start(Tag::Emphasis) => 4,
            Event::TaskListMarker(_) | Event::Start(Tag::Link { .. }) => 5,
            Event::Rule | Event::Start(Tag::BlockQuote(_) | Tag::Strikethrough) => 6,
            _ => continue,
        };
        inks[range].fill(ink);
    }
    let mut offset = 0;
    let line = |line: &str| {
        let rows = wrapped(line, &inks[offset..], &palette, width.into());
        offset += line.len() + 1;
        rows
    };
    plan.lines().map(line).collect()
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
