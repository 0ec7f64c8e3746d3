//! The queue owns pi's next action. Whatever needs pi's attention is a job in it, and each job gets exactly one result,
//! which goes to its owner alone.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::fmt::{self, Display};
use std::sync::Arc;

use crate::pi::protocol::{Done, ModelChoice, Ticket, ToBridge};
use crate::pi::session::EntryId;

/// Who a job is for. The status line shows the text, as in "the rewind waits for the workflow".
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Owner(pub &'static str);

impl Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

#[derive(Debug, Clone)]
pub enum Job {
    /// Takes hold of the queue, and is done once pi is idle. The owner keeps the queue until it releases it.
    /// pi takes requests in order, so the result also proves that it has stored every entry that was appended before.
    Claim,
    /// The same, but pi must also be able to run a `!command`.
    ClaimShell,
    /// Is done once pi is idle, also between the jobs of an owner that holds the queue.
    AwaitIdle,
    /// Starts a turn. It is done once pi has taken the message.
    Send(Arc<str>),
    /// The same, but a text that reads as a call of a template or a skill is not expanded.
    SendLiteral(Arc<str>),
    /// Sends a message as the user would type it: also while another owner holds the queue, and while pi answers.
    FollowUp(Arc<str>),
    Move(EntryId, AfterMove),
    /// Runs a `!command`, and is done once that has ended.
    Shell(Arc<str>),
    /// Sets the parts of the choice that are given.
    Choose(ModelChoice),
}

/// What becomes of the checklist and the plan when the conversation moves in its tree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AfterMove {
    /// They stay as they are, and are stored on the new branch.
    CarryState,
    /// They become what they were on the new branch.
    RestoreState,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum JobError {
    /// Nothing was done.
    #[error("pi began something else first")]
    Busy,
    /// The text is pi's, or the bridge's.
    #[error("{0}")]
    Failed(String),
    /// Nobody knows whether the job was done.
    #[error(transparent)]
    Lost(Loss),
    #[error("it was called off")]
    Cancelled,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Loss {
    /// The bridge's connection closed, as it does on `/reload`. It usually comes back.
    #[error("the link to pi was lost")]
    Link,
    #[error("pi ended")]
    Pi,
    #[error("pi opened another conversation")]
    Conversation,
}

pub type JobResult = Result<(), JobError>;

#[derive(Debug)]
pub struct Finished {
    pub owner: Owner,
    pub ticket: Ticket,
    pub result: JobResult,
}

#[derive(Debug)]
struct Entry {
    owner: Owner,
    ticket: Ticket,
    job: Job,
}

impl Entry {
    fn is_claim(&self) -> bool {
        matches!(self.job, Job::Claim | Job::ClaimShell)
    }

    /// Such a job changes nothing in pi, so it can be asked for again or abandoned.
    fn only_waits(&self) -> bool {
        self.is_claim() || matches!(self.job, Job::AwaitIdle)
    }

    fn request(&self) -> ToBridge {
        let ticket = self.ticket;
        match self.job.clone() {
            Job::Claim | Job::AwaitIdle => ToBridge::AwaitIdle { ticket, shell: false },
            Job::ClaimShell => ToBridge::AwaitIdle { ticket, shell: true },
            Job::Send(text) => ToBridge::deliver(ticket, text, false),
            Job::SendLiteral(text) => ToBridge::deliver_literal(ticket, text),
            Job::FollowUp(text) => ToBridge::deliver(ticket, text, true),
            Job::Move(target, _) => ToBridge::Navigate { ticket, target },
            Job::Shell(command) => ToBridge::Shell { ticket, command },
            Job::Choose(ModelChoice { model, thinking }) => ToBridge::Choose { ticket, model, thinking },
        }
    }
}

#[derive(Debug, Default)]
pub struct Queue {
    waiting: VecDeque<Entry>,
    in_flight: Option<Entry>,
    holder: Option<Owner>,
    finished: VecDeque<Finished>,
}

impl Queue {
    pub fn push(&mut self, owner: Owner, ticket: Ticket, job: Job) {
        self.waiting.push_back(Entry { owner, ticket, job });
    }

    /// Lets other owners' jobs go ahead again. It does nothing if `owner` does not hold the queue.
    pub fn release(&mut self, owner: Owner) {
        self.holder.take_if(|holder| *holder == owner);
    }

    /// Calls off a job that pi has not begun. One that it has begun gets its real result.
    pub fn cancel(&mut self, ticket: Ticket) {
        let entry = match self.waiting.iter().position(|entry| entry.ticket == ticket) {
            Some(place) => self.waiting.remove(place),
            None => self.in_flight.take_if(|entry| entry.ticket == ticket && entry.only_waits()),
        };
        if let Some(entry) = entry {
            self.finish(entry, Err(JobError::Cancelled));
        }
    }

    /// The request for the bridge that starts the next job, if one may start now.
    pub fn start_next(&mut self) -> Option<ToBridge> {
        if self.in_flight.is_some() {
            return None;
        }
        let entry = self.waiting.remove(self.next_place()?)?;
        if entry.is_claim() {
            self.holder = Some(entry.owner);
        }
        Some(self.in_flight.insert(entry).request())
    }

    /// Jobs go in order, but the holder's pass those that wait for it. A follow-up passes the holder and nobody
    /// else. A plain wait changes nothing, and passes everybody.
    fn next_place(&self) -> Option<usize> {
        if let Some(place) = self.waiting.iter().position(|entry| matches!(entry.job, Job::AwaitIdle)) {
            return Some(place);
        }
        let first = self.waiting.front()?;
        match self.holder {
            Some(holder) if !matches!(first.job, Job::FollowUp(_)) => {
                self.waiting.iter().position(|entry| entry.owner == holder)
            }
            _ => Some(0),
        }
    }

    /// The bridge's answer. One to a job that has its result already is dropped.
    pub fn on_done(&mut self, ticket: Ticket, done: Done) {
        let Some(entry) = self.in_flight.take_if(|entry| entry.ticket == ticket) else { return };
        let result = match done {
            Done::Ok => Ok(()),
            Done::Busy => Err(JobError::Busy),
            Done::Failed(why) => Err(JobError::Failed(why.to_string())),
        };
        self.finish(entry, result);
    }

    /// What has not begun waits for a lost link to come back. It does not outlast pi or its conversation.
    pub fn on_loss(&mut self, loss: Loss) {
        if let Some(entry) = self.in_flight.take() {
            if entry.only_waits() {
                self.waiting.push_front(entry);
            } else {
                self.finish(entry, Err(JobError::Lost(loss)));
            }
        }
        if loss != Loss::Link {
            self.holder = None;
            for entry in std::mem::take(&mut self.waiting) {
                self.finish(entry, Err(JobError::Lost(loss)));
            }
        }
    }

    fn finish(&mut self, entry: Entry, result: JobResult) {
        self.finished.push_back(Finished { owner: entry.owner, ticket: entry.ticket, result });
    }

    pub fn take_finished(&mut self) -> Option<Finished> {
        self.finished.pop_front()
    }

    /// If a move in the tree is in flight, this is what it wants done with the features' state.
    pub fn move_in_flight(&self) -> Option<AfterMove> {
        match self.in_flight.as_ref()?.job {
            Job::Move(_, after) => Some(after),
            _ => None,
        }
    }

    /// The owner of the `!command` that is in flight, if one is.
    pub fn shell_owner(&self) -> Option<Owner> {
        self.in_flight.as_ref().filter(|entry| matches!(entry.job, Job::Shell(_))).map(|entry| entry.owner)
    }

    pub fn holder(&self) -> Option<Owner> {
        self.holder
    }

    pub fn is_empty(&self) -> bool {
        self.holder.is_none() && self.in_flight.is_none() && self.waiting.is_empty()
    }

    /// The first owner that waits for another, and that other.
    pub fn who_waits(&self) -> Option<(Owner, Owner)> {
        let holder = self.holder?;
        let waiter = self.waiting.iter().find(|entry| entry.owner != holder)?;
        Some((waiter.owner, holder))
    }
}
