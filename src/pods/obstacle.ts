import type { ContainerStatus, Pod } from "kubernetes-types/core/v1";
import { containerStatusesOf } from "./liveness.ts";

export interface Obstacle {
  /** One word, as Kubernetes spells it: `ImagePullBackOff`, `Unschedulable`. */
  reason: string;
  message?: string;
  container?: string;
}

const ORDINARY_WAITS = new Set(["ContainerCreating", "PodInitializing"]);

/** What keeps a pod from running, or nothing if it runs or is starting as usual. */
export function obstacleOf(pod: Pod): Obstacle | undefined {
  return obstacleAmong(pod, containerStatusesOf(pod));
}

/** The same, heeding only some of its containers. */
export function obstacleAmong(pod: Pod, containers: readonly ContainerStatus[]): Obstacle | undefined {
  const scheduling = pod.status?.conditions?.find(({ type }) => type === "PodScheduled");
  if (scheduling?.status === "False" && scheduling.reason !== "SchedulingGated") {
    return { reason: scheduling.reason ?? "Unschedulable", message: scheduling.message };
  }
  if (pod.status?.reason) return { reason: pod.status.reason, message: pod.status.message };
  return containers.map(containerObstacle).find(Boolean);
}

export function describeObstacle({ reason, message }: Obstacle): string {
  return message ? `${reason}: ${message}` : reason;
}

function containerObstacle({ name: container, state, lastState }: ContainerStatus): Obstacle | undefined {
  const { waiting, terminated } = state ?? {};
  // A terminated container's message is its own output, which may hold a secret.
  if (terminated?.exitCode) {
    return { container, reason: terminated.reason ?? "Error", message: `exit code ${terminated.exitCode}` };
  }
  if (!waiting?.reason || ORDINARY_WAITS.has(waiting.reason)) return undefined;
  const crash = waiting.reason === "CrashLoopBackOff" ? lastState?.terminated : undefined;
  return { container, reason: waiting.reason, message: crash ? `exit code ${crash.exitCode}` : waiting.message };
}
