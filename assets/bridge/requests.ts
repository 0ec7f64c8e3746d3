// Does in pi what the host asks, and reports the result of each request that has a ticket.

import type { ExtensionAPI, ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Calls } from "./calls.ts";
import type { Commands } from "./commands.ts";
import { type Conversation, writeFile } from "./conversation.ts";
import type { Delivery } from "./delivery.ts";
import type { Gate } from "./gate.ts";
import type { Link, Request, RequestOf } from "./link.ts";
import { fullName, type Model, reportModel } from "./models.ts";
import type { Done } from "./protocol.ts";
import { blankNextOutput, type Shell } from "./shell.ts";

export interface Parts {
  pi: ExtensionAPI;
  link: Link;
  calls: Calls;
  commands: Commands;
  conversation: Conversation;
  delivery: Delivery;
  gate: Gate;
  shell: Shell;
}

/** `name` is either `provider/id` or an id alone, which several providers may have. */
function modelsNamed(name: string, ctx: ExtensionContext): Model[] {
  const available: Model[] = ctx.modelRegistry.getAvailable();
  const exact: Model[] = available.filter((model: Model): boolean => fullName(model) === name);
  if (exact.length > 0) return exact;
  return available.filter((model: Model): boolean => model.id === name);
}

export class Requests {
  /** Resolves once the latest change of model is over, whether or not it worked. */
  modelChange: Promise<unknown> = Promise.resolve();
  /** Resolves once the latest move in the tree is over, whether or not it worked. */
  private move: Promise<unknown> = Promise.resolve();
  private readonly parts: Parts;

  constructor(parts: Parts) {
    this.parts = parts;
    parts.link.onRequest = (request: Request): void => void this.answer(request);
    parts.link.onReconnect = async (): Promise<void> => {
      // The host would take the end of a move that it has forgotten for the user's doing.
      await this.move;
      parts.conversation.announce();
    };
  }

  private async answer(request: Request): Promise<void> {
    const { conversation } = this.parts;
    if (!conversation.ctx) return;
    let result: Done;
    try {
      result = await this.perform(request, conversation.ctx);
    } catch (error: unknown) {
      result = { failed: { error: error instanceof Error ? error.message : String(error) } };
    }
    if (conversation.ctx && "ticket" in request) conversation.report({ type: "done", ticket: request.ticket, result });
  }

  private perform(request: Request, ctx: ExtensionContext): Done | Promise<Done> {
    const { pi, link, calls, conversation, delivery, gate, shell } = this.parts;
    switch (request.type) {
      case "await_idle":
        return this.awaitIdle(request, ctx);
      case "choose":
        return this.choose(request, ctx);
      case "deliver":
        return delivery.deliver(request, ctx, conversation.editor);
      case "navigate":
        return this.navigate(request.target, ctx);
      case "shell":
        return shell.run(request.command, ctx);
      case "blank_shell":
        blankNextOutput(ctx, request);
        return "ok";
      case "abort_shell":
        conversation.editor?.focused()?.onEscape?.();
        return "ok";
      case "share":
        pi.sendMessage({ customType: "pi-suite", content: request.text, display: true }, { triggerTurn: false });
        return "ok";
      case "set_active_tools":
        gate.setActiveTools(request);
        return "ok";
      case "append":
        pi.appendEntry(request.name, request.data);
        return "ok";
      case "save":
        writeFile(ctx);
        return "ok";
      case "notify":
        ctx.ui.notify(request.text, request.level);
        return "ok";
      case "end_call":
        calls.end(request.call);
        return "ok";
      case "read_draft":
        link.tell({ type: "draft", text: ctx.ui.getEditorText() });
        return "ok";
      case "restore_draft":
        ctx.ui.setEditorText(request.text + ctx.ui.getEditorText());
        return "ok";
      case "abort":
        ctx.abort();
        return "ok";
    }
  }

  private async untilIdle(ctx: ExtensionContext): Promise<void> {
    const { commands, delivery } = this.parts;
    // pi calls itself idle while it prepares a message, and the host would send that message again.
    if (delivery.inherited) await delivery.inherited;
    while (!ctx.isIdle()) {
      const commandContext: ExtensionCommandContext = await commands.context();
      await commandContext.waitForIdle();
    }
  }

  private async awaitIdle(request: RequestOf<"await_idle">, ctx: ExtensionContext): Promise<Done> {
    const { pi, link, shell } = this.parts;
    if (request.shell) await shell.untilFree(ctx);
    await this.untilIdle(ctx);
    reportModel(pi, link, ctx.model);
    return "ok";
  }

  private async choose(request: RequestOf<"choose">, ctx: ExtensionContext): Promise<Done> {
    await this.untilIdle(ctx);
    const change: Promise<Done> = this.changeModel(request, ctx);
    this.modelChange = change.catch((): void => {});
    return change;
  }

  private async changeModel({ model: name, thinking }: RequestOf<"choose">, ctx: ExtensionContext): Promise<Done> {
    const { pi } = this.parts;
    if (name !== null) {
      const [model, another] = modelsNamed(name, ctx);
      if (model && another) return { failed: { ambiguous_model: { name, example: fullName(model) } } };
      if (!model || !(await pi.setModel(model))) return { failed: { unknown_model: name } };
    }
    // A change of model resets the thinking level, so the level comes second.
    if (thinking !== null) pi.setThinkingLevel(thinking);
    return "ok";
  }

  private async navigate(target: string, ctx: ExtensionContext): Promise<Done> {
    const commandContext: ExtensionCommandContext = await this.parts.commands.context();
    if (!ctx.isIdle()) return "busy";
    const move: Promise<{ cancelled: boolean }> = commandContext.navigateTree(target);
    this.move = move.catch((): void => {});
    const { cancelled } = await move;
    return cancelled ? { failed: "move_cancelled" } : "ok";
  }
}
