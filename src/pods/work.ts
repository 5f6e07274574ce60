import type { ContainerStatus, Pod } from "kubernetes-types/core/v1";
import { Annotation } from "../api/names.ts";
import type { Attempt } from "../api/rollout.ts";
import { trueCondition } from "../objects/health.ts";
import { containerStatusesOf, hasFinished, isDead, isTerminating } from "./liveness.ts";
import { obstacleAmong } from "./obstacle.ts";

export type Verdict = Pick<Attempt, "exitCode" | "reason"> & { result: NonNullable<Attempt["result"]> };

interface Restartable {
  restartPolicy?: string;
  restartPolicyRules?: { exitCodes?: { operator: "In" | "NotIn"; values: number[] } }[];
}

/** The containers that do a task pod's work. Any other, injected ones included, is a sidecar. */
export function workContainersOf(pod: Pod): string[] {
  const named = pod.metadata?.annotations?.[Annotation.containers];
  return named ? named.split(",") : (pod.spec?.containers ?? []).map(({ name }) => name);
}

/** Of the containers that do or prepare the work. */
export function workStatusesOf(pod: Pod): ContainerStatus[] {
  const preparing = (pod.spec?.initContainers ?? []).filter(({ restartPolicy }) => restartPolicy !== "Always");
  const names = [...preparing.map(({ name }) => name), ...workContainersOf(pod)];
  return containerStatusesOf(pod).filter(({ name }) => names.includes(name));
}

/** Some of its work runs, and nothing holds up the rest. How its sidecars fare does not matter. */
export function isWorking(pod: Pod): boolean {
  const unfinished = workStatusesOf(pod).filter(({ state }) => !state?.terminated);
  return !isDead(pod) && !obstacleAmong(pod, unfinished) && unfinished.some(({ state }) => state?.running);
}

/** For how long its containers last ran, of those that have ended. Both times are the node's, so no clock can disagree. */
export function ranForMs(pod: Pod): number {
  return containerStatusesOf(pod).reduce((sum, { state, lastState }) => {
    const { startedAt = "", finishedAt = "" } = state?.terminated ?? lastState?.terminated ?? {};
    // One that could not be started is dated 1970.
    return sum + (Date.parse(startedAt) > 0 ? Date.parse(finishedAt) - Date.parse(startedAt) || 0 : 0);
  }, 0);
}

/** The kubelet stops native sidecars by itself, but waits for ever for an ordinary container. */
export function hasLingeringSidecar(pod: Pod): boolean {
  const work = workContainersOf(pod);
  return (pod.status?.containerStatuses ?? []).some(({ name, state }) => !work.includes(name) && !state?.terminated);
}

/**
 * How the pod's work ended, or nothing while it goes on. A pod that was told to stop has not done its work, even if
 * it exits with 0; nor has one that was deleted before anyone saw it finish, since the two look the same.
 */
export function verdictOn(pod: Pod): Verdict | undefined {
  const exitCode = exitCodeOf(pod);
  const disruption = trueCondition(pod, "DisruptionTarget")?.reason ?? pod.status?.reason;
  if (isTerminating(pod) || (disruption && hasFinished(pod))) {
    return isDead(pod) ? { result: "Stopped", exitCode, reason: disruption ?? "Deleted" } : undefined;
  }
  // The kubelet shows exit codes at once, but that it stopped the pod, as for an eviction, only with the final phase.
  if (!hasFinished(pod) && !hasLingeringSidecar(pod)) return undefined;
  if (exitCode === 0) return { result: "Succeeded", exitCode };
  if (!hasFinished(pod) && (exitCode === undefined || willRestart(pod))) return undefined;
  return { result: "Failed", exitCode, reason: obstacleAmong(pod, workStatusesOf(pod))?.reason };
}

/** Whether a container whose work failed is started again: by one of its rules, else by its policy, else by the pod's. */
function willRestart(pod: Pod): boolean {
  return workStatusesOf(pod).some(({ name, state }) => {
    const code = state?.terminated?.exitCode;
    if (!code) return false;
    const container: Restartable | undefined = pod.spec?.containers.find((each) => each.name === name);
    const isRuled = container?.restartPolicyRules?.some(
      ({ exitCodes }) => exitCodes?.values.includes(code) === (exitCodes?.operator === "In"),
    );
    return isRuled || (container?.restartPolicy ?? pod.spec?.restartPolicy) !== "Never";
  });
}

/** Of its work, once all of that has ended. */
export function exitCodeOf(pod: Pod): number | undefined {
  const codeOf = (status: ContainerStatus | undefined): number | undefined => status?.state?.terminated?.exitCode;
  const codes = workContainersOf(pod).map((name) =>
    codeOf(pod.status?.containerStatuses?.find((status) => status.name === name)),
  );
  if (codes.every((code) => code !== undefined)) return codes.find(Boolean) ?? 0;
  return hasFinished(pod) ? workStatusesOf(pod).map(codeOf).find(Boolean) : undefined;
}
