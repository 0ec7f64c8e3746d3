//! The view for pi's print, JSON and RPC modes. pi keeps the standard streams, and only our notices are added.

use std::io;
use std::os::fd::AsFd;

use pi_suite::agent::{Agent, View, ViewEvent};
use pi_suite::engine::Show;
use pi_suite::os::outlet::{EXIT_PATIENCE, Outlet};
use pi_suite::os::process::Ending;

/// Notices are left out while the reader of stderr is this many bytes behind.
const MAX_BACKLOG: usize = 1 << 20;

struct Notices {
    stderr: Outlet,
}

impl View for Notices {
    fn handle(&mut self, _agent: &mut Agent, event: ViewEvent) {
        if let ViewEvent::Show(Show::Notice(_, text)) = event
            && self.stderr.backlog() < MAX_BACKLOG
        {
            let _ = self.stderr.write(format!("{text}\n").as_bytes());
        }
    }
}

pub fn run(mut agent: Agent) -> io::Result<Ending> {
    let mut notices = Notices { stderr: Outlet::new(io::stderr().as_fd(), None)? };
    let ending = agent.run(&mut notices)?;
    // pi cannot know that one of our commands failed.
    let has_hidden_failure = ending == Ending::Exit(0) && agent.engine().is_troubled();
    drop(agent);
    notices.stderr.drain(EXIT_PATIENCE);
    Ok(if has_hidden_failure { Ending::Exit(1) } else { ending })
}
