import type { IncomingMessage, ServerResponse } from "node:http";

/** A caller's request and our response to it. */
export interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  /** Set for a WebSocket handshake: what the caller sent after it. */
  upgradeHead?: Buffer;
}

export function sendJson(response: ServerResponse, status: number, body: object, headers: object = {}): void {
  const text = `${JSON.stringify(body)}\n`;
  response.writeHead(status, {
    ...headers,
    "content-type": "application/json",
    "content-length": Buffer.byteLength(text),
    "cache-control": "no-store",
  });
  response.end(text);
}
