//! Finds a pi that is new enough, and installs a private pi and Node when there is none.

mod fetch;
mod problem;
mod search;

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use fetch::{FetchError, InstallError};
pub use problem::{NotOnPath, ProgramError};
pub use search::Search;
use semver::Version;

use crate::config::paths::Paths;

/// The oldest pi that the bridge works with.
pub const OLDEST_PI: Version = Version::new(1, 3, 0);
/// The pi that is installed for a user who has none.
pub const PRIVATE_PI: Version = Version::new(1, 11, 0);
/// The oldest Node that pi runs on.
pub const OLDEST_NODE: Version = Version::new(22, 19, 0);

const PACKAGE: &str = "@earendil-works/pi-coding-agent";

/// A pi that can be started.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Pi {
    /// Node, or pi itself when it is a shim or a compiled binary.
    pub program: PathBuf,
    /// What goes before pi's own arguments: its script, when `program` is Node.
    pub leading_args: Vec<OsString>,
    pub version: Version,
}

impl Pi {
    /// A command that starts pi, ready for pi's own arguments.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.leading_args);
        command
    }

    /// Naming Node outright keeps a private one out of the PATH that pi hands to the user's tools.
    fn on_node(node: PathBuf, script: PathBuf, version: Version) -> Self {
        Self { program: node, leading_args: vec![script.into()], version }
    }
}

/// Why there is no pi to start.
#[derive(Debug, thiserror::Error)]
pub enum Missing {
    #[error("{0}")]
    Parts(Box<Parts>),
    #[error("PI_SUITE_PI names {}, which {problem}. Correct the variable or unset it.", path.display())]
    Named { path: PathBuf, problem: ProgramError },
    #[error("The `pi` on PATH starts pi-suite, so it can't serve as pi.")]
    Circular,
}

impl Missing {
    /// Whether [`install`] can help, and so whether to offer it.
    pub fn installable(&self) -> bool {
        matches!(self, Self::Parts(parts) if parts.has_tools)
    }
}

/// What an install has to fetch.
#[derive(Debug)]
pub struct Parts {
    /// What is wrong with pi, if anything.
    pub pi: Option<NotOnPath>,
    /// What is wrong with Node, if anything.
    pub node: Option<NotOnPath>,
    version: Version,
    folder: PathBuf,
    has_tools: bool,
}

impl Parts {
    /// Says what the user can do about it.
    pub fn remedy(&self) -> String {
        let mut wanted = Vec::new();
        if self.pi.is_some() {
            wanted.push(format!("pi {}", self.version));
        }
        if self.node.is_some() {
            wanted.push(format!("Node {}", OLDEST_NODE.major));
        }
        let wanted = wanted.join(" and ");
        if self.has_tools {
            let folder = self.folder.display();
            format!("`pi-suite setup` downloads {wanted} into {folder}, and changes nothing outside that folder.")
        } else {
            format!(
                "There is no npm on PATH to fetch {wanted} with. Install Node {OLDEST_NODE} or newer with its npm \
                 (https://nodejs.org/en/download), then run `pi-suite setup`."
            )
        }
    }
}

impl fmt::Display for Parts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(problem) = &self.pi {
            writeln!(f, "pi {OLDEST_PI} or newer is needed, and {problem}.")?;
        }
        if let Some(problem) = &self.node {
            writeln!(f, "pi needs Node {OLDEST_NODE} or newer, and {problem}.")?;
        }
        f.write_str(&self.remedy())
    }
}

/// The user's pi if it is new enough, else the private one. Downloads nothing.
pub fn find(paths: &Paths) -> Result<Pi, Missing> {
    Search::of_user().find(paths)
}

/// Installs whichever of Node and pi is missing. `progress` gets one line at a time.
pub fn install(paths: &Paths, progress: &mut dyn FnMut(&str)) -> Result<Pi, InstallError> {
    Search::of_user().install(paths, progress)
}

fn private_node(paths: &Paths) -> PathBuf {
    paths.data.join("node")
}

fn private_pi(paths: &Paths, version: &Version) -> PathBuf {
    paths.data.join(format!("pi-{version}"))
}

fn node_in(prefix: &Path) -> PathBuf {
    prefix.join("bin/node")
}
