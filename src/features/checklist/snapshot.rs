//! The checklist as entries in pi's session, in pi-checklist's own form.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Checklist, ChecklistError, Settings};
use crate::pi::session::{Kind, Session};

pub const ENTRY: &str = "pi-checklist";
/// A stored list with more tasks and subtasks than this is taken for damaged.
const MAX_STORED: usize = 1000;

#[derive(Serialize, Deserialize)]
struct Snapshot {
    v: u32,
    #[serde(deserialize_with = "Option::deserialize")]
    checklist: Option<Checklist>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

pub fn of(list: &Checklist, settings: Settings) -> Value {
    let rest = serde_json::from_value(json!(settings)).unwrap_or_default();
    json!(Snapshot { v: 1, checklist: Some(list.clone()).filter(|list| !list.tasks.is_empty()), rest })
}

/// For a tool's result. pi stores that later than the entry beside it, when the user may have changed the list again,
/// so it is marked as a mere copy.
pub fn copy(list: &Checklist, settings: Settings, summary: &str) -> Value {
    let mut snapshot = of(list, settings);
    snapshot["copy"] = true.into();
    snapshot["summary"] = summary.into();
    snapshot
}

/// Why a stored list cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Damage {
    #[error(transparent)]
    Malformed(#[from] serde_json::Error),
    #[error("it has the unknown version {0}")]
    UnknownVersion(u32),
    #[error("it has more than {MAX_STORED} tasks")]
    TooLarge,
    #[error(transparent)]
    BreaksRule(#[from] ChecklistError),
}

#[derive(Debug, Default)]
pub struct Restored {
    pub list: Checklist,
    /// The settings that stood beside it.
    pub settings: Map<String, Value>,
    /// What is wrong with a later snapshot that had to be passed over.
    pub damage: Option<Damage>,
}

/// The last good snapshot on the current branch.
pub fn restore(session: &Session) -> Restored {
    let mut damage = None;
    for entry in session.branch().into_iter().rev() {
        let data = match &entry.kind {
            // A refused call has no snapshot in its details.
            Kind::ToolResult(details) => details.as_deref().filter(|details| details.get().contains("\"checklist\"")),
            _ => entry.custom(ENTRY),
        };
        match data.map(|data| read(data.get())) {
            Some(Ok(snapshot)) if snapshot.rest.contains_key("copy") => {}
            Some(Ok(snapshot)) => {
                return Restored { list: snapshot.checklist.unwrap_or_default(), settings: snapshot.rest, damage };
            }
            Some(Err(why)) => damage = damage.or(Some(why)),
            None => {}
        }
    }
    Restored { damage, ..Restored::default() }
}

/// The list in one snapshot.
pub fn list_in(json: &str) -> Result<Checklist, Damage> {
    Ok(read(json)?.checklist.unwrap_or_default())
}

fn read(json: &str) -> Result<Snapshot, Damage> {
    let snapshot: Snapshot = serde_json::from_str(json)?;
    if snapshot.v != 1 {
        return Err(Damage::UnknownVersion(snapshot.v));
    }
    if let Some(list) = &snapshot.checklist {
        if list.all().count() > MAX_STORED {
            return Err(Damage::TooLarge);
        }
        list.check()?;
    }
    Ok(snapshot)
}
