// The socket to the host: JSON lines, split on LF only.

import { createConnection, type Socket } from "node:net";
import { type FromHost, type Questions, type Report, type Request, VERSION, type Welcome } from "./protocol.ts";

/** What has to outlive /reload, /new and /fork, which each load the bridge anew. */
interface Kept {
  address: string | undefined;
  questions: number;
  link?: Link;
}

const scope = globalThis as { piSuite?: Kept };
scope.piSuite ??= { address: process.env.PI_SUITE_SOCKET, questions: 0 };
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
  /** Settles when the latest try to connect anew is over. */
  private back: Promise<void> = Promise.resolve();
  private socket: Socket | undefined;
  private readonly waiting: Map<number, Waiting> = new Map();

  open(): Promise<Welcome> {
    if (kept.address === undefined) throw new Error("The pi-suite bridge runs only under pi-suite.");
    // The host takes one connection at a time, and pi may load the bridge again without having shut it down.
    if (kept.link !== this) kept.link?.close();
    kept.link = this;
    const socket: Socket = createConnection(kept.address).setEncoding("utf8");
    this.socket = socket;
    let pieces: string[] = [];
    let greeted: boolean = false;
    socket.on("data", (chunk: string): void => {
      greeted = true;
      for (const [index, piece] of chunk.split("\n").entries()) {
        if (index > 0) {
          const line: string = pieces.join("");
          pieces = [];
          this.receive(JSON.parse(line) as FromHost);
        }
        pieces.push(piece);
      }
    });
    // "close" follows every error.
    socket.on("error", (): void => {});
    socket.on("close", (): void => {
      for (const waiting of this.waiting.values()) waiting.reject(new Error("The link to pi-suite was lost."));
      this.waiting.clear();
      if (this.socket !== socket) return;
      this.socket = undefined;
      if (greeted) this.back = this.open().then(this.onReconnect, (): void => {});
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

  ask<K extends keyof Questions>(type: K, fields: Questions[K][0]): Promise<Questions[K][1]> {
    return new Promise((resolve, reject): void => {
      if (!this.socket) throw new Error("The link to pi-suite is down.");
      const id: number = ++kept.questions;
      this.waiting.set(id, { resolve: resolve as Waiting["resolve"], reject });
      this.socket.ref();
      this.write({ type, id, ...fields });
    });
  }

  /** Asks once more if the link drops and comes back. Only for a question that does no harm when it is heard twice. */
  insist<K extends keyof Questions>(type: K, fields: Questions[K][0]): Promise<Questions[K][1]> {
    return this.ask(type, fields).catch(async (): Promise<Questions[K][1]> => {
      await this.back;
      return this.ask(type, fields);
    });
  }

  private write(message: object): void {
    this.socket?.write(`${JSON.stringify(message, wellFormed)}\n`);
  }

  private receive(message: FromHost): void {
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
