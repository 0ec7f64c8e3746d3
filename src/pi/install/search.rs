//! Decides which pi and which Node to run. This is on the start-up path, so it starts pi only as a last resort.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use semver::Version;
use serde::{Deserialize, Serialize};

use super::{Missing, OLDEST_NODE, OLDEST_PI, PACKAGE, PRIVATE_PI, Parts, Pi, node_in, private_node, private_pi};
use crate::config::paths::Paths;

/// Set for a program that is asked its version, so that a `pi` script which starts pi-suite can't loop.
const PROBING: &str = "PI_SUITE_PROBING";
const PROBE_LIMIT: Duration = Duration::from_secs(30);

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
    /// PATH and `PI_SUITE_PI` as the user has set them.
    pub fn of_user() -> Self {
        Self {
            named: env::var_os("PI_SUITE_PI").filter(|path| !path.is_empty()).map(PathBuf::from),
            ..Self::on(env::var_os("PATH").unwrap_or_default())
        }
    }

    /// These folders, whatever the environment says.
    pub fn on(path: impl Into<OsString>) -> Self {
        Self { path: path.into(), named: None, users_pi: true, private: PRIVATE_PI }
    }

    /// See [`super::find`].
    pub fn find(&self, paths: &Paths) -> Result<Pi, Missing> {
        if env::var_os(PROBING).is_some() {
            return Err(Missing::Circular);
        }
        let pi = match &self.named {
            Some(path) => Ok(judge(path, paths).map_err(|problem| Missing::Named { path: path.clone(), problem })?),
            None => self.pi(paths),
        };
        if let Ok(Candidate { file, version, needs_node: false }) = pi {
            return Ok(Pi { program: file, leading_args: Vec::new(), version });
        }
        match (pi, self.node(paths)) {
            (Ok(pi), Ok(node)) => Ok(Pi::on_node(node, pi.file, pi.version)),
            (pi, node) => Err(Missing::Parts(Parts {
                has_tools: match &node {
                    Ok(node) => self.npm(node).is_some(),
                    Err(_) => self.tool("micromamba").or_else(|| self.tool("npm")).is_some(),
                },
                pi: pi.err(),
                node: node.err(),
                version: self.private.clone(),
                folder: paths.data.clone(),
            })),
        }
    }

    fn pi(&self, paths: &Paths) -> Result<Candidate, String> {
        let on_path = self.all("pi").filter(|file| self.users_pi && !is_this_program(file));
        first_good(on_path, |file| judge(file, paths))
            .or_else(|problem| installed_in(&private_pi(paths, &self.private)).ok_or(problem))
    }

    pub(super) fn node(&self, paths: &Paths) -> Result<PathBuf, String> {
        first_good(self.all("node"), |file| judge_node_quickly(file, paths))
            .or_else(|problem| judge_node_quickly(&node_in(&private_node(paths)), paths).map_err(|_| problem))
    }

    /// The npm that came with this Node, else the one on PATH.
    pub(super) fn npm(&self, node: &Path) -> Option<PathBuf> {
        Some(node.with_file_name("npm")).filter(|npm| npm.is_file()).or_else(|| self.tool("npm"))
    }

    pub(super) fn tool(&self, name: &str) -> Option<PathBuf> {
        self.all(name).next()
    }

    fn all(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        which::which_in_global(name, Some(&self.path)).into_iter().flatten()
    }
}

/// The first file that passes, else what is wrong with the one that a shell would have run.
fn first_good<T>(
    files: impl Iterator<Item = PathBuf>,
    judge: impl Fn(&Path) -> Result<T, String>,
) -> Result<T, String> {
    let mut first_problem = None;
    for file in files {
        match judge(&file) {
            Ok(good) => return Ok(good),
            Err(problem) => first_problem.get_or_insert_with(|| format!("{} {problem}", file.display())),
        };
    }
    Err(first_problem.unwrap_or_else(|| "there is none on PATH".into()))
}

fn is_this_program(file: &Path) -> bool {
    let identity = |file: &Path| fs::metadata(file).ok().map(|meta| (meta.dev(), meta.ino()));
    env::current_exe().ok().and_then(|own| identity(&own)).is_some_and(|own| identity(file) == Some(own))
}

pub(super) fn judge_node(file: &Path) -> Result<PathBuf, String> {
    at_least(ask_version(Command::new(file))?, &OLDEST_NODE).map(|_| file.to_owned())
}

/// Asking Node takes 30 ms of each start. A version manager's shim is asked all the same: its answer varies by folder.
fn judge_node_quickly(file: &Path, paths: &Paths) -> Result<PathBuf, String> {
    let is_installed = |node: &PathBuf| node.ancestors().nth(2).is_some_and(|root| root.join("include/node").is_dir());
    match fs::canonicalize(file).ok().filter(is_installed) {
        Some(node) => remembered_version("node", &node, &OLDEST_NODE, paths).map(|_| file.to_owned()),
        None => judge_node(file),
    }
}

fn judge(file: &Path, paths: &Paths) -> Result<Candidate, String> {
    let unreadable = |error| format!("can't be read: {error}");
    let target = fs::canonicalize(file).map_err(unreadable)?;
    if is_this_program(&target) {
        return Err("is pi-suite itself".into());
    }
    let is_script = target.extension().is_some_and(|ext| ext == "js" || ext == "mjs" || ext == "cjs");
    if is_script && let Some(manifest) = target.ancestors().skip(1).find_map(Manifest::of_pi) {
        let version = at_least(parse_version(&manifest.version)?, &OLDEST_PI)?;
        return Ok(Candidate { file: target, version, needs_node: true });
    }
    // A version manager's shim tells by its own name what to run, so the link is not resolved.
    let file = std::path::absolute(file).map_err(unreadable)?;
    let version = remembered_version("pi", &file, &OLDEST_PI, paths)?;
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
struct Remembered {
    file: PathBuf,
    modified: (i64, i64),
    version: String,
}

/// Only a version that will do is kept: an upgrade behind a shim leaves the shim's time unchanged.
fn remembered_version(name: &str, file: &Path, oldest: &Version, paths: &Paths) -> Result<Version, String> {
    let meta = fs::metadata(file).map_err(|error| format!("can't be read: {error}"))?;
    let modified = (meta.mtime(), meta.mtime_nsec());
    let record = paths.cache.join(format!("{name}-version.json"));
    let known = fs::read(&record).ok().and_then(|bytes| serde_json::from_slice::<Remembered>(&bytes).ok());
    if let Some(known) = known.filter(|known| known.file == file && known.modified == modified)
        && let Ok(version) = parse_version(&known.version).and_then(|version| at_least(version, oldest))
    {
        return Ok(version);
    }
    let version = at_least(ask_version(Command::new(file))?, oldest)?;
    let remember = || -> io::Result<()> {
        let known = Remembered { file: file.to_owned(), modified, version: version.to_string() };
        fs::create_dir_all(&paths.cache)?;
        let mut draft = tempfile::NamedTempFile::new_in(&paths.cache)?;
        draft.write_all(&serde_json::to_vec(&known)?)?;
        draft.persist(&record)?;
        Ok(())
    };
    // A cache that can't be written only makes the next start slower.
    remember().ok();
    Ok(version)
}

pub(super) fn ask_version(mut command: Command) -> Result<Version, String> {
    command.arg("--version").env(PROBING, "1").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().map_err(|error| format!("does not start: {error}"))?;
    let stdout = child.stdout.take().expect("stdout is piped");
    let (sender, answer) = mpsc::channel();
    thread::spawn(move || sender.send(io::read_to_string(stdout.take(4096)).unwrap_or_default()));
    let answer = answer.recv_timeout(PROBE_LIMIT);
    child.kill().ok();
    child.wait().ok();
    parse_version(&answer.map_err(|_| format!("did not answer --version in {} s", PROBE_LIMIT.as_secs()))?)
}

fn parse_version(text: &str) -> Result<Version, String> {
    let last_line = text.trim().lines().last().unwrap_or_default();
    Version::parse(last_line.trim_start_matches('v')).map_err(|_| "does not report a version".into())
}

fn at_least(version: Version, oldest: &Version) -> Result<Version, String> {
    if version >= *oldest { Ok(version) } else { Err(format!("is version {version}")) }
}
