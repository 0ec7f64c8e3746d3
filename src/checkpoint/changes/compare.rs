//! How two checkpoints differ: path by path, and as a diff.

use std::collections::{BTreeMap, HashMap};

use git2::{ObjectType, Oid};

use crate::checkpoint::snapshot::Store;
use crate::checkpoint::snapshot::listing::{Listing, Node, Skip, join};
use crate::checkpoint::{CheckpointError, NotHeld};
use crate::diff::{self, Body, ContentId, Contents, FileDiff, FileKind, FilePath};

/// The memory that the lines of one diff may take, and those of one file in it. Other files are only counted.
pub const DIFF_ROOM: usize = 64 << 20;
const FILE_ROOM: usize = 4 << 20;

/// What stood at one path in two checkpoints.
#[derive(Debug, Clone)]
pub struct Pair {
    pub path: Vec<u8>,
    pub from: Option<Node>,
    pub to: Option<Node>,
}

/// Why a checkpoint has no copy of this, if it has none.
pub fn not_held(node: Option<Node>) -> Option<NotHeld> {
    match node? {
        Node::Oversized(_) | Node::Skipped(Skip::Oversized) => Some(NotHeld::Oversized),
        Node::Skipped(Skip::Ignored) => Some(NotHeld::Ignored),
        Node::Skipped(Skip::Unreadable) => Some(NotHeld::Unreadable),
        Node::Skipped(Skip::Special) => Some(NotHeld::Special),
        Node::Skipped(Skip::Repository) => Some(NotHeld::Repository),
        Node::File(..) | Node::Link(_) | Node::Folder(..) => None,
    }
}

/// Whether two nodes are the same. Of a folder only the mode counts, since what is in it has paths of its own.
pub fn same(one: Option<Node>, other: Option<Node>) -> bool {
    match (one, other) {
        (Some(Node::Folder(_, one)), Some(Node::Folder(_, other))) => one == other,
        _ => one == other,
    }
}

pub fn has_content(node: Option<Node>) -> bool {
    node.and_then(Node::content).is_some()
}

/// The paths that differ between two listings, sorted, so that a folder comes before what is in it. Nothing is known
/// below a path that one side does not hold, so nothing is listed there.
pub fn pairs(store: &Store, from: Option<Oid>, to: Option<Oid>) -> Result<Vec<Pair>, CheckpointError> {
    let mut pairs = Vec::new();
    let mut due = vec![(Vec::new(), [from, to])];
    while let Some((folder, listings)) = due.pop() {
        let mut names = BTreeMap::<_, [Option<Node>; 2]>::new();
        for (side, id) in listings.into_iter().enumerate() {
            let Some(id) = id else { continue };
            for (name, node) in store.listing(id)? {
                names.entry(name).or_default()[side] = Some(node);
            }
        }
        for (name, [from, to]) in names {
            if from == to {
                continue;
            }
            let pair = Pair { path: join(&folder, &name), from, to };
            let below = [from, to].map(|node| node.and_then(Node::listing));
            if below[0] != below[1] && pair.is_held() {
                due.push((pair.path.clone(), below));
            }
            if !same(from, to) {
                pairs.push(pair);
            }
        }
    }
    pairs.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(pairs)
}

/// Looks paths up in one checkpoint, and reads each listing once.
pub struct Lookup<'a> {
    store: &'a Store,
    top: Oid,
    listings: HashMap<Oid, Listing>,
}

impl<'a> Lookup<'a> {
    pub fn new(store: &'a Store, top: Oid) -> Self {
        Self { store, top, listings: HashMap::new() }
    }

    /// Below a skipped folder, the answer is that folder's node.
    pub fn node(&mut self, path: &[u8]) -> Result<Option<Node>, CheckpointError> {
        let mut node = Node::Folder(self.top, 0);
        for name in path.split(|&byte| byte == b'/') {
            let id = match node {
                Node::Folder(id, _) => id,
                Node::Skipped(_) => break,
                _ => return Ok(None),
            };
            if !self.listings.contains_key(&id) {
                self.listings.insert(id, self.store.listing(id)?);
            }
            let listing = &self.listings[&id];
            let Ok(place) = listing.binary_search_by(|(known, _)| known[..].cmp(name)) else { return Ok(None) };
            node = listing[place].1;
        }
        Ok(Some(node))
    }
}

fn kind(node: Option<Node>) -> Option<FileKind> {
    match node? {
        Node::File(_, mode) => Some(FileKind::File(mode)),
        Node::Folder(_, mode) => Some(FileKind::Folder(mode)),
        Node::Link(_) => Some(FileKind::Link),
        Node::Oversized(_) | Node::Skipped(_) => Some(FileKind::Oversized),
    }
}

impl Pair {
    pub fn is_held(&self) -> bool {
        not_held(self.from).is_none() && not_held(self.to).is_none()
    }

    /// Whether a file is known to have changed. Folders, and what is ignored, do not count.
    pub fn is_file_change(&self) -> bool {
        let sides = [self.from, self.to].map(not_held);
        let is_known = sides.iter().all(|side| matches!(side, None | Some(NotHeld::Oversized)));
        is_known && (!self.is_held() || has_content(self.from) || has_content(self.to))
    }

    /// Whether this is a folder whose files do not tell its story: an empty one, or one with another mode.
    pub fn is_folder_change(&self) -> bool {
        match (self.from, self.to) {
            (Some(Node::Folder(..)), Some(Node::Folder(..))) => true,
            (Some(Node::Folder(id, _)), None) | (None, Some(Node::Folder(id, _))) => {
                Oid::hash_object(ObjectType::Blob, b"").is_ok_and(|empty| empty == id)
            }
            _ => false,
        }
    }

    /// `room` is the memory that is left for lines. With none, they are only counted.
    pub fn diff(&self, store: &Store, room: &mut usize) -> FileDiff {
        let read = |node: Option<Node>| node.and_then(Node::content).map_or(Ok(Vec::new()), |id| store.read(id));
        let id = |node: Option<Node>| node.and_then(Node::content).map(|id| ContentId(id.to_string()));
        let mut contents = Contents { old_id: id(self.from), new_id: id(self.to), new_text: None };
        let body = match (read(self.from), read(self.to)) {
            (Ok(old), Ok(new)) if self.is_held() => {
                let offered = FILE_ROOM.min(*room);
                let mut left = offered;
                let body = diff::compare(&old, &new, &mut left);
                *room -= offered - left;
                // Context gives way to the lines of the files that follow.
                if matches!(body, Body::Lines(_)) && !old.is_empty() && new.len() <= left && *room > DIFF_ROOM / 2 {
                    *room -= new.len();
                    contents.new_text = Some(new.into());
                }
                body
            }
            _ => Body::Unknown,
        };
        // Where a file and a folder have changed places, the diff is about the file.
        let is_file_change = self.is_file_change();
        let side = |node| kind(node).filter(|kind| !(is_file_change && matches!(kind, FileKind::Folder(_))));
        FileDiff {
            path: FilePath(self.path.clone()),
            renamed_from: None,
            old: side(self.from),
            new: side(self.to),
            body,
            contents,
        }
    }
}

/// The diff of these pairs, in their order. A renamed file stands at its new path.
pub fn diff(store: &Store, pairs: &[Pair], mut room: usize) -> Vec<FileDiff> {
    let files_where = |side: fn(&Pair) -> (Option<Node>, Option<Node>)| -> (Vec<usize>, Vec<Oid>) {
        let file = |(place, pair)| match side(pair) {
            (Some(Node::File(id, _)), None) => Some((place, id)),
            _ => None,
        };
        pairs.iter().enumerate().filter_map(file).unzip()
    };
    let (deleted, deleted_ids) = files_where(|pair| (pair.from, pair.to));
    let (created, created_ids) = files_where(|pair| (pair.to, pair.from));
    let mut source_of = HashMap::new();
    let mut was_renamed = vec![false; pairs.len()];
    for (source, target) in diff::find_renames(&deleted_ids, &created_ids, |id| store.read(id).unwrap_or_default()) {
        source_of.insert(created[target], &pairs[deleted[source]]);
        was_renamed[deleted[source]] = true;
    }

    let mut files = Vec::new();
    for (place, pair) in pairs.iter().enumerate() {
        if let Some(source) = source_of.get(&place) {
            let file = Pair { from: source.from, ..pair.clone() }.diff(store, &mut room);
            files.push(FileDiff { renamed_from: Some(FilePath(source.path.clone())), ..file });
        } else if !was_renamed[place] && (pair.is_file_change() || pair.is_folder_change()) {
            files.push(pair.diff(store, &mut room));
        }
    }
    files
}
