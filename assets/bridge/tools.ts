// Registers the host's tools with pi, forwards their calls, and keeps their results short in the transcript.

import { stripVTControlCharacters } from "node:util";
import type { ExtensionAPI, Theme, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import type { Link } from "./link.ts";
import type { Welcome } from "./protocol.ts";

interface ArgumentSchema {
  properties?: Record<string, { type?: string }>;
}

/** Results that another extension stored have not been through the host. */
function inert(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n]/gu, "");
}

/** A review can take as long as the user likes, and Esc must still end the turn. */
export function unlessAborted<T>(answer: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject): void => {
    const abort = (): void => reject(new Error("The user interrupted this."));
    signal?.addEventListener("abort", abort, { once: true });
    answer.then(resolve, reject).finally((): void => signal?.removeEventListener("abort", abort));
  });
}

/** Some models send an array as a string of JSON. Whatever else is wrong is left for pi's validation to name. */
function withArraysDecoded(input: unknown, schema: ArgumentSchema): unknown {
  if (typeof input !== "object" || input === null) return input;
  const decoded: Record<string, unknown> = { ...input };
  for (const [name, value] of Object.entries(decoded)) {
    if (typeof value !== "string" || schema.properties?.[name]?.type !== "array") continue;
    try {
      decoded[name] = JSON.parse(value);
    } catch {
      // The string stays as it was sent.
    }
  }
  return decoded;
}

export function registerTools(pi: ExtensionAPI, link: Link, tools: Welcome["tools"]): void {
  for (const { name, description, parameters, active } of tools) {
    const tool: ToolDefinition<ToolDefinition["parameters"], { summary?: string } | undefined> = {
      name,
      label: name,
      description,
      parameters,
      defaultActive: active,
      executionMode: "sequential",
      prepareArguments: (input: unknown): unknown => withArraysDecoded(input, parameters),
      async execute(_id: string, input: unknown, signal: AbortSignal | undefined) {
        const { text, details, is_error, ends_turn } = await unlessAborted(link.ask("tool", { name, input }), signal);
        if (is_error) throw new Error(text);
        return { content: [{ type: "text", text }], details: details ?? undefined, terminate: ends_turn };
      },
      renderCall: (_input: unknown, theme: Theme): Text => new Text(theme.fg("toolTitle", theme.bold(name)), 0, 0),
      renderResult(result, { expanded }, theme: Theme, { isError }): Text {
        const whole: string = result.content.map((part): string => (part.type === "text" ? part.text : "")).join("\n");
        const shown: string = expanded || isError ? whole : (result.details?.summary ?? whole.split("\n")[0] ?? "");
        return new Text(theme.fg(isError ? "error" : "muted", inert(shown)), 0, 0);
      },
    };
    pi.registerTool(tool);
  }
}
