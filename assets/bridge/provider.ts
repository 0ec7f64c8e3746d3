// Reports how a request to the model goes, and how it has failed.

import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { isRetryableAssistantError } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext, MessageEndEvent } from "@earendil-works/pi-coding-agent";
import type { Calls } from "./calls.ts";
import type { Link } from "./link.ts";
import type { ProviderError } from "./protocol.ts";

/** Node's `fetch` tells of each response on this channel. Listening changes nothing about the request. */
const RESPONSE_CHANNEL: string = "undici:request:headers";
/** An answer that grows is reported no more often than this. */
const GROWTH_EVERY_MS: number = 250;
/** pi gives up a request after this long without a byte, unless its settings name another time. */
const DEFAULT_IDLE_MS: number = 300_000;

/** Over WebSocket, Codex tells of a limit in such an event, and pi keeps only its message. */
interface StreamError {
  type?: string;
  status?: number;
  error?: { resets_in_seconds?: number };
}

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

export function reportProviderErrors(pi: ExtensionAPI, link: Link, calls: Calls): void {
  /** This is the address of the model that was asked last. */
  let baseUrl: string | undefined;
  let latest: Response | undefined;

  // pi 1.3.0 tells extensions only of responses that succeed, so a refusal has to be seen here.
  function onFetchResponse(event: unknown): void {
    const { request, response } = event as FetchEvent;
    if (request.method === "POST" && response.statusCode >= 400 && baseUrl?.startsWith(String(request.origin))) {
      latest = { status: response.statusCode, headers: retryHeaders(response.headers) };
    }
  }

  function stopListening(): void {
    unsubscribe(RESPONSE_CHANNEL, onFetchResponse);
  }

  function beforeRequest(_event: unknown, ctx: ExtensionContext): undefined {
    stopListening();
    subscribe(RESPONSE_CHANNEL, onFetchResponse);
    baseUrl = ctx.model?.baseUrl;
    latest = undefined;
  }

  function report(failure: Pick<ProviderError, "message" | "is_retryable" | "has_stop_reason" | "is_of_compaction">): void {
    link.tell({ type: "provider_error", ...failure, status: latest?.status ?? null, headers: latest?.headers ?? {} });
  }

  function onStreamEvent({ data }: { data: unknown }): void {
    latest ??= { status: 200, headers: {} };
    const { type, status, error }: StreamError = data ?? {};
    if (type !== "error") return;
    if (typeof status === "number") latest.status = status;
    if (error?.resets_in_seconds !== undefined) latest.headers["retry-after"] = String(error.resets_in_seconds);
  }

  pi.on("turn_start", beforeRequest);
  pi.on("session_before_compact", beforeRequest);
  pi.on("session_compact", stopListening);
  pi.on("after_provider_response", ({ status, headers }: Response): void => {
    latest = { status, headers: retryHeaders(headers) };
  });
  calls.onFirstWatch((): void => void pi.on("provider_stream_event", onStreamEvent));
  pi.on("message_end", ({ message }: MessageEndEvent): void => {
    if (message.role !== "assistant") return;
    stopListening();
    if (message.stopReason !== "error") return;
    report({
      message: message.errorMessage ?? "",
      is_retryable: isRetryableAssistantError(message),
      // OpenAI's Responses format gives a failure of the server a stop reason too.
      has_stop_reason: message.rawStopReason !== undefined && !["failed", "error"].includes(message.rawStopReason),
      is_of_compaction: false,
    });
  });
  pi.on("session_compact_failed", ({ errorMessage: message }): void => {
    stopListening();
    if (message !== undefined) report({ message, is_retryable: false, has_stop_reason: false, is_of_compaction: true });
  });
}

/** A provider's keep-alives are no part of an answer, so the host can tell from this that a request has stalled. */
export function reportAnswers(pi: ExtensionAPI, calls: Calls): void {
  let reportedAt: number = -Infinity;

  function onGrowth({ message }: Pick<MessageEndEvent, "message">): void {
    if (!calls.watch || message.role !== "assistant" || performance.now() < reportedAt + GROWTH_EVERY_MS) return;
    reportedAt = performance.now();
    calls.report({ answer_grew: { model: `${message.provider}/${message.model}` } });
  }

  pi.on("turn_start", (): void => {
    if (!calls.watch) return;
    reportedAt = -Infinity;
    const idleMs: number = Number(pi.getSettings().httpIdleTimeoutMs ?? DEFAULT_IDLE_MS);
    calls.report({ request_began: { idle_seconds: idleMs > 0 ? idleMs / 1000 : null } });
  });
  calls.onFirstWatch((): void => void pi.on("message_update", onGrowth));
  pi.on("message_end", ({ message }: MessageEndEvent): void => {
    if (calls.watch && message.role === "assistant") calls.report("request_ended");
  });
}
