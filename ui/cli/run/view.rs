//! The view of `pi-suite run`. A terminal that attaches to it gets the run's panel.

use std::time::{Duration, Instant};

use nix::libc::SIGTERM;
use pi_suite::agent::{Agent, PiState, View, ViewEvent, Watched};
use pi_suite::engine::{Engine, Event, Show};
use pi_suite::features::agents::ReadyRun;
use pi_suite::features::remedies::RemedyAction;
use pi_suite::features::run::{self, RunStart};
use pi_suite::text;

use super::UsageError;
use super::detached::Starter;
use super::printer::Printer;
use crate::app::{App, Role};

/// pi does not exit while a tool ignores the abort of its turn, so such a turn is waited for only this long.
const EXIT_GRACE: Duration = Duration::from_secs(3);

/// Whoever waits for a detached run is shown this much of a check that has failed.
const OUTPUT_LINES: usize = 20;

pub enum Stage {
    /// pi has not opened its conversation yet.
    AwaitingPi,
    /// The engine has been asked to start or resume the run.
    Requested,
    Refused(UsageError),
}

/// Asks for the run once pi is ready, prints its progress, and has pi exit when it is over.
pub struct RunView<'a> {
    pub printer: &'a mut Printer,
    pub starter: &'a mut Option<Starter>,
    /// This is made when the first terminal attaches.
    pub panel: Option<App>,
    pub ready: ReadyRun,
    pub stage: Stage,
    /// pi has been asked to exit, and is ended at this time if a turn still holds it up.
    pub end_pi_at: Option<Instant>,
}

impl View for RunView<'_> {
    fn handle(&mut self, agent: &mut Agent, event: ViewEvent) {
        match event {
            ViewEvent::PiStderr(bytes) => {
                if let Some(starter) = self.starter {
                    starter.tell(&String::from_utf8_lossy(bytes));
                }
                self.printer.pi_stderr(bytes);
            }
            // Until we ask for a run, the engine speaks only of the one that it found in the conversation.
            ViewEvent::Show(show) if matches!(self.stage, Stage::Requested) => self.show(agent, show),
            ViewEvent::EngineChanged => self.on_engine_changed(agent),
            ViewEvent::Attach(terminal) => {
                self.panel.get_or_insert_with(|| App::new(agent, Role::RunPanel)).attach(agent, terminal);
            }
            ViewEvent::InputReady | ViewEvent::ClientReady | ViewEvent::DeadlinePassed => {
                self.tell_panel(agent, event);
                if self.end_pi_at.take_if(|at| *at <= Instant::now()).is_some() && agent.engine().underway().turn {
                    agent.quit(SIGTERM);
                }
                // A key may have given the engine a command.
                if self.panel.is_some() {
                    agent.update_view(self);
                }
            }
            _ => {}
        }
    }

    fn draw(&mut self, agent: &mut Agent) {
        if let Some(panel) = &mut self.panel {
            panel.draw(agent);
        }
    }

    fn watched(&self, agent: &Agent) -> Watched<'_> {
        let of_panel = self.attached_panel().map(|panel| panel.watched(agent)).unwrap_or_default();
        Watched { deadline: [self.end_pi_at, of_panel.deadline].into_iter().flatten().min(), ..of_panel }
    }
}

impl RunView<'_> {
    fn attached_panel(&self) -> Option<&App> {
        self.panel.as_ref().filter(|panel| panel.is_attached())
    }

    fn tell_panel(&mut self, agent: &mut Agent, event: ViewEvent) {
        if let Some(panel) = self.panel.as_mut().filter(|panel| panel.is_attached()) {
            panel.handle(agent, event);
        }
    }

    fn show(&mut self, agent: &mut Agent, show: Show) {
        match (&self.starter, &show) {
            (Some(starter), Show::Notice(_, line) | Show::Wait { line, .. }) => starter.tell(line),
            (Some(starter), Show::Step(step)) => {
                let steps = agent.engine().features().conductor.run().map(|run| &run.steps);
                let failures_output = steps.and_then(|steps| steps.get(step.index)).map(|step| &*step.progress.output);
                starter.tell(text::last_lines(failures_output.unwrap_or_default(), OUTPUT_LINES));
                starter.tell(&step.line);
            }
            _ => {}
        }
        if let Show::Notice(..) = &show {
            self.tell_panel(agent, ViewEvent::Show(show.clone()));
        }
        self.printer.show(show);
    }

    fn on_engine_changed(&mut self, agent: &mut Agent) {
        self.tell_panel(agent, ViewEvent::EngineChanged);
        match self.stage {
            Stage::AwaitingPi => self.request_when_ready(agent),
            Stage::Requested => {
                // Only a run that has begun here has a report.
                let features = agent.engine().features();
                // A drop may never ask a model, so orders can be left once the run has taken them.
                let is_proven = self.ready.orders.is_some() || !features.conductor.is_in_evening_check();
                let can_be_left = features.reports.latest().is_some() && is_proven;
                if let Some(starter) = self.starter.take_if(|_| can_be_left) {
                    agent.answer_starter(&starter.0);
                }
                if !agent.engine().underway().holds_exit() {
                    agent.close_pi_input();
                    self.end_pi_at.get_or_insert_with(|| Instant::now() + EXIT_GRACE);
                }
            }
            Stage::Refused(_) => {}
        }
    }

    fn request_when_ready(&mut self, agent: &mut Agent) {
        // A plan's run is being looked for while anything is stored.
        if agent.engine().info().is_none() || agent.engine().underway().storing || *agent.state() != PiState::Running {
            return;
        }
        match self.request(agent.engine()) {
            Ok(event) => {
                self.stage = Stage::Requested;
                agent.tell(event);
                agent.update_view(self);
            }
            Err(error) => {
                self.stage = Stage::Refused(error);
                agent.quit(SIGTERM);
            }
        }
    }

    fn request(&mut self, engine: &Engine) -> Result<Event, UsageError> {
        engine.require_ownership()?;
        if let Some((orders, home)) = self.ready.orders.clone() {
            return Ok(Event::Remedy(RemedyAction::Visit(orders, home)));
        }
        match (self.ready.program.take(), run::latest(engine.features())) {
            (Some(program), _) if !self.ready.resumes => {
                Ok(Event::Start(Box::new(RunStart::of(program, self.ready.agreed.clone()))))
            }
            (_, None) => Err(UsageError::NothingToResume),
            (Some(named), Some(found)) if !named.source.is_same_as(&found.program().source) => {
                Err(UsageError::OtherRunToResume { title: found.program().title.clone() })
            }
            (_, Some(_)) => Ok(Event::ResumeAmended(self.ready.amendment.clone())),
        }
    }
}
