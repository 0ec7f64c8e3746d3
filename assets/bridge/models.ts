// Reports which model is chosen, and which others pi can use.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Link } from "./link.ts";
import type { KnownModel } from "./protocol.ts";

export type Model = NonNullable<ExtensionContext["model"]>;

export function fullName(model: Model): string {
  return `${model.provider}/${model.id}`;
}

export function reportModel(pi: ExtensionAPI, link: Link, model: Model | undefined): void {
  link.tell({ type: "model", model: model ? fullName(model) : null, thinking: pi.getThinkingLevel() });
}

function factsOf(model: Model): KnownModel {
  // A router has no price of its own. Its answers have that of the model which gave them.
  const isRouter: boolean = model.api === "pi-virtual" || fullName(model).endsWith("openrouter/auto");
  return {
    name: fullName(model),
    is_priced: isRouter || Boolean(model.cost?.input || model.cost?.output),
    window: model.contextWindow > 0 ? Math.min(Math.floor(model.contextWindow), 2 ** 31) : null,
  };
}

export function reportCatalog(link: Link, ctx: ExtensionContext, current: Model | undefined = ctx.model): void {
  const others: Model[] = ctx.modelRegistry
    .getAvailable()
    .filter((model: Model): boolean => !current || fullName(model) !== fullName(current));
  const models: KnownModel[] = (current ? [current, ...others] : others).map(factsOf);
  link.tell({ type: "catalog", current_model: current ? fullName(current) : null, models });
}

export function reportModels(pi: ExtensionAPI, link: Link): void {
  function report(current: Model | undefined, ctx: ExtensionContext): void {
    reportCatalog(link, ctx, current);
    reportModel(pi, link, current);
  }

  pi.on("session_start", (_event, ctx: ExtensionContext): void => report(ctx.model, ctx));
  pi.on("model_select", ({ model }, ctx: ExtensionContext): void => report(model, ctx));
  pi.on("thinking_level_select", (_event, ctx: ExtensionContext): void => reportModel(pi, link, ctx.model));
}
