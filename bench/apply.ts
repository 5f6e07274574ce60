import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { build } from "esbuild";
import { CONCURRENCY } from "../src/objects/address.ts";
import type { Manifest } from "../src/objects/manifest.ts";
import { writeYaml } from "../src/yaml/write.ts";
import { CLI } from "../test/support/cluster.ts";
import type { RunningCommand } from "../test/support/running-command.ts";
import type { Sandbox } from "../test/support/sandbox.ts";
import type { BareCluster } from "./floors/bare-apply.ts";
import { against, inTurn, median, onSimulatedCluster, peakMiB, report, spread, succeeded, timed } from "./measure.ts";

const { values } = parseArgs({
  options: { rounds: { type: "string", default: "8" }, "large-rounds": { type: "string", default: "3" } },
});
const TARGETS = { Install: 0.7, "No change": 0.1, "One change": 0.13 };
const [SMALL, LARGE] = [200, 2000];

type Case = keyof typeof TARGETS;
type Tool = keyof typeof tools;
type Command = [program: string, ...args: string[]];
type ByCase<T> = Record<Case, T>;

interface Cost {
  calls: number;
  commandMiB: number;
  operatorMiB: number;
}

/** The script and its first argument. */
let bareClient: string[] = [];

const podwright = (chart: string): Command => [process.execPath, CLI, "apply", "bench", join(chart, "templates")];
const tools = {
  podwright,
  helm: (chart, name) => ["helm", name === "Install" ? "install" : "upgrade", "bench", chart],
  kubectl: (chart) => ["kubectl", "apply", "--server-side", "-f", join(chart, "templates")],
  "a bare Node client": (chart) => [process.execPath, ...bareClient, join(chart, "objects.json")],
} satisfies Record<string, (chart: string, name: Case) => Command>;

const cases = Object.keys(TARGETS) as Case[];
const mib = (value: number): string => `${value.toFixed(0)} MiB`;

function configMaps(count: number, firstMode = "plain"): Manifest[] {
  return Array.from({ length: count }, (_, at) => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: `settings-${at}` },
    data: { host: `service-${at}.example.test`, port: "8080", mode: at === 0 ? firstMode : "plain" },
  }));
}

/** The three cases in a namespace that is new to the tool. Every tool is given the same file, with nothing to template. */
async function runCases<T>(
  sandbox: Sandbox,
  { tool, namespace, count }: { tool: Tool; namespace: string; count: number },
  measure: (command: Command) => Promise<T>,
): Promise<ByCase<T>> {
  const chart = sandbox.folder({ "Chart.yaml": "apiVersion: v2\nname: bench\nversion: 1.0.0\n" });
  mkdirSync(join(chart, "templates"));
  const results = {} as ByCase<T>;
  for (const name of cases) {
    const objects = configMaps(count, name === "One change" ? "changed" : "plain");
    writeFileSync(join(chart, "templates", "settings.yaml"), writeYaml(objects));
    writeFileSync(join(chart, "objects.json"), JSON.stringify(objects));
    results[name] = await measure([...tools[tool](chart, name), "-n", namespace]);
  }
  return results;
}

async function buildBareClient(sandbox: Sandbox): Promise<string[]> {
  const outfile = join(sandbox.folder(), "bare-apply.cjs");
  await build({
    entryPoints: [join(import.meta.dirname, "floors/bare-apply.ts")],
    bundle: true,
    platform: "node",
    outfile,
  });
  const { server, ca = "", user } = sandbox.kube.transport.config;
  const cluster: BareCluster = { server, ca, token: user.token ?? "", concurrency: CONCURRENCY };
  return [outfile, sandbox.file("cluster.json", JSON.stringify(cluster))];
}

/** What the CLI takes before it has read anything, beyond the start of Node. */
async function timeLoading(sandbox: Sandbox): Promise<number> {
  const time = (...args: string[]) => timed(() => succeeded(sandbox.spawn(process.execPath, args)));
  const samples: number[] = [];
  while (samples.length < 15) {
    samples.push((await time(CLI, "apply", "--help")) - (await time("-e", "require('https')")));
  }
  return median(samples);
}

/** With the small size, a first round warms the API server and the operator, and is not counted. */
async function timeTools(
  sandbox: Sandbox,
  chosen: Tool[],
  count: number,
  rounds: number,
): Promise<{ times: (tool: Tool, name: Case) => number[] }> {
  const warmUps = count === SMALL ? 1 : 0;
  const needed = (rounds + warmUps) * chosen.length;
  const namespaces = await Promise.all(Array.from({ length: needed }, () => sandbox.addNamespace()));
  const operator = await sandbox.startOperator({ namespaces: "all", args: ["--log-level=info"] });
  const runs: ({ tool: Tool } & ByCase<number>)[] = [];
  for (let round = -warmUps; round < rounds; round++) {
    for (const tool of inTurn(chosen, round)) {
      const times = await runCases(sandbox, { tool, namespace: namespaces.pop()!, count }, ([program, ...args]) =>
        timed(() => succeeded(sandbox.spawn(program, args))),
      );
      if (round >= 0) runs.push({ tool, ...times });
    }
  }
  await operator.stop();
  const times = (tool: Tool, name: Case): number[] => runs.filter((run) => run.tool === tool).map((run) => run[name]);
  return { times };
}

/** Apart from the timing, since counting goes through a proxy. */
async function countCosts(sandbox: Sandbox, tool: Tool, count: number): Promise<ByCase<Cost>> {
  const [namespace, via] = await Promise.all([sandbox.addNamespace(), sandbox.faultProxy()]);
  const operator = tool === "podwright" ? await sandbox.startOperator({ namespaces: [namespace], via }) : undefined;
  const { kubeconfig } = await sandbox.user("admin", { namespace, via });
  const costs = await runCases(sandbox, { tool, namespace, count }, async ([program, ...args]) => {
    const before = via.requests.length;
    const command = sandbox.spawn(program, args, { kubeconfig });
    const [commandMiB] = await Promise.all([lastPeakMiB(command), succeeded(command)]);
    return { calls: via.requests.length - before, commandMiB, operatorMiB: operator ? peakMiB(operator.pid!) : 0 };
  });
  await operator?.stop();
  return costs;
}

/** A process that has ended takes its figures with it. */
async function lastPeakMiB(command: RunningCommand): Promise<number> {
  let peak = 0;
  for (; !command.ended; await sleep(2)) {
    try {
      peak = peakMiB(command.pid) || peak;
    } catch {
      break;
    }
  }
  return peak;
}

await onSimulatedCluster(async (sandbox) => {
  const all = Object.keys(tools) as Tool[];
  bareClient = await buildBareClient(sandbox);
  const small = await timeTools(sandbox, all, SMALL, Number(values.rounds));
  const loadingMs = await timeLoading(sandbox);
  const costs = new Map<Tool, ByCase<Cost>>();
  for (const tool of ["podwright", "helm", "kubectl"] as const) costs.set(tool, await countCosts(sandbox, tool, SMALL));

  for (const name of cases) {
    const ofHelm = (samples: number[]): number => median(samples) / median(small.times("helm", name));
    const row = (tool: Tool): string[] => {
      const [times, cost] = [small.times(tool, name), costs.get(tool)?.[name]];
      const ratio = tool === "podwright" ? against(ofHelm(times), { atMost: TARGETS[name] }) : ofHelm(times).toFixed(2);
      const peaks = [cost?.commandMiB, cost?.operatorMiB].map((peak) => (peak ? mib(peak) : ""));
      return [tool, spread(times), ratio, String(cost?.calls ?? ""), ...peaks];
    };
    report(`${name}: ${SMALL} ConfigMaps, ${values.rounds} rounds`, [
      ["Tool", "Time", "Against helm", "API calls", "Command's peak", "Operator's peak"],
      ...all.map(row),
      ["loading podwright's code", `${loadingMs.toFixed(0)} ms`, ofHelm([loadingMs]).toFixed(2)],
    ]);
  }

  if (Number(values["large-rounds"]) === 0) return;
  const large = await timeTools(sandbox, ["podwright"], LARGE, Number(values["large-rounds"]));
  const [smallCosts, largeCosts] = [costs.get("podwright")!, await countCosts(sandbox, "podwright", LARGE)];
  report(`${LARGE} ConfigMaps against ${SMALL}, ${values["large-rounds"]} rounds`, [
    ["Case", "podwright", "Time", "Command's peak", "Operator's peak", "API calls"],
    ...cases.map((name) => [
      name,
      spread(large.times("podwright", name)),
      against(median(large.times("podwright", name)) / median(small.times("podwright", name)), { atMost: 10 }),
      against(largeCosts[name].commandMiB / smallCosts[name].commandMiB, { atMost: 10 }),
      against(largeCosts[name].operatorMiB / smallCosts[name].operatorMiB, { atMost: 10 }),
      String(largeCosts[name].calls),
    ]),
  ]);
});
