//! Keeps the features in step with pi's conversation: as it opens, moves in its tree, and is left.

use super::Engine;
use crate::engine::queue::{AfterMove, Loss};
use crate::features::run::{PauseReason, journal};
use crate::features::{Link, Opening, Ownership};
use crate::pi::owner::OtherOwner;
use crate::pi::protocol::{Position, SessionInfo};
use crate::pi::replaced_extensions;
use crate::pi::session::{Entry, Kind, Session};

/// pi writes nothing for a move in the tree, so without an entry after it a restart would undo it.
const MOVE_ENTRY: &str = "pi-suite-move";

/// How the features' state stands to the conversation.
#[derive(Default)]
pub(super) struct Restoration {
    /// The state has been taken from this conversation, and is at least as new as what it stores.
    is_restored: bool,
    /// The conversation that pi had open when it ended, until another pi opens one.
    abandoned: Option<Abandoned>,
}

struct Abandoned {
    conversation: String,
    was_answered: bool,
}

impl Engine {
    pub(super) fn on_loss(&mut self, loss: Loss) {
        self.shared.link = match std::mem::take(&mut self.shared.link) {
            Link::Open(info) => Link::Lost(info),
            other => other,
        };
        self.held_replies.clear();
        self.exit_question = None;
        self.shared.queue.on_loss(loss);
        for feature in self.features.all_mut() {
            feature.on_loss(&mut self.shared.context(), loss);
        }
    }

    pub(super) fn on_pi_ended(&mut self) {
        self.on_loss(Loss::Link);
        self.on_loss(Loss::Pi);
        self.turn_is_running = false;
        // A restart goes to the last entry, so after a move that was never stored our state is another branch's.
        let Position { leaf, last } = self.session().position();
        self.restoration.is_restored &= leaf == last;
        let was_answered = self.session().entries().iter().any(|entry| matches!(entry.kind, Kind::Assistant(_)));
        self.restoration.abandoned = Some(Abandoned { conversation: self.shared.conversation.clone(), was_answered });
    }

    pub(super) fn on_conversation(&mut self, id: String) {
        if id == self.shared.conversation {
            return;
        }
        self.on_loss(Loss::Conversation);
        self.shared.conversation = id;
        self.shared.session = Session::default();
        self.shared.ownership = Ownership::Ours;
        self.restoration.is_restored = false;
    }

    /// `other` is `None` once the conversation is ours.
    pub(super) fn on_ownership(&mut self, other: Option<OtherOwner>) {
        let has_written =
            matches!(self.shared.ownership, Ownership::Others { has_written: true, .. } | Ownership::Outdated);
        self.shared.ownership = match other {
            Some(owner) => Ownership::Others { owner, has_written },
            None if has_written => Ownership::Outdated,
            None => Ownership::Ours,
        };
        if self.shared.is_linked() {
            self.features.runs.adopt(&mut self.shared.context());
            self.features.conductor.look_for_run(&mut self.shared.context());
        }
    }

    pub(super) fn on_entries(&mut self, entries: Vec<Entry>) {
        if self.restoration.is_restored {
            self.note_other_owners_work(entries.iter().any(is_of_a_run));
        }
        let usage_before = self.session().usage();
        for entry in entries {
            for feature in self.features.all_mut() {
                feature.on_entry(&mut self.shared.context(), &entry);
            }
            self.shared.session.push(entry);
        }
        let used = self.session().usage().since(usage_before);
        self.features.runs.count_usage(&self.shared.context(), used);
    }

    /// Only the owner stores a run, and our pi does not read what another has appended.
    fn note_other_owners_work(&mut self, has_stored_a_run: bool) {
        if let Ownership::Others { has_written, .. } = &mut self.shared.ownership {
            *has_written |= has_stored_a_run;
        }
    }

    pub(super) fn on_session(&mut self, info: SessionInfo) {
        self.shared.session.locate(&info.position);
        self.note_other_owners_work(self.session().after(info.position.last.as_ref()).iter().any(is_of_a_run));
        if self.is_interactive() && !info.replaced_extensions.is_empty() {
            let topics = info.replaced_extensions.iter().map(ToString::to_string).collect();
            self.shared.context().warn_once(topics, replaced_extensions::notice(&info.replaced_extensions));
        }
        self.turn_is_running &= !info.idle;
        self.shared.link = Link::Open(info);
        self.pi_signal = None;

        let opening = self.opening();
        self.restoration.is_restored = true;
        if opening == Opening::Anew {
            self.restore_state();
        } else {
            // The last entries may have been lost with the link.
            self.carry_state();
        }
        for feature in self.features.all_mut() {
            feature.on_opened(&mut self.shared.context(), &opening);
        }
    }

    fn opening(&mut self) -> Opening {
        let is_empty = !self.session().entries().iter().any(|entry| entry.kind.is_message());
        match self.restoration.abandoned.take() {
            // pi cannot reopen a conversation that it never wrote, and starts an empty one instead.
            Some(earlier) if earlier.conversation != self.shared.conversation && is_empty => {
                if earlier.was_answered {
                    Opening::Again
                } else {
                    Opening::InPlaceOf(earlier.conversation)
                }
            }
            _ if self.restoration.is_restored => Opening::Again,
            _ => Opening::Anew,
        }
    }

    pub(super) fn on_moved(&mut self, position: &Position) {
        self.shared.session.locate(position);
        // With no link, it is a move of ours that the bridge has finished before it comes back.
        if !self.shared.is_linked() {
            return;
        }
        match self.shared.queue.move_in_flight() {
            Some(AfterMove::CarryState) => {
                self.carry_state();
                self.shared.context().store(MOVE_ENTRY, &serde_json::json!({ "v": 1 }));
            }
            Some(AfterMove::RestoreState) => self.restore_state(),
            None => {
                self.features.runs.interrupt(&mut self.shared.context(), PauseReason::Moved);
                self.restore_state();
            }
        }
    }

    fn restore_state(&mut self) {
        for feature in self.features.all_mut() {
            feature.restore_state(&mut self.shared.context());
        }
    }

    fn carry_state(&mut self) {
        for feature in self.features.all_mut() {
            feature.carry_state(&mut self.shared.context());
        }
    }
}

fn is_of_a_run(entry: &Entry) -> bool {
    entry.custom(journal::ENTRY).is_some()
}
