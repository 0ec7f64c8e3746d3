//! What a review asks of the checkpoints: comparing a range, and reverting or staging a part of it.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use bstr::ByteSlice;
use jiff::Timestamp;

use super::compare::{self, DIFF_ROOM, Lookup};
use super::{ChangeTracker, foreign, uncommitted};
use crate::checkpoint::rewind::{self, picks};
use crate::checkpoint::snapshot::Store;
use crate::checkpoint::snapshot::listing::Node;
use crate::checkpoint::{CheckpointError, Compared, Method, NoCheckpoint, RewindPlan, RewindRequest};
use crate::diff::notes::{Anchor, Followed, LineMap};
use crate::diff::{CheckpointId, Comparison, FilePath, Pick, Staging};
use crate::git::{ObjectId, StatusScope};

impl ChangeTracker {
    pub fn compare(&mut self, compared: Compared, anchors: Vec<Anchor>) -> Result<Comparison, NoCheckpoint> {
        let mut doubts = HashMap::new();
        let (files, now) = match compared {
            Compared::Remaining(changes) => {
                let changes = self.as_spans(changes)?;
                let request =
                    RewindRequest { changes, method: Method::Reverse, since: Timestamp::now(), cut_off: None };
                let (checkpoints, now) = self.take_for_rewind(&request)?;
                let store = checkpoints.store()?;
                let mut remains = picks::standing(&store, &request, &store.find(&now)?)?;
                remains.pairs.retain(|pair| checkpoints.covers(&pair.path));
                doubts = remains.doubts;
                (compare::diff(&store, &remains.pairs, DIFF_ROOM), now)
            }
            Compared::Recorded(changes) => {
                let changes = self.as_spans(changes)?;
                let files = self.diff(&changes)?;
                self.open(None)?;
                (files, self.take(&BTreeSet::new())?)
            }
            Compared::Uncommitted => {
                self.open(None)?;
                let now = self.take(&BTreeSet::new())?;
                let checkpoints = self.checkpoints()?;
                let store = checkpoints.store()?;
                let pairs = uncommitted::pairs(checkpoints, &store, &store.find(&now)?)?;
                (compare::diff(&store, &pairs, DIFF_ROOM), now)
            }
        };

        let checkpoints = self.checkpoints()?;
        let store = checkpoints.store()?;
        let present = store.find(&now)?;
        let mut comparison =
            Comparison { files, doubts, top: checkpoints.top().to_owned(), now: Some(now), ..Comparison::default() };
        if let Some(repository) = present.repositories.iter().find(|repository| repository.folder.is_empty()) {
            comparison.staged = repository.staged.keys().cloned().map(FilePath).collect();
        }
        if comparison.files.iter().any(|file| comparison.staged.contains(&file.path)) {
            let status = checkpoints.git_at(b"").status(StatusScope::OwnFiles).map_err(CheckpointError::from)?;
            let partly = status.into_iter().filter(|entry| entry.is_partly_staged);
            comparison.partly_staged = partly.map(|entry| FilePath(entry.path.into())).collect();
        }
        let mut lookup = Lookup::new(&store, present.top);
        for anchor in anchors {
            let is_its_path = |path: &FilePath| path.to_text() == anchor.path;
            let file = comparison.files.iter().find(|file| is_its_path(&file.path));
            let shown = file.and_then(|file| picks::object_id(file.contents.new_id.as_ref()?).ok());
            // A name that is not UTF-8 is whole only in the diff.
            let path = file.map_or(anchor.path.as_bytes(), |file| &file.path.0);
            if let Some(followed) = follow(&store, &anchor, lookup.node(path)?.and_then(Node::content)) {
                comparison.notes_in_project.insert(anchor.clone(), followed);
            }
            if let Some(followed) = follow(&store, &anchor, shown) {
                comparison.notes_in_diff.insert(anchor, followed);
            }
        }
        Ok(comparison)
    }

    /// Compares two of git's trees, of which the new one stands for the files in the folder `top`.
    pub fn compare_trees(
        &mut self,
        old: &ObjectId,
        new: &ObjectId,
        top: PathBuf,
        anchors: Vec<Anchor>,
    ) -> Result<Comparison, NoCheckpoint> {
        let checkpoints = self.open(None)?;
        let (git, store) = (checkpoints.git_at(b""), checkpoints.store()?);
        let pairs = foreign::pairs_of(&git, &store, &git.diff_trees(old, new).map_err(CheckpointError::from)?)?;
        let mut comparison =
            Comparison { files: compare::diff(&store, &pairs, DIFF_ROOM), top, ..Comparison::default() };
        for anchor in anchors {
            let pair = pairs.iter().find(|pair| pair.path.to_str_lossy() == anchor.path);
            if let Some(followed) = follow(&store, &anchor, pair.and_then(|pair| pair.to?.content())) {
                comparison.notes_in_diff.insert(anchor, followed);
            }
        }
        comparison.notes_in_project.clone_from(&comparison.notes_in_diff);
        Ok(comparison)
    }

    pub fn plan_revert(&mut self, pick: &Pick) -> Result<RewindPlan, NoCheckpoint> {
        let now = self.take_with(pick)?;
        let checkpoints = self.checkpoints()?;
        let request = picks::request_to_revert(&checkpoints.store()?, pick, &now)?;
        Ok(rewind::plan(checkpoints, &request, &now, None)?)
    }

    pub fn stage(&mut self, pick: &Pick) -> Result<Staging, NoCheckpoint> {
        let now = self.take_with(pick)?;
        self.recent = None;
        Ok(picks::stage(self.checkpoints()?, pick, &now)?)
    }

    /// Takes a checkpoint that holds the pick's file, even if that is ignored by now.
    fn take_with(&mut self, pick: &Pick) -> Result<CheckpointId, NoCheckpoint> {
        self.open(None)?;
        let file = pick.file();
        self.take(&file.renamed_from.iter().chain([&file.path]).map(|path| path.0.clone()).collect())
    }
}

/// Returns `None` if there is no such version, or if one of the two can no longer be read.
fn follow(store: &Store, anchor: &Anchor, version: Option<git2::Oid>) -> Option<Followed> {
    let written_on = store.read(picks::object_id(&anchor.version).ok()?).ok()?;
    Some(LineMap::between(&written_on, &store.read(version?).ok()?).follow(&anchor.lines))
}
