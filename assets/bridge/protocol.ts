// What the bridge and the host say to each other. src/pi/protocol.rs is the other end, and explains each message.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export const VERSION: number = 1;

export interface Position {
  leaf: string | null;
  last: string | null;
}

type Thinking = ReturnType<ExtensionAPI["getThinkingLevel"]>;

export type Done = "ok" | "busy" | { failed: string };

export interface SessionInfo {
  id: string;
  file: string | undefined;
  cwd: string;
  agent_dir: string;
  one_shot: boolean;
  idle: boolean;
  position: Position;
  lines: string[];
  rivals: Rival[];
}

export interface Rival {
  package: string | null;
  path: string;
  in_project: boolean;
  commands: string[];
}

export type Report =
  | ({ type: "session" } & SessionInfo)
  | ({ type: "moved" } & Position)
  | { type: "entries"; lines: string[] }
  | { type: "settled"; aborted: boolean }
  | { type: "said"; text: string }
  | { type: "retooled"; all: ToolSummary[]; hidden: string[]; added: string[] }
  | { type: "escape" | "tools_ended" }
  | { type: "model"; model: string | undefined; thinking: Thinking }
  | { type: "signalled"; signal: number }
  | { type: "done"; ticket: number; result: Done }
  | { type: "type"; text: string }
  | { type: "release" };

export interface Welcome {
  commands: { name: string; description: string }[];
  tools: { name: string; description: string; parameters: object; active: boolean }[];
}

export interface ToolOutcome {
  text: string;
  details: { summary?: string } | null;
  is_error: boolean;
  ends_turn: boolean;
}

export interface Briefing {
  customType: string;
  content: string;
  display: boolean;
  details: unknown;
}

export interface PromptReply {
  sections: Record<string, string>;
  briefing: Briefing | null;
}

export interface ToolSummary {
  name: string;
  description: string;
  active: boolean;
  builtin: boolean;
}

export type Stage = "only" | "announced" | { executing: { prefix: string; path: string | null } };

export interface GateAnswer {
  block: string | null;
  input: object | null;
  lock: { field: string; reason: string } | null;
}

/** Each question's fields, and its reply. */
export interface Questions {
  hello: [{ version: number }, Welcome];
  prompt: [{ typed: string; prompt: string; tools: string[] }, PromptReply];
  compacted: [{ tools: string[] }, Briefing | null];
  queued_prompt: [{ typed: string; prompt: string }, null];
  tool: [{ name: string; input: unknown }, ToolOutcome];
  gate: [{ name: string; input: unknown; stage: Stage; messages: string[] }, GateAnswer];
  command: [{ name: string; args: string }, null];
  complete: [{ name: string; prefix: string }, { value: string; label: string; description: string }[]];
  user_shell: [{ command: string }, null];
  ping: [object, null];
  finish: [object, null];
}

export interface Deliver {
  type: "deliver";
  ticket: number;
  text: string;
  typeable: boolean;
  queue: boolean;
}

export interface Retool {
  type: "retool";
  keep: string[] | null;
  add: string[];
  remove: string[];
  extras: { add: string[]; needs: string[] };
  intercept: string[];
  with_messages: string[];
}

export type Request =
  | { type: "await_idle"; ticket: number; shell: boolean }
  | { type: "shell"; ticket: number; command: string }
  | { type: "share"; text: string }
  | Deliver
  | Retool
  | { type: "navigate"; ticket: number; target: string }
  | { type: "choose"; ticket: number; model: string | null; thinking: Thinking | null }
  | { type: "append"; name: string; data: unknown }
  | { type: "notify"; level: "info" | "warning" | "error"; text: string }
  | { type: "abort" | "abort_shell" };

export type FromHost = Request | { type: "reply"; id: number; value: unknown };
