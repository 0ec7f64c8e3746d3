//! The programs that features run. Each starts once the checkpoint before it is safe, and reports to its owner alone.

use super::{Effect, Engine};
use crate::engine::queue::Owner;
use crate::features::ProgramEvent;
use crate::features::timeline::SpanOutcome;
use crate::os::process::Ending;
use crate::pi::protocol::Ticket;

pub(super) struct RunningProgram {
    owner: Owner,
    stage: Stage,
}

enum Stage {
    /// It waits for its checkpoint, with these arguments.
    Waiting(Vec<String>),
    Running,
    BeingEnded,
}

impl Engine {
    pub(super) fn prepare_program(&mut self, owner: Owner, ticket: Ticket, line: &str, argv: Vec<String>) {
        self.programs.insert(ticket, RunningProgram { owner, stage: Stage::Waiting(argv) });
        let origin = self.origin_of_command(owner);
        self.features.timeline.begin_program(&mut self.shared.context(), ticket, line, origin);
    }

    pub(super) fn start_program(&mut self, ticket: Ticket) {
        let Some(program) = self.programs.get_mut(&ticket) else { return };
        if let Stage::Waiting(argv) = std::mem::replace(&mut program.stage, Stage::Running) {
            self.effects.push(Effect::Spawn(ticket, argv));
            let owner = program.owner;
            self.tell_owner(owner, ticket, ProgramEvent::Started);
        }
    }

    pub(super) fn kill_program(&mut self, ticket: Ticket) {
        let Some(program) = self.programs.get_mut(&ticket) else { return };
        match std::mem::replace(&mut program.stage, Stage::BeingEnded) {
            Stage::Waiting(_) => self.on_exited(ticket, Ending::NotStarted("it was stopped first".to_owned())),
            Stage::Running => self.effects.push(Effect::Kill(ticket)),
            Stage::BeingEnded => {}
        }
    }

    /// Under RPC, the output of a `!command` comes this way too, with the ticket of its job.
    pub(super) fn on_output(&mut self, ticket: Ticket, bytes: Vec<u8>) {
        if let Some(owner) = self.programs.get(&ticket).map(|program| program.owner).or(self.shared.queue.shell_owner())
        {
            self.tell_owner(owner, ticket, ProgramEvent::Printed(bytes));
        }
    }

    pub(super) fn on_exited(&mut self, ticket: Ticket, ending: Ending) {
        let Some(program) = self.programs.remove(&ticket) else { return };
        let outcome = match program.stage {
            Stage::BeingEnded => SpanOutcome::Interrupted,
            _ if ending.is_success() => SpanOutcome::Done,
            _ => SpanOutcome::Failed,
        };
        self.features.timeline.end_span(&mut self.shared.context(), ticket, outcome);
        self.tell_owner(program.owner, ticket, ProgramEvent::Ended(ending));
    }

    fn tell_owner(&mut self, owner: Owner, ticket: Ticket, event: ProgramEvent) {
        if let Some(feature) = self.features.owned_by(owner) {
            feature.on_program(&mut self.shared.context(), ticket, event);
        }
    }
}
