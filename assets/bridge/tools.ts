// Registers the host's tools with pi, forwards their calls, and keeps their results short in the transcript.

import { stripVTControlCharacters } from "node:util";
import type { ExtensionAPI, Theme, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import type { Link } from "./link.ts";
import type { ToolOutcome, Welcome } from "./protocol.ts";

/** `summary` is what the transcript shows while the result is collapsed. */
type Details = { summary?: string } | undefined;

interface ArgumentSchema {
  type?: string;
  properties?: Record<string, ArgumentSchema>;
  required?: string[];
  items?: ArgumentSchema;
}

/** Returns the text of a message or a tool result, without its images, thoughts and tool calls. */
export function textOf(content: string | readonly { type: string; text?: string }[]): string {
  if (typeof content === "string") return content;
  const texts: string[] = [];
  for (const part of content) {
    if (part.type === "text") texts.push(part.text ?? "");
  }
  return texts.join("\n");
}

export interface Blanks {
  secrets: string[];
  blank: string;
}

export function withBlanks(text: string, { secrets, blank }: Blanks): string {
  return secrets.reduce((rest: string, secret: string): string => rest.replaceAll(secret, blank), text);
}

/** Results that another extension stored have not been through the host. */
function withoutControlCharacters(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n]/gu, "");
}

/** A review can take as long as the user likes, and Esc must still end the turn. */
export function unlessAborted<T>(answer: Promise<T>, signal: AbortSignal | undefined, reason: string): Promise<T> {
  return new Promise((resolve, reject): void => {
    const abort = (): void => reject(new Error(reason));
    signal?.addEventListener("abort", abort, { once: true });
    answer.then(resolve, reject).finally((): void => signal?.removeEventListener("abort", abort));
  });
}

/** Some models send an array as a string of JSON, or its only element by itself. */
function arrayFrom(text: string, schema: ArgumentSchema): unknown {
  try {
    const decoded: unknown = JSON.parse(text);
    if (Array.isArray(decoded)) return decoded;
  } catch {
    // The text is no JSON.
  }
  return schema.items?.type === "string" ? [text] : text;
}

/** Some models fill each optional field with "". Whatever else is wrong is left for pi's validation to name. */
function tidied(input: unknown, schema: ArgumentSchema): unknown {
  const value: unknown = typeof input === "string" && schema.type === "array" ? arrayFrom(input, schema) : input;
  if (Array.isArray(value)) return value.map((element: unknown): unknown => tidied(element, schema.items ?? {}));
  if (typeof value !== "object" || value === null || !schema.properties) return value;
  const fields: Record<string, unknown> = {};
  for (const [name, field] of Object.entries(value)) {
    if (field !== "" || schema.required?.includes(name)) fields[name] = tidied(field, schema.properties[name] ?? {});
  }
  return fields;
}

export function registerTools(pi: ExtensionAPI, link: Link, { tools, settings }: Welcome): void {
  for (const { name, description, parameters, active } of tools) {
    const tool: ToolDefinition<ToolDefinition["parameters"], Details> = {
      name,
      label: name,
      description,
      parameters,
      defaultActive: active,
      executionMode: "sequential",
      prepareArguments: (input: unknown): unknown => tidied(input, parameters),
      async execute(_id: string, input: unknown, signal: AbortSignal | undefined) {
        const answer: Promise<ToolOutcome> = link.ask("tool", { name, input });
        const outcome: ToolOutcome = await unlessAborted(answer, signal, settings.interrupted);
        if (outcome.is_error) throw new Error(outcome.text);
        const details: Details = outcome.details ?? undefined;
        return { content: [{ type: "text", text: outcome.text }], details, terminate: outcome.ends_turn };
      },
      renderCall: (_input: unknown, theme: Theme): Text => new Text(theme.fg("toolTitle", theme.bold(name)), 0, 0),
      renderResult(result, { expanded }, theme: Theme, { isError }): Text {
        const whole: string = textOf(result.content);
        const summary: string = result.details?.summary ?? whole.split("\n")[0] ?? "";
        const shown: string = expanded || isError ? whole : summary;
        return new Text(theme.fg(isError ? "error" : "muted", withoutControlCharacters(shown)), 0, 0);
      },
    };
    pi.registerTool(tool);
  }
}
