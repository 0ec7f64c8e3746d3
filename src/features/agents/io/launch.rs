//! From a [`RunRequest`] to a run that is ready. What would be refused is refused here, before any pi is started.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::config::file::FileError;
use crate::config::paths::Paths;
use crate::config::sandbox::ProjectWish;
use crate::detach::launch::{self, DetachedStartError};
use crate::features::agents::{CheckChoice, PlanRequest, ReadyRun, RunPurpose, RunRequest, is_plan};
use crate::features::conductor::listing::{Listed, title_beside};
use crate::features::items;
use crate::features::items::setup::{CANNOT_UNDO, Choices, SetupError, Survey, Work};
use crate::features::plan::io::PlanFileError;
use crate::features::report::Report;
use crate::features::report::io::store::ReportStore;
use crate::features::run::{Agreed, Consent};
use crate::features::workflow::named::FileRun;
use crate::features::workflow::named::arguments::{self, ArgumentError};
use crate::features::workflow::{self, DefinitionError, Number, Program, ResolveError, StoreError, Stores, Workflow};
use crate::features::{WorkflowId, wal};
use crate::os::Environment;
use crate::pi::args::{self, Args};
use crate::pi::install::Pi;
use crate::pi::trust;
use crate::text;
use crate::worktree::start::Started;
use crate::worktree::{Repository, WorktreeError};

/// The question about a plan that can be read in two ways lists this many items.
const SHOWN_ITEMS: usize = 20;
const UNTRUSTED: &str = "pi does not trust this project, so it runs without the project's extensions, skills and \
                         settings. Trust it in pi-suite tui in your checkout, or add -- --approve.";

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    /// This holds all that the user has yet to agree to.
    #[error("{}", .0.iter().map(|consent| consent.text.as_str()).collect::<Vec<_>>().join("\n\n"))]
    NeedsConsent(Vec<Consent>),
    #[error("after --, give pi only options: no message, subcommand or mode")]
    NotOnlyOptions,
    #[error("only a workflow has rounds")]
    NoRounds,
    #[error("only a workflow file takes key=value. A name with spaces stands in quotes")]
    TakesNoValues,
    #[error("--check, --commit and their like go with a plan")]
    NotAPlan,
    #[error("name the command that shows an item to be done, as in --check \"{0}\", or add --no-check")]
    NoCheck(String),
    #[error(
        "a Check: line inside an item checks only that item, and some items have none. Put one above the first item, or \
         name the command for all, as in --check \"{0}\""
    )]
    OnlyOwnChecks(String),
    #[error(transparent)]
    Setup(#[from] SetupError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Resolve(#[from] ResolveError),
    #[error(transparent)]
    Argument(#[from] ArgumentError),
    #[error(transparent)]
    Rounds(#[from] DefinitionError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Worktree(#[from] WorktreeError),
}

/// A request that can be carried out.
pub struct CheckedRun<'a> {
    request: &'a RunRequest,
    paths: &'a Paths,
    stores: Stores,
    /// What the project asked for when the user agreed.
    sandbox_wish: Option<(ProjectWish, bool)>,
    /// Where the run is to work.
    pub here: Environment,
    pub program: Option<Program>,
    pub plan: Option<(Work, Choices)>,
    pub warnings: Vec<String>,
}

pub fn check<'a>(request: &'a RunRequest, here: &Environment, paths: &'a Paths) -> Result<CheckedRun<'a>, LaunchError> {
    let pi_args = Args::parse(request.pi_args.clone(), &[]);
    if !pi_args.are_only_options() || pi_args.has(&["--plan", "--revdiff-plan"]) {
        return Err(LaunchError::NotOnlyOptions);
    }
    let name = request.name.as_deref();
    let is_only_for_plans =
        request.plan != PlanRequest::default() || (request.amendment.is_only_for_plans() && name.is_some());
    if is_only_for_plans && !name.is_some_and(is_plan) {
        return Err(LaunchError::NotAPlan);
    }
    let stores = workflow::io::read(paths, &here.folder);
    let mut run = CheckedRun {
        request,
        paths,
        stores,
        sandbox_wish: None,
        here: here.clone(),
        program: None,
        plan: None,
        warnings: Vec::new(),
    };
    let Some(name) = name else { return Ok(run) };

    let is_wal = name.to_lowercase().ends_with(".wal");
    if request.rounds.is_some() && (is_wal || is_plan(name)) {
        return Err(LaunchError::NoRounds);
    }
    if !request.values.is_empty() && (is_wal || is_plan(name)) {
        return Err(LaunchError::TakesNoValues);
    }
    let needs = if is_plan(name) {
        run.load_plan(Path::new(name))?
    } else if is_wal {
        let script = wal::io::load(&here.folder.join(name), paths)?;
        run.program = Some(script.program());
        script.consent().into_iter().collect()
    } else {
        run.load_workflow(name)?.into_iter().collect()
    };
    if let Some(program) = &mut run.program {
        program.amend(&request.amendment);
    }
    if request.purpose == RunPurpose::Start {
        let lacking = request.agreed.lacks(needs);
        if !lacking.is_empty() {
            return Err(LaunchError::NeedsConsent(lacking));
        }
    }
    run.require_check_program()?;
    Ok(run)
}

impl CheckedRun<'_> {
    fn load_workflow(&mut self, name: &str) -> Result<Option<Consent>, LaunchError> {
        let RunRequest { values, rounds, purpose, .. } = self.request;
        self.warnings = self.stores.warnings();
        let workflow = match self.stores.identify(name)? {
            WorkflowId::File(name) => self.stores.file(&name)?,
            WorkflowId::Numbered(_) if !values.is_empty() => return Err(LaunchError::TakesNoValues),
            WorkflowId::Numbered(number) => {
                let rounds = rounds.map(Workflow::check_rounds).transpose()?;
                self.program = Some(Program::resolve(&self.stores, Number(number), rounds)?);
                return Ok(None);
            }
        };
        let mut run = FileRun { rounds: *rounds, ..FileRun::default() };
        for pair in values {
            arguments::add_pair(&mut run.values, pair)?;
        }
        self.program =
            Some(if *purpose == RunPurpose::Start { workflow.program(&run)? } else { workflow.preview(&run)? });
        Ok(Consent::to_workflow(workflow))
    }

    fn load_plan(&mut self, file: &Path) -> Result<Vec<Consent>, LaunchError> {
        let PlanRequest { check, check_timeout, commits, review, is_unconfined, verifier, tries, only } =
            self.request.plan.clone();
        let (work, survey) = self.read_plan(file)?;
        let runs_own_checks = check != CheckChoice::NoCheck;
        let mut named = if runs_own_checks { work.own_checks(only.as_ref()) } else { Vec::new() };
        let is_each_checked = !named.is_empty() && named.len() == work.chosen_items(only.as_ref()).len();
        let check = match (check, work.listing.check.clone()) {
            (CheckChoice::NoCheck, _) => None,
            (CheckChoice::Given(check), _) => Some(check),
            (CheckChoice::PlansOwn, None) if self.request.purpose == RunPurpose::Start && !is_each_checked => {
                let proposed = survey.proposed_check.unwrap_or_else(|| "make test".to_owned());
                return Err(if named.is_empty() {
                    LaunchError::NoCheck(proposed)
                } else {
                    LaunchError::OnlyOwnChecks(proposed)
                });
            }
            (CheckChoice::PlansOwn, check) => {
                named.splice(..0, check.iter().map(|check| format!("every item: {}", text::spelt_out(check))));
                check
            }
        };
        let mut needs = Vec::from_iter((!named.is_empty()).then(|| consent_to_checks(&named)));
        needs.extend(work.listing.is_ambiguous.then(|| consent_to_reading(&work)));
        let review = match review {
            Some((workflow, after)) => Some((self.stores.identify(&workflow)?, after)),
            None => None,
        };
        let agrees_to_set_up = self.request.agreed == Agreed::Everything;
        let choices = Choices {
            check,
            check_timeout,
            commits,
            review,
            amendment: self.request.amendment.clone(),
            agrees_to_set_up,
            is_unconfined,
            runs_own_checks,
            verifier,
            tries,
            only,
        };
        needs.extend(survey.new_sandbox_wish().filter(|_| !is_unconfined).map(consent_to_sandbox));
        needs.extend(choices.untrusted_review(&self.stores).and_then(|review| Consent::to_workflow(review)));
        self.program = Some(work.program(&choices, &survey, &self.stores)?);
        self.warnings = work.listing.warnings.clone();
        self.warnings.extend(survey.sandbox_warning().filter(|_| !is_unconfined));
        if !survey.can_undo() {
            self.warnings.push(CANNOT_UNDO.to_owned());
        }
        if let Some(set_up) =
            survey.set_up.filter(|set_up| !set_up.is_trusted && !agrees_to_set_up && choices.check.is_some())
        {
            let line = text::spelt_out(&set_up.line);
            self.warnings.push(format!(
                "The last check leaves out the project's set-up command until you agree to it with --yes:\n  $ {line}"
            ));
        }
        self.plan = Some((work, choices));
        self.sandbox_wish = survey.sandbox_wish;
        Ok(needs)
    }

    fn read_plan(&self, file: &Path) -> Result<(Work, Survey), LaunchError> {
        let survey = items::io::survey(Some(file), &self.here, self.paths)?;
        let (source, text) = survey.file.clone().ok_or(SetupError::File(PlanFileError::Missing(file.into())))?;
        let work = Work::of_file(source, text);
        work.require_items()?;
        Ok((work, survey))
    }

    fn require_check_program(&self) -> Result<(), SetupError> {
        if let Some((_, choices)) = &self.plan
            && self.request.purpose == RunPurpose::Start
            && let Some(program) = choices.check_program()?
        {
            items::io::require_program(&program, &self.here)?;
        }
        Ok(())
    }

    fn plan_file(&self) -> Option<&Path> {
        self.request.name.as_deref().filter(|name| is_plan(name)).map(Path::new)
    }

    /// The files that go along into the worktree of this name. A run is resumed only in one that exists.
    pub fn files_for(&self, repository: &Repository, worktree: &str) -> Result<Vec<PathBuf>, LaunchError> {
        if self.request.purpose == RunPurpose::Resume {
            repository.find(worktree)?;
            return Ok(Vec::new());
        }
        let mut files = Vec::from_iter(self.plan_file().map(Path::to_owned));
        let plan = self.program.as_ref().and_then(|program| program.source.item_plan());
        files.extend(
            plan.into_iter().flat_map(|plan| plan.specifications.iter().filter(|path| path.is_file()).cloned()),
        );
        let review = self.request.plan.review.as_ref().map(|(workflow, _)| workflow);
        for named in self.request.name.iter().chain(review) {
            files.extend(self.stores.files_of(named));
        }
        Ok(files)
    }

    /// A plan's steps name its file, and that must be the worktree's. The check, the review and the sandbox stay as they were agreed.
    pub fn move_into(&mut self, repository: &Repository, started: Started) -> Result<(), LaunchError> {
        let Started { worktree, folder, notes } = started;
        self.warnings.extend(notes);
        self.here = self.here.at(&folder);
        if !self.pi_args().has(args::TRUST) && trust::has_untrusted_resources(self.paths, &folder, &worktree.folder) {
            self.warnings.push(UNTRUSTED.to_owned());
        }
        if let (Some(file), Some((_, choices))) = (self.plan_file(), &self.plan) {
            let (work, survey) = self.read_plan(&repository.same_place_in(&worktree, file))?;
            let survey = Survey { sandbox_wish: self.sandbox_wish.clone(), ..survey };
            self.program = Some(work.program(choices, &survey, &self.stores)?);
        }
        Ok(self.require_check_program()?)
    }

    pub fn ready(&self) -> ReadyRun {
        ReadyRun {
            program: self.program.clone(),
            resumes: self.request.purpose == RunPurpose::Resume,
            agreed: self.request.agreed.clone(),
            amendment: self.request.amendment.clone(),
            pi_args: self.pi_args(),
            orders: None,
        }
    }

    /// A run that is resumed gets the options that its report has kept.
    fn pi_args(&self) -> Args {
        let given = Args::parse(self.request.pi_args.clone(), &[]);
        if self.request.purpose != RunPurpose::Resume {
            return given;
        }
        let folder = self.here.folder.canonicalize().unwrap_or_else(|_| self.here.folder.clone());
        let is_resumed = |report: &Report| match given.value("--session") {
            Some(file) => report.session_file == Some(folder.join(file)),
            None => !given.chooses_conversation() && report.project == folder,
        };
        let reports = ReportStore::new(self.paths).of_project(&folder).reports;
        let report = reports.into_iter().map(|stored| stored.report).find(is_resumed);
        let args = given.with_earlier(&report.map(|report| report.pi_options).unwrap_or_default());
        if args.chooses_conversation() { args } else { args.after(&["--continue"]) }
    }
}

/// Starts a host for the run, and returns as [`launch::start_detached`] does. The steps may be too long for a message, so
/// they go in a private file.
pub fn start_detached(
    ready: &ReadyRun,
    here: &Environment,
    pi: &Pi,
    on_progress: impl FnMut(&str),
) -> Result<String, DetachedStartError> {
    let file = tempfile::NamedTempFile::new()?;
    file.as_file().write_all(&serde_json::to_vec(ready).map_err(io::Error::from)?)?;
    let mut host = launch::host_command(&here.folder, [Path::new("run"), file.path()]);
    here.apply_to(&mut host);
    host.env("PWD", &here.folder);
    launch::start_detached(host, pi, on_progress)
}

/// Reads what [`start_detached`] has left for the host, and removes the file.
pub fn take_ready_run(file: &Path) -> io::Result<ReadyRun> {
    let json = fs::read(file)?;
    fs::remove_file(file)?;
    Ok(serde_json::from_slice(&json)?)
}

fn consent_to_checks(named: &[String]) -> Consent {
    Consent {
        title: "Run the plan's check?".to_owned(),
        text: format!("the plan names what would be run to check its items:\n  {}", named.join("\n  ")),
        answers: &[("y", "agree, and run")],
        hint: "To agree, add --yes.",
        subject: None,
    }
}

fn consent_to_reading(work: &Work) -> Consent {
    let open = work.open_items();
    let line = |(number, entry): &(usize, &Listed)| {
        format!("{number:>3}  {}", text::preview(title_beside(*number, &entry.title), 70))
    };
    let mut lines: Vec<String> = work.listing.warnings.iter().take(1).cloned().collect();
    lines.extend(open.iter().take(SHOWN_ITEMS).map(line));
    if open.len() > SHOWN_ITEMS {
        lines.push(format!("     and {} more", open.len() - SHOWN_ITEMS));
    }
    Consent {
        title: "Take this reading of the plan?".to_owned(),
        text: lines.join("\n"),
        answers: &[("y", "take it, and run")],
        hint: "To take this reading, add --yes. For another, write its tasks as headings such as \"### Task 1: …\".",
        subject: None,
    }
}

fn consent_to_sandbox(wish: &ProjectWish) -> Consent {
    Consent {
        title: "Widen the sandbox?".to_owned(),
        text: wish.consent_text(),
        answers: &[("y", "agree, and run")],
        hint: "To agree for this run, add --yes.",
        subject: Some(wish.subject.clone()),
    }
}
