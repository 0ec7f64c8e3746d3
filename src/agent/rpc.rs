//! pi in RPC mode, for a run with no terminal. The bridge does the work; this only keeps pi's streams from blocking it.

use std::io::{self, BufRead, BufReader, PipeWriter, Write};
use std::process::Command;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use serde::Deserialize;
use serde_json::{Value, json};

use super::inbox::{LoopMessage, LoopSender};
use crate::engine::Event;
use crate::os::process::{self, Attach, Cleanup, Process, Report, Streams};
use crate::pi::protocol::{Done, Failure, FromBridge, Ticket, ToBridge};

const DIALOGS: &[&str] = &["select", "confirm", "input", "editor"];

/// What the thread that writes to pi's stdin is to do.
enum RpcInput {
    Line(Value),
    Close,
}

pub struct Rpc {
    input: Sender<RpcInput>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum RpcLine {
    ExtensionUiRequest { id: String, method: String, title: Option<String> },
    Response { id: String, error: Option<String>, data: Option<Printed> },
}

#[derive(Deserialize)]
struct Printed {
    output: String,
}

impl Rpc {
    /// `command` starts pi in RPC mode. Its stderr goes through the loop too, because pi would stop on a full pipe.
    pub fn start(command: &Command, cleanup: Cleanup, sender: LoopSender) -> io::Result<(Process, Self)> {
        let (their_stdin, stdin) = io::pipe()?;
        let (stdout, their_stdout) = io::pipe()?;
        let (stderr, their_stderr) = io::pipe()?;
        let streams = Streams { stdin: their_stdin.into(), stdout: their_stdout.into(), stderr: their_stderr.into() };
        let (pi, reports) = process::spawn(command, Attach::Pipes(streams), cleanup)?;

        let (input, queued_input) = mpsc::channel();
        thread::spawn(move || write_input(&queued_input, stdin));
        thread::spawn({
            let input = input.clone();
            let sender = sender.clone();
            move || read_output(BufReader::new(stdout), &input, &sender)
        });
        thread::spawn(move || {
            let ending = reports.relay(stderr, |bytes| sender.send(LoopMessage::PiStderr(bytes.to_vec())));
            sender.send(LoopMessage::PiReport(Report::Ended(ending)));
        });
        Ok((pi, Self { input }))
    }

    /// With no editor, the bridge cannot run a `!command`, but RPC can. Returns whether `message` was about one.
    pub fn send_if_shell(&self, message: &ToBridge) -> bool {
        let line = match message {
            ToBridge::Shell { ticket, command } => {
                json!({"type": "bash", "id": ticket.0.to_string(), "command": command})
            }
            ToBridge::AbortShell => json!({"type": "abort_bash"}),
            _ => return false,
        };
        let _ = self.input.send(RpcInput::Line(line));
        true
    }

    /// pi exits when its input ends.
    pub fn close(&self) {
        let _ = self.input.send(RpcInput::Close);
    }
}

fn write_input(queued: &Receiver<RpcInput>, mut stdin: PipeWriter) -> io::Result<()> {
    while let Ok(RpcInput::Line(line)) = queued.recv() {
        writeln!(stdin, "{line}")?;
    }
    Ok(())
}

fn read_output(stdout: impl BufRead, input: &Sender<RpcInput>, sender: &LoopSender) {
    for line in stdout.split(b'\n').map_while(Result::ok) {
        // Each update of a streaming answer repeats all of it, and is not worth parsing.
        if line.starts_with(br#"{"type":"message_update""#) {
            continue;
        }
        match serde_json::from_slice(&line) {
            Ok(RpcLine::ExtensionUiRequest { id, method, title }) if DIALOGS.contains(&method.as_str()) => {
                let _ =
                    input.send(RpcInput::Line(json!({"type": "extension_ui_response", "id": id, "cancelled": true})));
                let title = title.unwrap_or_default();
                let notice = format!("An extension's question was declined, as nobody is here: {title}");
                sender.event(Event::Trouble(notice));
            }
            Ok(RpcLine::Response { id, error, data }) => {
                let Ok(ticket) = id.parse().map(Ticket) else { continue };
                if let Some(printed) = data {
                    sender.event(Event::Output(ticket, printed.output.into_bytes()));
                }
                let result = error.map(Failure::Error).map_or(Done::Ok, Done::Failed);
                sender.event(Event::Bridge(FromBridge::Done { ticket, result }));
            }
            _ => {}
        }
    }
}
