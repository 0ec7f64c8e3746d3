//! `pi-suite run WORKFLOW key=value`: a numbered workflow, or a workflow file.

use pi_suite::config::paths::Paths;
use pi_suite::features::WorkflowId;
use pi_suite::features::workflow::named::FileRun;
use pi_suite::features::workflow::named::arguments::{self, ArgumentError};
use pi_suite::features::workflow::{
    DefinitionError, Number, Program, ResolveError, StoreError, Stores, Workflow, defaults,
};

use super::Options;

#[derive(Debug, thiserror::Error)]
pub enum WorkflowError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Resolve(#[from] ResolveError),
    #[error(transparent)]
    Argument(#[from] ArgumentError),
    #[error(transparent)]
    Rounds(#[from] DefinitionError),
    #[error("this folder cannot be read: {0}")]
    Folder(#[from] std::io::Error),
    #[error("only a workflow file takes key=value. A name with spaces stands in quotes")]
    TakesNoValues,
    #[error("{0}\n\nTo agree for this run, add --yes.")]
    NeedsConsent(String),
}

pub fn read_stores(paths: &Paths) -> std::io::Result<Stores> {
    Ok(defaults::read(paths).with_files(paths, &std::env::current_dir()?))
}

pub fn load(name: &str, options: &Options, stores: &Stores) -> Result<Program, WorkflowError> {
    let workflow = match stores.identify(name)? {
        WorkflowId::File(name) => stores.file(&name)?,
        WorkflowId::Numbered(_) if !options.values.is_empty() => return Err(WorkflowError::TakesNoValues),
        WorkflowId::Numbered(number) => {
            let rounds = options.rounds.map(Workflow::check_rounds).transpose()?;
            return Ok(Program::resolve(stores, Number(number), rounds)?);
        }
    };
    let mut run = FileRun { rounds: options.rounds, ..FileRun::default() };
    for pair in &options.values {
        arguments::add_pair(&mut run.values, pair)?;
    }
    // A dry run starts nothing, and a resumed run has its steps and values already.
    if options.dry_run || options.resume {
        return Ok(workflow.preview(&run)?);
    }
    let program = workflow.program(&run)?;
    if options.yes || workflow.is_trusted {
        Ok(program)
    } else {
        Err(WorkflowError::NeedsConsent(workflow.consent_text()))
    }
}
