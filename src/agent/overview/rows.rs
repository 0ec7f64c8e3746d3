//! Lists a project's agents and worktrees.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::mpsc::Receiver;

use crate::config::paths::Paths;
use crate::config::worktree;
use crate::detach::{self, ListedAgent, State};
use crate::os::Environment;
use crate::worktree::{Repository, Summary};

/// An agent, a worktree, or an agent in a worktree.
#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub folder: PathBuf,
    pub agent: Option<ListedAgent>,
    pub worktree: Option<String>,
    /// git is asked for this only while the list is shown.
    pub summary: Option<Summary>,
}

impl Row {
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

pub(super) enum Prompting {
    AgentsChanged,
    WorktreesChanged,
    Show(Environment),
    Hide,
    Pause,
    Resume,
    End,
}

/// A worktree's summary, and how its agents stood when git gave it.
struct Known {
    agents: Vec<(State, Option<String>)>,
    summary: Summary,
}

pub(super) struct Lister {
    here: Environment,
    paths: Paths,
    repository: Option<Repository>,
    is_shown: bool,
    known: HashMap<String, Known>,
}

/// For a folder in a worktree, returns the same folder in the user's checkout. Any other folder is its own.
pub(super) fn in_checkout(here: &Environment, paths: &Paths) -> Environment {
    let original = worktree::counterpart(paths, &here.folder);
    here.at(original.as_deref().and_then(|path| path.ancestors().find(|it| it.is_dir())).unwrap_or(&here.folder))
}

impl Lister {
    pub fn new(here: Environment, paths: Paths) -> Self {
        Self { here, paths, repository: None, is_shown: false, known: HashMap::new() }
    }

    /// Calls `publish` with each new list. Between promptings the thread sleeps.
    pub fn serve(&mut self, promptings: &Receiver<Prompting>, publish: impl Fn(Vec<Row>)) {
        self.here = in_checkout(&self.here, &self.paths);
        let mut published = None;
        let mut is_paused = false;
        loop {
            if !is_paused {
                let rows = self.list();
                if published.as_ref() != Some(&rows) {
                    publish(rows.clone());
                    published = Some(rows);
                }
            }
            let Ok(first) = promptings.recv() else { return };
            for prompting in [first].into_iter().chain(promptings.try_iter()) {
                match prompting {
                    Prompting::AgentsChanged => {}
                    Prompting::WorktreesChanged => self.known.clear(),
                    Prompting::Show(here) => {
                        self.here = in_checkout(&here, &self.paths);
                        self.repository = None;
                        self.is_shown = true;
                        self.known.clear();
                    }
                    Prompting::Hide => self.is_shown = false,
                    Prompting::Pause => is_paused = true,
                    Prompting::Resume => is_paused = false,
                    Prompting::End => return,
                }
            }
        }
    }

    fn list(&mut self) -> Vec<Row> {
        if self.repository.is_none() && worktree::root(&self.paths).exists() {
            self.repository = Repository::of(&self.here, &self.paths).ok();
        }
        let worktrees = self.repository.as_ref().and_then(|found| found.worktrees().ok()).unwrap_or_default();
        // The whole list reads every report, which the status line needs only for worktrees.
        let needs_reports = self.is_shown || !worktrees.is_empty();
        let mut agents = if needs_reports { detach::list(&self.paths) } else { detach::live(&self.paths) }.agents;

        let mut rows = Vec::new();
        for worktree in worktrees {
            let inside: Vec<_> = agents.extract_if(.., |agent| agent.project.starts_with(&worktree.folder)).collect();
            let standing: Vec<_> = inside.iter().map(|agent| (agent.state, agent.step.clone())).collect();
            let is_current = self.known.get(&worktree.name).is_some_and(|known| known.agents == standing);
            if let Some(repository) = self.repository.as_ref().filter(|_| self.is_shown && !is_current) {
                self.known.insert(
                    worktree.name.clone(),
                    Known { agents: standing, summary: repository.summarize(&worktree) },
                );
            }
            let summary = self.known.get(&worktree.name).map(|known| known.summary.clone());
            let row = Row { folder: worktree.folder, agent: None, worktree: Some(worktree.name), summary };
            if inside.is_empty() {
                rows.push(row.clone());
            }
            rows.extend(inside.into_iter().map(|agent| Row { agent: Some(agent), ..row.clone() }));
        }
        for agent in agents.into_iter().filter(|agent| agent.is_in_project_of(&self.here.folder)) {
            rows.push(Row { folder: agent.project.clone(), agent: Some(agent), worktree: None, summary: None });
        }
        if !self.is_shown {
            rows.retain(Row::needs_user);
        }
        rows.sort_by_key(Row::rank);
        rows
    }
}
