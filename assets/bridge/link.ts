// The socket to the host. It carries JSON lines, which are split on LF only.

import { createConnection, type Socket } from "node:net";
import type { FromBridge, Question, Replies, ToBridge, Version, Welcome } from "./protocol.ts";

const VERSION: Version = 1;

/** A question has a numeric id and gets a reply. Every other message to the host is a report. */
type Asked = Extract<FromBridge, { id: Question }>;
export type Report = Exclude<FromBridge, Asked>;
type FieldsOf<Type> = Omit<Extract<Asked, { type: Type }>, "type" | "id">;

export type Request = Exclude<ToBridge, { type: "reply" }>;
export type RequestOf<Type extends Request["type"]> = Extract<Request, { type: Type }>;

/** This has to outlive /reload, /new and /fork, which each load the bridge anew. */
interface Kept {
  address: string | undefined;
  lastQuestion: Question;
  link?: Link;
}

const scope = globalThis as { piSuite?: Kept };
scope.piSuite ??= { address: process.env.PI_SUITE_SOCKET, lastQuestion: 0 };
const kept: Kept = scope.piSuite;
delete process.env.PI_SUITE_SOCKET;

interface Waiting {
  resolve(value: unknown): void;
  reject(error: Error): void;
}

/** A lone surrogate is not valid JSON to the host. */
function wellFormed(_key: string, value: unknown): unknown {
  return typeof value === "string" ? value.toWellFormed() : value;
}

export class Link {
  onRequest: (request: Request) => void = (): void => {};
  onReconnect: () => Promise<void> = async (): Promise<void> => {};
  /** Resolves when the latest try to connect anew is over. */
  private reconnection: Promise<void> = Promise.resolve();
  private socket: Socket | undefined;
  private readonly waiting: Map<number, Waiting> = new Map();

  open(): Promise<Welcome> {
    if (kept.address === undefined) throw new Error("The pi-suite bridge runs only under pi-suite.");
    // The host takes one connection at a time, and pi may load the bridge again without having shut it down.
    if (kept.link !== this) kept.link?.close();
    kept.link = this;
    const socket: Socket = createConnection(kept.address).setEncoding("utf8");
    this.socket = socket;
    let unfinishedLine: string = "";
    let wasGreeted: boolean = false;
    socket.on("data", (chunk: string): void => {
      wasGreeted = true;
      const lines: string[] = chunk.split("\n");
      lines[0] = unfinishedLine + lines[0];
      unfinishedLine = lines.pop() ?? "";
      for (const line of lines) this.receive(JSON.parse(line) as ToBridge);
    });
    // The event "close" follows every error, and deals with it.
    socket.on("error", (): void => {});
    socket.on("close", (): void => {
      for (const waiting of this.waiting.values()) waiting.reject(new Error("The link to pi-suite was lost."));
      this.waiting.clear();
      if (this.socket !== socket) return;
      this.socket = undefined;
      if (wasGreeted) this.reconnection = this.open().then(this.onReconnect, (): void => {});
    });
    return this.ask("hello", { version: VERSION });
  }

  close(): void {
    this.socket?.end().unref();
    this.socket = undefined;
  }

  tell(report: Report): void {
    this.write(report);
  }

  ask<Type extends Asked["type"]>(type: Type, fields: FieldsOf<Type>): Promise<Replies[Type]> {
    return new Promise((resolve, reject): void => {
      if (!this.socket) throw new Error("The link to pi-suite is down.");
      kept.lastQuestion++;
      const id: Question = kept.lastQuestion;
      this.waiting.set(id, { resolve: resolve as Waiting["resolve"], reject });
      this.socket.ref();
      this.write({ type, id, ...fields });
    });
  }

  /** Asks once more if the link drops and comes back. Use it only for a question that may be heard twice. */
  async askWithRetry<Type extends Asked["type"]>(type: Type, fields: FieldsOf<Type>): Promise<Replies[Type]> {
    try {
      return await this.ask(type, fields);
    } catch {
      await this.reconnection;
      return this.ask(type, fields);
    }
  }

  private write(message: object): void {
    this.socket?.write(`${JSON.stringify(message, wellFormed)}\n`);
  }

  private receive(message: ToBridge): void {
    if (message.type !== "reply") {
      if (this.socket) this.onRequest(message);
      return;
    }
    this.waiting.get(message.id)?.resolve(message.value);
    this.waiting.delete(message.id);
    // An idle link must not keep a finished pi alive.
    if (this.waiting.size === 0) this.socket?.unref();
  }
}
