//! A workspace is a private copy of a project at one commit, with a git folder of its own and the user's ignored files.
//! Nothing that is done in it reaches the user's files. [`landing`] takes checked work to the user's branch.
//!
//! ```text
//! workspaces/XXXXXX/   in the data folder; it is locked for as long as it is in use
//!   files/             the copy
//!   index              the index through which the user's own repository sees the copy
//!   outside/N          a link to each of the user's checkouts, which stays valid where the copy covers them
//!   layers/N/          the overlay of each ignored folder
//! ```

pub mod check;
mod error;
mod git_folder;
mod ignored;
pub mod landing;
pub mod mount;
mod python;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use bstr::ByteSlice;

pub use self::error::WorkspaceError;
use self::git_folder::CopiedRepository;
use self::ignored::IgnoredFolder;
use self::mount::{Holder, MountPlan, Namespace, NotMounted};
use crate::config::paths::Paths;
use crate::git::{self, Git, ObjectId};
use crate::os::Environment;
use crate::os::folders::{self, make_private};
use crate::os::lock::FileLock;

const FOLDER: &str = "workspaces";

pub struct Workspace {
    /// The tops of the user's checkouts that the copy stands for.
    checkouts: Vec<PathBuf>,
    /// The user's variables.
    environment: Environment,
    /// With this, the copy is mounted at each checkout's own path. Without it, it is a plain folder.
    namespace: Option<Namespace>,
    _holder: Holder,
    folder: WorkspaceFolder,
}

/// Dropping this removes the folder.
struct WorkspaceFolder {
    path: PathBuf,
    _lock: FileLock,
}

impl Workspace {
    /// `checkouts` are the tops of work trees of one repository. Each ignored file comes from the first that has it.
    pub fn create(
        paths: &Paths,
        environment: &Environment,
        checkouts: Vec<PathBuf>,
        commit: &ObjectId,
    ) -> Result<Self, WorkspaceError> {
        let folder = WorkspaceFolder::create(&paths.data.join(FOLDER))?;
        let files = folder.path.join("files");
        let links = folder.path.join("outside");
        fs::create_dir(&links)?;
        for (number, checkout) in checkouts.iter().enumerate() {
            symlink(checkout, links.join(number.to_string()))?;
        }
        let git = Git::new(environment);
        let repository = CopiedRepository {
            users: git.at(&checkouts[0]),
            files: files.clone(),
            links: &links,
            checkouts: &checkouts,
        };
        repository.fill(commit, &folder.path.join("index"))?;
        let ignored_folders = ignored::bring_files(&git, &checkouts, &files)?;

        let plan = MountPlan::prepare(&folder.path, &checkouts, &ignored_folders)?;
        let (holder, namespace) = match Holder::with_mounts(&plan) {
            Ok((holder, namespace)) => (holder, Some(namespace)),
            Err(_) => {
                let holder = Holder::without_mounts(&folder.path)?;
                ignored::copy_folders(&ignored_folders, &checkouts, &files)?;
                (holder, None)
            }
        };
        Ok(Self { checkouts, environment: environment.clone(), namespace, _holder: holder, folder })
    }

    fn files(&self) -> PathBuf {
        self.folder.path.join("files")
    }

    /// A command that runs in the workspace. `folder` is a path from the top of the project.
    pub fn command(&self, folder: &Path, program: &str, args: &[String]) -> Command {
        if let Some(namespace) = &self.namespace {
            let environment = self.environment.at(&self.checkouts[0].join(folder).components().collect::<PathBuf>());
            let mut command = namespace.command(&environment, program);
            command.args(args);
            return command;
        }
        let environment = self.environment_of_plain_copy(folder, program);
        let mut command = environment.command(self.in_plain_copy(program.as_ref()));
        command.args(args.iter().map(|arg| self.in_plain_copy(arg.as_ref())));
        command
    }

    /// Each variable that names a place in the user's checkout, as `PATH` may, names that place in the copy instead.
    fn environment_of_plain_copy(&self, folder: &Path, program: &str) -> Environment {
        let mut environment = self.environment.at(&self.files().join(folder).components().collect::<PathBuf>());
        let mut variables: Vec<_> = env::vars_os().map(|(name, value)| (name, Some(value))).collect();
        variables.extend(self.environment.env.clone());
        let imports = python::import_path(&self.environment, &self.checkouts, folder, program);
        variables.extend(imports.map(|path| ("PYTHONPATH".into(), Some(path))));
        for (name, value) in variables {
            environment.env.push((name, value.map(|value| self.in_plain_copy(&value))));
        }
        environment.env.push(("PWD".into(), Some(environment.folder.clone().into())));
        environment
    }

    fn in_plain_copy(&self, text: &OsStr) -> OsString {
        OsString::from_vec(retarget(text.as_bytes(), &self.checkouts, &self.files()))
    }
}

/// Puts `files` in the place of each checkout's path in a text.
fn retarget(text: &[u8], checkouts: &[PathBuf], files: &Path) -> Vec<u8> {
    checkouts.iter().fold(text.to_vec(), |text, checkout| with_folder_replaced(&text, checkout, files))
}

/// A longer path, such as `/work/app-tools` or `/old/work/app` for `/work/app`, is left as it is.
fn with_folder_replaced(text: &[u8], old: &Path, new: &Path) -> Vec<u8> {
    let is_of_a_name = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"-_.".contains(byte);
    let mut pieces = text.split_str(git::bytes_of(old));
    let mut replaced = pieces.next().unwrap_or_default().to_vec();
    for rest in pieces {
        let is_whole_path = !replaced.last().is_some_and(is_of_a_name) && !rest.first().is_some_and(is_of_a_name);
        replaced.extend(git::bytes_of(if is_whole_path { new } else { old }).as_bytes());
        replaced.extend(rest);
    }
    replaced
}

impl WorkspaceFolder {
    fn create(parent: &Path) -> io::Result<Self> {
        make_private(parent)?;
        // A folder that is not locked yet must not be taken for an abandoned one.
        let _parent_lock = FileLock::on(File::open(parent)?)?;
        let path = tempfile::Builder::new().prefix("").tempdir_in(parent.canonicalize()?)?.keep();
        Ok(Self { _lock: FileLock::on(File::open(&path)?)?, path })
    }
}

impl Drop for WorkspaceFolder {
    fn drop(&mut self) {
        // What cannot be removed now is tried again at the next start.
        let _ = folders::remove_all(&self.path);
    }
}

/// Tries the mounts that a workspace needs, in the folder where it would be. Returns why it would be a plain copy.
pub fn try_mounting(paths: &Paths) -> Result<(), NotMounted> {
    let folder = WorkspaceFolder::create(&paths.data.join(FOLDER))?;
    let checkout = folder.path.join("checkout");
    for below in ["checkout/ignored", "files/ignored", "outside"] {
        fs::create_dir_all(folder.path.join(below))?;
    }
    let ignored = IgnoredFolder { users: checkout.join("ignored"), path: "ignored".into() };
    Holder::with_mounts(&MountPlan::prepare(&folder.path, &[checkout], &[ignored])?)?;
    Ok(())
}

/// Puts right what a killed pi-suite has left: it finishes or takes back its landings, and removes its workspaces.
/// Returns what went wrong.
pub fn recover(paths: &Paths) -> Vec<WorkspaceError> {
    // A workspace that resists is only disk space, and is tried again next time.
    let _ = remove_abandoned(&paths.data.join(FOLDER));
    landing::settle_all(paths)
}

fn remove_abandoned(parent: &Path) -> io::Result<()> {
    let mut abandoned = Vec::new();
    {
        let _parent_lock = FileLock::on(File::open(parent)?)?;
        for entry in fs::read_dir(parent)? {
            let path = entry?.path();
            if let Ok(Some(lock)) = File::open(&path).and_then(|folder| FileLock::try_on(&folder)) {
                abandoned.push(WorkspaceFolder { path, _lock: lock });
            }
        }
    }
    drop(abandoned);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_path_of_the_folder_is_replaced() {
        let text = b"#!/w/app/.venv/bin/python\ncd /w/app; '/w/app' /w/app-tools/src:/old/w/app:/w/app";
        let replaced = with_folder_replaced(text, Path::new("/w/app"), Path::new("/copy"));
        assert_eq!(replaced.as_bstr(), "#!/copy/.venv/bin/python\ncd /copy; '/copy' /w/app-tools/src:/old/w/app:/copy");
    }
}
