//! A reply as the events of a stream, in each of the formats that the scripted model speaks.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use super::reply::{Ending, Reply};

const BYTES_PER_TOKEN: usize = 4;

/// Each is named as in pi's `models.json`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Wire {
    OpenaiCompletions,
    OpenaiResponses,
    AnthropicMessages,
}

/// The events of one answer. The reply's delay comes before each of its pieces.
pub(super) struct Events {
    pub opening: Vec<Value>,
    pub pieces: Vec<Vec<Value>>,
    pub closing: Vec<Value>,
}

/// A reply, taken apart.
struct Parts<'a> {
    reply: &'a Reply,
    texts: Vec<String>,
    calls: Vec<Call<'a>>,
    input_tokens: usize,
    cached_tokens: usize,
    output_tokens: usize,
}

struct Call<'a> {
    id: String,
    name: &'a str,
    arguments: String,
}

impl Wire {
    pub(super) fn of_path(path: &str) -> Self {
        if path.contains("/messages") {
            Self::AnthropicMessages
        } else if path.contains("/responses") {
            Self::OpenaiResponses
        } else {
            Self::OpenaiCompletions
        }
    }

    pub(super) fn events(self, reply: &Reply, model: &str, request_bytes: usize) -> Events {
        let parts = Parts::of(reply, request_bytes);
        match self {
            Self::OpenaiCompletions => completions(&parts, model),
            Self::OpenaiResponses => responses(&parts),
            Self::AnthropicMessages => anthropic(&parts, model),
        }
    }
}

impl<'a> Parts<'a> {
    fn of(reply: &'a Reply, request_bytes: usize) -> Self {
        static CALLS: AtomicU64 = AtomicU64::new(1);
        let chars: Vec<char> = reply.text.chars().collect();
        let mut calls = Vec::new();
        for (name, input) in &reply.tools {
            let id = format!("call_{}", CALLS.fetch_add(1, Ordering::Relaxed));
            calls.push(Call { id, name, arguments: input.to_string() });
        }
        let call_bytes: usize = calls.iter().map(|call| call.name.len() + call.arguments.len()).sum();
        let input_tokens = request_bytes.div_ceil(BYTES_PER_TOKEN);
        Self {
            reply,
            texts: chars.chunks(reply.chunk_chars).map(String::from_iter).collect(),
            calls,
            input_tokens,
            cached_tokens: input_tokens * reply.cached_percent / 100,
            output_tokens: (reply.text.len() + call_bytes).div_ceil(BYTES_PER_TOKEN),
        }
    }
}

fn completions(parts: &Parts, model: &str) -> Events {
    let chunk = |delta: Value, finish_reason: Option<&str>, usage: Value| {
        let choices = json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]);
        json!({"id": "scripted", "object": "chat.completion.chunk", "model": model, "choices": choices, "usage": usage})
    };
    let texts = parts.texts.iter().map(|text| json!({"content": text}));
    let calls = parts.calls.iter().enumerate().map(|(index, Call { id, name, arguments })| {
        let function = json!({"name": name, "arguments": arguments});
        json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]})
    });
    let usage = json!({
        "prompt_tokens": parts.input_tokens,
        "prompt_tokens_details": {"cached_tokens": parts.cached_tokens},
        "completion_tokens": parts.output_tokens,
        "total_tokens": parts.input_tokens + parts.output_tokens,
    });
    let finish = |reason| vec![chunk(json!({}), Some(reason), usage)];
    Events {
        opening: vec![chunk(json!({"role": "assistant"}), None, Value::Null)],
        pieces: texts.chain(calls).map(|delta| vec![chunk(delta, None, Value::Null)]).collect(),
        closing: match parts.reply.ending {
            Ending::Broken => vec![json!({"error": {"message": "Overloaded"}})],
            Ending::Refused => finish("content_filter"),
            Ending::CutOff => finish("length"),
            _ if parts.calls.is_empty() => finish("stop"),
            _ => finish("tool_calls"),
        },
    }
}

fn responses(parts: &Parts) -> Events {
    let about_item = |kind: &str, index: usize, item: &Value| json!({"type": format!("response.output_item.{kind}"), "output_index": index, "item": item});
    let delta = |text| vec![json!({"type": "response.output_text.delta", "output_index": 0, "delta": text})];
    let mut pieces: Vec<Vec<Value>> = parts.texts.iter().map(delta).collect();
    let content = json!([{"type": "output_text", "text": parts.reply.text}]);
    let message = json!({"type": "message", "id": "msg_1", "role": "assistant", "content": content});
    wrap(&mut pieces, about_item("added", 0, &message), about_item("done", 0, &message));
    for (Call { id, name, arguments }, index) in parts.calls.iter().zip(1..) {
        let call = json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": name, "arguments": arguments});
        pieces.push(vec![about_item("added", index, &call), about_item("done", index, &call)]);
    }
    let usage = json!({
        "input_tokens": parts.input_tokens,
        "input_tokens_details": {"cached_tokens": parts.cached_tokens},
        "output_tokens": parts.output_tokens,
        "total_tokens": parts.input_tokens + parts.output_tokens,
    });
    let finish = |status: &str, reason: Option<&str>| {
        let response =
            json!({"id": "scripted", "status": status, "incomplete_details": {"reason": reason}, "usage": usage});
        json!({"type": format!("response.{status}"), "response": response})
    };
    let last = match parts.reply.ending {
        Ending::Broken => json!({"type": "error", "code": "server_error", "message": "Overloaded"}),
        Ending::Refused => finish("incomplete", Some("content_filter")),
        Ending::CutOff => finish("incomplete", Some("max_output_tokens")),
        _ => finish("completed", None),
    };
    Events {
        opening: vec![json!({"type": "response.created", "response": {"id": "scripted"}})],
        pieces,
        closing: vec![last],
    }
}

fn anthropic(parts: &Parts, model: &str) -> Events {
    let start =
        |index: usize, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index: usize, delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let stop = |index: usize| json!({"type": "content_block_stop", "index": index});
    let mut pieces: Vec<Vec<Value>> =
        parts.texts.iter().map(|text| vec![delta(0, json!({"type": "text_delta", "text": text}))]).collect();
    wrap(&mut pieces, start(0, json!({"type": "text", "text": ""})), stop(0));
    for (Call { id, name, arguments }, index) in parts.calls.iter().zip(1..) {
        pieces.push(vec![
            start(index, json!({"type": "tool_use", "id": id, "name": name, "input": {}})),
            delta(index, json!({"type": "input_json_delta", "partial_json": arguments})),
            stop(index),
        ]);
    }
    let fresh_tokens = parts.input_tokens - parts.cached_tokens;
    let usage =
        json!({"input_tokens": fresh_tokens, "cache_read_input_tokens": parts.cached_tokens, "output_tokens": 0});
    let finish = |reason: &str| {
        let usage = json!({"output_tokens": parts.output_tokens});
        vec![
            json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
            json!({"type": "message_stop"}),
        ]
    };
    Events {
        opening: vec![json!({"type": "message_start", "message": {"id": "scripted", "model": model, "usage": usage}})],
        pieces,
        closing: match parts.reply.ending {
            Ending::Broken => {
                vec![json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})]
            }
            Ending::Refused => finish("refusal"),
            Ending::CutOff => finish("max_tokens"),
            _ if parts.calls.is_empty() => finish("end_turn"),
            _ => finish("tool_use"),
        },
    }
}

/// Puts the events that begin and end a text around its pieces, if it has any.
fn wrap(pieces: &mut [Vec<Value>], before: Value, after: Value) {
    if let Some(first) = pieces.first_mut() {
        first.insert(0, before);
    }
    if let Some(last) = pieces.last_mut() {
        last.push(after);
    }
}
