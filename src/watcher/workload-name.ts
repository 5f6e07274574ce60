import type { Footprint } from "../api/footprint.ts";
import type { ObjectName, Stored } from "../kube/types.ts";

export interface WorkloadName extends Required<ObjectName> {
  kind: string;
}

export function ownerOf({ metadata, spec: { workload } }: Stored<Footprint>): WorkloadName {
  return { kind: workload.kind, namespace: metadata.namespace ?? "", name: workload.name };
}

export function nameOf({ kind, metadata: { namespace = "", name } }: Stored): WorkloadName {
  return { kind: kind ?? "", namespace, name };
}

/** Stands for the workload in the queue and the pacer. */
export function keyFor({ kind, namespace, name }: WorkloadName): string {
  return `${kind}/${namespace}/${name}`;
}

export function workloadFromKey(key: string): WorkloadName {
  const [kind = "", namespace = "", name = ""] = key.split("/");
  return { kind, namespace, name };
}
