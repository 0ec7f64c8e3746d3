//! The one answer to "what changed": takes the checkpoints around each span, and compares them. Every call blocks.

mod activity;
mod authorship;
pub mod compare;
mod review;
mod uncommitted;
mod worker;

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;

pub use self::activity::new_log_path;
use self::activity::{Activity, ActivityLog, Note};
use self::compare::{Lookup, Pair, has_content};
pub use self::worker::CheckpointWorker;
use super::rewind;
use super::snapshot::listing::{Node, Skip, join};
use super::snapshot::{Checkpoints, Folders};
use crate::checkpoint::{
    Authorship, Change, CheckpointDone, CheckpointError, CheckpointJob, Doubt, NoCheckpoint, Reach, RewindRequest,
    SpanEnd, SpanId, Tally, Written,
};
use crate::config::settings::CheckpointLimits;
use crate::diff::{CheckpointId, FileDiff, FilePath, Look, Scan};
use crate::features::items::io::commit;
use crate::os::Environment;

/// A scan that ended longer ago than this is never used again.
const SHARED_SCAN_AGE: Duration = Duration::from_millis(500);

/// The project that a job is about.
#[derive(Clone)]
pub struct Site {
    pub environment: Environment,
    pub folders: Folders,
    /// A rewind flushes this file before it writes, because its own record is in there.
    pub session_file: Option<PathBuf>,
    /// A private folder that is removed when pi-suite ends.
    pub scratch: PathBuf,
}

/// Hears of the files stored so far, and of all that are to be, while a checkpoint takes long.
pub type Progress = Box<dyn FnMut(usize, usize) + Send>;

struct RecentScan {
    files: CheckpointId,
    began: Timestamp,
    ended: Instant,
}

pub struct ChangeTracker {
    limits: CheckpointLimits,
    progress: Progress,
    log: ActivityLog,
    /// The checkpoints in use, with the working folder and the other folders that they were opened for.
    open: Option<(PathBuf, Folders, Checkpoints)>,
    /// The latest scan, until something begins that may write.
    recent: Option<RecentScan>,
}

impl ChangeTracker {
    pub fn new(limits: CheckpointLimits, log: PathBuf, progress: Progress) -> Self {
        Self { limits, progress, log: ActivityLog::new(log), open: None, recent: None }
    }

    pub fn perform(&mut self, site: &Site, job: CheckpointJob) -> Result<CheckpointDone, NoCheckpoint> {
        if !self.limits.enabled && !matches!(job, CheckpointJob::Look { .. }) {
            self.recent = None;
            return Err(NoCheckpoint::SwitchedOff);
        }
        Ok(match job {
            CheckpointJob::Begin { span, scan, is_command } => {
                CheckpointDone::Began(self.begin(site, &span, scan, is_command)?)
            }
            CheckpointJob::StartWriting { span, reach } => {
                self.start_writing(site, &span, reach);
                CheckpointDone::Noted
            }
            CheckpointJob::StopWriting { span, at } => {
                self.log.note(&span, at, Note::Stopped);
                CheckpointDone::Noted
            }
            CheckpointJob::Wrote { span, file, at } => {
                self.log.note(&span, at, Note::Wrote(resolve(site, &file)));
                CheckpointDone::Noted
            }
            CheckpointJob::End { span, before } => {
                let activity = self.log.end(&span, Timestamp::now());
                CheckpointDone::Ended(self.end(site, &before, activity)?)
            }
            CheckpointJob::Recover { span, before } => match self.log.of_others(Timestamp::MIN).remove(&span) {
                Some(Activity { ended: None, .. }) => CheckpointDone::StillRunning,
                activity => CheckpointDone::Ended(self.end(site, &before, activity)?),
            },
            CheckpointJob::Look { since, scan } => CheckpointDone::Looked(self.look(site, since.as_ref(), scan)?),
            CheckpointJob::Diff(changes) => CheckpointDone::Diff(self.diff(site, &changes)?),
            CheckpointJob::Compare(compared, anchors) => {
                CheckpointDone::Compared(Box::new(self.compare(site, compared, anchors)?))
            }
            CheckpointJob::Stage(pick) => CheckpointDone::Staged(self.stage(site, &pick)?),
            CheckpointJob::PlanRevert(pick) => CheckpointDone::Planned(self.plan_revert(site, &pick)?),
            CheckpointJob::Preview(request) => {
                let (checkpoints, now) = self.take_for_rewind(site, &request)?;
                CheckpointDone::Previewed(rewind::preview(checkpoints, &request, &now)?)
            }
            CheckpointJob::Plan(request, included) => {
                let (checkpoints, now) = self.take_for_rewind(site, &request)?;
                CheckpointDone::Planned(rewind::plan(checkpoints, &request, &now, included.as_ref())?)
            }
            CheckpointJob::Write { span, from, to } => CheckpointDone::Written(self.write(site, &span, &from, &to)?),
            CheckpointJob::PrepareCommit(request) => {
                self.open(site, None)?;
                let now = self.scan(Scan::Shared)?.files.clone();
                // The plan has been ticked since that scan, so it is of no use to the next span.
                self.recent = None;
                let index = site.scratch.join("commit-index");
                CheckpointDone::CommitPrepared(commit::prepare(self.checkpoints()?, &request, &now, &index)?)
            }
            CheckpointJob::ConcludeCommit(request) => {
                self.recent = None;
                CheckpointDone::Committed(commit::conclude(self.open(site, None)?, &request)?)
            }
        })
    }

    pub fn prune(&mut self) -> Result<(), CheckpointError> {
        self.log.remove_logs_older_than(Duration::from_hours(24 * u64::from(self.limits.max_days)));
        match &mut self.open {
            Some((_, _, checkpoints)) => checkpoints.prune(),
            None => Ok(()),
        }
    }

    /// Opens the site's checkpoints. With `holding`, that is the store which has this checkpoint, even if the
    /// project's repository has been deleted since.
    fn open(&mut self, site: &Site, holding: Option<&CheckpointId>) -> Result<&mut Checkpoints, NoCheckpoint> {
        let is_open = self
            .open
            .as_ref()
            .is_some_and(|(folder, folders, _)| *folder == site.environment.folder && *folders == site.folders);
        // Outside git this is tried for each job, since the agent may run `git init`.
        if !is_open {
            self.recent = None;
            let mut checkpoints = None;
            if let Some(id) = holding {
                checkpoints = Checkpoints::open_holding(&site.environment, &site.folders, self.limits, id)?;
            }
            if checkpoints.is_none() {
                checkpoints = Checkpoints::open(&site.environment, &site.folders, self.limits)?;
            }
            self.open =
                checkpoints.map(|checkpoints| (site.environment.folder.clone(), site.folders.clone(), checkpoints));
        }
        self.checkpoints()
    }

    fn checkpoints(&mut self) -> Result<&mut Checkpoints, NoCheckpoint> {
        self.open.as_mut().map(|(_, _, checkpoints)| checkpoints).ok_or(NoCheckpoint::OutsideGit)
    }

    /// The paths in `keep` are held even if they are ignored now.
    fn take(&mut self, keep: &BTreeSet<Vec<u8>>) -> Result<CheckpointId, NoCheckpoint> {
        let (_, _, checkpoints) = self.open.as_mut().ok_or(NoCheckpoint::OutsideGit)?;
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

    fn begin(
        &mut self,
        site: &Site,
        span: &SpanId,
        scan: Scan,
        is_command: bool,
    ) -> Result<CheckpointId, NoCheckpoint> {
        let top = self.open(site, None)?.top().to_owned();
        let recent = self.scan(scan)?;
        let (before, began) = (recent.files.clone(), recent.began);
        self.recent = None;
        self.log.note(span, began, Note::Began { top, folder: resolve(site, Path::new(".")) });
        if is_command {
            self.log.note(span, Timestamp::now(), Note::Started(Reach::Anything));
        }
        Ok(before)
    }

    fn start_writing(&mut self, site: &Site, span: &SpanId, reach: Reach) {
        self.recent = None;
        let reach = match reach {
            Reach::File(file) => Reach::File(resolve(site, &file)),
            Reach::Anything => Reach::Anything,
        };
        if let (Reach::File(file), Some(own)) = (&reach, self.log.of_span(span))
            && authorship::was_changed_by_another(own, file)
        {
            self.log.note(span, Timestamp::now(), Note::AlreadyChanged(file.clone()));
        }
        self.log.note(span, Timestamp::now(), Note::Started(reach));
    }

    fn end(&mut self, site: &Site, before: &CheckpointId, own: Option<Activity>) -> Result<SpanEnd, NoCheckpoint> {
        self.open(site, Some(before))?;
        let mut after = self.scan(Scan::Fresh)?.files.clone();
        let mut pairs = self.pairs(before, &after)?;
        // A span that edits a file and then ignores it must not hide the edit.
        let newly_ignored = self.held_and_now_ignored(&pairs)?;
        if !newly_ignored.is_empty() {
            after = self.take(&newly_ignored)?;
            pairs = self.pairs(before, &after)?;
        }
        let mut diff = compare::diff(&self.checkpoints()?.store()?, &pairs, 0);
        let authorship = match &own {
            Some(_) if *before == after => Authorship::default(),
            Some(own) => {
                let others = self.log.of_others(own.began).into_values().filter(|other| other.began != own.began);
                authorship::judge(own, &others.collect::<Vec<_>>(), &pairs, &diff)
            }
            None => Authorship::unknown(),
        };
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

    fn look(&mut self, site: &Site, since: Option<&CheckpointId>, scan: Scan) -> Result<Look, NoCheckpoint> {
        self.open(site, None)?;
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
    fn diff(&mut self, site: &Site, changes: &[Change]) -> Result<Vec<FileDiff>, NoCheckpoint> {
        // An item's plan is ticked after this, so the next span must look for itself.
        self.recent = None;
        let (Some(first), Some(last)) = (changes.first(), changes.last()) else { return Ok(Vec::new()) };
        self.open(site, Some(&first.before))?;
        let end = match &last.after {
            Some(after) => after.clone(),
            None => self.take(&BTreeSet::new())?,
        };
        let mut theirs = HashSet::new();
        for change in changes.iter().filter(|change| !change.is_incidental) {
            let pairs = self.pairs(&change.before, change.after.as_ref().unwrap_or(&end))?;
            let paths = pairs.into_iter().map(|pair| pair.path);
            theirs.extend(paths.filter(|path| change.authorship.doubt(path) != Some(Doubt::ByUser)));
        }
        let mut pairs = self.pairs(&first.before, &end)?;
        pairs.retain(|pair| theirs.contains(&pair.path));
        Ok(compare::diff(&self.checkpoints()?.store()?, &pairs, compare::DIFF_ROOM))
    }

    /// Takes a checkpoint that holds each file which the rewind is about, even one that is ignored by now.
    fn take_for_rewind(
        &mut self,
        site: &Site,
        request: &RewindRequest,
    ) -> Result<(&Checkpoints, CheckpointId), NoCheckpoint> {
        let checkpoints = self.open(site, request.changes.first().map(|change| &change.before))?;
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

    fn write(
        &mut self,
        site: &Site,
        span: &SpanId,
        from: &CheckpointId,
        to: &CheckpointId,
    ) -> Result<Written, NoCheckpoint> {
        self.recent = None;
        if let Some(file) = &site.session_file {
            // pi may not have written the file yet, and some file systems cannot flush one that is open for reading.
            let _ = fs::File::open(file).and_then(|file| file.sync_all());
        }
        let top = self.open(site, Some(from))?.top().to_owned();
        self.log.note(span, Timestamp::now(), Note::Began { top: top.clone(), folder: top });
        self.log.note(span, Timestamp::now(), Note::Started(Reach::Anything));
        let written = rewind::write(self.checkpoints()?, span, from, to);
        self.log.end(span, Timestamp::now());
        Ok(written?)
    }
}

/// The file that pi's tools open when the model gives them this path. It need not exist yet.
fn resolve(site: &Site, path: &Path) -> PathBuf {
    let spelt = path.to_string_lossy();
    let spelt = spelt.strip_prefix('@').unwrap_or(&spelt);
    let path = match (url::Url::parse(spelt).ok().and_then(|url| url.to_file_path().ok()), spelt.strip_prefix("~/")) {
        (Some(file), _) => file,
        (None, Some(in_home)) => site.folders.home.join(in_home),
        (None, None) => site.environment.folder.join(spelt),
    };
    let real = path.ancestors().find_map(|existing| {
        let mut real = fs::canonicalize(existing).ok()?;
        real.extend(path.strip_prefix(existing).ok()?);
        Some(real)
    });
    real.unwrap_or(path)
}
