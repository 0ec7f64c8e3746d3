// Reports facts about the model's provider: how a request failed, which model is chosen, and which have no price.

import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { isRetryableAssistantError } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext, MessageEndEvent } from "@earendil-works/pi-coding-agent";
import type { Link } from "./link.ts";
import { fullName, type Model, reportModel } from "./requests.ts";

/** Node's `fetch` tells of each response on this channel. Listening changes nothing about the request. */
const RESPONSE_CHANNEL: string = "undici:request:headers";

interface Response {
  status: number;
  headers: Record<string, string>;
}

interface FetchEvent {
  request: { origin: unknown; method: string };
  /** Over HTTP/1, the headers are a list in which names and values take turns. */
  response: { statusCode: number; headers: unknown[] | Record<string, unknown> };
}

function headerPairs(headers: FetchEvent["response"]["headers"]): [string, unknown][] {
  if (!Array.isArray(headers)) return Object.entries(headers);
  const pairs: [string, unknown][] = [];
  for (let index: number = 0; index < headers.length; index += 2) {
    pairs.push([String(headers[index]), headers[index + 1]]);
  }
  return pairs;
}

/** Other headers may hold cookies or an account's name, and so they stay in pi. */
function retryHeaders(headers: FetchEvent["response"]["headers"]): Record<string, string> {
  const kept: Record<string, string> = {};
  for (const [name, value] of headerPairs(headers)) {
    if (name.toLowerCase().startsWith("retry-")) kept[name.toLowerCase()] = String(value);
  }
  return kept;
}

export function reportProviderErrors(pi: ExtensionAPI, link: Link): void {
  /** This is the address of the model while a request to it is under way. */
  let baseUrl: string | undefined;
  let latest: Response | undefined;

  // pi 1.3.0 tells extensions only of responses that succeed, so a refusal has to be seen here.
  function onFetchResponse(event: unknown): void {
    const { request, response } = event as FetchEvent;
    if (request.method === "POST" && response.statusCode >= 400 && baseUrl?.startsWith(String(request.origin))) {
      latest = { status: response.statusCode, headers: retryHeaders(response.headers) };
    }
  }

  pi.on("agent_start", (): void => subscribe(RESPONSE_CHANNEL, onFetchResponse));
  pi.on("agent_end", (): void => void unsubscribe(RESPONSE_CHANNEL, onFetchResponse));
  pi.on("turn_start", (_event, ctx: ExtensionContext): void => {
    baseUrl = ctx.model?.baseUrl;
    latest = undefined;
  });
  pi.on("after_provider_response", ({ status, headers }: Response): void => {
    latest = { status, headers: retryHeaders(headers) };
  });
  pi.on("message_end", ({ message }: MessageEndEvent): void => {
    if (message.role !== "assistant") return;
    baseUrl = undefined;
    if (message.stopReason !== "error") return;
    link.tell({
      type: "provider_error",
      message: message.errorMessage ?? "",
      status: latest?.status ?? null,
      headers: latest?.headers ?? {},
      is_retryable: isRetryableAssistantError(message),
    });
  });
}

export function reportPricing(pi: ExtensionAPI, link: Link): void {
  function report(current: Model | undefined, ctx: ExtensionContext): void {
    const models: Model[] = [...ctx.modelRegistry.getAvailable(), ...(current ? [current] : [])];
    const unpriced: Model[] = models.filter(({ cost }: Model): boolean => !cost?.input && !cost?.output);
    link.tell({
      type: "pricing",
      current_model: current ? fullName(current) : null,
      unpriced_models: unpriced.map(fullName),
    });
    reportModel(pi, link, current);
  }

  pi.on("session_start", (_event, ctx: ExtensionContext): void => report(ctx.model, ctx));
  pi.on("model_select", ({ model }, ctx: ExtensionContext): void => report(model, ctx));
  pi.on("thinking_level_select", (_event, ctx: ExtensionContext): void => reportModel(pi, link, ctx.model));
}
