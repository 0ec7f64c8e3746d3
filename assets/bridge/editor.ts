// Guards a paste into pi's editor, so that it can only ever submit its own text.

import { CustomEditor, type ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Component, getKeybindings, isKeyRelease, type TUI } from "@earendil-works/pi-tui";

const PASTE_START: string = "\x1b[200~";
const PASTE_END: string = "\x1b[201~";

interface Expected {
  paste: string;
  stage: "due" | "pasted" | "dropped";
  finish(submitted: boolean): void;
}

export class Editor {
  private readonly ctx: ExtensionContext;
  private tui: (TUI & { getFocusedComponent?(): Component | null }) | undefined;
  private expected: Expected | undefined;

  constructor(ctx: ExtensionContext, onIdleEscape: () => void) {
    this.ctx = ctx;
    // A widget's factory is the only way to the TUI. The widget is gone again before anything is drawn.
    ctx.ui.setWidget("pi-suite", (tui: TUI): Component => {
      this.tui = tui;
      return { render: (): string[] => [], invalidate: (): void => {} };
    });
    ctx.ui.setWidget("pi-suite", undefined);
    ctx.ui.onTerminalInput((data: string): { consume: boolean } | undefined => {
      if (this.isIdleEscape(data)) onIdleEscape();
      return this.mustDrop(data) ? { consume: true } : undefined;
    });
  }

  /** Returns the editor if keys go to it now. They do not while a dialog or $EDITOR is open. */
  focused(): CustomEditor | undefined {
    const component: Component | null | undefined = this.tui?.getFocusedComponent?.();
    const isReading: boolean = process.stdin.isRaw && !process.stdin.isPaused();
    return isReading && component instanceof CustomEditor ? component : undefined;
  }

  /** Whether a paste and Enter would start a turn with just the pasted text. */
  isReady(): boolean {
    return this.enterSubmits() && this.ctx.ui.getEditorText() === "";
  }

  /** Resolves when the paste of `text` and its Enter have arrived: to false if they were dropped as no longer safe. */
  expect(text: string): Promise<boolean> {
    return new Promise((finish: (submitted: boolean) => void): void => {
      this.expected = { paste: PASTE_START + text + PASTE_END, stage: "due", finish };
    });
  }

  private enterSubmits(): boolean {
    return (
      this.ctx.isIdle() &&
      this.ctx.ui.getEditorComponent() === undefined &&
      this.focused()?.disableSubmit === false &&
      getKeybindings().matches("\r", "tui.input.submit") &&
      !getKeybindings().matches("\r", "tui.input.newLine")
    );
  }

  /** Whether `data` is the interrupt key, with no turn to abort and no list or dialog to close. */
  private isIdleEscape(data: string): boolean {
    // Each key's echo waits for this, and a letter cannot be that key.
    if (data >= " " && data !== "\x7f") return false;
    const pressed: boolean = getKeybindings().matches(data, "app.interrupt") && !isKeyRelease(data);
    return pressed && this.ctx.isIdle() && this.focused()?.isShowingAutocomplete() === false;
  }

  private mustDrop(data: string): boolean {
    const expected: Expected | undefined = this.expected;
    if (expected?.stage === "due") {
      if (data !== expected.paste) return false;
      expected.stage = this.isReady() ? "pasted" : "dropped";
      return expected.stage === "dropped";
    }
    if (!expected || data !== "\r") return false;
    const submitted: boolean = expected.stage === "pasted" && this.enterSubmits();
    if (expected.stage === "pasted" && !submitted) this.ctx.ui.setEditorText("");
    this.expected = undefined;
    expected.finish(submitted);
    return !submitted;
  }
}
