//! A worker: the pi-suite that a conductor starts in a workspace. Its pi has a screen, to which a terminal can attach.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use nix::libc::SIGTERM;
use pi_suite::agent::{Agent, PiMode, PiState, Setup, UserActivity, View, ViewEvent, Watched};
use pi_suite::engine::Engine;
use pi_suite::features::conductor::protocol::WorkerSetup;
use pi_suite::features::items::confined::ToolSandbox;
use pi_suite::features::items::io;
use pi_suite::features::items::serving::WorkerRole;
use pi_suite::os::Environment;

use super::Failure;
use crate::app::{App, Role};

const ESCAPE: &[u8] = b"\x1b";
/// An extension may open a dialog before pi is ready, where nobody would see it. So Esc is pressed this often until then.
const NUDGE_EVERY: Duration = Duration::from_secs(10);
const MOST_NUDGES: usize = 18;

struct WorkerView {
    app: App,
    dialogs_declined: usize,
    nudges: usize,
    /// There is none once pi is ready.
    next_nudge: Option<Instant>,
}

/// The conductor tells the user whatever is printed here.
pub fn run() -> ExitCode {
    eprintln!("{}", serve().unwrap_or_else(|error| format!("the worker failed: {error}")));
    ExitCode::SUCCESS
}

/// Returns why the worker has ended.
fn serve() -> Result<String, Failure> {
    let WorkerSetup { pi, args, paths, name, list_paths, declines_dialogs, sandbox } = io::read_setup()?;
    let mut engine = Engine::new(false);
    let role = if declines_dialogs { WorkerRole::Unattended } else { WorkerRole::Attended };
    let for_tools =
        sandbox.clone().map(|sandbox| ToolSandbox { policy: sandbox.for_commands, home: paths.home.clone() });
    engine.become_worker(role, for_tools);
    let setup =
        Setup { pi, args, mode: PiMode::Pty, paths, environment: Environment::here()?, command: "a plan's worker" };
    let mut agent = Agent::new(setup, engine)?;
    agent.confine(sandbox);
    agent.use_list_in(list_paths);
    agent.name_as_worker(name);
    // A worker that nobody can watch still does its work.
    let _ = agent.join_list();

    let mut app = App::new(&mut agent, Role::Worker);
    app.clear_pane();
    let mut view = WorkerView { app, dialogs_declined: 0, nudges: 0, next_nudge: Some(Instant::now() + NUDGE_EVERY) };
    let ending = agent.run(&mut view)?;
    let why = match agent.engine().info() {
        None => format!("the worker's pi {ending} before it was ready: {}", view.app.last_words()),
        Some(_) => format!("the worker's pi {ending}"),
    };
    view.app.leave_worker(&mut agent);
    Ok(why)
}

impl View for WorkerView {
    fn handle(&mut self, agent: &mut Agent, event: ViewEvent) {
        self.app.handle(agent, event);
        self.next_nudge.take_if(|_| agent.engine().info().is_some());
        let dialogs = agent.engine().features().serving.dialogs_to_decline();
        if std::mem::replace(&mut self.dialogs_declined, dialogs) < dialogs {
            agent.send_to_pi(ESCAPE);
        }
        if let Some(next) = self.next_nudge.as_mut().filter(|next| **next <= Instant::now()) {
            *next += NUDGE_EVERY;
            self.nudges += 1;
            agent.send_to_pi(ESCAPE);
        }
        if self.nudges > MOST_NUDGES || matches!(agent.state(), PiState::Crashed(_)) {
            agent.quit(SIGTERM);
        }
    }

    fn draw(&mut self, agent: &mut Agent) {
        self.app.draw(agent);
    }

    fn watched(&self, agent: &Agent) -> Watched<'_> {
        let watched = self.app.watched(agent);
        Watched { deadline: [self.next_nudge, watched.deadline].into_iter().flatten().min(), ..watched }
    }

    fn user_activity(&self) -> UserActivity {
        self.app.user_activity()
    }
}
