// Stands in for pi's built-in tools, so that the host sees a call's final input, after every extension's changes,
// and can end one call without its turn.

import {
  type BashSpawnHook,
  type BashToolOptions,
  createBashToolDefinition,
  createEditToolDefinition,
  createWriteToolDefinition,
  type ExtensionAPI,
  SettingsManager,
  type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import type { Calls, CallControls } from "./calls.ts";
import type { Stage } from "./protocol.ts";

/** Resolves to the fields that replace the call's own, or to `null` for none. It rejects if the call is refused. */
export type Check = (name: string, input: unknown, stage: Stage, signal?: AbortSignal) => Promise<object | null>;

/** Returns the same definition that pi makes for itself. */
function define(name: string, cwd: string, shell: BashToolOptions): ToolDefinition | undefined {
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
  private readonly calls: Calls;
  private readonly check: Check;
  private readonly intercepted: Set<string> = new Set();

  constructor(pi: ExtensionAPI, calls: Calls, check: Check) {
    this.pi = pi;
    this.calls = calls;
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
    if (!original) return;

    const stage: Stage = { executing: { prefix: commandPrefix ?? "", path: shellPath ?? null } };
    const execute: ToolDefinition["execute"] = async (id, input, signal, onUpdate, ctx) => {
      const changes: object | null = await this.check(name, input, stage, signal);
      const controls: CallControls | undefined = this.calls.onExecute(id, name, signal);
      const spawnHook: BashSpawnHook = (spawn) => ({ ...spawn, env: { ...spawn.env, ...controls?.variables } });
      // A command that the host has rewritten holds the prefix already.
      const shell: BashToolOptions = { shellPath, spawnHook, commandPrefix: changes ? undefined : commandPrefix };
      const tool: ToolDefinition = define(name, cwd, shell) ?? original;
      return tool.execute(id, { ...(input as object), ...changes }, controls?.signal ?? signal, onUpdate, ctx);
    };
    // Registering a tool can switch tools on.
    const active: string[] = this.pi.getActiveTools();
    this.pi.registerTool({ ...original, defaultActive: false, execute });
    this.pi.setActiveTools(active);
    this.intercepted.add(name);
  }
}
