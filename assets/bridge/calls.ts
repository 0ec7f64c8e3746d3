// Reports dialogs, and the tool calls of a turn that the host watches. It ends one call when the host says so.

import { createHash, randomUUID } from "node:crypto";
import type { ExtensionAPI, MessageEndEvent } from "@earendil-works/pi-coding-agent";
import type { Link } from "./link.ts";
import type { Activity, Amendment, Watch } from "./protocol.ts";
import { textOf, withBlanks } from "./tools.ts";

type Message = MessageEndEvent["message"];
type ToolResult = Extract<Message, { role: "toolResult" }>;

/** A stand-in runs a watched call with this signal, and adds these variables to its processes' environment. */
export interface CallControls {
  signal: AbortSignal;
  variables: Record<string, string>;
}

function digestOf({ content, details }: ToolResult): string {
  let text: string = JSON.stringify(content);
  // pi saves long output under a random name, which it gives in the result.
  const saved: unknown = (details as { fullOutputPath?: unknown } | undefined)?.fullOutputPath;
  if (typeof saved === "string") text = text.replaceAll(saved, "");
  return createHash("sha256").update(text).digest("hex");
}

function amended(result: ToolResult, amendment: Amendment): ToolResult {
  const blankText = (_key: string, value: unknown): unknown =>
    typeof value === "string" ? withBlanks(value, amendment) : value;
  const copy: ToolResult = JSON.parse(JSON.stringify(result, blankText));
  if (amendment.note !== null) copy.content.push({ type: "text", text: amendment.note });
  return copy;
}

export class Calls {
  watch: Watch | null = null;
  private readonly link: Link;
  private readonly untilWatched: (() => void)[] = [];
  private readonly inputs: Map<string, unknown> = new Map();
  private readonly controllers: Map<string, AbortController> = new Map();

  constructor(pi: ExtensionAPI, link: Link) {
    this.link = link;
    pi.on("ui_prompt_start", ({ title }): void => this.report({ dialog_opened: { title: title ?? null } }));
    pi.on("ui_prompt_end", (): void => this.report("dialog_closed"));
    pi.on("tool_execution_start", ({ toolCallId, args }): void => {
      if (this.watch) this.inputs.set(toolCallId, args);
    });
    pi.on("tool_execution_end", ({ toolCallId }): void => {
      this.controllers.delete(toolCallId);
      if (this.watch) this.report({ call_ended: { call: toolCallId } });
    });
    // Unlike `tool_result`, this also comes for a call that was invalid or blocked, and in the order of the calls.
    pi.on("message_end", ({ message }) => (message.role === "toolResult" ? this.onResult(message) : undefined));
    pi.on("turn_end", (): void => this.inputs.clear());
  }

  /** A handler for each streamed chunk slows pi down, so one that only a run needs is registered with its first turn. */
  onFirstWatch(register: () => void): void {
    this.untilWatched.push(register);
  }

  setWatch(watch: Watch | null): void {
    this.watch = watch;
    if (watch) for (const register of this.untilWatched.splice(0)) register();
  }

  onGatePassed(call: string, tool: string): void {
    if (this.watch) this.report({ call_began: { call, tool, mark: null } });
  }

  /** Returns nothing for a call that is to run as it does in bare pi. */
  onExecute(call: string, tool: string, turnSignal: AbortSignal | undefined): CallControls | undefined {
    if (!this.watch?.intercept.includes(tool)) return undefined;
    const controller: AbortController = new AbortController();
    this.controllers.set(call, controller);
    const mark: string = randomUUID();
    this.report({ call_began: { call, tool, mark } });
    return {
      signal: turnSignal ? AbortSignal.any([turnSignal, controller.signal]) : controller.signal,
      variables: { [this.watch.mark_variable]: mark },
    };
  }

  end(call: string): void {
    this.controllers.get(call)?.abort();
  }

  report(activity: Activity): void {
    this.link.tell({ type: "activity", activity });
  }

  private async onResult(result: ToolResult): Promise<{ message: Message } | undefined> {
    if (!this.watch) return undefined;
    const call: string = result.toolCallId;
    const amendment: Amendment | null = await this.link
      .ask("call_result", {
        call,
        tool: result.toolName,
        input: this.inputs.get(call) ?? null,
        digest: digestOf(result),
        text: textOf(result.content),
        details: JSON.stringify(result.details ?? null),
      })
      .catch((): null => null);
    if (amendment === null || (amendment.note === null && amendment.secrets.length === 0)) return undefined;
    return { message: amended(result, amendment) };
  }
}
