//! Makes Python import a plain copy's code. A project that was installed with `pip install -e` is found by its absolute
//! path, so a check in a copy would otherwise test the user's checkout.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use bstr::ByteSlice;

use super::plain::retarget;
use crate::git::path_of;
use crate::os::Environment;
use crate::os::timed::TimedProgram;

pub(super) const COMPILED_FOLDER: &str = "__pycache__";
/// A larger file in an environment's `bin` is a compiled program, and not a script that names its interpreter.
const LARGEST_SCRIPT: u64 = 64 << 10;
const QUESTION_LIMIT: Duration = Duration::from_secs(20);
/// Prints each folder from which Python imports. For some layouts, setuptools keeps them in a module of its own.
const LIST_IMPORT_FOLDERS: &str = "
import os, sys
folders = list(sys.path)
for name, module in list(sys.modules.items()):
    if name.startswith('__editable__'):
        folders += [os.path.dirname(path) for path in getattr(module, 'MAPPING', {}).values()]
print('\\n'.join(os.path.realpath(folder) for folder in folders if folder))
";

/// If `folder` is a copied virtual environment, its scripts and its editable projects get the copy's paths.
pub(super) fn retarget_environment(folder: &Path, checkouts: &[PathBuf], files: &Path) -> io::Result<()> {
    if !folder.join("pyvenv.cfg").is_file() {
        return Ok(());
    }
    let mut naming_paths = children(&folder.join("bin"));
    for version in children(&folder.join("lib")) {
        naming_paths.extend(children(&version.join("site-packages")));
    }
    for file in naming_paths {
        if !file.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() <= LARGEST_SCRIPT) {
            continue;
        }
        let old = fs::read(&file)?;
        let new = retarget(&old, checkouts, files);
        if new != old && !old.contains(&0) {
            fs::write(&file, new)?;
        }
    }
    Ok(())
}

/// Python keeps to a compiled file if its source has changed within the same second and has the same size.
pub(super) fn forget_compiled(source: &Path) {
    if source.extension().is_some_and(|extension| extension == "py") {
        // Most often there is no such folder.
        let _ = fs::remove_dir_all(source.with_file_name(COMPILED_FOLDER));
    }
}

fn children(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// A value for `PYTHONPATH` that begins with the checkout's own folders, if a Python outside the checkout imports from
/// any. `folder` is where `program` is to run, from the top of the project.
pub(super) fn import_path(
    here: &Environment,
    checkouts: &[PathBuf],
    folder: &Path,
    program: &OsStr,
) -> Option<OsString> {
    let is_project =
        |above: &Path| ["pyproject.toml", "setup.py"].iter().any(|name| checkouts[0].join(above).join(name).exists());
    if !folder.ancestors().any(is_project) {
        return None;
    }
    let is_in_checkout = |path: &PathBuf| checkouts.iter().any(|checkout| path.starts_with(checkout));
    let beside_program = which::which(program).ok().map(|found| found.with_file_name("python3"));
    let mut folders = Vec::new();
    for python in beside_program.into_iter().chain(which::which("python3")).filter(|python| !is_in_checkout(python)) {
        let mut command = here.at(Path::new("/")).command(python);
        command.args(["-c", LIST_IMPORT_FOLDERS]);
        if let Ok(output) = TimedProgram::new(command, QUESTION_LIMIT).run() {
            folders.extend(output.stdout.lines().map(path_of).filter(is_in_checkout));
        }
    }
    if folders.is_empty() {
        return None;
    }
    folders.extend(env::var_os("PYTHONPATH").iter().flat_map(env::split_paths));
    env::join_paths(folders).ok()
}
