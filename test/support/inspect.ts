import type { Pod } from "kubernetes-types/core/v1";
import { kinds } from "../../src/api/crds.ts";
import { FINALIZER } from "../../src/api/names.ts";
import { type Kube, pathOf } from "../../src/kube/client.ts";
import { ignoring } from "../../src/kube/errors.ts";
import { Events, Namespaces, Pods } from "../../src/kube/resources.ts";
import type { ResourceType, Stored } from "../../src/kube/types.ts";

async function ownObjects(kube: Kube, namespace: string): Promise<any[]> {
  const lists = kinds.map(({ type }) => kube.list(type, { namespace }).catch(ignoring(404)));
  return (await Promise.all(lists)).flatMap((list) => list ?? []);
}

function describePod({ metadata, spec, status }: Stored<Pod>): string {
  const states = status?.containerStatuses?.map(({ state }) => JSON.stringify(state)) ?? [];
  const notes = [
    metadata.deletionTimestamp && "terminating",
    spec?.schedulingGates?.length && "gated",
    ...(metadata.finalizers ?? []),
  ];
  return [metadata.name, status?.phase, ...notes.filter(Boolean), ...states].join(" ");
}

/** What someone who reads a failed test wants to know about its namespace. */
export async function describeNamespace(kube: Kube, namespace: string): Promise<string> {
  const events = (await kube.list(Events, { namespace }))
    .filter(({ reason }) => !["Scheduled", "Pulled", "Created"].includes(reason ?? ""))
    .toSorted((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion))
    .map(({ involvedObject: { kind, name }, reason, message }) => `${kind}/${name} ${reason}: ${message}`);
  const statuses = (await ownObjects(kube, namespace))
    .filter(({ status }) => status)
    .map(({ kind, metadata, status: { conditions, ...status } }) => {
      const ready = conditions?.find(({ type }: any) => type === "Ready");
      return `${kind}/${metadata.name} ${ready?.reason}: ${ready?.message} ${JSON.stringify(status).slice(0, 900)}`;
    });
  const pods = (await kube.list(Pods, { namespace })).map(describePod);
  return [
    [`--- pods in ${namespace}`, ...pods.slice(0, 30)],
    ["--- statuses", ...statuses.slice(-6)],
    ["--- last events", ...events.slice(-20)],
  ]
    .flat()
    .join("\n");
}

/** What Podwright has written in a namespace for anyone to read. Only an App's and a supplier's spec is the user's. */
export async function publicTexts(kube: Kube, namespace: string): Promise<[string, string][]> {
  const [events, objects] = await Promise.all([kube.list(Events, { namespace }), ownObjects(kube, namespace)]);
  return [
    ...events.map((event): [string, string] => [`Event ${event.reason}`, event.message ?? ""]),
    ...objects.map((object): [string, string] => [
      `${object.kind}/${object.metadata.name}`,
      JSON.stringify(object.kind === "Footprint" ? object : (object.status ?? {}), null, 1),
    ]),
  ];
}

/** Frees a real node of a finished test's pods. Its operator is gone, so nobody else would drop our finalizer. */
export async function discardNamespace(kube: Kube, namespace: string): Promise<void> {
  await kube.delete(Namespaces, { name: namespace }).catch(ignoring(409));
  await kube.json({ method: "DELETE", path: pathOf(Pods, { namespace }), query: { gracePeriodSeconds: 0 } });
  for (const type of [Pods, ...kinds.map((kind) => kind.type)] as ResourceType[]) {
    for (const { metadata } of (await kube.list(type, { namespace }).catch(ignoring(404))) ?? []) {
      if (!metadata.finalizers?.includes(FINALIZER)) continue;
      await kube.patch(type, metadata, { metadata: { finalizers: null } }).catch(ignoring(404));
    }
  }
}
