//! What a checkpoint consists of, and how that is written as one object.

use std::collections::BTreeMap;

use git2::Oid;

use super::listing::{field, id, number, put_field};
use crate::git::{FileMode, ObjectId, TreeEntry};

/// Follows the top listing's id. Version 1 has the text of HEAD there, which never starts with a zero byte.
const VERSION_2: &[u8] = b"\0\x02";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checkpoint {
    /// The listing of the top of the work tree.
    pub top: Oid,
    /// The project's own repository and those nested in it, sorted by folder.
    pub repositories: Vec<RepositoryState>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RepositoryState {
    /// The top of the repository's work tree, which is empty for the project's own.
    pub folder: Vec<u8>,
    /// The commit's id, or `None` before the first commit.
    pub head: Option<ObjectId>,
    /// How the index differs from HEAD, by the path within this repository.
    pub staged: BTreeMap<Vec<u8>, Staged>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Staged {
    Removed,
    Unmerged,
    IntentToAdd,
    Entry {
        mode: FileMode,
        /// The object's id in the user's repository.
        id: ObjectId,
        /// The same blob in our store. A submodule's commit and an oversized blob have no copy.
        copy: Option<Oid>,
    },
}

impl RepositoryState {
    /// The objects in our store that this state needs.
    pub fn copies(&self) -> impl Iterator<Item = Oid> {
        self.staged.values().filter_map(|staged| match staged {
            Staged::Entry { copy, .. } => *copy,
            _ => None,
        })
    }

    pub(super) fn forget_copies(&mut self) {
        for staged in self.staged.values_mut() {
            if let Staged::Entry { copy, .. } = staged {
                *copy = None;
            }
        }
    }
}

impl Checkpoint {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = [self.top.as_bytes(), VERSION_2].concat();
        for repository in &self.repositories {
            put_field(&mut bytes, &repository.folder);
            put_field(&mut bytes, repository.head.as_ref().map_or("", ObjectId::as_str).as_bytes());
            bytes.extend((repository.staged.len() as u32).to_le_bytes());
            for (path, staged) in &repository.staged {
                put_field(&mut bytes, path);
                staged.encode(&mut bytes);
            }
        }
        bytes
    }

    pub fn decode(mut bytes: &[u8]) -> Option<Self> {
        let top = id(&mut bytes)?;
        let Some(mut bytes) = bytes.strip_prefix(VERSION_2) else {
            let own = RepositoryState { head: ObjectId::parse(bytes).ok(), ..RepositoryState::default() };
            return Some(Self { top, repositories: vec![own] });
        };
        let mut repositories = Vec::new();
        while !bytes.is_empty() {
            let folder = field(&mut bytes)?.to_vec();
            let head = ObjectId::parse(field(&mut bytes)?).ok();
            let mut staged = BTreeMap::new();
            for _ in 0..number(&mut bytes)? {
                let path = field(&mut bytes)?.to_vec();
                staged.insert(path, Staged::decode(&mut bytes)?);
            }
            repositories.push(RepositoryState { folder, head, staged });
        }
        Some(Self { top, repositories })
    }
}

impl From<TreeEntry> for Staged {
    fn from(TreeEntry { mode, id }: TreeEntry) -> Self {
        if mode == FileMode::ABSENT { Self::Removed } else { Self::Entry { mode, id, copy: None } }
    }
}

impl Staged {
    fn encode(&self, bytes: &mut Vec<u8>) {
        match self {
            Self::Removed => bytes.push(b'r'),
            Self::Unmerged => bytes.push(b'u'),
            Self::IntentToAdd => bytes.push(b'i'),
            Self::Entry { mode, id, copy } => {
                bytes.push(b'e');
                bytes.extend(mode.0.to_le_bytes());
                put_field(bytes, id.as_str().as_bytes());
                put_field(bytes, copy.as_ref().map(Oid::as_bytes).unwrap_or_default());
            }
        }
    }

    fn decode(bytes: &mut &[u8]) -> Option<Self> {
        match bytes.split_off_first()? {
            b'r' => Some(Self::Removed),
            b'u' => Some(Self::Unmerged),
            b'i' => Some(Self::IntentToAdd),
            b'e' => {
                let mode = FileMode(number(bytes)?);
                let users_id = ObjectId::parse(field(bytes)?).ok()?;
                let copy = id(&mut field(bytes)?);
                Some(Self::Entry { mode, id: users_id, copy })
            }
            _ => None,
        }
    }
}
