//! Remembers what git said of one repository, and asks again only when a file that the answer depends on has changed.

use std::collections::HashMap;
use std::path::PathBuf;
use std::{fs, mem, panic, thread};

use bstr::ByteSlice;

use super::coverage::Coverage;
use super::intake::Intake;
use super::listing::join;
use super::record::RepositoryState;
use super::staged::{self, Copies};
use super::stamp::{self, Began, Stamp, UNSETTLED};
use crate::checkpoint::CheckpointError;
use crate::git::{Git, GitError, RepositoryLayout};

/// All paths here start from the top of the project, also in a nested repository.
pub struct ScannedRepository {
    folder: Vec<u8>,
    git: Git,
    layout: Option<RepositoryLayout>,
    /// The stamp of the files that `layout` came from.
    settings: Stamp,
    /// The stamp of the files that `tracked` and `state` came from.
    index_and_head: Stamp,
    /// The stamp of the ignore rules that are not in the work tree.
    pub rules: Stamp,
    /// These are sorted.
    pub tracked: Vec<Vec<u8>>,
    /// This is `None` if git cannot compare the index with HEAD.
    pub state: Option<RepositoryState>,
    pub ignores: Ignores,
    copies: Copies,
}

impl ScannedRepository {
    pub fn new(folder: Vec<u8>, git: Git) -> Self {
        Self {
            ignores: Ignores { git: git.clone(), folder: folder.clone(), old: HashMap::new(), new: HashMap::new() },
            folder,
            git,
            layout: None,
            settings: UNSETTLED,
            index_and_head: UNSETTLED,
            rules: UNSETTLED,
            tracked: Vec::new(),
            state: None,
            copies: Copies::default(),
        }
    }

    /// Call this at the start of each scan.
    pub fn refresh(&mut self, coverage: &Coverage, began: Began) -> Result<(), GitError> {
        let layout = match self.layout.take() {
            Some(layout) if stamp::matches(self.settings, began.stamp_files(&layout.settings)) => layout,
            _ => {
                let layout = self.git.layout()?;
                self.settings = began.stamp_files(&layout.settings);
                layout
            }
        };
        let index = began.stamp_files(&[&layout.index]);
        let index_and_head = stamp::combine(&[self.settings, index, began.stamp_files(&layout.head_files())]);
        if !stamp::matches(self.index_and_head, index_and_head) || self.state.is_none() {
            self.read_index(coverage)?;
            self.index_and_head = index_and_head;
        }
        self.rules = stamp::combine(&[self.settings, began.stamp_files(&layout.excludes)]);
        self.ignores.old = mem::take(&mut self.ignores.new);
        self.layout = Some(layout);
        Ok(())
    }

    fn read_index(&mut self, coverage: &Coverage) -> Result<(), GitError> {
        let git = &self.git;
        let (tracked, state) = thread::scope(|scope| {
            let tracked = scope.spawn(|| git.tracked());
            let state = git.head().and_then(|head| {
                let mut staged = staged::differences(git, head.as_ref())?;
                staged.retain(|path, _| coverage.covers(&join(&self.folder, path)));
                Ok(RepositoryState { folder: self.folder.clone(), head, staged })
            });
            (tracked.join().unwrap_or_else(|cause| panic::resume_unwind(cause)), state)
        });
        self.tracked = tracked?.iter().map(|path| join(&self.folder, path)).collect();
        // A repository that has lost objects is a good reason to have a checkpoint of the files.
        self.state = match state {
            Err(error) if error.is_timeout() => return Err(error),
            state => state.ok(),
        };
        Ok(())
    }

    pub fn copy_staged(&mut self, intake: &mut Intake, largest: u64) -> Result<(), CheckpointError> {
        let Some(state) = &mut self.state else { return Ok(()) };
        match self.copies.fill_in(&mut state.staged, &self.git, intake, largest) {
            // git cannot read its own blobs. The entries are recorded all the same, and the next checkpoint tries again.
            Err(CheckpointError::Git(GitError::Failed(_))) => {
                state.forget_copies();
                Ok(())
            }
            result => result,
        }
    }

    pub fn objects(&self) -> Option<PathBuf> {
        self.layout.as_ref().map(|layout| layout.objects.clone())
    }

    /// The ignore rules that are not in the work tree, as the text of one file.
    pub fn excludes(&self) -> Vec<u8> {
        let mut text = Vec::new();
        for path in self.layout.iter().flat_map(|layout| &layout.excludes) {
            text.extend(fs::read(path).unwrap_or_default());
            text.push(b'\n');
        }
        text
    }
}

/// An untracked path, with a stamp of all that decides whether it is ignored.
pub struct IgnoreQuestion {
    pub path: Vec<u8>,
    pub rules: Stamp,
}

#[derive(Clone, Copy)]
struct IgnoreAnswer {
    rules: Stamp,
    ignored: bool,
}

/// Which untracked paths are ignored.
pub struct Ignores {
    git: Git,
    folder: Vec<u8>,
    /// The answers of the last scan.
    old: HashMap<Vec<u8>, IgnoreAnswer>,
    /// The answers of this scan.
    new: HashMap<Vec<u8>, IgnoreAnswer>,
}

impl Ignores {
    /// Says for each of `questions` whether the path is ignored.
    pub fn answer(&mut self, questions: &[IgnoreQuestion]) -> Result<Vec<bool>, GitError> {
        let prefix = if self.folder.is_empty() { 0 } else { self.folder.len() + 1 };
        let remembered = |question: &IgnoreQuestion| {
            self.old.get(&question.path).filter(|answer| stamp::matches(answer.rules, question.rules))
        };
        let open = questions.iter().filter(|question| remembered(question).is_none());
        let open: Vec<_> = open.map(|question| &question.path[prefix..]).collect();
        let matched = self.git.matching_ignore_rules(&open)?;

        let mut answers = Vec::new();
        for question in questions {
            let ignored = match remembered(question) {
                Some(answer) => answer.ignored,
                None => matched.contains(question.path[prefix..].as_bstr()),
            };
            self.new.insert(question.path.clone(), IgnoreAnswer { rules: question.rules, ignored });
            answers.push(ignored);
        }
        Ok(answers)
    }
}
