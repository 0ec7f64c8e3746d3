//! Reports on disk: `reports/PROJECT/ID.json` in the state folder, where only the user can read them.
//!
//! Only the pi-suite that carries out a run writes its report. Anyone may read it, so the mark of that is a file of its
//! own, `ID.read`. The mark holds the time of the state that was read, so a run that goes on becomes unread again.
//! `ID.dismissed` works in the same way, and keeps the run off the list of agents.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::checkpoint::{AnyChange, Authorship, Change};
use crate::config::file::{self, FileError};
use crate::config::paths::Paths;
use crate::config::worktree;
use crate::features::conductor::io::store::RunStore;
use crate::features::report::{
    self, CheckpointPair, ItemStatus, Outcome, ProjectReports, Report, StepReport, StoredReport,
};
use crate::features::run::state::run_id;
use crate::os::atomic::{self, Durability};
use crate::pi::owner;
use crate::text::Digest;

const KEPT_PER_PROJECT: usize = 50;
const MAX_AGE: Duration = Duration::from_secs(90 * 24 * 3600);

#[derive(Serialize)]
struct ReportFile<R> {
    #[serde(flatten)]
    report: R,
    /// The pi-suite that wrote it. The run is alive only while that one owns the conversation.
    pid: u32,
}

/// This is read apart from the report, since serde would copy all of a flattened one before it reads that.
#[derive(Deserialize)]
struct FileHead {
    v: u32,
    #[serde(default)]
    pid: u32,
}

pub struct ReportStore {
    paths: Paths,
}

impl ReportStore {
    pub fn new(paths: &Paths) -> Self {
        Self { paths: paths.clone() }
    }

    pub fn folder(&self) -> PathBuf {
        self.paths.state.join("reports")
    }

    pub fn create_folder(&self) -> io::Result<PathBuf> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.folder())?;
        Ok(self.folder())
    }

    pub fn save(&self, report: &Report) -> io::Result<()> {
        let bytes = serde_json::to_vec(&ReportFile { report, pid: std::process::id() })?;
        // A report that is soon written again is not worth a wait for the disk.
        let durability = if report.outcome == Outcome::Running { Durability::Cached } else { Durability::Flushed };
        atomic::replace(&self.path_of(report), &bytes, durability)
    }

    /// A run that is still going on stays unread, since it may be killed before it is written again.
    pub fn mark_read(&self, report: &Report) -> io::Result<()> {
        if report.outcome == Outcome::Running {
            return Ok(());
        }
        self.mark(report, "read")
    }

    pub fn dismiss(&self, report: &Report) -> io::Result<()> {
        self.mark(report, "dismissed")
    }

    fn mark(&self, report: &Report, extension: &str) -> io::Result<()> {
        let path = self.path_of(report).with_extension(extension);
        atomic::replace(&path, report.updated.to_string().as_bytes(), Durability::Cached)
    }

    pub fn is_dismissed(&self, report: &Report) -> bool {
        let mark = fs::read_to_string(self.path_of(report).with_extension("dismissed"));
        mark.is_ok_and(|mark| mark == report.updated.to_string())
    }

    /// The last run's report of each conversation in all projects, the latest first. One that is damaged is left out.
    pub fn latest_of_each_conversation(&self) -> Vec<StoredReport> {
        let mut reports = Vec::new();
        for project in children(&self.folder()) {
            for path in children(&project).into_iter().filter(|path| is_report(path)) {
                reports.extend(self.load(&path).ok().flatten());
            }
        }
        reports.sort_by_key(|stored| std::cmp::Reverse(stored.report.began));
        let mut seen = HashSet::new();
        reports.retain(|stored| seen.insert(stored.report.conversation.clone()));
        reports
    }

    /// The reports of the project that `folder` is in, and of the worktrees that were started from it. Outside git,
    /// the project is the nearest folder above it that has any, short of the home folder.
    pub fn of_project(&self, folder: &Path) -> ProjectReports {
        let mut root = project_root(folder);
        if !is_work_tree(&root) {
            let mut candidates = root.ancestors().take_while(|above| !self.paths.home.starts_with(above));
            if let Some(found) = candidates.find(|above| self.folder_of(above).exists()) {
                root = found.to_owned();
            }
        }
        self.of_top(&root)
    }

    /// The same for the top of a work tree, which need not exist any more.
    pub fn of_top(&self, root: &Path) -> ProjectReports {
        let mut reports = Vec::new();
        let mut unreadable = Vec::new();
        let worktrees = worktree::ever_started_from(&self.paths, root);
        for top in worktrees.iter().map(PathBuf::as_path).chain([root]) {
            let worktree = top.file_name().filter(|_| top != root).map(|name| name.to_string_lossy().into_owned());
            for path in children(&self.folder_of(top)).into_iter().filter(|path| is_report(path)) {
                match self.load(&path) {
                    Ok(stored) => {
                        reports.extend(stored.map(|stored| StoredReport { worktree: worktree.clone(), ..stored }));
                    }
                    Err(error) => unreadable.push(error),
                }
            }
        }
        ProjectReports::new(reports, unreadable)
    }

    /// The report as its file has it now.
    pub fn reload(&self, report: &Report) -> Option<Report> {
        Some(self.load(&self.path_of(report)).ok()??.report)
    }

    /// Reads a report, and corrects it by what has happened since it was written.
    fn load(&self, path: &Path) -> Result<Option<StoredReport>, FileError> {
        let Some(mut stored) = read(path)? else { return Ok(None) };
        if stored.report.outcome == Outcome::Running && !self.is_alive(&stored) {
            // Its pi-suite may have stored the end and exited in this very moment.
            stored = read(path)?.unwrap_or(stored);
            if stored.report.outcome == Outcome::Running {
                stored.report.mark_interrupted();
            }
        }
        let mut report = stored.report;
        if !report.session_file.as_ref().is_some_and(|file| file.exists()) || !report.project.exists() {
            report.resume = None;
        }
        let mark = fs::read_to_string(path.with_extension("read")).unwrap_or_default();
        Ok(Some(StoredReport { read: mark == report.updated.to_string(), report, worktree: None }))
    }

    fn is_alive(&self, stored: &ReportFile<Report>) -> bool {
        // A plan's run goes on when its pi leaves the conversation.
        owner::is_owned_by(&self.paths.state, &stored.report.conversation, stored.pid)
            || RunStore::of(&self.paths, stored.report.began).is_claimed()
    }

    /// Removes what is beyond the limits, in all projects. Whatever cannot be removed is tried again with the next run.
    pub fn prune(&self) {
        for project in children(&self.folder()) {
            let mut files: Vec<(SystemTime, PathBuf)> = Vec::new();
            for path in children(&project) {
                if let Ok(written) = fs::metadata(&path).and_then(|meta| meta.modified()) {
                    files.push((written, path));
                }
            }
            files.sort_unstable_by(|a, b| b.cmp(a));
            let mut reports_seen = 0;
            for (written, path) in files {
                reports_seen += usize::from(is_report(&path));
                let is_surplus = is_report(&path) && reports_seen > KEPT_PER_PROJECT;
                if is_surplus || written.elapsed().is_ok_and(|age| age > MAX_AGE) {
                    if let Some(id) = path.file_stem().filter(|_| is_report(&path)) {
                        RunStore::named(&self.paths, &id.to_string_lossy()).remove();
                    }
                    let _ = fs::remove_file(path.with_extension("read"));
                    let _ = fs::remove_file(path.with_extension("dismissed"));
                    let _ = fs::remove_file(&path);
                    // This succeeds only for the last file.
                    let _ = fs::remove_dir(&project);
                }
            }
        }
    }

    pub(super) fn path_of(&self, report: &Report) -> PathBuf {
        // A worktree that has been removed has no `.git` any more.
        let top = worktree::top_of(&self.paths, &report.project).unwrap_or_else(|| project_root(&report.project));
        self.folder_of(&top).join(format!("{}.json", run_id(report.began)))
    }

    fn folder_of(&self, root: &Path) -> PathBuf {
        self.folder().join(&Digest::of(root.as_os_str().as_encoded_bytes()).as_str()[..16])
    }
}

/// The top of the git work tree that `folder` is in, or else `folder` itself.
pub(crate) fn project_root(folder: &Path) -> PathBuf {
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    folder.ancestors().find(|above| is_work_tree(above)).unwrap_or(&folder).to_owned()
}

fn is_work_tree(folder: &Path) -> bool {
    folder.join(".git").exists()
}

fn is_report(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "json")
}

fn children(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn read(path: &Path) -> Result<Option<ReportFile<Report>>, FileError> {
    let Some(text) = file::read(path)? else { return Ok(None) };
    let damaged = |error| FileError::new(path, format_args!("this report is damaged: {error}"));
    let FileHead { v, pid } = serde_json::from_str(&text).map_err(damaged)?;
    if v > report::VERSION {
        return Err(FileError::new(path, "this report is from a newer pi-suite"));
    }
    let mut stored = ReportFile { report: serde_json::from_str(&text).map_err(damaged)?, pid };
    upgrade_check(&mut stored.report);
    upgrade_work(&mut stored.report);
    upgrade_needs(&mut stored.report);
    Ok(Some(stored))
}

/// A report of version 2 has only the start of its check's command. The run's first entry in its session has all of it.
fn upgrade_check(report: &mut Report) {
    let ran_a_check = !report.items.is_empty() && report.step_details.iter().any(|step| step.step == "check");
    if report.check.is_some() || !ran_a_check {
        return;
    }
    let Some(session) = report.session_file.as_ref().and_then(|file| File::open(file).ok()) else { return };
    for line in BufReader::new(session).lines().map_while(Result::ok).filter(|line| line.contains("\"program\":")) {
        let entry: Value = serde_json::from_str(&line).unwrap_or_default();
        if entry["data"]["notes"]["began"] == json!(report.began) {
            let check = &entry["data"]["program"]["source"]["items"]["check"];
            report.check = check["action"]["run"]["line"].as_str().map(str::to_owned);
            report.check_seconds = check["options"]["timeout"].as_f64();
            return;
        }
    }
}

/// A report of version 2 has all that needs the user in one list, and does not say for each item that its check passed.
fn upgrade_needs(report: &mut Report) {
    if report.run_needs.is_empty() {
        report.run_needs = report.needs_you.iter().filter(|line| !line.starts_with("Item ")).cloned().collect();
    }
    for item in report.items.iter_mut().filter(|item| item.status == ItemStatus::Done && report.check.is_some()) {
        item.evidence.check_passes = Some(true);
    }
}

/// In a report of version 2, an item's work is in the checkpoints of its latest attempt's turns.
fn upgrade_work(report: &mut Report) {
    if report.step_details.iter().all(|step| step.checkpoints.is_empty()) {
        return;
    }
    for item in &mut report.items {
        let steps: Vec<&StepReport> =
            report.step_details.iter().filter(|step| step.item == Some(item.number)).collect();
        let latest =
            steps.rsplit(|step| step.step == "set aside").find(|attempt| !attempt.is_empty()).unwrap_or_default();
        for CheckpointPair { before, after } in
            latest.iter().filter(|step| step.tokens > 0).flat_map(|step| step.checkpoints.clone())
        {
            item.work.push(AnyChange::Span(Change::between(before, after, Authorship::default())));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::features::report::tests::report;

    fn store_in(home: &Path) -> (ReportStore, PathBuf) {
        let project = home.join("project");
        fs::create_dir_all(project.join("src")).unwrap();
        (ReportStore::new(&Paths::under(home)), project)
    }

    #[test]
    fn a_report_is_private_found_from_below_and_unread_again_when_its_run_goes_on() {
        let home = tempfile::tempdir().unwrap();
        let (store, project) = store_in(home.path());
        let mut report = Report { project: project.clone(), ..report(0, "a", Outcome::Succeeded) };
        store.save(&report).unwrap();
        assert_eq!(fs::metadata(store.path_of(&report)).unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(
            store.of_project(&project.join("src")).reports,
            [StoredReport { report: report.clone(), read: false, worktree: None }]
        );
        assert!(store.of_project(home.path()).reports.is_empty());

        store.mark_read(&report).unwrap();
        assert!(store.of_project(&project).reports[0].read);
        report.updated = jiff::Timestamp::from_second(9).unwrap();
        store.save(&report).unwrap();
        assert!(!store.of_project(&project).reports[0].read);
    }

    #[test]
    fn a_damaged_or_newer_report_is_named_and_hides_no_other() {
        let home = tempfile::tempdir().unwrap();
        let (store, project) = store_in(home.path());
        let report = Report { project: project.clone(), ..report(0, "a", Outcome::Succeeded) };
        store.save(&report).unwrap();
        fs::write(store.path_of(&report).with_file_name("cut.json"), "{\"v\": 1").unwrap();
        fs::write(store.path_of(&report).with_file_name("newer.json"), "{\"v\": 2}").unwrap();
        let found = store.of_project(&project);
        assert_eq!(found.reports.len(), 1);
        for cause in ["is damaged", "from a newer pi-suite"] {
            assert!(found.unreadable.iter().any(|error| error.cause.contains(cause)), "{cause}");
        }
    }

    #[test]
    fn pruning_keeps_the_newest_of_each_project_and_nothing_old() {
        let home = tempfile::tempdir().unwrap();
        let (store, project) = store_in(home.path());
        let save_aged = |project: &Path, age: Duration| {
            let report = Report { project: project.to_owned(), ..report(age.as_secs() as i64, "a", Outcome::Running) };
            store.save(&report).unwrap();
            File::open(store.path_of(&report)).unwrap().set_modified(SystemTime::now() - age).unwrap();
        };
        for seconds in 0..KEPT_PER_PROJECT as u64 + 2 {
            save_aged(&project, Duration::from_secs(seconds * 60));
        }
        save_aged(&home.path().join("gone"), MAX_AGE * 2);
        store.prune();
        let kept = store.of_project(&project).reports;
        assert_eq!(kept.len(), KEPT_PER_PROJECT);
        assert!(kept.iter().all(|stored| stored.report.began.as_second() < KEPT_PER_PROJECT as i64 * 60));
        assert_eq!(children(&store.folder()).len(), 1);
    }
}
