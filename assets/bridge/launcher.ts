// Starts each program behind the host's launcher while a tool call is open, whichever extension starts it and however.

import { ChildProcess } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

/** Every function of `node:child_process` ends in one of two calls with these options. `args` begins with the name. */
interface SpawnOptions {
  file: string;
  args: string[];
  cwd?: string;
  envPairs?: string[];
}

interface Spawner {
  spawn(options: SpawnOptions): unknown;
}

/** This has to outlive /reload, so that Node's calls are replaced only once. */
interface Launching {
  words: string[];
  openCalls: Set<string>;
}

const scope = globalThis as { piSuiteLaunching?: Launching };

function programExists({ file, cwd, envPairs }: SpawnOptions): boolean {
  const path: string = envPairs?.find((pair: string): boolean => pair.startsWith("PATH="))?.slice(5) ?? "/usr/bin:/bin";
  const folders: string[] = file.includes("/") ? [""] : path.split(delimiter);
  return folders.some((folder: string): boolean => existsSync(resolve(cwd ?? "", folder, file)));
}

function replaceSpawn(spawner: Spawner, launching: Launching): void {
  const spawn: Spawner["spawn"] = spawner.spawn;
  spawner.spawn = function (this: unknown, options: SpawnOptions): unknown {
    // A caller tells a missing program by Node's own error.
    const isLaunched: boolean = launching.openCalls.size > 0 && programExists(options);
    const args: string[] = [...launching.words, options.file, ...options.args.slice(1)];
    return spawn.call(this, isLaunched ? { ...options, file: launching.words[0] ?? "", args } : options);
  };
}

export function launchToolsPrograms(pi: ExtensionAPI, words: string[]): void {
  if (words.length === 0) return;
  if (!scope.piSuiteLaunching) {
    scope.piSuiteLaunching = { words, openCalls: new Set() };
    // Neither of these is public API, and there is no other way to see a program that an extension starts.
    replaceSpawn(ChildProcess.prototype as unknown as Spawner, scope.piSuiteLaunching);
    const internals = process as unknown as { binding(name: string): Spawner };
    replaceSpawn(internals.binding("spawn_sync"), scope.piSuiteLaunching);
  }
  const { openCalls }: Launching = scope.piSuiteLaunching;
  pi.on("tool_execution_start", ({ toolCallId }): void => void openCalls.add(toolCallId));
  pi.on("tool_execution_end", ({ toolCallId }): void => void openCalls.delete(toolCallId));
  pi.on("agent_end", (): void => openCalls.clear());
}
