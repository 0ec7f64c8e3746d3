// Asks the host before each tool call, and changes the active tools as it says.

import type {
  ExtensionAPI,
  ExtensionContext,
  ToolCallEvent,
  ToolCallEventResult,
} from "@earendil-works/pi-coding-agent";
import { Builtins } from "./builtins.ts";
import type { Calls } from "./calls.ts";
import type { Link } from "./link.ts";
import type { Gate as GateAnswer, Guard, SetActiveTools, Stage, ToolSummary, Welcome } from "./protocol.ts";
import { textOf, unlessAborted } from "./tools.ts";

/** A later `tool_call` handler that changes the field throws, and so pi blocks the call. */
function lockField(input: object, field: string, reason: string): void {
  const value: unknown = Reflect.get(input, field);
  Object.defineProperty(input, field, {
    configurable: false,
    enumerable: true,
    get: (): unknown => value,
    set(changed: unknown): void {
      if (changed !== value) throw new Error(reason);
    },
  });
}

function userMessages(ctx: ExtensionContext): string[] {
  const texts: string[] = [];
  for (const entry of ctx.sessionManager.getBranch()) {
    if (entry.type === "message" && entry.message.role === "user") texts.push(textOf(entry.message.content));
  }
  return texts;
}

function wantedTools({ keep, add, remove, extras }: SetActiveTools, active: string[], known: string[]): string[] {
  const candidates: Set<string> = new Set([...active, ...add]);
  if (extras.needs.every((name: string): boolean => active.includes(name))) {
    for (const name of extras.add) candidates.add(name);
  }
  const wanted: string[] = [];
  // Tools that come back in another order would defeat the provider's cache.
  for (const name of known) {
    const isKept: boolean = keep === null || keep.includes(name);
    if (isKept && candidates.has(name) && !remove.includes(name)) wanted.push(name);
  }
  return wanted;
}

export class Gate {
  private readonly pi: ExtensionAPI;
  private readonly link: Link;
  private readonly calls: Calls;
  private readonly builtins: Builtins;
  private readonly interrupted: string;
  private guard: Guard | null;
  private toolsToIntercept: string[] = [];
  private toolsWithMessages: string[] = [];
  private ctx: ExtensionContext | undefined;

  constructor(pi: ExtensionAPI, link: Link, calls: Calls, { guard, settings }: Welcome) {
    this.pi = pi;
    this.link = link;
    this.calls = calls;
    this.guard = guard;
    this.interrupted = settings.interrupted;
    this.builtins = new Builtins(pi, calls, async (name, input, stage, signal): Promise<object | null> => {
      const answer: GateAnswer = await this.ask(name, input, stage, signal);
      if (answer.block !== null) throw new Error(answer.block);
      return answer.input;
    });
    pi.on("tool_call", (event: ToolCallEvent, ctx: ExtensionContext) => this.onCall(event, ctx));
  }

  interceptBuiltins(ctx: ExtensionContext): void {
    const names: string[] = [...this.toolsToIntercept, ...(this.calls.watch?.intercept ?? [])];
    if (names.length > 0) this.builtins.intercept(names, ctx.cwd);
  }

  setActiveTools(request: SetActiveTools): void {
    this.guard = request.guard;
    this.toolsToIntercept = request.intercept;
    this.toolsWithMessages = request.with_messages;
    const before: string[] = this.pi.getActiveTools();
    const known: string[] = this.pi.getAllTools().map((tool): string => tool.name);
    const wanted: string[] = wantedTools(request, before, known);
    const added: string[] = wanted.filter((name: string): boolean => !before.includes(name));
    const hidden: string[] = before.filter((name: string): boolean => !wanted.includes(name));
    if (added.length > 0 || hidden.length > 0) this.pi.setActiveTools(wanted);
    if (request.keep !== null) this.link.tell({ type: "tools_changed", all: this.summaries(wanted), hidden, added });
  }

  private summaries(active: string[]): ToolSummary[] {
    return this.pi.getAllTools().map(
      ({ name, description, sourceInfo }): ToolSummary => ({
        name,
        description,
        active: active.includes(name),
        builtin: sourceInfo.source === "builtin" || this.builtins.isIntercepted(name),
      }),
    );
  }

  private async onCall(event: ToolCallEvent, ctx: ExtensionContext): Promise<ToolCallEventResult | undefined> {
    this.ctx = ctx;
    const stage: Stage = this.builtins.isIntercepted(event.toolName) ? "announced" : "only";
    const { block, lock } = await this.ask(event.toolName, event.input, stage, ctx.signal);
    if (block !== null) return { block: true, reason: block };
    if (lock !== null) lockField(event.input, lock.field, lock.reason);
    this.calls.onGatePassed(event.toolCallId, event.toolName);
    return undefined;
  }

  private ask(name: string, input: unknown, stage: Stage, signal: AbortSignal | undefined): Promise<GateAnswer> {
    const messages: string[] = this.ctx && this.toolsWithMessages.includes(name) ? userMessages(this.ctx) : [];
    const answer: Promise<GateAnswer> = this.link
      .askWithRetry("gate", { name, input, stage, messages })
      .catch((): GateAnswer => ({ block: this.guard?.refusal_without_link ?? null, input: null, lock: null }));
    // Only under a guard can the answer wait for the user.
    return this.guard ? unlessAborted(answer, signal, this.interrupted) : answer;
  }
}
