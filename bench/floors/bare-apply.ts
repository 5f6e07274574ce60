// node bare-apply.js CLUSTER OBJECTS NAMESPACE: the least that a Node program must do to apply ConfigMaps safely. It lists
// them, tries each one that differs, and then writes those. It parses no YAML, and keeps no record.
import { readFileSync } from "node:fs";
import { Agent, request } from "node:https";
import { json } from "node:stream/consumers";
import { createSecureContext } from "node:tls";
import { isDeepStrictEqual } from "node:util";
import type { ConfigMap } from "kubernetes-types/core/v1";
import pMap from "p-map";

export interface BareCluster {
  server: string;
  ca: string;
  token: string;
  concurrency: number;
}

const [clusterFile = "", objectsFile = "", , namespace] = process.argv.slice(2);
const { server, ca, token, concurrency } = JSON.parse(readFileSync(clusterFile, "utf8")) as BareCluster;
const objects = JSON.parse(readFileSync(objectsFile, "utf8")) as ConfigMap[];
const agent = new Agent({ keepAlive: true, secureContext: createSecureContext({ ca }) });
const headers = { authorization: `Bearer ${token}`, "content-type": "application/apply-patch+yaml" };

function call(method: string, path: string, body?: unknown): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const url = `${server}/api/v1/namespaces/${namespace}/configmaps${path}`;
    request(url, { method, agent, headers }, (reply) =>
      reply.statusCode! < 300 ? resolve(json(reply)) : reject(new Error(`${method} ${path}: ${reply.statusCode}`)),
    )
      .on("error", reject)
      .end(JSON.stringify(body));
  });
}

async function apply(): Promise<void> {
  const { items } = (await call("GET", "")) as { items: ConfigMap[] };
  const live = new Map(items.map(({ metadata, data }) => [metadata?.name, data]));
  const differing = objects.filter(({ metadata, data }) => !isDeepStrictEqual(data, live.get(metadata?.name)));
  for (const query of ["&dryRun=All", ""]) {
    const write = (object: ConfigMap) => call("PATCH", `/${object.metadata?.name}?fieldManager=bare${query}`, object);
    await pMap(differing, write, { concurrency });
  }
  agent.destroy();
}

void apply();
