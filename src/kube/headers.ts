import type { ClusterConfig } from "./kubeconfig.ts";

export type Headers = Record<string, string | string[]>;

const WARNING = /299 \S+ "((?:[^"\\]|\\.)*)"/g;

export function impersonationHeaders({ as, asUid, asGroups, asExtra = {} }: ClusterConfig["user"]): Headers {
  if (!as) return {};
  const headers: Headers = { "impersonate-user": toBytes(as) };
  if (asUid) headers["impersonate-uid"] = toBytes(asUid);
  if (asGroups) headers["impersonate-group"] = asGroups.map(toBytes);
  for (const [key, values] of Object.entries(asExtra)) {
    const name = encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29");
    headers[`impersonate-extra-${name}`] = [values].flat().map(toBytes);
  }
  return headers;
}

/** What the server, its webhooks and its policies had to say about a request that they let pass. */
export function warningsIn(header = ""): string[] {
  return [...header.matchAll(WARNING)].map(([, text = ""]) => fromBytes(text.replaceAll(/\\(.)/g, "$1")));
}

/** To Node each character of a header is one byte. To the API server the bytes are UTF-8. */
const toBytes = (text: string): string => Buffer.from(String(text)).toString("latin1");
const fromBytes = (bytes: string): string => Buffer.from(bytes, "latin1").toString();
