//! How two checkpoints differ: path by path, in lines, and as text.

use std::collections::BTreeMap;

use git2::{ObjectType, Oid, Patch};

use super::MEGABYTE;
use super::listing::{Node, Skip, join};
use super::store::Store;
use crate::timeline::{CheckpointId, Fate, FileChange};

const LONGEST_DIFF: usize = 2 * MEGABYTE as usize;

pub struct Pair {
    pub path: Vec<u8>,
    pub from: Option<Node>,
    pub to: Option<Node>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Differences,
    /// Also what both checkpoints skipped, which takes reading every listing.
    AlsoSkipped,
}

/// A folder comes before what is in it. Nothing is known below a skipped path, so nothing is listed there.
pub fn pairs(store: &Store, from: Oid, to: Oid, wanted: Wanted) -> Result<Vec<Pair>, String> {
    let (mut pairs, mut due) = (Vec::new(), vec![(Vec::new(), [Some(from), Some(to)])]);
    while let Some((folder, listings)) = due.pop() {
        let mut names = BTreeMap::<_, [Option<Node>; 2]>::new();
        for (side, id) in listings.into_iter().enumerate() {
            for (name, node) in
                id.map(|id| store.listing(id)).transpose().map_err(|e| e.to_string())?.unwrap_or_default()
            {
                let node = if let Node::Oversized(_) = node { Node::Skipped(Skip::Oversized) } else { node };
                names.entry(name).or_default()[side] = Some(node);
            }
        }
        for (name, [from, to]) in names {
            if from == to && (wanted == Wanted::Differences || from.and_then(Node::content).is_some()) {
                continue;
            }
            let pair = Pair { path: join(&folder, &name), from, to };
            let below = [from, to].map(|node| node.and_then(Node::listing));
            if below != [None, None] && !pair.is_skipped() {
                due.push((pair.path.clone(), below));
            }
            if from != to || pair.is_skipped() {
                pairs.push(pair);
            }
        }
    }
    pairs.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(pairs)
}

/// A change, with what a diff says of it.
struct Described {
    change: FileChange,
    text: String,
}

impl Pair {
    pub fn is_skipped(&self) -> bool {
        [self.from, self.to].iter().any(|node| matches!(node, Some(Node::Skipped(_))))
    }

    pub fn shown(&self) -> String {
        String::from_utf8_lossy(&self.path).into_owned()
    }

    /// `None` where the files in a folder tell the story, or where nothing is known to have changed.
    pub fn change(&self, store: &Store) -> Result<Option<FileChange>, String> {
        Ok(self.describe(store, 0)?.map(|described| described.change))
    }

    /// The text stops growing once it is longer than `room`.
    fn describe(&self, store: &Store, room: usize) -> Result<Option<Described>, String> {
        let sides = [self.from, self.to];
        let plain = |path, fate, text| Described { change: FileChange { path, fate, added: 0, removed: 0 }, text };
        if self.is_skipped() {
            let known = sides.contains(&Some(Node::Skipped(Skip::Oversized)))
                && sides
                    .iter()
                    .flatten()
                    .all(|node| node.content().is_some() || *node == Node::Skipped(Skip::Oversized));
            return Ok(known.then(|| plain(self.shown(), fate(sides), "Too large for a checkpoint\n".into())));
        }
        let files = sides.map(|node| node.filter(|node| node.content().is_some()));
        if files == [None, None] {
            let empty = Oid::hash_object(ObjectType::Blob, b"").ok();
            let told = match sides {
                [Some(Node::Folder(_, old)), Some(Node::Folder(_, new))] => old != new,
                _ => self.from.or(self.to).and_then(Node::listing) == empty,
            };
            return Ok(told.then(|| plain(self.shown() + "/", fate(sides), modes(sides))));
        }
        let [old, new] = files.map(|node| {
            node.and_then(Node::content).map_or(Ok(Vec::new()), |id| store.read(id).map_err(|e| e.to_string()))
        });
        let mut described = plain(self.shown(), fate(files), modes(files));
        add_lines(&mut described, &old?, &new?, room)
            .map_err(|error| format!("cannot compare {}: {}", self.shown(), error.message()))?;
        Ok(Some(described))
    }
}

fn fate(sides: [Option<Node>; 2]) -> Fate {
    match sides {
        [None, _] => Fate::Created,
        [_, None] => Fate::Deleted,
        _ => Fate::Changed,
    }
}

fn modes(sides: [Option<Node>; 2]) -> String {
    let mode = |node| match node {
        Node::File(_, mode) => 0o100000 | mode,
        Node::Folder(_, mode) => 0o40000 | mode,
        _ => 0o120000,
    };
    match sides.map(|node| node.map(mode)) {
        [None, Some(new)] => format!("new file mode {new:06o}\n"),
        [Some(old), None] => format!("deleted file mode {old:06o}\n"),
        [Some(old), Some(new)] if old != new => format!("old mode {old:06o}\nnew mode {new:06o}\n"),
        _ => String::new(),
    }
}

/// A line break in a name must not start a line of the diff.
fn one_line(path: &str) -> String {
    path.replace('\n', "\\n").replace('\r', "\\r")
}

fn add_lines(described: &mut Described, old: &[u8], new: &[u8], room: usize) -> Result<(), git2::Error> {
    let Described { change, text } = described;
    let mut patch = Patch::from_buffers(old, None, new, None, None)?;
    (_, change.added, change.removed) = patch.line_stats()?;
    if room == 0 {
        return Ok(());
    }
    if patch.num_hunks() > 0 {
        let path = one_line(&change.path);
        let side = |letter, absent| if change.fate == absent { "/dev/null".into() } else { format!("{letter}/{path}") };
        *text += &format!("--- {}\n+++ {}\n", side('a', Fate::Created), side('b', Fate::Deleted));
    }
    patch.print(&mut |_, _, line| {
        match line.origin() {
            _ if text.len() > room => {}
            'F' => {}
            'B' => *text += "Binary files differ\n",
            origin => {
                text.extend(matches!(origin, '+' | '-' | ' ').then_some(origin));
                *text += &String::from_utf8_lossy(line.content());
            }
        }
        true
    })
}

fn differences(store: &Store, from: &CheckpointId, to: &CheckpointId) -> Result<Vec<Pair>, String> {
    pairs(
        store,
        store.find(from).map_err(|e| e.to_string())?.top,
        store.find(to).map_err(|e| e.to_string())?.top,
        Wanted::Differences,
    )
}

pub fn changes(store: &Store, from: &CheckpointId, to: &CheckpointId) -> Result<Vec<FileChange>, String> {
    differences(store, from, to)?.iter().filter_map(|pair| pair.change(store).transpose()).collect()
}

pub fn diff(store: &Store, from: &CheckpointId, to: &CheckpointId) -> Result<String, String> {
    let mut diff = String::new();
    for pair in differences(store, from, to)? {
        let Some(Described { change, text }) = pair.describe(store, LONGEST_DIFF)? else { continue };
        diff += &format!("diff --git a/{0} b/{0}\n{text}", one_line(&change.path));
        if diff.len() > LONGEST_DIFF {
            diff.truncate(diff.as_bytes()[..LONGEST_DIFF].iter().rposition(|&byte| byte == b'\n').unwrap_or(0));
            diff += &format!("\nThe diff is cut here, at its limit of {} MB.\n", LONGEST_DIFF as u64 / MEGABYTE);
            break;
        }
    }
    Ok(diff)
}
