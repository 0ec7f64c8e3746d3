// The bridge forwards pi's events to pi-suite, and does in pi what pi-suite asks. No rule of a feature lives here.
// pi loads it anew for /reload, /new, /resume and /fork.

import type { ExtensionAPI, ExtensionContext, SessionShutdownEvent } from "@earendil-works/pi-coding-agent";
import { Calls } from "./calls.ts";
import { Commands } from "./commands.ts";
import { Conversation } from "./conversation.ts";
import { Delivery } from "./delivery.ts";
import { Gate } from "./gate.ts";
import { launchToolsPrograms } from "./launcher.ts";
import { Link } from "./link.ts";
import { reportModels } from "./models.ts";
import type { Welcome } from "./protocol.ts";
import { reportAnswers, reportProviderErrors } from "./provider.ts";
import { type Parts, Requests } from "./requests.ts";
import { Shell } from "./shell.ts";
import { recordToolEndings } from "./tool-endings.ts";
import { registerTools } from "./tools.ts";
import { answerProjectTrust } from "./trust.ts";
import { Turns } from "./turns.ts";

export default async function bridge(pi: ExtensionAPI): Promise<void> {
  const link: Link = new Link();
  const welcome: Welcome = await link.open();
  const calls: Calls = new Calls(pi, link);
  // These come first, so that the host has their facts before it hears of a conversation or of a turn's end.
  reportModels(pi, link);
  reportProviderErrors(pi, link, calls);
  recordToolEndings(pi);
  answerProjectTrust(pi);
  launchToolsPrograms(pi, welcome.settings.tool_launcher);
  const commands: Commands = new Commands(pi, link, welcome.commands);
  const conversation: Conversation = new Conversation(pi, link, commands);
  const delivery: Delivery = new Delivery(pi, link, welcome.settings.silence_ms);
  reportAnswers(pi, calls);
  const gate: Gate = new Gate(pi, link, calls, welcome);
  const shell: Shell = new Shell(pi, link, conversation);
  const parts: Parts = { pi, link, calls, commands, conversation, delivery, gate, shell };
  const requests: Requests = new Requests(parts);
  const turns: Turns = new Turns(parts, requests, welcome.settings);

  pi.on("session_start", (_event, ctx: ExtensionContext): void => {
    // At load time, a tool that an installed extension also has would make pi exit. At this point ours wins.
    registerTools(pi, link, welcome);
    turns.takeOver(ctx);
    conversation.open(ctx);
  });

  pi.on("session_shutdown", async (event: SessionShutdownEvent, ctx: ExtensionContext): Promise<void> => {
    if (ctx.mode !== "tui") await link.ask("finish", {}).catch((): void => {});
    if (event.reason === "reload") turns.handOver();
    conversation.close();
    delivery.cancel();
    link.close();
  });
}
