//! Reads how a repository's index differs from HEAD, and copies the staged blobs into the store.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use git2::Oid;

use super::MEGABYTE;
use super::intake::Intake;
use super::record::Staged;
use super::users_git::fields;
use crate::checkpoint::CheckpointError;
use crate::git::{GitError, ask, ask_for_id};
use crate::os::Environment;

const SUBMODULE: u32 = 0o160000;
/// The id of the empty blob, with SHA-1 and with SHA-256.
const EMPTY_BLOB: [&str; 2] =
    ["e69de29bb2d1d6434b8b29ae775ad8c2e48c5391", "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813"];
/// git is asked for about this much at a time.
const BYTES_PER_CALL: u64 = 32 * MEGABYTE;

pub type Differences = BTreeMap<Vec<u8>, Staged>;

/// No entry of the result has a copy yet.
pub fn differences(environment: &Environment, head: Option<&str>) -> Result<Differences, GitError> {
    let base = match head {
        Some(head) => head.to_owned(),
        None => ask_for_id(environment, &["hash-object", "-ttree", "--stdin"], b"")?,
    };
    let mut differences = diff_index(environment, &base, "--ita-visible-in-index")?;
    // What `git add -N` put in the index looks like an empty file, until git is told to hide it.
    let is_empty = |staged: &Staged| matches!(staged, Staged::Entry { id, .. } if EMPTY_BLOB.contains(&id.as_str()));
    if differences.values().any(is_empty) {
        let real = diff_index(environment, &base, "--ita-invisible-in-index")?;
        for (path, staged) in &mut differences {
            if is_empty(staged) && real.get(path) != Some(staged) {
                *staged = Staged::IntentToAdd;
            }
        }
    }
    Ok(differences)
}

fn diff_index(environment: &Environment, base: &str, option: &str) -> Result<Differences, GitError> {
    let format = ["--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none"];
    let output = ask(environment, &[&["diff-index", "--cached", option], &format[..], &[base, "--"]].concat(), b"")?;
    let mut differences = Differences::new();
    for [line, path] in fields(&output).collect::<Vec<_>>().as_chunks().0 {
        let line = String::from_utf8_lossy(line);
        let staged = parse(&line).ok_or_else(|| GitError::Failed(format!("diff-index printed \"{line}\"")))?;
        differences.insert(path.to_vec(), staged);
    }
    Ok(differences)
}

/// Reads a line such as `:100644 100755 <old id> <new id> M`.
fn parse(line: &str) -> Option<Staged> {
    match line.split(' ').collect::<Vec<_>>()[..] {
        [.., "D"] => Some(Staged::Removed),
        [.., "U"] => Some(Staged::Unmerged),
        [_, mode, _, id, _] => {
            Some(Staged::Entry { mode: u32::from_str_radix(mode, 8).ok()?, id: id.to_owned(), copy: None })
        }
        _ => None,
    }
}

/// For each staged blob's id in the user's repository, its copy. A blob that is too large, or missing, has none.
#[derive(Default)]
pub struct Copies(HashMap<String, Option<Oid>>);

impl Copies {
    /// Gives each entry its copy. git is asked only about the blobs that were not staged last time.
    pub fn fill_in(
        &mut self,
        differences: &mut Differences,
        environment: &Environment,
        intake: &mut Intake,
        largest: u64,
    ) -> Result<(), CheckpointError> {
        let mut copies = HashMap::new();
        let mut unknown = BTreeSet::new();
        for staged in differences.values() {
            let Staged::Entry { id, mode, .. } = staged else { continue };
            let known = if *mode == SUBMODULE { Some(None) } else { self.0.get(id).copied() };
            if let Some(copy) = known.filter(|copy| copy.is_none_or(|copy| intake.holds(copy))) {
                copies.insert(id.clone(), copy);
            } else {
                unknown.insert(id.as_str());
                copies.insert(id.clone(), None);
            }
        }

        let mut wanted = Vec::new();
        let mut wanted_bytes = 0;
        let sizes = cat_file(environment, "--batch-check", &Vec::from_iter(unknown))?;
        for (id, size) in sizes.split(|&byte| byte == b'\n').filter_map(blob_header) {
            if size > largest {
                continue;
            }
            // With SHA-1 the id is ours too, and the file in the work tree is often the same blob.
            if let Some(same) = id.parse().ok().filter(|&same| id.len() == 40 && intake.holds(same)) {
                copies.insert(id.to_owned(), Some(same));
                continue;
            }
            wanted.push(id);
            wanted_bytes += size;
            if wanted_bytes > BYTES_PER_CALL {
                copy_blobs(environment, &wanted, intake, &mut copies)?;
                wanted.clear();
                wanted_bytes = 0;
            }
        }
        copy_blobs(environment, &wanted, intake, &mut copies)?;

        for staged in differences.values_mut() {
            if let Staged::Entry { id, copy, .. } = staged {
                *copy = copies.get(id).copied().flatten();
            }
        }
        self.0 = copies;
        Ok(())
    }
}

fn cat_file(environment: &Environment, option: &str, ids: &[&str]) -> Result<Vec<u8>, GitError> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    ask(environment, &["--no-replace-objects", "cat-file", option], (ids.join("\n") + "\n").as_bytes())
}

/// Reads a line such as `<id> blob 120`. A missing object has another.
fn blob_header(line: &[u8]) -> Option<(&str, u64)> {
    let (id, size) = str::from_utf8(line).ok()?.split_once(" blob ")?;
    Some((id, size.parse().ok()?))
}

fn copy_blobs(
    environment: &Environment,
    ids: &[&str],
    intake: &mut Intake,
    copies: &mut HashMap<String, Option<Oid>>,
) -> Result<(), CheckpointError> {
    let output = cat_file(environment, "--batch", ids)?;
    let mut rest = &output[..];
    while let Some(end) = rest.iter().position(|&byte| byte == b'\n') {
        let header = blob_header(&rest[..end]);
        rest = &rest[end + 1..];
        if let Some((id, size)) = header
            && let Some(bytes) = rest.split_off(..size as usize)
        {
            copies.insert(id.to_owned(), Some(intake.keep(bytes.to_vec())?));
        }
    }
    Ok(())
}
