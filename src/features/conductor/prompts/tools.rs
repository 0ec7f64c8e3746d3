//! The tools by which the agent and the verifier end their turns.

use serde_json::json;

use crate::pi::protocol::ToolInfo;

pub const REPORT_TOOL: &str = "plan_item_report";
pub const VERDICT_TOOL: &str = "plan_item_verdict";
/// The verifier has these and no others, so it cannot write.
pub const VERIFIERS_TOOLS: [&str; 5] = ["read", "grep", "find", "ls", VERDICT_TOOL];

pub fn report_tool() -> ToolInfo {
    ToolInfo {
        name: REPORT_TOOL,
        description: "End your work on the present item of the plan. Call it last, and by itself.",
        parameters: json!({
            "type": "object",
            "properties": {
                "status": {
                    "type": "string",
                    "enum": ["done", "blocked"],
                    "description": "done if the whole item is implemented; blocked if it cannot be without the user",
                },
                "summary": {
                    "type": "string",
                    "description": "In one or two sentences: what the whole item changed, or the question that blocks it",
                },
                "subject": {
                    "type": "string",
                    "description": "The commit's subject: one line, in the style of the project's git log",
                },
                "decisions": {
                    "type": "array",
                    "items": {"type": "string"},
                    "description": "What you assumed, chose or doubt that the user should know, one sentence each",
                },
            },
            "required": ["status", "summary"],
        }),
        active: false,
    }
}

pub fn verdict_tool() -> ToolInfo {
    ToolInfo {
        name: VERDICT_TOOL,
        description: "Give your finding on the item. Call it last, and by itself.",
        parameters: json!({
            "type": "object",
            "properties": {
                "status": {"type": "string", "enum": ["met", "unmet"]},
                "reason": {
                    "type": "string",
                    "description": "For met: where the item is fulfilled, in a sentence. For unmet: a quote of each part \
                                    of the item that is missing, or of each expectation that was changed unasked",
                },
            },
            "required": ["status", "reason"],
        }),
        active: false,
    }
}
