import type { Deployment } from "kubernetes-types/apps/v1";
import type { Pod } from "kubernetes-types/core/v1";
import { FINALIZER, SYSTEM_NAMESPACE } from "../api/names.ts";
import type { Kube } from "../kube/client.ts";
import { ignoring } from "../kube/errors.ts";
import * as resources from "../kube/resources.ts";
import { selectorText } from "../kube/selector.ts";
import type { ResourceType, Stored } from "../kube/types.ts";
import { trueCondition } from "../objects/health.ts";
import { containerStatusesOf, hasFinished, isReady, isTerminating } from "../pods/liveness.ts";
import { describeObstacle, obstacleOf } from "../pods/obstacle.ts";
import { POD_LABELS } from "./operator-pod.ts";
import { INSTALLED_SELECTOR, OPERATOR_NAME } from "./scope.ts";

export const OPERATOR_DEPLOYMENT = { namespace: SYSTEM_NAMESPACE, name: OPERATOR_NAME };

/** The kinds that an installation may have more or fewer of than the one before. */
export const OPTIONAL_TYPES: ResourceType[] = [
  resources.ClusterRoleBindings,
  resources.RoleBindings,
  resources.ClusterRoles,
  resources.Roles,
  resources.Services,
  resources.ConfigMaps,
];

/** The objects of a kind that `install` made. A tenant may copy our label, so the name and the place must fit too. */
export async function installedObjects(kube: Kube, type: ResourceType): Promise<Stored[]> {
  const namespace = type.apiVersion.startsWith("rbac.") ? undefined : SYSTEM_NAMESPACE;
  const labelled = await kube.list(type, { namespace, labelSelector: INSTALLED_SELECTOR, metadataOnly: true });
  return labelled.filter(({ metadata }) => metadata.name.startsWith(OPERATOR_NAME));
}

/** The operator keeps a finalizer on its own bindings. It is dropped after the deletion, when it cannot be put back. */
export async function removeInstalled(kube: Kube, type: ResourceType, { metadata }: Stored): Promise<void> {
  await kube.delete(type, metadata, { uid: metadata.uid });
  if (type !== resources.RoleBindings) return;
  const patch = { metadata: { "$deleteFromPrimitiveList/finalizers": [FINALIZER] } };
  await kube.patch(type, metadata, patch, { format: "strategic-merge" }).catch(ignoring(404));
}

export function operatorPods(kube: Kube): Promise<Stored<Pod>[]> {
  const labelSelector = selectorText({ matchLabels: POD_LABELS });
  return kube.list(resources.Pods, { namespace: SYSTEM_NAMESPACE, labelSelector });
}

export function isStaying(pod: Pod): boolean {
  return !isTerminating(pod) && !hasFinished(pod);
}

/** What keeps the operator's Deployment from being rolled out in full, if anything. */
export function whyUnavailable(
  { metadata, spec, status }: Deployment,
  pods: readonly Stored<Pod>[],
): string | undefined {
  const { observedGeneration, replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = status ?? {};
  // The Deployment's own counts can lag behind its pods.
  const staying = pods.filter(isStaying);
  const counts = [replicas, updatedReplicas, availableReplicas, staying.length];
  if (observedGeneration === metadata?.generation && counts.every((count) => count === spec?.replicas)) {
    return undefined;
  }

  const refusal = trueCondition({ status }, "ReplicaFailure");
  if (refusal) return `the operator's pods, which were refused: ${refusal.message}`;
  for (const pod of staying.filter((candidate) => !isReady(candidate))) {
    const obstacle = obstacleOf(pod);
    const why = lastWordsOf(pod) ?? (obstacle && describeObstacle(obstacle));
    if (why) return `pod ${SYSTEM_NAMESPACE}/${pod.metadata.name} (${why})`;
  }
  return `the operator's pods in ${SYSTEM_NAMESPACE} to be ready`;
}

/** The kubelet keeps the end of a crashed container's log. This one is our own, so it holds no secret. */
function lastWordsOf(pod: Pod): string | undefined {
  const ends = containerStatusesOf(pod).map(({ state, lastState }) => state?.terminated ?? lastState?.terminated);
  const { exitCode, message = "" } = ends.find((end) => end?.exitCode) ?? {};
  const line = /^\w*error: .*/im.exec(message)?.[0] ?? message.trim().split("\n").at(-1);
  return line ? `exit code ${exitCode}: ${line}` : undefined;
}
