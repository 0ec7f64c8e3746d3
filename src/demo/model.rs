//! A scripted model: an OpenAI-style streaming server on loopback, for the demo, the tests and the benchmark.
//!
//! It writes to the socket itself, since a script must be able to flush each chunk and to cut the connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::features::conductor::prompts::tools::VERDICT_TOOL;
use crate::pi::install::PRIVATE_PI;
use crate::pi::protocol::Briefing;

const LARGEST_REQUEST: u64 = 256 << 20;
const BYTES_PER_TOKEN: usize = 4;

/// The running server. Dropping it stops it from taking requests.
#[derive(Debug)]
pub struct Model {
    address: SocketAddr,
    stopped: Arc<AtomicBool>,
}

impl Model {
    /// Answers each request on a thread of its own, so `script` may block.
    pub fn serve(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let model = Self { address: listener.local_addr()?, stopped: Arc::default() };
        let (script, stopped) = (Arc::new(script), model.stopped.clone());
        thread::spawn(move || {
            for stream in listener.incoming().take_while(|_| !stopped.load(Ordering::SeqCst)).flatten() {
                let script = script.clone();
                // An error here is pi hanging up, which is how it aborts a turn.
                thread::spawn(move || answer(&stream, &*script).ok());
            }
        });
        Ok(model)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Writes the `models.json` and `settings.json` that make this the model of a pi using `agent_dir`.
    pub fn write_config(&self, agent_dir: &Path) -> io::Result<()> {
        let model = |id: &str, reasoning: bool| {
            let cost = json!({"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3.75});
            json!({"id": id, "reasoning": reasoning, "contextWindow": 200_000, "cost": cost})
        };
        let models = json!({"providers": {"scripted": {
            "baseUrl": format!("http://{}/v1", self.address),
            "api": "openai-completions",
            "apiKey": "none",
            "models": [model("scripted", false), model("scripted-2", true)],
        }}});
        let settings = json!({
            "defaultProvider": "scripted",
            "defaultModel": "scripted",
            "lastChangelogVersion": PRIVATE_PI.to_string(),
        });
        fs::create_dir_all(agent_dir)?;
        fs::write(agent_dir.join("models.json"), format!("{models:#}\n"))?;
        fs::write(agent_dir.join("settings.json"), format!("{settings:#}\n"))
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // Wakes the listener, so that it sees the flag.
        TcpStream::connect(self.address).ok();
    }
}

/// What pi sent to the model.
#[derive(Debug, Clone)]
pub struct Request {
    pub json: Value,
}

impl Request {
    pub fn model(&self) -> &str {
        self.json["model"].as_str().unwrap_or_default()
    }

    /// The system prompt, which reasoning models get under the role `developer`.
    pub fn system(&self) -> String {
        texts(self.messages(), &["system", "developer"]).join("\n")
    }

    /// Every user message in the context, oldest first. Briefings are left out.
    pub fn user_texts(&self) -> Vec<String> {
        self.messages().iter().filter(|message| is_prompt(message)).map(text_of).collect()
    }

    /// Every hidden `<pi-suite>` message in the context, oldest first.
    pub fn briefings(&self) -> Vec<String> {
        self.messages().iter().filter(|message| is_briefing(message)).map(text_of).collect()
    }

    /// The latest hidden `<pi-suite>` message since the last user message.
    pub fn briefing(&self) -> Option<String> {
        self.turn().iter().rfind(|message| is_briefing(message)).map(text_of)
    }

    pub fn last_user(&self) -> String {
        self.user_texts().pop().unwrap_or_default()
    }

    /// The tools on offer.
    pub fn tool_names(&self) -> Vec<String> {
        items(&self.json["tools"]).iter().filter_map(|tool| tool["function"]["name"].as_str()).map(Into::into).collect()
    }

    pub fn is_from_verifier(&self) -> bool {
        self.tool_names().iter().any(|name| name == VERDICT_TOOL)
    }

    /// The tool results since the last user message.
    pub fn tool_results(&self) -> Vec<String> {
        texts(self.turn(), &["tool"])
    }

    /// How often the model has replied since the last user message.
    pub fn replies_so_far(&self) -> usize {
        texts(self.turn(), &["assistant"]).len()
    }

    fn messages(&self) -> &[Value] {
        items(&self.json["messages"])
    }

    fn turn(&self) -> &[Value] {
        self.messages().rsplit(is_prompt).next().unwrap_or_default()
    }
}

fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

fn text_of(message: &Value) -> String {
    match &message["content"] {
        Value::String(text) => text.clone(),
        parts => items(parts).iter().filter_map(|part| part["text"].as_str()).collect(),
    }
}

fn texts(messages: &[Value], roles: &[&str]) -> Vec<String> {
    messages.iter().filter(|message| roles.iter().any(|role| message["role"] == *role)).map(text_of).collect()
}

fn is_briefing(message: &Value) -> bool {
    message["role"] == "user" && text_of(message).starts_with(Briefing::OPENING)
}

fn is_prompt(message: &Value) -> bool {
    message["role"] == "user" && !is_briefing(message)
}

/// What the model answers.
#[derive(Debug, Clone)]
pub struct Reply {
    text: String,
    tools: Vec<(String, Value)>,
    ending: Ending,
    chunk_chars: usize,
    delay: Duration,
    cached_percent: usize,
    /// These lines are added to the headers of an HTTP error.
    error_headers: String,
}

#[derive(Debug, Clone, Copy)]
enum Ending {
    Complete,
    CutOff,
    Dropped,
    HungUp,
    Error(u16),
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            tools: Vec::new(),
            ending: Ending::Complete,
            chunk_chars: usize::MAX,
            delay: Duration::ZERO,
            cached_percent: 0,
            error_headers: String::new(),
        }
    }

    /// One tool call with no text.
    pub fn tool(name: impl Into<String>, arguments: Value) -> Self {
        Self::text("").and_tool(name, arguments)
    }

    /// The verifier's finding, which is "met" or "unmet".
    pub fn verdict(status: &str, reason: &str) -> Self {
        Self::tool(VERDICT_TOOL, json!({"status": status, "reason": reason}))
    }

    /// An HTTP error in place of a stream.
    pub fn error(status: u16, message: impl Into<String>) -> Self {
        Self { ending: Ending::Error(status), ..Self::text(message) }
    }

    /// Adds a header to an HTTP error.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.error_headers += &format!("{name}: {value}\r\n");
        self
    }

    /// The connection closes with no response at all.
    pub fn hang_up() -> Self {
        Self { ending: Ending::HungUp, ..Self::text("") }
    }

    /// Text that ends at the output limit.
    pub fn cut_off(text: impl Into<String>) -> Self {
        Self { ending: Ending::CutOff, ..Self::text(text) }
    }

    /// Text after which the connection closes in mid-stream.
    pub fn dropped(text: impl Into<String>) -> Self {
        Self { ending: Ending::Dropped, ..Self::text(text) }
    }

    /// Adds a tool call after the text and any earlier calls.
    pub fn and_tool(mut self, name: impl Into<String>, arguments: Value) -> Self {
        self.tools.push((name.into(), arguments));
        self
    }

    /// Streams the text in pieces of `chunk_chars`, waiting `delay` before each piece and each tool call.
    pub fn paced(self, chunk_chars: usize, delay: Duration) -> Self {
        Self { chunk_chars: chunk_chars.max(1), delay, ..self }
    }

    /// Reports this share of the request's tokens as read from the provider's cache.
    pub fn cached(self, percent: usize) -> Self {
        Self { cached_percent: percent, ..self }
    }

    fn deltas(&self) -> Vec<Value> {
        static CALLS: AtomicU64 = AtomicU64::new(1);
        let chars: Vec<char> = self.text.chars().collect();
        let text = chars.chunks(self.chunk_chars).map(|piece| json!({"content": String::from_iter(piece)}));
        let calls = self.tools.iter().enumerate().map(|(index, (name, arguments))| {
            let id = format!("call_{}", CALLS.fetch_add(1, Ordering::Relaxed));
            let function = json!({"name": name, "arguments": arguments.to_string()});
            json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]})
        });
        text.chain(calls).collect()
    }

    fn usage(&self, request_bytes: usize) -> Value {
        let call_bytes: usize = self.tools.iter().map(|(name, input)| name.len() + input.to_string().len()).sum();
        let input = request_bytes.div_ceil(BYTES_PER_TOKEN);
        let output = (self.text.len() + call_bytes).div_ceil(BYTES_PER_TOKEN);
        json!({
            "prompt_tokens": input,
            "prompt_tokens_details": {"cached_tokens": input * self.cached_percent / 100},
            "completion_tokens": output,
            "total_tokens": input + output,
        })
    }
}

fn answer(mut stream: &TcpStream, script: &dyn Fn(&Request) -> Reply) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let body = read_body(stream)?;
    let request = match serde_json::from_slice(&body) {
        Ok(json) => Request { json },
        Err(error) => return refuse(stream, 400, &format!("The request is not JSON: {error}"), ""),
    };
    let reply = script(&request);
    let finish_reason = match reply.ending {
        Ending::Error(status) => return refuse(stream, status, &reply.text, &reply.error_headers),
        Ending::HungUp => return Ok(()),
        Ending::Dropped => None,
        Ending::CutOff => Some("length"),
        Ending::Complete if reply.tools.is_empty() => Some("stop"),
        Ending::Complete => Some("tool_calls"),
    };
    let event = |delta: Value, finish_reason: Option<&str>, usage: Value| {
        let choices = json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]);
        let model = request.model();
        json!({"id": "scripted", "object": "chat.completion.chunk", "model": model, "choices": choices, "usage": usage})
            .to_string()
    };
    stream.write_all(
        b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n",
    )?;
    send_event(stream, &event(json!({"role": "assistant"}), None, Value::Null))?;
    for delta in reply.deltas() {
        thread::sleep(reply.delay);
        send_event(stream, &event(delta, None, Value::Null))?;
    }
    if finish_reason.is_some() {
        send_event(stream, &event(json!({}), finish_reason, reply.usage(body.len())))?;
        send_event(stream, "[DONE]")?;
        stream.write_all(b"0\r\n\r\n")?;
    }
    Ok(())
}

fn read_body(stream: &TcpStream) -> io::Result<Vec<u8>> {
    let mut reader = BufReader::new(stream.take(LARGEST_REQUEST));
    let mut length = 0;
    for line in reader.by_ref().lines() {
        let line = line?.to_ascii_lowercase();
        if line.is_empty() {
            break;
        }
        if let Some(value) = line.strip_prefix("content-length:") {
            length = value.trim().parse().map_err(io::Error::other)?;
        }
    }
    let mut body = Vec::new();
    reader.take(length).read_to_end(&mut body)?;
    Ok(body)
}

fn send_event(mut stream: &TcpStream, data: &str) -> io::Result<()> {
    let event = format!("data: {data}\n\n");
    stream.write_all(format!("{:x}\r\n{event}\r\n", event.len()).as_bytes())
}

fn refuse(mut stream: &TcpStream, status: u16, message: &str, more_headers: &str) -> io::Result<()> {
    let body = json!({"error": {"message": message}}).to_string();
    let headers = format!("Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close", body.len());
    stream.write_all(format!("HTTP/1.1 {status} Error\r\n{more_headers}{headers}\r\n\r\n{body}").as_bytes())
}
