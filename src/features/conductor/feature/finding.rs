//! Takes up a run that an earlier pi-suite has left.

use jiff::Timestamp;

use super::{Conducting, OPENER, advice_for};
use crate::features::conductor::Conductor;
use crate::features::conductor::io::{self, Found};
use crate::features::conductor::journal::Journal;
use crate::features::conductor::stored::{self, StoredRun};
use crate::features::run::state::{Outcome, RUN_ENTRY, RunState};
use crate::features::workflow::ItemSource;
use crate::features::{Context, Features, Panel, Problem, Show};
use crate::pi::protocol::Level;
use crate::pi::session::Kind;

#[derive(Debug, thiserror::Error)]
enum VisitError {
    #[error("The run cannot be taken up: another pi-suite is at it, or its journal has been removed.")]
    NotFound,
    #[error("The run worked through the checklist of a conversation that has gone on to another run.")]
    ChecklistGone,
}

/// Takes up the run that began at this time, which stays that of another `conversation`.
pub fn visit(
    cx: &mut Context,
    began: Timestamp,
    conversation: String,
    then: impl FnOnce(&mut Features, &mut Context, Result<(), Problem>) + 'static,
) {
    cx.request(OPENER, io::find(StoredRun::Journal { began }), |features, cx, found| {
        let visited = found.and_then(|found| {
            let Found { run, journal_bytes, .. } = found.ok_or(VisitError::NotFound)?;
            if run.plan().source == ItemSource::Checklist {
                return Err(VisitError::ChecklistGone.into());
            }
            let journal = Journal::knowing(&run);
            let current = features.conductor.adopt(cx, Conductor::of_stored(run), journal, journal_bytes);
            (current.conversation, current.is_only_read) = (conversation, true);
            Ok(())
        });
        then(features, cx, visited);
    });
}

impl Conducting {
    /// Takes up the plan's run of the conversation that pi has open, if it has one and no other pi-suite is at it.
    pub fn look_for_run(&mut self, cx: &mut Context) {
        if self.get().is_some_and(Conductor::is_busy) || self.is_at_home(cx) {
            return;
        }
        self.forget(cx);
        let Some(stored) =
            stored::latest_run_in(cx.session(), cx.conversation()).filter(|_| cx.require_ownership().is_ok())
        else {
            return;
        };
        let conversation = cx.conversation().to_owned();
        cx.request(OPENER, io::find(stored), move |features, cx, found| match found {
            _ if cx.conversation() != conversation || features.conductor.current.is_some() => {}
            Ok(Some(found)) => features.conductor.on_found(cx, found),
            Ok(None) => {}
            Err(why) => cx.notify(Level::Warning, &format!("This conversation's last run cannot be resumed: {why}.")),
        });
    }

    fn on_found(&mut self, cx: &mut Context, Found { run, journal_bytes, is_model_chosen }: Found) {
        let has_model = run.overall.model.model.is_some();
        let journal = if journal_bytes > 0 { Journal::knowing(&run) } else { Journal::default() };
        let current = self.adopt(cx, Conductor::of_stored(run), journal, journal_bytes);
        current.is_only_read = true;
        current.users_model = Some(cx.model().clone()).filter(|_| has_model && !is_model_chosen);

        // A failure that the user has talked past is old news, though it can still be retried.
        let run = current.conductor.run();
        let mut since_run = cx.session().entries().iter().rev().take_while(|entry| entry.custom(RUN_ENTRY).is_none());
        let is_news = match run.overall.state {
            RunState::Ended(Outcome::Succeeded) => false,
            RunState::Ended(_) => !since_run.any(|entry| matches!(entry.kind, Kind::User { .. })),
            _ => true,
        };
        if is_news {
            cx.show(Show::Reveal(Panel::Run));
            cx.notify(Level::Warning, &format!("{}.{}", run.headline(), advice_for(run)));
        }
    }
}
