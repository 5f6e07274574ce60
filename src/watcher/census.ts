import type { ControllerContext } from "../kube/controller.ts";
import type { Lister } from "../kube/lister.ts";
import type { Mirrors } from "../kube/mirrors.ts";
import type { Census } from "../restarts/observe.ts";
import type { Caches } from "./caches.ts";
import { keyFor, type WorkloadName } from "./workload-name.ts";

/** Where a look gets a workload's pods and revisions. */
export type PodSource =
  /** As they are now. Only such a look may end a pod. */
  | "uncached"
  /** It may lag, but never behind the config. Such a look may change the baseline. */
  | "mirror"
  /** These may lag behind anything. Such a look may only count pods. */
  | "lagging mirror"
  | "server cache";

export function censusFrom(
  source: PodSource,
  { kube, caches, mirrors }: Pick<ControllerContext, "kube"> & { caches: Caches; mirrors: Mirrors },
  workload: WorkloadName,
): Census {
  const listerFor = (ids: readonly string[]): Lister => {
    if (source === "lagging mirror") return mirrors.listerFor({ key: keyFor(workload) });
    if (source !== "mirror") {
      return { list: (type, options) => kube.list(type, { ...options, mayBeStale: source === "server cache" }) };
    }
    const notBefore = Math.max(...ids.map((id) => caches.configKnownAt(workload.namespace, id)));
    return mirrors.listerFor({ key: keyFor(workload), notBefore });
  };
  return { versionOf: (_namespace, id) => caches.config(workload.namespace, id)?.resourceVersion, listerFor };
}
