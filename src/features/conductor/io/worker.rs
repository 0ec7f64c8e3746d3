//! A worker's process, as the conductor sees it.

use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use serde::Serialize;

use super::TaskScope;
use crate::features::conductor::prompts::tools::{REPORT_TOOL, VERDICT_TOOL};
use crate::features::conductor::protocol::{self, FromWorker, WorkerSetup};
use crate::os::output::Output;
use crate::os::process::{self, Attach, Cleanup, Process, Streams};
use crate::pi::args::Args;
use crate::pi::session::Header;
use crate::pi::trust;
use crate::text;
use crate::workspace::Workspace;

/// Of what a worker says as it ends, the user is shown this much.
const LAST_LINES: usize = 8;
const LAST_CHARACTERS: usize = 600;

/// Dropping this ends the worker with all that it started, and waits for that.
pub(super) struct WorkerProcess {
    process: Process,
    socket: UnixStream,
    listener: Option<JoinHandle<()>>,
    has_ended: Arc<AtomicBool>,
    /// The conductor wants to hear no more of it.
    is_dismissed: Arc<AtomicBool>,
}

impl WorkerProcess {
    /// With no workspace, it works in the user's own folder. It opens `session` if that began in the same place.
    pub fn start(scope: &TaskScope, workspace: Option<&Workspace>, session: Option<&Path>) -> io::Result<Self> {
        let TaskScope { brief, place } = scope;
        let (command, folder) = match workspace {
            Some(workspace) => {
                let command = workspace.command(
                    &[],
                    scope.folder(),
                    process::this_program(),
                    &[protocol::ARGUMENT.to_owned()],
                )?;
                (command, workspace.path_inside(scope.folder()))
            }
            None => {
                let mut command = scope.environment().command(process::this_program());
                command.arg(protocol::ARGUMENT);
                (command, brief.project.folder.clone())
            }
        };
        let (socket, theirs) = UnixStream::pair()?;
        let (complaints, stderr) = io::pipe()?;
        let streams = Streams { stdin: OwnedFd::from(theirs).into(), stdout: Stdio::null(), stderr: stderr.into() };
        let cleanup = Cleanup { ends_strays: true, ..Cleanup::default() };
        let (process, reports) = process::spawn(&command, Attach::Pipes(streams), cleanup)?;

        let (has_ended, is_dismissed) = (Arc::<AtomicBool>::default(), Arc::<AtomicBool>::default());
        let (courier, began, worker, dismissed) =
            (place.courier.clone(), brief.began, brief.worker, Arc::clone(&is_dismissed));
        let pass_on = move |message: FromWorker| {
            let dismissed = Arc::clone(&dismissed);
            courier.send(move |features, cx| {
                if !dismissed.load(Ordering::SeqCst) {
                    features.conductor.hear(cx, began, worker, message);
                }
            });
        };
        let (lines, ended) = (BufReader::new(socket.try_clone()?).lines(), Arc::clone(&has_ended));
        let listener = thread::spawn(move || {
            let watcher = thread::spawn(move || {
                let mut output = Output::default();
                let ending = reports.relay(complaints, |bytes| output.push(bytes));
                let words = text::preview(&output.last_lines(LAST_LINES), LAST_CHARACTERS);
                if words.is_empty() { format!("the worker {ending}") } else { words }
            });
            lines.map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok()).for_each(&pass_on);
            let why = watcher.join().unwrap_or_default();
            ended.store(true, Ordering::SeqCst);
            pass_on(FromWorker::Gone(why));
        });

        let worker = Self { process, socket, listener: Some(listener), has_ended, is_dismissed };
        let began_here = |file: &&Path| Header::of_file(file).and_then(|header| header.cwd).as_ref() == Some(&folder);
        worker.send(&WorkerSetup {
            pi: place.pi.clone(),
            args: pi_args(scope, session.filter(began_here)),
            paths: place.paths.clone(),
            name: brief.worker_name.clone(),
            list_paths: place.list_paths.clone(),
            declines_dialogs: brief.declines_dialogs,
            sandbox: scope.sandbox(workspace),
        });
        Ok(worker)
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::SeqCst)
    }

    /// If the worker has died, the conductor hears of that instead of an answer.
    pub fn send(&self, message: &impl Serialize) {
        if let Ok(line) = serde_json::to_string(message) {
            let _ = (&self.socket).write_all((line + "\n").as_bytes());
        }
    }
}

impl Drop for WorkerProcess {
    fn drop(&mut self) {
        self.is_dismissed.store(true, Ordering::SeqCst);
        self.process.end();
        let _ = self.socket.shutdown(Shutdown::Write);
        if let Some(listener) = self.listener.take() {
            let _ = listener.join();
        }
    }
}

fn pi_args(scope: &TaskScope, session: Option<&Path>) -> Args {
    let TaskScope { brief, place } = scope;
    // pi calls a project with nothing to load trusted. That must not hold for what an agent then writes into `.pi`.
    let is_trusted = brief.is_trusted && !trust::project_resources(&brief.project.folder, scope.top()).is_empty();
    let mut args = place.pi_args.for_worker().allowing_tools(&[REPORT_TOOL, VERDICT_TOOL]).after(&[if is_trusted {
        "--approve"
    } else {
        "--no-approve"
    }]);
    args = args.after(&[Path::new("--session-dir"), &brief.project.sessions()]);
    if let Some(model) = &brief.overall.model.model {
        args = args.after(&["--model", model]);
    }
    if let Some(thinking) = brief.overall.model.thinking {
        args = args.after(&["--thinking", thinking.into()]);
    }
    match session {
        Some(file) => args.after(&[Path::new("--session"), file]),
        None => args,
    }
}
