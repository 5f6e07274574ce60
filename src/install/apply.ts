import type { Kube } from "../kube/client.ts";
import type { Clock } from "../kube/clock.ts";
import { Discovery } from "../kube/discovery.ts";
import { clusterType, namespacedType } from "../kube/resources.ts";
import type { ResourceType } from "../kube/types.ts";
import { isDefinition } from "../objects/kinds.ts";
import type { Manifest } from "../objects/manifest.ts";

const FIELD_MANAGER = "podwright-install";

const SERVED_WITHIN_MS = 30_000;

/** Every kind that we install has a regular plural. */
export function typeOf({ apiVersion, kind, metadata }: Manifest): ResourceType<Manifest> {
  return metadata.namespace ? namespacedType(apiVersion, kind) : clusterType(apiVersion, kind);
}

/** Applies the objects in order, and returns once the kinds that they define are served. */
export async function applyAll(kube: Kube, clock: Clock, objects: readonly Manifest[]): Promise<void> {
  for (const object of objects) await kube.apply(typeOf(object), object, { fieldManager: FIELD_MANAGER });

  const deadline = clock.now() + SERVED_WITHIN_MS;
  for (const definition of objects.filter(isDefinition)) {
    const { group, names, versions } = definition.spec as DefinitionSpec;
    while (!(await new Discovery(kube).find(`${group}/${versions[0].name}`, names.kind))) {
      if (clock.now() > deadline) {
        throw new Error(`${names.kind} is not served. See "kubectl describe crd ${definition.metadata.name}".`);
      }
      await clock.sleep(50);
    }
  }
}

interface DefinitionSpec {
  group: string;
  names: { kind: string };
  versions: [{ name: string }];
}
