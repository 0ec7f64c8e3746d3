//! Decides which pi and which Node to run. This is on the start-up path, so it starts pi only as a last resort.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use semver::Version;
use serde::{Deserialize, Serialize};

use super::{
    Missing, NotOnPath, OLDEST_NODE, OLDEST_PI, PACKAGE, PRIVATE_PI, Parts, Pi, ProgramError, node_in, private_node,
    private_pi,
};
use crate::config::paths::Paths;
use crate::os::atomic::{self, Durability};
use crate::os::timed::{TimedProgram, Unfinished};

/// This variable is set for a program that is asked its version, so that a `pi` script which starts pi-suite can't loop.
const PROBING: &str = "PI_SUITE_PROBING";
const PROBE_LIMIT: Duration = Duration::from_secs(30);
const PROBE_BYTES: usize = 4096;

/// Where to look for pi, Node and the tools that install them.
#[derive(Debug, Clone)]
pub struct Search {
    /// A list of folders in the form of PATH.
    pub path: OsString,
    /// A pi to use whatever else there is.
    pub named: Option<PathBuf>,
    /// Whether a pi on `path` counts.
    pub users_pi: bool,
    /// The version of the private pi.
    pub private: Version,
}

/// A pi on disk, before a Node is chosen for it.
pub(super) struct Candidate {
    pub file: PathBuf,
    pub version: Version,
    needs_node: bool,
}

impl Search {
    /// Searches PATH and `PI_SUITE_PI` as the user has set them.
    pub fn of_user() -> Self {
        Self {
            named: env::var_os("PI_SUITE_PI").filter(|path| !path.is_empty()).map(PathBuf::from),
            ..Self::on(env::var_os("PATH").unwrap_or_default())
        }
    }

    /// Searches these folders, whatever the environment says.
    pub fn on(path: impl Into<OsString>) -> Self {
        Self { path: path.into(), named: None, users_pi: true, private: PRIVATE_PI }
    }

    /// See [`super::find`].
    pub fn find(&self, paths: &Paths) -> Result<Pi, Missing> {
        if env::var_os(PROBING).is_some() {
            return Err(Missing::Circular);
        }
        let pi = match &self.named {
            Some(path) => Ok(check_pi(path, paths).map_err(|problem| Missing::Named { path: path.clone(), problem })?),
            None => self.pi(paths),
        };
        if let Ok(Candidate { file, version, needs_node: false }) = pi {
            return Ok(Pi { program: file, leading_args: Vec::new(), version });
        }
        match (pi, self.node(paths)) {
            (Ok(pi), Ok(node)) => Ok(Pi::on_node(node, pi.file, pi.version)),
            (pi, node) => Err(Missing::Parts(Box::new(Parts {
                has_tools: match &node {
                    Ok(node) => self.npm(node).is_some(),
                    Err(_) => self.tool("micromamba").or_else(|| self.tool("npm")).is_some(),
                },
                pi: pi.err(),
                node: node.err(),
                version: self.private.clone(),
                folder: paths.data.clone(),
            }))),
        }
    }

    fn pi(&self, paths: &Paths) -> Result<Candidate, NotOnPath> {
        let on_path = self.all_on_path("pi").filter(|file| self.users_pi && !is_this_program(file));
        first_usable(on_path, |file| check_pi(file, paths))
            .or_else(|problem| installed_in(&private_pi(paths, &self.private)).ok_or(problem))
    }

    pub(super) fn node(&self, paths: &Paths) -> Result<PathBuf, NotOnPath> {
        first_usable(self.all_on_path("node"), |file| check_node_cached(file, paths))
            .or_else(|problem| check_node_cached(&node_in(&private_node(paths)), paths).map_err(|_| problem))
    }

    /// The npm that came with this Node, else the one on PATH.
    pub(super) fn npm(&self, node: &Path) -> Option<PathBuf> {
        Some(node.with_file_name("npm")).filter(|npm| npm.is_file()).or_else(|| self.tool("npm"))
    }

    pub(super) fn tool(&self, name: &str) -> Option<PathBuf> {
        self.all_on_path(name).next()
    }

    fn all_on_path(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        which::which_in_global(name, Some(&self.path)).into_iter().flatten()
    }
}

/// Returns the first of `files` that passes `check`, or else what is wrong with the first of them.
fn first_usable<T>(
    files: impl Iterator<Item = PathBuf>,
    check: impl Fn(&Path) -> Result<T, ProgramError>,
) -> Result<T, NotOnPath> {
    let mut failure = NotOnPath::Absent;
    for file in files {
        let problem = match check(&file) {
            Ok(usable) => return Ok(usable),
            Err(problem) => problem,
        };
        if matches!(failure, NotOnPath::Absent) {
            failure = NotOnPath::Unusable { file, problem };
        }
    }
    Err(failure)
}

fn is_this_program(file: &Path) -> bool {
    let identity = |file: &Path| fs::metadata(file).ok().map(|meta| (meta.dev(), meta.ino()));
    env::current_exe().ok().and_then(|own| identity(&own)).is_some_and(|own| identity(file) == Some(own))
}

pub(super) fn check_node(file: &Path) -> Result<PathBuf, ProgramError> {
    at_least(ask_version(Command::new(file))?, &OLDEST_NODE).map(|_| file.to_owned())
}

/// Asking Node takes 30 ms of each start. A version manager's shim is asked all the same: its answer varies by folder.
fn check_node_cached(file: &Path, paths: &Paths) -> Result<PathBuf, ProgramError> {
    let is_installed = |node: &PathBuf| node.ancestors().nth(2).is_some_and(|root| root.join("include/node").is_dir());
    match fs::canonicalize(file).ok().filter(is_installed) {
        Some(node) => cached_version("node", &node, &OLDEST_NODE, paths).map(|_| file.to_owned()),
        None => check_node(file),
    }
}

fn check_pi(file: &Path, paths: &Paths) -> Result<Candidate, ProgramError> {
    let target = fs::canonicalize(file).map_err(ProgramError::Unreadable)?;
    if is_this_program(&target) {
        return Err(ProgramError::IsPiSuite);
    }
    let is_script = target.extension().is_some_and(|ext| ext == "js" || ext == "mjs" || ext == "cjs");
    if is_script && let Some(manifest) = target.ancestors().skip(1).find_map(Manifest::of_pi) {
        let version = at_least(parse_version(&manifest.version)?, &OLDEST_PI)?;
        return Ok(Candidate { file: target, version, needs_node: true });
    }
    // A version manager's shim tells by its own name what to run, so the link is not resolved.
    let file = std::path::absolute(file).map_err(ProgramError::Unreadable)?;
    let version = cached_version("pi", &file, &OLDEST_PI, paths)?;
    Ok(Candidate { file, version, needs_node: false })
}

/// The pi that npm installed under `prefix`.
pub(super) fn installed_in(prefix: &Path) -> Option<Candidate> {
    let package = prefix.join("node_modules").join(PACKAGE);
    let manifest = Manifest::of_pi(&package)?;
    let file = package.join(manifest.bin.get("pi")?);
    let version = parse_version(&manifest.version).ok()?;
    file.is_file().then_some(Candidate { file, version, needs_node: true })
}

#[derive(Deserialize)]
struct Manifest {
    name: String,
    version: String,
    #[serde(default)]
    bin: BTreeMap<String, PathBuf>,
}

impl Manifest {
    fn of_pi(folder: &Path) -> Option<Self> {
        let manifest: Self = serde_json::from_slice(&fs::read(folder.join("package.json")).ok()?).ok()?;
        // Older releases have another scope, and should be reported as too old.
        manifest.name.ends_with("/pi-coding-agent").then_some(manifest)
    }
}

#[derive(Serialize, Deserialize)]
struct CachedVersion {
    file: PathBuf,
    modified: (i64, i64),
    version: String,
}

/// Only a version that will do is kept: an upgrade behind a shim leaves the shim's time unchanged.
fn cached_version(name: &str, file: &Path, oldest: &Version, paths: &Paths) -> Result<Version, ProgramError> {
    let meta = fs::metadata(file).map_err(ProgramError::Unreadable)?;
    let modified = (meta.mtime(), meta.mtime_nsec());
    let record = paths.cache.join(format!("{name}-version.json"));
    let known = fs::read(&record).ok().and_then(|bytes| serde_json::from_slice::<CachedVersion>(&bytes).ok());
    if let Some(known) = known.filter(|known| known.file == file && known.modified == modified)
        && let Ok(version) = parse_version(&known.version).and_then(|version| at_least(version, oldest))
    {
        return Ok(version);
    }
    let version = at_least(ask_version(Command::new(file))?, oldest)?;
    let known = CachedVersion { file: file.to_owned(), modified, version: version.to_string() };
    // A cache that can't be written only makes the next start slower.
    if let Ok(bytes) = serde_json::to_vec(&known) {
        let _ = atomic::replace(&record, &bytes, Durability::Cached);
    }
    Ok(version)
}

pub(super) fn ask_version(mut command: Command) -> Result<Version, ProgramError> {
    command.arg("--version").env(PROBING, "1");
    let probe = TimedProgram { kept_bytes: PROBE_BYTES, ..TimedProgram::new(command, PROBE_LIMIT) };
    match probe.run() {
        Ok(output) => parse_version(&String::from_utf8_lossy(&output.stdout)),
        Err(Unfinished::NotStarted(error)) => Err(ProgramError::DoesNotStart(error)),
        Err(Unfinished::TimedOut(waited)) => Err(ProgramError::NoAnswer { waited }),
    }
}

fn parse_version(text: &str) -> Result<Version, ProgramError> {
    let last_line = text.trim().lines().last().unwrap_or_default();
    Version::parse(last_line.trim_start_matches('v')).map_err(|_| ProgramError::NoVersion)
}

fn at_least(version: Version, oldest: &Version) -> Result<Version, ProgramError> {
    if version >= *oldest { Ok(version) } else { Err(ProgramError::TooOld(version)) }
}
