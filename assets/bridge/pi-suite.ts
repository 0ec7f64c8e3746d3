// The bridge: forwards pi's events to pi-suite, and does in pi what pi-suite asks. No rule of a feature lives here.

import { existsSync } from "node:fs";
import { constants } from "node:os";
import {
  type BeforeAgentStartEventResult,
  type ExtensionAPI,
  type ExtensionContext,
  getAgentDir,
  type InputEventResult,
  type SessionEntry,
} from "@earendil-works/pi-coding-agent";
import { briefAfterCompactions } from "./briefing.ts";
import { getCapabilities, setCapabilities } from "@earendil-works/pi-tui";
import { Commands } from "./commands.ts";
import { Delivery } from "./delivery.ts";
import { Editor } from "./editor.ts";
import { Gate } from "./gate.ts";
import { Link } from "./link.ts";
import type { Done, Position, Report, Request, Welcome } from "./protocol.ts";
import { Shell } from "./shell.ts";
import { registerTools } from "./tools.ts";

function fullName(model: { provider: string; id: string }): string {
  return `${model.provider}/${model.id}`;
}

/**
 * The pane cannot draw images. The host says so in PI_IMAGE_PROTOCOL, but pi's setting `terminal.images` overrides that,
 * and pi applies the setting anew when a reload has changed it.
 */
function turnImagesOff(ctx: ExtensionContext): void {
  if (ctx.mode === "tui") setCapabilities({ ...getCapabilities(), images: null });
}

export default async function bridge(pi: ExtensionAPI): Promise<void> {
  const link: Link = new Link();
  const welcome: Welcome = await link.open();
  const commands: Commands = new Commands(pi, link, welcome.commands);
  const delivery: Delivery = new Delivery(pi, link);
  const gate: Gate = new Gate(pi, link);
  const shell: Shell = new Shell(pi);
  let session: ExtensionContext | undefined;
  let editor: Editor | undefined;
  /** Resolves once the host has put a conversation that was just opened in order. */
  let opened: Promise<unknown> = Promise.resolve();
  let choosing: Promise<unknown> = Promise.resolve();
  let moving: Promise<unknown> = Promise.resolve();
  /** How many entries the host has been sent, or `undefined` once it can read them from the file. */
  let forwarded: number | undefined = 0;

  function forwardEntries(): void {
    if (!session || forwarded === undefined) return;
    if (existsSync(session.sessionManager.getSessionFile() ?? "")) {
      forwarded = undefined;
      link.tell({ type: "entries", lines: [] });
      return;
    }
    const entries: SessionEntry[] = session.sessionManager.getEntries().slice(forwarded);
    forwarded += entries.length;
    link.tell({ type: "entries", lines: entries.map((entry: SessionEntry): string => JSON.stringify(entry)) });
  }

  function report(message: Report): void {
    forwardEntries();
    link.tell(message);
  }

  function position({ sessionManager }: ExtensionContext): Position {
    return { leaf: sessionManager.getLeafId(), last: sessionManager.getEntries().at(-1)?.id ?? null };
  }

  function announce(): void {
    if (!session) return;
    const { sessionManager, cwd, hasUI } = session;
    const [id, file] = [sessionManager.getSessionId(), sessionManager.getSessionFile()];
    const lines: string[] = existsSync(file ?? "")
      ? []
      : sessionManager.getEntries().map((entry: SessionEntry): string => JSON.stringify(entry));
    forwarded = lines.length;
    const info = { id, file, cwd, agent_dir: getAgentDir(), one_shot: !hasUI, position: position(session), lines };
    link.tell({ type: "session", ...info, idle: session.isIdle(), rivals: commands.rivals() });
  }

  async function idle(ctx: ExtensionContext): Promise<void> {
    while (!ctx.isIdle()) await (await commands.context()).waitForIdle();
  }

  async function choose({ model, thinking }: Request & { type: "choose" }, ctx: ExtensionContext): Promise<void> {
    if (model !== null) await setModel(model, ctx);
    // After the model, whose change resets it.
    if (thinking !== null) pi.setThinkingLevel(thinking);
  }

  async function setModel(name: string, ctx: ExtensionContext): Promise<void> {
    const available = ctx.modelRegistry.getAvailable();
    const exact = available.filter((model): boolean => fullName(model) === name);
    const [model, ...others] = exact.length > 0 ? exact : available.filter((model): boolean => model.id === name);
    if (model && others.length > 0) throw new Error(`several providers have ${name}: write it as ${fullName(model)}`);
    if (!model || !(await pi.setModel(model))) throw new Error(`pi has no model ${name} that it is signed in to`);
  }

  async function perform(request: Request, ctx: ExtensionContext): Promise<Done> {
    switch (request.type) {
      case "await_idle":
        if (request.shell && editor) await shell.free(ctx, editor);
        await idle(ctx);
        link.tell({ type: "model", model: ctx.model && fullName(ctx.model), thinking: pi.getThinkingLevel() });
        break;
      case "choose":
        await idle(ctx);
        choosing = choose(request, ctx);
        await choosing;
        break;
      case "deliver":
        return delivery.deliver(request, ctx, editor);
      case "navigate": {
        const tree = await commands.context();
        if (!ctx.isIdle()) return "busy";
        const move = tree.navigateTree(request.target);
        moving = move;
        const { cancelled } = await move;
        if (cancelled) return { failed: "another extension cancelled the move" };
        break;
      }
      case "shell":
        return shell.run(request.command, ctx, editor);
      case "abort_shell":
        editor?.focused()?.onEscape?.();
        break;
      case "share":
        pi.sendMessage({ customType: "pi-suite", content: request.text, display: true }, { triggerTurn: false });
        break;
      case "retool":
        gate.retool(request);
        break;
      case "append":
        pi.appendEntry(request.name, request.data);
        break;
      case "notify":
        ctx.ui.notify(request.text, request.level);
        break;
      case "abort":
        ctx.abort();
        break;
    }
    return "ok";
  }

  function signalled(name: NodeJS.Signals): void {
    link.tell({ type: "signalled", signal: constants.signals[name] });
  }

  // The host would take the end of a move that it has forgotten for the user's doing.
  link.onReconnect = (): Promise<void> => moving.then(announce, announce);
  link.onRequest = (request: Request): void => {
    if (!session) return;
    void perform(request, session)
      .catch((error: unknown): Done => ({ failed: error instanceof Error ? error.message : String(error) }))
      .then((result: Done): void => {
        if (session && "ticket" in request) report({ type: "done", ticket: request.ticket, result });
      });
  };

  pi.on("session_start", (_event, ctx: ExtensionContext): void => {
    session = ctx;
    turnImagesOff(ctx);
    // At load time, a tool that an installed extension also has would make pi exit. Now ours wins.
    registerTools(pi, link, welcome.tools);
    editor = ctx.mode === "tui" ? new Editor(ctx, (): void => link.tell({ type: "escape" })) : undefined;
    // Ahead of pi's own listeners, which shut the bridge down.
    if (editor) process.prependListener("SIGTERM", signalled).prependListener("SIGHUP", signalled);
    announce();
    opened = link.ask("ping", {}).catch((): void => {});
  });
  pi.on("session_shutdown", async (_event, ctx: ExtensionContext): Promise<void> => {
    if (ctx.mode !== "tui") await link.ask("finish", {}).catch((): void => {});
    session = undefined;
    process.off("SIGTERM", signalled).off("SIGHUP", signalled);
    delivery.cancel();
    link.close();
  });
  pi.on("session_tree", (_event, ctx: ExtensionContext): void => report({ type: "moved", ...position(ctx) }));
  pi.on("input", async (event): Promise<InputEventResult> => {
    delivery.onInput(event);
    await opened;
    await choosing.catch((): void => {});
    if (await commands.intercept(event)) return { action: "handled" };
    if (event.streamingBehavior) delivery.onQueued(event.text);
    return { action: "continue" };
  });
  pi.on("message_start", async ({ message }): Promise<void> => {
    if (message.role !== "user") return;
    const parts = typeof message.content === "string" ? [{ text: message.content }] : message.content;
    const prompt: string = parts.flatMap((part): string[] => ("text" in part ? [part.text] : [])).join("\n");
    const typed: string = delivery.takeQueued(prompt, message.timestamp);
    if (typed !== prompt) await link.insist("queued_prompt", { typed, prompt }).catch((): null => null);
  });
  pi.on("turn_start", (_event, ctx: ExtensionContext): void => turnImagesOff(ctx));
  pi.on("before_agent_start", async (event): Promise<BeforeAgentStartEventResult> => {
    const prompt: string = "prompt" in event ? event.prompt : "";
    const typed: string = delivery.onTurn(prompt);
    forwardEntries();
    const reply = await link.insist("prompt", { typed, prompt, tools: pi.getActiveTools() }).catch((): null => null);
    Object.assign(event.systemPromptOptions.sections, reply?.sections);
    return reply?.briefing ? { message: reply.briefing } : {};
  });
  briefAfterCompactions(pi, link, forwardEntries);
  pi.on("message_end", ({ message }): void => {
    if (message.role !== "assistant" || !["stop", "toolUse"].includes(message.stopReason)) return;
    const text: string = message.content.map((part): string => (part.type === "text" ? part.text : "")).join("\n");
    link.tell({ type: "said", text });
  });
  pi.on("user_bash", async ({ command }, ctx: ExtensionContext): Promise<undefined> => {
    forwardEntries();
    await link.insist("user_shell", { command }).catch((): void => {});
    // Until there is a session file, the host learns of the command's end only from the entries that we send.
    if (forwarded !== undefined) void shell.ended(ctx, (): boolean => session === undefined).then(forwardEntries);
  });
  pi.on("turn_end", (): void => report({ type: "tools_ended" }));
  pi.on("agent_settled", (event): void => report({ type: "settled", aborted: event.aborted }));
}
