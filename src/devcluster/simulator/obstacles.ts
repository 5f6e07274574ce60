import type { ConfigMap, Pod, PodSpec } from "kubernetes-types/core/v1";
import { containersOf } from "../../footprint/uses.ts";
import type { Kube } from "../../kube/client.ts";
import { ConfigMaps, Secrets } from "../../kube/resources.ts";
import type { Behaviour } from "./behaviour.ts";
import type { Obstacle } from "./lifecycle.ts";

interface Need {
  kind: "ConfigMap" | "Secret";
  name: string;
  keys: string[];
  /** The volume that needs it. Otherwise it is the environment. */
  volume?: string;
}

/** What a kubelet would stumble over first: volumes, then images, then the environment. */
export async function findObstacle(kube: Kube, pod: Pod, behaviour: Behaviour): Promise<Obstacle | undefined> {
  if (behaviour.mistakes.length > 0) return { reason: "InvalidSimulation", message: behaviour.mistakes.join("; ") };
  const { spec = { containers: [] } } = pod;
  for (const need of volumeNeeds(spec)) {
    const lack = await lackOf(kube, pod, need);
    const message = `MountVolume.SetUp failed for volume "${need.volume}" : ${lack}`;
    if (lack) return { reason: "ContainerCreating", event: { reason: "FailedMount", message } };
  }
  if (behaviour.unpullable) {
    const message = `Back-off pulling image "${spec.containers[0]?.image}"`;
    return { reason: "ImagePullBackOff", message, event: { reason: "Failed", message: "Error: ImagePullBackOff" } };
  }
  for (const need of environmentNeeds(spec)) {
    const message = await lackOf(kube, pod, need);
    if (!message) continue;
    return { reason: "CreateContainerConfigError", message, event: { reason: "Failed", message: `Error: ${message}` } };
  }
  return undefined;
}

async function lackOf(kube: Kube, pod: Pod, { kind, name, keys, volume }: Need): Promise<string | undefined> {
  const namespace = pod.metadata?.namespace;
  const source: Pick<ConfigMap, "data" | "binaryData"> | undefined = await (kind === "Secret"
    ? kube.get(Secrets, { namespace, name })
    : kube.get(ConfigMaps, { namespace, name }));
  if (!source) return `${kind.toLowerCase()} "${name}" not found`;
  // Only volumes can read a ConfigMap's binaryData.
  const present = { ...source.data, ...(volume && source.binaryData) };
  const key = keys.find((wanted) => !Object.hasOwn(present, wanted));
  if (key === undefined) return undefined;
  if (!volume) return `couldn't find key ${key} in ${kind} ${namespace}/${name}`;
  return `${kind === "Secret" ? "references non-existent secret" : "configmap references non-existent config"} key: ${key}`;
}

interface Reference {
  name?: string;
  optional?: boolean;
  key?: string;
  items?: { key: string }[];
}

function required(kind: Need["kind"], reference: Reference | undefined, volume?: string): Need[] {
  if (!reference?.name || reference.optional) return [];
  const keys = reference.key === undefined ? (reference.items ?? []).map(({ key }) => key) : [reference.key];
  return [{ kind, name: reference.name, keys, volume }];
}

function volumeNeeds(spec: PodSpec): Need[] {
  const mounted = new Set(containersOf(spec).flatMap(({ volumeMounts = [] }) => volumeMounts.map(({ name }) => name)));
  return (spec.volumes ?? [])
    .filter(({ name }) => mounted.has(name) && !name.startsWith("kube-api-access-"))
    .flatMap(({ name, configMap, secret, projected }) => [
      ...required("ConfigMap", configMap, name),
      ...required("Secret", secret && { ...secret, name: secret.secretName }, name),
      ...(projected?.sources ?? []).flatMap((source) => [
        ...required("ConfigMap", source.configMap, name),
        ...required("Secret", source.secret, name),
      ]),
    ]);
}

function environmentNeeds(spec: PodSpec): Need[] {
  return containersOf(spec).flatMap(({ envFrom = [], env = [] }) => [
    ...envFrom.flatMap((from) => [...required("ConfigMap", from.configMapRef), ...required("Secret", from.secretRef)]),
    ...env.flatMap(({ valueFrom }) => [
      ...required("ConfigMap", valueFrom?.configMapKeyRef),
      ...required("Secret", valueFrom?.secretKeyRef),
    ]),
  ]);
}
