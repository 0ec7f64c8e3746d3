// In a worktree, pi gets the answer that the user has given it for the checkout. It holds for that one folder.

import type { ExtensionAPI, ProjectTrustEventResult } from "@earendil-works/pi-coding-agent";

interface InheritedTrust {
  folder: string;
  trusted: boolean;
}

// The variable is taken out of pi's environment, so a bridge that is loaded anew finds the answer here.
const scope = globalThis as { piSuiteTrust?: InheritedTrust | null };
scope.piSuiteTrust ??= JSON.parse(process.env.PI_SUITE_TRUST ?? "null") as InheritedTrust | null;
delete process.env.PI_SUITE_TRUST;

export function answerProjectTrust(pi: ExtensionAPI): void {
  const inherited: InheritedTrust | null | undefined = scope.piSuiteTrust;
  if (!inherited) return;
  pi.on("project_trust", (event): ProjectTrustEventResult => {
    if (event.cwd !== inherited.folder) return { trusted: "undecided" };
    return { trusted: inherited.trusted ? "yes" : "no" };
  });
}
