//! Asks the user's own git, which alone knows their sparse checkout, split index and filters.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{fs, thread};

use super::Place;
use crate::engine::WorkTree;
use crate::text::{self, Digest};
use crate::timeline::GitError;
use crate::workflow::files::Files;

const PATHS_PER_CALL: usize = 256;

/// Runs git with `input` on its standard input, and returns what it printed. Only status 0 is success.
pub fn ask(place: &Place, args: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>, GitError> {
    run(place, args, input, &[0])
}

/// Like [`ask`], for the commands that answer "none" with status 1.
pub fn ask_allowing_none(place: &Place, args: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>, GitError> {
    run(place, args, input, &[0, 1])
}

fn run(place: &Place, args: &[impl AsRef<OsStr>], input: &[u8], successes: &[i32]) -> Result<Vec<u8>, GitError> {
    let mut git = place.command("git");
    git.args(["--no-optional-locks", "-c", "core.fsmonitor=false"]).args(args);
    // Errors must be in English, since one is told apart by its words.
    git.env("LC_ALL", "C").env("GIT_FLUSH", "0");
    // A partial clone would otherwise fetch the objects that it lacks.
    git.env("GIT_NO_LAZY_FETCH", "1");
    // These change what a path means, and check-ignore refuses to run with any of them.
    for kind in ["LITERAL", "GLOB", "NOGLOB", "ICASE"] {
        git.env_remove(format!("GIT_{kind}_PATHSPECS"));
    }
    git.stdin(if input.is_empty() { Stdio::null() } else { Stdio::piped() });
    let mut child = git.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(GitError::NotRun)?;
    let output = thread::scope(|scope| {
        if let Some(mut stdin) = child.stdin.take() {
            // If git stops reading, its status says why.
            scope.spawn(move || stdin.write_all(input));
        }
        child.wait_with_output()
    });
    let output = output.map_err(GitError::NotRun)?;
    if output.status.code().is_some_and(|code| successes.contains(&code)) {
        return Ok(output.stdout);
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    if complaint.contains("not a git repository") {
        return Err(GitError::NotARepository);
    }
    Err(GitError::Failed(text::preview(&complaint, 300)))
}

fn git(place: &Place, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<u8>, String> {
    ask(place, &args.into_iter().collect::<Vec<_>>(), b"").map_err(|error| error.to_string())
}

fn word(output: Vec<u8>) -> String {
    String::from_utf8_lossy(&output).trim().to_owned()
}

/// Whether git sees uncommitted changes. The options overrule the settings that hide some from `git status`.
pub fn work_tree(place: &Place) -> Result<WorkTree, GitError> {
    // Unlike an option, a setting also reaches the `git status` that git runs in each submodule.
    let settings = ["-c", "status.showUntrackedFiles=normal", "-c", "diff.ignoreSubmodules=none"];
    let status = ["status", "--porcelain", "--ignore-submodules=none", "--no-renames"];
    match ask(place, &[settings, status].concat(), b"") {
        Ok(changes) if changes.is_empty() => Ok(WorkTree::Clean),
        Ok(_) => Ok(WorkTree::Changed),
        Err(GitError::NotARepository) => Ok(WorkTree::NotGit),
        Err(error) => Err(error),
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
