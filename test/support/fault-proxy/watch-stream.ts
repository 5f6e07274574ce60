import type { IncomingMessage, ServerResponse } from "node:http";
import { createInterface } from "node:readline";

export function statusBody(code: number, reason: string, message: string) {
  return { apiVersion: "v1", kind: "Status", status: "Failure", code, reason, message };
}

/** One watch on its way through the proxy. Its events may be delayed, but are never dropped singly or reordered. */
export class WatchStream {
  readonly resource: string;
  readonly #response: ServerResponse;
  #held: { lines: string[]; onEvent: () => void } | undefined;
  #silent = false;
  #upstreamEnded = false;

  constructor(resource: string, upstream: IncomingMessage, response: ServerResponse) {
    this.resource = resource;
    this.#response = response;
    const lines = createInterface({ input: upstream });
    lines.on("line", (line) => this.#pass(line)).on("error", () => {});
    upstream.on("close", () => {
      this.#upstreamEnded = true;
      if (this.#held || this.#silent) return;
      if (upstream.complete) response.end();
      else response.destroy();
    });
  }

  hold(onEvent: () => void): void {
    this.#held ??= { lines: [], onEvent };
  }

  release(): void {
    const lines = this.#held?.lines ?? [];
    this.#held = undefined;
    for (const line of lines) this.#pass(line);
    if (this.#upstreamEnded && !this.#silent) this.#response.end();
  }

  /** Ends the watch as a server does that has compacted the events away. */
  expire(): void {
    this.#endWith(statusBody(410, "Expired", "too old resource version"));
  }

  /** Ends the watch as a server does that cannot read one of the events from its storage. */
  corrupt(): void {
    this.#endWith(statusBody(500, "StorageReadError", "an event cannot be decoded"));
  }

  /** Sends nothing ever again, and does not close. */
  silence(): void {
    this.#silent = true;
  }

  #endWith(status: object): void {
    this.#held = undefined;
    this.#pass(JSON.stringify({ type: "ERROR", object: status }));
    this.#response.end();
  }

  #pass(line: string): void {
    if (this.#silent || this.#response.writableEnded) return;
    if (!this.#held) return void this.#response.write(`${line}\n`);
    this.#held.lines.push(line);
    if (!line.startsWith('{"type":"BOOKMARK"')) this.#held.onEvent();
  }
}
