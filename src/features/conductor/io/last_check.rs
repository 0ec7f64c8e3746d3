//! The last check. A fresh workspace has none of what the items installed or wrote among the ignored files, so it shows
//! whether the result works for anyone else.

use std::path::{Path, PathBuf};

use super::branch::{Move, Tips};
use super::checks::{self, CheckRun};
use super::workbench::{self, ItemWorkspace, Present, Workbench};
use super::{ConductorError, TaskScope};
use crate::features::conductor::LastCheck;
use crate::features::conductor::evidence::FailedCheck;
use crate::features::conductor::item::Base;
use crate::features::conductor::task::{Checked, Done};
use crate::git::{self, ObjectId};
use crate::workspace::Workspace;
use crate::workspace::check::{Check, DEFAULT_LIMIT};

/// Each lock file, and the command that installs what it lists into the project's own folder.
const INSTALLS: [(&str, &str); 11] = [
    ("package-lock.json", "npm ci"),
    ("npm-shrinkwrap.json", "npm ci"),
    ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
    ("yarn.lock", "yarn install --frozen-lockfile"),
    ("bun.lock", "bun install --frozen-lockfile"),
    ("bun.lockb", "bun install --frozen-lockfile"),
    ("uv.lock", "uv sync --locked --inexact"),
    ("requirements.txt", ".venv/bin/pip install -r requirements.txt"),
    ("requirements.txt", "venv/bin/pip install -r requirements.txt"),
    ("composer.lock", "composer install"),
    ("mix.lock", "mix deps.get"),
];
/// The tools of these fetch what they need by themselves, or keep it outside the project.
const OTHER_LOCK_FILES: [&str; 5] = ["Cargo.lock", "go.sum", "poetry.lock", "Gemfile.lock", "deno.lock"];

pub(super) fn is_lock_file(path: &Path) -> bool {
    INSTALLS.iter().map(|(name, _)| name).chain(&OTHER_LOCK_FILES).any(|name| path.ends_with(name))
}

pub(super) fn check(scope: &TaskScope, bench: &mut Workbench) -> Result<Done, ConductorError> {
    let is_waiting = scope.brief.plan.commits && !bring_waiting_commits(scope)?;
    let present = bench.present(scope);
    bench.close();
    let start = match present? {
        Present::At(start) => start,
        Present::Rewritten(tip) => return Ok(Done::Rewritten(tip)),
    };
    let Some(check) = scope.check() else {
        return Ok(Done::LastChecked { check: None, output: String::new(), flakes: Vec::new(), is_waiting });
    };

    let mut workspace = workbench::create_workspace(scope, &start, None)?;
    let installs = match &scope.brief.plan.set_up {
        Some(line) => vec![command(line, ["sh", "-c", line].into_iter(), PathBuf::new())],
        None => {
            let first = scope.brief.overall.first_tree.as_ref().unwrap_or(&start.base.tree);
            implied_installs(scope, &workspace, first, &start.base.tree)?
        }
    };
    let supervisor = scope.supervisor(Some(&workspace));
    let mut checked = Checked::default();
    for install in &installs {
        checked.failure = FailedCheck::of(&install.line, &install.run_in(&workspace, &supervisor)?);
        if checked.failure.is_some() {
            break;
        }
        // An install may bring a lock file up to date, and the check is about the one that is committed.
        if scope.brief.plan.set_up.is_none() {
            undo_edits(&mut workspace, &start.base, &start.base.tree)?;
        }
    }
    if checked.failure.is_none() {
        checked = checks::run_each(scope, &[check], |check| {
            Ok(CheckRun { outcome: check.run_in(&workspace, &supervisor)?, edited: None })
        })?;
    }
    let failure = checked.failure.as_ref().map(|failed| format!("{} {}", failed.command, failed.cause()));
    let output = checked.failure.map(|failed| failed.output).unwrap_or_default();
    let commit = start.base.parent().map(|commit| scope.git().short_id(commit)).transpose()?;
    Ok(Done::LastChecked { check: Some(LastCheck { commit, failure }), output, flakes: checked.flakes, is_waiting })
}

/// What stood in their way may be gone by now. Returns whether none waits any more.
fn bring_waiting_commits(scope: &TaskScope) -> Result<bool, ConductorError> {
    let tips = Tips::read(scope)?;
    match tips.of_run.as_ref().filter(|_| tips.is_waiting) {
        Some(tip) => Ok(matches!(tips.move_users(scope, tip)?, Move::Done)),
        None => Ok(true),
    }
}

/// A workspace lacks the packages that items in others have added. If an install fails, the agent will find out.
pub(super) fn catch_up_on_installs(
    scope: &TaskScope,
    site: &mut ItemWorkspace,
    base: &Base,
    files: &ObjectId,
) -> Result<(), ConductorError> {
    let since = std::mem::replace(&mut site.installed_for, files.clone());
    for install in implied_installs(scope, &site.workspace, &since, files)? {
        install.run_in(&site.workspace, &scope.supervisor(Some(&site.workspace)))?;
        undo_edits(&mut site.workspace, base, files)?;
    }
    Ok(())
}

fn undo_edits(workspace: &mut Workspace, base: &Base, files: &ObjectId) -> Result<(), ConductorError> {
    if workspace.capture_edits(&base.commit, |_| false)?.is_some_and(|edited| edited != *files) {
        workspace.check_out(files)?;
    }
    Ok(())
}

/// The installs for the lock files that differ between two trees, as far as the machine has their programs.
fn implied_installs(
    scope: &TaskScope,
    workspace: &Workspace,
    since: &ObjectId,
    files: &ObjectId,
) -> Result<Vec<Check>, ConductorError> {
    if since == files {
        return Ok(Vec::new());
    }
    let mut installs = Vec::new();
    for changed in scope.git().diff_trees(since, files)?.iter().filter(|found| found.new.is_present()) {
        let path = git::path_of(&changed.path);
        let folder = path.with_file_name("");
        // A lock file among a test's data, or in an example, is not what the check runs on.
        let is_in_use = scope.folder().starts_with(&folder)
            || ["node_modules", ".venv", "venv", "vendor", "deps"].iter().any(|name| workspace.has(&folder.join(name)));
        for (_, line) in INSTALLS.iter().filter(|(name, _)| is_in_use && path.ends_with(name)) {
            let install = command(line, line.split(' '), folder.clone());
            if workspace.has(&folder.join(&install.argv[0]))
                || which::which(&install.argv[0]).is_ok_and(|_| !line.contains("/bin/"))
            {
                installs.push(install);
            }
        }
    }
    Ok(installs)
}

fn command<'a>(line: &str, argv: impl Iterator<Item = &'a str>, folder: PathBuf) -> Check {
    Check { line: line.to_owned(), argv: argv.map(str::to_owned).collect(), folder, limit: DEFAULT_LIMIT }
}
