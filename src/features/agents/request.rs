//! A run that is asked for from outside any conversation, by `pi-suite run` or in `/agents`.

use std::collections::BTreeSet;
use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use crate::features::conductor::RunOrders;
use crate::features::report::RunHome;
use crate::features::run::Agreed;
use crate::features::workflow::{Amendment, Amount, Number, Program, ReviewAfter, Tries, VerifierChoice};
use crate::pi::args::Args;

#[derive(Debug, Clone)]
pub struct RunRequest {
    /// A workflow's number or name, a plan, or a WAL file. A run that is resumed need not be named.
    pub name: Option<String>,
    /// Each is `key=value`, for a workflow file.
    pub values: Vec<String>,
    pub rounds: Option<Number>,
    pub plan: PlanRequest,
    pub amendment: Amendment,
    pub pi_args: Vec<OsString>,
    pub purpose: RunPurpose,
    pub agreed: Agreed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunPurpose {
    Start,
    /// The run has its steps, its values and its check already.
    Resume,
    DryRun,
}

/// The choices that only a plan has.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PlanRequest {
    pub check: CheckChoice,
    pub check_timeout: Option<Amount>,
    pub commits: bool,
    /// A workflow's number or name.
    pub review: Option<(String, ReviewAfter)>,
    pub is_unconfined: bool,
    pub verifier: VerifierChoice,
    pub tries: Tries,
    pub only: Option<BTreeSet<usize>>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum CheckChoice {
    #[default]
    PlansOwn,
    Given(String),
    NoCheck,
}

/// All that an agent needs to carry a run out. These are the very steps that were checked, and agreed to.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReadyRun {
    pub program: Option<Program>,
    pub resumes: bool,
    pub agreed: Agreed,
    /// A new run's program has this in it already.
    pub amendment: Amendment,
    pub pi_args: Args,
    /// With these, no run is started. They are for one that exists, and that belongs at this home.
    pub orders: Option<(RunOrders, RunHome)>,
}

pub fn is_plan(name: &str) -> bool {
    [".md", ".mdx", ".markdown", ".json"].iter().any(|ending| name.to_lowercase().ends_with(ending))
}
