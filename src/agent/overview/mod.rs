//! The project's other agents and its worktrees, kept up to date for `/agents` and the status line.
//!
//! One thread lists them whenever an agent says that it has changed. Each job has a thread of its own.

mod jobs;
mod rows;

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

pub use self::jobs::{Answer, Choice, Job, Task};
pub use self::rows::Row;
use self::rows::{Lister, Prompting};
use super::{Agent, Pending};
use crate::detach;
use crate::engine::Show;
use crate::pi::protocol::Level;

/// What a view draws from.
#[derive(Debug, Default)]
pub struct Board {
    /// Those that need the user come first. This is `None` until they have been listed.
    pub rows: Option<Vec<Row>>,
    /// The answer to the latest job, once it has one.
    pub answer: Option<Answer>,
}

#[derive(Debug, Clone)]
pub enum OverviewRequest {
    /// The list is on the screen, and nobody waits for an earlier job. git is asked how each worktree stands.
    Show,
    Hide,
    Do(Job),
}

enum News {
    Rows(Vec<Row>),
    Answer { request: u64, answer: Answer },
}

pub(super) struct Overview {
    board: Board,
    /// The number of the latest request. The answer to an earlier one becomes a notice.
    request: u64,
    sender: Sender<News>,
    news: Receiver<News>,
    lister: Option<Sender<Prompting>>,
}

impl Overview {
    pub fn new() -> Self {
        let (sender, news) = mpsc::channel();
        Self { board: Board::default(), request: 0, sender, news, lister: None }
    }

    fn prompt_lister(&self, prompting: Prompting) {
        if let Some(lister) = &self.lister {
            let _ = lister.send(prompting);
        }
    }
}

impl Drop for Overview {
    fn drop(&mut self) {
        self.prompt_lister(Prompting::End);
    }
}

impl Agent {
    pub fn board(&self) -> &Board {
        &self.overview.board
    }

    /// Only an agent with a terminal has anybody to tell, so only such an agent lists the others. The watch itself is
    /// begun once and kept, because its threads wait for the other agents' ends and cannot be called back.
    pub(super) fn watch_others(&mut self, is_wanted: bool) {
        self.overview.prompt_lister(if is_wanted { Prompting::Resume } else { Prompting::Pause });
        if !is_wanted || self.overview.lister.is_some() {
            return;
        }
        let (prompter, promptings) = mpsc::channel();
        self.overview.lister = Some(prompter.clone());
        let mut lister = Lister::new(self.environment(), self.paths().clone());
        let paths = self.paths().clone();
        let is_listed = self.is_listed();
        let sender = self.overview.sender.clone();
        let waker = self.waker();
        thread::spawn(move || {
            // Without a watcher, the list is still made anew each time that it is shown.
            let on_change = move || drop(prompter.send(Prompting::AgentsChanged));
            let _watcher = is_listed.then(|| detach::watch(&paths, on_change));
            lister.serve(&promptings, |rows| {
                let _ = sender.send(News::Rows(rows));
                waker.wake();
            });
        });
    }

    pub fn ask_overview(&mut self, request: OverviewRequest) {
        self.overview.request += 1;
        self.overview.board.answer = None;
        match request {
            OverviewRequest::Show => self.overview.prompt_lister(Prompting::Show(self.environment())),
            OverviewRequest::Hide => self.overview.prompt_lister(Prompting::Hide),
            OverviewRequest::Do(job) => {
                let place = jobs::Place::new(&self.environment(), self.paths(), &self.setup.pi);
                let request = self.overview.request;
                let sender = self.overview.sender.clone();
                let waker = self.waker();
                thread::spawn(move || {
                    let _ = sender.send(News::Answer { request, answer: place.perform(job) });
                    waker.wake();
                });
            }
        }
    }

    pub(super) fn take_overview_news(&mut self) {
        while let Ok(news) = self.overview.news.try_recv() {
            match news {
                News::Rows(rows) => self.overview.board.rows = Some(rows),
                News::Answer { request, answer } if request == self.overview.request => {
                    self.overview.board.answer = Some(answer);
                }
                News::Answer { answer, .. } => {
                    self.overview.prompt_lister(Prompting::WorktreesChanged);
                    let notice = match answer {
                        Answer::Done(text) => Show::Notice(Level::Info, text),
                        Answer::Failed(text) => Show::Notice(Level::Error, text),
                        Answer::Ask { title, .. } => Show::Notice(Level::Warning, format!("Left undone: {title}")),
                        Answer::Text { .. } | Answer::Patch { .. } | Answer::Opened(_) => continue,
                    };
                    self.pending.push_back(Pending::Show(notice));
                }
            }
        }
    }
}
