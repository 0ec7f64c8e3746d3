//! What `pi-suite run` writes, as text or as JSON lines. A reader that is slow or gone never holds up the run.

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::time::Duration;

use pi_suite::engine::Show;
use pi_suite::features::StepUpdate;
use pi_suite::features::report::Report;
use pi_suite::os::outlet::{EXIT_PATIENCE, Outlet};
use pi_suite::pi::protocol::Level;
use pi_suite::text;
use serde_json::{Value, json};

/// A longer line of a command's output is passed on in pieces.
const MAX_LINE: usize = 64 << 10;
/// What commands and pi print is left out while its reader is this many bytes behind.
const MAX_OUTPUT_BACKLOG: usize = 4 << 20;
/// Steps and notices are left out too from here on. The result never is.
const MAX_PROGRESS_BACKLOG: usize = 8 << 20;

pub struct Printer {
    json: bool,
    stdout: Outlet,
    /// This is `None` when both streams have one reader, who must get all lines in their order.
    stderr: Option<Outlet>,
    /// This holds a command's output since its last line break.
    unfinished_line: Vec<u8>,
    /// This counts the lines that were left out since the reader was last told of any.
    lines_left_out: usize,
}

impl Printer {
    pub fn new(json: bool) -> io::Result<Self> {
        let stdout = Outlet::new(io::stdout().as_fd(), None)?;
        let stderr = Outlet::new(io::stderr().as_fd(), None)?;
        let stderr = if stderr.has_same_reader(&stdout) { None } else { Some(stderr) };
        Ok(Self { json, stdout, stderr, unfinished_line: Vec::new(), lines_left_out: 0 })
    }

    pub fn warn_of(&mut self, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            self.show(Show::Notice(Level::Warning, warning));
        }
    }

    pub fn show(&mut self, show: Show) {
        match show {
            Show::Notice(level, text) => self.progress(&text, &notice_event(level, &text)),
            Show::Output(bytes) => self.command_output(&bytes),
            Show::Wait { index, wait, reason, line } => {
                let event = json!({"event": "wait", "index": index, "seconds": wait.as_secs_f64(), "reason": reason});
                self.progress(&line, &event);
            }
            Show::Step(step) => {
                self.pass_output_on(self.unfinished_line.len());
                self.step(&step);
            }
            _ => {}
        }
    }

    pub fn pi_stderr(&mut self, bytes: &[u8]) {
        if self.stderr().backlog() < MAX_OUTPUT_BACKLOG {
            let _ = self.stderr().write(bytes);
        } else {
            self.lines_left_out += bytes.split_inclusive(|&byte| byte == b'\n').count();
        }
    }

    pub fn end(&mut self, report: &Report) {
        self.tell_of_lines_left_out();
        if self.json || report.answer.is_some() {
            self.result(report.answer.as_deref().unwrap_or_default(), &report.end_event());
        }
    }

    /// Waits for as long as it takes to deliver the result. Progress alone is not worth that.
    pub fn wait_for_readers(&self) {
        self.stdout.drain(Duration::MAX);
        self.wait_briefly_for_readers();
    }

    pub fn wait_briefly_for_readers(&self) {
        self.stdout.drain(EXIT_PATIENCE);
        if let Some(stderr) = &self.stderr {
            stderr.drain(EXIT_PATIENCE);
        }
    }

    fn stderr(&self) -> &Outlet {
        self.stderr.as_ref().unwrap_or(&self.stdout)
    }

    fn progress_outlet(&self) -> &Outlet {
        if self.json { &self.stdout } else { self.stderr() }
    }

    fn command_output(&mut self, bytes: &[u8]) {
        self.unfinished_line.extend_from_slice(bytes);
        if let Some(last_break) = self.unfinished_line.iter().rposition(|&byte| byte == b'\n') {
            self.pass_output_on(last_break + 1);
        }
        if self.unfinished_line.len() > MAX_LINE {
            self.pass_output_on(self.unfinished_line.len());
        }
    }

    fn pass_output_on(&mut self, length: usize) {
        let bytes: Vec<u8> = self.unfinished_line.drain(..length).collect();
        for line in String::from_utf8_lossy(&bytes).lines() {
            if self.progress_outlet().backlog() < MAX_OUTPUT_BACKLOG {
                self.progress(&format!("    {line}"), &json!({"event": "output", "text": line}));
            } else {
                self.lines_left_out += 1;
            }
        }
    }

    fn step(&mut self, step: &StepUpdate) {
        let event = json!({
            "event": "step",
            "index": step.index,
            "phase": step.phase,
            "step": step.label,
            "status": step.status,
            "reason": step.reason,
            "seconds": step.took.map(|took| took.as_secs_f64()),
        });
        self.progress(&step.line, &event);
    }

    fn progress(&mut self, text: &str, event: &Value) {
        if self.progress_outlet().backlog() < MAX_PROGRESS_BACKLOG {
            self.tell_of_lines_left_out();
            self.write_progress(text, event);
        } else {
            self.lines_left_out += 1;
        }
    }

    fn tell_of_lines_left_out(&mut self) {
        if self.lines_left_out > 0 {
            let text = format!("Left out {}, as the reader fell behind.", text::count(self.lines_left_out, "line"));
            self.write_progress(&text, &notice_event(Level::Warning, &text));
            self.lines_left_out = 0;
        }
    }

    fn write_progress(&self, text: &str, event: &Value) {
        write_line(self.progress_outlet(), if self.json { event.to_string() } else { text::inert(text) });
    }

    pub fn result(&self, text: &str, event: &Value) {
        let line = if self.json {
            event.to_string()
        } else if io::stdout().is_terminal() {
            text::inert(text)
        } else {
            text.to_owned()
        };
        write_line(&self.stdout, line);
    }
}

fn notice_event(level: Level, text: &str) -> Value {
    json!({"event": "notice", "level": level, "text": text})
}

/// A reader that has gone away must not end the run, so a failure is ignored.
fn write_line(outlet: &Outlet, mut line: String) {
    line.push('\n');
    let _ = outlet.write(line.as_bytes());
}
