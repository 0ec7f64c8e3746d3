//! What a run asks about the project's files: for `onlyIfChanges`, for `stopWhenUnchanged`, and for its summary.

use super::{Doing, OWNER, Runner};
use crate::checkpoint::NoCheckpoint;
use crate::diff::{Look, Scan};
use crate::features::run::{SkipReason, Status, io};
use crate::features::workflow::{Action, Phase};
use crate::features::{Context, Problem};
use crate::git::WorkTree;

const CANNOT_TELL: &str = "cannot tell what changed, so the loop goes on";

#[derive(Clone, Copy)]
pub(super) enum LookFor {
    RunStart,
    RoundStart(u8),
    RoundEnd,
    Summary,
}

impl Runner {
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
        cx.abandon(OWNER);
        cx.request(OWNER, io::look(since, scan), |features, cx, seen| {
            if let Some(runner) = features.runs.runner() {
                runner.on_look(cx, seen);
            }
        });
        self.doing = Doing::Looking(purpose);
        true
    }

    pub(super) fn check_changes(&mut self, cx: &mut Context) {
        cx.abandon(OWNER);
        cx.request(OWNER, io::check_work_tree(), |features, cx, seen| {
            if let Some(runner) = features.runs.runner() {
                runner.on_changes_checked(cx, seen);
            }
        });
        self.doing = Doing::CheckingChanges;
    }

    fn on_changes_checked(&mut self, cx: &mut Context, seen: Result<WorkTree, Problem>) {
        if !matches!(self.doing, Doing::CheckingChanges) {
            return;
        }
        match seen {
            Ok(WorkTree::Changed) => self.choose_model(cx),
            Ok(WorkTree::Clean) => self.finish_step(cx, Status::Skipped(SkipReason::NoChanges)),
            Ok(WorkTree::NotGit) => self.finish_step(cx, Status::Skipped(SkipReason::OutsideGit)),
            Err(why) => self.finish_step(cx, Status::Failed(why.to_string())),
        }
    }

    fn on_look(&mut self, cx: &mut Context, seen: Result<Look, NoCheckpoint>) {
        let Doing::Looking(purpose) = self.doing else { return };
        self.doing = Doing::Nothing;
        let (files, changed) = match &seen {
            Ok(look) => (Some(look.files.clone()), look.changed.clone()),
            Err(_) => (None, None),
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
                    (None, Err(why)) => self.warn(format!("{CANNOT_TELL}. {why}").trim_end_matches('.')),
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
