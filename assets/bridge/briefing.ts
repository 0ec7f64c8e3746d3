// Hands pi the host's hidden message after a compaction in mid-turn, when no new prompt comes to carry it.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Link } from "./link.ts";
import type { Briefing } from "./protocol.ts";

/** `forwardEntries` makes sure that the host knows of the compaction before it is asked. */
export function briefAfterCompactions(pi: ExtensionAPI, link: Link, forwardEntries: () => void): void {
  let isAnswering: boolean = false;
  pi.on("agent_start", (): void => {
    isAnswering = true;
  });
  pi.on("agent_end", (): void => {
    isAnswering = false;
  });
  pi.on("session_compact", async ({ willRetry }, ctx: ExtensionContext): Promise<void> => {
    const hasQueue: boolean = ctx.hasPendingMessages();
    if (!isAnswering && !willRetry && !hasQueue) return;
    forwardEntries();
    const briefing: Briefing | null = await link
      .insist("compacted", { tools: pi.getActiveTools() })
      .catch((): null => null);
    if (!briefing) return;
    // pi takes one steering message for each request, so behind a queued one ours would get an answer of its own.
    pi.sendMessage(briefing, hasQueue ? { triggerTurn: false } : { deliverAs: "steer" });
  });
}
