//! Downloads Node and pi. Each is built in a staging folder, run once, and only then renamed into place.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, io, iter, panic, thread};

use super::search::{ask_version, check_node, installed_in};
use super::{Missing, OLDEST_NODE, PACKAGE, Pi, ProgramError, Search, node_in, private_node, private_pi};
use crate::config::paths::Paths;
use crate::os::lock::{self, FileLock};
use crate::os::process::Ending;
use crate::os::timed::{ProgramOutput, Supervision, TimedProgram, Unfinished};

const HEARTBEAT: Duration = Duration::from_secs(10);
const TIME_LIMIT: Duration = Duration::from_hours(1);
const QUOTED_LINES: usize = 15;

/// Why an install did not end with a pi to start.
#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error(transparent)]
    Missing(#[from] Missing),
    #[error("Can't write to {}: {cause}", path.display())]
    Disk { path: PathBuf, cause: io::Error },
    #[error("Can't install {what}: {}\nRun `pi-suite setup` to try again, or install {what} yourself.", one_per_line(.causes))]
    Fetch { what: String, causes: Vec<FetchError> },
}

/// Why one attempt to download Node or pi failed.
#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("there is no npm on PATH")]
    NoNpm,
    #[error(transparent)]
    BadPath(#[from] env::JoinPathsError),
    #[error("{tool} {cause}")]
    Unfinished { tool: &'static str, cause: Unfinished },
    #[error("{tool} {ending}:\n{last_lines}")]
    Failed { tool: &'static str, ending: Ending, last_lines: String },
    #[error("npm finished without installing it")]
    NotInstalled,
    #[error("the Node from {tool} {problem}")]
    UnusableNode { tool: &'static str, problem: ProgramError },
    #[error("the downloaded pi {0}")]
    UnusablePi(ProgramError),
}

fn one_per_line(causes: &[FetchError]) -> String {
    causes.iter().map(FetchError::to_string).collect::<Vec<_>>().join("\n")
}

impl Search {
    /// See [`super::install`].
    pub fn install(&self, paths: &Paths, progress: &mut dyn FnMut(&str)) -> Result<Pi, InstallError> {
        match self.find(paths) {
            Err(missing) if missing.installable() => {}
            settled => return Ok(settled?),
        }
        let _lock = lock(&paths.data, progress).map_err(disk_error(&paths.data))?;
        // Another install may have done the work while this one waited.
        let parts = match self.find(paths) {
            Err(Missing::Parts(parts)) => parts,
            settled => return Ok(settled?),
        };
        let staging = paths.data.join("staging");
        // An interrupted install's downloader may still be writing here, hence a new subfolder each time.
        fs::remove_dir_all(&staging).ok();
        fs::create_dir_all(&staging).map_err(disk_error(&staging))?;
        let stage = tempfile::tempdir_in(&staging).map_err(disk_error(&staging))?;
        let mut fetch = Fetch { search: self, stage: stage.path(), progress };

        let node = match self.node(paths) {
            Ok(node) => node,
            Err(_) => fetch.node(&private_node(paths))?,
        };
        if parts.pi.is_some() {
            fetch.pi(&node, &private_pi(paths, &self.private))?;
        }
        Ok(self.find(paths)?)
    }
}

struct Fetch<'a> {
    search: &'a Search,
    stage: &'a Path,
    progress: &'a mut dyn FnMut(&str),
}

impl Fetch<'_> {
    fn node(&mut self, home: &Path) -> Result<PathBuf, InstallError> {
        let mut failures = Vec::new();
        for name in ["micromamba", "npm"] {
            let Some(tool) = self.search.tool(name) else { continue };
            (self.progress)(&format!("Installing Node {} with {name} into {}", OLDEST_NODE.major, home.display()));
            let staged = if name == "npm" { self.node_from_npm(&tool) } else { self.node_from_conda(&tool, home) };
            let checked = staged.and_then(|prefix| match check_node(&node_in(&prefix)) {
                Ok(_) => Ok(prefix),
                Err(problem) => Err(FetchError::UnusableNode { tool: name, problem }),
            });
            match checked {
                Ok(prefix) => return self.put_in_place(&prefix, home).map(|()| node_in(home)),
                Err(failure) => {
                    (self.progress)(&format!("{name} could not install Node"));
                    failures.push(failure);
                }
            }
        }
        Err(InstallError::Fetch { what: format!("Node {OLDEST_NODE} or newer"), causes: failures })
    }

    fn node_from_conda(&mut self, micromamba: &Path, home: &Path) -> Result<PathBuf, FetchError> {
        let prefix = self.stage.join("conda-node");
        let root = self.stage.join("mamba");
        let mut command = Command::new(micromamba);
        command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]);
        command.arg("--prefix").arg(&prefix).arg("--relocate-prefix").arg(home);
        command.arg(format!("nodejs>={OLDEST_NODE},<{}", OLDEST_NODE.major + 1));
        // micromamba lists each environment in ~/.conda, so it gets another home, but still the user's mirrors.
        command.env("HOME", &root).env("XDG_CACHE_HOME", &root).env("MAMBA_ROOT_PREFIX", &root);
        command.env("CONDA_PKGS_DIRS", root.join("pkgs")).env("PATH", &self.search.path);
        for (variable, name) in [("CONDARC", ".condarc"), ("MAMBARC", ".mambarc")] {
            let settings = env::home_dir().map(|home| home.join(name)).filter(|file| file.is_file());
            if let Some(file) = env::var_os(variable).or(settings.map(Into::into)) {
                command.env(variable, file);
            }
        }
        self.run("micromamba", command)?;
        Ok(prefix)
    }

    fn node_from_npm(&mut self, npm: &Path) -> Result<PathBuf, FetchError> {
        let prefix = self.stage.join("npm-node");
        let mut command = self.npm_install(npm, &prefix, &format!("node@^{OLDEST_NODE}"));
        // This package's script is what fetches the binary for the platform.
        command.arg("--ignore-scripts=false").env("PATH", &self.search.path);
        self.run("npm", command)?;
        let package = prefix.join("node_modules/node");
        // The script leaves a second name for the binary there, with headers and manuals.
        fs::remove_dir_all(package.join("node_modules")).ok();
        Ok(package)
    }

    fn pi(&mut self, node: &Path, home: &Path) -> Result<(), InstallError> {
        let what = format!("pi {}", self.search.private);
        (self.progress)(&format!("Installing {what} with npm into {}", home.display()));
        let prefix = self.pi_from_npm(node).map_err(|cause| InstallError::Fetch { what, causes: vec![cause] })?;
        self.put_in_place(&prefix, home)
    }

    fn pi_from_npm(&mut self, node: &Path) -> Result<PathBuf, FetchError> {
        let prefix = self.stage.join("pi");
        let npm = self.search.npm(node).ok_or(FetchError::NoNpm)?;
        let folders = iter::once(node.with_file_name("")).chain(env::split_paths(&self.search.path));
        let mut command = self.npm_install(&npm, &prefix, &format!("{PACKAGE}@{}", self.search.private));
        command.arg("--ignore-scripts").env("PATH", env::join_paths(folders)?);
        self.run("npm", command)?;

        let pi = installed_in(&prefix).ok_or(FetchError::NotInstalled)?;
        let mut trial = Pi::on_node(node.to_owned(), pi.file, pi.version).command();
        trial.env("PI_CODING_AGENT_DIR", self.stage.join("agent")).env("PI_OFFLINE", "1");
        ask_version(trial).map_err(FetchError::UnusablePi)?;
        Ok(prefix)
    }

    fn npm_install(&self, npm: &Path, prefix: &Path, package: &str) -> Command {
        let mut command = Command::new(npm);
        command.args(["install", "--global=false", "--no-audit", "--no-fund", "--no-update-notifier"]);
        command.arg("--loglevel=error").arg("--prefix").arg(prefix).arg(package);
        command.env("npm_config_cache", self.stage.join("npm-cache"));
        command
    }

    /// Runs a downloader to its end. The user hears from it now and then, and a failure quotes its last lines.
    fn run(&mut self, tool: &'static str, mut command: Command) -> Result<(), FetchError> {
        command.current_dir(self.stage).env("TMPDIR", self.stage);
        let supervision = Supervision::KeeperAndTerminal;
        let downloader = TimedProgram { supervision, ..TimedProgram::new(command, TIME_LIMIT) };
        let (finished, heartbeats) = mpsc::channel::<()>();
        let downloading = thread::spawn(move || {
            let _finished = finished;
            downloader.run()
        });
        let start = Instant::now();
        while heartbeats.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
            (self.progress)(&format!("{tool} is still working ({} s)", start.elapsed().as_secs()));
        }
        let outcome = downloading.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
        let ProgramOutput { ending, stdout, stderr } =
            outcome.map_err(|cause| FetchError::Unfinished { tool, cause })?;
        if ending.is_success() {
            return Ok(());
        }
        let output = strip_ansi_escapes::strip_str(String::from_utf8_lossy(&[stdout, stderr].concat()));
        let lines: Vec<_> = output.lines().collect();
        let last_lines = lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n");
        Err(FetchError::Failed { tool, ending, last_lines })
    }

    fn put_in_place(&self, staged: &Path, home: &Path) -> Result<(), InstallError> {
        // What is there did not work. Moving it aside is atomic, which deleting it is not.
        if home.symlink_metadata().is_ok() {
            fs::rename(home, staged.with_extension("broken")).map_err(disk_error(home))?;
        }
        fs::rename(staged, home).map_err(disk_error(home))
    }
}

fn lock(folder: &Path, progress: &mut dyn FnMut(&str)) -> io::Result<FileLock> {
    let path = folder.join("install.lock");
    if File::open(&path).and_then(|file| lock::is_held(&file)).unwrap_or(false) {
        progress("Waiting for another pi-suite to finish installing");
    }
    FileLock::at(&path)
}

fn disk_error(path: &Path) -> impl FnOnce(io::Error) -> InstallError {
    move |cause| InstallError::Disk { path: path.to_owned(), cause }
}
