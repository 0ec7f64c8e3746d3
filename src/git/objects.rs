//! Objects by their ids: reading and writing blobs, and listing trees.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::fmt::{self, Display};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStringExt;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::call::GitCall;
use super::{Git, GitError, fields};

/// The id of the empty blob, with SHA-1 and with SHA-256.
const EMPTY_BLOB: [&str; 2] =
    ["e69de29bb2d1d6434b8b29ae775ad8c2e48c5391", "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813"];

/// The full id of a commit, a tree or a blob. It is 40 or 64 hexadecimal digits, so git never takes it for an option.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ObjectId(String);

impl ObjectId {
    /// Space around the digits, such as the line break that git prints, is dropped.
    pub fn parse(text: &[u8]) -> Result<Self, GitError> {
        let digits = text.trim_ascii();
        if matches!(digits.len(), 40 | 64) && digits.iter().all(u8::is_ascii_hexdigit) {
            Ok(Self(digits.to_str_lossy().into_owned()))
        } else {
            Err(GitError::unreadable(text))
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_sha1(&self) -> bool {
        self.0.len() == 40
    }

    /// Whether this is the id of a blob with exactly the `length` bytes of `content`.
    pub fn is_blob_of(&self, content: impl Read, length: u64) -> io::Result<bool> {
        let header = format!("blob {length}\0");
        let object = header.as_bytes().chain(content);
        Ok(self.0 == if self.is_sha1() { digest_of::<Sha1>(object)? } else { digest_of::<Sha256>(object)? })
    }

    pub fn is_empty_blob(&self) -> bool {
        EMPTY_BLOB.contains(&self.as_str())
    }
}

fn digest_of<D: Digest>(bytes: impl Read) -> io::Result<String> {
    let mut hasher = D::new();
    let mut reader = BufReader::new(bytes);
    loop {
        let piece = reader.fill_buf()?;
        if piece.is_empty() {
            return Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect());
        }
        hasher.update(piece);
        let length = piece.len();
        reader.consume(length);
    }
}

impl TryFrom<String> for ObjectId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(text.as_bytes()).map_err(|_| format!("{text:?} is not the id of a git object"))
    }
}

impl AsRef<OsStr> for ObjectId {
    fn as_ref(&self) -> &OsStr {
        self.0.as_ref()
    }
}

impl Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What kind of thing a tree or an index has at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileMode(pub u32);

impl FileMode {
    pub const ABSENT: Self = Self(0);
    pub const FILE: Self = Self(0o100644);
    pub const PROGRAM: Self = Self(0o100755);
    pub const LINK: Self = Self(0o120000);
    pub const SUBMODULE: Self = Self(0o160000);

    /// Of a file's permissions, git keeps only whether its owner may run it.
    pub fn of_file(permissions: u32) -> Self {
        if permissions & 0o100 == 0 { Self::FILE } else { Self::PROGRAM }
    }

    pub fn is_file(self) -> bool {
        matches!(self, Self::FILE | Self::PROGRAM)
    }

    pub(super) fn parse(octal: &[u8]) -> Result<Self, GitError> {
        u32::from_str_radix(&octal.to_str_lossy(), 8).map(Self).map_err(|_| GitError::unreadable(octal))
    }
}

/// What a tree or an index has at a path. With [`FileMode::ABSENT`], the id means nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TreeEntry {
    pub mode: FileMode,
    pub id: ObjectId,
}

impl TreeEntry {
    pub fn is_present(&self) -> bool {
        self.mode != FileMode::ABSENT
    }

    pub(super) fn parse(mode: &[u8], id: &[u8]) -> Result<Self, GitError> {
        Ok(Self { mode: FileMode::parse(mode)?, id: ObjectId::parse(id)? })
    }
}

impl Git {
    pub fn empty_tree(&self) -> Result<ObjectId, GitError> {
        self.quick("hash-object").args(["-t", "tree", "--stdin"]).id()
    }

    pub fn tree_of(&self, commit: &ObjectId) -> Result<ObjectId, GitError> {
        self.quick("rev-parse").arg(format!("{commit}^{{tree}}")).id()
    }

    /// The entries that the commit has for these paths.
    pub fn entries_in(
        &self,
        commit: &ObjectId,
        paths: &BTreeSet<Vec<u8>>,
    ) -> Result<HashMap<Vec<u8>, TreeEntry>, GitError> {
        self.entries_where(commit, |path, _| paths.contains(path))
    }

    /// The commit's entries for which `is_wanted` holds. Folders are not among them.
    pub fn entries_where(
        &self,
        commit: &ObjectId,
        is_wanted: impl Fn(&[u8], FileMode) -> bool,
    ) -> Result<HashMap<Vec<u8>, TreeEntry>, GitError> {
        let output = self.quick("ls-tree").args(["-r", "-z", "--full-tree"]).arg(commit).bytes()?;
        let mut entries = HashMap::new();
        // A line reads "100644 blob 4b825d…", a tab, and the path.
        for line in fields(&output) {
            let (header, path) = line.split_once_str("\t").ok_or_else(|| GitError::unreadable(line))?;
            let [mode, _, id] = header.split_str(" ").collect::<Vec<_>>()[..] else {
                return Err(GitError::unreadable(line));
            };
            if is_wanted(path, FileMode::parse(mode)?) {
                entries.insert(path.to_vec(), TreeEntry::parse(mode, id)?);
            }
        }
        Ok(entries)
    }

    pub fn read_blob(&self, id: &ObjectId) -> Result<Vec<u8>, GitError> {
        self.quick("cat-file").arg("blob").arg(id).bytes()
    }

    /// The blob as a checkout would write it to `path`, with that path's filters and line endings.
    pub fn read_as_file(&self, id: &ObjectId, path: &[u8]) -> Result<Vec<u8>, GitError> {
        self.slow("cat-file").arg("--filters").arg(path_option(path)).arg(id).bytes()
    }

    /// Stores the bytes as they are.
    pub fn write_blob(&self, bytes: &[u8]) -> Result<ObjectId, GitError> {
        self.quick("hash-object").args(["-w", "--stdin", "--no-filters"]).input(bytes).id()
    }

    /// Stores the bytes as `git add` would store a file at `path`.
    pub fn write_as_file(&self, bytes: &[u8], path: &[u8]) -> Result<ObjectId, GitError> {
        self.hash_file(bytes, path).arg("-w").id()
    }

    /// The id that [`Self::write_as_file`] would return. Nothing is stored.
    pub fn id_as_file(&self, bytes: &[u8], path: &[u8]) -> Result<ObjectId, GitError> {
        self.hash_file(bytes, path).id()
    }

    fn hash_file(&self, bytes: &[u8], path: &[u8]) -> GitCall {
        self.slow("hash-object").arg("--stdin").arg(path_option(path)).input(bytes)
    }

    /// The size of each of these blobs. One that the repository lacks is left out.
    pub fn blob_sizes(&self, ids: &[&ObjectId]) -> Result<HashMap<ObjectId, u64>, GitError> {
        Ok(self.batch("--batch-check", ids)?.split_str("\n").filter_map(blob_header).collect())
    }

    /// The content of each of these blobs. One that the repository lacks is left out.
    pub fn read_blobs(&self, ids: &[&ObjectId]) -> Result<Vec<(ObjectId, Vec<u8>)>, GitError> {
        Ok(parse_blobs(&self.batch("--batch", ids)?))
    }

    fn batch(&self, option: &str, ids: &[&ObjectId]) -> Result<Vec<u8>, GitError> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let call = self.quick("cat-file").arg(option).env("GIT_NO_REPLACE_OBJECTS", "1");
        call.records(ids.iter().map(|id| id.as_str()), b'\n').bytes()
    }
}

fn path_option(path: &[u8]) -> OsString {
    OsString::from_vec([b"--path=", path].concat())
}

/// Reads a line such as `<id> blob 120`. A missing object has another.
fn blob_header(line: &[u8]) -> Option<(ObjectId, u64)> {
    let (id, size) = line.split_once_str(" blob ")?;
    Some((ObjectId::parse(id).ok()?, size.to_str().ok()?.parse().ok()?))
}

/// Each blob's header is followed by its content and a line break.
pub(super) fn parse_blobs(mut output: &[u8]) -> Vec<(ObjectId, Vec<u8>)> {
    let mut blobs = Vec::new();
    while let Some((line, rest)) = output.split_once_str("\n") {
        output = rest;
        if let Some((id, size)) = blob_header(line)
            && let Some(content) = output.split_off(..size as usize)
        {
            blobs.push((id, content.to_vec()));
        }
    }
    blobs
}
