import type { StatefulSet } from "kubernetes-types/apps/v1";
import type { Pod } from "kubernetes-types/core/v1";
import type { StepStatus, WaitingFor } from "../api/rollout.ts";
import { ignoring } from "../kube/errors.ts";
import { Pods } from "../kube/resources.ts";
import type { Stored } from "../kube/types.ts";
import { type Address, byCollection, type LiveObject, readObjects } from "../objects/address.ts";
import { preconditionsOf } from "../objects/apply.ts";
import { type Health, healthOf } from "../objects/health.ts";
import { isKind } from "../objects/kinds.ts";
import { displayName, idOf } from "../objects/manifest.ts";
import { type Workload, workloadTypeOf } from "../objects/workload.ts";
import { diagnose, latestWarningAbout } from "../pods/diagnosis.ts";
import { hasFinished, isReady, isTerminating } from "../pods/liveness.ts";
import { obstacleOf } from "../pods/obstacle.ts";
import { podSelectorOf, listPodsOf } from "../pods/workload-pods.ts";
import type { Holdup, Run } from "./run.ts";
import { timeOf } from "./turn.ts";
import { objectsLike, warningsIn } from "./wakers.ts";

const MISSING: Health = { state: "failed", message: "it has been deleted", progress: 0 };

export async function awaitHealth(
  run: Run,
  addresses: readonly Address[],
  step: StepStatus,
): Promise<Holdup | undefined> {
  const { turn, user } = run;
  const objects = await readObjects(run.deployer, addresses);
  const states = addresses.map((address) => {
    const live = objects.get(idOf(address));
    return { address, live, health: live ? healthOf(live) : MISSING };
  });
  const unhealthy = states.filter(({ health }) => health.state !== "healthy");
  const worst = unhealthy.find(({ health }) => health.state === "failed") ?? unhealthy[0];
  if (!worst) return undefined;

  const progress = states.reduce((sum, { health }) => sum + health.progress, 0);
  if (step.progress === undefined || progress > step.progress) {
    step.progress = progress;
    run.status.progressAt = timeOf(turn);
  }
  for (const [{ address }] of byCollection(unhealthy, (state) => state.address)) {
    turn.wakeOn(objectsLike(address, turn.app.name, user));
  }
  for (const { address, live } of unhealthy) {
    if (live && isKind(address, "StatefulSet.apps")) await replaceStuckPods(run, live as Stored<StatefulSet>);
  }

  const cause = worst.live && (await findCause(run, worst.address, worst.live));
  const detail = typeof cause === "object" ? `pod ${cause.pod}: ${cause.reason}` : cause;
  const others = unhealthy.length > 1 ? ` (and ${unhealthy.length - 1} more)` : "";
  const text = `${displayName(worst.address)}${others}: ${worst.health.message}${detail ? `; ${detail}` : ""}`;
  return worst.health.state === "failed"
    ? { failure: text }
    : { waiting: text, waitingFor: typeof cause === "object" ? cause : undefined };
}

/** The pod that is in most trouble, or else why there is none. */
async function findCause(
  { deployer, turn, user }: Run,
  address: Address,
  live: LiveObject,
): Promise<WaitingFor | string | undefined> {
  if (isKind(address, "Pod")) return diagnose(deployer, live as Stored<Pod>);
  if (!workloadTypeOf(address)) return undefined;
  const workload = live as Stored<Workload>;
  turn.wakeOn({ user, type: Pods, namespace: address.namespace, labelSelector: podSelectorOf(workload) });
  turn.wakeOn(warningsIn(address.namespace, user));
  const pods = (await listPodsOf(deployer, workload).catch(ignoring(403))) ?? [];
  const unready = pods.filter((pod) => !hasFinished(pod) && (!isReady(pod) || isTerminating(pod)));
  const staying = unready.filter((pod) => !isTerminating(pod));
  const pod = staying.find(obstacleOf) ?? staying[0] ?? unready[0];
  return pod ? diagnose(deployer, pod) : latestWarningAbout(deployer, live);
}

async function replaceStuckPods(run: Run, set: Stored<StatefulSet>): Promise<void> {
  const { currentRevision, updateRevision, replicas, updatedReplicas } = set.status ?? {};
  if (currentRevision === updateRevision && replicas === updatedReplicas) return;
  const stuck =
    (await listPodsOf(run.deployer, set).catch(ignoring(403)))?.filter((pod) => blocksUpdate(set, pod)) ?? [];
  if (stuck.length > 0) await run.commit();
  for (const pod of stuck) await run.deployer.delete(Pods, pod.metadata, preconditionsOf(pod));
}

/**
 * A StatefulSet waits for every pod to be ready before it replaces one, so a broken pod of an outdated revision holds
 * up its own cure. A pod that is merely unready for a moment, beside ready ones of its revision, is left to its turn.
 */
export function blocksUpdate({ metadata, spec, status }: StatefulSet, pod: Stored<Pod>): boolean {
  if (!status || status.observedGeneration !== metadata?.generation || spec?.updateStrategy?.type === "OnDelete") {
    return false;
  }
  const revision = pod.metadata.labels?.["controller-revision-hash"];
  const index = Number(pod.metadata.name.split("-").at(-1)) - (spec?.ordinals?.start ?? 0);
  if (revision === status.updateRevision || isReady(pod) || isTerminating(pod)) return false;
  if (index < (spec?.updateStrategy?.rollingUpdate?.partition ?? 0)) return false;
  return revision !== status.currentRevision || obstacleOf(pod) !== undefined || !status.readyReplicas;
}
