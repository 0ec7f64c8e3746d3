//! A real work tree in which tests play the agent and the user, through the same calls that the engine uses.

use std::ops::Deref;
use std::thread;

use jiff::Timestamp;

use crate::checkpoint::changes::{ChangeTracker, Tracked, new_log_path};
use crate::checkpoint::snapshot::testing::{LIMITS, Project};
use crate::checkpoint::{
    Change, Included, Method, Preview, Reach, Remark, RewindPlan, RewindRequest, SpanId, Tally, Written,
};
use crate::diff::{CheckpointId, Scan};

pub struct Agent {
    project: Project,
    pub tracker: ChangeTracker,
    since: Timestamp,
    /// What each turn and each rewind did, oldest first.
    pub changes: Vec<Change>,
}

impl Deref for Agent {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

/// Lets the clock that stamps files move on, so that what follows is told from what came before.
pub fn let_time_pass() {
    thread::sleep(std::time::Duration::from_millis(25));
}

impl Agent {
    pub fn new() -> Self {
        let project = Project::new();
        let folders = project.folders();
        let tracked =
            Tracked { environment: project.environment.clone(), folders: folders.clone(), session_file: None };
        let tracker = ChangeTracker::new(tracked, LIMITS, new_log_path(&folders.data), Box::new(|_, _| {}));
        Self { project, tracker, since: Timestamp::now(), changes: Vec::new() }
    }

    fn span(&self) -> SpanId {
        SpanId(self.changes.len().to_string())
    }

    pub fn shell(&self, script: &str) {
        let identity = "git() { command git -c user.name=test -c user.email=test@example.com \"$@\"; }";
        let output = self.environment.command("sh").args(["-ec", &format!("{identity}\n{script}")]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    pub fn begin_turn(&mut self) -> CheckpointId {
        let_time_pass();
        self.tracker.begin(&self.span(), Scan::Fresh, false).unwrap()
    }

    pub fn tool(&mut self, reach: Reach, work: impl FnOnce(&Self)) {
        self.tracker.start_writing(&self.span(), reach);
        work(self);
        self.tracker.stop_writing(&self.span(), Timestamp::now());
    }

    pub fn end_turn(&mut self, before: CheckpointId) -> Tally {
        let end = self.tracker.end(&self.span(), &before).unwrap();
        self.changes.push(Change { before, after: Some(end.after), authorship: end.authorship, reversed_from: None });
        end.tally
    }

    pub fn turn_with(&mut self, work: impl FnOnce(&Self)) -> Tally {
        let before = self.begin_turn();
        self.tool(Reach::Anything, work);
        self.end_turn(before)
    }

    /// A turn whose one tool runs `script`.
    pub fn turn(&mut self, script: &str) -> Tally {
        self.turn_with(|agent| agent.shell(script))
    }

    /// The request that goes back to before the change at this place.
    pub fn request(&self, first: usize, method: Method) -> RewindRequest {
        let mut changes = self.changes[first..].to_vec();
        for change in &mut changes {
            change.reversed_from = change.reversed_from.and_then(|place| place.checked_sub(first));
        }
        RewindRequest { changes, method, since: self.since, cut_off: None }
    }

    pub fn preview(&mut self, request: &RewindRequest) -> Preview {
        self.tracker.preview_rewind(request).unwrap()
    }

    pub fn plan(&mut self, request: RewindRequest, included: Option<Included>) -> RewindPlan {
        self.tracker.plan_rewind(&request, included.as_ref()).unwrap()
    }

    pub fn carry_out(&mut self, plan: &RewindPlan, first: usize) -> Written {
        let written = self.tracker.write(&self.span(), &plan.from, &plan.to).unwrap();
        let (before, after) = (plan.from.clone(), Some(plan.to.clone()));
        self.changes.push(Change { before, after, authorship: Default::default(), reversed_from: Some(first) });
        written
    }

    /// Goes back to before the change at this place, and returns "path: reason" for each file that was left alone.
    pub fn rewind_by(&mut self, first: usize, method: Method) -> Vec<String> {
        let plan = self.plan(self.request(first, method), None);
        let written = self.carry_out(&plan, first);
        assert!(written.failed.is_empty() && written.changed_meanwhile.is_empty(), "{written:?}");
        let kept_copies = plan.remarks.iter().filter_map(|remark| match remark {
            Remark::CopyKept(path, reason) => Some((path.clone(), reason.clone())),
            _ => None,
        });
        plan.left_alone.into_iter().chain(kept_copies).map(|(path, reason)| format!("{path}: {reason}")).collect()
    }

    pub fn rewind(&mut self, first: usize) -> Vec<String> {
        self.rewind_by(first, Method::Reverse)
    }

    pub fn undo(&mut self) -> Vec<String> {
        self.rewind(self.changes.len() - 1)
    }
}
