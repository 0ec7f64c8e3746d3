//! The report's opening, its needs and its table of items, as lines.

use jiff::SignedDuration;
use pi_suite::features::report::{Mergeable, Need, Outcome, Report, ReportedItem};
use pi_suite::text;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::panels::View;
use crate::panels::items::{self, remedies};
use crate::{theme, widgets};

/// No need takes more rows than this. The selected one stands whole below the list.
pub const NEED_ROWS: usize = 2;
/// In a lower panel, a plan's report leaves its totals to `w`.
const LEAST_HEIGHT_FOR_TOTALS: u16 = 30;
const LEAST_TITLE_WIDTH: usize = 28;
const GAP: usize = 2;

struct ItemColumn {
    heading: &'static str,
    /// It has the first of these widths that fits, with all other columns at the same place in their lists.
    widths: [usize; 4],
    /// It is given that width.
    cell: fn(&ReportedItem, usize) -> String,
}

const COLUMNS: [ItemColumn; 7] = [
    ItemColumn { heading: "", widths: [13, 13, 10, 0], cell: |item, _| item.standing() },
    ItemColumn {
        heading: "Measured",
        widths: [29, 29, 14, 0],
        cell: |item, width| item.latest_part().evidence.briefly(width),
    },
    ItemColumn {
        heading: "Judged",
        widths: [12, 12, 6, 0],
        cell: |item, _| item.latest_part().judged_briefly().to_owned(),
    },
    ItemColumn {
        heading: "Claimed",
        widths: [28, 0, 0, 0],
        cell: |item, _| item.claim().unwrap_or_default().to_owned(),
    },
    ItemColumn {
        heading: "Commit",
        widths: [8, 8, 8, 0],
        cell: |item, _| item.commits().pop().unwrap_or_default().to_owned(),
    },
    ItemColumn { heading: "Lines", widths: [10, 10, 0, 0], cell: |item, _| item.counts_text() },
    ItemColumn { heading: "Cost", widths: [6, 0, 0, 0], cell: |item, _| cost_of(item) },
];

fn cost_of(item: &ReportedItem) -> String {
    if item.tries > 0 { format!("${:.2}", item.cost_with_follow_ups()) } else { String::new() }
}

pub fn opening(report: &Report, width: u16, height: u16) -> Vec<Line<'static>> {
    let colour = match report.outcome {
        Outcome::Running => theme::accent(),
        Outcome::Succeeded => theme::success(),
        Outcome::Failed if report.items.is_empty() => theme::error(),
        Outcome::Failed | Outcome::Paused | Outcome::Interrupted | Outcome::Stopped => theme::warning(),
    };
    let totals = report.other_totals().map(String::as_str);
    let Some(mergeable) = report.mergeable() else {
        let mut lines = widgets::wrap(&report.heading(), width, "", colour.bold());
        lines.extend(widgets::wrap(&totals.collect::<Vec<_>>().join("\n"), width, "", theme::DIM));
        return lines;
    };
    let time = text::duration(SignedDuration::try_from_secs_f64(report.seconds).unwrap_or_default());
    let spent = Span::styled(format!("{time} · ${:.2}", report.cost), theme::DIM);
    let mut lines = vec![widgets::ends(vec![Span::styled(report.heading(), colour.bold())], spent, width)];
    let style = match mergeable {
        Mergeable::Passes { .. } => theme::success(),
        Mergeable::Fails { .. } => theme::error().bold(),
        Mergeable::NothingLanded | Mergeable::Unchecked(_) => theme::PLAIN,
    };
    lines.extend(widgets::wrap(&mergeable.sentence(report.check.as_deref(), str::to_owned), width, "", style));
    if let Some(step) = report.current_step.as_ref().filter(|_| report.outcome == Outcome::Running) {
        lines.push(Line::styled(widgets::fit(&format!("▶ {step}"), width.into()), theme::accent()));
    } else if height >= LEAST_HEIGHT_FOR_TOTALS {
        // The heading has the first two of the totals, which count the items and what was spent.
        let rest = totals.skip(2).collect::<Vec<_>>().join(" · ");
        lines.push(Line::styled(widgets::fit(&rest, width.into()), theme::DIM));
    }
    lines
}

/// `has_keys` is false for a way that only a command can take.
pub fn need_lines(view: View, need: &Need, has_keys: bool, width: u16) -> Vec<Line<'static>> {
    let ways = need.ways.iter().filter(|_| has_keys);
    let keys: Vec<String> =
        ways.filter_map(|&way| Some(format!("{} {way}", view.key_name(remedies::key_of(way))?))).collect();
    let keys = Span::styled(keys.join(" · "), theme::accent());
    let room = usize::from(width).saturating_sub(GAP);
    let (first, second) = match &need.cause {
        Some(cause) => (need.headline.clone(), Some(cause.clone())),
        None => {
            let whole = text::preview(&need.headline, room * NEED_ROWS);
            let first =
                textwrap::wrap(&whole, room.saturating_sub(keys.width() + 1).max(1)).swap_remove(0).into_owned();
            let rest = whole.get(first.len()..).unwrap_or_default().trim().to_owned();
            (first, Some(rest).filter(|rest| !rest.is_empty()))
        }
    };
    let mut lines = vec![widgets::ends(vec![Span::styled("! ", theme::warning()), first.into()], keys, width)];
    lines.extend(second.map(|second| Line::raw(format!("  {}", widgets::fit(&second, room)))));
    lines
}

/// The first `most` of the agent's decisions under a heading, or nothing if it has made none.
pub fn decisions(report: &Report, most: usize, width: u16) -> Vec<Line<'static>> {
    let all = || report.items.iter().flat_map(|item| item.all_decisions().map(|decision| (item.number, decision)));
    let heading = match all().count() {
        0 => return Vec::new(),
        count if count > most => format!("What the agent decided: {most} of {count}. Each item's details have its own"),
        _ => "What the agent decided".to_owned(),
    };
    let line = |(number, decision)| Line::raw(widgets::fit(&format!("Item {number}: {decision}"), width.into()));
    [Line::default(), Line::styled(heading, theme::STRONG)].into_iter().chain(all().take(most).map(line)).collect()
}

/// The columns that fit, and the width that they leave for the item's number and title.
fn columns_in(width: u16) -> (Vec<(&'static ItemColumn, usize)>, usize) {
    let at =
        |step: usize| COLUMNS.iter().map(move |column| (column, column.widths[step])).filter(|(_, width)| *width > 0);
    let taken = |step: usize| at(step).map(|(_, width)| width + GAP).sum::<usize>();
    let step = (0..3).find(|&step| taken(step) + LEAST_TITLE_WIDTH <= width.into()).unwrap_or(3);
    (at(step).collect(), usize::from(width) - taken(step))
}

fn padded(text: &str, width: usize) -> String {
    let cell = widgets::fit(text, width);
    format!("{cell}{}", " ".repeat(width.saturating_sub(cell.width())))
}

fn cells(columns: &[(&ItemColumn, usize)], cell: impl Fn(&ItemColumn, usize) -> String) -> String {
    columns.iter().map(|&(column, width)| " ".repeat(GAP) + &padded(&cell(column, width), width)).collect()
}

pub fn item_headings(width: u16) -> Line<'static> {
    let (columns, title_width) = columns_in(width);
    let headings = Span::styled(cells(&columns, |column, _| column.heading.to_owned()), theme::STRONG);
    Line::from(vec![Span::styled(padded("What was done", title_width), theme::STRONG), headings])
}

/// `digits` is the width of the largest number.
pub fn item_row(item: &ReportedItem, digits: usize, width: u16) -> Line<'static> {
    let (columns, title_width) = columns_in(width);
    let (mark, colour, body) = items::mark_of(item);
    Line::from(vec![
        Span::styled(mark, colour),
        Span::styled(format!(" {:>digits$} ", item.number), theme::DIM),
        Span::styled(padded(item.bare_title(), title_width.saturating_sub(digits + 3)), body),
        Span::styled(cells(&columns, |column, width| (column.cell)(item, width)), body.not_bold()),
    ])
}
