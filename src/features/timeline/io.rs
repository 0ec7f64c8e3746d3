//! The timeline's work on checkpoints. It is all done in order, so each piece sees what came before it.

use std::path::PathBuf;

use jiff::Timestamp;

use crate::checkpoint::changes::{ChangeTracker, Tracked};
use crate::checkpoint::snapshot::Folders;
use crate::checkpoint::{
    AnyChange, Included, Method, NoCheckpoint, Preview, Reach, RewindPlan, RewindRequest, SpanEnd, SpanId, Written,
};
use crate::diff::{CheckpointId, Pick, Scan};
use crate::features::work::{Holds, Kept, Lane, Work, Workplace};

pub type CheckpointWork<T> = Work<T, NoCheckpoint>;

/// Work that needs checkpoints to be switched on.
pub fn with_checkpoints<T: Send + 'static>(
    name: &'static str,
    perform: impl FnOnce(&mut ChangeTracker) -> Result<T, NoCheckpoint> + Send + 'static,
) -> CheckpointWork<T> {
    Work::new(name, Lane::Checkpoints, move |place, kept| {
        let tracker = tracker(place, kept);
        tracker.require_enabled()?;
        perform(tracker)
    })
}

/// The one tracker, which the lane of checkpoints keeps.
pub fn tracker<'a>(place: &Workplace, kept: &'a mut Kept) -> &'a mut ChangeTracker {
    let tracker = kept.get_or_insert_with(|| {
        let courier = place.courier.clone();
        let progress = move |done, all| courier.send(move |features, _| features.timeline.set_progress(done, all));
        ChangeTracker::new(
            project_of(place),
            place.settings.checkpoints,
            place.activity_log.clone(),
            Box::new(progress),
        )
    });
    tracker.follow(project_of(place));
    tracker
}

/// Says where checkpoints are taken and stored, and which folders are not the project's.
fn project_of(place: &Workplace) -> Tracked {
    let Workplace { environment, paths, scratch, session_file, .. } = place;
    let our_folders = [&paths.stores, &paths.config, &paths.data, &paths.cache, &paths.state, scratch];
    let mut left_out: Vec<PathBuf> = our_folders.into_iter().chain(&place.agent_dir).cloned().collect();
    if let Some(file) = session_file {
        // If pi keeps its sessions among the project's own files, only the live one can be told from them.
        let sessions_folder = file.parent().filter(|folder| !environment.folder.starts_with(folder));
        left_out.push(sessions_folder.unwrap_or(file).to_owned());
    }
    let data = if place.settings.checkpoints.enabled { &paths.data } else { scratch };
    let folders = Folders { data: data.clone(), home: paths.home.clone(), left_out };
    Tracked { environment: environment.clone(), folders, session_file: session_file.clone() }
}

pub fn begin_span(span: SpanId, scan: Scan, is_command: bool) -> CheckpointWork<CheckpointId> {
    with_checkpoints("begin span", move |tracker| tracker.begin(&span, scan, is_command))
}

fn note(write_down: impl FnOnce(&mut ChangeTracker) + Send + 'static) -> CheckpointWork<()> {
    with_checkpoints("note activity", |tracker| {
        write_down(tracker);
        Ok(())
    })
}

pub fn start_writing(span: SpanId, reach: Reach) -> CheckpointWork<()> {
    note(move |tracker| tracker.start_writing(&span, reach))
}

pub fn stop_writing(span: SpanId, at: Timestamp) -> CheckpointWork<()> {
    note(move |tracker| tracker.stop_writing(&span, at))
}

pub fn note_write(span: SpanId, file: PathBuf, at: Timestamp) -> CheckpointWork<()> {
    note(move |tracker| tracker.note_write(&span, &file, at))
}

pub fn end_span(span: SpanId, before: CheckpointId) -> CheckpointWork<SpanEnd> {
    with_checkpoints("end span", move |tracker| tracker.end(&span, &before))
}

pub fn recover_span(span: SpanId, before: CheckpointId) -> CheckpointWork<Option<SpanEnd>> {
    with_checkpoints("recover span", move |tracker| tracker.recover(&span, &before))
}

pub fn prune() -> CheckpointWork<()> {
    with_checkpoints("prune", |tracker| Ok(tracker.prune()?)).holding(Holds::Nothing)
}

pub fn preview_rewind(request: RewindRequest) -> CheckpointWork<Preview> {
    with_checkpoints("preview rewind", move |tracker| tracker.preview_rewind(&request))
}

pub fn plan_rewind(request: RewindRequest, included: Option<Included>) -> CheckpointWork<RewindPlan> {
    with_checkpoints("plan rewind", move |tracker| tracker.plan_rewind(&request, included.as_ref()))
}

pub fn plan_reversal(changes: Vec<AnyChange>, since: Timestamp) -> CheckpointWork<RewindPlan> {
    with_checkpoints("plan rewind", move |tracker| {
        let changes = tracker.as_spans(changes)?;
        tracker.plan_rewind(&RewindRequest { changes, method: Method::Reverse, since, cut_off: None }, None)
    })
}

pub fn plan_revert(pick: Box<Pick>) -> CheckpointWork<RewindPlan> {
    with_checkpoints("plan revert", move |tracker| tracker.plan_revert(&pick))
}

pub fn write_rewind(span: SpanId, from: CheckpointId, to: CheckpointId) -> CheckpointWork<Written> {
    with_checkpoints("write rewind", move |tracker| tracker.write(&span, &from, &to))
}
