//! A workspace is a private copy of a project at one commit, with a git folder of its own and the user's ignored files.
//! Nothing that is done in it reaches the user's files. [`landing`] takes checked work to the user's branch, and
//! [`uncommitted`] into their files.
//!
//! ```text
//! workspaces/NAME/     in the data folder; it is locked for as long as it is in use
//!   root/PROJECT/      the copy, below the same folders as the project
//!   files              a link to the copy
//!   index              the index through which the user's own repository sees the copy
//!   agents-git/        the copy's git folder as the agent left it, while a check or a hook gets a fresh one
//!   outside/N          a link to each of the user's checkouts, which stays valid where the copy covers them
//!   layers/N/          the overlay of each large ignored folder
//! ```

mod capture;
pub mod check;
mod error;
mod folder;
pub mod hooks;
mod ignored;
pub mod landing;
pub mod mount;
mod plain;
mod python;
mod repository;
pub mod test_results;
pub mod uncommitted;

use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use self::capture::{Capture, Withheld};
pub use self::error::WorkspaceError;
use self::folder::WorkspaceFolder;
use self::ignored::{Brought, IgnoredFolder};
use self::mount::{Holder, MountPlan, Namespace, NotMounted};
use self::repository::CopiedRepository;
use crate::config::paths::Paths;
use crate::git::{Git, ObjectId, REPOSITORY_VARIABLES};
use crate::os::{Environment, process};

/// What a workspace is a copy of.
#[derive(Clone)]
pub struct Original {
    pub paths: Paths,
    /// The user's variables.
    pub environment: Environment,
    /// The tops of work trees of one repository. Each ignored file comes from the first that has it.
    pub checkouts: Vec<PathBuf>,
    /// The branch that the copy's git folder is on.
    pub branch: Option<String>,
    /// These untracked paths come along as if they were ignored.
    pub also_brought: Vec<PathBuf>,
    /// The folders in which pi and pi-suite keep their own files. They are never copied or covered.
    pub own_folders: Vec<PathBuf>,
    /// The copy's git folder sends no push anywhere.
    pub refuses_pushes: bool,
}

impl Original {
    pub fn new(paths: &Paths, environment: &Environment, checkouts: Vec<PathBuf>) -> Self {
        Self {
            paths: paths.clone(),
            environment: environment.clone(),
            checkouts,
            branch: None,
            also_brought: Vec::new(),
            own_folders: [&paths.data, &paths.state, &paths.cache].map(PathBuf::clone).into(),
            refuses_pushes: false,
        }
    }

    fn has_in_checkout(&self, path: &Path) -> bool {
        self.checkouts.iter().any(|checkout| path.starts_with(checkout))
    }
}

pub struct Workspace {
    original: Original,
    repository: CopiedRepository,
    brought: Brought,
    /// The tree of the last capture, unless something has been checked out since.
    captured: Option<ObjectId>,
    /// With this, the copy is mounted at each checkout's own path. Without it, it is a plain folder.
    namespace: Option<Namespace>,
    /// A plain copy gets these variables.
    plain_variables: plain::Variables,
    _holder: Holder,
    folder: WorkspaceFolder,
}

impl Workspace {
    /// With the `name` of an earlier workspace, a plain copy has that one's path again.
    pub fn create(original: Original, commit: &ObjectId, name: Option<&str>) -> Result<Self, WorkspaceError> {
        let folder = WorkspaceFolder::create(&original.paths, name)?;
        let files = folder.lay_out(&original.checkouts)?;
        let git = Git::new(&original.environment).without_hooks();
        let repository = CopiedRepository::fill(&original, &folder, git.at(&original.checkouts[0]), &files, commit)?;
        let mut brought = Brought::bring(&git, &original, &files)?;

        let (holder, namespace) = match Self::mount(&original, &folder, &brought) {
            Ok((holder, namespace)) => (holder, Some(namespace)),
            Err(_) => {
                let holder = Holder::without_mounts(folder.path())?;
                brought.finish_plain_copy(&original, &files)?;
                plain::link_neighbours(&original.checkouts[0], &files);
                (holder, None)
            }
        };
        let plain_variables = plain::Variables::default();
        Ok(Self { original, repository, brought, captured: None, namespace, plain_variables, _holder: holder, folder })
    }

    fn mount(
        original: &Original,
        folder: &WorkspaceFolder,
        brought: &Brought,
    ) -> Result<(Holder, Namespace), NotMounted> {
        if let Some(inside) = original.own_folders.iter().find(|own| original.has_in_checkout(own)) {
            return Err(NotMounted::OwnFolderInside(inside.clone()));
        }
        Holder::with_mounts(&MountPlan::prepare(folder.path(), &original.checkouts, brought.large_folders())?)
    }

    pub fn name(&self) -> String {
        self.folder.path().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The top of the copy. Seen from here, an ignored folder that is an overlay is empty.
    fn files(&self) -> &Path {
        self.repository.files()
    }

    /// A path by which this process sees a file of the copy as the workspace's own programs do.
    fn visible(&self, path: &Path) -> PathBuf {
        let file = self.files().join(path);
        self.namespace.as_ref().map_or_else(|| file.clone(), |namespace| namespace.view_of(&file))
    }

    /// The path by which the workspace's own programs know this path from the top of the project.
    pub fn path_inside(&self, path: &Path) -> PathBuf {
        let top = if self.namespace.is_some() { &self.original.checkouts[0] } else { self.files() };
        top.join(path).components().collect()
    }

    /// The user's checkouts.
    pub fn checkouts(&self) -> &[PathBuf] {
        &self.original.checkouts
    }

    /// Every path by which the workspace's own programs can reach the copy.
    pub fn tops(&self) -> Vec<PathBuf> {
        let covered = self.checkouts().iter().filter(|_| self.namespace.is_some());
        covered.cloned().chain([self.files().to_owned()]).collect()
    }

    /// A command that runs in the workspace. `folder` is a path from the top of the project. `launcher` has the words
    /// of a sandbox, if there is one.
    pub fn command(
        &self,
        launcher: &[String],
        folder: &Path,
        program: impl AsRef<OsStr>,
        args: &[String],
    ) -> io::Result<Command> {
        // The project's folder may have no committed file, or the agent may have removed it.
        fs::create_dir_all(self.files().join(folder))?;
        let mut command = match &self.namespace {
            Some(namespace) => {
                let environment = self.original.environment.at(&self.path_inside(folder));
                namespace.command(&environment, &process::behind(launcher, Command::new(program).args(args)))
            }
            None => {
                let plain = self.plain_variables.command(&self.original, self.files(), folder, program.as_ref(), args);
                process::behind(launcher, &plain)
            }
        };
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        Ok(command)
    }

    /// Whether the copy has something at this path from the top of the project.
    pub fn has(&self, path: &Path) -> bool {
        self.visible(path).exists()
    }

    /// Returns the bytes of a plain file that the user's ignored files have not brought. No link is followed.
    pub fn read_file(&self, path: &Path) -> Option<Vec<u8>> {
        let file = self.files().join(path);
        let is_plain = has_folders_above(self.files(), path) && file.symlink_metadata().ok()?.is_file();
        (is_plain && !self.brought.covers(path)).then(|| fs::read(file).ok())?
    }

    /// Gives a file these bytes, or removes it. No link is followed, and an ignored file is left as it is.
    pub fn put_file(&self, path: &Path, bytes: Option<&[u8]>) -> io::Result<()> {
        if !has_folders_above(self.files(), path) || self.brought.covers(path) {
            return Ok(());
        }
        let file = self.files().join(path);
        match file.symlink_metadata() {
            Ok(found) if found.is_dir() => return Ok(()),
            Ok(found) if found.is_file() && found.nlink() == 1 && bytes.is_some() => {}
            Ok(_) => fs::remove_file(&file)?,
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        match bytes {
            Some(bytes) if fs::read(&file).ok().as_deref() != Some(bytes) => {
                fs::create_dir_all(file.with_file_name(""))?;
                fs::write(file, bytes)
            }
            _ => Ok(()),
        }
    }

    /// Gives the copy exactly the files of a tree or a commit. It must have been captured since it last changed.
    pub fn check_out(&mut self, tree: &ObjectId) -> Result<(), WorkspaceError> {
        self.captured = None;
        self.repository.check_out(&self.original, &self.folder, tree)
    }

    /// The same for a tree that differs only in these files, which may have changed within the last second.
    pub fn check_out_variant(&mut self, tree: &ObjectId, files: &[PathBuf]) -> Result<(), WorkspaceError> {
        self.check_out(tree)?;
        for path in files.iter().filter(|path| has_folders_above(self.files(), path)) {
            python::forget_compiled(&self.files().join(path));
        }
        Ok(())
    }

    /// Whether the files were exactly this tree when they were last looked at.
    pub fn holds(&self, tree: &ObjectId) -> bool {
        self.captured.as_ref() == Some(tree)
    }

    /// Gives the copy a new git folder that is on this commit, with the captured files in its index.
    pub fn renew_git_folder(&self, commit: &ObjectId) -> Result<(), WorkspaceError> {
        folder::remove(&self.folder.agents_git())?;
        self.repository.write_git_folder(commit)
    }

    /// The same, but the agent's own git folder is kept for [`Self::give_git_folder_back`].
    pub fn swap_git_folder(&self, commit: &ObjectId) -> Result<(), WorkspaceError> {
        let (present, kept) = (self.files().join(".git"), self.folder.agents_git());
        if kept.symlink_metadata().is_err() && present.symlink_metadata().is_ok() {
            fs::rename(present, kept)?;
        }
        self.repository.write_git_folder(commit)
    }

    pub fn give_git_folder_back(&self) -> io::Result<()> {
        let (present, kept) = (self.files().join(".git"), self.folder.agents_git());
        if kept.symlink_metadata().is_ok() {
            folder::remove(&present)?;
            fs::rename(kept, present)?;
        }
        Ok(())
    }

    /// The ignored folders of the user's that have been emptied here, as `git clean -fdx` does.
    fn lost_folders(&self) -> impl Iterator<Item = &IgnoredFolder> {
        let is_filled = |folder: &Path| fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some());
        self.brought.folders().filter(move |folder| is_filled(&folder.users) && !is_filled(&self.visible(&folder.path)))
    }

    pub fn has_lost_a_folder(&self) -> bool {
        self.lost_folders().next().is_some()
    }

    /// Copies those folders in again, even into an overlay.
    pub fn restore_lost_folders(&self) -> io::Result<()> {
        let (checkouts, files) = (&self.original.checkouts, self.files());
        for IgnoredFolder { users, path } in self.lost_folders() {
            if !has_folders_above(files, path) || files.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir())
            {
                continue;
            }
            ignored::copy_folder(users, &self.visible(path), checkouts, files)?;
            if self.namespace.is_none() {
                python::retarget_environment(&files.join(path), checkouts, files)?;
            }
        }
        Ok(())
    }

    /// The ignored files and folders that have been made or changed here. A folder's name ends with a slash.
    pub fn changed_ignored(&self) -> Result<Vec<String>, WorkspaceError> {
        self.brought.changed(self.repository.copy(), self.folder.path(), self.files())
    }
}

/// Whether nothing but plain folders stands on the way to `path`, as far as they exist.
fn has_folders_above(top: &Path, path: &Path) -> bool {
    let is_in_the_way = |above: &Path| top.join(above).symlink_metadata().is_ok_and(|found| !found.is_dir());
    !path.ancestors().skip(1).any(is_in_the_way)
}

/// Tries the mounts that a workspace needs, on the file system where it would be, and leaves nothing there. Returns why
/// it would be a plain copy.
pub fn try_mounting(paths: &Paths) -> Result<(), NotMounted> {
    let nearest = paths.data.ancestors().find(|above| above.is_dir()).unwrap_or(&paths.data);
    let scratch = tempfile::tempdir_in(nearest)?;
    let folder = WorkspaceFolder::create(&Paths { data: scratch.path().to_owned(), ..paths.clone() }, None)?;
    let checkout = folder.path().join("checkout");
    for below in ["checkout/ignored", "files/ignored", "outside"] {
        fs::create_dir_all(folder.path().join(below))?;
    }
    let ignored = IgnoredFolder { users: checkout.join("ignored"), path: "ignored".into() };
    Holder::with_mounts(&MountPlan::prepare(folder.path(), &[checkout], &[ignored])?)?;
    Ok(())
}

/// Puts right what a killed pi-suite has left: it finishes or takes back its landings, and removes its workspaces.
/// Returns what went wrong.
pub fn recover(paths: &Paths) -> Vec<WorkspaceError> {
    // A workspace that resists is only disk space, and is tried again next time.
    let _ = folder::remove_abandoned(paths);
    landing::settle_all(paths)
}
