//! Makes the listings of a work tree in which some paths have been changed. Nothing in the project is touched.

use std::collections::BTreeMap;

use git2::Oid;

use crate::checkpoint::CheckpointError;
use crate::checkpoint::snapshot::listing::{self, Listing, Node, join};
use crate::checkpoint::snapshot::{Checkpoint, Store};
use crate::diff::CheckpointId;

/// A folder that has to be made again for a file gets this mode, if its own is not known.
const FOLDER_MODE: u32 = 0o755;

/// What is to stand at each path. Of a folder only the mode counts, and it is removed only if it ends up empty.
pub type Edits = BTreeMap<Vec<u8>, Option<Node>>;

pub struct Grafted {
    pub top: Oid,
    /// These edits were not made, because something that stays is in their way.
    pub blocked: Vec<Vec<u8>>,
}

pub fn graft(store: &Store, top: Oid, edits: &Edits) -> Result<Grafted, CheckpointError> {
    let mut blocked = Vec::new();
    let edits: Vec<_> = edits.iter().map(|(path, node)| (&path[..], *node)).collect();
    let listing = graft_folder(store, b"", Some(top), &edits, &mut blocked)?;
    Ok(Grafted { top: store.write(&listing::encode(&listing))?, blocked })
}

/// Makes up a checkpoint that is `base` with all of these edits.
pub fn record(store: &Store, base: &Checkpoint, edits: &Edits) -> Result<CheckpointId, CheckpointError> {
    let grafted = graft(store, base.top, edits)?;
    if !grafted.blocked.is_empty() {
        return Err(CheckpointError::InTheWay);
    }
    store.record(&Checkpoint { top: grafted.top, repositories: base.repositories.clone() })
}

/// The paths of `edits` start inside `folder`.
fn graft_folder(
    store: &Store,
    folder: &[u8],
    listing: Option<Oid>,
    edits: &[(&[u8], Option<Node>)],
    blocked: &mut Vec<Vec<u8>>,
) -> Result<Listing, CheckpointError> {
    let mut entries: BTreeMap<Vec<u8>, Node> = match listing {
        Some(id) => store.listing(id)?.into_iter().collect(),
        None => BTreeMap::new(),
    };
    let mut own_edits = BTreeMap::new();
    let mut edits_below = BTreeMap::<&[u8], Vec<_>>::new();
    for &(path, node) in edits {
        match path.iter().position(|&byte| byte == b'/') {
            Some(slash) => edits_below.entry(&path[..slash]).or_default().push((&path[slash + 1..], node)),
            None => {
                own_edits.insert(path, node);
                edits_below.entry(path).or_default();
            }
        }
    }

    for (name, below) in edits_below {
        let path = join(folder, name);
        let present = entries.remove(name);
        let wanted = own_edits.get(name).copied().unwrap_or(present);
        let present_listing = present.and_then(Node::listing);
        let wants_no_folder = wanted.is_some_and(|node| node.listing().is_none());
        let mut inside = Listing::new();
        if wants_no_folder && present_listing.is_none() {
            blocked.extend(below.iter().filter(|(_, node)| node.is_some()).map(|(rest, _)| join(&path, rest)));
        } else {
            inside = graft_folder(store, &path, present_listing, &below, blocked)?;
        }
        if wants_no_folder && !inside.is_empty() {
            blocked.push(path);
        }
        let folder_mode = match (wanted, present) {
            (Some(Node::Folder(_, mode)), _) => Some(mode),
            _ if inside.is_empty() => None,
            (_, Some(Node::Folder(_, mode))) => Some(mode),
            _ => Some(FOLDER_MODE),
        };
        let node = match folder_mode {
            Some(mode) => Some(Node::Folder(store.write(&listing::encode(&inside))?, mode)),
            None => wanted,
        };
        if let Some(node) = node {
            entries.insert(name.to_vec(), node);
        }
    }
    Ok(entries.into_iter().collect())
}
