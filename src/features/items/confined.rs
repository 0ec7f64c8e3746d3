//! A worker's part in the sandbox. It judges the paths that tools open inside pi, and tells the model and the conductor
//! what has been refused.

use std::path::PathBuf;

use super::io;
use super::serving::tell;
use crate::engine::queue::Owner;
use crate::features::conductor::protocol::FromWorker;
use crate::features::{Context, Features};
use crate::pi::protocol::{CallResult, Gate, Reply, Stage, ToolCall};
use crate::sandbox::{Access, Policy, Refusal};

const OWNER: Owner = Owner("the sandbox");
const WRITING_TOOLS: [&str; 2] = ["write", "edit"];
/// What these give is a file's text, and an error in it is not theirs.
const QUOTING_TOOLS: [&str; 2] = ["read", "grep"];

pub struct ToolSandbox {
    pub policy: Policy,
    pub home: PathBuf,
}

impl ToolSandbox {
    /// A tool may end a server that an earlier one has started. pi's own sandbox keeps the signals of them all in.
    pub fn launcher(&self) -> Vec<String> {
        Policy { keeps_signals_in: false, ..self.policy.clone() }.launcher()
    }

    /// Returns what the model is to be told, if the call has met the sandbox.
    pub fn on_call_result(&self, cx: &mut Context, result: &CallResult) -> Option<String> {
        let mut refusals = Vec::new();
        if !QUOTING_TOOLS.contains(&&*result.tool) {
            refusals = self.policy.refusals_in_output(&result.text);
        }
        if refusals.iter().all(|refusal| !matches!(refusal, Refusal::Read(_))) {
            refusals.extend(
                self.policy.refusals_in_command(result.input["command"].as_str().unwrap_or_default(), &self.home),
            );
        }
        announce(cx, refusals)
    }

    pub fn on_command_output(&self, cx: &mut Context, output: &str) {
        announce(cx, self.policy.refusals_in_output(output));
    }
}

fn announce(cx: &mut Context, refusals: Vec<Refusal>) -> Option<String> {
    let note = Policy::explain(&refusals);
    for refusal in refusals {
        tell(cx, FromWorker::Refused(refusal));
    }
    note
}

/// pi may open more than its tools may, so the kernel cannot decide for a tool that runs inside it. Unless the call is
/// refused here, it goes on to `pass`.
pub fn gate(
    features: &mut Features,
    cx: &mut Context,
    call: ToolCall,
    pass: fn(&mut Features, &mut Context, ToolCall),
) {
    let is_judged = features.serving.sandbox().is_some() && call.stage != Stage::Announced;
    let Some(given) = call.input["path"].as_str().filter(|_| is_judged) else { return pass(features, cx, call) };
    cx.request(OWNER, io::locate(given.to_owned()), move |features, cx, path| {
        let refusal = features.serving.sandbox().zip(path.ok()).and_then(|(sandbox, path)| {
            match (sandbox.policy.access_to(&path), WRITING_TOOLS.contains(&&*call.name)) {
                (Access::Write, _) | (Access::Read | Access::Lock, false) => None,
                (_, true) => Some(Refusal::Write(path)),
                (Access::Hidden, false) => Some(Refusal::Read(path)),
            }
        });
        match announce(cx, Vec::from_iter(refusal)) {
            Some(note) => cx.reply(call.id, Reply::Gate(Gate::block(note))),
            None => pass(features, cx, call),
        }
    });
}
