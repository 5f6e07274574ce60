import type { StatefulSet } from "kubernetes-types/apps/v1";
import type { Pod } from "kubernetes-types/core/v1";
import pMap from "p-map";
import type { WaitingFor } from "../../api/rollout.ts";
import { ignoring } from "../../kube/errors.ts";
import { FEW_WORKLOADS, type Lister, listingOnce } from "../../kube/lister.ts";
import { Pods } from "../../kube/resources.ts";
import type { Stored } from "../../kube/types.ts";
import { type Address, byCollection, CONCURRENCY, type LiveObject, readObjects } from "../../objects/address.ts";
import { preconditionsOf } from "../../objects/apply.ts";
import { type Health, healthOf } from "../../objects/health.ts";
import { isCustom, isKind } from "../../objects/kinds.ts";
import { displayName, idOf, type Manifest } from "../../objects/manifest.ts";
import { type Workload, workloadTypeOf } from "../../objects/workload.ts";
import { diagnose, latestWarningAbout } from "../../pods/diagnosis.ts";
import { hasFinished, isReady, isTerminating } from "../../pods/liveness.ts";
import { obstacleOf } from "../../pods/obstacle.ts";
import { blocksUpdate, leftoverOf } from "../../pods/stateful-sets.ts";
import { listPodsOf } from "../../pods/workload-pods.ts";
import type { ActionKind, StepContext } from "../context.ts";
import { awaitFirstReports } from "../first-reports.ts";
import { failed, objectsLike, podsOfWorkload, type StepResult, waiting, warningsIn } from "../result.ts";

interface State {
  address: Address;
  live: LiveObject | undefined;
  health: Health;
}

interface AwaitHealth {
  objects: Address[];
  /** A hook needs them, so none is assumed to be healthy. */
  isNeeded?: boolean;
}

const MISSING: Health = { state: "failed", message: "it has been deleted", progress: 0 };

/** Waits until the objects are healthy, and says what holds up the worst of them. */
export const awaitHealth: ActionKind<AwaitHealth> = {
  isRepeated: true,
  addresses: ({ objects }) => ({ reads: objects }),
  permissions: () => [],
  run: checkHealth,
};

async function checkHealth(
  context: StepContext,
  { objects: addresses, isNeeded }: AwaitHealth,
  since: number,
): Promise<StepResult> {
  const { app, asApp, mirrored, user } = context;
  const isCrowd = addresses.filter(workloadTypeOf).length > FEW_WORKLOADS;
  const statesOf = (objects: Map<string, LiveObject>): State[] =>
    addresses.map((address) => {
      const live = objects.get(idOf(address));
      return { address, live, health: live ? healthOf(live, since) : MISSING };
    });
  // A mirror may say that the wait goes on. Only the server can end it.
  const suggested = isCrowd ? statesOf(await listObjects(mirrored, addresses)) : [];
  const goesOn = suggested.some(isIn("waiting")) && !suggested.some(isIn("failed"));
  const states = goesOn ? suggested : statesOf(await readObjects(asApp, addresses));
  const lister = goesOn ? mirrored : isCrowd ? listingOnce(asApp) : asApp;
  const byStatus = states.filter(({ health }) => health.state !== "healthy");
  const unhealthy = byStatus.length > 0 ? byStatus : await withLeftovers(lister, states);
  const worst = unhealthy.find(isIn("failed")) ?? unhealthy[0];
  if (!worst) return awaitFirstReports(context, states, { since, isNeeded });

  for (const { live } of unhealthy.filter(isStatefulSet)) {
    const set = live as Stored<StatefulSet>;
    if (!goesOn || (await stuckPodsOf(mirrored, set, since)).length > 0) await replaceStuckPods(context, set, since);
  }
  const { address, live, health } = worst;
  const cause =
    live && (await findCause(context.isCrowded && health.state !== "failed" ? mirrored : lister, address, live));
  const detail = typeof cause === "object" ? `pod ${cause.pod}: ${cause.reason}` : cause;
  const others = unhealthy.length > 1 ? ` (and ${unhealthy.length - 1} more)` : "";
  const message = `${displayName(address)}${others}: ${health.message}${detail ? `; ${detail}` : ""}`;
  if (health.state === "failed") return failed(message);

  // A custom object that is healthy or silent now may stall while the others are waited for.
  const watched = [...unhealthy, ...states.filter((state) => isCustom(state.address))];
  const on = byCollection(watched, (state) => state.address).map(([first]) =>
    objectsLike(first.address, app.name, user),
  );
  if (live && workloadTypeOf(address)) {
    // In a crowd the worst workload is soon another, and one watch serves for all of them.
    const pods = podsOfWorkload(live as Stored<Workload>, user);
    on.push(isCrowd ? { ...pods, labelSelector: undefined } : pods, warningsIn(address.namespace, user));
  }
  const progress = states.reduce((sum, state) => sum + state.health.progress, 0);
  return { ...waiting(message, { on }), progress, waitingFor: typeof cause === "object" ? cause : undefined };
}

/** By `idOf`, all the objects of these kinds in these namespaces that may be listed. */
async function listObjects(kube: Lister, addresses: readonly Address[]): Promise<Map<string, LiveObject>> {
  const listAll = async ([first]: [Address, ...Address[]]): Promise<[string, LiveObject][]> => {
    const objects = await kube.list<Manifest>(first, { namespace: first.namespace }).catch(ignoring(403, 404));
    return (objects ?? []).map((object) => [idOf({ ...first, name: object.metadata.name }), object]);
  };
  return new Map((await Promise.all(byCollection(addresses, (address) => address).map(listAll))).flat());
}

/** The pod that is in most trouble, or else why there is none. */
async function findCause(asApp: Lister, address: Address, live: LiveObject): Promise<WaitingFor | string | undefined> {
  if (isKind(address, "Pod")) return diagnose(asApp, live as Stored<Pod>);
  if (!workloadTypeOf(address)) return undefined;
  const workload = live as Stored<Workload>;
  const pods = (await listPodsOf(asApp, workload, { mayBeStale: true }).catch(ignoring(403))) ?? [];
  const unready = pods.filter((pod) => !hasFinished(pod) && (!isReady(pod) || isTerminating(pod)));
  const staying = unready.filter((pod) => !isTerminating(pod));
  const pod = staying.find(obstacleOf) ?? staying[0] ?? unready[0];
  return pod ? diagnose(asApp, pod) : latestWarningAbout(asApp, live);
}

/** The StatefulSets that are healthy by their status, and not yet by their pods. */
async function withLeftovers(asApp: Lister, states: readonly State[]): Promise<State[]> {
  const check = async (state: State): Promise<State[]> => {
    const set = state.live as Stored<StatefulSet>;
    const pod = leftoverOf(set, (await listPodsOf(asApp, set).catch(ignoring(403))) ?? []);
    const message = `pod ${pod?.metadata.name} is still to go`;
    return pod ? [{ ...state, health: { ...state.health, state: "waiting", message } }] : [];
  };
  return (await pMap(states.filter(isStatefulSet), check, { concurrency: CONCURRENCY })).flat();
}

async function stuckPodsOf(kube: Lister, set: Stored<StatefulSet>, since: number): Promise<Stored<Pod>[]> {
  const { currentRevision, updateRevision, replicas, updatedReplicas } = set.status ?? {};
  if (currentRevision === updateRevision && replicas === updatedReplicas) return [];
  const pods = (await listPodsOf(kube, set).catch(ignoring(403))) ?? [];
  return pods.filter((pod) => blocksUpdate(set, pod, since));
}

async function replaceStuckPods(
  { asApp, writer }: StepContext,
  set: Stored<StatefulSet>,
  since: number,
): Promise<void> {
  const stuck = await stuckPodsOf(asApp, set, since);
  if (stuck.length === 0) return;
  await writer.write(async (clients) => {
    for (const pod of stuck) await clients.asApp.delete(Pods, pod.metadata, preconditionsOf(pod));
  });
}

function isIn(state: Health["state"]): (each: State) => boolean {
  return ({ health }) => health.state === state;
}

function isStatefulSet({ address, live }: State): boolean {
  return live !== undefined && isKind(address, "StatefulSet.apps");
}
