//! Reverses the steps of one path, by a three-way merge into what stands there now.

use super::history::Step;
use crate::checkpoint::changes::compare::{not_held, same};
use crate::checkpoint::snapshot::Store;
use crate::checkpoint::snapshot::listing::Node;
use crate::checkpoint::{CheckpointError, Reason};
use crate::diff::{self, OnConflict};

/// What a rewind does with one path.
pub enum Reversal {
    /// The path is as it should be.
    Nothing,
    /// The path becomes `wanted`. With a reason, it does so only if the user asks for it.
    To {
        wanted: Option<Node>,
        reason: Option<Reason>,
    },
    /// The path becomes `wanted`, and goes no further back because it may be an only copy.
    Partly {
        wanted: Option<Node>,
        reason: Reason,
    },
    Impossible(Reason),
}

pub enum Merged {
    Clean(Option<Node>),
    Conflict,
}

/// `steps` are sorted newest first.
pub fn reverse(store: &Store, steps: &[Step], present: Option<Node>) -> Reversal {
    // A copy that cannot be read is the only thing that can go wrong here, and it costs just this path.
    try_reverse(store, steps, present).unwrap_or(Reversal::Impossible(Reason::Damaged))
}

fn try_reverse(store: &Store, steps: &[Step], present: Option<Node>) -> Result<Reversal, CheckpointError> {
    // The way back ends at the first step that has no copy of one of its sides.
    let held = steps.iter().take_while(|step| step.is_held()).count();
    let (steps, unheld) = steps.split_at(held);
    let dead_end = unheld.first().and_then(|step| match not_held(step.before) {
        Some(why) => Some(Reason::WasNotHeld(why)),
        None => not_held(step.after).map(Reason::IsNotHeld),
    });
    if let Some(why) = not_held(present) {
        return Ok(Reversal::Impossible(Reason::IsNotHeld(why)));
    }

    // A file that may be an only copy goes back to how it arrived, even if a later turn changed or deleted it.
    if let Some(arrival) = steps.iter().position(Step::may_lose_content)
        && steps[..arrival].iter().all(|step| step.reason.is_none())
        && let Merged::Clean(wanted) = merge_all(store, &steps[..arrival], present, OnConflict::Refuse)?
        && !same(wanted, present)
        && let Some(reason) = steps[arrival].reason.clone()
    {
        return Ok(Reversal::Partly { wanted, reason });
    }

    let mut reason = steps.iter().find_map(|step| step.reason.clone());
    let mut merged = merge_all(store, steps, present, OnConflict::Refuse)?;
    if matches!(merged, Merged::Conflict) {
        reason = reason.or(Some(Reason::Conflict));
        merged = merge_all(store, steps, present, OnConflict::Overwrite)?;
    }
    Ok(match merged {
        Merged::Clean(wanted) if !same(wanted, present) => Reversal::To { wanted, reason },
        _ => dead_end.map_or(Reversal::Nothing, Reversal::Impossible),
    })
}

/// Reverses each of `steps` that checkpoints hold, whatever reasons there are to keep it.
pub fn reverse_all(store: &Store, steps: &[Step], present: Option<Node>) -> Result<Merged, CheckpointError> {
    let held = steps.iter().take_while(|step| step.is_held()).count();
    merge_all(store, &steps[..held], present, OnConflict::Refuse)
}

/// Reverses `step`, and gives up whatever else `present` has in the same place.
pub fn reverse_anyway(store: &Store, step: &Step, present: Option<Node>) -> Result<Merged, CheckpointError> {
    merge_all(store, std::slice::from_ref(step), present, OnConflict::Overwrite)
}

fn merge_all(
    store: &Store,
    steps: &[Step],
    mut present: Option<Node>,
    on_conflict: OnConflict,
) -> Result<Merged, CheckpointError> {
    for step in steps {
        present = match merge(store, step, present, on_conflict)? {
            Merged::Clean(node) => node,
            Merged::Conflict if on_conflict == OnConflict::Overwrite => step.before,
            Merged::Conflict => return Ok(Merged::Conflict),
        };
    }
    Ok(Merged::Clean(present))
}

fn merge(
    store: &Store,
    step: &Step,
    present: Option<Node>,
    on_conflict: OnConflict,
) -> Result<Merged, CheckpointError> {
    if same(present, step.after) {
        return Ok(Merged::Clean(step.before));
    }
    if same(present, step.before) || same(step.before, step.after) {
        return Ok(Merged::Clean(present));
    }
    let (Some(Node::File(before, mode_before)), Some(Node::File(after, mode_after)), Some(Node::File(now, mode_now))) =
        (step.before, step.after, present)
    else {
        return Ok(Merged::Conflict);
    };
    let content = if now == after {
        before
    } else if now == before || before == after {
        now
    } else {
        match diff::merge(&store.read(after)?, &store.read(before)?, &store.read(now)?, on_conflict) {
            Some(bytes) => store.write(&bytes)?,
            None => return Ok(Merged::Conflict),
        }
    };
    let mode = if mode_now == mode_after { mode_before } else { mode_now };
    Ok(Merged::Clean(Some(Node::File(content, mode))))
}
