//! Carries out the engine's effects. Whatever can take time goes to a thread, and comes back as an event.

use std::sync::Arc;
use std::thread;

use super::{Agent, Pending, programs};
use crate::engine::{Effect, Event};
use crate::features::work::{Courier, Workplace};
use crate::os::descendants;
use crate::os::process::{self, Ending};
use crate::pi::protocol::{ProcessMark, Ticket, ToBridge};

impl Agent {
    pub(super) fn perform(&mut self, effect: Effect) {
        self.log.effect(&effect);
        match effect {
            Effect::Bridge(message) => self.route_to_pi(message),
            Effect::Show(show) => self.pending.push_back(Pending::Show(show)),
            Effect::Work(ticket, errand) => {
                let sender = self.inbox.sender();
                let place = self.workplace();
                self.lanes.queue(errand, place, move |finished| sender.event(Event::Finished(ticket, finished)));
            }
            Effect::Spawn(ticket, argv) => self.start_program(ticket, &argv),
            Effect::KillMarked(marks) => {
                thread::spawn(move || descendants::kill_marked(ProcessMark::VARIABLE, &marks));
            }
            Effect::Kill(ticket) => {
                if let Some(program) = self.programs.get(&ticket) {
                    program.end();
                }
            }
        }
    }

    fn route_to_pi(&mut self, message: ToBridge) {
        if matches!(message, ToBridge::Deliver { typeable: true, .. }) && self.engine.is_interactive() {
            self.pending.push_back(Pending::OfferTyping(message));
            return;
        }
        let went_over_rpc = self.rpc.as_ref().is_some_and(|rpc| rpc.send_if_shell(&message));
        if !went_over_rpc {
            self.send_to_bridge(message, false);
        }
    }

    fn start_program(&mut self, ticket: Ticket, argv: &[String]) {
        let launcher = self.sandbox.as_ref().map(|sandbox| sandbox.for_commands.launcher()).unwrap_or_default();
        let command = process::behind(&launcher, self.environment().command(&argv[0]).args(&argv[1..]));
        match programs::start(ticket, &command, self.secrets(), self.inbox.sender()) {
            Ok(program) => {
                self.programs.insert(ticket, program);
            }
            Err(error) => {
                let sender = self.inbox.sender();
                thread::spawn(move || sender.event(Event::Exited(ticket, Ending::NotStarted(error.to_string()))));
            }
        }
    }

    fn workplace(&self) -> Workplace {
        let environment = self.environment();
        let info = self.engine.info();
        let sender = self.inbox.sender();
        Workplace {
            paths: self.setup.paths.clone(),
            settings: self.settings.clone(),
            pi: self.setup.pi.clone(),
            agent_dir: info.map(|info| info.agent_dir.clone()),
            session_file: info.and_then(|info| info.file.as_ref()).map(|file| environment.folder.join(file)),
            scratch: self.link.folder().to_owned(),
            activity_log: self.activity_log.clone(),
            is_listed: self.is_listed(),
            pi_args: self.setup.args.clone(),
            agent_name: self.name(),
            list_paths: self.list_paths().clone(),
            courier: Courier(Arc::new(move |news| sender.event(Event::News(news)))),
            environment,
        }
    }
}
