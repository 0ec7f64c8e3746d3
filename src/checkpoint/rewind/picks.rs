//! The rewind's merge as a review uses it: to find what stands of some changes, and to revert or stage one part.

use std::collections::HashMap;

use git2::Oid;

use super::graft::{self, Edits};
use super::history::{History, Step};
use super::index;
use super::reverse::{Reversal, reverse};
use crate::checkpoint::changes::compare::{Lookup, Pair};
use crate::checkpoint::snapshot::listing::{Node, join};
use crate::checkpoint::snapshot::{Checkpoint, Checkpoints, Store};
use crate::checkpoint::{Authorship, Change, CheckpointError, Method, Reason, RewindRequest};
use crate::diff::{CheckpointId, ContentId, FileKind, FilePath, Pick, Staging};

/// What stands of some changes in the present files.
#[derive(Default)]
pub struct Remains {
    pub pairs: Vec<Pair>,
    /// A rewind would leave these paths alone, so their pairs may hold somebody else's work too.
    pub doubts: HashMap<FilePath, String>,
}

/// How the present files differ from what they would be without the request's changes. The user's own edits elsewhere
/// are on both sides, so they do not show, and neither does what has been reverted.
pub fn standing(store: &Store, request: &RewindRequest, now: &Checkpoint) -> Result<Remains, CheckpointError> {
    let mut present = Lookup::new(store, now.top);
    let mut remains = Remains::default();
    for (path, mut steps) in History::read(store, request, now)?.steps {
        // A reason keeps a change from being rewound, but not from being shown.
        let reasons: Vec<Reason> = steps.iter_mut().filter_map(|step| step.reason.take()).collect();
        let to = present.node(&path)?;
        let (from, reason) = match reverse(store, &steps, to) {
            Reversal::Nothing => continue,
            Reversal::To { wanted, reason } => (wanted, reason),
            Reversal::Partly { wanted, reason } => (wanted, Some(reason)),
            Reversal::Impossible(_) => (steps.last().and_then(|step| step.before), None),
        };
        if from != to {
            let doubt = reasons.into_iter().next().or(reason);
            remains.doubts.extend(doubt.map(|doubt| (FilePath(path.clone()), doubt.to_string())));
            remains.pairs.push(Pair { path, from, to });
        }
    }
    Ok(remains)
}

pub fn object_id(id: &ContentId) -> Result<Oid, CheckpointError> {
    id.0.parse().map_err(|_| CheckpointError::damaged(&id.0))
}

fn node(store: &Store, kind: Option<FileKind>, id: Option<&ContentId>) -> Result<Option<Node>, CheckpointError> {
    Ok(match (kind, id) {
        (None, _) => None,
        (Some(FileKind::File(mode)), Some(id)) => Some(Node::File(object_id(id)?, mode)),
        (Some(FileKind::Link), Some(id)) => Some(Node::Link(object_id(id)?)),
        (Some(FileKind::Folder(mode)), _) => Some(Node::Folder(store.write(b"")?, mode)),
        (Some(_), _) => return Err(CheckpointError::NoCopy),
    })
}

/// The change that consists of the pick alone. A rename has two paths.
fn pairs_of(store: &Store, pick: &Pick) -> Result<Vec<Pair>, CheckpointError> {
    let file = pick.file();
    let path = file.path.0.clone();
    let from = node(store, file.old, file.contents.old_id.as_ref())?;
    let to = node(store, file.new, file.contents.new_id.as_ref())?;
    Ok(match (pick.hunk(), to, &file.renamed_from) {
        (Some(hunk), Some(Node::File(id, mode)), _) => {
            let without_hunk = store.write(&hunk.reversed_in(&store.read(id)?))?;
            vec![Pair { path, from: Some(Node::File(without_hunk, mode)), to }]
        }
        (_, _, Some(old_path)) => {
            vec![Pair { path: old_path.0.clone(), from, to: None }, Pair { path, from: None, to }]
        }
        _ => vec![Pair { path, from, to }],
    })
}

/// The request that takes back the pick alone. Its two checkpoints are the present files without and with the pick.
pub fn request_to_revert(store: &Store, pick: &Pick, now: &CheckpointId) -> Result<RewindRequest, CheckpointError> {
    let pairs = pairs_of(store, pick)?;
    let mut now = store.find(now)?;
    // In neither checkpoint is the pick staged. So if it is staged now, the rewind takes it out of the index too.
    for repository in &mut now.repositories {
        repository.staged.retain(|path, _| pairs.iter().all(|pair| pair.path != join(&repository.folder, path)));
    }
    let record = |side: fn(&Pair) -> Option<Node>| {
        let edits: Edits = pairs.iter().map(|pair| (pair.path.clone(), side(pair))).collect();
        graft::record(store, &now, &edits)
    };
    let change = Change::between(record(|pair| pair.from)?, record(|pair| pair.to)?, Authorship::default());
    Ok(RewindRequest { changes: vec![change], method: Method::Reverse, since: jiff::Timestamp::now(), cut_off: None })
}

/// Merges the pick into git's index, and leaves the rest of each entry as it is.
pub fn stage(checkpoints: &Checkpoints, pick: &Pick, now: &CheckpointId) -> Result<Staging, CheckpointError> {
    let store = checkpoints.store()?;
    let (now, pairs) = (store.find(now)?, pairs_of(&store, pick)?);
    let mut present = Lookup::new(&store, now.top);
    let mut is_whole = pick.hunk().is_none();
    for pair in &pairs {
        is_whole &= present.node(&pair.path)? == pair.to;
    }
    // Reversing the opposite of a change makes that change.
    let opposite = |pair: Pair| (pair.path, Step { before: pair.to, after: pair.from, reason: None });
    let steps: Vec<_> = pairs.into_iter().map(opposite).collect();
    index::reverse_now(checkpoints, &store, &now, &steps, is_whole)
}
