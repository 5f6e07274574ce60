import { randomBytes } from "node:crypto";
import { cp, readdir, readFile, writeFile } from "node:fs/promises";
import { delimiter, join, resolve } from "node:path";
import { Argument, type Command } from "commander";
import { scratchDirectory } from "../../devcluster/tether.ts";
import { systemClock } from "../../kube/clock.ts";
import { Namespaces } from "../../kube/resources.ts";
import { InputError } from "../../objects/input-error.ts";
import { requireOperator } from "../apps/presence.ts";
import { listApps } from "../apps/read.ts";
import { type ClusterFlags, connected } from "../connect.ts";
import { acts } from "../demo/acts.ts";
import { type Setting, Stage } from "../demo/stage.ts";
import { startLocalCluster } from "../local-cluster.ts";
import { EXAMPLES } from "../own-files.ts";
import { Screen } from "../screen.ts";
import { Interruption, interruption } from "../signals.ts";
import { bold, dim } from "../text.ts";

const EXAMPLE_IMAGE = "busybox:1.37";

interface DemoFlags extends ClusterFlags {
  image: string;
}

type Venue = Omit<Setting, "screen" | "signal" | "directory">;
type Tour = (venue: Venue, where: string) => Promise<void>;

export function define(command: Command): void {
  command
    .addArgument(new Argument("[acts...]", "play only these").choices(acts.map(({ name }) => name)))
    .option("--context <name>", "use this cluster, which must run the operator, instead of a local one")
    .option("--kubeconfig <file>", "the same, with this kubeconfig")
    .option("-n, --namespace <name>", "there, use this namespace instead of a temporary one")
    .option("--image <image>", "a BusyBox that the cluster can pull", EXAMPLE_IMAGE)
    .action(demo);
}

async function demo(chosen: string[], flags: DemoFlags): Promise<void> {
  const isLocal = !flags.context && !flags.kubeconfig;
  if (isLocal && flags.namespace) throw new InputError("-n needs --context or --kubeconfig, to say in which cluster.");
  const screen = new Screen(process.stdout, process.env);
  const signal = interruption();
  const scratch = await scratchDirectory("podwright-demo-");
  const tour: Tour = async (venue, where) => {
    screen.print(bold("Podwright takes care of pods through change."), dim(where));
    const stage = new Stage({ ...venue, screen, signal, directory: scratch.path });
    for (const [at, act] of acts.entries()) {
      if (chosen.length > 0 && !chosen.includes(act.name)) continue;
      const heading = `${at + 1}. ${act.title}`;
      stage.say("", bold(heading), dim("─".repeat(heading.length)));
      await act.play(stage);
    }
    stage.say(
      `That was the tour. The examples are in ${EXAMPLES}, and "podwright dev" gives you a cluster to try them.`,
    );
  };
  try {
    await copyExamples(scratch.path, flags.image);
    await (isLocal ? onLocalCluster(tour, signal) : onGivenCluster(tour, flags));
  } catch (error) {
    throw signal.aborted ? new Interruption("The demo was interrupted.", signal) : error;
  } finally {
    await scratch.remove();
  }
}

async function onLocalCluster(tour: Tour, signal: AbortSignal): Promise<void> {
  const cluster = await startLocalCluster({ signal });
  try {
    const { kube, env, version, operator } = cluster;
    await tour(
      { kube, clock: systemClock, namespace: "default", env, flags: [], gatewayUrl: operator?.gatewayUrl },
      `This is a real Kubernetes ${version} control plane on loopback. Its nodes are simulated, so no container runs.`,
    );
  } finally {
    await cluster.stop();
  }
}

function onGivenCluster(tour: Tour, { kubeconfig, context, namespace: given }: DemoFlags): Promise<void> {
  const namespace = given ?? `podwright-demo-${randomBytes(3).toString("hex")}`;
  return connected({ kubeconfig, context, namespace }, async (connection) => {
    const { kube } = connection;
    if ((await listApps(kube, namespace)).length > 0) {
      throw new InputError(`namespace "${namespace}" has Apps, which the demo might change. Give it one without.`);
    }
    await requireOperator(connection);
    const flags = [
      `--namespace=${namespace}`,
      ...(kubeconfig ? [`--kubeconfig=${resolve(kubeconfig)}`] : []),
      ...(context ? [`--context=${context}`] : []),
    ];
    const made = given ? undefined : await kube.create(Namespaces, { metadata: { name: namespace } });
    try {
      const where = `This runs in namespace ${namespace} of the cluster at ${kube.transport.config.server}.`;
      await tour({ ...connection, env: withAbsoluteKubeconfig(process.env), flags }, where);
    } finally {
      if (made) await kube.delete(Namespaces, made.metadata, { uid: made.metadata.uid });
    }
  });
}

/** The demo's commands run in another directory. */
function withAbsoluteKubeconfig(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const paths = env.KUBECONFIG?.split(delimiter).filter(Boolean);
  return { ...env, KUBECONFIG: paths?.map((path) => resolve(path)).join(delimiter) };
}

async function copyExamples(directory: string, image: string): Promise<void> {
  await cp(EXAMPLES, directory, { recursive: true });
  if (image === EXAMPLE_IMAGE) return;
  for (const file of await readdir(directory, { recursive: true })) {
    if (!file.endsWith(".yaml")) continue;
    const path = join(directory, file);
    await writeFile(
      path,
      (await readFile(path, "utf8")).replaceAll(EXAMPLE_IMAGE, () => JSON.stringify(image)),
    );
  }
}
