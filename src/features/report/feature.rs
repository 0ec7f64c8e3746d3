//! Reports at work: keeping the run's report current, `/report`, and the line at the start.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::draft::ReportDraft;
use super::{Outcome, ProjectReports, Report, RunHome, io};
use crate::engine::queue::Owner;
use crate::features::run::LatestRun;
use crate::features::{Context, Feature, Features, Opening, Panel, Problem, Show};
use crate::pi::protocol::Level;

/// pi-suite exits only when this owner's reports are stored, and the user has been notified.
pub const OWNER: Owner = Owner("the report");
const READER: Owner = Owner("the list of reports");
/// Changes to an active run are gathered for this long, or for a millisecond a step if that is longer. So no report is
/// built between two steps for their sake, and a long run spends no greater share of its time on it than a short one.
const SAVE_DELAY: SignedDuration = SignedDuration::from_millis(250);
/// A pi-suite that is killed stores nothing, so the report of another's run is read this often while it says "running".
const LOOK_INTERVAL: SignedDuration = SignedDuration::from_secs(2);

#[derive(Default)]
pub struct Reports {
    draft: Option<(ReportDraft, ReportStage)>,
    /// The conductor's revision when it was last looked at.
    plan_revision: u64,
    /// The alerts since the report was last brought up to date.
    alerts: Vec<String>,
    /// The report of the last run that this pi-suite has carried out.
    latest: Option<Arc<Report>>,
    /// The report that `/report` chose.
    shown: Option<Arc<Report>>,
    next_look: Option<Timestamp>,
    conversation_has_report: bool,
    has_started: bool,
    has_told_of_store: bool,
    has_told_of_notify: bool,
}

#[derive(PartialEq)]
enum ReportStage {
    /// The run is active. If it has changed since its report was stored, the report is due at this time.
    Active { due: Option<Timestamp> },
    /// The run has paused or ended with this headline, and its last checkpoints are still being compared.
    Closing(String),
    /// The report is complete. A run that was only found in the conversation starts here, and keeps its stored report.
    Closed(String),
    /// pi-suite is exiting, and has stored its last report.
    Exited,
}

/// Stores the report when it is due, and has the user notified. It is called once after each event.
pub fn keep_current(features: &mut Features, cx: &mut Context) {
    let Features { reports, runs, conductor, timeline, serving, .. } = features;
    if reports.next_look.take_if(|time| *time <= cx.now()).is_some() {
        reports.on_stored(cx);
    }
    let mut alerts = std::mem::take(&mut reports.alerts);
    let Some(run) = LatestRun::of(runs, conductor).filter(|_| !serving.is_worker()) else { return };
    let Some(began) = run.began() else { return };
    let headline = if run.is_active() { None } else { Some(run.headline()) };
    if !run.is_active() {
        alerts.clear();
    }

    reports.draft.take_if(|(draft, _)| draft.began != began);
    let (draft, stage) = reports.draft.get_or_insert_with(|| {
        (
            ReportDraft::new(began, RunHome::default()),
            headline.clone().map_or(ReportStage::Active { due: Some(began) }, ReportStage::Closed),
        )
    });
    let is_closed = matches!(&*stage, ReportStage::Closed(told) if Some(told) == headline.as_ref());
    if *stage == ReportStage::Exited || (is_closed && draft.knows_its_conversation()) {
        return;
    }
    let mut has_changed = std::mem::replace(&mut reports.plan_revision, conductor.revision()) != conductor.revision();
    if runs.belongs_to(cx.conversation()) || conductor.belongs_to(cx.conversation()) {
        has_changed |= draft.gather(cx, timeline);
    } else {
        draft.leave_conversation();
    }

    let next = match (headline, &*stage) {
        _ if is_closed => return,
        (Some(headline), _) if runs.is_busy() || conductor.is_busy() || cx.awaits_checkpoints() => {
            ReportStage::Closing(headline)
        }
        (Some(headline), _) => ReportStage::Closed(headline),
        (None, ReportStage::Active { due: Some(due) }) if *due > cx.now() && alerts.is_empty() => return,
        (None, ReportStage::Active { due: None }) if alerts.is_empty() => {
            if has_changed {
                let delay = SAVE_DELAY.max(SignedDuration::from_millis(run.step_count() as i64));
                *stage = ReportStage::Active { due: cx.now().checked_add(delay).ok() };
            }
            return;
        }
        (None, _) => ReportStage::Active { due: None },
    };
    if next == *stage && alerts.is_empty() {
        return;
    }
    *stage = next;
    let report = draft.build(run, cx.now());
    let mut events: Vec<Value> = alerts.iter().map(|alert| report.alert_event(alert)).collect();
    if matches!(stage, ReportStage::Closed(_)) {
        events.push(report.end_event());
    }
    reports.publish(cx, report, events);
}

/// pi-suite is about to exit, so the report is completed with what is known.
pub fn close(features: &mut Features, cx: &mut Context) {
    let (Some(run), Some((draft, stage))) =
        (LatestRun::of(&features.runs, &features.conductor), &mut features.reports.draft)
    else {
        return;
    };
    if matches!(std::mem::replace(stage, ReportStage::Exited), ReportStage::Closed(_) | ReportStage::Exited) {
        return;
    }
    let mut report = draft.build(run, cx.now());
    if run.is_active() {
        report.mark_interrupted();
    }
    let end = report.end_event();
    features.reports.publish(cx, report, vec![end]);
}

/// A failure that is likely to come again is told only the first time.
fn warn_once(cx: &mut Context, has_told: &mut bool, result: Result<(), Problem>) {
    if let Err(problem) = result
        && !*has_told
    {
        *has_told = true;
        cx.notify(Level::Warning, &problem.to_string());
    }
}

impl Reports {
    pub fn latest(&self) -> Option<&Arc<Report>> {
        self.latest.as_ref()
    }

    pub fn shown(&self) -> Option<&Arc<Report>> {
        self.shown.as_ref()
    }

    /// Whether a run had left a report of the conversation when it was opened.
    pub fn conversation_has_report(&self) -> bool {
        self.conversation_has_report
    }

    pub fn on_alert(&mut self, alert: &str) {
        self.alerts.push(alert.to_owned());
    }

    /// The run has been taken up from another conversation, so its report stays that one's.
    pub fn visit(&mut self, run: LatestRun, home: RunHome) {
        self.draft = run.began().map(|began| (ReportDraft::new(began, home), ReportStage::Closed(run.headline())));
    }

    /// The `notify` program gets `events` only once the report is on the disk.
    fn publish(&mut self, cx: &mut Context, report: Report, events: Vec<Value>) {
        let report = Arc::new(report);
        if self.shown.as_ref().is_some_and(|shown| shown.id == report.id) {
            self.shown = Some(Arc::clone(&report));
        }
        let is_first = self.latest.as_ref().is_none_or(|latest| latest.id != report.id);
        self.latest = Some(Arc::clone(&report));
        cx.request(OWNER, io::save(report, is_first), |features, cx, saved| {
            warn_once(cx, &mut features.reports.has_told_of_store, saved);
            for event in events {
                cx.request(OWNER, io::notify(event), |features, cx, notified| {
                    warn_once(cx, &mut features.reports.has_told_of_notify, notified);
                });
            }
        });
    }

    /// `/report`, with its argument.
    pub fn open(cx: &mut Context, wanted: &str) -> Result<(), Problem> {
        cx.require_panels()?;
        let wanted = wanted.to_owned();
        Self::load(cx, move |features, cx, project| features.reports.show(cx, &wanted, &project));
        Ok(())
    }

    /// Calls `then` with the project's reports.
    pub fn load(
        cx: &mut Context,
        then: impl FnOnce(&mut Features, &mut Context, ProjectReports) -> Result<(), Problem> + 'static,
    ) {
        cx.request(READER, io::load(), |features, cx, project| {
            let result = project.and_then(|project| {
                features.reports.conversation_has_report = project.latest_of(cx.conversation()).is_some();
                then(features, cx, project)
            });
            cx.report(result);
        });
    }

    /// With no argument, the conversation's own report comes before the project's latest.
    fn show(&mut self, cx: &mut Context, wanted: &str, project: &ProjectReports) -> Result<(), Problem> {
        for error in &project.unreadable {
            cx.notify(Level::Warning, &error.to_string());
        }
        let stored = match (wanted, project.latest_of(cx.conversation())) {
            ("", Some(own)) => own,
            ("", None) => project.latest()?,
            _ => project.select(wanted)?,
        };
        self.follow(cx, stored.report.clone());
        cx.open(Panel::Report)
    }

    /// Makes this the report that is shown, and keeps it as its file has it.
    pub fn follow(&mut self, cx: &mut Context, report: Report) {
        let report = Arc::new(report);
        cx.request(OWNER, io::follow(Arc::clone(&report)), |features, cx, marked| {
            warn_once(cx, &mut features.reports.has_told_of_store, marked);
        });
        self.set_shown(report, cx.now());
    }

    fn set_shown(&mut self, report: Arc<Report>, now: Timestamp) {
        self.next_look = (report.outcome == Outcome::Running).then(|| now + LOOK_INTERVAL);
        self.shown = Some(report);
    }

    /// The file of the report that is shown has been written, perhaps by another pi-suite.
    pub(super) fn on_stored(&mut self, cx: &mut Context) {
        let is_ours = |shown: &&Arc<Report>| self.latest.as_ref().is_some_and(|latest| Arc::ptr_eq(latest, shown));
        let Some(shown) = self.shown.as_ref().filter(|shown| !(is_ours(shown) && cx.underway().has_run())) else {
            return;
        };
        cx.request(READER, io::reload(Arc::clone(shown)), |features, cx, stored| {
            let (Ok(Some(stored)), Some(shown)) = (stored, features.reports.shown.clone()) else { return };
            if stored.id != shown.id {
                return;
            }
            let has_died = shown.outcome == Outcome::Running && stored.outcome == Outcome::Interrupted;
            if stored.updated <= shown.updated && !has_died {
                features.reports.set_shown(shown, cx.now());
            } else {
                if stored.outcome != Outcome::Running && shown.outcome == Outcome::Running {
                    cx.show(Show::Notice(Level::Info, crate::text::inert(&stored.heading())));
                }
                features.reports.set_shown(Arc::new(stored), cx.now());
            }
        });
    }
}

impl Feature for Reports {
    fn on_opened(&mut self, cx: &mut Context, opening: &Opening) {
        if *opening != Opening::Anew || !cx.is_interactive() {
            return;
        }
        let is_start = !self.has_started;
        self.has_started = true;
        self.conversation_has_report = false;
        Self::load(cx, move |_, cx, project| {
            if is_start && let Some(line) = project.greeting(cx.conversation()) {
                cx.notify(Level::Info, &line);
            }
            Ok(())
        });
    }

    fn deadline(&self, _now: Timestamp) -> Option<Timestamp> {
        let due = if let Some((_, ReportStage::Active { due })) = self.draft { due } else { None };
        due.into_iter().chain(self.next_look).min()
    }
}
