import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import pMap from "p-map";
import { Apps } from "../src/api/app.ts";
import { deployerManifests } from "../src/changes/account-manifests.ts";
import { Pods } from "../src/kube/resources.ts";
import { count } from "../src/text/words.ts";
import { configMap, reading, workload } from "../test/cluster/engine/apps.ts";
import { describeRequest } from "../test/support/fault-proxy/api-request.ts";
import type { FaultProxy } from "../test/support/fault-proxy/fault-proxy.ts";
import type { Sandbox } from "../test/support/sandbox.ts";
import { against, onSimulatedCluster, peakMiB, report, timed } from "./measure.ts";

const { values } = parseArgs({ options: { apps: { type: "string", default: "500" } } });
const [APPS, BATCH, PODS_EACH] = [Number(values.apps), 10, 4];
const MOST_SLOWDOWN = 1.5;
/** Longer than the watcher's settle time, and than any retry that is still pending. */
const WATCHED_SECONDS = 15;
const QUIET_SECONDS = 6;

async function untilQuiet(proxy: FaultProxy): Promise<void> {
  const busy = (): number =>
    proxy.requests.filter(({ resource, verb }) => resource !== "leases" && verb !== "watch").length;
  for (let seen = -1; seen !== busy(); await sleep(QUIET_SECONDS * 1000)) seen = busy();
}

/** Returns how long the Apps took to install. They come in batches, a few at a time, as an installation grows. */
async function installAndRest(sandbox: Sandbox, namespaceCount: number): Promise<number> {
  const { kube, until } = sandbox;
  const via = await sandbox.faultProxy();
  const operator = await sandbox.startOperator({ via, namespaces: "all", args: ["--log-level=info"] });
  const addNamespace = async (): Promise<string> => {
    const namespace = await sandbox.addNamespace();
    await sandbox.apply(...deployerManifests({ namespace }, {}));
    return namespace;
  };
  const namespaces = await pMap(Array.from({ length: namespaceCount }), addNamespace, { concurrency: 3 });
  const installBatch = async (batch: number): Promise<void> => {
    const namespace = namespaces[batch % namespaceCount];
    const names = Array.from({ length: BATCH }, (_, at) => `app-${batch}-${at}`);
    for (const name of names) {
      const web = workload("Deployment", name, { replicas: PODS_EACH, container: reading(name, "key") });
      const resources = [configMap(name, { key: "value" }), web];
      await kube.create(Apps, { metadata: { namespace, name }, spec: { resources } });
    }
    for (const name of names) {
      const hasSucceeded = async () => (await kube.get(Apps, { namespace, name }))?.status?.succeededRevision;
      await until(`${name} is installed`, hasSucceeded, { timeoutMs: 300_000 });
    }
    process.stderr.write(".");
  };
  const fillMs = await timed(() => pMap(Array(APPS / BATCH).keys(), installBatch, { concurrency: 3 }));
  const fillCalls = via.requests.length;
  await untilQuiet(via);

  const rows: string[][] = [];
  for (const moment of ["At rest", "After a restart"]) {
    const before = via.writes.length;
    if (moment !== "At rest") await operator.restart();
    await sleep(WATCHED_SECONDS * 1000);
    await untilQuiet(via);
    const writes = via.writes.slice(before);
    rows.push([
      moment,
      against(peakMiB(operator.pid!), { atMost: 250 }),
      String(writes.length),
      writes.slice(0, 2).map(describeRequest).join("; "),
    ]);
  }
  const pods = (await kube.list(Pods, { metadataOnly: true })).length;
  const made = `installed in ${(fillMs / 1000).toFixed(0)} s with ${fillCalls} API calls`;
  report(`${APPS} Apps in ${count(namespaceCount, "namespace")} with ${pods} simulated pods, ${made}`, [
    ["Moment", "Peak resident MiB", "Writes besides Leases", ""],
    ...rows,
  ]);
  return fillMs;
}

const times: number[] = [];
for (const namespaceCount of [APPS / BATCH, 1]) {
  await onSimulatedCluster(async (sandbox) => void times.push(await installAndRest(sandbox, namespaceCount)));
}
report("Installing them in one namespace, against the same spread out", [
  ["ratio", against(times[1]! / times[0]!, { atMost: MOST_SLOWDOWN })],
]);
