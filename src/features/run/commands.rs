//! `/workflow` and the commands beside it. Each reads its words into a value, which views can also give directly.

use super::start::ask_consent;
use super::{Agreed, Consent, JumpDuringRun, PauseReason, RunStart, start};
use crate::features::workflow::commands::{self, WorkflowCommand};
use crate::features::workflow::named::FileRun;
use crate::features::workflow::named::arguments::{FileCall, Intent};
use crate::features::workflow::{Number, Program, Source, StepKind, Stores};
use crate::features::{Context, Features, Problem, RunControl, WorkflowId, conductor};
use crate::pi::protocol::Level;

pub fn workflow(features: &mut Features, cx: &mut Context, args: &str) -> Result<(), Problem> {
    let stores = features.library.stores()?;
    let command = WorkflowCommand::parse(args, stores)?;
    if matches!(command, WorkflowCommand::Start { .. } | WorkflowCommand::DryRun(_)) {
        mention_warnings(cx, stores);
    }
    match command {
        WorkflowCommand::Start { program, said_yes } => {
            start(features, cx, RunStart::of(program, Agreed::by_flag(said_yes)))?;
        }
        WorkflowCommand::DryRun(program) => describe(cx, &program),
        WorkflowCommand::File(FileCall { workflow, run, intent }) => match intent {
            Intent::Run => start(features, cx, RunStart::of_file(workflow, run, Agreed::default()))?,
            Intent::RunAgreed => start(features, cx, RunStart::of_file(workflow, run, Agreed::Everything))?,
            Intent::Agree => control(features, cx, RunControl::AskConsent(workflow.name.clone()))?,
            Intent::DryRun => describe(cx, &workflow.preview(&run)?),
        },
        WorkflowCommand::List => cx.notify(Level::Info, &commands::list(stores)?),
        WorkflowCommand::Control(wanted) => control(features, cx, wanted)?,
    }
    Ok(())
}

fn mention_warnings(cx: &mut Context, stores: &Stores) {
    for warning in stores.warnings() {
        cx.notify(Level::Warning, &warning);
    }
}

fn describe(cx: &mut Context, program: &Program) {
    cx.notify(Level::Info, &program.describe(program.answered_in(cx.session())));
}

pub fn workflow_stop(features: &mut Features, cx: &mut Context, args: &str) -> Result<(), Problem> {
    match args {
        "" => control(features, cx, RunControl::Stop),
        "now" => control(features, cx, RunControl::StopNow),
        other => Err(Problem::unknown(other)),
    }
}

pub fn manual_step(features: &mut Features, cx: &mut Context, kind: StepKind, number: Number) -> Result<(), Problem> {
    if kind == StepKind::Tree && cx.underway().run {
        return Err(JumpDuringRun.into());
    }
    features.manual_steps.start(cx, features.library.stores()?, kind, number)
}

/// Whether the stores must be read afresh before [`control`] is called.
pub fn reads_stores(control: &RunControl) -> bool {
    !matches!(control, RunControl::Pause | RunControl::PauseNow | RunControl::Stop | RunControl::StopNow)
}

pub fn control(features: &mut Features, cx: &mut Context, control: RunControl) -> Result<(), Problem> {
    let is_of_a_plan = features.conductor.get().is_some();
    let wanted = match control {
        RunControl::Start(WorkflowId::Numbered(number)) => {
            let stores = features.library.stores()?;
            let program = Program::resolve(stores, Number(number), None)?;
            mention_warnings(cx, stores);
            RunStart::of(program, Agreed::default())
        }
        RunControl::Review(workflow @ WorkflowId::Numbered(_)) => {
            RunStart::of(Source::review(&workflow).resolve(features.library.stores()?)?, Agreed::default())
        }
        RunControl::Start(WorkflowId::File(name)) => start_of_file(features, &name, FileRun::default())?,
        RunControl::Review(WorkflowId::File(name)) => start_of_file(features, &name, FileRun::review())?,
        RunControl::AskConsent(name) => {
            let consent = Consent::to_any_workflow(features.library.stores()?.file(&name)?);
            return ask_consent(cx, Consent { answers: &[("y", "agree")], ..consent }, |_, _| Ok(()));
        }
        RunControl::Pause | RunControl::PauseNow | RunControl::Resume | RunControl::Skip if is_of_a_plan => {
            return conductor::control(features, cx, &control);
        }
        RunControl::Pause => return Ok(features.runs.pause(cx, false)?),
        RunControl::PauseNow => return Ok(features.runs.pause(cx, true)?),
        RunControl::Stop => return stop(features, cx, false),
        RunControl::StopNow => return stop(features, cx, true),
        RunControl::Resume => return resume(features, cx, false),
        RunControl::Skip => return resume(features, cx, true),
    };
    start(features, cx, wanted)
}

fn start_of_file(features: &Features, name: &str, run: FileRun) -> Result<RunStart, Problem> {
    Ok(RunStart::of_file(features.library.stores()?.file(name)?.clone(), run, Agreed::default()))
}

fn stop(features: &mut Features, cx: &mut Context, at_once: bool) -> Result<(), Problem> {
    // Beside a run, a /cmd has no step to finish, so only "now" ends it.
    let ended_a_command = (at_once || !cx.underway().has_run()) && features.manual_steps.end_commands(cx);
    let stopped = match features.conductor.get() {
        Some(_) => conductor::control(features, cx, if at_once { &RunControl::StopNow } else { &RunControl::Stop }),
        None => features.runs.stop(cx, at_once).map_err(Problem::from),
    };
    if ended_a_command { Ok(()) } else { stopped }
}

/// The run keeps the steps that it began with, so the user is told if their source has changed since.
fn resume(features: &mut Features, cx: &mut Context, skip: bool) -> Result<(), Problem> {
    features.plan.permit_runs()?;
    let Some(program) = features.runs.resume(cx, skip)? else { return Ok(()) };
    match &program.source {
        // The WAL feature looks after its own files.
        Source::Assignment | Source::Wal { .. } => {}
        source => {
            if source.resolve(features.library.stores()?).ok().is_none_or(|newer| program.differs_from(newer)) {
                features.runs.mention_changed_source(cx);
            }
        }
    }
    Ok(())
}

/// An active run pauses after its step when the user switches plan mode on.
pub fn pause_for_planning(features: &mut Features, cx: &mut Context) {
    if features.plan.pending_switch() == Some(true) {
        features.runs.pause_for(cx, PauseReason::Planning);
    }
}
