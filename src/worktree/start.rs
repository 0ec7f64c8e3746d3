//! Makes a worktree ready for an agent: the checkout, the included files, the plan, and the set-up command.

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use jiff::Timestamp;

use super::error::path_lines;
use super::{Repository, Worktree, WorktreeError, unwritable};
use crate::config::setup::SetupCommand;
use crate::config::worktree::{self, Record};
use crate::git::{self, Git, GitError, ObjectId, WorkTree};
use crate::os::file_clock;
use crate::os::folders::make_private;
use crate::os::lock::FileLock;
use crate::os::timed::{ProgramInput, Supervision, TimedProgram};
use crate::pi::trust;

const SETUP_LIMIT: Duration = Duration::from_hours(1);

pub struct Start<'a> {
    pub name: &'a str,
    /// These go along, committed or not. A relative path starts at the user's folder.
    pub files: &'a [PathBuf],
    /// A set-up command that the user has agreed to for this start only.
    pub agreed: Option<&'a SetupCommand>,
    /// The set-up command prints here, or else to our stderr.
    pub setup_output: Option<&'a File>,
}

pub struct Started {
    pub worktree: Worktree,
    /// The agent starts here.
    pub folder: PathBuf,
    /// What the user should know, such as what did not come along.
    pub notes: Vec<String>,
}

impl Repository {
    /// Returns the set-up command that a start would run, if the user has yet to agree to it.
    pub fn setup_to_agree_to(&self, name: &str) -> Result<Option<SetupCommand>, WorktreeError> {
        if self.look_up(name)?.is_some_and(|found| found.record.prepared_at.is_some() && found.has_folder()) {
            return Ok(None);
        }
        Ok(SetupCommand::of_project(&self.top)?.filter(|command| !command.subject.is_trusted(&self.paths)))
    }

    /// Makes the worktree, or reuses ours of that name.
    pub fn start(&mut self, start: &Start) -> Result<Started, WorktreeError> {
        if self.store.starts_with(&self.top) {
            return Err(WorktreeError::StoreInCheckout(worktree::root(&self.paths)));
        }
        // A worktree holds copies of files that the user's own folder may keep from other users.
        let root = worktree::root(&self.paths);
        make_private(&root).map_err(|error| unwritable(&root, &error))?;
        let lock = self.lock_worktree(start.name)?;
        // Agents name their folder with no link in its path.
        self.store = self.store.canonicalize().map_err(|error| unwritable(&self.store, &error))?;
        let mut notes = Vec::new();
        let mut worktree = match self.look_up(start.name)? {
            Some(found) if found.has_folder() && self.owns_folder_of(&found)? => found,
            Some(found) if found.has_folder() => return Err(WorktreeError::ForeignFolder(found.folder)),
            Some(found) if self.git().tip_of(start.name)?.is_some() => self.restore(found)?,
            _ => self.create(start.name, &mut notes)?,
        };
        if worktree.record.copied_at.is_none() {
            self.copy_included(&mut worktree, &mut notes)?;
            worktree.save()?;
        }
        for file in start.files {
            notes.extend(self.bring(file, &mut worktree)?);
        }
        if worktree.record.prepared_at.is_none() {
            self.run_setup(&worktree, start, &lock)?;
            worktree.record.prepared_at = Some(self.file_time()?);
            worktree.save()?;
        }
        let folder = self.same_folder_in(&worktree);
        fs::create_dir_all(&folder).map_err(|error| unwritable(&folder, &error))?;
        notes.extend(self.note_on_missing_pi_files(&folder)?);
        Ok(Started { worktree, folder, notes })
    }

    /// The time that a file gets which is written in a worktree now.
    pub(super) fn file_time(&self) -> Result<Timestamp, WorktreeError> {
        file_clock::time_in(&self.store).map_err(|error| unwritable(&self.store, &error))
    }

    fn owns_folder_of(&self, worktree: &Worktree) -> Result<bool, WorktreeError> {
        match self.git_in(&worktree.folder).locate_shared() {
            Ok(Some(found)) => Ok(found.top == worktree.folder && found.git_folder == self.git_folder),
            Ok(None) | Err(GitError::NotARepository) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    fn create(&self, name: &str, notes: &mut Vec<String>) -> Result<Worktree, WorktreeError> {
        let start = self.git_in(&self.top).head()?.ok_or(WorktreeError::NoCommit)?;
        let base = self.git_in(&self.top).branch()?.ok_or(WorktreeError::NoBranch)?;
        let folder = self.store.join(name);
        if folder.symlink_metadata().is_ok() {
            return Err(WorktreeError::ForeignFolder(folder));
        }
        if self.git().tip_of(name)?.is_some() {
            return Err(WorktreeError::ForeignBranch(name.to_owned()));
        }
        let record = Record::new(self.top.clone(), base, start);
        let worktree = Worktree { name: name.to_owned(), folder, record };
        // The record comes first, so that whatever a kill leaves behind is known to be ours.
        worktree.save()?;
        let (added, checkout) = thread::scope(|scope| {
            let checkout = scope.spawn(|| Git::new(&self.here).work_tree());
            (self.add(&worktree, Some(&worktree.record.start)), checkout.join())
        });
        // When a filter fails, git removes the folder and leaves the branch. After a failed hook it leaves both.
        if added.is_err() && !worktree.has_folder() {
            if self.git().tip_of(name)?.as_ref() == Some(&worktree.record.start) {
                self.git().delete_branch(name)?;
            }
            let _ = fs::remove_file(Record::file_of(&worktree.folder));
        }
        added?;
        if matches!(checkout, Ok(Ok(WorkTree::Changed))) {
            notes.push("Your uncommitted changes stay in your checkout, and do not come along.".to_owned());
        }
        Ok(worktree)
    }

    /// Checks the branch out again, after its folder has been deleted by hand.
    fn restore(&self, mut worktree: Worktree) -> Result<Worktree, WorktreeError> {
        let Record { checkout, base, start, squash, next_squash, made_at, .. } = worktree.record;
        worktree.record = Record { squash, next_squash, made_at, ..Record::new(checkout, base, start) };
        worktree.save()?;
        self.add(&worktree, None)?;
        Ok(worktree)
    }

    /// With `start`, the branch is first made at that commit.
    fn add(&self, worktree: &Worktree, start: Option<&ObjectId>) -> Result<(), WorktreeError> {
        let _lock = self.lock_repository()?;
        self.keep_loose_commits(worktree, false)?;
        self.forget_deleted_folder(worktree)?;
        Ok(self.git_in(&self.top).add_worktree(&worktree.folder, &worktree.name, start)?)
    }

    /// git goes on listing a worktree whose folder is gone. `git worktree prune` would also drop the user's own.
    pub(super) fn forget_deleted_folder(&self, worktree: &Worktree) -> Result<(), GitError> {
        if worktree.has_folder() {
            return Ok(());
        }
        match self.git().remove_worktree(&worktree.folder) {
            // git does not list it.
            Err(GitError::Failed(_)) => Ok(()),
            forgotten => forgotten,
        }
    }

    fn run_setup(&self, worktree: &Worktree, start: &Start, lock: &FileLock) -> Result<(), WorktreeError> {
        let Some(setup) = SetupCommand::of_project(&self.top)? else { return Ok(()) };
        if start.agreed != Some(&setup) && !setup.subject.is_trusted(&self.paths) {
            return Err(WorktreeError::SetupNeedsConsent(setup.consent_text()));
        }
        let mut shell = self.here.at(&worktree.folder).command("sh");
        shell.args(["-c", &setup.line]);
        let run = || {
            let output = match start.setup_output {
                Some(file) => file.try_clone()?.into(),
                None => io::stderr().as_fd().try_clone_to_owned()?,
            };
            let mut program = TimedProgram::new(shell, SETUP_LIMIT);
            program.supervision = Supervision::KeeperAndTerminal;
            program.prints_to = Some(output);
            // The lock's file is empty. As the command's input it stays locked after a kill, until the keeper has ended
            // the command, so the next start cannot run a second one beside it.
            program.input = ProgramInput::File(lock.file().try_clone()?);
            program.run()
        };
        let what_happened = match run() {
            Ok(output) if output.ending.is_success() => return Ok(()),
            Ok(output) => output.ending.to_string(),
            Err(unfinished) => unfinished.to_string(),
        };
        Err(WorktreeError::SetupFailed { name: worktree.name.clone(), what_happened })
    }

    /// Names the extensions, skills and settings of the project that are not in git, and so not in the worktree.
    fn note_on_missing_pi_files(&self, folder: &Path) -> Result<Option<String>, WorktreeError> {
        let resources = trust::project_resources(&self.here.folder, &self.top);
        if resources.is_empty() {
            return Ok(None);
        }
        let mut missing = Vec::from_iter(Git::new(&self.here).untracked_in(&resources)?.iter().map(git::path_of));
        missing.retain(|path| !folder.join(path).exists());
        if missing.is_empty() {
            return Ok(None);
        }
        let advice = "Commit them, or name ignored ones in .worktreeinclude";
        Ok(Some(format!("pi runs without these files of the project. {advice}:\n{}", path_lines(&missing))))
    }
}
