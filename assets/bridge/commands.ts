// Registers the host's slash commands with pi, and forwards their calls.

import { randomUUID } from "node:crypto";
import type { ExtensionAPI, ExtensionCommandContext, InputEvent, SlashCommandInfo } from "@earendil-works/pi-coding-agent";
import type { Link } from "./link.ts";
import { reportCatalog } from "./models.ts";
import type { CommandInfo, ReplacedExtension } from "./protocol.ts";

export class Commands {
  private readonly pi: ExtensionAPI;
  private readonly link: Link;
  private readonly table: CommandInfo[];
  /** The bridge calls one of its own commands with this argument, which nobody types, to get a command's context. */
  private readonly contextRequest: string = randomUUID();
  private commandContext: Promise<ExtensionCommandContext> | undefined;
  private onContext: (ctx: ExtensionCommandContext) => void = (): void => {};

  constructor(pi: ExtensionAPI, link: Link, table: CommandInfo[]) {
    this.pi = pi;
    this.link = link;
    this.table = table;
    for (const { name, description } of table) {
      pi.registerCommand(name, {
        description,
        getArgumentCompletions: (prefix: string) => link.ask("complete", { name, prefix }).catch((): null => null),
        handler: async (args: string, ctx: ExtensionCommandContext): Promise<void> => {
          if (args === this.contextRequest) return this.onContext(ctx);
          // The user may have logged in to a provider since the last report.
          reportCatalog(link, ctx);
          await link.ask("command", { name, args });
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
    const command: CommandInfo | undefined = this.table.find((row): boolean => row.name === name);
    if (!command || event.source === "extension") return false;
    await this.link.ask("command", { name: command.name, args }).catch((): void => {});
    return true;
  }

  /** Returns the other extensions whose commands pi has renamed, as in `plan:2`, because we have the same. */
  replacedExtensions(): ReplacedExtension[] {
    const ourPath: string | undefined = this.firstOfOurs()?.sourceInfo.path;
    const byPath: Map<string, ReplacedExtension> = new Map();
    for (const { name, source, sourceInfo } of this.pi.getCommands()) {
      const originalName: string = name.replace(/:\d+$/, "");
      const clashes: boolean = this.table.some((row): boolean => row.name === originalName);
      if (!clashes || source !== "extension" || sourceInfo.path === ourPath) continue;
      const extension: ReplacedExtension = byPath.get(sourceInfo.path) ?? {
        package: sourceInfo.origin === "package" ? sourceInfo.source : null,
        path: sourceInfo.path,
        in_project: sourceInfo.scope === "project",
        commands: [],
      };
      extension.commands.push(name);
      byPath.set(sourceInfo.path, extension);
    }
    return [...byPath.values()];
  }

  /** Moving in the tree and waiting for idleness exist only in a command's context. */
  context(): Promise<ExtensionCommandContext> {
    this.commandContext ??= new Promise((resolve: (ctx: ExtensionCommandContext) => void): void => {
      this.onContext = resolve;
      const ours: SlashCommandInfo | undefined = this.firstOfOurs();
      if (!ours) throw new Error("pi has not registered pi-suite's commands.");
      this.pi.sendUserMessage(`/${ours.name} ${this.contextRequest}`, { expandPromptTemplates: true });
    });
    return this.commandContext;
  }

  /** Finds our first command, under whatever name pi has given it. */
  private firstOfOurs(): SlashCommandInfo | undefined {
    return this.pi.getCommands().find((row): boolean => row.description === this.table[0]?.description);
  }
}
