// Generated from src/pi/protocol/, which explains each message, by: UPDATE_DOCS=1 cargo test reference

export type Version = 1;

export interface Replies {
  "hello": Welcome;
  "ping": null;
  "command": null;
  "complete": Array<Completion>;
  "tool": ToolOutcome;
  "gate": Gate;
  "call_result": Amendment;
  "user_shell": null;
  "finish": null;
  "prompt": PromptReply;
  "queued_prompt": null;
  "compacted": Briefing | null;
}

export type Activity = { "call_began": { call: CallId, tool: string, mark: ProcessMark | null, } } | { "call_ended": { call: CallId, } } | { "request_began": { idle_seconds: number | null, } } | { "answer_grew": { model: string, } } | "request_ended" | { "dialog_opened": { title: string | null, } } | "dialog_closed";

export type Amendment = { note: string | null, secrets: Array<string>, blank: string, };

export type BridgeSettings = { silence_ms: number, said_stop_reasons: Array<string>, interrupted: string, tool_launcher: Array<string>, };

export type Briefing = { customType: string, content: string, display: boolean, details: unknown, };

export type CallId = string;

export type CallResult = { id: Question, call: CallId, tool: string, input: unknown, digest: string, text: string, details: string, };

export type Catalog = { current_model: string | null, models: Array<KnownModel>, };

export type CommandInfo = { name: string, description: string, };

export type Completion = { value: string, label: string, description: string, };

export type Done = "ok" | "busy" | { "failed": Failure };

export type EntryId = string;

export type Extras = { add: Array<string>, needs: Array<string>, };

export type Failure = "not_signed_in" | "no_turn" | { "unknown_model": string } | { "ambiguous_model": { name: string, example: string, } } | "move_cancelled" | "no_editor" | "no_submit_handler" | { "error": string };

export type FromBridge = { "type": "hello", id: Question, version: number, }
  | { "type": "session" } & SessionInfo
  | { "type": "ping", id: Question, }
  | { "type": "finish", id: Question, }
  | { "type": "moved" } & Position
  | { "type": "entries", lines: Array<string>, }
  | { "type": "prompt", id: Question, typed: string, prompt: string, tools: Array<string>, }
  | { "type": "compacted", id: Question, tools: Array<string>, }
  | { "type": "queued_prompt", id: Question, typed: string, prompt: string, }
  | { "type": "gate" } & ToolCall
  | { "type": "activity", activity: Activity, }
  | { "type": "call_result" } & CallResult
  | { "type": "tools_ended" }
  | { "type": "user_shell", id: Question, command: string, }
  | { "type": "said", text: string, }
  | { "type": "tools_changed" } & ToolsChanged
  | { "type": "tool", id: Question, name: string, input: unknown, }
  | { "type": "settled", aborted: boolean, }
  | { "type": "escape" }
  | { "type": "model" } & ModelChoice
  | { "type": "catalog" } & Catalog
  | { "type": "provider_error" } & ProviderError
  | { "type": "signalled", signal: number, }
  | { "type": "command", id: Question, name: string, args: string, }
  | { "type": "complete", id: Question, name: string, prefix: string, }
  | { "type": "done", ticket: Ticket, result: Done, }
  | { "type": "type", text: string, }
  | { "type": "release" }
  | { "type": "draft", text: string, };

export type Gate = { block: string | null, input: object | null, lock: Lock | null, };

export type Guard = { refusal_without_link: string, };

export type KnownModel = { name: string, is_priced: boolean, window: number | null, };

export type Level = "info" | "warning" | "error";

export type Lock = { field: string, reason: string, };

export type ModelChoice = { model: string | null, thinking: Thinking | null, };

export type Position = { leaf: EntryId | null, last: EntryId | null, };

export type ProcessMark = string;

export type PromptReply = { sections: Record<string, string>, briefing: Briefing | null, watch: Watch | null, };

export type ProviderError = { message: string, status: number | null, headers: { [key in string]: string }, is_retryable: boolean, has_stop_reason: boolean, is_of_compaction: boolean, };

export type Question = number;

export type ReplacedExtension = { package: string | null, path: string, in_project: boolean, commands: Array<string>, };

export type Reply = null | Welcome | PromptReply | Briefing | null | ToolOutcome | Gate | Amendment | Array<Completion>;

export type SessionInfo = { id: string, file: string | null, cwd: string, agent_dir: string, one_shot: boolean, idle: boolean, trusted: boolean, position: Position, lines: Array<string>, replaced_extensions: Array<ReplacedExtension>, };

export type SetActiveTools = { keep: Array<string> | null, guard: Guard | null, add: Array<string>, remove: Array<string>, extras: Extras, intercept: Array<string>, with_messages: Array<string>, };

export type ShellSettings = { prefix: string, path: string | null, };

export type Stage = "only" | "announced" | { "executing": ShellSettings };

export type Thinking = "off" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max";

export type Ticket = number;

export type ToBridge = { "type": "reply", id: Question, value: Reply, }
  | { "type": "await_idle", ticket: Ticket, shell: boolean, }
  | { "type": "shell", ticket: Ticket, command: string, }
  | { "type": "share", text: string, }
  | { "type": "deliver", ticket: Ticket, text: string, typeable: boolean, queue: boolean, literal: boolean, }
  | { "type": "navigate", ticket: Ticket, target: EntryId, }
  | { "type": "choose", ticket: Ticket, model: string | null, thinking: Thinking | null, }
  | { "type": "set_active_tools" } & SetActiveTools
  | { "type": "append", name: string, data: unknown, }
  | { "type": "save" }
  | { "type": "notify", level: Level, text: string, }
  | { "type": "end_call", call: CallId, }
  | { "type": "blank_shell", secrets: Array<string>, blank: string, }
  | { "type": "abort" }
  | { "type": "abort_shell" }
  | { "type": "read_draft" }
  | { "type": "restore_draft", text: string, };

export type ToolCall = { id: Question, name: string, input: unknown, stage: Stage, messages: Array<string>, };

export type ToolInfo = { name: string, description: string, parameters: object, active: boolean, };

export type ToolOutcome = { text: string, details: { summary?: string } | null, is_error: boolean, ends_turn: boolean, };

export type ToolSummary = { name: string, description: string, active: boolean, builtin: boolean, };

export type ToolsChanged = { all: Array<ToolSummary>, hidden: Array<string>, added: Array<string>, };

export type Watch = { intercept: Array<string>, mark_variable: string, };

export type Welcome = { commands: Array<CommandInfo>, tools: Array<ToolInfo>, guard: Guard, settings: BridgeSettings, };
