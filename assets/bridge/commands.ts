// Registers the host's slash commands with pi, and forwards their calls.

import { randomUUID } from "node:crypto";
import type { ExtensionAPI, ExtensionCommandContext, InputEvent, SlashCommandInfo } from "@earendil-works/pi-coding-agent";
import type { Link } from "./link.ts";
import type { Rival, Welcome } from "./protocol.ts";

export class Commands {
  private readonly pi: ExtensionAPI;
  private readonly link: Link;
  private readonly table: Welcome["commands"];
  /** An argument that nobody types, with which the bridge calls one of its own commands. */
  private readonly knock: string = randomUUID();
  private reached: Promise<ExtensionCommandContext> | undefined;
  private arrive: (ctx: ExtensionCommandContext) => void = (): void => {};

  constructor(pi: ExtensionAPI, link: Link, table: Welcome["commands"]) {
    this.pi = pi;
    this.link = link;
    this.table = table;
    for (const { name, description } of table) {
      pi.registerCommand(name, {
        description,
        getArgumentCompletions: (prefix: string) => link.ask("complete", { name, prefix }).catch((): null => null),
        handler: async (args: string, ctx: ExtensionCommandContext): Promise<void> => {
          if (args === this.knock) this.arrive(ctx);
          else await link.ask("command", { name, args });
        },
      });
    }
  }

  /**
   * Runs one of our commands that pi took for a message, and tells whether it was one. That happens when a line
   * break follows the name, or when another extension has the same command and pi has renamed both.
   */
  async intercept(event: InputEvent): Promise<boolean> {
    const [, name, args = ""] = /^\/(\S+)(?:\s(.*))?$/s.exec(event.text) ?? [];
    const command = this.table.find((row): boolean => row.name === name);
    if (!command || event.source === "extension") return false;
    await this.link.ask("command", { name: command.name, args }).catch((): void => {});
    return true;
  }

/** The other extensions whose commands pi has renamed because we have the same. */
  rivals(): Rival[] {
    const ours: string | undefined = this.first()?.sourceInfo.path;
    const found: Map<string, Rival> = new Map();
    for (const { name, source, sourceInfo } of this.pi.getCommands()) {
      const clashes: boolean = this.table.some((row): boolean => row.name === name.replace(/:\d+$/, ""));
      if (!clashes || source !== "extension" || sourceInfo.path === ours) continue;
      const { path, origin, scope } = sourceInfo;
      const from: string | null = origin === "package" ? sourceInfo.source : null;
      const rival: Rival = found.get(path) ?? { package: from, path, in_project: scope === "project", commands: [] };
      rival.commands.push(name);
      found.set(path, rival);
    }
    return [...found.values()];
  }

  /** Our first command, under whatever name pi has given it. */
  private first(): SlashCommandInfo | undefined {
    return this.pi.getCommands().find((row): boolean => row.description === this.table[0]?.description);
  }

  
  /** Moving in the tree and waiting for idleness exist only in a command's context. */
  context(): Promise<ExtensionCommandContext> {
    this.reached ??= new Promise((arrive: (ctx: ExtensionCommandContext) => void): void => {
      this.arrive = arrive;
      const ours: SlashCommandInfo | undefined = this.first();
      if (!ours) throw new Error("pi has not registered pi-suite's commands.");
      this.pi.sendUserMessage(`/${ours.name} ${this.knock}`, { expandPromptTemplates: true });
    });
    return this.reached;
  }
}
