//! How the present files differ from HEAD. git checks the old versions out, so its filters and line endings apply.

use std::collections::BTreeMap;
use std::path::Path;

use super::compare::{Lookup, Pair};
use crate::checkpoint::CheckpointError;
use crate::checkpoint::snapshot::listing::{Node, Skip, on_disk};
use crate::checkpoint::snapshot::take::{self, Content};
use crate::checkpoint::snapshot::{Checkpoint, Checkpoints, Store};
use crate::git::{self, GitError};
use crate::os::Environment;

const NO_FILE: &[u8] = b"000000";
const SUBMODULE: &[u8] = b"160000";
/// A larger old version is not read.
const LARGEST_FILE: u64 = 64 << 20;

/// What HEAD has at a path that has changed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum InHead {
    Nothing,
    SameMode,
    OtherMode,
}

pub fn pairs(checkpoints: &Checkpoints, store: &Store, now: &Checkpoint) -> Result<Vec<Pair>, CheckpointError> {
    let environment = checkpoints.git_at(b"");
    let mut paths = changed_paths(&environment)?;
    paths.retain(|path, _| checkpoints.covers(path));
    let scratch = tempfile::tempdir().map_err(CheckpointError::io("write in", &std::env::temp_dir()))?;
    let old_files = scratch.path().join("files");
    check_out(environment, &paths, &scratch.path().join("index"), &old_files)?;

    let mut present = Lookup::new(store, now.top);
    let mut pairs = Vec::new();
    for (path, in_head) in paths {
        let to = present.node(&path)?;
        let mut from = None;
        if in_head != InHead::Nothing {
            let file = on_disk(&old_files, &path);
            from = Some(match (take::read(&file, LARGEST_FILE).map_err(CheckpointError::io("read", &file))?, to) {
                // git keeps only whether a file may be run, so the other bits are taken to be unchanged.
                (Content::File(bytes, _), Some(Node::File(_, mode))) if in_head == InHead::SameMode => {
                    Node::File(store.write(&bytes)?, mode)
                }
                (Content::File(bytes, mode), _) => Node::File(store.write(&bytes)?, mode),
                (Content::Link(target), _) => Node::Link(store.write(&target)?),
                _ => Node::Skipped(Skip::Oversized),
            });
        }
        if from != to {
            pairs.push(Pair { path, from, to });
        }
    }
    Ok(pairs)
}

fn changed_paths(environment: &Environment) -> Result<BTreeMap<Vec<u8>, InHead>, GitError> {
    let args = ["status", "--porcelain=v2", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=all"];
    let mut paths = BTreeMap::new();
    for line in git::ask(environment, &args, b"")?.split(|&byte| byte == 0) {
        let fields = |count| line.splitn(count, |&byte| byte == b' ').collect::<Vec<_>>();
        let (path, head_mode, present_mode) = match (line.first(), &fields(9)[..], &fields(11)[..]) {
            (Some(b'1'), &[_, _, _, head, _, present, _, _, path], _)
            | (Some(b'u'), _, &[_, _, _, _, head, _, present, _, _, _, path]) => (path, head, present),
            // A path that ends with a slash is a repository of its own.
            (Some(b'?'), ..) if !line.ends_with(b"/") => {
                paths.entry(line[2..].to_vec()).or_insert(InHead::Nothing);
                continue;
            }
            _ => continue,
        };
        let in_head = match head_mode {
            SUBMODULE => continue,
            NO_FILE => InHead::Nothing,
            _ if head_mode == present_mode => InHead::SameMode,
            _ => InHead::OtherMode,
        };
        paths.insert(path.to_vec(), in_head);
    }
    Ok(paths)
}

/// Writes HEAD's versions into `folder`, through an index of our own.
fn check_out(
    mut environment: Environment,
    paths: &BTreeMap<Vec<u8>, InHead>,
    index: &Path,
    folder: &Path,
) -> Result<(), GitError> {
    let in_head = paths.iter().filter(|(_, in_head)| **in_head != InHead::Nothing);
    let input: Vec<u8> = in_head.flat_map(|(path, _)| path.iter().copied().chain([0])).collect();
    if input.is_empty() {
        return Ok(());
    }
    environment.env.push(("GIT_INDEX_FILE".into(), Some(index.into())));
    git::ask(&environment, &["-c", "core.splitIndex=false", "read-tree", "HEAD"], b"")?;
    let prefix = format!("--prefix={}/", folder.display());
    git::ask(&environment, &["checkout-index", &prefix, "-z", "--stdin"], &input)?;
    Ok(())
}
