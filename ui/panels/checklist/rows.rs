//! One task as a row, in each of the three styles.

use pi_suite::features::checklist::settings::StatusStyle;
use pi_suite::features::checklist::{Checklist, Settings, Standing, Task};
use ratatui::text::{Line, Span};
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::{theme, widgets};

const INDENT: &str = "      ";

pub fn task(
    list: &Checklist,
    parent: Option<&Task>,
    task: &Task,
    settings: Settings,
    expanded: bool,
    width: u16,
) -> Line<'static> {
    let standing = list.standing(parent, task);
    // Each also differs without its colour.
    let (colour, body) = match standing {
        Standing::Ongoing => (theme::accent(), theme::STRONG),
        Standing::Ready => (theme::PLAIN, theme::PLAIN),
        Standing::Blocked => (theme::warning(), theme::PLAIN.italic()),
        Standing::Done => (theme::success(), theme::DIM),
        Standing::Cancelled => (theme::error(), theme::DIM.crossed_out()),
    };
    let mut left = vec![Span::raw(if parent.is_some() { "  └ " } else { "" })];
    match settings.status_style {
        StatusStyle::Color => {}
        StatusStyle::Pill => {
            left.extend([Span::styled(format!("{:^9}", standing.name()), colour.reversed()), " ".into()]);
        }
        StatusStyle::Icon => left.push(Span::styled(format!("{} ", standing.icon(settings.icon_set)), colour)),
    }
    let body = if settings.status_style == StatusStyle::Color { body.patch(colour) } else { body };
    left.extend([
        Span::styled(format!("{}  ", task.id), theme::accent()),
        Span::styled(widgets::fit(&task.title, width.into()), body),
    ]);
    let mut right = Vec::new();
    if standing == Standing::Blocked {
        right.push(list.blockers(parent, task).iter().fold("←".to_owned(), |all, id| format!("{all} {id}")));
    }
    if settings.subtasks_enabled && !task.subtasks.is_empty() {
        let closed = task.subtasks.iter().filter(|sub| !sub.status.is_open()).count();
        right.push(format!("{} {closed}/{}", if expanded { "▾" } else { "▸" }, task.subtasks.len()));
    }
    widgets::ends(left, Span::styled(widgets::fit(&right.join(" "), usize::from(width) / 2), theme::DIM), width)
}

/// The meta rows, and for the selected task its notes.
pub fn details(task: &Task, settings: Settings, selected: bool, width: u16) -> Vec<Line<'static>> {
    let meta = || task.meta.iter().filter(|_| settings.meta_enabled).map(|(key, value)| (widgets::fit(key, 40), value));
    let column = meta().map(|(key, _)| key.width()).max().unwrap_or_default();
    let row = |(key, value): (String, &Value)| {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let key = format!("{INDENT}{key}:{} ", " ".repeat(column - key.width()));
        widgets::row(vec![Span::styled(key, theme::DIM), value.into()], width)
    };
    let notes =
        task.notes.iter().filter(|_| selected).flat_map(|notes| widgets::wrap(notes, width, INDENT, theme::DIM));
    meta().map(row).chain(notes).collect()
}
