//! What the user's git says of the work tree. These commands run no filter or hook, and refresh no index.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use crate::host::Place;
use crate::host::git::{self, ask_allowing_none as ask};
use crate::timeline::GitError;

/// The top of the work tree, and its repository.
pub fn locate(place: &Place) -> Result<Option<(PathBuf, PathBuf)>, GitError> {
    let path = |option| {
        let mut line = git::ask(place, &["rev-parse", option], b"")?;
        line.pop();
        Ok::<_, GitError>(PathBuf::from(OsString::from_vec(line)))
    };
    match git::ask(place, &["rev-parse", "--is-inside-work-tree"], b"") {
        Ok(answer) if answer == b"true\n" => Ok(Some((path("--show-toplevel")?, path("--absolute-git-dir")?))),
        Ok(_) | Err(GitError::NotARepository) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Names both outright, since the user's own variables may be relative to the folder that they started in.
pub fn at_top(place: &Place, top: &Path, repository: &Path) -> Place {
    let mut place = place.at(top);
    place.env.extend([("GIT_WORK_TREE".into(), Some(top.into())), ("GIT_DIR".into(), Some(repository.into()))]);
    place
}

/// Like [`at_top`], for a repository that the user's variables are not about.
pub fn at_other(place: &Place, top: &Path, repository: &Path) -> Place {
    let mut place = at_top(place, top, repository);
    for name in ["GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"] {
        place.env.push((name.into(), None));
    }
    place
}

/// Empty before the first commit.
pub fn head(place: &Place) -> Result<Vec<u8>, GitError> {
    ask(place, &["rev-parse", "--quiet", "--verify", "HEAD"], b"")
}

/// Sorted paths, each closed by a zero byte.
pub fn tracked(place: &Place) -> Result<Vec<u8>, GitError> {
    ask(place, &["ls-files", "-z"], b"")
}

pub fn ignored(place: &Place, paths: impl Iterator<Item = Vec<u8>>) -> Result<HashSet<Vec<u8>>, GitError> {
    // Without "./", a name that starts with a colon would be read as an instruction.
    let input: Vec<u8> = paths.flat_map(|path| [b"./", &path[..], b"\0"].concat()).collect();
    if input.is_empty() {
        return Ok(HashSet::new());
    }
    let output = ask(place, &["check-ignore", "--no-index", "-z", "--stdin"], &input)?;
    Ok(output.split(|&byte| byte == 0).filter_map(|path| path.strip_prefix(b"./")).map(Vec::from).collect())
}
