//! Makes a plain copy stand in for the checkout, although it has another path.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use bstr::ByteSlice;

use super::{Original, python};
use crate::git;

/// Of a folder above the project, no more entries than this are linked.
const MOST_NEIGHBOURS: usize = 2000;

/// The variables of a plain copy's commands.
#[derive(Default)]
pub(super) struct Variables {
    /// Finding these starts Python, so they are remembered for each program.
    import_paths: RefCell<HashMap<OsString, Option<OsString>>>,
}

impl Variables {
    /// Each word and variable that names a place in the user's checkout, as `PATH` may, names that place in the copy.
    pub fn command(
        &self,
        original: &Original,
        files: &Path,
        folder: &Path,
        program: &OsStr,
        args: &[String],
    ) -> Command {
        let Original { environment: users, checkouts, own_folders, paths, .. } = original;
        // If the home folder is in the checkout, so are the user's tools, and the copy does not have them.
        let has_tools = original.has_in_checkout(&paths.home);
        let in_copy = |text: &OsStr| {
            let is_ours = own_folders.iter().any(|own| own.starts_with(text) || Path::new(text).starts_with(own));
            if has_tools || is_ours {
                return text.to_owned();
            }
            OsString::from_vec(retarget(text.as_bytes(), checkouts, files))
        };

        let mut environment = users.at(&files.join(folder).components().collect::<PathBuf>());
        let mut variables: Vec<_> = env::vars_os().map(|(name, value)| (name, Some(value))).collect();
        variables.extend(users.env.clone());
        let mut import_paths = self.import_paths.borrow_mut();
        let find_imports = || python::import_path(users, checkouts, folder, program);
        let imports = import_paths.entry(program.to_owned()).or_insert_with(find_imports);
        variables.extend(imports.clone().map(|path| ("PYTHONPATH".into(), Some(path))));
        for (name, value) in variables {
            environment.env.push((name, value.map(|value| in_copy(&value))));
        }
        environment.env.push(("PWD".into(), Some(environment.folder.clone().into())));

        let is_pi_suite = program == crate::os::process::this_program();
        let mut command = environment.command(if is_pi_suite { program.to_owned() } else { in_copy(program) });
        command.args(args.iter().map(|arg| in_copy(arg.as_ref())));
        command
    }
}

/// Links all that lies beside the checkout and beside each folder above it, so that a dependency such as `../library`
/// and the settings of outer folders are found from the copy. Whatever cannot be linked is merely not found.
pub(super) fn link_neighbours(checkout: &Path, files: &Path) {
    for (real, mirrored) in checkout.ancestors().zip(files.ancestors()).skip(1) {
        for entry in fs::read_dir(real).into_iter().flatten().flatten().take(MOST_NEIGHBOURS) {
            // If the copy lost its own git folder, git would go on to this one.
            if entry.file_name() != ".git" {
                let _ = symlink(entry.path(), mirrored.join(entry.file_name()));
            }
        }
    }
}

/// Puts `files` in the place of each checkout's path in a text.
pub(super) fn retarget(text: &[u8], checkouts: &[PathBuf], files: &Path) -> Vec<u8> {
    checkouts.iter().fold(text.to_vec(), |text, checkout| with_folder_replaced(&text, checkout, files))
}

/// A longer path, such as `/work/app-tools` or `/old/work/app` for `/work/app`, is left as it is.
fn with_folder_replaced(text: &[u8], old: &Path, new: &Path) -> Vec<u8> {
    let is_of_a_name = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"-_.".contains(byte);
    let mut pieces = text.split_str(git::bytes_of(old));
    let mut replaced = pieces.next().unwrap_or_default().to_vec();
    for rest in pieces {
        let is_whole_path = !replaced.last().is_some_and(is_of_a_name) && !rest.first().is_some_and(is_of_a_name);
        replaced.extend(git::bytes_of(if is_whole_path { new } else { old }).as_bytes());
        replaced.extend(rest);
    }
    replaced
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_path_of_the_folder_is_replaced() {
        let text = b"#!/w/app/.venv/bin/python\ncd /w/app; '/w/app' /w/app-tools/src:/old/w/app:/w/app";
        let replaced = with_folder_replaced(text, Path::new("/w/app"), Path::new("/copy"));
        assert_eq!(replaced.as_bstr(), "#!/copy/.venv/bin/python\ncd /copy; '/copy' /w/app-tools/src:/old/w/app:/copy");
    }
}
