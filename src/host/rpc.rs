//! pi in RPC mode, for a run with no terminal. The bridge does the work; this only keeps pi's streams from blocking it.

use std::io::{self, BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use serde::Deserialize;
use serde_json::{Value, json};

use super::Host;
use super::inbox::Mail;
use super::process::Attach;
use crate::engine::Event;
use crate::pi::args::Args;
use crate::pi::protocol::{Done, FromBridge, Ticket, ToBridge};

const DIALOGS: &[&str] = &["select", "confirm", "input", "editor"];

/// Lines for pi's stdin. `None` closes it.
#[derive(Clone)]
pub(super) struct Input(Sender<Option<Value>>);

impl Input {
    fn send(&self, line: Value) {
        let _ = self.0.send(Some(line));
    }

    /// With no editor, the bridge cannot run a `!command`, but RPC can. Returns whether `message` was about one.
    pub fn takes(&self, message: &ToBridge) -> bool {
        match message {
            ToBridge::Shell { ticket, command } => {
                self.send(json!({"type": "bash", "id": ticket.0.to_string(), "command": command}))
            }
            ToBridge::AbortShell => self.send(json!({"type": "abort_bash"})),
            _ => return false,
        }
        true
    }
}

pub struct Rpc {
    input: Input,
    reader: JoinHandle<Option<String>>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Line {
    ExtensionUiRequest { id: String, method: String, title: Option<String> },
    MessageEnd { message: Message },
    Response { id: String, error: Option<String>, data: Option<Printed> },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    stop_reason: String,
    content: Vec<Block>,
}

#[derive(Deserialize)]
struct Printed {
    output: String,
}

#[derive(Deserialize)]
struct Block {
    text: Option<String>,
}

impl Rpc {
    pub fn start(host: &mut Host, args: &Args) -> io::Result<Self> {
        let ((their_input, mut stdin), (output, their_output)) = (io::pipe()?, io::pipe()?);
        let attach = Attach::Pipes { stdin: their_input.into(), stdout: their_output.into(), stderr: Stdio::inherit() };
        host.start_pi(&host.pi_command(&args.clone().after(&["--mode", "rpc"]))?, attach)?;
        let (sender, lines) = mpsc::channel::<Option<Value>>();
        thread::spawn(move || lines.into_iter().map_while(|line| line).try_for_each(|line| writeln!(stdin, "{line}")));
        let input = Input(sender);
        host.rpc = Some(input.clone());
        let (answers, mail) = (input.clone(), host.inbox.mail());
        Ok(Self { input, reader: thread::spawn(move || listen(BufReader::new(output), &answers, &mail)) })
    }

    /// pi exits when its input ends.
    pub fn close(&self) {
        let _ = self.input.0.send(None);
    }

    /// The last complete answer. Call it once pi has ended.
    pub fn last_answer(self) -> Option<String> {
        self.reader.join().ok()?
    }
}

fn listen(output: impl BufRead, input: &Input, mail: &Mail) -> Option<String> {
    let mut answer = None;
    // Each update of a streaming answer repeats all of it, and is not worth parsing.
    for line in
        output.split(b'\n').map_while(Result::ok).filter(|line| !line.starts_with(br#"{"type":"message_update""#))
    {
        match serde_json::from_slice(&line) {
            Ok(Line::ExtensionUiRequest { id, method, title }) if DIALOGS.contains(&&*method) => {
                input.send(json!({"type": "extension_ui_response", "id": id, "cancelled": true}));

                let title = title.unwrap_or_default();
                mail.event(Event::Trouble(format!("An extension's question was declined, as nobody is here: {title}")));
            }
            Ok(Line::Response { id, error, data }) => {
                let Ok(ticket) = id.parse().map(Ticket) else { continue };
                data.into_iter().for_each(|data| mail.event(Event::Output(ticket, data.output.into_bytes())));
                mail.event(Event::Bridge(FromBridge::Done { ticket, result: error.map_or(Done::Ok, Done::Failed) }));
            }
            Ok(Line::MessageEnd { message }) if message.stop_reason == "stop" => {
                answer =
                    Some(message.content.into_iter().filter_map(|block| block.text).collect::<Vec<_>>().join("\n"));
            }
            _ => {}
        }
    }
    answer
}
