//! A scripted model: a streaming server on loopback, for the demo, the tests and the benchmark.
//!
//! It writes to the socket itself, since a script must be able to flush each chunk and to cut the connection.

mod reply;
mod request;
mod wire;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};

use self::reply::Ending;
pub use self::reply::Reply;
pub use self::request::Request;
use self::wire::Events;
pub use self::wire::Wire;
use crate::pi::install::PRIVATE_PI;

const LARGEST_REQUEST: u64 = 256 << 20;
const KEEP_ALIVE_EVERY: Duration = Duration::from_millis(100);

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
            "api": Wire::OpenaiCompletions.to_string(),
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

fn answer(mut stream: &TcpStream, script: &dyn Fn(&Request) -> Reply) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let (wire, body) = read_request(stream)?;
    let request = match serde_json::from_slice(&body) {
        Ok(json) => Request::new(json),
        Err(error) => return refuse(stream, 400, &format!("The request is not JSON: {error}"), ""),
    };
    let reply = script(&request);
    match reply.ending {
        Ending::Error(status) => return refuse(stream, status, &reply.text, &reply.error_headers),
        Ending::HungUp => return Ok(()),
        _ => {}
    }
    stream.write_all(
        b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n",
    )?;
    let Events { opening, pieces, closing } = wire.events(&reply, request.model(), body.len());
    send_events(stream, &opening)?;
    for piece in &pieces {
        thread::sleep(reply.delay);
        send_events(stream, piece)?;
    }
    match reply.ending {
        Ending::Dropped => return Ok(()),
        Ending::Stalled => loop {
            thread::sleep(KEEP_ALIVE_EVERY);
            send_chunk(stream, ": keep-alive\n\n")?;
        },
        _ => send_events(stream, &closing)?,
    }
    if wire == Wire::OpenaiCompletions {
        send_chunk(stream, "data: [DONE]\n\n")?;
    }
    send_chunk(stream, "")
}

/// The path says which format pi speaks.
fn read_request(stream: &TcpStream) -> io::Result<(Wire, Vec<u8>)> {
    let mut reader = BufReader::new(stream.take(LARGEST_REQUEST));
    let mut lines = reader.by_ref().lines();
    let wire = Wire::of_path(&lines.next().transpose()?.unwrap_or_default());
    let mut length = 0;
    for line in lines {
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
    Ok((wire, body))
}

fn send_events(stream: &TcpStream, events: &[Value]) -> io::Result<()> {
    for event in events {
        let name = event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
        send_chunk(stream, &format!("{name}data: {event}\n\n"))?;
    }
    Ok(())
}

/// An empty chunk ends the response.
fn send_chunk(mut stream: &TcpStream, text: &str) -> io::Result<()> {
    stream.write_all(format!("{:x}\r\n{text}\r\n", text.len()).as_bytes())
}

fn refuse(mut stream: &TcpStream, status: u16, message: &str, more_headers: &str) -> io::Result<()> {
    let body = json!({"error": {"message": message}}).to_string();
    let headers = format!("Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close", body.len());
    stream.write_all(format!("HTTP/1.1 {status} Error\r\n{more_headers}{headers}\r\n\r\n{body}").as_bytes())
}
