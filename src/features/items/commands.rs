//! `/plan:run`, and its form.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{FORM, Items};
use crate::engine::queue::Owner;
use crate::features::conductor;
use crate::features::conductor::listing::{self, Listing};
use crate::features::items::io;
use crate::features::items::setup::{CANNOT_UNDO, Choices, SetupError, Survey, Work};
use crate::features::plan::prompts;
use crate::features::run::{self, Agreed, RunStart};
use crate::features::workflow::{
    Amendment, Budget, ItemSource, Library, ResolveError, ReviewAfter, StoreJob, Tries, VerifierChoice,
};
use crate::features::{Context, Features, Panel, Problem, WorkflowId};
use crate::pi::protocol::Level;
use crate::text;

const AGREEMENT: Owner = Owner("an agreement");
/// This file in pi's folder has the user's last choices for each project.
pub const CHOICES_FILE: &str = "pi-suite-items.json";

#[derive(Debug, thiserror::Error)]
enum ItemError {
    #[error("There is no plan and no checklist to work through. Name a file: /plan:run PLAN.md")]
    NothingToWorkThrough,
}

/// What the user does in a panel. An item is given by its number.
#[derive(Debug, Clone)]
pub enum ItemAction {
    /// Open the form for the plan or the checklist that is at hand.
    OpenForm,
    Start(Box<Choices>),
    Cancel,
    Skip {
        item: usize,
    },
}

/// What the form shows.
#[derive(Debug)]
pub struct Draft {
    pub work: Work,
    pub survey: Survey,
    pub choices: Choices,
    /// Where the proposed check comes from, such as "named in the plan".
    pub check_origin: &'static str,
    /// Why the last start was refused.
    pub problem: Option<Problem>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Remembered {
    check: Option<String>,
    commit: bool,
    review: Option<(WorkflowId, ReviewAfter)>,
    budget: Budget,
    fallback_models: Vec<String>,
    verifier: VerifierChoice,
    tries: Tries,
}

fn project_key(cx: &Context) -> String {
    cx.info().map(|info| info.cwd.to_string_lossy().into_owned()).unwrap_or_default()
}

/// The approved or proposed plan, or else the checklist.
fn work_at_hand(features: &Features) -> Result<Work, ItemError> {
    let state = features.plan.state();
    let Some(plan) = features.plan.plan_at_hand() else {
        let listing = Listing::of_checklist(features.checklist.list());
        if listing.entries.is_empty() {
            return Err(ItemError::NothingToWorkThrough);
        }
        return Ok(Work { source: ItemSource::Checklist, listing, notes: String::new(), done_before: Vec::new() });
    };
    let source = match plan.path.clone() {
        Some(path) => ItemSource::File { path },
        None => ItemSource::Text(Arc::clone(&plan.text)),
    };
    let closed = state.steps().into_iter().filter(|tracked| !tracked.is_open() && !tracked.step.ticked);
    let done_before = closed.map(|tracked| listing::id_of(&tracked.step.id)).collect();
    Ok(Work { notes: prompts::notes(state), done_before, ..Work::of_file(source, Arc::clone(&plan.text)) })
}

impl Items {
    pub fn draft(&self) -> Option<&Draft> {
        self.draft.as_ref()
    }

    fn show_form(&mut self, cx: &mut Context, mut work: Work, survey: Survey) -> Result<(), Problem> {
        if let Some((source, text)) = survey.file.clone() {
            work.source = source;
            work.listing = Listing::of_plan(text);
        }
        work.require_open_items()?;
        let stored = self.remembered.get(&project_key(cx)).cloned();
        let remembered: Remembered = stored.and_then(|stored| serde_json::from_value(stored).ok()).unwrap_or_default();
        let candidates = [
            (work.listing.check.clone(), "named in the plan"),
            (remembered.check, "as you chose last time"),
            (survey.proposed_check.clone(), "proposed from the project's files"),
        ];
        let (check, check_origin) = candidates.into_iter().find(|(check, _)| check.is_some()).unwrap_or_default();
        let commits = remembered.commit && survey.no_commits.is_none();
        let choices = Choices {
            check,
            commits,
            review: remembered.review,
            amendment: Amendment {
                budget: remembered.budget,
                fallback_models: remembered.fallback_models,
                allows_red: false,
                jobs: work.proposed_jobs().filter(|_| survey.can_undo()),
            },
            verifier: remembered.verifier,
            tries: remembered.tries,
            ..Choices::default()
        };
        self.draft = Some(Draft { work, survey, choices, check_origin, problem: None });
        cx.open(Panel::ItemForm)
    }
}

pub fn run(features: &mut Features, cx: &mut Context, args: &str) -> Result<(), Problem> {
    if args.is_empty() {
        return open_form(features, cx, None);
    }
    let given = text::unquoted(args).map_err(Problem::usage)?;
    open_form(features, cx, Some(PathBuf::from(given.strip_prefix('@').unwrap_or(given))))
}

pub fn act(features: &mut Features, cx: &mut Context, action: ItemAction) -> Result<(), Problem> {
    match action {
        ItemAction::OpenForm => Library::request_then(cx, StoreJob::Load, |features, cx| open_form(features, cx, None)),
        ItemAction::Start(choices) => survey_and_start(&mut features.items, cx, *choices),
        ItemAction::Cancel => {
            features.items.draft = None;
            cx.abandon(FORM);
        }
        ItemAction::Skip { item } => conductor::skip(features, item - 1)?,
    }
    Ok(())
}

fn open_form(features: &mut Features, cx: &mut Context, file: Option<PathBuf>) -> Result<(), Problem> {
    cx.require_panels()?;
    run::require_none_active(features)?;
    let work = match file {
        None => work_at_hand(features)?,
        Some(path) => {
            features.plan.permit_runs()?;
            Work::of_file(ItemSource::File { path }, "".into())
        }
    };
    let file = match &work.source {
        ItemSource::File { path } => Some(path.clone()),
        _ => None,
    };
    // Files are read in order, so the choices are here before the survey is.
    cx.read_prefs(CHOICES_FILE, |features, _, prefs| {
        features.items.remembered = prefs;
        Vec::new()
    });
    cx.abandon(FORM);
    cx.request(FORM, io::survey_project(file, None), |features, cx, survey| {
        let shown = survey.and_then(|survey| features.items.show_form(cx, work, survey));
        cx.report(shown);
    });
    Ok(())
}

fn survey_and_start(items: &mut Items, cx: &mut Context, choices: Choices) {
    let Some(draft) = &mut items.draft else { return };
    draft.problem = None;
    let check_program = match choices.check_program() {
        Ok(program) => program,
        Err(why) => {
            draft.problem = Some(SetupError::from(why).into());
            return;
        }
    };
    cx.abandon(FORM);
    cx.request(FORM, io::survey_project(None, check_program), move |features, cx, survey| {
        let started = survey.and_then(|survey| start(features, cx, &choices, &survey));
        match (started, &mut features.items.draft) {
            (Err(problem), Some(draft)) => draft.problem = Some(problem),
            _ => features.items.draft = None,
        }
    });
}

fn start(features: &mut Features, cx: &mut Context, choices: &Choices, survey: &Survey) -> Result<(), Problem> {
    let Some(draft) = &features.items.draft else { return Ok(()) };
    let stores = features.library.stores()?;
    if let Some(review) = choices.untrusted_review(stores) {
        return Err(ResolveError::NotTrusted(review.name.clone()).into());
    }
    // The form has shown what the project asked for in its own survey, and nothing newer.
    let survey = &Survey { no_commits: survey.no_commits.clone(), ..draft.survey.clone() };
    let program = draft.work.program(choices, survey, stores)?;
    // The form has shown the check, and has said that a paused run would be dropped.
    run::start(features, cx, RunStart::of(program, Agreed::Everything).taking_plan_over())?;
    if !survey.can_undo() {
        cx.notify(Level::Warning, CANNOT_UNDO);
    }
    if let Some(warning) = survey.sandbox_warning() {
        cx.notify(Level::Warning, &warning);
    }
    if let Some(wish) = survey.new_sandbox_wish() {
        cx.request(AGREEMENT, io::remember_agreement(wish.subject.clone()), |_, cx, stored| cx.report(stored));
    }
    let Choices { check, commits, review, amendment, verifier, tries, .. } = choices.clone();
    let Amendment { budget, fallback_models, .. } = amendment;
    let remembered =
        serde_json::json!(Remembered { check, commit: commits, review, budget, fallback_models, verifier, tries });
    cx.write_prefs(CHOICES_FILE, [(project_key(cx), remembered)].into_iter().collect());
    Ok(())
}
