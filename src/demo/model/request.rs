//! A request to the scripted model, read alike whatever its format.

use serde_json::Value;

use crate::features::conductor::prompts::tools::VERDICT_TOOL;
use crate::pi::protocol::Briefing;

/// What pi sent to the model.
#[derive(Debug, Clone)]
pub struct Request {
    pub json: Value,
    messages: Vec<Message>,
}

#[derive(Debug, Clone)]
struct Message {
    role: Role,
    text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Role {
    System,
    User,
    /// A hidden `<pi-suite>` message, which is sent in the user's role.
    Briefing,
    Assistant,
    Tool,
}

impl Request {
    pub(super) fn new(json: Value) -> Self {
        let mut messages = vec![Message { role: Role::System, text: text_of(&json["system"]) }];
        messages.retain(|system| !system.text.is_empty());
        for element in items(&json["messages"]).iter().chain(items(&json["input"])) {
            messages.extend(messages_in(element));
        }
        // In OpenAI's Responses format, the text and each call of one reply stand by themselves.
        messages.dedup_by(|later, earlier| {
            json["input"].is_array() && later.role == Role::Assistant && earlier.role == Role::Assistant
        });
        Self { json, messages }
    }

    pub fn model(&self) -> &str {
        self.json["model"].as_str().unwrap_or_default()
    }

    pub fn system(&self) -> String {
        texts(&self.messages, Role::System).join("\n")
    }

    /// Every user message in the context, oldest first. Briefings are left out.
    pub fn user_texts(&self) -> Vec<String> {
        texts(&self.messages, Role::User)
    }

    /// Every hidden `<pi-suite>` message in the context, oldest first.
    pub fn briefings(&self) -> Vec<String> {
        texts(&self.messages, Role::Briefing)
    }

    /// The latest hidden `<pi-suite>` message since the last user message.
    pub fn briefing(&self) -> Option<String> {
        texts(self.turn(), Role::Briefing).pop()
    }

    pub fn last_user(&self) -> String {
        self.user_texts().pop().unwrap_or_default()
    }

    /// The tools on offer.
    pub fn tool_names(&self) -> Vec<String> {
        let name_of = |tool: &Value| Some(tool["function"]["name"].as_str().or(tool["name"].as_str())?.to_owned());
        items(&self.json["tools"]).iter().filter_map(name_of).collect()
    }

    pub fn is_from_verifier(&self) -> bool {
        self.tool_names().iter().any(|name| name == VERDICT_TOOL)
    }

    /// The tool results since the last user message.
    pub fn tool_results(&self) -> Vec<String> {
        texts(self.turn(), Role::Tool)
    }

    /// How often the model has replied since the last user message.
    pub fn replies_so_far(&self) -> usize {
        texts(self.turn(), Role::Assistant).len()
    }

    /// What a provider reads of the request, in its order: the tools, the system prompt and the messages.
    pub fn prompt(&self) -> String {
        let parts = ["tools", "system", "messages", "input"].map(|field| &self.json[field]);
        parts.iter().filter(|part| !part.is_null()).map(ToString::to_string).collect()
    }

    fn turn(&self) -> &[Message] {
        self.messages.rsplit(|message| message.role == Role::User).next().unwrap_or_default()
    }
}

/// Anthropic's format has the results of tools inside a message of the user's.
fn messages_in(element: &Value) -> Vec<Message> {
    let results = items(&element["content"]).iter().filter(|part| part["type"] == "tool_result");
    let mut messages: Vec<Message> =
        results.map(|part| Message { role: Role::Tool, text: text_of(&part["content"]) }).collect();
    let text = text_of(element.get("output").unwrap_or(&element["content"]));
    let role = match element["role"].as_str().or(element["type"].as_str()) {
        Some("system" | "developer") => Role::System,
        Some("user") if text.starts_with(Briefing::OPENING) => Role::Briefing,
        Some("user") if messages.is_empty() || !text.is_empty() => Role::User,
        Some("assistant" | "function_call") => Role::Assistant,
        Some("tool" | "function_call_output") => Role::Tool,
        _ => return messages,
    };
    messages.push(Message { role, text });
    messages
}

fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        parts => items(parts).iter().filter_map(|part| part["text"].as_str()).collect(),
    }
}

fn texts(messages: &[Message], role: Role) -> Vec<String> {
    messages.iter().filter(|message| message.role == role).map(|message| message.text.clone()).collect()
}
