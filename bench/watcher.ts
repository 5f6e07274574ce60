// tsx bench/watcher.ts [latency] [memory] [--rounds N]: the watcher on a real control plane with simulated nodes.
import { randomBytes } from "node:crypto";
import { parseArgs } from "node:util";
import pMap from "p-map";
import { stampOf } from "../src/footprint/template.ts";
import { systemClock } from "../src/kube/clock.ts";
import { Informer } from "../src/kube/informer.ts";
import { ConfigMaps, Deployments, Secrets } from "../src/kube/resources.ts";
import { tracking, Watched, writeConfig } from "../test/support/restarts/live.ts";
import { fromMap, workload } from "../test/support/restarts/specs.ts";
import type { Sandbox } from "../test/support/sandbox.ts";
import {
  against,
  apiCalls,
  bareWrites,
  median,
  onSimulatedCluster,
  peakMiB,
  report,
  spread,
  timed,
} from "./measure.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: "string", default: "3" } },
});
const ROUNDS = Number(values.rounds);
const WARM_UP = 10;
const SAMPLES = 30;
const MOST_BARE_WRITES = 8;
const OBJECTS = 10_000;
const OBJECT_BYTES = 20 * 1024;
const MOST_MIB = 150;

async function tracked(sandbox: Sandbox, name: string): Promise<Watched> {
  await writeConfig(sandbox, { [`configmap/${name}`]: { K: "1" } });
  await sandbox.apply(workload(name, { annotations: tracking(), container: { env: [fromMap("X", name, "K")] } }));
  return new Watched(sandbox, name);
}

interface LatencyRound {
  bare: number[];
  whole: number[];
  callsPerRestart: number;
  peakMiB: number;
}

/** From sending a config write until the stamped workload arrives on a watch, against the same write alone. */
async function latencyRound(sandbox: Sandbox): Promise<LatencyRound> {
  const { kube, namespace, signal } = sandbox;
  const operator = await sandbox.startOperator();
  const names = Array.from({ length: WARM_UP + SAMPLES }, (_, index) => `web-${index}`);
  const workloads = await pMap(names, (name) => tracked(sandbox, name), { concurrency: 4 });
  await pMap(workloads, (web) => web.settled(), { concurrency: 4 });

  const awaited = new Map<string, () => void>();
  await new Informer(kube, Deployments, {
    clock: systemClock,
    namespaces: [namespace],
    onChange: ({ metadata, spec }) => stampOf(spec?.template) && awaited.get(metadata.name)?.(),
  }).start(signal);
  const bare: number[] = [];
  const whole: number[] = [];
  const callsBefore = await apiCalls(operator);
  for (const web of workloads) {
    bare.push(median(await bareWrites(sandbox, 3)));
    const stamped = new Promise<void>((resolve) => awaited.set(web.name, resolve));
    const write = () => kube.patch(ConfigMaps, { namespace, name: web.name }, { data: { K: "2" } });
    whole.push(await timed(() => Promise.all([write(), stamped])));
    await web.settled();
  }
  const callsPerRestart = ((await apiCalls(operator)) - callsBefore) / workloads.length;
  return { bare: bare.slice(WARM_UP), whole: whole.slice(WARM_UP), callsPerRestart, peakMiB: peakMiB(operator.pid!) };
}

/** Each round has a new cluster and a new operator. */
async function latency(): Promise<void> {
  const rounds: LatencyRound[] = [];
  while (rounds.length < ROUNDS) {
    await onSimulatedCluster(async (sandbox) => void rounds.push(await latencyRound(sandbox)));
  }
  const ratios = rounds.map(({ bare, whole }) => median(whole) / median(bare));
  report(`The watcher with no settle time, ${ROUNDS} rounds of ${SAMPLES} samples`, [
    ["one bare write", spread(rounds.flatMap(({ bare }) => bare))],
    ["config write to workload write", spread(rounds.flatMap(({ whole }) => whole))],
    ["ratio", against(median(ratios), { atMost: MOST_BARE_WRITES })],
    ["in each round", ratios.map((ratio) => ratio.toFixed(2)).join(" ")],
    ["API calls until the new pod is fresh", median(rounds.map((round) => round.callsPerRestart)).toFixed(1)],
    ["peak MiB", Math.max(...rounds.map((round) => round.peakMiB)).toFixed(0)],
  ]);
}

/** The whole operator's peak, after it has watched the objects arrive, and after each of several starts that list them. */
async function memory(sandbox: Sandbox): Promise<void> {
  const { kube, namespace } = sandbox;
  const operator = await sandbox.startOperator();
  const web = await tracked(sandbox, "web");
  const peakAfterChange = async (K: string) => {
    await writeConfig(sandbox, { "configmap/web": { K } });
    await web.settled();
    return peakMiB(operator.pid!);
  };
  await web.settled();
  const alone = await peakAfterChange("2");
  const create = (index: number) => {
    const metadata = { namespace, name: `unreferenced-${index}` };
    if (index % 2) return kube.create(Secrets, { metadata, data: { K: randomBytes(OBJECT_BYTES).toString("base64") } });
    return kube.create(ConfigMaps, { metadata, data: { K: randomBytes(OBJECT_BYTES / 2).toString("hex") } });
  };
  await pMap(Array(OBJECTS).keys(), (index) => create(index).then(() => {}), { concurrency: 16 });
  const watched = await peakAfterChange("3");
  const listed: number[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    await operator.restart();
    listed.push(await peakAfterChange(`restart-${round}`));
  }
  report(`The operator's peak resident MiB beside ${OBJECTS} unreferenced objects of ${OBJECT_BYTES / 1024} KiB`, [
    ["without them", alone.toFixed(2)],
    ["as they arrive", against(watched, { atMost: MOST_MIB })],
    [`from a start, the worst of ${ROUNDS}`, against(Math.max(...listed), { atMost: MOST_MIB })],
    ["from a start, all", spread(listed, "MiB")],
    ["API calls since the last start", String(await apiCalls(operator))],
  ]);
}

const chosen = positionals.length > 0 ? positionals : ["latency", "memory"];
if (chosen.includes("latency")) await latency();
if (chosen.includes("memory")) await onSimulatedCluster(memory);
