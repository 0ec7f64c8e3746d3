//! Checks each configuration file with the loader that pi-suite reads it with, and the folders that it writes to.

use std::fmt::Display;
use std::path::Path;

use pi_suite::agent::log::{self, Detail};
use pi_suite::config::file::FileError;
use pi_suite::config::paths::Paths;
use pi_suite::config::prefs::{self, Prefs};
use pi_suite::config::settings::{self, Settings};
use pi_suite::features::plan::tool_choice::ToolChoice;
use pi_suite::features::workflow::io::defaults;
use pi_suite::features::workflow::named::WorkflowFiles;
use pi_suite::features::workflow::{Action, Program, StepKind, Store, Stores};
use pi_suite::features::{checklist, plan};
use pi_suite::pi::folders;

use super::{Finding, Report};
use crate::keymap::{self, Keymap};

const CORRECT: &str = "Correct the file, or move it away to have the defaults.";

pub fn check(paths: &Paths, report: &mut Report) {
    let stores = defaults::read(paths);
    let agent = folders::agent(&paths.home);
    let checklist = agent.join(checklist::settings::FILE);
    let tools = agent.join(plan::gate::TOOLS_FILE);
    let store = |store: Store| paths.stores.join(store.file_name());
    let files = [
        (store(Store::Workflows), workflow_flaws(&stores)),
        (store(Store::Messages), flaw(stores.entries(Store::Messages))),
        (store(Store::Commands), command_flaws(&stores)),
        (paths.config.join(settings::FILE), flaw(Settings::load(&paths.config))),
        (paths.config.join(keymap::FILE), flaw(Keymap::load(&paths.config))),
        (checklist.clone(), prefs_flaws(&checklist, |fields| checklist::settings::Settings::default().apply(fields))),
        (tools.clone(), prefs_flaws(&tools, |fields| ToolChoice::from_prefs(fields).flaws)),
    ];
    for (path, flaws) in files {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if flaws.is_empty() {
            let absent = if path.exists() { "" } else { " is absent, so the defaults apply" };
            report.add(&name, Finding::ok(format!("{}{absent}", path.display())));
        }
        for flaw in flaws {
            report.add(&name, Finding::fault(flaw, CORRECT));
        }
    }
    if let Ok(folder) = std::env::current_dir() {
        for error in WorkflowFiles::read(paths, &folder).errors() {
            report.add("workflow files", Finding::fault(error.to_string(), "Correct the file, or move it away."));
        }
    }
    for finding in references(&stores) {
        report.add("references", finding);
    }
    let data = unwritable(&paths.data, "XDG_DATA_HOME");
    report.add("data folder", data.unwrap_or_else(|| Finding::ok(format!("{} can be written", paths.data.display()))));
    report.add("debug log", debug_log(paths));
}

fn flaw<T>(loaded: Result<T, impl Display>) -> Vec<String> {
    loaded.err().iter().map(ToString::to_string).collect()
}

fn workflow_flaws(stores: &Stores) -> Vec<String> {
    let mut flaws = flaw(stores.all_workflows());
    flaws.extend(stores.invalid_workflows.values().map(|invalid| invalid.error.to_string()));
    flaws
}

fn command_flaws(stores: &Stores) -> Vec<String> {
    match stores.entries(Store::Commands) {
        Ok(commands) => commands
            .iter()
            .filter(|(_, line)| !line.trim().is_empty())
            .filter_map(|(number, _)| Action::resolve(stores, StepKind::Cmd, *number).err())
            .map(|error| error.to_string())
            .collect(),
        Err(why) => vec![why.to_string()],
    }
}

/// `flaws_in` is the rule by which the product reads the fields of this file.
fn prefs_flaws<Flaw: Display>(path: &Path, flaws_in: impl FnOnce(&Prefs) -> Vec<Flaw>) -> Vec<String> {
    match prefs::read(path) {
        Ok(fields) => flaws_in(&fields).into_iter().map(|flaw| FileError::new(path, flaw).to_string()).collect(),
        Err(error) => vec![error.to_string()],
    }
}

fn references(stores: &Stores) -> Vec<Finding> {
    let (Ok(workflows), Ok(_), Ok(_)) = (&stores.workflows, &stores.messages, &stores.commands) else {
        return vec![Finding::skipped("the workflows, messages and commands must be readable first")];
    };
    let refusals = workflows.keys().filter_map(|number| Program::resolve(stores, *number, None).err());
    let faults: Vec<_> = refusals
        .map(|why| Finding::fault(why.to_string(), "Put that right, or change the workflow with /workflow-edit."))
        .collect();
    if faults.is_empty() { vec![Finding::ok("every workflow has its messages and commands")] } else { faults }
}

/// Tries a nameless file in the folder or, if that is yet to be made, in the nearest one above it.
fn unwritable(folder: &Path, variable: &str) -> Option<Finding> {
    let nearest = folder.ancestors().find(|path| path.symlink_metadata().is_ok()).unwrap_or(folder);
    let error = tempfile::tempfile_in(nearest).err()?;
    Some(Finding::fault(
        format!("{} cannot be written: {}", folder.display(), error.kind()),
        format!("Make {} a writable folder, or set {variable} to one.", nearest.display()),
    ))
}

fn debug_log(paths: &Paths) -> Finding {
    let file = |detail: Detail| detail.file(paths).display().to_string();
    match Detail::wanted() {
        Err(why) => Finding::fault(why, "Correct the variable or unset it."),
        Ok(None) => Finding::ok(format!("off. {}=1 writes {}", log::VARIABLE, file(Detail::Kinds))),
        Ok(Some(detail)) => unwritable(&paths.state, "XDG_STATE_HOME").unwrap_or_else(|| {
            let content = if detail == Detail::Full { "with" } else { "without" };
            Finding::ok(format!("on, {content} prompts, commands and their output: {}", file(detail)))
        }),
    }
}
