//! The review at work: it has the range compared, stores the user's edits, sends their notes, and commits.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::record::{self, Records, StoredEdit};
use super::{Edit, LastReview, NotedItem, Range, Record, ReviewNote, io};
use crate::checkpoint::Compared;
use crate::diff::{Comparison, Pick, Staging};
use crate::engine::queue::{Job, JobResult, Loss, Owner};
use crate::features::conductor::{ItemOrder, Remedy, RunOrders};
use crate::features::work::Work;
use crate::features::{Context, Feature, Opening, Panel, Problem, ProgramEvent, Show, remedies};
use crate::git::commit_argv;
use crate::os::process::Ending;
use crate::os::worker::Crash;
use crate::pi::protocol::{Level, Ticket};
use crate::text;

const OWNER: Owner = Owner("the review");
const COMPARISON: Owner = Owner("the comparison");
const NOTES: Owner = Owner("the notes");
/// Of what git and its hooks print, this many bytes from the end are kept.
const KEPT_OUTPUT: usize = 2000;

#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    #[error("The latest run has no item {0}.")]
    NoSuchItem(String),
    #[error("There are no notes. c adds one.")]
    NoNotes,
    #[error("Your notes are on their way.")]
    Sending,
    #[error("Nothing is staged or committed while a turn or a run is at work. Let it end, or stop it.")]
    Working,
    #[error("A commit is under way.")]
    Committing,
    #[error("A commit needs a message.")]
    NoMessage,
}

#[derive(Debug, Default)]
pub enum Shown {
    #[default]
    Closed,
    Comparing,
    Files(Arc<Comparison>),
    Unavailable(Problem),
}

#[derive(Default)]
enum Sending {
    #[default]
    Nothing,
    /// The notes' lines are being looked for in the present files.
    Following,
    Queued {
        ticket: Ticket,
        review: LastReview,
        notes: Vec<ReviewNote>,
    },
}

struct Commit {
    message: String,
    output: Vec<u8>,
}

#[derive(Default)]
pub struct Review {
    range: Range,
    shown: Shown,
    records: Records,
    /// These edits were made while pi was away.
    unstored: Vec<StoredEdit>,
    /// The timeline's revision when the range was last compared, unless it is to be compared again anyway.
    compared_at: Option<u64>,
    sending: Sending,
    /// So many runs have yet to say whether they take the notes on their items.
    orders_on_their_way: usize,
    commit: Option<Commit>,
    refused_message: String,
}

/// The review covers pi's transcript, so it speaks through notices of its own.
fn say(cx: &mut Context, level: Level, text: &str) {
    cx.show(Show::Notice(level, text::inert(text)));
}

impl Review {
    pub fn range(&self) -> &Range {
        &self.range
    }

    pub fn shown(&self) -> &Shown {
        &self.shown
    }

    /// The notes and marks that belong to the range.
    pub fn record(&self) -> &Record {
        self.records.get(&self.worktree()).unwrap_or(Record::EMPTY)
    }

    fn worktree(&self) -> Option<String> {
        self.range.worktree().map(str::to_owned)
    }

    /// The message of the last commit, if that failed.
    pub fn refused_message(&self) -> &str {
        &self.refused_message
    }

    pub fn open(&mut self, cx: &mut Context, range: Range) -> Result<(), Problem> {
        cx.open(Panel::Changes)?;
        self.shown = match &range {
            Range::Rewind(comparison) => Shown::Files(Arc::clone(comparison)),
            _ => Shown::Comparing,
        };
        self.range = range;
        cx.abandon(COMPARISON);
        self.refresh();
        Ok(())
    }

    pub fn refresh(&mut self) {
        self.compared_at = None;
    }

    pub(super) fn is_current(&self, revision: u64) -> bool {
        matches!(self.shown, Shown::Closed)
            || matches!(self.range, Range::Rewind(_))
            || self.compared_at == Some(revision)
    }

    /// What is shown stays until the new comparison has come.
    pub(super) fn compare(&mut self, cx: &mut Context, compared: Compared, revision: u64) {
        self.show_result_of(cx, io::compare(compared, self.record().anchors()), revision);
    }

    pub(super) fn compare_worktree(&mut self, cx: &mut Context, name: String, revision: u64) {
        self.show_result_of(cx, io::compare_worktree(name, self.record().anchors()), revision);
    }

    fn show_result_of<E: From<Crash> + Into<Problem> + 'static>(
        &mut self,
        cx: &mut Context,
        comparing: Work<Comparison, E>,
        revision: u64,
    ) {
        self.compared_at = Some(revision);
        cx.abandon(COMPARISON);
        cx.request(COMPARISON, comparing, |features, _, comparison| {
            features.review.shown = match comparison {
                Ok(comparison) => Shown::Files(Arc::new(comparison)),
                Err(why) => Shown::Unavailable(why.into()),
            };
        });
    }

    pub fn close(&mut self, cx: &mut Context) {
        self.range = Range::default();
        self.shown = Shown::Closed;
        cx.abandon(COMPARISON);
    }

    pub fn edit(&mut self, cx: &mut Context, edit: Edit) {
        self.edit_record(cx, self.worktree(), edit);
    }

    fn edit_record(&mut self, cx: &mut Context, worktree: Option<String>, edit: Edit) {
        self.records.entry(worktree.clone()).or_default().apply(edit.clone());
        self.unstored.push(StoredEdit::new(worktree, edit));
        self.store_edits(cx);
    }

    fn store_edits(&mut self, cx: &mut Context) {
        if cx.is_linked() {
            for edit in std::mem::take(&mut self.unstored) {
                cx.store(record::ENTRY, &edit);
            }
        }
    }

    pub fn mark_reviewed(&mut self, cx: &mut Context) {
        let Shown::Files(comparison) = &self.shown else { return };
        let review = LastReview { at: cx.now(), files: comparison.now.clone() };
        self.edit(cx, Edit::Reviewed { review, sent: Vec::new() });
        say(cx, Level::Info, "Marked as reviewed. /changes review shows what changes from here on.");
    }

    pub fn send_notes(&mut self, cx: &mut Context) -> Result<(), Problem> {
        cx.require_pi()?;
        if !matches!(self.sending, Sending::Nothing) || self.orders_on_their_way > 0 {
            return Err(ReviewError::Sending.into());
        }
        if self.record().notes.is_empty() {
            return Err(ReviewError::NoNotes.into());
        }
        self.send_notes_on_items(cx);
        if self.record().notes.iter().all(|note| note.place.item.is_some()) {
            return Ok(());
        }
        self.sending = Sending::Following;
        if let Some(name) = self.worktree() {
            cx.request(NOTES, io::compare_worktree(name.clone(), self.record().anchors()), |features, cx, present| {
                features.review.send_to_worktree(cx, name, &present.unwrap_or_default());
            });
            return Ok(());
        }
        cx.request(
            NOTES,
            io::compare(Compared::Recorded(Vec::new()), self.record().anchors()),
            |features, cx, present| {
                // Notes that cannot be followed still have their quotes, and are sent as outdated.
                features.review.queue_notes(cx, &present.unwrap_or_default());
            },
        );
        Ok(())
    }

    /// Each item is mended with its own notes, which stay until its run has taken them.
    fn send_notes_on_items(&mut self, cx: &mut Context) {
        let mut by_run: BTreeMap<Timestamp, BTreeMap<usize, Vec<ReviewNote>>> = BTreeMap::new();
        for note in &self.record().notes {
            if let Some(NotedItem { run, number }) = note.place.item {
                by_run.entry(run).or_default().entry(number).or_default().push(note.clone());
            }
        }
        for (run, by_item) in by_run {
            let mend = |(&number, notes): (&usize, &Vec<ReviewNote>)| ItemOrder {
                number,
                remedy: Remedy::Mend(record::message(notes, None)),
            };
            let orders = RunOrders { run, orders: by_item.iter().map(mend).collect() };
            self.orders_on_their_way += 1;
            cx.then(|features, cx| {
                remedies::order(features, cx, orders, |features, cx, taken| {
                    features.review.on_orders_taken(cx, by_item.into_values().flatten(), taken);
                });
            });
        }
    }

    fn on_orders_taken(
        &mut self,
        cx: &mut Context,
        sent: impl Iterator<Item = ReviewNote>,
        taken: Result<(), Problem>,
    ) {
        self.orders_on_their_way -= 1;
        if let Err(problem) = taken {
            return say(cx, Level::Error, &format!("Your notes are kept, and were not sent: {problem}"));
        }
        for note in sent {
            // The user may have reworded it meanwhile.
            if self.records.entry(None).or_default().notes.contains(&note) {
                self.edit_record(cx, None, Edit::Note(ReviewNote { text: String::new(), ..note }));
            }
        }
    }

    /// The notes stay until pi has taken the message.
    fn queue_notes(&mut self, cx: &mut Context, present: &Comparison) {
        let mut notes = self.records.entry(None).or_default().notes.clone();
        notes.retain(|note| note.place.item.is_none());
        let ticket = cx.queue(OWNER, Job::FollowUp(record::message(&notes, Some(present)).into()));
        let review = LastReview { at: cx.now(), files: present.now.clone() };
        self.sending = Sending::Queued { ticket, review, notes };
    }

    /// The notes stay until the worktree's agent has taken the message.
    fn send_to_worktree(&mut self, cx: &mut Context, name: String, present: &Comparison) {
        let sent = self.records.entry(Some(name.clone())).or_default().notes.clone();
        let message = record::message(&sent, Some(present));
        cx.request(NOTES, io::tell_worktree(name.clone(), message), |features, cx, told| {
            features.review.sending = Sending::Nothing;
            if let Err(problem) = told {
                return say(cx, Level::Error, &format!("Your notes are kept, and were not sent: {problem}"));
            }
            say(cx, Level::Info, &format!("The agent in {name} has your notes."));
            let review = LastReview { at: cx.now(), files: None };
            features.review.edit_record(cx, Some(name), Edit::Reviewed { review, sent });
        });
    }

    pub fn take_notes(cx: &mut Context, message: String) {
        cx.queue(OWNER, Job::FollowUp(message.into()));
    }

    pub fn stage(cx: &mut Context, pick: Box<Pick>) {
        let what = pick.to_string();
        cx.request(OWNER, io::stage(pick), move |features, cx, staging| {
            match staging {
                Ok(Staging::Done) => say(cx, Level::Info, &format!("Staged {what}.")),
                Ok(Staging::AlreadyStaged) => say(cx, Level::Info, &format!("The index already has {what}.")),
                Ok(Staging::Conflict) => {
                    let advice = "Stage what came before it first, or use the range \"everything uncommitted\".";
                    say(
                        cx,
                        Level::Warning,
                        &format!(
                            "Nothing was staged, as the index has something else in the place of {what}. {advice}"
                        ),
                    );
                }
                Err(why) => say(cx, Level::Error, &format!("Nothing was staged. {why}")),
            }
            features.review.refresh();
        });
    }

    /// git itself commits, so the user's hooks and settings apply.
    pub fn commit(&mut self, cx: &mut Context, message: String) -> Result<(), ReviewError> {
        if self.commit.is_some() {
            return Err(ReviewError::Committing);
        }
        if message.trim().is_empty() {
            return Err(ReviewError::NoMessage);
        }
        let argv = commit_argv(&message);
        cx.spawn(OWNER, format!("git commit: {message}").into(), argv);
        self.commit = Some(Commit { message, output: Vec::new() });
        Ok(())
    }

    fn on_commit_ended(&mut self, cx: &mut Context, ending: &Ending) {
        let Some(Commit { message, output }) = self.commit.take() else { return };
        if *ending == Ending::Exit(0) {
            say(cx, Level::Info, &format!("Committed: {}", text::preview(&message, 72)));
            self.refused_message.clear();
        } else {
            let output = String::from_utf8_lossy(&output);
            say(cx, Level::Error, &format!("The commit failed: git {ending}.\n{}", output.trim_end()));
            self.refused_message = message;
        }
    }
}

impl Feature for Review {
    fn owner(&self) -> Option<Owner> {
        Some(OWNER)
    }

    fn on_job(&mut self, cx: &mut Context, job: Ticket, result: JobResult) {
        match std::mem::take(&mut self.sending) {
            Sending::Queued { ticket, review, notes } if ticket == job => {
                if result.is_ok() {
                    self.edit_record(cx, None, Edit::Reviewed { review, sent: notes });
                }
            }
            other => self.sending = other,
        }
        cx.report_sending("Your notes", result);
    }

    fn on_program(&mut self, cx: &mut Context, _ticket: Ticket, event: ProgramEvent) {
        match (event, &mut self.commit) {
            (ProgramEvent::Printed(bytes), Some(commit)) => {
                commit.output.extend(bytes);
                commit.output.drain(..commit.output.len().saturating_sub(KEPT_OUTPUT));
            }
            (ProgramEvent::Ended(ending), _) => self.on_commit_ended(cx, &ending),
            _ => {}
        }
    }

    fn on_opened(&mut self, cx: &mut Context, opening: &Opening) {
        if *opening == Opening::Anew {
            self.records = record::stored_in(cx.session());
            self.unstored.clear();
            self.refresh();
        }
        self.store_edits(cx);
    }

    fn on_loss(&mut self, cx: &mut Context, loss: Loss) {
        if loss == Loss::Conversation {
            self.sending = Sending::Nothing;
            cx.abandon(NOTES);
        }
    }
}
