//! Lists a project's agents and worktrees.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::config::paths::Paths;
use crate::config::worktree;
use crate::detach::{self, ListedAgent, State};
use crate::features::work::Courier;
use crate::os::Environment;
use crate::worktree::{Repository, Summary, Worktree};

/// A list of no more worktrees is first shown when it is complete.
const FEW_WORKTREES: usize = 5;

/// An agent, a worktree, or an agent in a worktree.
#[derive(Debug, Clone, PartialEq)]
pub struct AgentRow {
    pub folder: PathBuf,
    pub agent: Option<ListedAgent>,
    pub worktree: Option<String>,
    /// git is asked for this only while the list is shown.
    pub summary: Option<Summary>,
}

impl AgentRow {
    pub fn name(&self) -> &str {
        self.worktree.as_deref().or(self.agent.as_ref().map(|agent| agent.name.as_str())).unwrap_or_default()
    }

    pub fn is_this_agent(&self) -> bool {
        self.agent.as_ref().is_some_and(|agent| agent.pid == Some(std::process::id()))
    }

    /// An agent that has a terminal speaks for itself. So does a run that has ended in the user's own checkout.
    pub fn needs_user(&self) -> bool {
        let Some(agent) = self.agent.as_ref().filter(|agent| !agent.attached && !self.is_this_agent()) else {
            return false;
        };
        match agent.state {
            State::Waiting => true,
            State::Paused | State::Interrupted | State::Finished => agent.is_live() || self.worktree.is_some(),
            State::Working | State::Idle => false,
        }
    }

    fn rank(&self) -> u8 {
        match self.agent.as_ref().map(|agent| agent.state) {
            Some(State::Waiting) => 0,
            Some(State::Paused | State::Interrupted) => 1,
            Some(State::Finished) => 2,
            Some(State::Working) => 3,
            Some(State::Idle) => 4,
            None => 5,
        }
    }
}

/// A worktree's summary, and how its agents stood when git gave it.
struct KnownSummary {
    agents: Vec<(State, Option<String>)>,
    summary: Summary,
}

pub(super) struct Lister {
    here: Environment,
    paths: Paths,
    repository: Option<Repository>,
    is_shown: bool,
    /// Only an agent with a terminal has anybody to tell, so only such an agent lists the others.
    is_wanted: bool,
    known: HashMap<String, KnownSummary>,
    published: Option<Vec<AgentRow>>,
    courier: Courier,
}

/// For a folder in a worktree, returns the same folder in the user's checkout. Any other folder is its own.
pub(super) fn in_checkout(here: &Environment, paths: &Paths) -> Environment {
    let original = worktree::counterpart(paths, &here.folder);
    here.at(original.as_deref().and_then(|path| path.ancestors().find(|it| it.is_dir())).unwrap_or(&here.folder))
}

impl Lister {
    pub fn new(here: &Environment, paths: Paths, courier: Courier) -> Self {
        Self {
            here: in_checkout(here, &paths),
            paths,
            repository: None,
            is_shown: false,
            is_wanted: true,
            known: HashMap::new(),
            published: None,
            courier,
        }
    }

    pub fn set_wanted(&mut self, is_wanted: bool) {
        self.is_wanted = is_wanted;
    }

    /// The list is on the screen, so git is asked afresh how each worktree stands.
    pub fn show(&mut self, here: &Environment) {
        self.here = in_checkout(here, &self.paths);
        self.repository = None;
        self.is_shown = true;
        self.forget_worktrees();
    }

    pub fn hide(&mut self) {
        self.is_shown = false;
    }

    pub fn forget_worktrees(&mut self) {
        self.known.clear();
    }

    /// Tells the engine of the list, unless it is as it was.
    pub fn publish(&mut self) {
        if !self.is_wanted {
            return;
        }
        if self.repository.is_none() && worktree::root(&self.paths).exists() {
            self.repository = Repository::of(&self.here, &self.paths).ok();
        }
        let worktrees = self.repository.as_ref().and_then(|found| found.worktrees().ok()).unwrap_or_default();
        // The whole list reads every report, which the status line needs only for worktrees.
        let needs_reports = self.is_shown || !worktrees.is_empty();
        let agents = if needs_reports { detach::list(&self.paths) } else { detach::live(&self.paths) }.agents;

        if self.is_shown {
            // git takes a while for many worktrees, and their names need not wait for that.
            if self.known.is_empty() && worktrees.len() > FEW_WORKTREES {
                self.send(self.rows(&worktrees, agents.clone()));
            }
            self.update_summaries(&worktrees, &agents);
        }
        self.send(self.rows(&worktrees, agents));
    }

    fn send(&mut self, rows: Vec<AgentRow>) {
        if self.published.as_ref() != Some(&rows) {
            self.published = Some(rows.clone());
            self.courier.send(|features, _| features.agents.take_rows(rows));
        }
    }

    /// Asks git about each worktree whose agents have moved on since it was last asked.
    fn update_summaries(&mut self, worktrees: &[Worktree], agents: &[ListedAgent]) {
        let Some(repository) = &self.repository else { return };
        for worktree in worktrees {
            let inside = agents.iter().filter(|agent| agent.project.starts_with(&worktree.folder));
            let agents: Vec<_> = inside.map(|agent| (agent.state, agent.step.clone())).collect();
            if self.known.get(&worktree.name).is_none_or(|known| known.agents != agents) {
                let summary = repository.summarize(worktree);
                self.known.insert(worktree.name.clone(), KnownSummary { agents, summary });
            }
        }
    }

    fn rows(&self, worktrees: &[Worktree], mut agents: Vec<ListedAgent>) -> Vec<AgentRow> {
        let mut rows = Vec::new();
        for Worktree { name, folder, .. } in worktrees {
            let inside: Vec<_> = agents.extract_if(.., |agent| agent.project.starts_with(folder)).collect();
            let summary = self.known.get(name).map(|known| known.summary.clone());
            let row = AgentRow { folder: folder.clone(), agent: None, worktree: Some(name.clone()), summary };
            if inside.is_empty() {
                rows.push(row.clone());
            }
            rows.extend(inside.into_iter().map(|agent| AgentRow { agent: Some(agent), ..row.clone() }));
        }
        for agent in agents.into_iter().filter(|agent| agent.is_in_project_of(&self.here.folder)) {
            rows.push(AgentRow { folder: agent.project.clone(), agent: Some(agent), worktree: None, summary: None });
        }
        if !self.is_shown {
            rows.retain(AgentRow::needs_user);
        }
        rows.sort_by_key(AgentRow::rank);
        rows
    }
}
