//! What a run asks about the project's files: for `onlyIfChanges`, for `stopWhenUnchanged`, and for its summary.

use std::error::Error;

use super::{Doing, Runner};
use crate::diff::{CheckpointId, Look, Scan};
use crate::features::Context;
use crate::features::run::{SkipReason, Status};
use crate::features::workflow::{Action, Phase};
use crate::git::WorkTree;
use crate::pi::protocol::Ticket;

const CANNOT_TELL: &str = "cannot tell what changed, so the loop goes on";

#[derive(Debug)]
pub enum FileQuery {
    /// The answer is [`FilesSeen::Look`].
    Look { since: Option<CheckpointId>, scan: Scan },
    /// The answer is [`FilesSeen::WorkTree`].
    Uncommitted,
}

pub enum FilesSeen {
    Look(Look),
    WorkTree(WorkTree),
    Failed(Box<dyn Error>),
}

#[derive(Clone, Copy)]
pub(super) enum LookFor {
    RunStart,
    RoundStart(u8),
    RoundEnd,
    Summary,
}

impl Runner {
    pub fn take_file_query(&mut self) -> Option<(Ticket, FileQuery)> {
        self.file_query.take()
    }

    /// Gives a run that was stored without its first checkpoint the one that its first step began with.
    pub fn assume_first_checkpoint(&mut self, checkpoint: CheckpointId) {
        self.run.notes.files_at_start = Some(checkpoint);
        self.has_looked = true;
    }

    /// The present round, if `stopWhenUnchanged` needs its first files and they have not been noted.
    pub(super) fn round_without_start(&self) -> Option<u8> {
        let Phase::Round(round) = self.run.current_step()?.phase else { return None };
        let steps = &self.run.program.steps;
        let is_compared = steps.iter().any(|step| step.action == Action::Compare && step.phase == Phase::Round(round));
        let is_noted = self.run.notes.round_began.as_ref().is_some_and(|(noted, _)| *noted == round);
        (is_compared && !is_noted).then_some(round)
    }

    /// Returns false if there is nothing to look for.
    pub(super) fn look_for(&mut self, cx: &mut Context, purpose: LookFor) -> bool {
        let notes = &self.run.notes;
        let (since, scan) = match purpose {
            LookFor::RunStart => (None, Scan::Fresh),
            LookFor::RoundStart(_) => (None, Scan::Shared),
            LookFor::RoundEnd => (notes.round_began.clone().and_then(|(_, files)| files), Scan::Shared),
            LookFor::Summary if notes.files_at_start.is_none() => return false,
            LookFor::Summary => (notes.files_at_start.clone(), Scan::Shared),
        };
        let ticket = cx.ticket();
        self.file_query = Some((ticket, FileQuery::Look { since, scan }));
        self.doing = Doing::Looking(ticket, purpose);
        true
    }

    pub(super) fn check_changes(&mut self, cx: &mut Context) {
        let ticket = cx.ticket();
        self.file_query = Some((ticket, FileQuery::Uncommitted));
        self.doing = Doing::CheckingChanges(ticket);
    }

    pub fn on_files(&mut self, cx: &mut Context, ticket: Ticket, seen: FilesSeen) {
        match self.doing {
            Doing::Looking(awaited, purpose) if awaited == ticket => self.on_look(cx, purpose, seen),
            Doing::CheckingChanges(awaited) if awaited == ticket => match seen {
                FilesSeen::WorkTree(WorkTree::Clean) => self.finish_step(cx, Status::Skipped(SkipReason::NoChanges)),
                FilesSeen::WorkTree(WorkTree::NotGit) => self.finish_step(cx, Status::Skipped(SkipReason::OutsideGit)),
                FilesSeen::Failed(why) => self.finish_step(cx, Status::Failed(why.to_string())),
                _ => self.choose_model(cx),
            },
            _ => {}
        }
    }

    fn on_look(&mut self, cx: &mut Context, purpose: LookFor, seen: FilesSeen) {
        self.doing = Doing::Nothing;
        let (files, changed) = match &seen {
            FilesSeen::Look(look) => (Some(look.files.clone()), look.changed.clone()),
            _ => (None, None),
        };
        match purpose {
            LookFor::RunStart => {
                self.has_looked = true;
                self.run.notes.files_at_start = files;
            }
            LookFor::RoundStart(round) => self.run.notes.round_began = Some((round, files)),
            LookFor::RoundEnd => {
                self.run.begin(cx.now(), None);
                self.run.notes.round_began = None;
                match (changed, seen) {
                    (Some(changed), _) if changed.is_empty() => self.run.leave_loop(&SkipReason::RoundChangedNothing),
                    (Some(_), _) => {}
                    (None, FilesSeen::Failed(why)) => self.warn(format!("{CANNOT_TELL}. {why}").trim_end_matches('.')),
                    (None, _) => self.warn(&format!("{CANNOT_TELL}: the files from the round's start were not kept")),
                }
                self.finish_step(cx, Status::Done);
            }
            LookFor::Summary => {
                self.run.changed = changed;
                self.announce(cx);
            }
        }
    }
}
