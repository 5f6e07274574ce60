import * as http from "node:http";
import * as https from "node:https";
import type { SecureContext } from "node:tls";
import type { Credential } from "./credentials.ts";
import { KubeconfigError, messageOf } from "./errors.ts";
import type { ClusterConfig } from "./kubeconfig.ts";
import { systemAuthorities, systemTrustFor, trusting } from "./trust.ts";

/** Options for a request or a WebSocket that reuses the pool's connections. */
export interface Connections {
  agent: http.Agent;
  secureContext: SecureContext;
  servername?: string;
  rejectUnauthorized: boolean;
}

export interface Exchange {
  method: string;
  headers: http.OutgoingHttpHeaders;
  /** Not text, together with which Node would encode the headers as UTF-8 a second time. */
  body?: Buffer;
  signal?: AbortSignal;
  /** How long the reply's body may stay silent; 0 for ever. */
  silenceMs?: number;
}

const CONNECT_TIMEOUT_MS = 10_000;
const REPLY_TIMEOUT_MS = 65_000;
const IDLE_TIMEOUT_MS = 30_000;

/** Node's own client: a command makes few requests, and loading undici would take longer than all of them. */
export async function openConnections(config: ClusterConfig, { cert, key }: Credential): Promise<Connections> {
  const { server, ca, insecure, serverName: servername, proxyUrl, trust = {} } = config;
  const pool = { keepAlive: true, timeout: IDLE_TIMEOUT_MS };
  const agent = proxyUrl
    ? new (await import("./proxy-agent.ts")).HttpsProxyAgent(proxyUrl, { ...pool, ...systemTrustFor(proxyUrl, trust) })
    : new (clientFor(new URL(server)).Agent)(pool);
  const isVerified = server.startsWith("https:") && !insecure;
  try {
    const secureContext = trusting(ca ?? (isVerified ? systemAuthorities(trust) : []), { cert, key });
    return { agent, secureContext, servername, rejectUnauthorized: !insecure };
  } catch (error) {
    throw new KubeconfigError(`the kubeconfig's client certificate or key cannot be used: ${messageOf(error)}`);
  }
}

/** Resolves when the reply's head has come. Silence or an abort after that fails whoever reads its body. */
export function exchange(
  url: URL,
  connections: Connections,
  { method, headers, body, signal, silenceMs = REPLY_TIMEOUT_MS }: Exchange,
): Promise<http.IncomingMessage> {
  return new Promise((resolve, reject) => {
    const length = body === undefined ? {} : { "content-length": body.length };
    const options = { ...connections, method, headers: { ...headers, ...length }, signal, timeout: CONNECT_TIMEOUT_MS };
    const request = clientFor(url).request(url, options);
    let reply: http.IncomingMessage | undefined;
    // This one takes over once the socket is connected.
    request.setTimeout(REPLY_TIMEOUT_MS, () =>
      (reply ?? request).destroy(new Error("it has been silent for too long")),
    );
    request.on("error", reject).on("response", (response) => {
      reply = response;
      request.setTimeout(silenceMs);
      resolve(response);
    });
    request.end(body);
  });
}

function clientFor({ protocol }: URL): typeof http | typeof https {
  return protocol === "http:" ? http : https;
}
