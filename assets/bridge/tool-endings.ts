// A tool can end the turn with `terminate: true`, but pi does not store that. Without a record of it, the session
// would look like that of a turn which was cut off between two tool calls.

import type { ExtensionAPI, ToolExecutionEndEvent, TurnEndEvent } from "@earendil-works/pi-coding-agent";

/** The host reads this entry as `ENDED_BY_TOOL`. */
const ENTRY: string = "pi-suite-ended-by-tool";

export function recordToolEndings(pi: ExtensionAPI): void {
  const terminatingCalls: Set<string> = new Set();
  pi.on("tool_execution_end", ({ toolCallId, result, isError }: ToolExecutionEndEvent): void => {
    // A call that was blocked or has failed can end the turn too, but it has not finished the work.
    if (result?.terminate === true && !isError) terminatingCalls.add(toolCallId);
  });
  pi.on("turn_end", ({ toolResults }: TurnEndEvent): void => {
    // pi ends the turn only if every call of the message asks for it.
    const allTerminate: boolean = toolResults.every(({ toolCallId }): boolean => terminatingCalls.has(toolCallId));
    if (toolResults.length > 0 && allTerminate) pi.appendEntry(ENTRY, { v: 1 });
    terminatingCalls.clear();
  });
}
