//! The form that starts a prompt, a workflow or a plan in a new worktree.

use crossterm::event::KeyCode;
use pi_suite::features::agents::{AgentJob, AgentTask};
use pi_suite::worktree::{self, WorktreeError};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use crate::keymap::Key;
use crate::panels::View;
use crate::theme;
use crate::widgets::{self, Field};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TaskKind {
    Prompt,
    Workflow,
    Plan,
}

#[derive(Debug, thiserror::Error)]
pub enum FormError {
    #[error(transparent)]
    Name(#[from] WorktreeError),
    #[error("Say what the agent is to do.")]
    NoTask,
    #[error("A quote is not closed.")]
    OpenQuote,
}

pub struct Form {
    kind: TaskKind,
    name: Field,
    task: Field,
    is_on_task: bool,
    workflows: Vec<String>,
}

impl Form {
    pub fn new(kind: TaskKind, view: View) -> Self {
        let files = view.features.library.stores().into_iter().flat_map(|stores| stores.files.valid());
        let workflows = files.map(|workflow| format!("{} {}", workflow.name, workflow.usage())).collect();
        Self { kind, name: Field::line(""), task: Field::line(""), is_on_task: false, workflows }
    }

    pub fn title(&self) -> &'static str {
        match self.kind {
            TaskKind::Prompt => "A prompt in a new worktree",
            TaskKind::Workflow => "A workflow in a new worktree",
            TaskKind::Plan => "A plan in a new worktree",
        }
    }

    pub fn field(&mut self) -> &mut Field {
        if self.is_on_task { &mut self.task } else { &mut self.name }
    }

    pub fn task_text(&self) -> String {
        self.task.text()
    }

    /// Returns the job once the form is whole.
    pub fn key(&mut self, key: Key) -> Result<Option<AgentJob>, FormError> {
        match key.0 {
            KeyCode::Tab | KeyCode::BackTab | KeyCode::Up | KeyCode::Down => self.is_on_task = !self.is_on_task,
            KeyCode::Enter => {
                let worktree = self.name.text().trim().to_owned();
                worktree::check_name(&worktree)?;
                if self.is_on_task {
                    return Ok(Some(AgentJob::Start { worktree, task: self.task()? }));
                }
                self.is_on_task = true;
            }
            _ => self.field().key(key),
        }
        Ok(None)
    }

    fn task(&self) -> Result<AgentTask, FormError> {
        let text = self.task.text();
        match self.kind {
            _ if text.trim().is_empty() => Err(FormError::NoTask),
            TaskKind::Prompt => Ok(AgentTask::Prompt(text)),
            TaskKind::Workflow | TaskKind::Plan => Ok(AgentTask::Run(Box::new(
                crate::cli::run_request_in(self.name.text().trim(), shlex::split(&text).ok_or(FormError::OpenQuote)?)
                    .map_err(|_| FormError::OpenQuote)?,
            ))),
        }
    }

    pub fn draw(&self, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let (label, help) = match self.kind {
            TaskKind::Prompt => {
                ("Prompt  ", "The agent works on it in the background, and then waits for you.".to_owned())
            }
            TaskKind::Workflow => {
                let lead = "Give its number or name, and any values, as for pi-suite run.";
                ("Workflow", format!("{lead}\n\n{}", self.workflows.join("\n")))
            }
            TaskKind::Plan => ("Plan    ", "As for pi-suite run:\nPLAN.md --check 'cargo test' --commit".to_owned()),
        };
        let rows = |top: u16, height: u16| Rect { y: area.y + top, height, ..area }.intersection(area);
        let in_name = self.name.draw_prompted("Name    ", rows(0, 1), buffer);
        let in_task = self.task.draw_prompted(label, rows(1, 1), buffer);
        widgets::draw_lines(widgets::wrap(&help, area.width, "", theme::DIM), rows(3, area.height), buffer);
        if self.is_on_task { in_task } else { in_name }
    }
}
