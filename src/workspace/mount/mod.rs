//! Mounts a workspace at the project's own path, in a mount namespace that only its programs are in.
//!
//! `pi-suite __workspace hold PLAN` makes the namespace, and `pi-suite __workspace enter PATHS… PROGRAM` runs a program
//! in it. They are processes of their own, because one with several threads can do neither.

#[cfg(target_os = "linux")]
mod linux;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::thread;

use serde::{Deserialize, Serialize};

use super::ignored::IgnoredFolder;
use crate::os::Environment;
use crate::os::process::{self, Attach, Cleanup, Process, Streams};

/// The first argument that makes pi-suite do [`serve`].
pub const ARGUMENT: &str = "__workspace";
/// The status with which a shell says that a program could not be started.
const NOT_STARTED: u8 = 127;

/// All that is to be mounted. Each ignored folder has a folder `layers/N` in the workspace, in the same order.
#[derive(Serialize, Deserialize)]
pub(super) struct MountPlan {
    workspace: OsString,
    checkouts: Vec<OsString>,
    ignored_folders: Vec<OsString>,
}

/// Why a workspace is a plain copy.
#[derive(Debug, thiserror::Error)]
pub enum NotMounted {
    #[error("PI_SUITE_NO_SANDBOX is set")]
    SwitchedOff,
    #[error("only Linux can mount them")]
    NotLinux,
    #[error("{} is inside the project, and the copy would cover it", .0.display())]
    OwnFolderInside(PathBuf),
    #[error("the system refuses: {0}")]
    Refused(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A process that only waits. If pi-suite is killed, its keeper removes the workspace.
pub(super) struct Holder {
    _process: Process,
}

/// These descriptors keep the namespace alive, whatever becomes of the process that made it.
pub(super) struct Namespace {
    user: File,
    mounts: File,
    holder_pid: u32,
}

impl MountPlan {
    pub fn prepare(workspace: &Path, checkouts: &[PathBuf], ignored: &[IgnoredFolder]) -> io::Result<Self> {
        for (number, folder) in ignored.iter().enumerate() {
            let layer = workspace.join("layers").join(number.to_string());
            fs::create_dir_all(layer.join("upper"))?;
            fs::create_dir(layer.join("work"))?;
            // The overlay's options name this link, since a comma or a colon in the real path would end them.
            symlink(&folder.users, layer.join("lower"))?;
        }
        Ok(Self {
            workspace: workspace.into(),
            checkouts: checkouts.iter().map(OsString::from).collect(),
            ignored_folders: ignored.iter().map(|folder| folder.path.clone().into()).collect(),
        })
    }
}

impl Holder {
    pub fn with_mounts(plan: &MountPlan) -> Result<(Self, Namespace), NotMounted> {
        if crate::sandbox::is_switched_off() {
            return Err(NotMounted::SwitchedOff);
        }
        if !cfg!(target_os = "linux") {
            return Err(NotMounted::NotLinux);
        }
        let workspace = Path::new(&plan.workspace);
        let file = workspace.join("mounts.json");
        fs::write(&file, serde_json::to_vec(plan).map_err(io::Error::from)?)?;
        let mut command = Command::new(process::this_program());
        command.args([ARGUMENT, "hold"]).arg(file);
        let (holder, output) = Self::start(&command, workspace)?;

        // The holder answers with its process id, or with what went wrong.
        let mut answer = String::new();
        BufReader::new(output).read_line(&mut answer)?;
        let pid: u32 = answer.trim().parse().map_err(|_| NotMounted::Refused(answer.trim().to_owned()))?;
        let open = |kind: &str| File::open(format!("/proc/{pid}/ns/{kind}"));
        Ok((holder, Namespace { user: open("user")?, mounts: open("mnt")?, holder_pid: pid }))
    }

    pub fn without_mounts(workspace: &Path) -> io::Result<Self> {
        Ok(Self::start(Command::new(process::this_program()).args([ARGUMENT, "wait"]), workspace)?.0)
    }

    fn start(command: &Command, workspace: &Path) -> io::Result<(Self, impl Read + use<>)> {
        let (output, stdout) = io::pipe()?;
        let streams = Streams { stdin: Stdio::null(), stdout: stdout.try_clone()?.into(), stderr: stdout.into() };
        let cleanup = Cleanup { scratch: Some(workspace.to_owned()), ..Cleanup::default() };
        let (process, reports) = process::spawn(command, Attach::Pipes(streams), cleanup)?;
        thread::spawn(move || reports.ending());
        Ok((Self { _process: process }, output))
    }
}

impl Namespace {
    /// A path by which this process sees what the namespace has at the absolute `path`.
    pub fn view_of(&self, path: &Path) -> PathBuf {
        let mut view = PathBuf::from(format!("/proc/{}/root", self.holder_pid));
        view.extend(path.iter().skip(1));
        view
    }

    /// The environment's folder is one inside the namespace, and need not exist outside it.
    pub fn command(&self, environment: &Environment, inner: &Command) -> Command {
        let mut command = environment.at(Path::new("/")).command(process::this_program());
        let path_of = |file: &File| format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
        command.args([ARGUMENT, "enter", &path_of(&self.user), &path_of(&self.mounts)]);
        command
            .arg(&environment.folder)
            .arg(inner.get_program())
            .args(inner.get_args())
            .env("PWD", &environment.folder);
        command
    }
}

/// Does what the arguments after [`ARGUMENT`] say, and returns only if that fails.
pub fn serve(args: &[OsString]) -> ExitCode {
    if args == ["wait"] {
        wait_for_ever();
    }
    #[cfg(target_os = "linux")]
    let Err(error) = linux::serve(args);
    #[cfg(not(target_os = "linux"))]
    let error = format!("{args:?}: {}", NotMounted::NotLinux);
    eprintln!("{error}");
    ExitCode::from(NOT_STARTED)
}

fn wait_for_ever() -> ! {
    loop {
        thread::park();
    }
}
