//! The items of a run that works through a plan, as the run panel and the report list them.

pub mod form;
pub mod remedies;
pub mod run;

use pi_suite::features::report::{ItemStatus, ReportedItem};
use pi_suite::pi::session::Usage;
use pi_suite::text;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::{theme, widgets};

/// The item's mark, the colour of that, and the style of its title.
pub fn mark_of(item: &ReportedItem) -> (&'static str, Style, Style) {
    match item.status {
        _ if item.follow_up_under_way().is_some() => ("▶", theme::accent(), theme::STRONG),
        ItemStatus::NotBegun => ("·", theme::DIM, theme::DIM),
        ItemStatus::Unfinished => ("▶", theme::accent(), theme::STRONG),
        ItemStatus::Done if item.cautions.is_empty() && item.failed_follow_up().is_none() => {
            ("✓", theme::success(), theme::PLAIN)
        }
        ItemStatus::Done => ("!", theme::warning(), theme::PLAIN),
        ItemStatus::Failed => ("✗", theme::error(), theme::PLAIN),
        ItemStatus::Blocked => ("?", theme::warning(), theme::PLAIN),
        ItemStatus::ForPerson => ("○", theme::warning(), theme::PLAIN),
        ItemStatus::Skipped | ItemStatus::Dropped => ("–", theme::DIM, theme::DIM),
    }
}

pub fn item_row(item: &ReportedItem, width: u16) -> Line<'static> {
    let (mark, colour, body) = mark_of(item);
    let mut figures = vec![item.counts_text()];
    if item.tries > 1 {
        figures.push(format!("×{}", item.tries));
    }
    // In a narrow panel the title matters more, and the selected item's details have all the figures.
    if width >= 56 && item.tries > 0 {
        figures.extend([item.time_text(), format!("${:.2}", item.cost_with_follow_ups())]);
    }
    figures.retain(|figure| !figure.is_empty());
    let title = widgets::fit(item.bare_title(), width.into());
    let left = vec![
        Span::styled(mark, colour),
        Span::styled(format!(" {} ", item.number), theme::DIM),
        Span::styled(title, body),
    ];
    widgets::ends(left, Span::styled(figures.join(" "), theme::DIM), width)
}

/// Such as "done · 2 tries · 41 s · 12k tokens · $0.04 · 9f3a1c2".
fn item_figures(item: &ReportedItem) -> String {
    let mut figures = vec![item.status.to_string()];
    if item.tries > 0 {
        figures.push(if item.tries == 1 { "1 try".to_owned() } else { format!("{} tries", item.tries) });
        figures.push(item.time_text());
        figures.push(Usage { tokens: item.tokens, cost: item.cost, ..Usage::default() }.to_string());
    }
    if item.verifier_tokens > 0 {
        figures.push(format!("verifier ${:.2}", item.verifier_cost));
    }
    if item.files > 0 {
        figures.push(format!("{} {}", text::count(item.files, "file"), item.counts_text()));
    }
    figures.extend(item.commit.clone());
    figures.join(" · ")
}

/// The latest follow-up comes first, and the item itself last.
pub fn item_detail(item: &ReportedItem) -> String {
    let mut lines = Vec::new();
    let follow_ups = item.follow_ups.iter().rev().map(|follow_up| (format!("{}: ", follow_up.kind), &follow_up.item));
    let own = if item.follow_ups.is_empty() { "" } else { "The item: " };
    for (label, part) in follow_ups.chain([(own.to_owned(), item)]) {
        lines.push(label + &item_figures(part));
        lines.extend(part.reason.clone());
        lines.extend(part.cautions.iter().map(|caution| format!("! {caution}")));
        lines.extend(part.statements().iter().map(|(source, text)| format!("{source}: {text}")));
    }
    lines.join("\n")
}
