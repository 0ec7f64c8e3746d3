//! Task ids: three characters, made from the title.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text;

const DIGITS: &[u8; 36] = b"0123456789abcdefghijklmnopqrstuvwxyz";
const RESERVED: &[u8; 3] = b"all";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TaskId([u8; 3]);

impl TaskId {
    /// The first id for `title` that is not `taken`.
    pub fn for_title(title: &str, taken: impl Fn(Self) -> bool) -> Option<Self> {
        let lower = title.to_lowercase();
        let words: Vec<&str> =
            lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let key = words.join(" ");
        let mut tries =
            (0..64).map(|clash| Self::of(&if clash == 0 { key.clone() } else { format!("{key}\0{clash}") }));
        tries.find(|&id| id.0 != *RESERVED && !taken(id))
    }

    /// From the 32-bit FNV-1a hash.
    fn of(key: &str) -> Self {
        let hash = key.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
        Self([36 * 36, 36, 1].map(|place| DIGITS[(hash / place % 36) as usize]))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum IdError {
    #[error("the id \"all\" is reserved")]
    Reserved,
    #[error("\"{0}\" is not an id, which is 3 characters from a-z and 0-9")]
    Malformed(String),
}

impl FromStr for TaskId {
    type Err = IdError;

    fn from_str(id: &str) -> Result<Self, IdError> {
        match <[u8; 3]>::try_from(id.trim().to_ascii_lowercase().as_bytes()) {
            Ok(id) if id == *RESERVED => Err(IdError::Reserved),
            Ok(id) if id.iter().all(|digit| DIGITS.contains(digit)) => Ok(Self(id)),
            _ => Err(IdError::Malformed(text::preview(id, 30))),
        }
    }
}

impl TryFrom<String> for TaskId {
    type Error = IdError;

    fn try_from(id: String) -> Result<Self, IdError> {
        id.parse()
    }
}

impl From<TaskId> for String {
    fn from(id: TaskId) -> Self {
        id.to_string()
    }
}

impl Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.0))
    }
}
