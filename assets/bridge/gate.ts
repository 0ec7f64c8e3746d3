// Asks the host before each tool call, and changes the active tools as it says.

import type { ExtensionAPI, ToolCallEvent, ToolCallEventResult } from "@earendil-works/pi-coding-agent";
import type { Link } from "./link.ts";
import type { Retool } from "./protocol.ts";

export class Gate {
  private readonly pi: ExtensionAPI;
  private readonly link: Link;
  /** Until the host has said otherwise, it may be planning. */
  private guarded: boolean = true;

  constructor(pi: ExtensionAPI, link: Link) {
    this.pi = pi;
    this.link = link;
    pi.on("tool_call", (event: ToolCallEvent) => this.check(event));
  }

  retool({ keep, add, remove }: Retool): void {
    this.guarded = keep !== null;
    const all = this.pi.getAllTools().map(({ name, description }) => ({ name, description: description.slice(0, 200) }));
    const before: string[] = this.pi.getActiveTools();
    const wanted: string[] = [...new Set([...before, ...add])].filter(
      (name: string): boolean =>
        !remove.includes(name) && (keep?.includes(name) ?? true) && all.some((tool): boolean => tool.name === name),
    );
    const added: string[] = wanted.filter((name: string): boolean => !before.includes(name));
    const hidden: string[] = before.filter((name: string): boolean => !wanted.includes(name));
    if (added.length + hidden.length > 0) this.pi.setActiveTools(wanted);
    if (keep !== null) this.link.tell({ type: "retooled", all, hidden, added });
  }

  private async check(event: ToolCallEvent): Promise<ToolCallEventResult | undefined> {
    const answer = await this.link.insist("gate", { name: event.toolName, input: event.input }).catch((): null => null);
    if (answer === null) {
      return this.guarded ? { block: true, reason: "Plan mode refused this: the link to pi-suite is lost." } : undefined;
    }
    if (answer.block !== null) return { block: true, reason: answer.block };
    Object.assign(event.input, answer.input);
    return undefined;
  }
}
