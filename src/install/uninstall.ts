import { customResourceDefinitions, kinds } from "../api/crds.ts";
import { GATEWAY_NAME, GROUP, SYSTEM_NAMESPACE } from "../api/names.ts";
import { AppRollouts, hasEnded, phaseOf } from "../api/rollout.ts";
import type { Kube } from "../kube/client.ts";
import { ignoring } from "../kube/errors.ts";
import * as resources from "../kube/resources.ts";
import { keyOf, type ResourceType } from "../kube/types.ts";
import { installedObjects, OPERATOR_DEPLOYMENT, operatorPods, OPTIONAL_TYPES, removeInstalled } from "./installed.ts";
import { abridged, actionsOf, missingRights } from "./permissions.ts";
import { letGo, removeBookkeeping } from "./let-go.ts";
import { allow } from "./rules.ts";
import { type Installer, InstallError, waitOut } from "./installer.ts";

const { CustomResourceDefinitions, Deployments, Namespaces, Pods, RBAC_GROUP, Secrets, ServiceAccounts } = resources;
const DisruptionBudgets = resources.namespacedType("policy/v1", "PodDisruptionBudget");

const NEEDED = [
  allow(["delete"], "apiextensions.k8s.io", "customresourcedefinitions"),
  allow(["list", "delete"], RBAC_GROUP, "clusterroles", "clusterrolebindings", "roles", "rolebindings"),
  allow(["list", "patch", "delete"], GROUP, "apps", "approllouts", "podsuppliers"),
  allow(["list", "patch", "delete"], "", "pods", "secrets"),
  allow(["list", "delete"], "batch", "jobs"),
  allow(["delete"], "", "namespaces"),
];

export interface Holdings {
  installed: boolean;
  /** How many there are of each of our kinds. */
  counts: { kind: string; count: number }[];
  /** Rollouts that have not ended, as `namespace/name`. */
  unfinished: string[];
}

/** What an uninstall would take away. It also checks that the caller could see it through. */
export async function surveyHoldings(kube: Kube): Promise<Holdings> {
  const missing = await missingRights(kube, actionsOf(NEEDED));
  if (missing.length > 0) {
    throw new InstallError(`you may not ${abridged(missing)}. Ask a cluster administrator to run this.`);
  }

  const counts = [];
  for (const { type } of kinds) {
    const objects = await kube.list(type, { metadataOnly: true }).catch(ignoring(404));
    if (objects) counts.push({ kind: type.kind, count: objects.length });
  }
  const rollouts = (await kube.list(AppRollouts).catch(ignoring(404))) ?? [];
  const unfinished = rollouts.filter((rollout) => !hasEnded(phaseOf(rollout)));
  return {
    installed: counts.length > 0 || (await kube.get(Namespaces, { name: SYSTEM_NAMESPACE })) !== undefined,
    counts,
    unfinished: unfinished.map(({ metadata }) => keyOf(metadata)),
  };
}

/** Each step can be repeated, so an uninstall that was interrupted is finished by running it again. */
export async function uninstall(installer: Installer): Promise<void> {
  const { kube, report } = installer;
  await kube.delete(Deployments, OPERATOR_DEPLOYMENT);
  await waitOut(installer, async () => {
    const [pod] = await operatorPods(kube);
    return pod && `pod ${SYSTEM_NAMESPACE}/${pod.metadata.name} to stop`;
  });
  // Without its rights, an operator that runs elsewhere under our account cannot undo what follows.
  for (const type of [...OPTIONAL_TYPES, DisruptionBudgets, ServiceAccounts]) {
    for (const object of await installedObjects(kube, type)) await removeInstalled(kube, type, object);
  }
  report("Removed the operator and its rights.");

  await waitOut(installer, async () => {
    const left = await letGo(kube);
    return left.length > 0 ? `${abridged(left)} to be released` : undefined;
  });
  await removeBookkeeping(kube);

  const doomed: [ResourceType, string][] = customResourceDefinitions().map(({ metadata }) => [
    CustomResourceDefinitions,
    metadata.name,
  ]);
  if (await holdsOthersThings(kube)) {
    report(`Kept the namespace ${SYSTEM_NAMESPACE}, which has pods or Secrets of yours.`);
  } else doomed.push([Namespaces, SYSTEM_NAMESPACE]);
  for (const [type, name] of doomed) await kube.delete(type, { name }).catch(ignoring(409));
  await waitOut(installer, async () => {
    for (const [type, name] of doomed) {
      if (await kube.get(type, { name }, { metadataOnly: true })) return `${name} to be deleted`;
    }
    return undefined;
  });
}

async function holdsOthersThings(kube: Kube): Promise<boolean> {
  const options = { namespace: SYSTEM_NAMESPACE, metadataOnly: true };
  const [pods, secrets] = await Promise.all([kube.list(Pods, options), kube.list(Secrets, options)]);
  return pods.length > 0 || secrets.some(({ metadata }) => metadata.name !== GATEWAY_NAME);
}
