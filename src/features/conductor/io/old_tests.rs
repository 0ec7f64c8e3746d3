//! The old tests on the new code: the check is run on the candidate, with all that says what is checked as it was.

use std::collections::HashMap;
use std::path::PathBuf;

use bstr::BString;

use super::checks::{self, Edits};
use super::workbench::Workbench;
use super::{ConductorError, TaskScope, candidate};
use crate::features::conductor::task::Done;
use crate::features::conductor::test_files::{self, CheckScripts, RECIPES, TestPart};
use crate::git::{self, Git, GitError, ObjectId, RawDifference, TreeEntry};
use crate::workspace::check::Check;

/// The evidence names no more files than this.
const NAMED_FILES: usize = 20;

/// A file of the candidate that differs for the old tests.
struct PutBack {
    path: BString,
    /// It is absent if the item has added the file.
    entry: TreeEntry,
    /// The file is new, or only its new tests are taken out.
    is_addition: bool,
}

pub(super) fn touched_files(scope: &TaskScope) -> Result<Vec<String>, ConductorError> {
    let mut files = files_to_put_back(scope)?;
    files.sort_by_key(|file| file.is_addition);
    Ok(files.iter().take(NAMED_FILES).map(|file| crate::text::preview(&file.path.to_string(), 200)).collect())
}

/// Afterwards the workspace has the candidate again, unless this fails.
pub(super) fn run(scope: &TaskScope, bench: &mut Workbench) -> Result<Done, ConductorError> {
    let (git, candidate) = (scope.git().without_hooks(), scope.files()?);
    let put_back = files_to_put_back(scope)?;
    let folder = tempfile::tempdir_in(&scope.place.scratch)?;
    let index = git.with_scratch_index(&folder.path().join("index"));
    index.read_tree(candidate)?;
    index.set_entries(&put_back.iter().map(|file| (&file.path, file.entry.clone())).collect::<Vec<_>>())?;
    let tree = index.write_tree()?;

    let checks: Vec<Check> = scope.check().into_iter().chain(own_check_that_was_there(scope, &put_back)).collect();
    let paths: Vec<PathBuf> = put_back.iter().map(|file| git::path_of(&file.path)).collect();
    let supervisor = scope.supervisor(bench.workspace());
    let workspace = &mut bench.prepared()?.workspace;
    workspace.check_out_variant(&tree, &paths)?;
    let mut checked = checks::run_each(scope, &checks, |check| {
        checks::run_on(scope, workspace, &tree, check, &supervisor, Edits::TakenBack)
    })?;
    workspace.check_out_variant(candidate, &paths)?;

    if checked.failure.is_some() && brings_first_tests(scope, &put_back)? {
        checked.failure = None;
    }
    Ok(Done::Checked(checked))
}

/// An own check that failed only for lack of the item's new tests says nothing about the old ones.
fn own_check_that_was_there(scope: &TaskScope, put_back: &[PutBack]) -> Option<Check> {
    let own = scope.item().ok()?.evidence.own_check.as_ref()?;
    let scripts = CheckScripts::of_check(&own.command);
    let has_changed_its_script = put_back.iter().any(|file| !file.is_addition && scripts.has(&file.path.to_string()));
    scope.own_check().filter(|_| own.passed_before || !own.failing_before.is_empty() || has_changed_its_script)
}

/// In a project with no test, most runners fail. There are no old tests to speak of then.
fn brings_first_tests(scope: &TaskScope, put_back: &[PutBack]) -> Result<bool, ConductorError> {
    let evidence = &scope.item()?.evidence;
    let had_tests = evidence.tests_before.is_some_and(|before| before.passed > 0);
    if !evidence.failed_before || had_tests || put_back.iter().any(|file| !file.is_addition) {
        return Ok(false);
    }
    let is_test = |path: &[u8], _| test_files::is_test(&String::from_utf8_lossy(path));
    Ok(scope.git().entries_where(&scope.base()?.tree, is_test)?.is_empty())
}

fn files_to_put_back(scope: &TaskScope) -> Result<Vec<PutBack>, ConductorError> {
    let git = scope.git();
    let differences = candidate::change_to(scope, scope.files()?)?.differences(&git)?;
    let scripts = scripts_behind_checks(scope, &differences)?;
    let mut whole = Vec::new();
    let mut mixed = Vec::new();
    for difference in differences {
        let path = difference.path.to_string();
        let is_script = || scripts.has(&path).then_some(TestPart::Whole);
        match test_files::test_part(&path, !difference.old.is_present()).or_else(is_script) {
            Some(TestPart::Whole) => whole.push(as_it_was(difference)),
            Some(part) if difference.new.mode.is_file() => mixed.push((part, difference)),
            // The tests of a module that is gone cannot be run. The numbers of tests show them.
            Some(_) | None => {}
        }
    }
    whole.extend(with_old_parts(&git, mixed)?);
    Ok(whole)
}

fn as_it_was(RawDifference { path, old, .. }: RawDifference) -> PutBack {
    PutBack { path, is_addition: !old.is_present(), entry: old }
}

/// Leaves out the files in which the part that says what is checked has not changed.
fn with_old_parts(git: &Git, files: Vec<(TestPart, RawDifference)>) -> Result<Vec<PutBack>, GitError> {
    let sides = files.iter().flat_map(|(_, file)| [&file.old, &file.new]).filter(|side| side.mode.is_file());
    let blobs: HashMap<ObjectId, Vec<u8>> =
        git.read_blobs(&sides.map(|side| &side.id).collect::<Vec<_>>())?.into_iter().collect();
    let bytes_of = |side: &TreeEntry| blobs.get(&side.id).map_or(&[][..], Vec::as_slice);
    let mut put_back = Vec::new();
    for (part, file) in files {
        match part.put_back(&file.path.to_string(), bytes_of(&file.old), bytes_of(&file.new)) {
            Some(combined) if combined == bytes_of(&file.new) => {}
            Some(combined) => {
                let entry = TreeEntry { id: git.write_blob(&combined)?, ..file.new.clone() };
                put_back.push(PutBack { entry, ..as_it_was(file) });
            }
            None => put_back.push(as_it_was(file)),
        }
    }
    Ok(put_back)
}

/// The recipes are read as they were before the item, and only if a file that has changed may be a script of theirs.
fn scripts_behind_checks(scope: &TaskScope, differences: &[RawDifference]) -> Result<CheckScripts, ConductorError> {
    let mut scripts = CheckScripts::of_check(&scope.check().map(|check| check.line).unwrap_or_default());
    scripts.add(&scope.own_check().map(|check| check.line).unwrap_or_default());
    if differences.iter().any(|file| test_files::may_be_script(&file.path.to_string())) {
        let git = scope.git();
        let is_recipe = |path: &[u8], mode: git::FileMode| {
            let name = git::path_of(path).strip_prefix(scope.folder()).map(|name| name.to_string_lossy().into_owned());
            let is_known = name.is_ok_and(|name| name == "package.json" || RECIPES.contains(&&*name));
            mode.is_file() && (is_known || scripts.has(&String::from_utf8_lossy(path)))
        };
        let recipes = git.entries_where(&scope.base()?.tree, is_recipe)?;
        for (_, bytes) in git.read_blobs(&recipes.values().map(|entry| &entry.id).collect::<Vec<_>>())? {
            scripts.add(&String::from_utf8_lossy(&bytes));
        }
    }
    Ok(scripts)
}
