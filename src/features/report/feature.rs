//! Reports at work: `/report`, the line at the start, and what is handed to the host to store or to send.

use std::sync::Arc;

use serde_json::Value;

use super::{ProjectReports, Report};
use crate::features::{Context, Feature, Opening, Panel, Refusal};
use crate::pi::protocol::Level;

/// The host does these in order, so a report is on disk before it is loaded or announced.
#[derive(Debug)]
pub enum ReportJob {
    Save(Arc<Report>),
    MarkRead(Arc<Report>),
    /// Read the project's reports.
    Load(LoadPurpose),
    /// Give this to the user's `notify` program, if they have one.
    Notify(Value),
}

#[derive(Debug)]
pub enum LoadPurpose {
    /// pi-suite has started, and has opened its first conversation.
    Start,
    OtherConversation,
    /// `/report` was given, with this argument.
    Show(String),
}

#[derive(Default)]
pub struct Reports {
    /// The report of the last run that this pi-suite has carried out.
    latest: Option<Arc<Report>>,
    /// The report that `/report` chose.
    shown: Option<Arc<Report>>,
    conversation_has_report: bool,
    has_started: bool,
    jobs: Vec<ReportJob>,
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

    /// Takes the present state of the run's report, and has it stored.
    pub fn publish(&mut self, report: Report) {
        let report = Arc::new(report);
        if self.shown.as_ref().is_some_and(|shown| shown.id == report.id) {
            self.shown = Some(Arc::clone(&report));
        }
        self.jobs.push(ReportJob::Save(Arc::clone(&report)));
        self.latest = Some(report);
    }

    pub fn notify_of_end(&mut self) {
        if let Some(report) = &self.latest {
            self.jobs.push(ReportJob::Notify(report.end_event()));
        }
    }

    pub fn notify_of_alert(&mut self, alert: &str) {
        if let Some(report) = &self.latest {
            self.jobs.push(ReportJob::Notify(report.alert_event(alert)));
        }
    }

    pub fn take_jobs(&mut self) -> Vec<ReportJob> {
        std::mem::take(&mut self.jobs)
    }

    pub fn command(&mut self, cx: &mut Context, args: &str) -> Result<(), Refusal> {
        cx.require_panels()?;
        self.jobs.push(ReportJob::Load(LoadPurpose::Show(args.to_owned())));
        Ok(())
    }

    pub fn on_loaded(&mut self, cx: &mut Context, purpose: LoadPurpose, project: &ProjectReports) {
        self.conversation_has_report = project.latest_of(cx.conversation()).is_some();
        match purpose {
            LoadPurpose::Start => {
                if let Some(line) = project.greeting(cx.conversation()) {
                    cx.notify(Level::Info, &line);
                }
            }
            LoadPurpose::OtherConversation => {}
            LoadPurpose::Show(wanted) => {
                let result = self.show(cx, &wanted, project);
                cx.report(result);
            }
        }
    }

    /// With no argument, the conversation's own report comes before the project's latest.
    fn show(&mut self, cx: &mut Context, wanted: &str, project: &ProjectReports) -> Result<(), Refusal> {
        for error in &project.unreadable {
            cx.notify(Level::Warning, &error.to_string());
        }
        let stored = match (wanted, project.latest_of(cx.conversation())) {
            ("", Some(own)) => own,
            ("", None) => project.select("1")?,
            _ => project.select(wanted)?,
        };
        let report = Arc::new(stored.report.clone());
        self.jobs.push(ReportJob::MarkRead(Arc::clone(&report)));
        self.shown = Some(report);
        cx.open(Panel::Report)
    }
}

impl Feature for Reports {
    fn on_opened(&mut self, cx: &mut Context, opening: &Opening) {
        if *opening == Opening::Anew && cx.is_interactive() {
            let purpose = if self.has_started { LoadPurpose::OtherConversation } else { LoadPurpose::Start };
            self.has_started = true;
            self.conversation_has_report = false;
            self.jobs.push(ReportJob::Load(purpose));
        }
    }
}
