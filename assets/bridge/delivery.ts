// Gets one message to the model: through stdin when that is safe, and through pi's API when it is not.

import type { ExtensionAPI, ExtensionContext, InputEvent } from "@earendil-works/pi-coding-agent";
import type { Editor } from "./editor.ts";
import type { Link, RequestOf } from "./link.ts";
import type { Done } from "./protocol.ts";

type Deliver = RequestOf<"deliver">;

/** The host's message from the moment that it is sent until its turn starts, or until pi queues it. */
interface Pending {
  text: string;
  /** A message is "handed over" when pi's API has it, and "received" once pi has fired `input` for it. */
  stage: "sending" | "handed over" | "received";
  finish(done: Done): void;
}

/** The messages that pi is still preparing, so that their turn has not started. */
export interface Unstarted {
  submitted: string[];
  fromHost: string | undefined;
}

interface Queued {
  typed: string;
  /** This is when the message went on to pi's queue, in milliseconds. */
  time: number;
}

export class Delivery {
  /** Resolves once the host's message from before a reload has started its turn, or was dropped. */
  inherited: Promise<unknown> | undefined;
  private readonly pi: ExtensionAPI;
  private readonly link: Link;
  private readonly silenceMs: number;
  private pending: Pending | undefined;
  private previous: Promise<unknown> = Promise.resolve();
  /** These texts have been submitted since the last turn began. */
  private submitted: string[] = [];
  private queued: Queued[] = [];
  private openDialogs: number = 0;

  constructor(pi: ExtensionAPI, link: Link, silenceMs: number) {
    this.pi = pi;
    this.link = link;
    this.silenceMs = silenceMs;
    pi.on("ui_prompt_start", (): void => {
      this.openDialogs++;
    });
    pi.on("ui_prompt_end", (): void => {
      this.openDialogs--;
    });
  }

  unstarted(): Unstarted {
    const fromHost: string | undefined = this.pending?.stage === "sending" ? undefined : this.pending?.text;
    return { submitted: this.submitted, fromHost };
  }

  /** Goes on following the messages that the bridge before a reload was following. */
  inherit({ submitted, fromHost }: Unstarted, ctx: ExtensionContext): void {
    this.submitted = submitted;
    if (fromHost === undefined) return;
    this.inherited = this.track(fromHost, "received", ctx);
    this.previous = this.inherited;
  }

  /** This event is pi's receipt for a message, whoever sent it. */
  onInput(event: InputEvent): void {
    if (!event.streamingBehavior) this.submitted.push(event.text);
    if (event.text !== this.pending?.text) return;
    this.pending.stage = "received";
    if (event.streamingBehavior) this.pending.finish("ok");
  }

  /** A turn starts. Returns the text that was submitted for it, before any expansion. */
  onTurn(prompt: string): string {
    const typed: string = this.submitted.includes(prompt) ? prompt : (this.submitted.at(-1) ?? prompt);
    this.submitted = [];
    // What is left was taken back from the queue, or belongs to a turn that was cut off.
    this.queued = [];
    if (this.pending?.stage === "received") this.pending.finish("ok");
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
    let areKeysHeld: boolean = request.typeable;
    const releaseKeys = (): void => {
      if (areKeysHeld) this.link.tell({ type: "release" });
      areKeysHeld = false;
    };
    // An earlier message may be waiting for a dialog, which needs the user's keys.
    if (this.pending) releaseKeys();
    const done: Promise<Done> = this.previous
      .then((): Promise<Done> => this.send(request, ctx, areKeysHeld ? editor : undefined, releaseKeys))
      .finally(releaseKeys);
    this.previous = done.catch((): void => {});
    return done;
  }

  /** `editor` is given only while the user's keys are held. */
  private async send(
    { text, queue, literal }: Deliver,
    ctx: ExtensionContext,
    editor: Editor | undefined,
    releaseKeys: () => void,
  ): Promise<Done> {
    const { model, modelRegistry } = ctx;
    if (!model) return { failed: "not_signed_in" };
    if (!modelRegistry.hasConfiguredAuth(model) && !(await modelRegistry.getProviderAuth(model.provider))) {
      return { failed: "not_signed_in" };
    }
    if (!queue && !ctx.isIdle()) return "busy";
    const done: Promise<Done> = this.track(text, "sending", ctx);
    let wasTyped: boolean = false;
    if (editor?.isReady()) wasTyped = await this.type(text, editor, done);
    releaseKeys();
    if (wasTyped) return done;
    if (queue || ctx.isIdle()) {
      if (this.pending) this.pending.stage = "handed over";
      this.pi.sendUserMessage(text, { deliverAs: "followUp", expandPromptTemplates: !literal && this.isTemplate(text) });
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

  /** pi tells an extension nothing when it drops a message, so only silence can show that. */
  private track(text: string, stage: Pending["stage"], ctx: ExtensionContext): Promise<Done> {
    return new Promise((resolve: (done: Done) => void): void => {
      const finish = (done: Done): void => {
        clearInterval(silence);
        this.pending = undefined;
        resolve(done);
      };
      const silence: NodeJS.Timeout = setInterval((): void => {
        if (this.openDialogs === 0 && ctx.isIdle()) finish({ failed: "no_turn" });
      }, this.silenceMs);
      this.pending = { text, stage, finish };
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
