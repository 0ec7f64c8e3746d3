//! A real work tree with checkpoints, for tests. Every take also checks that the user's `.git` is as it was.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tempfile::TempDir;

use super::{Checkpoints, Folders};
use crate::config::settings::CheckpointLimits;
use crate::diff::CheckpointId;
use crate::os::Environment;

pub const LIMITS: CheckpointLimits =
    CheckpointLimits { enabled: true, max_days: 14, max_megabytes: 2, max_file_megabytes: 1 };

/// The mode and the bytes of each path.
pub type Contents = BTreeMap<PathBuf, (u32, Vec<u8>)>;

/// Everything below `folder`, but for what is named `.git`.
pub fn contents(folder: &Path) -> Contents {
    let mut all = Contents::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != ".git") {
        let path = entry.path();
        let metadata = entry.metadata().unwrap();
        let bytes = match fs::read_link(&path) {
            Ok(target) => target.as_os_str().as_bytes().to_vec(),
            Err(_) if metadata.is_file() => fs::read(&path).unwrap(),
            Err(_) => Vec::new(),
        };
        if metadata.is_dir() {
            all.extend(contents(&path));
        }
        all.insert(path, (metadata.mode(), bytes));
    }
    all
}

pub fn mode(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// The work tree is `tree` in a temporary home folder, and the data folder is `data` beside it.
pub struct Project {
    pub home: TempDir,
    pub environment: Environment,
    pub store: Checkpoints,
}

fn folders_in(home: &Path) -> Folders {
    Folders { data: home.join("data"), home: home.to_owned(), left_out: Vec::new() }
}

impl Project {
    pub fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let env = ["HOME", "XDG_CONFIG_HOME", "GIT_CEILING_DIRECTORIES"];
        let env = env.map(|name| (name.into(), Some(home.path().into()))).into();
        let environment = Environment { folder: home.path().join("tree"), env };
        assert!(environment.at(home.path()).command("git").args(["init", "-q", "tree"]).status().unwrap().success());
        let store = Checkpoints::open(&environment, &folders_in(home.path()), LIMITS).unwrap().unwrap();
        Self { home, environment, store }
    }

    pub fn folders(&self) -> Folders {
        folders_in(self.home.path())
    }

    /// Opens the checkpoints as a new process in `folder` would.
    pub fn open(&self, folder: &str) -> Option<Checkpoints> {
        Checkpoints::open(&self.environment.at(&self.path(folder)), &self.folders(), LIMITS).unwrap()
    }

    /// Runs git with the words of `args`, and returns what it printed.
    pub fn git(&self, args: &str) -> String {
        let mut git = self.environment.command("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "maintenance.auto=false"]);
        let output = git.args(args.split(' ')).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.environment.folder.join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn contents(&self) -> Contents {
        contents(&self.environment.folder)
    }

    /// The contents of `.git` and the time at which each was modified.
    fn repository(&self) -> (Contents, Vec<SystemTime>) {
        let folder = self.path(".git");
        let contents = if folder.is_dir() { contents(&folder) } else { Contents::new() };
        let times = contents.keys().map(|path| path.symlink_metadata().unwrap().modified().unwrap()).collect();
        (contents, times)
    }

    /// Fails if `work` fails, or changes anything in `.git`.
    pub fn guarded<T, E: Debug>(&mut self, work: impl FnOnce(&mut Checkpoints) -> Result<T, E>) -> T {
        let before = self.repository();
        let result = work(&mut self.store).unwrap();
        assert!(before == self.repository(), "the user's .git was written");
        result
    }

    pub fn take(&mut self) -> CheckpointId {
        self.guarded(|store| store.take(&BTreeSet::new(), &mut |_, _| {}))
    }
}
