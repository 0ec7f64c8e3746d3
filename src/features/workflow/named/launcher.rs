//! What comes between naming a workflow file and its run: the user's agreement, and then the missing values.

use std::sync::Arc;

use super::{FileRun, NamedWorkflow, Values};
use crate::engine::queue::Owner;
use crate::features::run::IfPaused;
use crate::features::workflow::{Program, StoreJob};
use crate::features::{Ask, Context, Feature, Panel, Refusal};

const OWNER: Owner = Owner("the workflow file");

/// It holds the workflow as it was shown, so that is what runs, whatever the file holds by then.
pub struct Launch {
    pub workflow: Arc<NamedWorkflow>,
    pub run: FileRun,
    pub if_paused: IfPaused,
}

#[derive(Default)]
enum Stage {
    #[default]
    Idle,
    /// The user is asked to agree to the workflow. With no launch, nothing follows from a yes.
    Asking(Arc<NamedWorkflow>, Option<Launch>),
    Filling(Launch),
    Ready(Box<Program>, IfPaused),
}

#[derive(Default)]
pub struct Launcher {
    stage: Stage,
    job: Option<StoreJob>,
    /// Why the values that were last given in the form cannot be used.
    problem: Option<String>,
}

impl Launcher {
    /// `is_agreed` is whether the user has agreed for this run, with `--yes`.
    pub fn launch(&mut self, cx: &mut Context, launch: Launch, is_agreed: bool) -> Result<(), Refusal> {
        // What would be refused in the end is refused before any question.
        launch.workflow.preview(&launch.run)?;
        if is_agreed || launch.workflow.is_trusted {
            self.go_on(cx, launch)
        } else {
            self.ask(cx, Arc::clone(&launch.workflow), Some(launch))
        }
    }

    /// Shows the workflow, and remembers a yes.
    pub fn ask(&mut self, cx: &mut Context, workflow: Arc<NamedWorkflow>, then: Option<Launch>) -> Result<(), Refusal> {
        let answers: &[_] = if then.is_some() { &[("y", "agree, and run")] } else { &[("y", "agree")] };
        let ask =
            Ask { title: format!("Trust the workflow {}?", workflow.name), text: workflow.consent_text(), answers };
        self.stage = Stage::Asking(workflow, then);
        cx.ask(OWNER, ask, "To agree for this run, add --yes.")
    }

    fn go_on(&mut self, cx: &mut Context, launch: Launch) -> Result<(), Refusal> {
        if cx.is_interactive() && !launch.workflow.missing(&launch.run.values).is_empty() {
            self.stage = Stage::Filling(launch);
            self.problem = None;
            return cx.open(Panel::Values);
        }
        self.stage = Stage::Ready(Box::new(launch.workflow.program(&launch.run)?), launch.if_paused);
        Ok(())
    }

    /// The launch that waits for the form.
    pub fn form(&self) -> Option<&Launch> {
        match &self.stage {
            Stage::Filling(launch) => Some(launch),
            _ => None,
        }
    }

    pub fn problem(&self) -> Option<&str> {
        self.problem.as_deref()
    }

    /// Takes the form's values, or with `None` calls the launch off. Values that are refused leave the form open.
    pub fn on_values(&mut self, values: Option<Values>) {
        let Stage::Filling(launch) = &self.stage else { return };
        let Some(values) = values else {
            self.stage = Stage::Idle;
            return;
        };
        match launch.workflow.program(&FileRun { values, ..launch.run.clone() }) {
            Ok(program) => self.stage = Stage::Ready(Box::new(program), launch.if_paused),
            Err(why) => self.problem = Some(why.to_string()),
        }
    }

    pub fn take_job(&mut self) -> Option<StoreJob> {
        self.job.take()
    }

    pub fn take_start(&mut self) -> Option<(Program, IfPaused)> {
        match std::mem::take(&mut self.stage) {
            Stage::Ready(program, if_paused) => Some((*program, if_paused)),
            other => {
                self.stage = other;
                None
            }
        }
    }
}

impl Feature for Launcher {
    fn owner(&self) -> Option<Owner> {
        Some(OWNER)
    }

    fn on_answer(&mut self, cx: &mut Context, key: Option<char>) {
        let Stage::Asking(workflow, then) = std::mem::take(&mut self.stage) else { return };
        if key.is_none() {
            return;
        }
        self.job = Some(StoreJob::Trust(workflow.subject.clone()));
        if let Some(launch) = then {
            let result = self.go_on(cx, launch);
            cx.report(result);
        }
    }
}
