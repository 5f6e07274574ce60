import type { SecureContext } from "node:tls";
import { systemTrustFor } from "../../kube/trust.ts";

/** Reaches the gateway with the same trust in this machine's authorities as the API server gets. */
export interface GatewayTransport {
  fetch: typeof fetch;
  /** For a WebSocket. */
  tls: { secureContext?: SecureContext };
}

export async function transportTo(url: string): Promise<GatewayTransport> {
  const tls = systemTrustFor(url, process.env);
  if (!tls.secureContext) return { fetch, tls };
  // Node's own fetch cannot be told whom to trust.
  const { default: undici } = await import("undici");
  const dispatcher = new undici.Agent({ connect: tls });
  const send = (address: string, init?: object): unknown => undici.fetch(address, { ...init, dispatcher });
  return { fetch: send as typeof fetch, tls };
}
