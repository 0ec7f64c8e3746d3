//! The items of a run that works through a plan, as the run panel and the report list them.

pub mod form;
pub mod run;

use pi_suite::features::report::{ItemStatus, ReportedItem};
use pi_suite::pi::session::Usage;
use pi_suite::text;
use ratatui::text::{Line, Span};

use crate::{theme, widgets};

pub fn item_row(item: &ReportedItem, width: u16) -> Line<'static> {
    let (mark, colour, body) = match item.status {
        ItemStatus::NotBegun => ("·", theme::DIM, theme::DIM),
        ItemStatus::Unfinished => ("▶", theme::accent(), theme::STRONG),
        ItemStatus::Done if item.cautions.is_empty() => ("✓", theme::success(), theme::PLAIN),
        ItemStatus::Done => ("!", theme::warning(), theme::PLAIN),
        ItemStatus::Failed => ("✗", theme::error(), theme::PLAIN),
        ItemStatus::Blocked => ("?", theme::warning(), theme::PLAIN),
        ItemStatus::ForPerson => ("○", theme::warning(), theme::PLAIN),
        ItemStatus::Skipped => ("–", theme::DIM, theme::DIM),
    };
    let mut figures = vec![item.counts_text()];
    if item.tries > 1 {
        figures.push(format!("×{}", item.tries));
    }
    // In a narrow panel the title matters more, and the selected item's details have all the figures.
    if width >= 56 && item.tries > 0 {
        figures.extend([item.time_text(), format!("${:.2}", item.cost)]);
    }
    figures.retain(|figure| !figure.is_empty());
    let title = widgets::fit(&item.title, width.into());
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

pub fn item_detail(item: &ReportedItem) -> String {
    let mut lines = vec![item_figures(item)];
    lines.extend(item.reason.clone());
    lines.extend(item.cautions.iter().map(|caution| format!("! {caution}")));
    lines.extend(item.statements().iter().map(|(source, text)| format!("{source}: {text}")));
    lines.join("\n")
}
