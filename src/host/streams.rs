//! pi in print, JSON or RPC mode: it keeps the standard streams, and the engine runs beside it with no panels.

use std::io;

use nix::libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::process::{Attach, Ending, Report};
use super::{Host, News};
use crate::engine::Show;
use crate::pi::args::Args;

/// Returns when pi has ended. `notice` gets what pi-suite's own commands have to say.
pub fn run(host: &mut Host, args: &Args, mut notice: impl FnMut(&str)) -> io::Result<Ending> {
    let signals = host.watch_signals(&[SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    host.start_pi(&host.pi_command(args)?, Attach::Shared)?;
    loop {
        for news in host.wait()? {
            match news {
                // pi cannot know that one of our commands failed.
                News::Pi(Report::Ended(Ending::Exit(0))) if host.engine().is_troubled() => return Ok(Ending::Exit(1)),
                News::Pi(Report::Ended(ending)) => return Ok(ending),
                News::Show(Show::Notice(_, text)) => notice(&text),
                _ => {}
            }
        }
        for signal in signals.take() {
            host.pi().into_iter().for_each(|pi| pi.signal(signal));
        }
    }
}
