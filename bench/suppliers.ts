// tsx bench/suppliers.ts [warm] [scale] [cold] [--rounds N]: what a supplier adds to the bare API calls.
// `cold` needs a real kubelet: tsx test/support/real-node/run.ts tsx bench/suppliers.ts
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import pMap from "p-map";
import { request } from "undici";
import type { OperatorProcess } from "../src/devcluster/operator-process.ts";
import { systemClock } from "../src/kube/clock.ts";
import { Informer } from "../src/kube/informer.ts";
import { Pods } from "../src/kube/resources.ts";
import { isReady } from "../src/pods/liveness.ts";
import { createSupplier, simulated, startGateway } from "../test/cluster/suppliers/support.ts";
import { prepareRealCluster, rebuild } from "../test/support/cluster.ts";
import { BUSYBOX_IMAGE } from "../test/support/real-node/images.ts";
import { Sandbox } from "../test/support/sandbox.ts";
import {
  against,
  apiCalls,
  median,
  onSimulatedCluster,
  peakMiB,
  processorTimes,
  report,
  spread,
  timed,
} from "./measure.ts";

const WARM = { warmUp: 10, samples: 40, atMost: 2 };
const COLD = { warmUp: 1, samples: 14, atMost: 1.1 };
const SCALE = { keys: 1000, batch: 250, concurrency: 100, atLeast: 0.6 };

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: "string", default: "5" } },
});
const isReal = process.env.PODWRIGHT_NODE_DIR !== undefined;
const sleeper = { name: "main", image: BUSYBOX_IMAGE, command: ["sleep", "3600"] };
const template = isReal
  ? { spec: { terminationGracePeriodSeconds: 0, containers: [sleeper] } }
  : { spec: simulated().spec };

/** Takes turns, so that both sides meet the same load. Each function returns the time that it measured. */
async function compare(
  title: string,
  gateway: OperatorProcess,
  { warmUp, samples, atMost }: typeof WARM,
  sides: Record<"supplier" | "bare", (index: number) => Promise<number>>,
): Promise<void> {
  const times = { supplier: [] as number[], bare: [] as number[] };
  const callsBefore = await apiCalls(gateway);
  for (let index = 0; index < warmUp + samples; index++) {
    for (const side of index % 2 === 0 ? (["supplier", "bare"] as const) : (["bare", "supplier"] as const)) {
      times[side].push(await sides[side](index));
    }
  }
  const [supplier, bare] = [times.supplier.slice(warmUp), times.bare.slice(warmUp)];
  const calls = ((await apiCalls(gateway)) - callsBefore) / (warmUp + samples);
  report(`${title}, ${samples} of each, on ${isReal ? "a real node" : "simulated nodes"}`, [
    ["SUPPLIER", "BARE", "RATIO", "API CALLS A KEY", "PEAK MIB"],
    [
      spread(supplier),
      spread(bare),
      against(median(supplier) / median(bare), { atMost }),
      calls.toFixed(2),
      peakMiB(gateway.pid!).toFixed(0),
    ],
  ]);
}

/** Returns a function that creates a pod without a supplier, and resolves when one of the watches shows it Ready. */
async function directly(
  { kube, namespace, signal }: Sandbox,
  watches = 1,
): Promise<(name: string) => Promise<unknown>> {
  const awaited = new Map<string, () => void>();
  const label = `watches-${watches}`;
  for (let started = 0; started < watches; started++) {
    await new Informer(kube, Pods, {
      clock: systemClock,
      namespaces: [namespace],
      labelSelector: label,
      onChange: (pod) => isReady(pod) && awaited.get(pod.metadata.name)?.(),
    }).start(signal);
  }
  return (name) => {
    const ready = new Promise<void>((resolve) => awaited.set(name, resolve));
    const metadata = { namespace, name, labels: { [label]: "" } };
    return Promise.all([kube.create(Pods, { metadata, spec: { restartPolicy: "Never", ...template.spec } }), ready]);
  };
}

async function claim(url: string): Promise<void> {
  const { statusCode, body } = await request(url, { method: "PUT" });
  const text = await body.text();
  if (statusCode !== 201) throw new Error(`${statusCode}: ${text}`);
}

async function warm(sandbox: Sandbox): Promise<void> {
  const gateway = await startGateway(sandbox);
  const size = WARM.warmUp + WARM.samples;
  const supplier = await createSupplier(sandbox, "warm", { template, pool: { size }, maxPods: size });
  await supplier.hasWarm(size);
  const pods = await supplier.pods();
  const patch = { metadata: { annotations: { "example.test/touched": "yes" } } };
  const afterPause = (action: () => Promise<unknown>) => sleep(50).then(() => timed(action));
  await compare("A warm claim against one PATCH of a pod", gateway, WARM, {
    supplier: (index) => afterPause(() => claim(gateway.gatewayUrl + supplier.podPath(`key-${index}`))),
    bare: (index) => afterPause(() => sandbox.kube.patch(Pods, pods[index]!.metadata, patch)),
  });
}

async function cold(sandbox: Sandbox): Promise<void> {
  if (!isReal) throw new Error("cold needs a real kubelet: see the top of this file");
  const gateway = await startGateway(sandbox);
  const supplier = await createSupplier(sandbox, "cold", { template });
  const create = await directly(sandbox);
  // The kubelet looks at its containers once a second. Both sides start at the same points of that second.
  const inPhase = (index: number, action: () => Promise<unknown>) =>
    sleep(50 + (index * 1000) / COLD.samples).then(() => timed(action));
  await compare("A cold request against creating the pod and watching it", gateway, COLD, {
    supplier: (index) => inPhase(index, () => claim(gateway.gatewayUrl + supplier.podPath(`key-${index}`))),
    bare: (index) => inPhase(index, () => create(`direct-${index}`)),
  });
}

/** What one side took for all its pods: the time that passed, and the processor time of each program. */
interface Effort {
  ms: number;
  processorMs: Record<string, number>;
}

interface ScaleRound {
  supplier: Effort;
  bare: Effort;
  /** The calls that a supplier makes, from a client that does nothing else. */
  floor: Effort;
  calls: number;
  peakMiB: number;
}

/** The sides take turns in batches, since the cluster slows down as it fills. */
async function scaleRound(sandbox: Sandbox): Promise<ScaleRound> {
  const { keys, batch, concurrency } = SCALE;
  const replicas = [await startGateway(sandbox), await startGateway(sandbox)];
  const supplier = await createSupplier(sandbox, "scale", { template, maxPods: keys });
  const create = await directly(sandbox);
  const createWatchedTwice = await directly(sandbox, replicas.length);
  const createAndMark = async (name: string): Promise<unknown> => {
    await createWatchedTwice(name);
    const mark = { metadata: { annotations: { "example.test/used": "yes" } } };
    return sandbox.kube.patch(Pods, { namespace: sandbox.namespace, name }, mark, { format: "strategic-merge" });
  };
  const obtain = (index: number) => claim(replicas[index % 2]!.gatewayUrl + supplier.podPath(`key-${index}`));
  const names = new Map([[process.pid, "simulator and load"]]);
  for (const { pid } of replicas) names.set(pid!, "both replicas");

  const add = async (effort: Effort, first: number, action: (index: number) => Promise<unknown>) => {
    const indexes = Array.from({ length: batch }, (_, offset) => first + offset);
    const before = processorTimes();
    effort.ms += await timed(() => pMap(indexes, action, { concurrency }));
    for (const [pid, { program, ms }] of processorTimes()) {
      const name = names.get(pid) ?? program;
      effort.processorMs[name] = (effort.processorMs[name] ?? 0) + ms - (before.get(pid)?.ms ?? 0);
    }
  };
  const none = (): Effort => ({ ms: 0, processorMs: {} });
  const efforts = { supplier: none(), bare: none(), floor: none() };
  const callsBefore = await apiCalls(...replicas);
  for (let first = 0; first < keys; first += batch) {
    await add(efforts.bare, first, (index) => create(`direct-${index}`));
    await add(efforts.supplier, first, obtain);
    await add(efforts.floor, first, (index) => createAndMark(`marked-${index}`));
  }
  const calls = (await apiCalls(...replicas)) - callsBefore;
  return { ...efforts, calls, peakMiB: Math.max(...replicas.map(({ pid }) => peakMiB(pid!))) };
}

/** Each round has a new cluster and new replicas. */
async function scale(): Promise<void> {
  const { keys, concurrency, atLeast } = SCALE;
  const rounds: ScaleRound[] = [];
  while (rounds.length < Number(values.rounds)) {
    await onSimulatedCluster(async (sandbox) => void rounds.push(await scaleRound(sandbox)));
  }
  const sides = ["supplier", "bare", "floor"] as const;
  const ratios = rounds.map(({ supplier, bare }) => bare.ms / supplier.ms);
  const title = `${keys} keys over 2 replicas against creating the pods, ${concurrency} at a time, on simulated nodes`;
  report(`${title}, ${rounds.length} rounds`, [
    ["SUPPLIER", "BARE", "FLOOR", "RATIO", "IN EACH ROUND", "THE FLOOR'S RATIO", "API CALLS A KEY", "PEAK MIB"],
    [
      ...sides.map((side) =>
        spread(
          rounds.map((round) => (keys * 1000) / round[side].ms),
          "pods/s",
        ),
      ),
      against(median(ratios), { atLeast }),
      ratios.map((ratio) => ratio.toFixed(2)).join(" "),
      median(rounds.map(({ floor, bare }) => bare.ms / floor.ms)).toFixed(2),
      (median(rounds.map(({ calls }) => calls)) / keys).toFixed(2),
      Math.max(...rounds.map((round) => round.peakMiB)).toFixed(0),
    ],
  ]);

  const busy = Object.entries(rounds[0]!.supplier.processorMs).filter(([, ms]) => ms > 0);
  const perPod = (side: (typeof sides)[number], program: string) =>
    (median(rounds.map((round) => round[side].processorMs[program] ?? 0)) / keys).toFixed(2);
  report("Processor time for one pod, in ms", [
    ["PROGRAM", "SUPPLIER", "BARE", "FLOOR"],
    ...busy.map(([program]) => [program, ...sides.map((side) => perPod(side, program))]),
  ]);
}

async function onCluster(measure: (sandbox: Sandbox) => Promise<void>): Promise<void> {
  if (!isReal) return onSimulatedCluster(measure);
  await rebuild();
  const sandbox = await Sandbox.open(await prepareRealCluster());
  await measure(sandbox).finally(() => sandbox.close());
}

const chosen = positionals.length > 0 ? positionals : isReal ? ["cold"] : ["warm", "scale"];
if (chosen.includes("cold")) await onCluster(cold);
if (chosen.includes("warm")) await onCluster(warm);
if (chosen.includes("scale")) await scale();
