//! The project's other agents and its worktrees: the list for `/agents` and the status line, and starting a run in a
//! new agent.

pub mod io;
mod jobs;
mod request;

use self::io::ListChange;
pub use self::io::lister::AgentRow;
pub use self::jobs::{AgentAnswer, AgentChoice, AgentJob, AgentTask};
pub use self::request::{CheckChoice, PlanRequest, ReadyRun, RunPurpose, RunRequest, is_plan};
use crate::engine::queue::Owner;
use crate::features::{Context, Feature, Problem, Show};
use crate::pi::protocol::Level;

const OWNER: Owner = Owner("the list of agents");

#[derive(Debug, Clone)]
pub enum AgentsAction {
    /// Whether this agent has a terminal, and so anybody to tell of the others.
    Watch(bool),
    /// The list is on the screen, and nobody waits for an earlier job.
    Show,
    Hide,
    Do(AgentJob),
}

#[derive(Default)]
pub struct Agents {
    rows: Option<Vec<AgentRow>>,
    answer: Option<AgentAnswer>,
    /// How often the user has asked for something. The answer to an earlier job becomes a notice.
    actions: u64,
    is_watching: bool,
}

impl Feature for Agents {}

impl Agents {
    /// Those that need the user come first. This is `None` until they have been listed.
    pub fn rows(&self) -> Option<&[AgentRow]> {
        self.rows.as_deref()
    }

    /// The answer to the latest job, once it has one.
    pub fn answer(&self) -> Option<&AgentAnswer> {
        self.answer.as_ref()
    }

    pub fn take_rows(&mut self, rows: Vec<AgentRow>) {
        self.rows = Some(rows);
    }

    pub fn act(&mut self, cx: &mut Context, action: AgentsAction) {
        if !matches!(action, AgentsAction::Watch(_)) {
            self.actions += 1;
            self.answer = None;
        }
        match action {
            AgentsAction::Watch(is_wanted) if is_wanted == self.is_watching => {}
            AgentsAction::Watch(is_wanted) => {
                self.is_watching = is_wanted;
                change_list(cx, ListChange::Wanted(is_wanted));
            }
            AgentsAction::Show => change_list(cx, ListChange::Shown),
            AgentsAction::Hide => change_list(cx, ListChange::Hidden),
            AgentsAction::Do(job) => {
                let asked_as = self.actions;
                cx.request(OWNER, io::perform(job), move |features, cx, answer| {
                    features.agents.on_answer(cx, asked_as, answer);
                });
            }
        }
    }

    fn on_answer(&mut self, cx: &mut Context, asked_as: u64, answer: Result<AgentAnswer, Problem>) {
        let answer = answer.unwrap_or_else(AgentAnswer::Failed);
        if asked_as == self.actions {
            self.answer = Some(answer);
            return;
        }
        change_list(cx, ListChange::WorktreesChanged);
        match answer {
            AgentAnswer::Done(text) => cx.show(Show::Notice(Level::Info, text)),
            AgentAnswer::Failed(problem) => cx.show(Show::Notice(Level::Error, problem.to_string())),
            AgentAnswer::Ask { title, .. } => cx.show(Show::Notice(Level::Warning, format!("Left undone: {title}"))),
            AgentAnswer::Text { .. } | AgentAnswer::Opened(_) => {}
        }
    }
}

fn change_list(cx: &mut Context, change: ListChange) {
    cx.request(OWNER, io::change_list(change), |_, cx, changed| cx.report_in_panel(changed));
}
