// Registers the host's tools with pi, forwards their calls, and keeps their results short in the transcript.

import { stripVTControlCharacters } from "node:util";
import type { ExtensionAPI, Theme, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import type { Link } from "./link.ts";
import type { Welcome } from "./protocol.ts";

/** Results that another extension stored have not been through the host. */
function inert(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n]/gu, "");
}

export function registerTools(pi: ExtensionAPI, link: Link, tools: Welcome["tools"]): void {
  for (const { name, description, parameters } of tools) {
    const tool: ToolDefinition<ToolDefinition["parameters"], { summary?: string } | undefined> = {
      name,
      label: name,
      description,
      parameters,
      executionMode: "sequential",
      async execute(_id: string, input: unknown) {
        const { text, details, is_error } = await link.ask("tool", { name, input });
        if (is_error) throw new Error(text);
        return { content: [{ type: "text", text }], details };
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
