//! The conversation's run: starting one, finding one that was interrupted, and the user's controls.

use jiff::{SignedDuration, Timestamp};

use super::journal::{self, Journal};
use super::runner::{OWNER, Providers, Runner, TurnFault};
use super::{Halt, PauseReason, Run, RunState};
use crate::engine::queue::{JobResult, Loss, Owner};
use crate::features::workflow::{Amendment, Program, Source};
use crate::features::{Context, Feature, Opening, Panel, Problem, ProgramEvent, Show, Unavailable};
use crate::pi::protocol::{Activity, CallResult, Level, ProcessMark, Ticket, Watch};
use crate::pi::provider::ProviderError;
use crate::pi::session::{Kind, Usage};

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("{0} is running. Stop it first with /workflow-stop.")]
    AnotherIsRunning(String),
    #[error("{0} is running.")]
    StillRunning(String),
    #[error("No workflow is running.")]
    NotRunning,
    #[error("There is no run to go on with.")]
    NoRun,
    #[error("The run has ended, and has no step to go on with.")]
    NothingLeft,
    #[error("That run belongs to another conversation. Open it with pi's /resume first.")]
    Elsewhere,
    #[error("The last run has yet to put your model back. Try again when pi is idle.")]
    ModelNotRestored,
    #[error("pi knows no price for {0}, so --max-item-cost would never be reached. Limit the run with --max-tokens")]
    ItemCostUnknown(String),
    #[error("Several jobs need a private copy each, and this folder is not in a git work tree")]
    JobsOutsideGit,
}

#[derive(Default)]
pub struct Runs {
    /// The latest run, whether or not it is over.
    runner: Option<Runner>,
    resumptions: u64,
}

impl Runs {
    pub(super) fn runner(&mut self) -> Option<&mut Runner> {
        self.runner.as_mut()
    }

    pub fn run(&self) -> Option<&Run> {
        self.runner.as_ref().map(Runner::run)
    }

    pub fn active_run(&self) -> Option<&Run> {
        self.run().filter(|run| run.is_active())
    }

    pub fn belongs_to(&self, conversation: &str) -> bool {
        self.runner.as_ref().is_some_and(|runner| runner.belongs_to(conversation))
    }

    /// The last lines of the command that a step is running.
    pub fn live_output(&self, lines: usize) -> Option<String> {
        self.runner.as_ref()?.live_output(lines)
    }

    /// When a step that waits for its provider will be tried again.
    pub fn retries_at(&self) -> Option<Timestamp> {
        self.runner.as_ref()?.retries_at()
    }

    pub fn turn_fault(&self) -> Option<TurnFault> {
        self.runner.as_ref()?.turn_fault()
    }

    pub fn providers(&mut self) -> Option<&mut Providers> {
        self.runner.as_mut().map(|runner| &mut runner.providers)
    }

    pub(super) fn amend(&mut self, amendment: &Amendment) {
        if let Some(runner) = &mut self.runner {
            runner.amend(amendment);
        }
    }

    pub fn on_slept(&mut self, time: SignedDuration) {
        if let Some(runner) = &mut self.runner {
            runner.on_slept(time);
        }
    }

    /// This grows each time that a run goes on after a pause or a failure.
    pub fn resumptions(&self) -> u64 {
        self.resumptions
    }

    pub(super) fn permit(&self, cx: &Context, program: &Program) -> Result<(), Problem> {
        cx.require_pi()?;
        cx.require_ownership()?;
        let plan = program.source.item_plan();
        let mut models: Vec<Option<&str>> = Vec::from_iter(plan.map(|_| None));
        for name in program.other_models() {
            cx.catalog().find(name)?;
            models.push(Some(name));
        }
        let messages = program.steps.iter().filter(|step| step.action.asks_model());
        for model in models.into_iter().chain(messages.map(|step| step.options.model.as_deref())) {
            program.budget.check_price(cx.catalog(), model)?;
            if let Some(unpriced) = cx.catalog().unpriced(model)
                && plan.is_some_and(|plan| plan.tries.max_cost.is_some())
            {
                return Err(RunError::ItemCostUnknown(unpriced.to_owned()).into());
            }
        }
        if self.runner.as_ref().is_some_and(|runner| runner.is_at_home(cx) && runner.is_on_other_model()) {
            return Err(RunError::ModelNotRestored.into());
        }
        Ok(())
    }

    /// Whether pi has the run's conversation open.
    pub(super) fn is_at_home(&self, cx: &Context) -> bool {
        self.runner.as_ref().is_some_and(|runner| runner.is_at_home(cx))
    }

    /// A plan's run has taken this one's place.
    pub(super) fn forget(&mut self) {
        self.runner = None;
    }

    pub(super) fn begin(&mut self, cx: &mut Context, program: Program) {
        let mut run = Run::new(program);
        run.notes.began = Some(cx.now());
        let mut runner = Runner::new(run, Journal::default(), cx.conversation());
        if let Some(earlier) = self.runner.take().filter(|_| runner.run().program.source == Source::Assignment) {
            runner.providers = earlier.providers;
        }
        self.runner = Some(runner);
        cx.show(Show::Reveal(Panel::Run));
    }

    /// Goes on at the step that was interrupted or failed, or with `skip` at the one after it. Returns the program, if
    /// the run was not active before.
    pub fn resume(&mut self, cx: &mut Context, skip: bool) -> Result<Option<&Program>, Problem> {
        cx.require_pi()?;
        cx.require_ownership()?;
        let runner = self.runner.as_mut().ok_or(RunError::NoRun)?;
        let was_active = runner.run().is_active();
        if !was_active {
            if !runner.is_at_home(cx) {
                return Err(RunError::Elsewhere.into());
            }
            runner.resume(cx)?;
        }
        if skip {
            runner.halt(cx, Halt::Skip, true);
        } else if was_active {
            runner.press_on(cx.now())?;
        }
        if was_active {
            return Ok(None);
        }
        self.resumptions += 1;
        cx.show(Show::Reveal(Panel::Run));
        Ok(self.run().map(|run| &run.program))
    }

    pub fn mention_changed_source(&self, cx: &mut Context) {
        if let Some(run) = self.run() {
            let title = &run.program.title;
            let text = format!("{title} has changed since this run began. The run keeps the steps that it began with.");
            cx.notify(Level::Warning, &text);
        }
    }

    pub fn pause(&mut self, cx: &mut Context, at_once: bool) -> Result<(), RunError> {
        self.active_run().ok_or(RunError::NotRunning)?;
        self.halt_and_say(cx, Halt::Pause(PauseReason::Asked), at_once);
        Ok(())
    }

    pub fn stop(&mut self, cx: &mut Context, at_once: bool) -> Result<(), RunError> {
        self.run().filter(|run| !matches!(run.state, RunState::Ended(_))).ok_or(RunError::NotRunning)?;
        self.halt_and_say(cx, Halt::Stop, at_once);
        Ok(())
    }

    fn halt_and_say(&mut self, cx: &mut Context, halt: Halt, at_once: bool) {
        let Some(runner) = &mut self.runner else { return };
        let verb = if halt == Halt::Stop { "stop" } else { "pause" };
        runner.halt(cx, halt, at_once);
        if !at_once && runner.run().is_active() {
            cx.notify(Level::Info, &format!("The run will {verb} after its current step."));
        }
    }

    /// Pauses an active run after its step, unless it is halting anyway.
    pub fn pause_for(&mut self, cx: &mut Context, reason: PauseReason) {
        if let Some(runner) =
            self.runner.as_mut().filter(|runner| runner.run().is_active() && runner.run().halt.is_none())
        {
            runner.halt(cx, Halt::Pause(reason), false);
        }
    }

    /// Pauses an active run now, because the conversation is no longer where the run left it.
    pub fn interrupt(&mut self, cx: &mut Context, reason: PauseReason) {
        if let Some(runner) = &mut self.runner {
            runner.interrupt(cx, reason);
        }
    }

    pub fn on_escape(&mut self, cx: &mut Context) {
        if let Some(runner) = &mut self.runner {
            runner.on_escape(cx);
        }
    }

    pub fn on_provider_error(&mut self, error: ProviderError) {
        if let Some(runner) = &mut self.runner {
            runner.on_provider_error(error);
        }
    }

    /// Says what the bridge is to watch in the turn that begins. Outside a run, that is nothing.
    pub fn watch_for_turn(&self) -> Option<Watch> {
        let has_limit = self.active_run()?.program.tool_timeout.limit().is_some();
        let intercept = if has_limit { vec!["bash"] } else { Vec::new() };
        Some(Watch { intercept, mark_variable: ProcessMark::VARIABLE })
    }

    pub fn on_activity(&mut self, cx: &mut Context, activity: Activity, is_own_tool: bool) {
        if let Some(runner) = &mut self.runner {
            runner.on_activity(cx, activity, is_own_tool);
        }
    }

    /// Returns what the model is to be told along with the result.
    pub fn on_call_result(&mut self, cx: &mut Context, result: CallResult, is_own_tool: bool) -> Vec<String> {
        self.runner.as_mut().map(|runner| runner.on_call_result(cx, result, is_own_tool)).unwrap_or_default()
    }

    pub fn on_tools_ended(&mut self) {
        if let Some(runner) = &mut self.runner {
            runner.on_tools_ended();
        }
    }

    pub fn count_time(&mut self, passed: SignedDuration) {
        if let Some(runner) = &mut self.runner {
            runner.count_time(passed);
        }
    }

    pub fn count_usage(&mut self, cx: &Context, usage: Usage) {
        if let Some(runner) = &mut self.runner {
            runner.count_usage(cx, usage);
        }
    }

    /// Takes up the unfinished run of the conversation that pi has open, if it has one and no other pi-suite is at it.
    pub fn adopt(&mut self, cx: &mut Context) {
        if self.active_run().is_some() {
            return;
        }
        if let Err(why) = cx.require_ownership() {
            self.runner.take_if(|runner| runner.belongs_to(cx.conversation()));
            if matches!(why, Unavailable::OwnedByAnother { .. }) && cx.is_interactive() {
                cx.notify(Level::Warning, &format!("{why} Until then, nothing is run or rewound here."));
            }
            return;
        }
        if self.belongs_to(cx.conversation()) {
            return;
        }
        let (mut run, journal) = match Journal::restore(cx.conversation(), cx.session(), cx.now()) {
            Ok(Some(found)) => found,
            Ok(None) => return,
            Err(why) => {
                return cx.notify(Level::Warning, &format!("This conversation's last run cannot be resumed: {why}."));
            }
        };
        if run.is_active() {
            run.interrupt(PauseReason::FoundActive, cx.now());
        }
        // A failure that the user has talked past is old news, though it can still be retried.
        let mut since_run =
            cx.session().entries().iter().rev().take_while(|entry| entry.custom(journal::ENTRY).is_none());
        let is_old_news =
            matches!(run.state, RunState::Ended(_)) && since_run.any(|entry| matches!(entry.kind, Kind::User { .. }));
        if !is_old_news {
            cx.show(Show::Reveal(Panel::Run));
            cx.notify(Level::Warning, &format!("{}. Go on with /workflow resume.", run.headline()));
        }
        self.runner = Some(Runner::new(run, journal, cx.conversation()));
    }
}

impl Feature for Runs {
    fn owner(&self) -> Option<Owner> {
        Some(OWNER)
    }

    fn on_job(&mut self, cx: &mut Context, ticket: Ticket, result: JobResult) {
        if let Some(runner) = &mut self.runner {
            runner.on_job(cx, ticket, result);
        }
    }

    fn on_program(&mut self, cx: &mut Context, ticket: Ticket, event: ProgramEvent) {
        if let Some(runner) = &mut self.runner {
            runner.on_program(cx, ticket, event);
        }
    }

    fn on_opened(&mut self, cx: &mut Context, opening: &Opening) {
        if let (Opening::InPlaceOf(earlier), Some(runner)) = (opening, &mut self.runner)
            && runner.belongs_to(earlier)
        {
            runner.move_to(cx.conversation());
        }
        self.adopt(cx);
    }

    fn on_loss(&mut self, cx: &mut Context, loss: Loss) {
        let Some(runner) = &mut self.runner else { return };
        match loss {
            Loss::Link => runner.on_link_lost(),
            Loss::Pi | Loss::Conversation => runner.interrupt(cx, loss.into()),
        }
    }

    fn on_turn_began(&mut self, _cx: &mut Context) {
        if let Some(runner) = &mut self.runner {
            runner.on_turn_began();
        }
    }

    fn on_turn_ended(&mut self, cx: &mut Context, aborted: bool) {
        if let Some(runner) = &mut self.runner {
            runner.on_turn_ended(cx, aborted);
        }
    }

    fn advance(&mut self, cx: &mut Context) {
        match &mut self.runner {
            Some(runner) => runner.advance(cx),
            None => cx.release(OWNER),
        }
    }

    fn is_busy(&self) -> bool {
        self.runner.as_ref().is_some_and(Runner::is_busy)
    }

    fn deadline(&self, now: Timestamp) -> Option<Timestamp> {
        self.runner.as_ref()?.deadline(now)
    }
}
