// Tells the host which conversation pi has open, where its leaf is, and which entries are in no file yet.

import { existsSync } from "node:fs";
import { constants } from "node:os";
import {
  type ExtensionAPI,
  type ExtensionContext,
  getAgentDir,
  type SessionEntry,
} from "@earendil-works/pi-coding-agent";
import type { Commands } from "./commands.ts";
import { Editor } from "./editor.ts";
import type { Link, Report } from "./link.ts";
import type { Position } from "./protocol.ts";

interface UnwrittenSession {
  _rewriteFile(): void;
  flushed: boolean;
}

function hasFile(ctx: ExtensionContext): boolean {
  const file: string | undefined = ctx.sessionManager.getSessionFile();
  return file !== undefined && existsSync(file);
}

/** pi has no public way to write a conversation that has no message yet, so this does what its first message would. */
export function writeFile(ctx: ExtensionContext): void {
  if (hasFile(ctx)) return;
  const manager: UnwrittenSession = ctx.sessionManager as unknown as UnwrittenSession;
  manager._rewriteFile();
  manager.flushed = hasFile(ctx);
}

/** pi names the newest entry only through a copy of the whole list, so this is called only after a move or a load. */
function position({ sessionManager }: ExtensionContext): Position {
  return { leaf: sessionManager.getLeafId(), last: sessionManager.getEntries().at(-1)?.id ?? null };
}

/** Returns the end of the current branch that follows the last known entry, without reading the rest of it. */
export function entriesAfter(ctx: ExtensionContext, isKnown: (id: string) => boolean): SessionEntry[] {
  const entries: SessionEntry[] = [];
  let entry: SessionEntry | undefined = ctx.sessionManager.getLeafEntry();
  while (entry && !isKnown(entry.id)) {
    entries.push(entry);
    entry = entry.parentId === null ? undefined : ctx.sessionManager.getEntry(entry.parentId);
  }
  return entries.reverse();
}

export class Conversation {
  /** pi's context is here from the session's start to its shutdown. After that, every use of it would throw. */
  ctx: ExtensionContext | undefined;
  /** There is an editor only when pi runs in a terminal. */
  editor: Editor | undefined;
  /** Resolves once the host has put the conversation that was just opened in order. */
  ready: Promise<unknown> = Promise.resolve();
  private readonly link: Link;
  private readonly commands: Commands;
  /** These are the ids of the entries that the host was sent. The set is dropped once the host can read the file. */
  private forwarded: Set<string> | undefined;

  constructor(pi: ExtensionAPI, link: Link, commands: Commands) {
    this.link = link;
    this.commands = commands;
    pi.on("session_tree", (_event, ctx: ExtensionContext): void => {
      // The branch that was left may end in entries that the host has not been sent.
      this.forward((): SessionEntry[] => ctx.sessionManager.getEntries());
      link.tell({ type: "moved", ...position(ctx) });
    });
  }

  open(ctx: ExtensionContext): void {
    this.ctx = ctx;
    if (ctx.mode === "tui") {
      this.editor = new Editor(ctx, (): void => this.link.tell({ type: "escape" }));
      // These go ahead of pi's own listeners, which shut the bridge down.
      process.prependListener("SIGTERM", this.onSignal);
      process.prependListener("SIGHUP", this.onSignal);
    }
    this.announce();
    this.ready = this.link.ask("ping", {}).catch((): void => {});
  }

  close(): void {
    this.ctx = undefined;
    process.off("SIGTERM", this.onSignal);
    process.off("SIGHUP", this.onSignal);
  }

  announce(): void {
    const ctx: ExtensionContext | undefined = this.ctx;
    if (!ctx) return;
    const unwritten: SessionEntry[] = hasFile(ctx) ? [] : ctx.sessionManager.getEntries();
    this.forwarded = new Set(unwritten.map((entry: SessionEntry): string => entry.id));
    this.link.tell({
      type: "session",
      id: ctx.sessionManager.getSessionId(),
      file: ctx.sessionManager.getSessionFile() ?? null,
      cwd: ctx.cwd,
      agent_dir: getAgentDir(),
      one_shot: !ctx.hasUI,
      idle: ctx.isIdle(),
      trusted: ctx.isProjectTrusted(),
      position: position(ctx),
      lines: unwritten.map((entry: SessionEntry): string => JSON.stringify(entry)),
      replaced_extensions: this.commands.replacedExtensions(),
    });
  }

  /** Tells the host something that it can only understand once it has every entry so far. */
  report(message: Report): void {
    this.forwardEntries();
    this.link.tell(message);
  }

  /** Whether the host depends on the bridge for entries, because pi has written no file. */
  isUnwritten(): boolean {
    return this.forwarded !== undefined;
  }

  forwardEntries(): void {
    this.forward((ctx, forwarded): SessionEntry[] => entriesAfter(ctx, (id: string): boolean => forwarded.has(id)));
  }

  private forward(findEntries: (ctx: ExtensionContext, forwarded: Set<string>) => SessionEntry[]): void {
    const { ctx, forwarded } = this;
    if (!ctx || !forwarded) return;
    const lines: string[] = [];
    if (hasFile(ctx)) {
      this.forwarded = undefined;
    } else {
      for (const entry of findEntries(ctx, forwarded)) {
        if (!forwarded.has(entry.id)) lines.push(JSON.stringify(entry));
        forwarded.add(entry.id);
      }
    }
    // Even an empty list makes the host read the file.
    this.link.tell({ type: "entries", lines });
  }

  private readonly onSignal = (name: NodeJS.Signals): void => {
    this.link.tell({ type: "signalled", signal: constants.signals[name] });
  };
}
