//! The folder and the variables with which pi, git and commands are started.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::process;

#[derive(Clone)]
pub struct Environment {
    pub folder: PathBuf,
    /// These variables are set or, with `None`, removed.
    pub env: Vec<(OsString, Option<OsString>)>,
}

impl Environment {
    /// pi-suite's own folder and variables.
    pub fn here() -> io::Result<Self> {
        Ok(Self { folder: std::env::current_dir()?, env: Vec::new() })
    }

    /// The same variables in another folder.
    pub fn at(&self, folder: &Path) -> Self {
        Self { folder: folder.to_owned(), env: self.env.clone() }
    }

    /// The value that a program which is started here finds in a variable.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        match self.env.iter().rfind(|(set, _)| set == name) {
            Some((_, value)) => value.clone(),
            None => std::env::var_os(name),
        }
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        self.apply_to(&mut command);
        command
    }

    pub fn apply_to(&self, command: &mut Command) {
        command.current_dir(&self.folder);
        process::set_env(command, self.env.iter().map(|(name, value)| (name.as_os_str(), value.as_deref())));
    }
}
