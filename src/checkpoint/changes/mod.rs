//! The one answer to "what changed": takes the checkpoints around each span, and compares them. Every call blocks.

mod activity;
mod authorship;
pub mod compare;
mod foreign;
mod review;
mod uncommitted;

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use self::activity::{Activity, ActivityLog, Note};
pub use self::activity::{LandingNotice, new_log_path};
use self::compare::{Lookup, Pair, has_content};
pub use self::foreign::diff_of_trees;
use super::rewind;
use super::snapshot::listing::{Node, Skip, join};
use super::snapshot::{Checkpoints, Folders};
use crate::checkpoint::{
    Authorship, Change, CheckpointError, Doubt, Included, NoCheckpoint, Preview, Reach, RewindPlan, RewindRequest,
    SpanEnd, SpanId, Tally, Written,
};
use crate::config::settings::CheckpointLimits;
use crate::diff::{CheckpointId, FileDiff, FilePath, Look, Scan};
use crate::os::Environment;

/// A scan that ended longer ago than this is never used again.
const SHARED_SCAN_AGE: Duration = Duration::from_millis(500);

/// The project whose changes are tracked.
#[derive(Clone)]
pub struct Tracked {
    pub environment: Environment,
    pub folders: Folders,
    /// A rewind flushes this file before it writes, because its own record is in there.
    pub session_file: Option<PathBuf>,
}

/// Hears of the files stored so far, and of all that are to be, while a checkpoint takes long.
pub type Progress = Box<dyn FnMut(usize, usize) + Send>;

struct RecentScan {
    files: CheckpointId,
    began: Timestamp,
    ended: Instant,
}

pub struct ChangeTracker {
    project: Tracked,
    limits: CheckpointLimits,
    progress: Progress,
    log: ActivityLog,
    /// The project's checkpoints, once they have been opened.
    open: Option<Checkpoints>,
    /// The latest scan, until something begins that may write.
    recent: Option<RecentScan>,
}

impl ChangeTracker {
    pub fn new(project: Tracked, limits: CheckpointLimits, log: PathBuf, progress: Progress) -> Self {
        let log = ActivityLog::new(log);
        Self { project, limits, progress, log, open: None, recent: None }
    }

    /// pi may have opened another conversation, or one in another folder.
    pub fn follow(&mut self, project: Tracked) {
        if project.environment.folder != self.project.environment.folder || project.folders != self.project.folders {
            self.open = None;
        }
        self.project = project;
    }

    /// Only [`Self::look`] works with checkpoints switched off. It keeps no content then.
    pub fn require_enabled(&mut self) -> Result<(), NoCheckpoint> {
        if self.limits.enabled {
            return Ok(());
        }
        self.recent = None;
        Err(NoCheckpoint::SwitchedOff)
    }

    /// All the tools of the span that had started have ended.
    pub fn stop_writing(&mut self, span: &SpanId, at: Timestamp) {
        self.log.note(span, at, Note::Stopped);
    }

    /// pi-suite has written this file on the agent's behalf.
    pub fn note_write(&mut self, span: &SpanId, file: &Path, at: Timestamp) {
        self.log.note(span, at, Note::Wrote(resolve(&self.project, file)));
    }

    /// Takes the checkpoint after a span, and finds out whose each change is.
    pub fn end(&mut self, span: &SpanId, before: &CheckpointId) -> Result<SpanEnd, NoCheckpoint> {
        let activity = self.log.end(span, Timestamp::now());
        self.judge_span(before, activity)
    }

    /// The same for a span whose pi-suite was killed. Returns `None` if that pi-suite is in fact still at work.
    pub fn recover(&mut self, span: &SpanId, before: &CheckpointId) -> Result<Option<SpanEnd>, NoCheckpoint> {
        match self.log.of_others(Timestamp::MIN).remove(span) {
            Some(Activity { ended: None, .. }) => Ok(None),
            activity => self.judge_span(before, activity).map(Some),
        }
    }

    pub fn preview_rewind(&mut self, request: &RewindRequest) -> Result<Preview, NoCheckpoint> {
        let (checkpoints, now) = self.take_for_rewind(request)?;
        Ok(rewind::preview(checkpoints, request, &now)?)
    }

    /// Works out the files after a rewind, and makes safe what it will overwrite. With no list, the defaults apply.
    pub fn plan_rewind(
        &mut self,
        request: &RewindRequest,
        included: Option<&Included>,
    ) -> Result<RewindPlan, NoCheckpoint> {
        let request = RewindRequest { changes: self.adopt(&request.changes)?, ..request.clone() };
        let (checkpoints, now) = self.take_for_rewind(&request)?;
        Ok(rewind::plan(checkpoints, &request, &now, included)?)
    }

    pub fn prune(&mut self) -> Result<(), CheckpointError> {
        self.log.remove_logs_older_than(Duration::from_hours(24 * u64::from(self.limits.max_days)));
        match &mut self.open {
            Some(checkpoints) => checkpoints.prune(),
            None => Ok(()),
        }
    }

    /// Opens the project's checkpoints. With `holding`, that is the store which has this checkpoint, even if the
    /// project's repository has been deleted since.
    fn open(&mut self, holding: Option<&CheckpointId>) -> Result<&mut Checkpoints, NoCheckpoint> {
        // Outside git this is tried each time, since the agent may run `git init`.
        if self.open.is_none() {
            self.recent = None;
            let Tracked { environment, folders, .. } = &self.project;
            if let Some(id) = holding {
                self.open = Checkpoints::open_holding(environment, folders, self.limits, id)?;
            }
            if self.open.is_none() {
                self.open = Checkpoints::open(environment, folders, self.limits)?;
            }
        }
        self.checkpoints()
    }

    fn checkpoints(&mut self) -> Result<&mut Checkpoints, NoCheckpoint> {
        self.open.as_mut().ok_or(NoCheckpoint::OutsideGit)
    }

    /// The paths in `keep` are held even if they are ignored now.
    fn take(&mut self, keep: &BTreeSet<Vec<u8>>) -> Result<CheckpointId, NoCheckpoint> {
        let checkpoints = self.open.as_mut().ok_or(NoCheckpoint::OutsideGit)?;
        Ok(checkpoints.take(keep, &mut self.progress)?)
    }

    fn scan(&mut self, scan: Scan) -> Result<&RecentScan, NoCheckpoint> {
        let shared =
            self.recent.take().filter(|recent| scan == Scan::Shared && recent.ended.elapsed() < SHARED_SCAN_AGE);
        let recent = match shared {
            Some(recent) => recent,
            None => {
                let began = Timestamp::now();
                RecentScan { files: self.take(&BTreeSet::new())?, began, ended: Instant::now() }
            }
        };
        Ok(self.recent.insert(recent))
    }

    /// Takes the checkpoint before a span. A command starts to write at once, and a turn with its first tool.
    pub fn begin(&mut self, span: &SpanId, scan: Scan, is_command: bool) -> Result<CheckpointId, NoCheckpoint> {
        let top = self.open(None)?.top().to_owned();
        let recent = self.scan(scan)?;
        let (before, began) = (recent.files.clone(), recent.began);
        self.recent = None;
        self.log.note(span, began, Note::Began { top, folder: resolve(&self.project, Path::new(".")) });
        if is_command {
            self.log.note(span, Timestamp::now(), Note::Started(Reach::Anything));
        }
        Ok(before)
    }

    /// A tool of the span is about to run.
    pub fn start_writing(&mut self, span: &SpanId, reach: Reach) {
        self.recent = None;
        let reach = match reach {
            Reach::File(file) => Reach::File(resolve(&self.project, &file)),
            Reach::Anything => Reach::Anything,
        };
        if let (Reach::File(file), Some(own), Some(checkpoints)) = (&reach, self.log.of_span(span), &self.open)
            && authorship::was_changed_by_another(own, file, checkpoints.clock())
        {
            self.log.note(span, Timestamp::now(), Note::AlreadyChanged(file.clone()));
        }
        self.log.note(span, Timestamp::now(), Note::Started(reach));
    }

    fn judge_span(&mut self, before: &CheckpointId, own: Option<Activity>) -> Result<SpanEnd, NoCheckpoint> {
        self.open(Some(before))?;
        let mut after = self.scan(Scan::Fresh)?.files.clone();
        let mut pairs = self.pairs(before, &after)?;
        // A span that edits a file and then ignores it must not hide the edit.
        let newly_ignored = self.held_and_now_ignored(&pairs)?;
        if !newly_ignored.is_empty() {
            after = self.take(&newly_ignored)?;
            pairs = self.pairs(before, &after)?;
        }
        let mut diff = compare::diff(&self.checkpoints()?.store()?, &pairs, 0);
        let clock = self.checkpoints()?.clock();
        let mut authorship = match &own {
            Some(_) if *before == after => Authorship::default(),
            Some(own) => {
                let others = self.log.of_others(own.began).into_values().filter(|other| other.began != own.began);
                authorship::judge(own, &others.collect::<Vec<_>>(), &pairs, &diff, clock)
            }
            None => Authorship::unknown(),
        };
        if let Some(own) = &own {
            let mut edited = authorship::edited_among(own, self.checkpoints()?.ignored_files(), clock);
            // A new ignored file is among the pairs, since its name is new.
            edited.retain(|file| pairs.binary_search_by(|pair| pair.path.cmp(&file.0)).is_err());
            authorship.set_ignored_edits(&edited);
        }
        diff.retain(|file| authorship.doubt(&file.path.0) != Some(Doubt::ByUser));
        Ok(SpanEnd { after, tally: Tally::of(&diff), authorship, at: own.and_then(|own| own.ended) })
    }

    fn pairs(&mut self, from: &CheckpointId, to: &CheckpointId) -> Result<Vec<Pair>, NoCheckpoint> {
        let store = self.checkpoints()?.store()?;
        Ok(compare::pairs(&store, Some(store.find(from)?.top), Some(store.find(to)?.top))?)
    }

    fn held_and_now_ignored(&mut self, pairs: &[Pair]) -> Result<BTreeSet<Vec<u8>>, NoCheckpoint> {
        let mut paths = BTreeSet::new();
        for pair in pairs.iter().filter(|pair| pair.to == Some(Node::Skipped(Skip::Ignored))) {
            if has_content(pair.from) {
                paths.insert(pair.path.clone());
            } else if let Some(listing) = pair.from.and_then(Node::listing) {
                let below = compare::pairs(&self.checkpoints()?.store()?, Some(listing), None)?;
                let files = below.iter().filter(|file| has_content(file.from));
                paths.extend(files.map(|file| join(&pair.path, &file.path)));
            }
        }
        Ok(paths)
    }

    /// Looks at the files for a run, and lists those that have changed `since`.
    pub fn look(&mut self, since: Option<&CheckpointId>, scan: Scan) -> Result<Look, NoCheckpoint> {
        self.open(None)?;
        let files = self.scan(scan)?.files.clone();
        let changed = match since.map(|since| self.pairs(since, &files)) {
            None | Some(Err(NoCheckpoint::Failed(CheckpointError::Pruned))) => None,
            Some(pairs) => {
                let changed = pairs?.into_iter().filter(Pair::is_file_change);
                Some(changed.map(|pair| FilePath(pair.path).to_text()).collect())
            }
        };
        Ok(Look { files, changed })
    }

    /// The diff from before the first change to after the last, without the files that only the user changed.
    pub fn diff(&mut self, changes: &[Change]) -> Result<Vec<FileDiff>, NoCheckpoint> {
        let changes = self.adopt(changes)?;
        let (Some(first), Some(last)) = (changes.first(), changes.last()) else { return Ok(Vec::new()) };
        let end = match &last.after {
            Some(after) => after.clone(),
            None => self.take(&BTreeSet::new())?,
        };
        let mut theirs = HashSet::new();
        for change in &changes {
            let pairs = self.pairs(&change.before, change.after.as_ref().unwrap_or(&end))?;
            let paths = pairs.into_iter().map(|pair| pair.path);
            theirs.extend(paths.filter(|path| change.authorship.doubt(path) != Some(Doubt::ByUser)));
        }
        let mut pairs = self.pairs(&first.before, &end)?;
        pairs.retain(|pair| theirs.contains(&pair.path));
        Ok(compare::diff(&self.checkpoints()?.store()?, &pairs, compare::DIFF_ROOM))
    }

    /// Takes a checkpoint that holds each file which the rewind is about, even one that is ignored by now.
    fn take_for_rewind(&mut self, request: &RewindRequest) -> Result<(&Checkpoints, CheckpointId), NoCheckpoint> {
        let checkpoints = self.open(request.changes.first().map(|change| &change.before))?;
        let mut changed = rewind::changed_files(checkpoints, request)?;
        if let Some(span) = &request.cut_off {
            rewind::remove_drafts(checkpoints.top(), span, &changed);
        }
        let mut now = self.take(&BTreeSet::new())?;
        {
            let store = self.checkpoints()?.store()?;
            let mut present = Lookup::new(&store, store.find(&now)?.top);
            changed.retain(|path| matches!(present.node(path), Ok(Some(Node::Skipped(Skip::Ignored)))));
        }
        if !changed.is_empty() {
            now = self.take(&changed)?;
        }
        Ok((self.checkpoints()?, now))
    }

    /// Carries out a plan that the session has recorded as this span.
    pub fn write(&mut self, span: &SpanId, from: &CheckpointId, to: &CheckpointId) -> Result<Written, NoCheckpoint> {
        self.recent = None;
        if let Some(file) = &self.project.session_file {
            // pi may not have written the file yet, and some file systems cannot flush one that is open for reading.
            let _ = fs::File::open(file).and_then(|file| file.sync_all());
        }
        let top = self.open(Some(from))?.top().to_owned();
        self.log.note(span, Timestamp::now(), Note::Began { top: top.clone(), folder: top });
        self.log.note(span, Timestamp::now(), Note::Started(Reach::Anything));
        let written = rewind::write(self.checkpoints()?, span, from, to);
        self.log.end(span, Timestamp::now());
        Ok(written?)
    }
}

/// The file that pi's tools open when the model gives them this path. It need not exist yet.
fn resolve(project: &Tracked, path: &Path) -> PathBuf {
    let spelt = path.to_string_lossy();
    let spelt = spelt.strip_prefix('@').unwrap_or(&spelt);
    let path = match (url::Url::parse(spelt).ok().and_then(|url| url.to_file_path().ok()), spelt.strip_prefix("~/")) {
        (Some(file), _) => file,
        (None, Some(in_home)) => project.folders.home.join(in_home),
        (None, None) => project.environment.folder.join(spelt),
    };
    let real = path.ancestors().find_map(|existing| {
        let mut real = fs::canonicalize(existing).ok()?;
        real.extend(path.strip_prefix(existing).ok()?);
        Some(real)
    });
    real.unwrap_or(path)
}
