import type { ObjectMeta } from "kubernetes-types/meta/v1";
import { Label } from "../api/names.ts";
import type { AppRollout } from "../api/rollout.ts";
import type { Kube } from "../kube/client.ts";
import { type ReadOnlyKube } from "../kube/client.ts";
import { Secrets } from "../kube/resources.ts";
import type { Stored } from "../kube/types.ts";
import { digestOf } from "../objects/json.ts";
import { controlledBy } from "../objects/owner.ts";
import type { AppName } from "./ownership.ts";

type SecretMetadata = Required<Pick<ObjectMeta, "namespace" | "name" | "labels" | "ownerReferences">>;

export function rolloutLabels({ metadata: { name, uid, labels } }: Stored<AppRollout>): Record<string, string> {
  return { [Label.app]: labels?.[Label.app] ?? "", [Label.rollout]: name, [Label.rolloutUid]: uid };
}

/** For a Secret that lives as long as the rollout. */
export function secretOfRollout(
  rollout: Stored<AppRollout>,
  content: "plan" | "log" | "workloads",
  task = "",
): SecretMetadata {
  const { namespace = "", name, uid } = rollout.metadata;
  return {
    namespace,
    name: `podwright.${content}.${name}.${digestOf([uid, task], 8)}`,
    labels: { ...rolloutLabels(rollout), [Label.content]: content, ...(task && { [Label.task]: task }) },
    ownerReferences: [controlledBy(rollout)],
  };
}

/** The metadata of the App's own Secrets that hold one of `contents`. */
export function listAppSecrets(
  kube: ReadOnlyKube,
  { namespace, name }: AppName,
  contents: string[],
): Promise<Stored[]> {
  const labelSelector = `${Label.app}=${name},${Label.content} in (${contents.join()})`;
  return kube.list(Secrets, { namespace, labelSelector, metadataOnly: true });
}

export async function deleteSecrets(kube: Kube, secrets: readonly Stored[]): Promise<void> {
  await Promise.all(secrets.map(({ metadata }) => kube.delete(Secrets, metadata, { uid: metadata.uid })));
}
