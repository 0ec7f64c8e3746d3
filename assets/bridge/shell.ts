// Follows the `!commands` that pi runs, and runs one as if the user had submitted it, whatever their editor holds.

import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { type Conversation, entriesAfter } from "./conversation.ts";
import type { Editor } from "./editor.ts";
import type { Link } from "./link.ts";
import type { Done } from "./protocol.ts";
import { type Blanks, withBlanks } from "./tools.ts";

/** pi has no event for a dialog that closes or a command that ends, so the bridge looks again this often. */
const LOOK_AGAIN_MS: number = 50;

function isShellEntry(entry: SessionEntry): boolean {
  return entry.type === "message" && entry.message.role === "bashExecution";
}

/** pi tells no extension of a `!command`'s output, so it is changed as it is stored. That is not public API. */
export function blankNextOutput(ctx: ExtensionContext, blanks: Blanks): void {
  const session = ctx.sessionManager as unknown as { appendMessage(message: { role: string; output: string }): unknown };
  const append: typeof session.appendMessage = session.appendMessage;
  session.appendMessage = (message): unknown => {
    if (message.role === "bashExecution") {
      session.appendMessage = append;
      message.output = withBlanks(message.output, blanks);
    }
    return append.call(session, message);
  };
}

export class Shell {
  private readonly conversation: Conversation;
  /** While a command may be running, this holds the leaf after which its entry will come. */
  private running: { after: string | null } | undefined;
  private commandsBegun: number = 0;

  constructor(pi: ExtensionAPI, link: Link, conversation: Conversation) {
    this.conversation = conversation;
    pi.on("user_bash", async ({ command }, ctx: ExtensionContext): Promise<undefined> => {
      this.commandsBegun++;
      this.expectEntry(ctx);
      conversation.forwardEntries();
      await link.askWithRetry("user_shell", { command }).catch((): void => {});
      if (conversation.isUnwritten()) void this.forwardEntryWhenEnded();
    });
    // A move would take the entry of a command that has ended out of sight, or bring an older one into it.
    pi.on("session_before_tree", (_event, ctx: ExtensionContext): undefined => {
      this.noticeEnd(ctx);
    });
    pi.on("session_tree", (_event, ctx: ExtensionContext): void => {
      if (this.running) this.expectEntry(ctx);
    });
  }

  /** Resolves once no dialog is open and no command runs. */
  async untilFree(ctx: ExtensionContext): Promise<void> {
    const editor: Editor | undefined = this.conversation.editor;
    while (editor && !this.isFree(ctx, editor)) await sleep(LOOK_AGAIN_MS);
  }

  async run(command: string, ctx: ExtensionContext): Promise<Done> {
    const editor: Editor | undefined = this.conversation.editor;
    if (!editor) return { failed: "no_editor" };
    if (!ctx.isIdle() || !this.isFree(ctx, editor)) return "busy";
    // This is not public API, but it is the only way to run a command that leaves a draft alone and tells of its end.
    const submit: ((text: string) => unknown) | undefined = editor.focused()?.onSubmit;
    if (!submit) return { failed: "no_submit_handler" };
    const draft: string = ctx.ui.getEditorText();
    const begunBefore: number = this.commandsBegun;
    await submit(`! ${command}`);
    this.running = undefined;
    if (this.commandsBegun > begunBefore) return "ok";
    // A command that began before a reload is still running, and pi has put ours in the draft's place.
    ctx.ui.setEditorText(draft);
    this.expectEntry(ctx);
    return "busy";
  }

  /** Until there is a session file, the host learns of a command's end only from the entries that it is sent. */
  private async forwardEntryWhenEnded(): Promise<void> {
    while (this.running && this.conversation.ctx) {
      this.noticeEnd(this.conversation.ctx);
      if (this.running) await sleep(LOOK_AGAIN_MS, undefined, { ref: false });
    }
    this.conversation.forwardEntries();
  }

  private expectEntry(ctx: ExtensionContext): void {
    this.running = { after: ctx.sessionManager.getLeafId() };
  }

  private noticeEnd(ctx: ExtensionContext): void {
    if (!this.running) return;
    const { after } = this.running;
    if (entriesAfter(ctx, (id: string): boolean => id === after).some(isShellEntry)) this.running = undefined;
  }

  private isFree(ctx: ExtensionContext, editor: Editor): boolean {
    this.noticeEnd(ctx);
    return !this.running && editor.focused() !== undefined;
  }
}
