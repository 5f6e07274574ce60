import { pathOf } from "../../../src/kube/client.ts";
import { Pods } from "../../../src/kube/resources.ts";
import { BUSYBOX } from "../fixtures.ts";
import type { Watched } from "./live.ts";
import { workload, type WorkloadOptions } from "./specs.ts";

/** Prints the environment and every file under /cfg as it starts, one `name=value` a line. */
const SCRIPT = [
  "env",
  "find -L /cfg -name '..*' -prune -o -type f -print 2>/dev/null | while read f; do printf '%s=' $f; cat $f; echo; done",
  "echo END",
  "trap exit TERM",
  "sleep 100000 & wait",
].join("; ");

const PROBE = { image: BUSYBOX, command: ["sh", "-c", SCRIPT] };

/** A workload for a real kubelet, whose container tells what it was given. */
export function probe(name: string, options: WorkloadOptions = {}): any {
  const pod = { terminationGracePeriodSeconds: 1, automountServiceAccountToken: false, enableServiceLinks: false };
  return workload(name, { ...options, container: { ...PROBE, ...options.container }, pod: { ...pod, ...options.pod } });
}

/** What the container of its one pod was given when it started. */
export function givenTo(watched: Watched): Promise<Record<string, string>> {
  return watched.sandbox.until(`${watched.name} has told what it was given`, async () => {
    const [pod] = await watched.pods();
    const { body } = await watched.sandbox.kube.open({ path: pathOf(Pods, pod.metadata, "log") });
    const lines = Buffer.concat(await body.toArray())
      .toString()
      .trimEnd()
      .split("\n");
    if (lines.pop() !== "END") return undefined;
    const pairs = lines.map((line) => [line.slice(0, line.indexOf("=")), line.slice(line.indexOf("=") + 1)]);
    return Object.fromEntries(pairs.filter(([name]) => name !== "HOSTNAME"));
  });
}

/** Of what it was given, the names in `expected`; `null` for one that it lacks. */
export async function sees(watched: Watched, expected: object): Promise<Record<string, string | null>> {
  const given = await givenTo(watched);
  return Object.fromEntries(Object.keys(expected).map((name) => [name, given[name] ?? null]));
}
