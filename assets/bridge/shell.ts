// Runs a `!command` in pi as if the user had submitted it, whatever their editor holds.

import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Editor } from "./editor.ts";
import type { Done } from "./protocol.ts";

/** pi has no event for a dialog that closes or a command that ends, so these are looked at again this often. */
const LOOK_AGAIN_MS: number = 50;

function shellEntries(ctx: ExtensionContext): number {
  const isShell = (entry: SessionEntry): boolean => entry.type === "message" && entry.message.role === "bashExecution";
  return ctx.sessionManager.getEntries().filter(isShell).length;
}

export class Shell {
  /** How many commands had ended when the user's latest began, while that may be running. */
  private before: number | undefined;
  private begun: number = 0;

  constructor(pi: ExtensionAPI) {
    pi.on("user_bash", (_event, ctx: ExtensionContext): undefined => {
      this.before = shellEntries(ctx);
      this.begun++;
    });
  }

  /** Resolves once no dialog is open and no command runs. */
  async free(ctx: ExtensionContext, editor: Editor): Promise<void> {
    while (!this.isFree(ctx, editor)) await sleep(LOOK_AGAIN_MS);
  }

  /** Resolves once the command that is about to run has its entry, or `isUnloaded` says that `ctx` is stale. */
  async ended(ctx: ExtensionContext, isUnloaded: () => boolean): Promise<void> {
    const before: number = shellEntries(ctx);
    while (!isUnloaded() && shellEntries(ctx) === before) await sleep(LOOK_AGAIN_MS, undefined, { ref: false });
  }

  async run(command: string, ctx: ExtensionContext, editor: Editor | undefined): Promise<Done> {
    if (!editor) return { failed: "pi has no editor to run it in here. Use pi-suite run." };
    if (!ctx.isIdle() || !this.isFree(ctx, editor)) return "busy";
    // Not public API, but the only way to run one that leaves a draft alone and tells when it has ended.
    const submit: ((text: string) => unknown) | undefined = editor.focused()?.onSubmit;
    if (!submit) return { failed: "this version of pi gives no way to run a !command" };
    const [draft, begun] = [ctx.ui.getEditorText(), this.begun];
    await submit(`! ${command}`);
    this.before = undefined;
    if (this.begun > begun) return "ok";
    // One that began before a reload is still running, and pi has put ours in the draft's place.
    ctx.ui.setEditorText(draft);
    this.before = shellEntries(ctx);
    return "busy";
  }

  private isFree(ctx: ExtensionContext, editor: Editor): boolean {
    if (this.before !== undefined && shellEntries(ctx) > this.before) this.before = undefined;
    return this.before === undefined && editor.focused() !== undefined;
  }
}
