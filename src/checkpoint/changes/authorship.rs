//! Decides whose each change is that appeared during a span, from the time at which the file changed.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::activity::{Activity, Window};
use super::compare::Pair;
use crate::checkpoint::snapshot::listing::{Node, Skip, is_cache, on_disk};
use crate::checkpoint::{Authorship, Doubt, Reach};
use crate::diff::{FileDiff, FilePath};
use crate::os::file_clock::{CLOCK_LAG, FileClock, Moment, changed_at};

fn is_before(moment: Moment, time: Timestamp) -> bool {
    moment.latest < time - CLOCK_LAG
}

fn is_in(moment: Moment, window: &Window) -> bool {
    window.overlaps(moment.earliest, moment.latest)
}

/// When the file was last changed, if that was after the span began.
fn change_during(own: &Activity, file: &Metadata, clock: FileClock) -> Option<Moment> {
    Some(clock.moment_of(changed_at(file))).filter(|&changed| !is_before(changed, own.began))
}

fn could_write_at(own: &Activity, file: &Path, moment: Moment) -> bool {
    own.windows.iter().any(|window| window.reaches(file) && is_in(moment, window))
}

/// Whether the file has changed since the span began, at a time when the span could not have changed it.
pub fn was_changed_by_another(own: &Activity, file: &Path, clock: FileClock) -> bool {
    let Ok(metadata) = fs::symlink_metadata(file) else { return false };
    change_during(own, &metadata, clock).is_some_and(|changed| !could_write_at(own, file, changed))
}

/// Those of the `ignored` files that were written while one of the span's tools ran. A checkpoint holds only their names.
pub fn edited_among(own: &Activity, ignored: &[Vec<u8>], clock: FileClock) -> Vec<FilePath> {
    let mut edited = Vec::new();
    if own.windows.is_empty() {
        return edited;
    }
    for path in ignored.iter().filter(|path| !is_cache(path)) {
        let file = on_disk(&own.top, path);
        if let Ok(metadata) = fs::symlink_metadata(&file)
            && change_during(own, &metadata, clock).is_some_and(|changed| could_write_at(own, &file, changed))
        {
            edited.push(FilePath(path.clone()));
        }
    }
    edited
}

/// `diff` is that of `pairs`, and tells which of the new files are renamed ones.
pub fn judge(own: &Activity, others: &[Activity], pairs: &[Pair], diff: &[FileDiff], clock: FileClock) -> Authorship {
    let mut rivals = Vec::new();
    let mut landings = Vec::new();
    for other in others.iter().filter(|other| other.top.starts_with(&own.top) || own.top.starts_with(&other.top)) {
        let during = |window: &&Window| window.overlaps(own.began, own.ended.unwrap_or(Timestamp::MAX));
        rivals.extend(other.windows.iter().filter(during).map(|window| (&other.folder, window)));
        if !other.landed.is_empty() && other.ended.is_none_or(|ended| ended >= own.began) {
            landings.push(other);
        }
    }
    let judge = Judge { own, rivals, landings, clock };
    let renamed: HashSet<&[u8]> =
        diff.iter().filter(|file| file.renamed_from.is_some()).map(|file| &file.path.0[..]).collect();
    let deleted: HashSet<_> = pairs.iter().filter_map(|pair| pair.from?.content()).collect();

    let mut doubts = Vec::new();
    // What was ignored and no longer is has not been written at all, so its time says nothing.
    for pair in pairs.iter().filter(|pair| pair.from != Some(Node::Skipped(Skip::Ignored)) || pair.to.is_none()) {
        let file = on_disk(&own.top, &pair.path);
        let metadata = pair.to.and_then(|_| fs::symlink_metadata(&file).ok());
        let mut doubt = judge.author(&file, metadata.as_ref(), pair.from.is_none());
        // Content that the checkpoint before holds, under this name or another, is no only copy.
        let content = pair.to.and_then(|node| node.content());
        let is_new_content = content.is_some_and(|id| !deleted.contains(&id)) && !renamed.contains(&pair.path[..]);
        if doubt.is_none()
            && is_new_content
            && metadata.is_some_and(|metadata| judge.was_moved_in(&file, &metadata, pair))
        {
            doubt = Some(Doubt::MovedIn);
        }
        if let Some(doubt) = doubt {
            doubts.push((FilePath(pair.path.clone()), doubt));
        }
    }
    Authorship::new(doubts, judge.author_of_staging())
}

struct Judge<'a> {
    own: &'a Activity,
    /// The windows that other pi-suites had open in this project during the span, each with its pi's folder.
    rivals: Vec<(&'a PathBuf, &'a Window)>,
    /// The merges that landed in this project during the span.
    landings: Vec<&'a Activity>,
    clock: FileClock,
}

impl Judge<'_> {
    /// A deleted file has no metadata.
    fn author(&self, file: &Path, metadata: Option<&Metadata>, is_new: bool) -> Option<Doubt> {
        // A file that came along with its folder keeps its old time, which says nothing about the move. A folder's
        // own time changes with each file that is added to it.
        let changed = metadata.filter(|metadata| !metadata.is_dir());
        let changed = changed.and_then(|metadata| change_during(self.own, metadata, self.clock));
        let windows = || self.own.windows.iter().filter(|window| window.reaches(file));
        if !windows().any(|window| changed.is_none_or(|changed| !is_before(changed, window.from))) {
            return Some(Doubt::ByUser);
        }
        if let Some(landing) = self.landings.iter().find(|landing| landing.landed.contains(file)) {
            let is_changed_since = changed.zip(landing.ended).is_some_and(|(changed, ended)| changed.earliest > ended);
            return Some(if is_changed_since { Doubt::OtherAgent } else { Doubt::ByUser });
        }
        let is_after_end = |moment: Moment| self.own.ended.is_some_and(|ended| moment.earliest > ended);
        if self.own.is_end_unseen && changed.is_some_and(is_after_end) {
            return Some(Doubt::Untracked);
        }
        let born = metadata.and_then(|metadata| Timestamp::try_from(metadata.created().ok()?).ok());
        if is_new && born.is_some_and(|born| is_after_end(self.clock.moment_of(born))) {
            return Some(Doubt::ByUser);
        }
        let is_named = windows().any(|window| window.reach != Reach::Anything);
        if self.rivals.iter().any(|(folder, window)| self.could_be_rivals(file, is_named, folder, window)) {
            return Some(Doubt::OtherAgent);
        }
        let outside_windows = changed.is_some_and(|changed| !could_write_at(self.own, file, changed));
        (outside_windows || self.own.already_changed.contains(file)).then_some(Doubt::OutsideTools)
    }

    /// Another agent's shell is taken to stay out of our folder, if its own lies elsewhere.
    fn could_be_rivals(&self, file: &Path, is_named: bool, their_folder: &Path, window: &Window) -> bool {
        match &window.reach {
            Reach::File(theirs) => theirs == file,
            Reach::Anything => !is_named && (file.starts_with(their_folder) || !file.starts_with(&self.own.folder)),
        }
    }

    /// Moving or compressing a file keeps the time at which its content was written. A move keeps its birth too.
    fn was_moved_in(&self, file: &Path, metadata: &Metadata, pair: &Pair) -> bool {
        let Some(first_chance) = self.own.windows.iter().find(|window| window.reaches(file)) else { return false };
        let born = metadata.created().ok().filter(|_| pair.from.is_none());
        let times = metadata.modified().ok().into_iter().chain(born).filter_map(|time| Timestamp::try_from(time).ok());
        times.min().is_some_and(|oldest| is_before(self.clock.moment_of(oldest), first_chance.from))
    }

    fn author_of_staging(&self) -> Option<Doubt> {
        if !self.own.windows.iter().any(|window| window.reach == Reach::Anything) {
            return Some(Doubt::ByUser);
        }
        self.rivals.iter().any(|(_, window)| window.reach == Reach::Anything).then_some(Doubt::OtherAgent)
    }
}
