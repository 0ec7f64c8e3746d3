// Asks the host before each tool call, and changes the active tools as it says.

import type {
  ExtensionAPI,
  ExtensionContext,
  ToolCallEvent,
  ToolCallEventResult,
} from "@earendil-works/pi-coding-agent";
import { Builtins } from "./builtins.ts";
import type { Link } from "./link.ts";
import type { GateAnswer, Retool, Stage, ToolSummary } from "./protocol.ts";
import { unlessAborted } from "./tools.ts";

const ALLOWED: GateAnswer = { block: null, input: null, lock: null };
const LINK_LOST: GateAnswer = { ...ALLOWED, block: "Plan mode refused this: the link to pi-suite is lost." };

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
    if (entry.type !== "message" || entry.message.role !== "user") continue;
    const { content } = entry.message;
    if (typeof content === "string") texts.push(content);
    else texts.push(content.map((part): string => (part.type === "text" ? part.text : "")).join("\n"));
  }
  return texts;
}

export class Gate {
  private readonly pi: ExtensionAPI;
  private readonly link: Link;
  private readonly builtins: Builtins;
  /** The host's latest instruction. Until there is one, it may be planning. */
  private latest: Retool | undefined;
  private session: ExtensionContext | undefined;

  constructor(pi: ExtensionAPI, link: Link) {
    this.pi = pi;
    this.link = link;
    this.builtins = new Builtins(pi, async (name, input, stage, signal): Promise<object | null> => {
      const answer: GateAnswer = await this.ask(name, input, stage, signal);
      if (answer.block !== null) throw new Error(answer.block);
      return answer.input;
    });
    // This is late enough for other extensions to have registered their tools, which ours would hide.
    pi.on("before_agent_start", (_event, ctx: ExtensionContext): void => {
      this.builtins.intercept(this.latest?.intercept ?? [], ctx.cwd);
    });
    pi.on("tool_call", (event: ToolCallEvent, ctx: ExtensionContext) => this.onCall(event, ctx));
  }

  retool(request: Retool): void {
    this.latest = request;
    const { keep, add, remove, extras } = request;
    const before: string[] = this.pi.getActiveTools();
    const known: string[] = this.pi.getAllTools().map((tool): string => tool.name);
    const earned: string[] = extras.needs.every((name: string): boolean => before.includes(name)) ? extras.add : [];
    const wanted: string[] = [...new Set([...before, ...add, ...earned])].filter(
      (name: string): boolean => !remove.includes(name) && (keep?.includes(name) ?? true) && known.includes(name),
    );
    const added: string[] = wanted.filter((name: string): boolean => !before.includes(name));
    const hidden: string[] = before.filter((name: string): boolean => !wanted.includes(name));
    if (added.length + hidden.length > 0) this.pi.setActiveTools(wanted);
    if (keep !== null) this.link.tell({ type: "retooled", all: this.summaries(wanted), hidden, added });
  }

  private summaries(active: string[]): ToolSummary[] {
    return this.pi.getAllTools().map(
      ({ name, description, sourceInfo }): ToolSummary => ({
        name,
        description: description.slice(0, 200),
        active: active.includes(name),
        builtin: sourceInfo.source === "builtin" || this.builtins.isIntercepted(name),
      }),
    );
  }

  private async onCall(event: ToolCallEvent, ctx: ExtensionContext): Promise<ToolCallEventResult | undefined> {
    this.session = ctx;
    const stage: Stage = this.builtins.isIntercepted(event.toolName) ? "announced" : "only";
    const { block, lock } = await this.ask(event.toolName, event.input, stage, ctx.signal);
    if (block !== null) return { block: true, reason: block };
    if (lock !== null) lockField(event.input, lock.field, lock.reason);
    return undefined;
  }

  private ask(name: string, input: unknown, stage: Stage, signal: AbortSignal | undefined): Promise<GateAnswer> {
    const messages: string[] =
      this.session && this.latest?.with_messages.includes(name) ? userMessages(this.session) : [];
    const answer: Promise<GateAnswer> = this.link
      .insist("gate", { name, input, stage, messages })
      .catch((): GateAnswer => (this.latest?.keep === null ? ALLOWED : LINK_LOST));
    // Only while the gate is closed can the answer wait for the user.
    return this.latest?.keep === null ? answer : unlessAborted(answer, signal);
  }
}
