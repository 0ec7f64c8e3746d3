//! Asks the user's own git, which alone knows their sparse checkout, split index and filters. Nothing here writes.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{fs, io};

use super::Place;
use crate::engine::WorkTree;
use crate::text::{self, Digest};
use crate::workflow::files::Files;

const PATHS_PER_CALL: usize = 256;

/// It refreshes no index, and its errors are in English, since some are told apart by their words.
pub(super) fn command(place: &Place) -> Command {
    let mut git = place.command("git");
    git.arg("--no-optional-locks").env("LC_ALL", "C");
    git
}

/// What git printed, if it exited with one of `statuses`.
pub(super) fn answer(output: io::Result<Output>, statuses: &[i32]) -> Result<Vec<u8>, String> {
    match output.map_err(|error| format!("git cannot be run: {error}"))? {
        output if output.status.code().is_some_and(|code| statuses.contains(&code)) => Ok(output.stdout),
        output => Err(format!("git failed: {}", text::preview(&String::from_utf8_lossy(&output.stderr), 300))),
    }
}

fn git(place: &Place, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<u8>, String> {
    answer(command(place).args(args).stdin(Stdio::null()).output(), &[0])
}

fn word(output: Vec<u8>) -> String {
    String::from_utf8_lossy(&output).trim().to_owned()
}

pub fn work_tree(place: &Place) -> Result<WorkTree, String> {
    match git(place, ["status", "--porcelain"]) {
        Ok(status) => Ok(if status.is_empty() { WorkTree::Clean } else { WorkTree::Changed }),
        Err(why) if why.contains("not a git repository") => Ok(WorkTree::NotGit),
        Err(why) => Err(why),
    }
}

/// How the tracked and untracked files differ from `base`, by default from HEAD.
pub fn survey(place: &Place, base: Option<String>) -> Result<Files, String> {
    let top = git(place, ["rev-parse", "--show-toplevel"])?;
    let place = place.at(Path::new(OsStr::from_bytes(top.strip_suffix(b"\n").unwrap_or(&top))));
    let base = match base {
        Some(base) => base,
        None => word(
            git(&place, ["rev-parse", "--verify", "HEAD"])
                .or_else(|_| git(&place, ["hash-object", "-ttree", "--stdin"]))?,
        ),
    };
    // Each path that may differ, with its hash in `base`.
    let mut suspects: BTreeMap<PathBuf, String> = BTreeMap::new();
    let path = |bytes: &[u8]| PathBuf::from(OsStr::from_bytes(bytes));
    let untracked = git(&place, ["ls-files", "-z", "--others", "--exclude-standard"])?;
    suspects.extend(
        untracked.split(|&byte| byte == 0).filter(|name| !name.is_empty()).map(|name| (path(name), String::new())),
    );
    let tracked = git(&place, ["diff-index", "-z", "--raw", "--no-renames", "--no-abbrev", &base])?;
    for pair in tracked.split(|&byte| byte == 0).collect::<Vec<_>>().chunks_exact(2) {
        let old = String::from_utf8_lossy(pair[0]).split(' ').nth(2).unwrap_or_default().to_owned();
        suspects.insert(path(pair[1]), if old.bytes().all(|digit| digit == b'0') { String::new() } else { old });
    }
    let mut hashes = hashes(&place, suspects.keys())?;
    let differing = suspects.iter().filter_map(|(path, old)| {
        let now = hashes.remove(&**path).unwrap_or_default();
        (now != *old).then(|| (path.to_string_lossy().into_owned(), now))
    });
    Ok(Files { differing: differing.collect(), base })
}

/// Of those that exist. A file's is git's own, so that it can be compared with a commit's.
fn hashes<'a>(place: &Place, paths: impl Iterator<Item = &'a PathBuf>) -> Result<BTreeMap<&'a Path, String>, String> {
    let (mut hashes, mut files) = (BTreeMap::new(), Vec::new());
    for path in paths.map(PathBuf::as_path) {
        let full = place.folder.join(path);
        if let Ok(target) = fs::read_link(&full) {
            hashes.insert(path, Digest::of(target.as_os_str().as_bytes()).as_str().to_owned());
        } else if full.join(".git").exists() {
            hashes.insert(path, survey(&place.at(&full), None)?.digest().as_str().to_owned());
        } else if full.is_file() {
            files.push(path);
        }
    }
    for files in files.chunks(PATHS_PER_CALL) {
        let output = word(git(place, ["hash-object", "--"].map(Path::new).iter().chain(files))?);
        hashes.extend(files.iter().copied().zip(output.lines().map(str::to_owned)));
    }
    Ok(hashes)
}
