//! Where features meet each other and the host. One feature returns a value, and it is passed on from here.

use super::calls::Call;
use super::{Effect, Engine, Features, wal};
use crate::checkpoint::CheckpointJob;
use crate::features::items::{ItemRequest, Items, Partners};
use crate::features::plan::PlanRequest;
use crate::features::run::{FileQuery, FilesSeen, IfPaused, JumpDuringRun, PauseReason, RunError};
use crate::features::wal::{WalCommand, WalRequest};
use crate::features::workflow::commands::{self, WorkflowCommand};
use crate::features::workflow::named::arguments::{FileCall, Intent};
use crate::features::workflow::named::{FileRun, Launch};
use crate::features::workflow::{Program, Source, StepKind, StoreJob};
use crate::features::{Context, Refusal, WorkflowId};
use crate::git::{GitError, WorkTree};
use crate::pi::protocol::Level;

impl Engine {
    /// Returns whether any feature had something.
    pub(super) fn hand_over(&mut self) -> bool {
        let effects_before = self.effects.len();
        for (ticket, request) in self.features.items.take_requests() {
            self.effects.push(match request {
                ItemRequest::Job(job) => Effect::Items(ticket, job),
                ItemRequest::Checkpoint(job) => Effect::Checkpoint(ticket, job),
            });
        }
        for (ticket, job) in self.features.timeline.take_jobs() {
            self.effects.push(Effect::Checkpoint(ticket, job));
        }
        match self.features.runs.take_file_query() {
            Some((ticket, FileQuery::Look { since, scan })) => {
                self.effects.push(Effect::Checkpoint(ticket, CheckpointJob::Look { since, scan }));
            }
            Some((ticket, FileQuery::Uncommitted)) => self.effects.push(Effect::CheckChanges(ticket)),
            None => {}
        }
        for (ticket, job) in self.features.review.take_jobs() {
            self.serve_review(ticket, job);
        }
        if let Some(job) = self.features.launcher.take_job() {
            self.use_stores(job);
        }
        for job in self.features.library.take_jobs() {
            self.use_stores(job);
        }
        let (items, mut partners) = self.features.items_with_partners();
        let mut any = items.advance_with(&mut self.shared.context(), &mut partners);
        any |= self.effects.len() > effects_before || !self.shared.orders.is_empty();
        let agreed = self.features.runs.take_agreed_start().map(|program| (program, IfPaused::Replace));
        if let Some((program, if_paused)) = agreed.or_else(|| self.features.launcher.take_start()) {
            let cx = &mut self.shared.context();
            let started = start_run(&mut self.features, cx, program, if_paused);
            cx.report(started);
            any = true;
        }
        for request in self.features.plan.take_requests() {
            self.serve_plan(request);
            any = true;
        }
        for request in self.features.wal.take_requests() {
            self.serve_wal(request);
            any = true;
        }
        any
    }

    fn serve_plan(&mut self, request: PlanRequest) {
        let cx = &mut self.shared.context();
        match request {
            PlanRequest::File(ticket, job) => self.effects.push(Effect::PlanFile(ticket, job)),
            PlanRequest::Watch(file) => self.effects.push(Effect::WatchPlan(file)),
            PlanRequest::ProbeSandbox => self.effects.push(Effect::ProbeSandbox),
            PlanRequest::Confine { id, command, shell, confinement } => {
                self.effects.push(Effect::Confine { id, command, shell, confinement });
            }
            PlanRequest::ReadStores => self.features.library.request(StoreJob::Load),
            PlanRequest::PauseRun => self.features.runs.pause_for(cx, PauseReason::Planning),
            PlanRequest::Review(workflow) => self.calls.push(Call::Review(workflow)),
            PlanRequest::Ticked(file) => self.features.timeline.note_own_write(cx, file),
        }
    }

    fn serve_wal(&mut self, request: WalRequest) {
        let cx = &mut self.shared.context();
        match request {
            WalRequest::File(ticket, job) => self.effects.push(Effect::Wal(ticket, job)),
            WalRequest::Describe(script) => cx.notify(Level::Info, &wal::program_of(&script).describe(0)),
            WalRequest::Replay { script, said_yes } => {
                let if_paused = if said_yes { IfPaused::Replace } else { IfPaused::Ask };
                let started = start_run(&mut self.features, cx, wal::program_of(&script), if_paused);
                cx.report(started);
            }
            WalRequest::Import(script, name) => self.calls.push(Call::Import(script, name)),
            WalRequest::SourceChanged => self.features.runs.mention_changed_source(cx),
        }
    }
}

impl Features {
    pub(super) fn items_with_partners(&mut self) -> (&mut Items, Partners<'_>) {
        let Self { items, runs, timeline, checklist, plan, library, .. } = self;
        (items, Partners { runs, timeline, checklist, plan, library })
    }
}

pub(super) fn start_run(
    features: &mut Features,
    cx: &mut Context,
    program: Program,
    if_paused: IfPaused,
) -> Result<(), Refusal> {
    features.plan.permit_runs()?;
    features.runs.start(cx, program, if_paused)
}

pub(super) fn start_review(features: &mut Features, cx: &mut Context, workflow: &WorkflowId) -> Result<(), Refusal> {
    let stores = features.library.stores()?;
    if let WorkflowId::File(name) = workflow {
        let call = FileCall { workflow: stores.file(name)?.clone(), run: FileRun::review(), intent: Intent::Run };
        return call_file(features, cx, call);
    }
    let program = Source::review(workflow).resolve(stores)?;
    start_run(features, cx, program, IfPaused::Ask)
}

fn call_file(features: &mut Features, cx: &mut Context, call: FileCall) -> Result<(), Refusal> {
    let FileCall { workflow, run, intent } = call;
    let if_paused = match intent {
        Intent::Run => IfPaused::Ask,
        Intent::RunAgreed => IfPaused::Replace,
        Intent::Agree => return features.launcher.ask(cx, workflow, None),
        Intent::DryRun => {
            let program = workflow.preview(&run)?;
            cx.notify(Level::Info, &program.describe(program.answered_in(cx.session())));
            return Ok(());
        }
    };
    // Nobody should fill in a form for a run that cannot start.
    features.plan.permit_runs()?;
    if let Some(other) = features.runs.active_run() {
        return Err(RunError::AnotherIsRunning(other.program.title.clone()).into());
    }
    features.launcher.launch(cx, Launch { workflow, run, if_paused }, intent == Intent::RunAgreed)
}

pub(super) fn workflow_command(features: &mut Features, cx: &mut Context, args: &str) -> Result<(), Refusal> {
    let stores = features.library.stores()?;
    let command = WorkflowCommand::parse(args, stores)?;
    if matches!(command, WorkflowCommand::Start(..) | WorkflowCommand::DryRun(_)) {
        for warning in stores.warnings() {
            cx.notify(Level::Warning, &warning);
        }
    }
    match command {
        WorkflowCommand::Start(program, if_paused) => start_run(features, cx, program, if_paused)?,
        WorkflowCommand::DryRun(program) => {
            cx.notify(Level::Info, &program.describe(program.answered_in(cx.session())));
        }
        WorkflowCommand::File(call) => call_file(features, cx, call)?,
        WorkflowCommand::List => cx.notify(Level::Info, &commands::list(stores)?),
        WorkflowCommand::Pause { at_once } => features.runs.pause(cx, at_once)?,
        WorkflowCommand::Resume { skip } => resume_run(features, cx, skip)?,
    }
    Ok(())
}

/// The run keeps the steps that it began with, so the user is told if their source has changed since.
fn resume_run(features: &mut Features, cx: &mut Context, skip: bool) -> Result<(), Refusal> {
    features.plan.permit_runs()?;
    let Some(program) = features.runs.resume(cx, skip)? else { return Ok(()) };
    match &program.source {
        Source::Wal { path, digest } => features.wal.compare(cx, path.clone(), digest.clone()),
        // A plan is read afresh for each item.
        Source::Items(_) => {}
        source => {
            if source.resolve(features.library.stores()?).ok().is_none_or(|newer| program.differs_from(newer)) {
                features.runs.mention_changed_source(cx);
            }
        }
    }
    Ok(())
}

pub(super) fn stop_command(features: &mut Features, cx: &mut Context, args: &str) -> Result<(), Refusal> {
    let at_once = match args {
        "" => false,
        "now" => true,
        other => return Err(Refusal::unknown(other)),
    };
    // Beside a run, a /cmd has no step to finish, so only "now" ends it.
    let ended_a_command = (at_once || features.runs.active_run().is_none()) && features.manual_steps.end_commands(cx);
    match features.runs.stop(cx, at_once) {
        Err(_) if ended_a_command => Ok(()),
        result => Ok(result?),
    }
}

pub(super) fn manual_step(
    features: &mut Features,
    cx: &mut Context,
    kind: StepKind,
    args: &str,
) -> Result<(), Refusal> {
    if kind == StepKind::Tree && features.runs.active_run().is_some() {
        return Err(JumpDuringRun.into());
    }
    features.manual_steps.start(cx, features.library.stores()?, kind, args)
}

pub(super) fn wal_command(features: &mut Features, cx: &mut Context, args: &str) -> Result<(), Refusal> {
    let command = WalCommand::parse(args)?;
    if command.runs_steps() {
        features.plan.permit_runs()?;
    }
    features.wal.execute(cx, command)
}

pub(super) fn work_tree_seen(result: Result<WorkTree, GitError>) -> FilesSeen {
    result.map_or_else(|why| FilesSeen::Failed(why.into()), FilesSeen::WorkTree)
}
