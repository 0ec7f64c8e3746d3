//! `pi-suite run PLAN.md`: the options for working through a plan item by item.

use std::path::Path;

use pi_suite::config::file::FileError;
use pi_suite::config::paths::Paths;
use pi_suite::config::settings::Settings;
use pi_suite::features::items::setup::{CANNOT_UNDO, Choices, SetupError, Work};
use pi_suite::features::items::{check, io};
use pi_suite::features::plan::file::PlanFileError;
use pi_suite::features::workflow::{Amount, Budget, Program, ReviewAfter, StoreError};
use pi_suite::os::Environment;
use pi_suite::text;

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "For a plan")]
pub struct PlanOptions {
    /// The command that must pass before an item is ticked, such as "cargo test"
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// Run no check, and take the agent's word for each item
    #[arg(long, conflicts_with = "check")]
    no_check: bool,
    /// How long the check may take [default: 3600]
    #[arg(long, value_name = "SECONDS", value_parser = parse_amount, conflicts_with = "no_check")]
    check_timeout: Option<Amount>,
    /// Make one commit of each done item
    #[arg(long)]
    commit: bool,
    /// Run this workflow's rounds once every item is done
    #[arg(long, value_name = "WORKFLOW")]
    review: Option<String>,
    /// Run this workflow's rounds on each item, before it is ticked
    #[arg(long, value_name = "WORKFLOW", conflicts_with = "review")]
    review_each: Option<String>,
    /// Pause once the run has cost this much
    #[arg(long, value_name = "DOLLARS", value_parser = parse_amount)]
    max_cost: Option<Amount>,
    /// Pause once the run has used this many tokens
    #[arg(long, value_name = "TOKENS", value_parser = parse_amount)]
    max_tokens: Option<Amount>,
    /// Pause once the run has taken this long
    #[arg(long, value_name = "MINUTES", value_parser = parse_amount)]
    max_minutes: Option<Amount>,
}

impl PlanOptions {
    pub fn review_workflow(&self) -> Option<&str> {
        self.review.as_deref().or(self.review_each.as_deref())
    }
}

fn parse_amount(text: &str) -> Result<Amount, Box<dyn std::error::Error + Send + Sync>> {
    Ok(Amount::try_from(text.parse::<f64>()?)?)
}

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error(transparent)]
    Setup(#[from] SetupError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Settings(#[from] FileError),
    #[error("this folder cannot be read: {0}")]
    Folder(#[from] std::io::Error),
    #[error("name the command that shows an item to be done, as in --check \"{0}\", or add --no-check")]
    NoCheck(String),
    #[error("the plan names this check, which would be run after each item:\n  {}\nTo agree, add --yes.", text::spelt_out(.0))]
    NeedsConsent(String),
    #[error("{0}\n\nTo agree to this review for this run, add --yes.")]
    ReviewNeedsConsent(String),
}

/// Whether the check has to be settled before the plan is loaded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Run {
        is_agreed: bool,
    },
    /// A dry run starts nothing, and a resumed run has its check already.
    Look,
}

pub struct LoadedPlan {
    pub work: Work,
    pub program: Program,
    pub warnings: Vec<String>,
}

pub fn is_plan(name: &str) -> bool {
    [".md", ".mdx", ".markdown"].iter().any(|ending| name.to_lowercase().ends_with(ending))
}

pub fn load(file: &Path, options: &PlanOptions, purpose: Purpose, paths: &Paths) -> Result<LoadedPlan, PlanError> {
    let environment = Environment::here()?;
    let survey = io::survey(Some(file), &environment, Settings::load(&paths.config)?.checkpoints.enabled)?;
    let (source, text) = survey.file.clone().ok_or(SetupError::File(PlanFileError::Missing(file.into())))?;
    let work = Work::of_file(source, text);
    work.require_items()?;

    let check = match (options.check.clone(), check::named_in(&work.listing.text), purpose) {
        _ if options.no_check => None,
        (Some(check), ..) => Some(check),
        (None, Some(named), Purpose::Run { is_agreed: false }) => return Err(PlanError::NeedsConsent(named)),
        (None, None, Purpose::Run { .. }) => {
            return Err(PlanError::NoCheck(survey.proposed_check.unwrap_or_else(|| "make test".to_owned())));
        }
        (None, named, _) => named,
    };
    let stores = super::workflow::read_stores(paths)?;
    let review = match (&options.review, &options.review_each) {
        (Some(workflow), _) => Some((stores.identify(workflow)?, ReviewAfter::WholePlan)),
        (_, Some(workflow)) => Some((stores.identify(workflow)?, ReviewAfter::EachItem)),
        _ => None,
    };
    let budget = Budget { tokens: options.max_tokens, cost: options.max_cost, minutes: options.max_minutes };
    let choices = Choices { check, check_timeout: options.check_timeout, commits: options.commit, review, budget };
    let program = work.program(&choices, &survey, &stores)?;
    if let Some(review) = choices.untrusted_review(&stores).filter(|_| purpose == Purpose::Run { is_agreed: false }) {
        return Err(PlanError::ReviewNeedsConsent(review.consent_text()));
    }
    if let Some(program) = choices.check_program().map_err(SetupError::from)?.filter(|_| purpose != Purpose::Look) {
        io::require_program(&program, &environment)?;
    }

    let mut warnings = work.listing.warnings.clone();
    if !survey.can_undo() {
        warnings.push(CANNOT_UNDO.to_owned());
    }
    Ok(LoadedPlan { work, program, warnings })
}

impl LoadedPlan {
    /// The text and the JSON of a dry run.
    pub fn describe(&self) -> (String, serde_json::Value) {
        let check = self.program.steps.first().filter(|step| step.label == "check").map(|step| step.action.text());
        let mut lines = vec![format!("{}, dry run: nothing is sent or run.", self.program.title)];
        lines.push(format!("check: {}", check.map_or("none named".to_owned(), text::spelt_out)));
        let mut items = Vec::new();
        for (number, title) in self.work.open_items() {
            let needed: Vec<usize> = self.work.listing.entries[number - 1].depends_on.iter().map(|at| at + 1).collect();
            let after = needed.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
            let after = if needed.is_empty() { after } else { format!(" [after {after}]") };
            lines.push(format!("{number:>3}  {}{after}", text::preview(title, 100)));
            items.push(serde_json::json!({"number": number, "title": title, "dependsOn": needed}));
        }
        let finished = self.work.listing.entries.len() - items.len();
        lines.push(format!("{} to do, {finished} finished already", text::count(items.len(), "item")));
        let event = serde_json::json!({"event": "plan", "plan": self.program, "check": check, "items": items, "finished": finished});
        (lines.join("\n"), event)
    }
}
