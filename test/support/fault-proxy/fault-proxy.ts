import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { Agent, createServer, request as send, type RequestOptions, type Server } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";
import { buffer } from "node:stream/consumers";
import { Authority } from "../../../src/devcluster/certificates.ts";
import { listen } from "../../../src/devcluster/ports.ts";
import { type ApiRequest, isWrite, type Match, matches, parseRequest } from "./api-request.ts";
import { Fault } from "./fault.ts";
import { statusBody, WatchStream } from "./watch-stream.ts";

export interface Exchange {
  request: ApiRequest;
  response: ServerResponse;
  /** Sends the request to the API server at `request.url`, whether or not its sender is still there. */
  forward: () => Promise<IncomingMessage>;
  reply: (answer: IncomingMessage) => void;
}

interface Rule {
  fault: Fault;
  applies: (request: ApiRequest) => boolean;
  handle(exchange: Exchange): Promise<void> | void;
}

const REASONS: Record<number, string> = { 410: "Expired", 429: "TooManyRequests", 503: "ServiceUnavailable" };
const succeeded = ({ status = 0 }: ApiRequest) => status >= 200 && status < 300;
const isNotEvent = ({ resource }: ApiRequest) => resource !== "events";
const show = (match: Match) => (typeof match === "function" ? String(match) : JSON.stringify(match));

/** Stands between a client and a real API server, and misbehaves on request. The client's own token passes through. */
export class FaultProxy {
  readonly ca: string;
  /** Every request so far, in order of arrival. */
  readonly requests: ApiRequest[] = [];
  /** The writes that the API server accepted, in order of its replies. See `isWrite` for what counts. */
  readonly writes: ApiRequest[] = [];
  readonly #server: Server;
  readonly #upstream: { server: string; agent: Agent };
  readonly #sockets = new Set<Socket>();
  readonly #watches = new Set<WatchStream>();
  readonly #onWatch = new Map<Fault, (watch: WatchStream) => void>();
  readonly #rules: Rule[] = [];
  readonly #faults: Fault[] = [];
  #unreachable = false;

  static async start(upstream: { server: string; ca: string | undefined }): Promise<FaultProxy> {
    const proxy = new FaultProxy(upstream);
    await listen(proxy.#server, "127.0.0.1", 0);
    return proxy;
  }

  private constructor({ server, ca }: { server: string; ca: string | undefined }) {
    const authority = new Authority();
    this.ca = authority.cert;
    this.#upstream = { server, agent: new Agent({ ca, keepAlive: true }) };
    this.#server = createServer(authority.issue({ name: "fault-proxy", hosts: ["127.0.0.1"] }))
      .on("request", (incoming, response) => void this.#serve(incoming, response).catch(() => response.destroy()))
      .on("upgrade", (incoming, socket, head) => this.#tunnel(incoming, socket, head))
      .on("connection", (socket: Socket) => {
        if (this.#unreachable) return void socket.resetAndDestroy();
        this.#sockets.add(socket.on("close", () => this.#sockets.delete(socket)));
      });
    this.#server.keepAliveTimeout = 0;
  }

  get url(): string {
    return `https://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  /** `writes` without Events: the points that `crashAfterWrite` counts by default. */
  get changes(): ApiRequest[] {
    return this.writes.filter(isNotEvent);
  }

  /**
   * Lets the k-th matching write from now (counted from 1) commit, and withholds its reply. No later write passes until
   * the fault is disarmed, so: `await fault.fired; await operator.kill(); fault.disarm(); await operator.restart()`.
   */
  crashAfterWrite(k: number, match: Match = isNotEvent): Fault {
    const fault = this.#arm(`crash after write ${k}`);
    let committed = 0;
    let turn: Promise<unknown> = Promise.resolve();
    const pass = async ({ request, response, forward, reply }: Exchange) => {
      // Its sender is as good as dead, and the dead do not write.
      if (fault.count > 0) return void response.destroy();
      const answer = await forward();
      if (!fault.armed || !succeeded(request) || !matches(match, request) || ++committed < k) return reply(answer);
      answer.resume();
      fault.fire(request);
    };
    // One write at a time, or a concurrent one could commit after the k-th.
    const handle = (exchange: Exchange) => {
      const passed = turn.then(() => pass(exchange));
      turn = passed.catch(() => {});
      return passed;
    };
    this.#rules.push({ fault, applies: isWrite, handle });
    return fault;
  }

  /** Commits the next matching write that the API server accepts, then resets the connection. */
  ambiguousWrite(match: Match = isNotEvent, { skip = 0 } = {}): Fault {
    const fault = this.#arm(`ambiguous write ${show(match)}`);
    this.#rules.push({
      fault,
      applies: (request) => isWrite(request) && matches(match, request),
      async handle({ request, response, forward, reply }) {
        const answer = await forward();
        if (!fault.armed || !succeeded(request) || skip-- > 0) return reply(answer);
        fault.disarm();
        answer.resume();
        response.destroy();
        fault.fire(request);
      },
    });
    return fault;
  }

  /** Holds the next matching write. `deliver` sends it on, even if its sender has died, and gives the HTTP status. */
  lateWrite(match: Match = isNotEvent, { skip = 0 } = {}): Fault & { deliver(): Promise<number> } {
    const fault = this.#arm(`late write ${show(match)}`);
    let held: Exchange;
    this.#rules.push({
      fault,
      applies: (request) => isWrite(request) && matches(match, request) && skip-- <= 0,
      handle(exchange) {
        held = exchange;
        fault.disarm();
        fault.fire(exchange.request);
      },
    });
    const deliver = async () => {
      await fault.fired;
      held.reply(await held.forward());
      return held.request.status!;
    };
    return Object.assign(fault, { deliver });
  }

  /**
   * Holds the watch events of one resource, such as `pods`, while all else passes. It fires at the first event held.
   * `release` delivers them in order (a stale cache); `expire` drops them all and answers 410 (missed events), and
   * `corrupt` 500.
   */
  holdEvents(resource: string): Fault & { release(): void; expire(): void; corrupt(): void } {
    const fault = this.#arm(`held events of ${resource}`);
    const watches = () => [...this.#watches].filter((watch) => watch.resource === resource);
    const hold = (watch: WatchStream) => watch.resource === resource && watch.hold(() => fault.fire());
    watches().forEach(hold);
    this.#onWatch.set(fault, hold);
    const endWith = (action: "release" | "expire" | "corrupt") => () => {
      fault.disarm();
      for (const watch of watches()) watch[action]();
    };
    return Object.assign(fault, {
      release: endWith("release"),
      expire: endWith("expire"),
      corrupt: endWith("corrupt"),
    });
  }

  /** The open watches of a resource, or else its next one, stay connected but never deliver again. */
  silenceWatches(resource: string): Fault {
    const fault = this.#arm(`dead watch of ${resource}`);
    const silence = (watch: WatchStream) => {
      if (watch.resource !== resource) return;
      watch.silence();
      fault.disarm();
      fault.fire();
    };
    this.#watches.forEach(silence);
    this.#onWatch.set(fault, silence);
    return fault;
  }

  /** Answers matching requests in the API server's place: 429 with `retryAfter` seconds, 500, 403 and so on. */
  refuse(match: Match, { status, times = 1, retryAfter }: { status: number; times?: number; retryAfter?: number }) {
    const fault = this.#arm(`${status} for ${show(match)}`);
    this.#rules.push({
      fault,
      applies: (request) => matches(match, request),
      handle({ request, response }) {
        request.status = status;
        if (retryAfter !== undefined) response.setHeader("retry-after", retryAfter);
        response.writeHead(status, { "content-type": "application/json" });
        response.end(JSON.stringify(statusBody(status, REASONS[status] ?? "InternalError", "injected fault")));
        fault.fire(request);
        if (fault.count >= times) fault.disarm();
      },
    });
    return fault;
  }

  /** Answers 410 to the next request for a further page of a list. */
  expireContinueToken(): Fault {
    return this.refuse((request) => Boolean(request.query.get("continue")), { status: 410 });
  }

  /** Resets every open connection, watches included. */
  resetConnections(): Fault {
    const fault = this.#arm("connection reset");
    if (this.#sockets.size > 0) fault.fire();
    for (const socket of this.#sockets) socket.destroy();
    return fault;
  }

  /** An outage for this proxy's clients alone: resets every connection, old and new, until `restore`. */
  cutOff(): Fault & { restore(): void } {
    this.#unreachable = true;
    return Object.assign(this.resetConnections(), { restore: () => void (this.#unreachable = false) });
  }

  /** For faults of one's own: `handle` answers every matching request. */
  intercept(match: Match, handle: Rule["handle"]): void {
    this.#rules.push({ fault: new Fault("interception"), applies: (request) => matches(match, request), handle });
  }

  /** Throws if a fault never fired. */
  async close(): Promise<void> {
    for (const socket of this.#sockets) socket.destroy();
    this.#upstream.agent.destroy();
    await once(this.#server.close(), "close");
    const idle = this.#faults.filter((fault) => fault.count === 0 && !fault.excused);
    if (idle.length > 0) throw new Error(`a fault never fired: ${idle.map((fault) => fault.description).join("; ")}`);
  }

  #arm(description: string): Fault {
    const fault = new Fault(description);
    this.#faults.push(fault);
    return fault;
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const bytes = await buffer(incoming);
    const request = parseRequest(incoming, bytes);
    this.requests.push(request);
    const forward = async () => {
      const [answer] = (await once(this.#open(incoming, request.url).end(bytes), "response")) as [IncomingMessage];
      request.status = answer.statusCode;
      if (isWrite(request) && succeeded(request)) this.writes.push(request);
      return answer;
    };
    const reply = (answer: IncomingMessage) => this.#reply(request, answer, response);
    const rule = this.#rules.find(({ fault, applies }) => fault.armed && applies(request));
    if (rule) await rule.handle({ request, response, forward, reply });
    else reply(await forward());
  }

  #reply(request: ApiRequest, answer: IncomingMessage, response: ServerResponse): void {
    if (response.destroyed) return void answer.destroy();
    response.writeHead(answer.statusCode!, answer.headers);
    if (!answer.headers["content-length"]) response.flushHeaders();
    if (request.verb !== "watch" || !succeeded(request)) return void pipeline(answer, response, () => {});

    const watch = new WatchStream(request.resource, answer, response);
    this.#watches.add(watch);
    for (const [fault, apply] of this.#onWatch) if (fault.armed) apply(watch);
    response.on("close", () => {
      this.#watches.delete(watch);
      answer.destroy();
    });
  }

  #tunnel(incoming: IncomingMessage, client: Duplex, head: Buffer): void {
    this.requests.push(parseRequest(incoming, Buffer.alloc(0)));
    const statusLine = (answer: IncomingMessage) => `HTTP/1.1 ${answer.statusCode} ${answer.statusMessage}\r\n`;
    client.on("error", () => {});
    this.#open(incoming)
      .on("error", () => client.destroy())
      .on("response", (answer) => {
        client.write(`${statusLine(answer)}connection: close\r\n\r\n`);
        pipeline(answer, client, () => {});
      })
      .on("upgrade", (answer, server, serverHead) => {
        const headers = Object.entries(answer.headers).map(([name, value]) => `${name}: ${String(value)}\r\n`);
        client.write(`${statusLine(answer)}${headers.join("")}\r\n`);
        client.write(serverHead);
        server.write(head);
        pipeline(client, server, client, () => {});
      })
      .end();
  }

  #open({ method, url: asked, headersDistinct }: IncomingMessage, url = asked) {
    // Without compression, a watch can be split into its events.
    const { host: _host, "accept-encoding": _encoding, ...headers } = headersDistinct;
    const options: RequestOptions = { method, headers, agent: this.#upstream.agent };
    return send(this.#upstream.server + url, options).on("error", () => {});
  }
}
