//! What the turns that are being rewound did to each path.

use std::collections::{BTreeMap, HashMap};

use crate::checkpoint::changes::compare::{self, Pair, has_content, not_held, same};
use crate::checkpoint::snapshot::listing::{Node, Skip, is_cache};
use crate::checkpoint::snapshot::{Checkpoint, Store};
use crate::checkpoint::{Authorship, Change, CheckpointError, Doubt, Method, NotHeld, Reason, RewindRequest};
use crate::diff::FilePath;

/// A change with its two checkpoints read.
pub struct Interval {
    pub before: Checkpoint,
    pub after: Checkpoint,
    pub authorship: Authorship,
    reversed_from: Option<usize>,
}

impl Interval {
    /// `now` stands in for the end of a change that has none.
    fn read(store: &Store, change: &Change, now: &Checkpoint) -> Result<Self, CheckpointError> {
        Ok(Self {
            before: store.find(&change.before)?,
            after: change.after.as_ref().map_or_else(|| Ok(now.clone()), |after| store.find(after))?,
            authorship: change.authorship.clone(),
            reversed_from: change.reversed_from,
        })
    }
}

/// One change to one path.
#[derive(Debug, Clone)]
pub struct Step {
    pub before: Option<Node>,
    pub after: Option<Node>,
    /// With a reason, this step is reversed only if the user asks for it.
    pub reason: Option<Reason>,
}

impl Step {
    /// Whether checkpoints have a copy of both of its sides.
    pub fn is_held(&self) -> bool {
        not_held(self.before).is_none() && not_held(self.after).is_none()
    }

    /// Whether reversing it could take away content that was in the project and in no checkpoint before it.
    pub fn may_lose_content(&self) -> bool {
        matches!(self.reason, Some(Reason::OnlyCopy(_)))
    }
}

pub struct History {
    /// These are sorted oldest first.
    pub intervals: Vec<Interval>,
    /// The steps of each path are sorted newest first, which is the order in which they are reversed.
    pub steps: BTreeMap<Vec<u8>, Vec<Step>>,
}

impl History {
    pub fn read(store: &Store, request: &RewindRequest, now: &Checkpoint) -> Result<Self, CheckpointError> {
        let of_turns = Self::of_changes(store, &request.changes, now)?;
        match request.method {
            Method::Reverse => Ok(of_turns),
            Method::Snapshot => of_turns.into_one_jump(store, now),
        }
    }

    fn of_changes(store: &Store, changes: &[Change], now: &Checkpoint) -> Result<Self, CheckpointError> {
        Self::of(store, changes.iter().map(|change| Interval::read(store, change, now)).collect::<Result<_, _>>()?)
    }

    pub fn has_steps_below(&self, folder: &[u8]) -> bool {
        let inside = [folder, b"/"].concat();
        self.steps.range(inside.clone()..).next().is_some_and(|(path, _)| path.starts_with(&inside))
    }

    fn of(store: &Store, intervals: Vec<Interval>) -> Result<Self, CheckpointError> {
        let mut steps = BTreeMap::<Vec<u8>, Vec<Step>>::new();
        // For a path that an earlier rewind wrote, this is the first interval that the rewind took back.
        let mut reversed_from = HashMap::<Vec<u8>, usize>::new();
        for (place, interval) in intervals.iter().enumerate().rev() {
            let pairs = compare::pairs(store, Some(interval.before.top), Some(interval.after.top))?;
            let hazards = Hazards::find(interval, &pairs);
            for pair in pairs {
                let doubt = interval.authorship.doubt(&pair.path);
                if doubt == Some(Doubt::ByUser) || reversed_from.get(&pair.path).is_some_and(|&from| place >= from) {
                    continue;
                }
                if let Some(from) = interval.reversed_from {
                    reversed_from.insert(pair.path, from);
                    continue;
                }
                let reason = hazards.reason_to_keep(&pair).or(doubt.and_then(reason_for));
                add_older(steps.entry(pair.path).or_default(), Step { before: pair.from, after: pair.to, reason });
            }
        }
        Ok(Self { intervals, steps })
    }

    /// The history in which all that happened from the first checkpoint until now is one change, whoever made it.
    /// What may be an only copy stays protected.
    fn into_one_jump(mut self, store: &Store, now: &Checkpoint) -> Result<Self, CheckpointError> {
        self.intervals.truncate(1);
        for interval in &mut self.intervals {
            interval.after = now.clone();
            interval.authorship = Authorship::default();
            interval.reversed_from = None;
        }
        let mut jump = Self::of(store, self.intervals)?;
        for (path, steps) in &self.steps {
            let protection = steps.iter().find_map(|step| match not_held(step.before) {
                Some(why) => Some(Reason::WasNotHeld(why)),
                None => step.reason.clone().filter(|_| step.may_lose_content()),
            });
            if let (Some(reason), Some([step])) = (protection, jump.steps.get_mut(path).map(Vec::as_mut_slice)) {
                step.reason = Some(reason);
            }
        }
        Ok(jump)
    }
}

/// Steps with nothing between them become one, so that an edit and its later reversal cancel out.
fn add_older(steps: &mut Vec<Step>, older: Step) {
    match steps.last_mut() {
        Some(newer)
            if same(newer.before, older.after)
                && newer.reason.is_none()
                && older.reason.is_none()
                && newer.is_held()
                && older.is_held() =>
        {
            newer.before = older.before;
        }
        _ => steps.push(older),
    }
}

pub fn reason_for(doubt: Doubt) -> Option<Reason> {
    match doubt {
        Doubt::ByUser => None,
        Doubt::OutsideTools => Some(Reason::OutsideTools),
        Doubt::OtherAgent => Some(Reason::OtherAgent),
        Doubt::MovedIn => Some(Reason::OnlyCopy(None)),
        Doubt::Untracked => Some(Reason::AuthorUnknown),
    }
}

/// What makes the new files of one interval unsafe to delete.
struct Hazards {
    /// Something that no checkpoint holds, and that was gone afterwards.
    vanished: Option<FilePath>,
    /// The folders that became repositories, each with its closing slash.
    new_repositories: Vec<Vec<u8>>,
}

impl Hazards {
    fn find(interval: &Interval, pairs: &[Pair]) -> Self {
        let has_vanished = |pair: &&Pair| match not_held(pair.from) {
            Some(NotHeld::Oversized) => not_held(pair.to).is_none(),
            Some(NotHeld::Special) | None => false,
            Some(NotHeld::Ignored) if is_cache(&pair.path) => false,
            Some(_) => pair.to.is_none(),
        };
        let mut vanished = pairs.iter().find(has_vanished).map(|pair| FilePath(pair.path.clone()));
        if vanished.is_none() && has_own_repository(&interval.before) && !has_own_repository(&interval.after) {
            vanished = Some(".git".into());
        }
        let made = pairs.iter().filter(|pair| pair.from.is_none() && pair.to == Some(Node::Skipped(Skip::Repository)));
        let new_repositories = made.filter_map(|pair| pair.path.strip_suffix(b".git")).map(Vec::from).collect();
        Self { vanished, new_repositories }
    }

    fn reason_to_keep(&self, pair: &Pair) -> Option<Reason> {
        if has_content(pair.from) || !has_content(pair.to) {
            return None;
        }
        if self.new_repositories.iter().any(|folder| pair.path.starts_with(folder)) {
            return Some(Reason::NewRepository);
        }
        self.vanished.clone().map(|vanished| Reason::OnlyCopy(Some(vanished)))
    }
}

pub fn has_own_repository(checkpoint: &Checkpoint) -> bool {
    checkpoint.repositories.iter().any(|repository| repository.folder.is_empty())
}
