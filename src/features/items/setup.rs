//! From the user's choices to a program. What cannot work is refused here, before anything is sent.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use crate::config::file::FileError;
use crate::config::sandbox::ProjectWish;
use crate::features::WorkflowId;
use crate::features::conductor::SandboxUse;
use crate::features::conductor::listing::{Listed, Listing};
use crate::features::conductor::schedule::{self, Standing};
use crate::features::plan::io::PlanFileError;
use crate::features::plan::outline::{Refusal, SHAPES};
use crate::features::run::RunError;
use crate::features::workflow::command_line::{self, SplitError};
use crate::features::workflow::named::NamedWorkflow;
use crate::features::workflow::{
    Action, Amendment, Amount, ItemId, ItemPlan, ItemReview, ItemSource, Phase, PlannedStep, Program, ResolveError,
    ReviewAfter, SandboxChoice, Selection, Source, Stores, Tries, VerifierChoice,
};
use crate::git::GitError;
use crate::sandbox::{Mechanism, NoSandbox};
use crate::text;

pub const SHOWN_ROUNDS: usize = 50;
const PROPOSED_JOBS: usize = 4;
/// How many seconds a check may take.
pub const DEFAULT_TIMEOUT: Amount = Amount::whole(3600);

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    File(#[from] PlanFileError),
    #[error("{0} has no items. {SHAPES}")]
    NoItems(String),
    #[error("{0} {1}")]
    Refused(String, Refusal),
    #[error("{0} has no item {1}. The numbers are those that --dry-run shows")]
    NoSuchItem(String, usize),
    #[error("No item is chosen that is still to do")]
    NothingChosen,
    #[error("Item {chosen} cannot be done without item {needed}, which is left out. Choose that too, or tick it")]
    NeedsLeftOut { chosen: usize, needed: usize },
    #[error("Every item of {0} is finished already")]
    AllFinished(String),
    #[error("The check cannot run: {0}")]
    BadCheck(#[from] SplitError),
    #[error("The check cannot be started: there is no program \"{}\" that may be run", text::spelt_out(.0))]
    NoSuchProgram(String),
    #[error("Nothing can be committed: {0}")]
    CannotCommit(#[from] NoCommits),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    Review(#[from] ResolveError),
    #[error("No private copy of the project can be made, as {0}")]
    Git(#[from] GitError),
    #[error(transparent)]
    SetUp(#[from] FileError),
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum NoCommits {
    #[error("this folder is not in a git work tree")]
    OutsideGit,
    #[error("git does not know who you are. Set user.name and user.email")]
    NoIdentity,
}

/// What the host has found out about the project.
#[derive(Debug, Clone)]
pub struct Survey {
    /// The plan file that was asked about, and its text.
    pub file: Option<(ItemSource, Arc<str>)>,
    /// The files beside it that specify its work.
    pub specifications: Vec<PathBuf>,
    pub proposed_check: Option<String>,
    pub no_commits: Option<NoCommits>,
    pub set_up: Option<ProjectSetUp>,
    pub sandbox: Result<Mechanism, NoSandbox>,
    /// What the project asks of the sandbox, and whether the user has agreed to that before.
    pub sandbox_wish: Option<(ProjectWish, bool)>,
}

/// The command that the project wants run in a fresh checkout.
#[derive(Debug, Clone)]
pub struct ProjectSetUp {
    pub line: String,
    /// The user has agreed to it before.
    pub is_trusted: bool,
}

impl Survey {
    pub fn can_undo(&self) -> bool {
        !matches!(self.no_commits, Some(NoCommits::OutsideGit))
    }

    pub fn sandbox_warning(&self) -> Option<String> {
        self.sandbox.as_ref().err().map(|why| format!("{}.", SandboxUse::None(why.to_string())))
    }

    /// The user has yet to agree to this.
    pub fn new_sandbox_wish(&self) -> Option<&ProjectWish> {
        self.sandbox_wish.as_ref().filter(|(_, is_trusted)| !is_trusted && self.sandbox.is_ok()).map(|(wish, _)| wish)
    }
}

pub const CANNOT_UNDO: &str = "This folder is not in git, so items work in your own files and nothing can be undone: \
                               a failed item's changes stay, and the run stops at it.";

/// What is to be worked through.
#[derive(Debug, Clone)]
pub struct Work {
    pub source: ItemSource,
    pub listing: Listing,
    pub notes: String,
    pub done_before: Vec<ItemId>,
}

#[derive(Debug, Clone, Default)]
pub struct Choices {
    pub check: Option<String>,
    pub check_timeout: Option<Amount>,
    pub commits: bool,
    pub review: Option<(WorkflowId, ReviewAfter)>,
    pub amendment: Amendment,
    /// The user has been shown the project's set-up command, or has said `--yes`.
    pub agrees_to_set_up: bool,
    pub is_unconfined: bool,
    /// The user has been shown the items' own checks, or has said `--yes`.
    pub runs_own_checks: bool,
    pub verifier: VerifierChoice,
    pub tries: Tries,
    /// The numbers of the items that the agent is to do, unless those are all but the ones for a person.
    pub only: Option<BTreeSet<usize>>,
}

impl Choices {
    /// Returns the review's workflow file, if the user has yet to agree to it.
    pub fn untrusted_review<'a>(&self, stores: &'a Stores) -> Option<&'a Arc<NamedWorkflow>> {
        let Some((WorkflowId::File(name), _)) = &self.review else { return None };
        stores.file(name).ok().filter(|workflow| !workflow.is_trusted)
    }

    /// The program that the check starts.
    pub fn check_program(&self) -> Result<Option<String>, SplitError> {
        let argv = self.check.as_deref().map(command_line::split).transpose()?;
        Ok(argv.and_then(|argv| argv.into_iter().next()))
    }
}

impl Work {
    pub fn of_file(source: ItemSource, text: Arc<str>) -> Self {
        Self { source, listing: Listing::of_plan(text), notes: String::new(), done_before: Vec::new() }
    }

    pub fn title(&self) -> String {
        match &self.source {
            ItemSource::File { path } => {
                text::preview(&path.file_name().map(PathBuf::from).unwrap_or_default().to_string_lossy(), 60)
            }
            ItemSource::Text(_) => "The plan".to_owned(),
            ItemSource::Checklist => "The checklist".to_owned(),
        }
    }

    /// Each item that is not finished, after its number.
    pub fn open_items(&self) -> Vec<(usize, &Listed)> {
        let numbered = (1..).zip(&self.listing.entries);
        numbered.filter(|(_, entry)| !entry.is_finished && !self.done_before.contains(&entry.id)).collect()
    }

    /// The open items that the agent is to do. `only` is [`Choices::only`].
    pub fn chosen_items(&self, only: Option<&BTreeSet<usize>>) -> Vec<(usize, &Listed)> {
        let is_chosen =
            |(number, entry): &(usize, &Listed)| only.map_or(!entry.is_for_person, |only| only.contains(number));
        self.open_items().into_iter().filter(is_chosen).collect()
    }

    /// The numbers of the items that would run together, for the first [`SHOWN_ROUNDS`] rounds.
    pub fn rounds(&self, only: Option<&BTreeSet<usize>>, jobs: usize) -> Vec<Vec<usize>> {
        let mut standings = vec![Standing::Done; self.listing.entries.len()];
        for (items, standing) in [(self.open_items(), Standing::Out), (self.chosen_items(only), Standing::Waiting)] {
            for (number, _) in items {
                standings[number - 1] = standing;
            }
        }
        let rounds = schedule::rounds(&self.listing.entries, standings, jobs, SHOWN_ROUNDS);
        rounds.into_iter().map(|round| round.into_iter().map(|position| position + 1).collect()).collect()
    }

    /// As many jobs as the plan's marks can keep at work, up to [`PROPOSED_JOBS`]. There are none without marks.
    pub fn proposed_jobs(&self) -> Option<u8> {
        let rounds = self.listing.has_parallel_marks.then(|| self.rounds(None, PROPOSED_JOBS))?;
        rounds.iter().filter_map(|round| u8::try_from(round.len()).ok()).max().filter(|widest| *widest > 1)
    }

    /// A line such as "item 2: make lint" for each chosen item that has a check of its own.
    pub fn own_checks(&self, only: Option<&BTreeSet<usize>>) -> Vec<String> {
        let line = |(number, entry): (usize, &Listed)| {
            Some(format!("item {number}: {}", text::spelt_out(entry.own_check.as_ref()?)))
        };
        self.chosen_items(only).into_iter().filter_map(line).collect()
    }

    /// An item that waits for a person's is only held up, since the person may do theirs while the run goes on.
    fn selection(&self, only: Option<&BTreeSet<usize>>) -> Result<Selection, SetupError> {
        let Some(numbers) = only else { return Ok(Selection::default()) };
        if let Some(&unknown) = numbers.iter().find(|&&number| number == 0 || number > self.listing.entries.len()) {
            return Err(SetupError::NoSuchItem(self.title(), unknown));
        }
        let chosen = self.chosen_items(only);
        let by_default = self.chosen_items(None).into_iter().map(|(number, _)| number);
        let left_out: BTreeSet<usize> = by_default.filter(|number| !numbers.contains(number)).collect();
        for &(number, entry) in &chosen {
            let mut needs = entry.depends_on.iter().chain(&entry.passes_with).map(|position| position + 1);
            if let Some(needed) = needs.find(|needed| left_out.contains(needed)) {
                return Err(SetupError::NeedsLeftOut { chosen: number, needed });
            }
        }
        if chosen.is_empty() {
            return Err(SetupError::NothingChosen);
        }
        Ok(Selection {
            taken: chosen.iter().map(|(_, entry)| entry.id.clone()).collect(),
            is_closed: !left_out.is_empty(),
        })
    }

    pub fn require_items(&self) -> Result<(), SetupError> {
        if let Some(refusal) = self.listing.refusal.clone() {
            return Err(SetupError::Refused(self.title(), refusal));
        }
        if self.listing.entries.is_empty() {
            return Err(SetupError::NoItems(self.title()));
        }
        Ok(())
    }

    pub fn require_open_items(&self) -> Result<(), SetupError> {
        self.require_items()?;
        if self.open_items().is_empty() {
            return Err(SetupError::AllFinished(self.title()));
        }
        Ok(())
    }

    /// `stores` is read only if a review is chosen. The caller gets the user's agreement to what the project asks of the
    /// sandbox.
    pub fn program(&self, choices: &Choices, survey: &Survey, stores: &Stores) -> Result<Program, SetupError> {
        if let Some(why) = survey.no_commits.clone().filter(|_| choices.commits) {
            return Err(why.into());
        }
        if choices.amendment.jobs > Some(1) && !survey.can_undo() {
            return Err(RunError::JobsOutsideGit.into());
        }
        let mut check = None;
        if let Some(line) = &choices.check {
            let action = Action::Run { line: line.trim().into(), argv: command_line::split(line)? };
            let step = check.insert(PlannedStep::new(Phase::Items, "check", action));
            step.options.timeout = choices.check_timeout.or(Some(DEFAULT_TIMEOUT));
        }
        let mut review = None;
        let mut rounds = 0;
        if let Some((workflow, after)) = choices.review.clone() {
            let program = Source::review(&workflow).resolve(stores)?;
            rounds = program.rounds;
            review = Some(ItemReview { after, steps: program.steps });
        }

        let plan = ItemPlan {
            source: self.source.clone(),
            check,
            commits: choices.commits,
            review,
            notes: self.notes.clone(),
            done_before: self.done_before.clone(),
            set_up: survey
                .set_up
                .clone()
                .filter(|set_up| set_up.is_trusted || choices.agrees_to_set_up)
                .map(|set_up| set_up.line),
            sandbox: match survey.sandbox_wish.clone() {
                _ if choices.is_unconfined => SandboxChoice::Off,
                Some((wish, is_trusted)) if is_trusted || survey.sandbox.is_ok() => {
                    SandboxChoice::Widened(wish.allowances)
                }
                _ => SandboxChoice::On,
            },
            runs_own_checks: choices.runs_own_checks,
            own_check_timeout: choices.check_timeout,
            verifier: choices.verifier.clone(),
            tries: choices.tries.clone(),
            selection: self.selection(choices.only.as_ref())?,
            specifications: survey.specifications.clone(),
            allows_red: false,
            jobs: None,
        };
        let mut program = Program::of_steps(Source::Items(Arc::new(plan)), self.title(), Vec::new());
        program.amend(&choices.amendment);
        Ok(Program { rounds, ..program })
    }
}
