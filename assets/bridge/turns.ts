// Follows a turn from the user's input to its end, and adds what the host wants the model to be told.

import { setTimeout as sleep } from "node:timers/promises";
import type {
  BeforeAgentStartEvent,
  BeforeAgentStartEventResult,
  ExtensionContext,
  InputEvent,
  InputEventResult,
  MessageEndEvent,
  MessageStartEvent,
  SessionCompactEvent,
} from "@earendil-works/pi-coding-agent";
import type { Unstarted } from "./delivery.ts";
import type { BridgeSettings, Briefing, PromptReply } from "./protocol.ts";
import type { Parts, Requests } from "./requests.ts";
import { textOf } from "./tools.ts";

/** What a bridge that /reload has shut down leaves for the one that pi loads next. */
interface Handover {
  unstarted: Unstarted;
  onLoaded(successor: Turns): void;
}

const shared = globalThis as { piSuiteHandover?: Handover };

export class Turns {
  private readonly parts: Parts;
  private readonly requests: Requests;
  private readonly settings: BridgeSettings;
  private isAnswering: boolean = false;
  /** This is set when /reload shuts this bridge down, and resolves once the next bridge has its session. */
  private successor: Promise<Turns> | undefined;

  constructor(parts: Parts, requests: Requests, settings: BridgeSettings) {
    this.parts = parts;
    this.requests = requests;
    this.settings = settings;
    const { pi, conversation } = parts;
    pi.on("input", (event: InputEvent) => this.onInput(event));
    pi.on("before_agent_start", (event: BeforeAgentStartEvent) => this.beforeTurn(event));
    pi.on("agent_start", (): void => {
      this.isAnswering = true;
    });
    pi.on("message_start", (event: MessageStartEvent) => this.onMessageStart(event));
    pi.on("message_end", (event: MessageEndEvent): void => this.onMessageEnd(event));
    pi.on("turn_end", (): void => conversation.report({ type: "tools_ended" }));
    pi.on("session_compact", (event: SessionCompactEvent, ctx: ExtensionContext) => this.onCompacted(event, ctx));
    pi.on("agent_end", (): void => {
      this.isAnswering = false;
    });
    pi.on("agent_settled", ({ aborted }): void => conversation.report({ type: "settled", aborted }));
  }

  /**
   * pi refuses /reload during a turn, but not while it prepares a message. That message's turn then starts with the
   * extensions that were just shut down, and every tool fails with "ctx is stale". So `beforeTurn` holds such a turn
   * until the reload is over, and lets the next bridge prepare it.
   */
  handOver(): void {
    this.successor = new Promise((onLoaded: (successor: Turns) => void): void => {
      shared.piSuiteHandover = { unstarted: this.parts.delivery.unstarted(), onLoaded };
    });
  }

  takeOver(ctx: ExtensionContext): void {
    const handover: Handover | undefined = shared.piSuiteHandover;
    if (!handover) return;
    shared.piSuiteHandover = undefined;
    this.parts.delivery.inherit(handover.unstarted, ctx);
    handover.onLoaded(this);
  }

  private async onInput(event: InputEvent): Promise<InputEventResult> {
    const { commands, conversation, delivery } = this.parts;
    delivery.onInput(event);
    await conversation.ready;
    await this.requests.modelChange;
    if (await commands.intercept(event)) return { action: "handled" };
    if (event.streamingBehavior) delivery.onQueued(event.text);
    return { action: "continue" };
  }

  private async beforeTurn(event: BeforeAgentStartEvent): Promise<BeforeAgentStartEventResult> {
    const reply: PromptReply | null = this.successor ? null : await this.announceTurn(event);
    // The reload may also have begun while the host was being asked.
    if (this.successor) return this.passToSuccessor(event);
    const { calls, conversation, gate } = this.parts;
    calls.setWatch(reply?.watch ?? null);
    // By now other extensions have registered their tools, which a stand-in of ours would otherwise hide.
    if (conversation.ctx) gate.interceptBuiltins(conversation.ctx);
    Object.assign(event.systemPromptOptions.sections, reply?.sections);
    return reply?.briefing ? { message: reply.briefing } : {};
  }

  private announceTurn(event: BeforeAgentStartEvent): Promise<PromptReply | null> {
    const { pi, link, conversation, delivery } = this.parts;
    const prompt: string = "prompt" in event ? event.prompt : "";
    const typed: string = delivery.onTurn(prompt);
    conversation.forwardEntries();
    return link.askWithRetry("prompt", { typed, prompt, tools: pi.getActiveTools() }).catch((): null => null);
  }

  private async passToSuccessor(event: BeforeAgentStartEvent): Promise<BeforeAgentStartEventResult> {
    // A reload that fails loads no bridge, and must not hold the turn for ever.
    const timeout: Promise<undefined> = sleep(this.settings.silence_ms, undefined, { ref: false });
    const successor: Turns | undefined = await Promise.race([this.successor, timeout]);
    if (!successor) return {};
    await successor.parts.conversation.ready;
    return successor.beforeTurn(event);
  }

  private async onMessageStart({ message }: MessageStartEvent): Promise<void> {
    if (message.role !== "user") return;
    const { link, delivery } = this.parts;
    const prompt: string = textOf(message.content);
    const typed: string = delivery.takeQueued(prompt, message.timestamp);
    if (typed !== prompt) await link.askWithRetry("queued_prompt", { typed, prompt }).catch((): null => null);
  }

  private onMessageEnd({ message }: MessageEndEvent): void {
    if (message.role === "assistant" && this.settings.said_stop_reasons.includes(message.stopReason)) {
      this.parts.link.tell({ type: "said", text: textOf(message.content) });
    }
  }

  /** After a compaction in mid-turn no new prompt comes to carry the host's briefing, so it is sent by itself. */
  private async onCompacted({ willRetry }: SessionCompactEvent, ctx: ExtensionContext): Promise<void> {
    const { pi, link, conversation } = this.parts;
    const hasQueue: boolean = ctx.hasPendingMessages();
    if (!this.isAnswering && !willRetry && !hasQueue) return;
    conversation.forwardEntries();
    const tools: string[] = pi.getActiveTools();
    const briefing: Briefing | null = await link.askWithRetry("compacted", { tools }).catch((): null => null);
    if (!briefing) return;
    // pi takes one steering message for each request, so behind a queued one ours would get an answer of its own.
    pi.sendMessage(briefing, hasQueue ? { triggerTurn: false } : { deliverAs: "steer" });
  }
}
