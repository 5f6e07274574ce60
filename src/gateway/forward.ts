import type { ClientRequest, IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Exchange } from "./exchange.ts";
import { replyHeaders } from "./headers.ts";
import { requestOn } from "./pod-connections.ts";
import { Problem } from "./problem.ts";

export interface Delivery {
  /** The pod's name, for messages. */
  pod: string;
  socket: Socket;
  path: string;
  headers: string[];
  /** How long the pod may be silent before its reply begins. */
  replyMs: number;
}

const UPGRADE = ["Connection", "Upgrade", "Upgrade", "websocket"];

/** Sends one request to a pod and relays what comes back. Settles when the exchange is over, streams included. */
export function forward(exchange: Exchange, { pod, socket, path, headers, replyMs }: Delivery): Promise<void> {
  const { request, response, upgradeHead } = exchange;
  return new Promise((resolve, reject) => {
    const { method } = request;
    const upstream = requestOn(socket, { method, path, headers: upgradeHead ? [...headers, ...UPGRADE] : headers });
    let reply: IncomingMessage | undefined;
    const fail = (problem: Problem): void => {
      clearTimeout(silence);
      // Half a reply must never look whole, so the caller's connection breaks too.
      if (response.headersSent) response.destroy();
      abandon(request, upstream);
      reject(problem);
    };
    const timeOut = (): void =>
      fail(new Problem("ReplyTimeout", `pod ${pod} did not begin its reply in ${replyMs / 1000} s`));
    const silence = setTimeout(timeOut, replyMs);
    const onError = (error: Error): void => {
      if (!reply?.complete) fail(failureOf(pod, error));
    };

    response.on("close", () => {
      clearTimeout(silence);
      // The caller left, or the pod answered without waiting for the whole body.
      if (!reply?.complete || !response.writableEnded || !upstream.writableEnded) abandon(request, upstream);
      resolve();
    });
    upstream.on("error", onError);
    upstream.on("response", (message) => {
      clearTimeout(silence);
      reply = message.on("error", onError);
      try {
        relay(reply, response);
      } catch {
        fail(new Problem("PodUnreachable", `pod ${pod} sent a reply that is not valid HTTP`));
      }
    });
    upstream.on("upgrade", (message, _socket, head) => {
      clearTimeout(silence);
      if (upgradeHead) return tunnel({ socket: request.socket, head: upgradeHead }, { socket, head }, message);
      socket.destroy();
      fail(new Problem("PodUnreachable", `pod ${pod} switched protocols unasked`));
    });

    if (upgradeHead || !hasBody(request)) upstream.end();
    else request.on("data", () => reply ?? silence.refresh()).pipe(upstream);
  });
}

function failureOf(pod: string, error: NodeJS.ErrnoException): Problem {
  const what = error.code?.startsWith("HPE_")
    ? `sent a reply that is not valid HTTP (${error.message})`
    : "broke off before it replied; the request may have reached it, so it was not sent again";
  return new Problem("PodUnreachable", `pod ${pod} ${what}`);
}

function hasBody({ headers }: IncomingMessage): boolean {
  return headers["transfer-encoding"] !== undefined || (headers["content-length"] ?? "0") !== "0";
}

/** What is left of the caller's body is read and dropped, or its connection would hang. */
function abandon(request: IncomingMessage, upstream: ClientRequest): void {
  request.unpipe(upstream).resume();
  upstream.destroy();
}

function relay(reply: IncomingMessage, response: ServerResponse): void {
  const status = reply.statusCode ?? 0;
  if (status < 200) throw new RangeError("not a final status");
  response.writeHead(status, reply.statusMessage, replyHeaders(reply));
  // An event stream may be silent for a long time before its first event.
  if (reply.headers["content-length"] === undefined) response.flushHeaders();
  // By hand, because setting up and taking down a pipe is a large part of the cost of a small reply.
  reply.on("end", () => response.end());
  reply.on("data", (chunk) => {
    if (response.write(chunk)) return;
    reply.pause();
    response.once("drain", () => reply.resume());
  });
}

interface End {
  socket: Socket;
  head: Buffer;
}

function tunnel(caller: End, pod: End, reply: IncomingMessage): void {
  const headers = [...replyHeaders(reply), ...UPGRADE];
  const lines = headers.map((text, at) => (at % 2 === 0 ? `${text}: ` : `${text}\r\n`));
  caller.socket.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join("")}\r\n`, "latin1");
  for (const [from, to] of [
    [caller, pod],
    [pod, caller],
  ] as const) {
    from.socket.on("error", () => to.socket.destroy()).on("close", () => to.socket.destroySoon());
    to.socket.write(from.head);
    from.socket.pipe(to.socket);
  }
}
