//! `/plan:run`, `/plan:retry` and `/plan:restore`.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::history::{self, is_rewind};
use super::{ItemRequest, Items, OWNER, Partners};
use crate::features::items::check;
use crate::features::items::jobs::{ItemJob, ItemJobDone};
use crate::features::items::listing::{self, Listing};
use crate::features::items::setup::{CANNOT_UNDO, Choices, SetupError, Survey, Work};
use crate::features::plan::prompts;
use crate::features::run::{IfPaused, Run, RunError, Runs};
use crate::features::workflow::{ItemSource, ItemState, ResolveError, ReviewAfter};
use crate::features::{Context, Panel, Refusal, WorkflowId};
use crate::pi::protocol::{Completion, Level};
use crate::text;

/// This file in pi's folder has the user's last choices for each project.
const CHOICES_FILE: &str = "pi-suite-items.json";

#[derive(Debug, thiserror::Error)]
enum ItemError {
    #[error("There is no plan and no checklist to work through. Name a file: /plan:run PLAN.md")]
    NothingToWorkThrough,
    #[error("Give an item's number")]
    NoNumber,
    #[error("This conversation's last run has no item {0}.")]
    NoSuchItem(usize),
    #[error("Item {0} is {1}, and not set aside.")]
    NotSetAside(usize, &'static str),
    #[error("Item {0} has no changes that are set aside.")]
    NothingToRestore(usize),
}

/// What the user does in the form.
#[derive(Debug)]
pub enum ItemAction {
    Start(Choices),
    Cancel,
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
    pub problem: Option<String>,
}

pub(super) enum Surveying {
    /// For the form, with the work unless its file has to be read first.
    Form(Work),
    Start(Choices),
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Remembered {
    check: Option<String>,
    commit: bool,
    review: Option<(WorkflowId, ReviewAfter)>,
    budget: crate::features::workflow::Budget,
}

fn project_key(cx: &Context) -> String {
    cx.info().map(|info| info.cwd.to_string_lossy().into_owned()).unwrap_or_default()
}

/// The approved or proposed plan, or else the checklist.
fn work_at_hand(partners: &Partners) -> Result<Work, ItemError> {
    let state = partners.plan.state();
    let Some(plan) = partners.plan.plan_at_hand() else {
        let listing = Listing::of_checklist(partners.checklist.list());
        if listing.entries.is_empty() {
            return Err(ItemError::NothingToWorkThrough);
        }
        return Ok(Work { source: ItemSource::Checklist, listing, notes: String::new(), done_before: Vec::new() });
    };
    let source = match plan.path.clone() {
        Some(path) => ItemSource::File { path, in_checkpoints: None },
        None => ItemSource::Text(Arc::clone(&plan.text)),
    };
    let closed = state.steps().into_iter().filter(|tracked| !tracked.is_open() && !tracked.step.ticked);
    let done_before = closed.map(|tracked| listing::id_of(&tracked.step.id)).collect();
    Ok(Work { notes: prompts::notes(state), done_before, ..Work::of_file(source, Arc::clone(&plan.text)) })
}

/// The run, and the index of the item whose number `args` begins with, and the rest of `args`.
fn numbered<'a, 'b>(runs: &'a Runs, args: &'b str) -> Result<(&'a Run, usize, &'b str), Refusal> {
    let (word, rest) = text::first_word(args);
    let number: usize = word.parse().map_err(|_| Refusal::usage(ItemError::NoNumber))?;
    let run = runs.run().filter(|run| (1..=run.items.len()).contains(&number)).ok_or(ItemError::NoSuchItem(number))?;
    Ok((run, number - 1, rest))
}

impl Items {
    pub fn draft(&self) -> Option<&Draft> {
        self.draft.as_ref()
    }

    /// The items that can be retried or restored.
    pub fn choices(runs: &Runs) -> Vec<Completion> {
        let items = runs.run().map(Run::listed_items).unwrap_or_default();
        let set_aside = items.into_iter().filter(|(_, item)| item.state.is_set_aside());
        set_aside.map(|(index, item)| Completion::new(&(index + 1).to_string(), &item.title)).collect()
    }

    pub fn run_command(&mut self, cx: &mut Context, partners: &Partners, args: &str) -> Result<(), Refusal> {
        cx.require_panels()?;
        if let Some(run) = partners.runs.active_run() {
            return Err(RunError::AnotherIsRunning(run.program.title.clone()).into());
        }
        let work = if args.is_empty() {
            work_at_hand(partners)?
        } else {
            partners.plan.permit_runs()?;
            let given = text::unquoted(args).map_err(Refusal::usage)?;
            let path = PathBuf::from(given.strip_prefix('@').unwrap_or(given));
            Work::of_file(ItemSource::File { path, in_checkpoints: None }, "".into())
        };
        let file = match &work.source {
            ItemSource::File { path, .. } => Some(path.clone()),
            _ => None,
        };
        // The host reads files in order, so the choices are here before the survey is.
        cx.read_prefs(OWNER, CHOICES_FILE);
        let ticket = self.request(cx, ItemRequest::Job(ItemJob::Survey { file, check_program: None }));
        self.surveying = Some((ticket, Surveying::Form(work)));
        Ok(())
    }

    pub fn act(&mut self, cx: &mut Context, action: ItemAction) {
        let (ItemAction::Start(choices), Some(draft)) = (action, &mut self.draft) else {
            self.draft = None;
            self.surveying = None;
            return;
        };
        draft.problem = None;
        match choices.check_program() {
            Ok(check_program) => {
                let ticket = self.request(cx, ItemRequest::Job(ItemJob::Survey { file: None, check_program }));
                self.surveying = Some((ticket, Surveying::Start(choices)));
            }
            Err(why) => draft.problem = Some(SetupError::from(why).to_string()),
        }
    }

    pub(super) fn on_surveyed(
        &mut self,
        cx: &mut Context,
        partners: &mut Partners,
        purpose: Surveying,
        done: Result<ItemJobDone, SetupError>,
    ) {
        let survey = match done {
            Ok(ItemJobDone::Surveyed(survey)) => Ok(survey),
            Ok(ItemJobDone::Read(_)) => return,
            Err(why) => Err(Refusal::from(why)),
        };
        match purpose {
            Surveying::Form(work) => {
                let opened = survey.and_then(|survey| self.open_form(cx, work, survey));
                cx.report(opened);
            }
            Surveying::Start(choices) => {
                let started = survey.and_then(|survey| self.start(cx, partners, &choices, &survey));
                match (started, &mut self.draft) {
                    (Err(refusal), Some(draft)) => draft.problem = Some(refusal.message(None)),
                    _ => self.draft = None,
                }
            }
        }
    }

    fn open_form(&mut self, cx: &mut Context, mut work: Work, survey: Survey) -> Result<(), Refusal> {
        if let Some((source, text)) = survey.file.clone() {
            work.source = source;
            work.listing = Listing::of_plan(text);
        }
        work.require_open_items()?;
        let stored = self.remembered.get(&project_key(cx)).cloned();
        let remembered: Remembered = stored.and_then(|stored| serde_json::from_value(stored).ok()).unwrap_or_default();
        let candidates = [
            (check::named_in(&work.listing.text), "named in the plan"),
            (remembered.check, "as you chose last time"),
            (survey.proposed_check.clone(), "proposed from the project's files"),
        ];
        let (check, check_origin) = candidates.into_iter().find(|(check, _)| check.is_some()).unwrap_or_default();
        let commits = remembered.commit && survey.no_commits.is_none();
        let choices =
            Choices { check, check_timeout: None, commits, review: remembered.review, budget: remembered.budget };
        self.draft = Some(Draft { work, survey, choices, check_origin, problem: None });
        cx.open(Panel::ItemForm)
    }

    fn start(
        &mut self,
        cx: &mut Context,
        partners: &mut Partners,
        choices: &Choices,
        survey: &Survey,
    ) -> Result<(), Refusal> {
        let Some(draft) = &self.draft else { return Ok(()) };
        if let Some(review) = choices.untrusted_review(partners.library.stores()?) {
            return Err(ResolveError::NotTrusted(review.name.clone()).into());
        }
        let program = draft.work.program(choices, survey, partners.library.stores()?)?;
        // The form has said that a paused run would be dropped.
        partners.runs.start(cx, program, IfPaused::Replace)?;
        partners.plan.hand_over(cx)?;
        if !survey.can_undo() {
            cx.notify(Level::Warning, CANNOT_UNDO);
        }
        let Choices { check, commits, review, budget, .. } = choices.clone();
        let remembered = serde_json::json!(Remembered { check, commit: commits, review, budget });
        cx.write_prefs(OWNER, CHOICES_FILE, [(project_key(cx), remembered)].into_iter().collect());
        Ok(())
    }

    pub fn retry_command(cx: &mut Context, partners: &mut Partners, args: &str) -> Result<(), Refusal> {
        partners.plan.permit_runs()?;
        let (run, index, hint) = numbered(partners.runs, args)?;
        let state = &run.items[index].state;
        let was_stopped = *state == ItemState::Working && run.current().is_none() && run.failure().is_none();
        if !state.is_set_aside() && !was_stopped {
            return Err(ItemError::NotSetAside(index + 1, state.name()).into());
        }
        partners.runs.retry_item(cx, index, hint)
    }

    pub fn restore_command(cx: &mut Context, partners: &mut Partners, args: &str) -> Result<(), Refusal> {
        let (run, index, rest) = numbered(partners.runs, args)?;
        if !rest.is_empty() {
            return Err(Refusal::unknown(rest));
        }
        let turns = history::turns_of_item(partners.timeline.turns_after(cx, None), run, index);
        // Each restoring is one more rewind after the one that set the item aside.
        let rewinds = turns.iter().rev().take_while(|turn| is_rewind(turn)).count();
        match turns.last().filter(|_| rewinds == 1) {
            Some(set_aside) => partners.timeline.undo_files_of(cx, set_aside),
            None => Err(ItemError::NothingToRestore(index + 1).into()),
        }
    }
}
