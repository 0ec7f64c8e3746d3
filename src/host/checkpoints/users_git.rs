//! What the user's git says of the work tree. These commands run no filter or hook, and refresh no index.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::thread;

use crate::host::{Place, git};

fn ask(place: &Place, args: &[&str], input: &[u8]) -> Result<Vec<u8>, String> {
    let mut git = git::command(place);
    git.args(["-c", "core.fsmonitor=false"]).args(args).env("GIT_FLUSH", "0");
    // check-ignore refuses to run with any of these.
    for kind in ["LITERAL", "GLOB", "NOGLOB", "ICASE"] {
        git.env_remove(format!("GIT_{kind}_PATHSPECS"));
    }
    git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let output = git.spawn().and_then(|mut child| {
        let stdin = child.stdin.take();
        thread::scope(|scope| {
            scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
            child.wait_with_output()
        })
    });
    // 1 is the answer "none".
    git::answer(output, &[0, 1])
}

/// The top of the work tree, and its repository.
pub fn locate(place: &Place) -> Result<Option<(PathBuf, PathBuf)>, String> {
    let path = |option| {
        let mut line = ask(place, &["rev-parse", option], b"")?;
        line.pop();
        Ok::<_, String>(PathBuf::from(OsString::from_vec(line)))
    };
    match ask(place, &["rev-parse", "--is-inside-work-tree"], b"") {
        Ok(answer) if answer == b"true\n" => Ok(Some((path("--show-toplevel")?, path("--absolute-git-dir")?))),
        Err(why) if !why.contains("not a git repository") => Err(why),
        _ => Ok(None),
    }
}

/// Names both outright, since the user's own variables may be relative to the folder that they started in.
pub fn at_top(place: &Place, top: &Path, repository: &Path) -> Place {
    let mut place = place.at(top);
    place.env.extend([("GIT_WORK_TREE".into(), Some(top.into())), ("GIT_DIR".into(), Some(repository.into()))]);
    place
}

/// Empty before the first commit.
pub fn head(place: &Place) -> Result<Vec<u8>, String> {
    ask(place, &["rev-parse", "--quiet", "--verify", "HEAD"], b"")
}

/// Sorted paths, each closed by a zero byte.
pub fn tracked(place: &Place) -> Result<Vec<u8>, String> {
    ask(place, &["ls-files", "-z"], b"")
}

pub fn ignored(place: &Place, paths: impl Iterator<Item = Vec<u8>>) -> Result<HashSet<Vec<u8>>, String> {
    // Without "./", a name that starts with a colon would be read as an instruction.
    let input: Vec<u8> = paths.flat_map(|path| [b"./", &path[..], b"\0"].concat()).collect();
    if input.is_empty() {
        return Ok(HashSet::new());
    }
    let output = ask(place, &["check-ignore", "--no-index", "-z", "--stdin"], &input)?;
    Ok(output.split(|&byte| byte == 0).filter_map(|path| path.strip_prefix(b"./")).map(Vec::from).collect())
}
