//! Every run starts here. What cannot work is refused first. Then come the user's consent, the missing values, and the
//! question about a paused run.

use std::sync::Arc;

use super::{Agreed, Consent, RunError, RunState, latest};
use crate::engine::queue::Owner;
use crate::features::workflow::named::{FileRun, NamedWorkflow, Values};
use crate::features::workflow::{Amendment, Library, Program, Source, StoreJob};
use crate::features::{Ask, Context, Feature, Features, Panel, Problem, RunControl, conductor, io};

const OWNER: Owner = Owner("the start of a run");

/// It holds the steps as they were shown, so those are what runs, whatever their file holds by then.
#[derive(Debug)]
pub struct RunStart {
    steps: Steps,
    needs: Vec<Consent>,
    agreed: Agreed,
    /// The run carries out the plan that is being made, and so ends plan mode.
    takes_plan_over: bool,
}

#[derive(Debug)]
enum Steps {
    Ready(Box<Program>),
    /// Some of its values may be missing.
    OfFile(Launch),
}

#[derive(Debug)]
pub struct Launch {
    pub workflow: Arc<NamedWorkflow>,
    pub run: FileRun,
}

impl RunStart {
    pub fn of(program: Program, agreed: Agreed) -> Self {
        Self { steps: Steps::Ready(Box::new(program)), needs: Vec::new(), agreed, takes_plan_over: false }
    }

    pub fn of_file(workflow: Arc<NamedWorkflow>, run: FileRun, agreed: Agreed) -> Self {
        let needs = Consent::to_workflow(&workflow).into_iter().collect();
        Self { steps: Steps::OfFile(Launch { workflow, run }), needs, agreed, takes_plan_over: false }
    }

    pub fn needing(mut self, needs: impl IntoIterator<Item = Consent>) -> Self {
        self.needs.extend(needs);
        self
    }

    pub fn taking_plan_over(self) -> Self {
        Self { takes_plan_over: true, ..self }
    }
}

/// Starts the run, or asks the user for what it lacks and comes back here with the answer.
pub fn start(features: &mut Features, cx: &mut Context, start: RunStart) -> Result<(), Problem> {
    if !start.takes_plan_over {
        features.plan.permit_runs()?;
    }
    require_none_active(features)?;
    if let Steps::OfFile(Launch { workflow, run }) = &start.steps {
        workflow.preview(run)?;
    }
    if let Some(consent) = start.agreed.lacks(start.needs.clone()).into_iter().next() {
        return ask_and_start(cx, consent, start);
    }
    let program = match start.steps {
        Steps::Ready(program) => *program,
        Steps::OfFile(Launch { ref workflow, ref run }) => {
            if cx.is_interactive() && !workflow.missing(&run.values).is_empty() {
                features.launcher = Launcher { waiting: Some(start), problem: None };
                return cx.open(Panel::Values);
            }
            workflow.program(run)?
        }
    };
    features.runs.permit(cx, &program)?;
    if let Some(consent) = start.agreed.lacks(consent_to_replace(features, cx, &program)).pop() {
        return ask_and_start(cx, consent, RunStart { steps: Steps::Ready(Box::new(program)), ..start });
    }
    let takes_plan_over = start.takes_plan_over;
    let on_begun = move |features: &mut Features, cx: &mut Context| {
        if takes_plan_over { features.plan.hand_over(cx) } else { Ok(()) }
    };
    if matches!(program.source, Source::Items(_)) {
        conductor::start(cx, program, move |features, cx| {
            features.runs.forget();
            on_begun(features, cx)
        });
        return Ok(());
    }
    features.conductor.forget(cx);
    features.runs.begin(cx, program);
    on_begun(features, cx)
}

/// Goes on with the conversation's run, and changes its program first.
pub fn resume_amended(features: &mut Features, cx: &mut Context, amendment: &Amendment) -> Result<(), Problem> {
    if let Some(found) = latest(features).filter(|_| *amendment != Amendment::default()) {
        if amendment.jobs > Some(1) && found.plan_run().is_some_and(|run| run.project.top.is_none()) {
            return Err(RunError::JobsOutsideGit.into());
        }
        let mut program = found.program().clone();
        program.amend(amendment);
        features.runs.permit(cx, &program)?;
        features.runs.amend(amendment);
        features.conductor.amend(amendment);
    }
    cx.control_run(RunControl::Resume);
    Ok(())
}

pub fn require_none_active(features: &Features) -> Result<(), RunError> {
    match latest(features).filter(|run| run.is_active()) {
        Some(other) => Err(RunError::AnotherIsRunning(other.program().title.clone())),
        None => Ok(()),
    }
}

/// What the user must agree to if `program` would take a paused run's place.
fn consent_to_replace(features: &Features, cx: &Context, program: &Program) -> Option<Consent> {
    let is_at_home = features.runs.is_at_home(cx) || features.conductor.is_at_home(cx);
    let paused = latest(features).filter(|run| is_at_home && matches!(run.state(), RunState::Paused(_)))?;
    let headline = paused.headline();
    Some(Consent {
        title: "Drop the paused run?".to_owned(),
        text: format!("{headline}.\n\nIf you start {}, the paused run can no longer be resumed.", program.title),
        answers: &[("y", "drop it, and start")],
        hint: "To drop it, add --yes. To go on with it, resume it.",
        subject: None,
    })
}

fn ask_and_start(cx: &mut Context, consent: Consent, mut agreed_start: RunStart) -> Result<(), Problem> {
    agreed_start.agreed.add(&consent);
    ask_consent(cx, consent, |features, cx| start(features, cx, agreed_start))
}

/// Asks the user, and remembers a yes.
pub(super) fn ask_consent(
    cx: &mut Context,
    Consent { title, text, answers, hint, subject }: Consent,
    if_agreed: impl FnOnce(&mut Features, &mut Context) -> Result<(), Problem> + 'static,
) -> Result<(), Problem> {
    cx.ask(Ask { title, text, answers }, hint, |features, cx| {
        if let Some(subject) = subject {
            cx.request(OWNER, io::trust(subject), |_, cx, remembered| {
                cx.report(remembered);
                Library::request(cx, StoreJob::Look);
            });
        }
        if_agreed(features, cx)
    })
}

/// The form that asks for a workflow file's missing values.
#[derive(Default)]
pub struct Launcher {
    waiting: Option<RunStart>,
    /// Why the values that were last given cannot be used.
    problem: Option<Problem>,
}

impl Launcher {
    /// The launch that waits for the form.
    pub fn form(&self) -> Option<&Launch> {
        match &self.waiting.as_ref()?.steps {
            Steps::OfFile(launch) => Some(launch),
            Steps::Ready(_) => None,
        }
    }

    pub fn problem(&self) -> Option<&Problem> {
        self.problem.as_ref()
    }
}

impl Feature for Launcher {}

/// Takes the form's values, or with `None` calls the start off. Values that are refused leave the form open.
pub fn take_values(features: &mut Features, cx: &mut Context, values: Option<Values>) -> Result<(), Problem> {
    let launcher = &mut features.launcher;
    let (Some(Launch { workflow, run }), Some(values)) = (launcher.form(), values) else {
        launcher.waiting = None;
        return Ok(());
    };
    match workflow.program(&FileRun { values, ..run.clone() }) {
        Ok(program) => {
            if let Some(waiting) = launcher.waiting.take() {
                start(features, cx, RunStart { steps: Steps::Ready(Box::new(program)), ..waiting })?;
            }
        }
        Err(why) => launcher.problem = Some(why.into()),
    }
    Ok(())
}
