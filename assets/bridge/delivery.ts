// Gets one message to the model: through stdin when that is safe, and through pi's API when it is not.

import type { ExtensionAPI, ExtensionContext, InputEvent } from "@earendil-works/pi-coding-agent";
import type { Editor } from "./editor.ts";
import type { Link } from "./link.ts";
import type { Deliver, Done } from "./protocol.ts";

/** pi tells an extension nothing when it drops a message, so only silence can show that. */
const SILENCE_MS: number = 30_000;

interface Pending {
  text: string;
  received: boolean;
  finish(done: Done): void;
}

interface Queued {
  typed: string;
  /** When it went on to pi's queue, in milliseconds. */
  time: number;
}

export class Delivery {
  private readonly pi: ExtensionAPI;
  private readonly link: Link;
  private pending: Pending | undefined;
  private previous: Promise<unknown> = Promise.resolve();
  /** What has been submitted since the last turn began. */
  private submitted: string[] = [];
  private queued: Queued[] = [];
  private dialogs: number = 0;

  constructor(pi: ExtensionAPI, link: Link) {
    this.pi = pi;
    this.link = link;
    pi.on("ui_prompt_start", (): void => void this.dialogs++);
    pi.on("ui_prompt_end", (): void => void this.dialogs--);
  }

  /** pi's receipt for a message, whoever sent it. */
  onInput(event: InputEvent): void {
    if (!event.streamingBehavior) this.submitted.push(event.text);
    if (event.text !== this.pending?.text) return;
    this.pending.received = true;
    if (event.streamingBehavior) this.pending.finish("ok");
  }

  /** A turn starts. Returns the text that was submitted for it, before any expansion. */
  onTurn(prompt: string): string {
    const typed: string = this.submitted.includes(prompt) ? prompt : (this.submitted.at(-1) ?? prompt);
    this.submitted = [];
    // What is left was taken back from the queue, or belongs to a turn that was cut off.
    this.queued = [];
    if (this.pending?.received) this.pending.finish("ok");
    return typed;
  }

  /** pi is about to expand `typed`, and to queue it behind the running turn. */
  onQueued(typed: string): void {
    this.queued.push({ typed, time: Date.now() });
  }

  /**
   * Returns the text that was typed for a message that leaves pi's queue. The order cannot tell, since the user may
   * take messages back and steering ones go first. But pi stamps a message with the time at which it was queued.
   */
  takeQueued(prompt: string, timestamp: number): string {
    const earlier: Queued[] = this.queued.filter(({ time }: Queued): boolean => time <= timestamp);
    const found: Queued | undefined =
      earlier.findLast(({ typed }: Queued): boolean => typed === prompt) ??
      earlier.find(({ time }: Queued): boolean => time === earlier.at(-1)?.time);
    this.queued = this.queued.filter((queued: Queued): boolean => queued !== found);
    return found?.typed ?? prompt;
  }

  deliver(request: Deliver, ctx: ExtensionContext, editor: Editor | undefined): Promise<Done> {
    let held: boolean = request.typeable;
    const release = (): void => {
      if (held) this.link.tell({ type: "release" });
      held = false;
    };
    // An earlier message may be waiting for a dialog, which needs the user's keys.
    if (this.pending) release();
    const send = (): Promise<Done> => this.send(request, ctx, held ? editor : undefined, release).finally(release);
    const done: Promise<Done> = this.previous.then(send);
    this.previous = done.catch((): void => {});
    return done;
  }

  /** `editor` is given only while the user's keys are held. */
  private async send(
    { text, queue }: Deliver,
    ctx: ExtensionContext,
    editor: Editor | undefined,
    release: () => void,
  ): Promise<Done> {
    const { model, modelRegistry } = ctx;
    if (!model || !(modelRegistry.hasConfiguredAuth(model) || (await modelRegistry.getProviderAuth(model.provider)))) {
      return { failed: "pi has no model that it is signed in to. Use /login or /model." };
    }
    if (!queue && !ctx.isIdle()) return "busy";
    const done: Promise<Done> = this.track(text, ctx);
    const typed: boolean = editor?.isReady() === true && (await this.type(text, editor, done));
    release();
    if (typed) return done;
    if (queue || ctx.isIdle()) {
      this.pi.sendUserMessage(text, { deliverAs: "followUp", expandPromptTemplates: this.isTemplate(text) });
    } else {
      this.pending?.finish("busy");
    }
    return done;
  }

  /** Resolves to false if the text was not submitted, and may be sent another way. */
  private type(text: string, editor: Editor, done: Promise<Done>): Promise<boolean> {
    const submitted: Promise<boolean> = editor.expect(text);
    this.link.tell({ type: "type", text });
    return Promise.race([submitted, done.then((): boolean => true)]);
  }

  private track(text: string, ctx: ExtensionContext): Promise<Done> {
    return new Promise((resolve: (done: Done) => void): void => {
      const finish = (done: Done): void => {
        clearInterval(silence);
        this.pending = undefined;
        resolve(done);
      };
      const silence: NodeJS.Timeout = setInterval((): void => {
        if (this.dialogs > 0 || !ctx.isIdle()) return;
        finish({ failed: "pi did not start a turn. Its reason, if it gave one, is in the transcript." });
      }, SILENCE_MS);
      this.pending = { text, received: false, finish };
    });
  }

  /** The bridge is being unloaded, and its context is about to throw. */
  cancel(): void {
    this.pending?.finish("busy");
  }

  /** Whether `text` calls a prompt template or a skill, and not some command of the same name. */
  private isTemplate(text: string): boolean {
    const name: string | undefined = /^\/(\S+)/.exec(text)?.[1];
    const sources: string[] = this.pi
      .getCommands()
      .filter((command): boolean => command.name === name)
      .map((command): string => command.source);
    return sources.length > 0 && !sources.includes("extension");
  }
}
