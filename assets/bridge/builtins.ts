// Stands in for pi's built-in tools, so that the host sees a call's final input, after every extension's changes.

import {
  createBashToolDefinition,
  createEditToolDefinition,
  createWriteToolDefinition,
  type ExtensionAPI,
  SettingsManager,
  type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import type { Stage } from "./protocol.ts";

/** Resolves to the fields that replace the call's own, or to `null` for none. It rejects if the call is refused. */
export type Check = (name: string, input: unknown, stage: Stage, signal?: AbortSignal) => Promise<object | null>;

interface ShellOptions {
  shellPath?: string;
  commandPrefix?: string;
}

/** Returns the same definition that pi makes for itself. */
function define(name: string, cwd: string, shell: ShellOptions): ToolDefinition | undefined {
  switch (name) {
    case "bash":
      return createBashToolDefinition(cwd, shell) as unknown as ToolDefinition;
    case "edit":
      return createEditToolDefinition(cwd) as unknown as ToolDefinition;
    case "write":
      return createWriteToolDefinition(cwd) as unknown as ToolDefinition;
    default:
      return undefined;
  }
}

export class Builtins {
  private readonly pi: ExtensionAPI;
  private readonly check: Check;
  private readonly intercepted: Set<string> = new Set();

  constructor(pi: ExtensionAPI, check: Check) {
    this.pi = pi;
    this.check = check;
  }

  isIntercepted(name: string): boolean {
    return this.intercepted.has(name);
  }

  /** A tool that another extension has replaced is left to that extension. */
  intercept(names: string[], cwd: string): void {
    for (const { name, sourceInfo } of this.pi.getAllTools()) {
      if (names.includes(name) && sourceInfo.source === "builtin") this.replace(name, cwd);
    }
  }

  private replace(name: string, cwd: string): void {
    const settings: SettingsManager = SettingsManager.inMemory(this.pi.getSettings());
    const shellPath: string | undefined = settings.getShellPath();
    const commandPrefix: string | undefined = settings.getShellCommandPrefix();
    const original: ToolDefinition | undefined = define(name, cwd, { shellPath, commandPrefix });
    // A command that the host has rewritten holds the prefix already.
    const unprefixed: ToolDefinition | undefined = define(name, cwd, { shellPath });
    if (!original || !unprefixed) return;

    const stage: Stage = { executing: { prefix: commandPrefix ?? "", path: shellPath ?? null } };
    const execute: ToolDefinition["execute"] = async (id, input, signal, onUpdate, ctx) => {
      const changes: object | null = await this.check(name, input, stage, signal);
      if (changes === null) return original.execute(id, input, signal, onUpdate, ctx);
      return unprefixed.execute(id, { ...(input as object), ...changes }, signal, onUpdate, ctx);
    };
    // Registering a tool can switch tools on.
    const active: string[] = this.pi.getActiveTools();
    this.pi.registerTool({ ...original, defaultActive: false, execute });
    this.pi.setActiveTools(active);
    this.intercepted.add(name);
  }
}
