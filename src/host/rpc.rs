//! pi in RPC mode, for a run with no terminal. The bridge does the work; this only keeps pi's streams from blocking it.

use std::io::{self, BufRead, BufReader, PipeWriter, Write};
use std::process::Stdio;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use serde::Deserialize;
use serde_json::json;

use super::Host;
use super::inbox::Mail;
use super::process::Attach;
use crate::engine::Event;
use crate::pi::args::Args;

const DIALOGS: &[&str] = &["select", "confirm", "input", "editor"];

type Input = Arc<Mutex<Option<PipeWriter>>>;

pub struct Rpc {
    input: Input,
    reader: JoinHandle<Option<String>>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Line {
    ExtensionUiRequest { id: String, method: String, title: Option<String> },
    MessageEnd { message: Message },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    stop_reason: String,
    content: Vec<Block>,
}

#[derive(Deserialize)]
struct Block {
    text: Option<String>,
}

impl Rpc {
    pub fn start(host: &mut Host, args: &Args) -> io::Result<Self> {
        let ((their_input, input), (output, their_output)) = (io::pipe()?, io::pipe()?);
        let attach = Attach::Pipes { stdin: their_input.into(), stdout: their_output.into(), stderr: Stdio::inherit() };
        host.start_pi(&host.pi_command(&args.clone().after(&["--mode", "rpc"]))?, attach)?;
        let input = Arc::new(Mutex::new(Some(input)));
        let (answers, mail) = (Arc::clone(&input), host.inbox.mail());
        Ok(Self { input, reader: thread::spawn(move || listen(BufReader::new(output), &answers, &mail)) })
    }

    /// pi exits when its input ends.
    pub fn close(&self) {
        self.input.lock().unwrap_or_else(PoisonError::into_inner).take();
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
                if let Some(input) = &mut *input.lock().unwrap_or_else(PoisonError::into_inner) {
                    let _ =
                        writeln!(input, "{}", json!({"type": "extension_ui_response", "id": id, "cancelled": true}));
                }
                let title = title.unwrap_or_default();
                mail.event(Event::Trouble(format!("An extension's question was declined, as nobody is here: {title}")));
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
