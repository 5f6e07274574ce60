import type { Hook } from "../api/app.ts";
import { type Fields, fieldsAt, listAt } from "../objects/fields.ts";
import type { Manifest } from "../objects/manifest.ts";
import { workloadTypeOf } from "../objects/workload.ts";

/**
 * OpenShift starts all DeploymentConfigs at once, so a pre hook finds its database. An App's Pre hooks run before any
 * workload, so they must say what they need. That is taken to be each Service that the hook's pod mentions or that
 * leads to stored data, with the workloads behind it. One that waits for a Pre hook of its own cannot be needed.
 */
export function needsOf(hook: Hook, preHooks: Hook[], objects: Manifest[]): string[] {
  const waiting = new Set(preHooks.map(({ from }) => from.workload));
  const own = objects.find((object) => nameOf(object) === hook.from.workload);
  const words = new Set(JSON.stringify([hook.command, hook.env, envOf(own)]).match(/[-a-z0-9]+/g));
  const needs = objects.flatMap((service) => {
    if (service.kind !== "Service") return [];
    const behind = objects.filter(
      (object) => workloadTypeOf(object) && selectsPodsOf(fieldsAt(service, "spec", "selector"), object),
    );
    const isNeeded = words.has(service.metadata.name) || behind.some(storesData);
    const canStart = behind.length > 0 && !behind.some((workload) => waiting.has(nameOf(workload)));
    return isNeeded && canStart ? [...behind, service].map(nameOf) : [];
  });
  return [...new Set(needs)];
}

/** As for a Service, an empty selector selects nothing. */
export function selectsPodsOf(selector: Fields, workload: Manifest): boolean {
  const labels = fieldsAt(workload, "spec", "template", "metadata", "labels");
  const wanted = Object.entries(selector);
  return wanted.length > 0 && wanted.every(([key, value]) => labels[key] === value);
}

function nameOf({ kind, metadata }: Manifest): string {
  return `${kind}/${metadata.name}`;
}

function envOf(workload: Manifest | undefined): unknown[] {
  const containers = listAt(workload, "spec", "template", "spec", "containers");
  return containers.flatMap((container) => listAt(container.env).map(({ value }) => value));
}

function storesData(workload: Manifest): boolean {
  const volumes = listAt(workload, "spec", "template", "spec", "volumes");
  return workload.kind === "StatefulSet" || volumes.some((volume) => volume.persistentVolumeClaim);
}
