//! A step's row in the report, and its details.

use pi_suite::features::report::{StepReport, StepStatus};
use pi_suite::pi::session::Usage;
use pi_suite::text;
use ratatui::text::{Line, Span};

use crate::{theme, widgets};

pub fn step_line(step: &StepReport, width: u16) -> Line<'static> {
    let (mark, colour) = match step.status {
        StepStatus::Waiting => ("·", theme::DIM),
        StepStatus::Running => ("▶", theme::accent()),
        StepStatus::Interrupted => ("‖", theme::warning()),
        StepStatus::Done => ("✓", theme::success()),
        StepStatus::Skipped => ("–", theme::DIM),
        StepStatus::AllowedToFail => ("!", theme::warning()),
        StepStatus::Failed => ("✗", theme::error()),
    };
    let mut figures = Vec::new();
    if step.file_count() > 0 {
        figures.push(text::count(step.file_count(), "file"));
    }
    figures.extend(step.time_text());
    let item = step.item.map(|number| format!("item {number}: ")).unwrap_or_default();
    let left = vec![Span::styled(mark, colour), Span::raw(format!(" {:<6} {item}{}", step.step, step.text))];
    widgets::ends(left, Span::styled(figures.join(" · "), theme::DIM), width)
}

pub fn step_detail(step: &StepReport) -> String {
    let mut figures = vec![format!("{} {}", step.place(), step.status)];
    figures.extend(step.time_text());
    if step.tokens > 0 {
        figures.push(Usage { tokens: step.tokens, cost: step.cost, ..Usage::default() }.to_string());
    }
    if let Some(waited) = step.waited_text() {
        figures.push(format!("waited {waited}"));
    }
    if step.retries > 0 {
        figures.push(format!("retried {}", text::count(step.retries as usize, "time")));
    }
    let mut lines = vec![figures.join(" · ")];
    lines.extend(step.reason.clone());
    lines.extend(step.warning.clone());
    for file in &step.files {
        lines.push(format!("{:<12} {}", format!("+{} -{}", file.added, file.removed), file.path));
    }
    if step.more_files > 0 {
        lines.push(format!("and {} more", step.more_files));
    }
    if !step.output.is_empty() {
        lines.push(step.output.clone());
    }
    lines.join("\n")
}
