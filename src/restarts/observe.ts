import { type Footprint, footprintName, Footprints } from "../api/footprint.ts";
import { type ConfigObject, splitConfigId } from "../footprint/config.ts";
import { templateOf } from "../footprint/template.ts";
import { objectsUsedBy } from "../footprint/uses.ts";
import type { Kube, ReadOnlyKube } from "../kube/client.ts";
import type { Clock } from "../kube/clock.ts";
import type { Lister } from "../kube/lister.ts";
import { ConfigMaps, Secrets } from "../kube/resources.ts";
import type { Stored } from "../kube/types.ts";
import type { Workload } from "../objects/workload.ts";
import { type Policy, policyOf } from "./policy.ts";
import { identityOf, readRevisions, revisionsOf } from "./revisions.ts";
import { objectsUsedByAny, type Proposal, type RestartInputs } from "./survey.ts";

export interface RestartAccess {
  /** Reads workloads, their pods and revisions, and config. */
  asApp: Kube;
  /** Reads and writes Footprints and the digest key. */
  asSelf: Kube;
  clock: Clock;
  census?: Census;
}

/** Lists of pods and revisions, and the versions that config is known to have had before they were made. */
export interface Census {
  versionOf(namespace: string | undefined, id: string): string | undefined;
  listerFor(ids: readonly string[]): Lister;
}

/** The objects that the workload's containers use, and its `restart-extra`: `configmap/NAME`, `secret/NAME`. */
export function referencedConfig(workload: Workload, policy: Policy = policyOf(workload)): Set<string> {
  const used = objectsUsedBy(templateOf(workload.spec?.template).spec);
  return new Set([...used, ...policy.extra.map(({ object }) => object)]);
}

export function readFootprint(kube: ReadOnlyKube, live: Stored<Workload>): Promise<Stored<Footprint> | undefined> {
  const { namespace, name } = live.metadata;
  return kube.get(Footprints, { namespace, name: footprintName(live.kind ?? "", name) });
}

export async function readConfig(
  kube: Kube,
  namespace: string | undefined,
  ids: Iterable<string>,
): Promise<Map<string, ConfigObject | null>> {
  const read = async (id: string): Promise<[string, ConfigObject | null]> => {
    const { kind, name } = splitConfigId(id);
    // A pod may refer to a name that no object can have.
    if (!/^[a-z0-9][a-z0-9.-]*$/.test(name)) return [id, null];
    return [id, (await kube.get<ConfigObject>(kind === "secret" ? Secrets : ConfigMaps, { namespace, name })) ?? null];
  };
  return new Map(await Promise.all([...new Set(ids)].map(read)));
}

/**
 * The order matters. The baseline was read before the config, so a difference is never a step back in time. The pods are
 * listed after the config was written, so a pod that is not among them has seen it. If the config turns out to have the
 * versions that the census knows, the census is late enough.
 */
export async function observe(
  { asApp, clock, census }: RestartAccess,
  { live, stored, key }: Pick<RestartInputs, "live" | "stored" | "key">,
  { wanted, policy }: Proposal,
): Promise<RestartInputs> {
  const { namespace } = live.metadata;
  const ids = [
    ...referencedConfig(live, policy),
    ...referencedConfig(wanted, policy),
    ...(stored?.sources.map(({ object }) => object) ?? []),
  ];
  if (!stored && wanted === live && isNewborn(live)) {
    const objects = await readConfig(asApp, namespace, ids);
    return { stored, key, objects, live, revisions: revisionsOf(live, [], []), now: clock.now() };
  }
  const expected = ids.map((id) => census?.versionOf(namespace, id));
  const [objects, alongside] = await Promise.all([
    readConfig(asApp, namespace, ids),
    census && readRevisions(census.listerFor(ids), live),
  ]);
  const now = clock.now();
  const isAsKnown = ids.every((id, index) => objects.get(id)?.metadata?.resourceVersion === expected[index]);
  const revisions = (isAsKnown && alongside) || (await readRevisions(asApp, live));
  const others = [...objectsUsedByAny(revisions, revisions[0].template)].filter((id) => !objects.has(id));
  for (const [id, object] of await readConfig(asApp, namespace, others)) objects.set(id, object);
  return { stored, key, objects, live, revisions, now };
}

/** Its controller has not reported on it yet. A first baseline counts every pod as fresh, so its first pods need no list. */
function isNewborn(live: Stored<Workload>): boolean {
  return !live.status?.observedGeneration && identityOf(live) === live.metadata.uid;
}
