import type { Logger } from "pino";
import type { App } from "../api/app.ts";
import type { Lookout } from "../drift/lookout.ts";
import type { DriftMetrics } from "../drift/metrics.ts";
import type { Kube } from "../kube/client.ts";
import type { Clock } from "../kube/clock.ts";
import type { Mirrors } from "../kube/mirrors.ts";
import type { ObjectName, Stored } from "../kube/types.ts";
import type { Renderer } from "../packages/model.ts";
import type { AppName } from "../records/ownership.ts";
import type { History } from "./app/history-cache.ts";
import type { RolloutMetrics } from "./metrics.ts";
import type { Background } from "./run/background.ts";

/** One reconcile of one App name: the App, its rollouts and their task pods. No two run at once for a name. */
export interface ReconcileContext {
  app: AppName;
  /** The operator's own account. */
  kube: Kube;
  clock: Clock;
  log: Logger;
  render: Renderer;
  metrics: RolloutMetrics;
  driftMetrics: DriftMetrics;
  lookout: Lookout;
  mirrors: Mirrors;
  /** Those that the operator serves, if not all. */
  namespaces?: readonly string[];
  /** From caches, and cut down to little but metadata: these suggest what to read. */
  cachedApp: (name: ObjectName) => Stored<App> | undefined;
  cachedDependants(): Stored[];
  cachedHistory(): History;
  /** The namespace has so many Apps that they should share their lists. */
  isCrowded: boolean;
  backgroundOf(rollout: Stored): Background;
}

export function timeOf({ clock }: Pick<ReconcileContext, "clock">, laterByMs = 0): string {
  return new Date(clock.now() + laterByMs).toISOString();
}
