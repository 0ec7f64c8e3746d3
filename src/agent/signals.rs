//! What each signal does, however pi runs.

use nix::libc::{SIGHUP, SIGINT};

use super::{Agent, PiMode, PiState, View};
use crate::engine::Event;
use crate::features::RunControl;

impl Agent {
    /// The first signal that asked pi-suite to end, if one has.
    pub fn ending_signal(&self) -> Option<i32> {
        self.first_ending_signal
    }

    pub(super) fn handle_signals(&mut self, view: &mut dyn View) {
        for signal in self.signals.take() {
            // A run outlives its terminal. A SIGHUP that has any other cause asks for the end.
            let is_terminal_lost = signal == SIGHUP && self.signals.has_lost_terminal();
            let is_headless_run = matches!(self.setup.mode, PiMode::Rpc) && self.engine.underway().holds_exit();
            if !(is_terminal_lost && is_headless_run) {
                self.on_ending_signal(signal, view);
            }
        }
    }

    pub(super) fn on_ending_signal(&mut self, signal: i32, view: &mut dyn View) {
        let is_first = self.first_ending_signal.is_none();
        self.first_ending_signal.get_or_insert(signal);
        let is_quitting = !matches!(self.state, PiState::Running | PiState::Finishing(_));
        match (&self.setup.mode, &self.pi) {
            // pi reacts as it would with no pi-suite around it.
            (PiMode::SharedStreams, Some(pi)) => pi.signal(signal),
            // This holds also when pi has died, and a step's command is still running.
            (PiMode::Rpc, _) if is_first && !is_quitting && self.engine.underway().holds_exit() => {
                // A machine that shuts down has not decided against the run, so that run can be resumed.
                self.tell(Event::Run(if signal == SIGINT { RunControl::StopNow } else { RunControl::PauseNow }));
                self.update_view(view);
            }
            _ => self.quit(signal),
        }
    }
}
