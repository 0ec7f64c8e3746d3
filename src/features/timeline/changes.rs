//! From rows of the timeline to the changes that are compared or taken back.

use super::{Span, SpanKind, Turn};
use crate::checkpoint::{Authorship, Change, Method, RewindRequest};

impl RewindRequest {
    /// The request that takes back the first of `turns` and all after it, if that one has a checkpoint.
    pub fn of(turns: &[Turn], method: Method) -> Option<Self> {
        let first = turns.first()?.span.as_ref().filter(|span| span.before.is_some())?;
        let cut_off = first.is_unfinished_rewind().then(|| first.id.clone());
        Some(Self { changes: changes(turns), method, since: first.started, cut_off })
    }

    /// The request that does what is left of a rewind: it reverses the way from the rewind's goal to its start.
    pub fn finishing(rewind: &Span) -> Option<Self> {
        let change = Change {
            before: rewind.after.clone()?,
            after: Some(rewind.before.clone()?),
            authorship: Authorship::default(),
            reversed_from: None,
        };
        let cut_off = Some(rewind.id.clone());
        Some(Self { changes: vec![change], method: Method::Reverse, since: rewind.started, cut_off })
    }
}

/// What these turns did to the files. A command that the user started counts only if it is the first.
pub fn changes(turns: &[Turn]) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut place_of_turn = Vec::new();
    for (index, turn) in turns.iter().enumerate() {
        place_of_turn.push(changes.len());
        let Some(span) = turn.span.as_ref().filter(|span| index == 0 || !span.is_users_command()) else { continue };
        let Some(before) = span.before.clone() else { continue };
        let reversed_from = match &span.kind {
            SpanKind::Rewind { to, .. } if !span.is_unfinished_rewind() => {
                turns[..index].iter().rposition(|earlier| earlier.key == *to).map(|earlier| place_of_turn[earlier])
            }
            _ => None,
        };
        let change = match span.after.clone() {
            Some(after) => Change { before, after: Some(after), authorship: span.authorship.clone(), reversed_from },
            None => {
                // Whatever happened until the next checkpoint may be this turn's, or the user's.
                let after = turns[index + 1..].iter().find_map(|later| later.span.as_ref()?.before.clone());
                Change { before, after, authorship: Authorship::unknown(), reversed_from: None }
            }
        };
        changes.push(change);
    }
    changes
}
