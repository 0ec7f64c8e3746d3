//! The form that starts a prompt, a workflow or a plan in a new worktree.

use pi_suite::features::agents::{AgentJob, AgentTask};
use pi_suite::worktree::{self, WorktreeError};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use crate::cli;
use crate::panels::View;
use crate::widgets::{self, Field, Form};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TaskKind {
    Prompt,
    Workflow,
    Plan,
}

#[derive(Debug, thiserror::Error)]
pub enum StartFormError {
    #[error(transparent)]
    Name(#[from] WorktreeError),
    #[error("Say what the agent is to do.")]
    NoTask,
    #[error("A quote is not closed.")]
    OpenQuote,
    #[error("{}", without_usage(.0))]
    Options(#[from] clap::Error),
}

/// Returns clap's message and its tips. Its usage and its pointer to `--help` are about the command line.
fn without_usage(error: &clap::Error) -> String {
    let text = error.to_string();
    let is_about_the_form = |part: &&str| !part.starts_with("Usage:") && !part.starts_with("For more information");
    text.split("\n\n").filter(is_about_the_form).collect::<Vec<_>>().join("\n")
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StartRow {
    Name,
    Task,
}

pub struct StartForm {
    kind: TaskKind,
    pub form: Form<StartRow>,
    help: String,
}

impl StartForm {
    pub fn new(kind: TaskKind, view: View) -> Self {
        let (label, help) = match kind {
            TaskKind::Prompt => {
                ("Prompt  ", "The agent works on it in the background, and then waits for you.".to_owned())
            }
            TaskKind::Workflow => {
                let mut help = "Give its number or name, and any values, as for pi-suite run.\n".to_owned();
                for workflow in view.features.library.stores().into_iter().flat_map(|stores| stores.files.valid()) {
                    help += &format!("\n{} {}", workflow.name, workflow.usage());
                }
                ("Workflow", help)
            }
            TaskKind::Plan => ("Plan    ", "As for pi-suite run:\nPLAN.md --check 'cargo test' --commit".to_owned()),
        };
        let form = Form::default().with(StartRow::Name, "Name    ", Field::line(""));
        Self { kind, form: form.with(StartRow::Task, label, Field::line("")), help }
    }

    pub fn title(&self) -> &'static str {
        match self.kind {
            TaskKind::Prompt => "A prompt in a new worktree",
            TaskKind::Workflow => "A workflow in a new worktree",
            TaskKind::Plan => "A plan in a new worktree",
        }
    }

    /// Returns the job if the form is whole, and otherwise goes to the row that is still to be filled in.
    pub fn submit(&mut self) -> Result<Option<AgentJob>, StartFormError> {
        let worktree = self.form.text(StartRow::Name).trim().to_owned();
        worktree::check_name(&worktree)?;
        let text = self.form.text(StartRow::Task);
        let task = match self.kind {
            _ if text.trim().is_empty() && self.form.focused() == Some(StartRow::Name) => {
                self.form.focus(StartRow::Task);
                return Ok(None);
            }
            _ if text.trim().is_empty() => return Err(StartFormError::NoTask),
            TaskKind::Prompt => AgentTask::Prompt(text),
            TaskKind::Workflow | TaskKind::Plan => {
                let words = shlex::split(&text).ok_or(StartFormError::OpenQuote)?;
                AgentTask::Run(Box::new(cli::run_request_in(&worktree, words)?))
            }
        };
        Ok(Some(AgentJob::Start { worktree, task }))
    }

    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let (name, rest) = widgets::split_top(area, 1);
        let (task, rest) = widgets::split_top(rest, 1);
        let problem = self.form.problem_lines(area.width);
        let (error, help) = widgets::split_top(rest, problem.len() + 1);
        widgets::draw_lines(problem, error, buffer);
        widgets::draw_advice(&self.help, help, buffer);
        self.form.draw(&[(StartRow::Name, name), (StartRow::Task, task)], buffer)
    }
}
