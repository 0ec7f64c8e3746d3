//! One folder of a checkpoint. A git tree has no room for full modes or for what was skipped, so this is a blob.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::Oid;

/// Why a checkpoint knows of something and has no copy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Skip {
    Ignored,
    Oversized,
    Unreadable,
    Special,
    Repository,
}

impl Skip {
    const ALL: [Self; 5] = [Self::Ignored, Self::Oversized, Self::Unreadable, Self::Special, Self::Repository];

    pub fn words(self) -> &'static str {
        match self {
            Self::Ignored => "ignored",
            Self::Oversized => "too large",
            Self::Unreadable => "unreadable",
            Self::Special => "a special file",
            Self::Repository => "a nested repository",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Node {
    File(Oid, u32),
    Link(Oid),
    Folder(Oid, u32),
    /// A file too large to copy, with a fingerprint of its size and modification time.
    Oversized(u64),
    Skipped(Skip),
}

impl Node {
    /// The bytes of a file, or the target of a link.
    pub fn content(self) -> Option<Oid> {
        match self {
            Self::File(id, _) | Self::Link(id) => Some(id),
            _ => None,
        }
    }

    pub fn listing(self) -> Option<Oid> {
        if let Self::Folder(id, _) = self { Some(id) } else { None }
    }
}

/// Sorted by name.
pub type Listing = Vec<(Vec<u8>, Node)>;

pub fn encode(listing: &Listing) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (name, node) in listing {
        let (tag, number) = match *node {
            Node::File(_, mode) => (b'f', mode),
            Node::Link(_) => (b'l', 0),
            Node::Folder(_, mode) => (b'd', mode),
            Node::Oversized(_) => (b'o', 0),
            Node::Skipped(why) => (b's', why as u32),
        };
        put_field(&mut bytes, name);
        bytes.push(tag);
        bytes.extend(number.to_le_bytes());
        if let Some(id) = node.content().or(node.listing()) {
            bytes.extend(id.as_bytes());
        }
        if let Node::Oversized(fingerprint) = node {
            bytes.extend(fingerprint.to_le_bytes());
        }
    }
    bytes
}

pub fn decode(mut bytes: &[u8]) -> Option<Listing> {
    let (bytes, mut listing) = (&mut bytes, Vec::new());
    while !bytes.is_empty() {
        let name = field(bytes)?.to_vec();
        let (tag, number) = (*bytes.split_off_first()?, number(bytes)?);
        let node = match tag {
            b'f' => Node::File(id(bytes)?, number),
            b'l' => Node::Link(id(bytes)?),
            b'd' => Node::Folder(id(bytes)?, number),
            b'o' => Node::Oversized(long_number(bytes)?),
            b's' => Node::Skipped(*Skip::ALL.get(number as usize)?),
            _ => return None,
        };
        listing.push((name, node));
    }
    Some(listing)
}

pub fn put_field(bytes: &mut Vec<u8>, field: &[u8]) {
    bytes.extend((field.len() as u32).to_le_bytes());
    bytes.extend(field);
}

pub fn field<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = number(bytes)? as usize;
    bytes.split_off(..length)
}

pub fn number(bytes: &mut &[u8]) -> Option<u32> {
    Some(u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?))
}

pub fn long_number(bytes: &mut &[u8]) -> Option<u64> {
    Some(u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?))
}

pub fn id(bytes: &mut &[u8]) -> Option<Oid> {
    Oid::from_bytes(bytes.split_off(..20)?).ok()
}

/// Paths are bytes from the top of the work tree, which is itself the empty path.
pub fn join(folder: &[u8], name: &[u8]) -> Vec<u8> {
    if folder.is_empty() { name.to_vec() } else { [folder, b"/", name].concat() }
}

pub fn on_disk(top: &Path, path: &[u8]) -> PathBuf {
    top.join(OsStr::from_bytes(path))
}

/// Whether an ignored file or folder at this path is one that a tool makes again by itself.
pub fn is_cache(path: &[u8]) -> bool {
    const NAMES: [&str; 12] = [
        "__pycache__",
        ".pytest_cache",
        ".mypy_cache",
        ".ruff_cache",
        ".tox",
        ".coverage",
        "node_modules",
        ".eslintcache",
        ".next",
        "target",
        ".gradle",
        ".DS_Store",
    ];
    const ENDINGS: [&str; 4] = [".pyc", ".o", ".class", ".tsbuildinfo"];
    let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or(path);
    NAMES.iter().any(|cache| name == cache.as_bytes()) || ENDINGS.iter().any(|ending| name.ends_with(ending.as_bytes()))
}
