//! The list of agents and worktrees. The selection stays on its row while the order changes.

use pi_suite::detach::State;
use pi_suite::features::agents::AgentRow;
use pi_suite::features::report::Outcome;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::theme;
use crate::widgets::{self, FilteredList};

#[derive(Default)]
pub struct AgentList {
    pub rows: FilteredList<AgentRow>,
    /// Until the user has chosen a row, the first one is selected, whichever that is.
    pub has_moved: bool,
    /// This worktree is being started, and is selected once it is listed.
    pub awaited: Option<String>,
}

impl AgentList {
    pub fn update(&mut self, all: &[AgentRow]) {
        let chosen = self.rows.selected().filter(|_| self.has_moved).cloned();
        self.rows.filter(all.iter().cloned(), |row| format!("{} {}", row.name(), state_of(row).0));
        let rows = self.rows.found();
        let index = chosen.and_then(|chosen| {
            let agent_of = |row: &AgentRow| row.agent.as_ref().map(|agent| agent.name.clone());
            let same_agent =
                rows.iter().position(|row| row.name() == chosen.name() && agent_of(row) == agent_of(&chosen));
            same_agent.or_else(|| rows.iter().position(|row| row.name() == chosen.name()))
        });
        let awaited = rows.iter().position(|row| row.worktree.is_some() && row.worktree == self.awaited);
        if awaited.is_some() {
            self.awaited = None;
        }
        self.rows.cursor.index = awaited.or(index).unwrap_or(0);
    }

    pub fn click(&mut self, row: u16) {
        self.has_moved = true;
        self.rows.cursor.click(row, self.rows.found().len());
    }

    pub fn draw(&mut self, focused: bool, area: Rect, buffer: &mut Buffer) {
        let (list, detail) = widgets::with_detail(area, self.rows.found().len().max(1));
        self.rows.draw(focused, list, buffer, |row| line(row, list.width));
        if let Some(row) = self.rows.selected() {
            widgets::draw_detail(&details(row), detail, buffer);
        }
    }
}

/// Returns a mark with the words for how the row's agent stands, and their colour.
fn state_of(row: &AgentRow) -> (String, Style) {
    let Some(agent) = &row.agent else { return ("· no agent".to_owned(), theme::DIM) };
    let ending = agent.ending.as_deref().unwrap_or_default();
    let (mark, words, colour) = match (agent.state, agent.outcome) {
        (State::Waiting, _) => ("!", "waits for you", theme::warning()),
        (State::Paused, _) => ("‖", "paused", theme::warning()),
        (State::Interrupted, _) => ("‖", "interrupted", theme::warning()),
        (State::Finished, Some(Outcome::Failed)) => ("✗", ending, theme::error()),
        (State::Finished, Some(Outcome::Stopped)) => ("■", ending, theme::warning()),
        (State::Finished, _) => ("✓", ending, theme::success()),
        (State::Working, _) => ("▶", "working", theme::accent()),
        (State::Idle, _) => ("·", "idle", theme::DIM),
    };
    (format!("{mark} {words}"), colour)
}

fn line(row: &AgentRow, width: u16) -> Line<'static> {
    let (state, colour) = state_of(row);
    let mut left = vec![Span::styled(format!("{state:<15} "), colour), Span::raw(row.name().to_owned())];
    if row.is_this_agent() {
        left.push(Span::styled(" (this one)", theme::DIM));
    }
    if let Some(summary) = &row.summary {
        left.push(Span::styled(format!("  {summary}"), theme::DIM));
    }
    let cost = row.agent.as_ref().filter(|agent| agent.cost > 0.0).map(|agent| format!("${:.2}", agent.cost));
    widgets::ends(left, Span::styled(cost.unwrap_or_default(), theme::DIM), width)
}

fn details(row: &AgentRow) -> String {
    let mut lines = Vec::new();
    if let Some(agent) = &row.agent {
        let step = agent.step.as_ref().map(|step| format!(", at {step}")).unwrap_or_default();
        let exited = if agent.is_live() { "" } else { ", has exited" };
        lines.push(format!("Agent {}{exited}{step}", agent.name));
    }
    match &row.summary {
        Some(summary) => lines.push(format!("Branch {}, from {}: {summary}", summary.name, summary.base)),
        None if row.worktree.is_none() => lines.push("It works in your checkout.".to_owned()),
        None => {}
    }
    lines.push(row.folder.display().to_string());
    lines.join("\n")
}
