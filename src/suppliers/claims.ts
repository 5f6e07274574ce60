import type { Lease } from "kubernetes-types/coordination/v1";
import { SupplierAnnotation, SupplierLabel } from "../api/pod-supplier.ts";
import { hasStatus, ignoring } from "../kube/errors.ts";
import { Leases } from "../kube/resources.ts";
import type { ObjectName, Stored } from "../kube/types.ts";
import { controlledBy } from "../objects/owner.ts";
import { hasFinished, isReady, isTerminating } from "../pods/liveness.ts";
import { belongsTo, keyOn, type Pod, type Supplier, usedAt } from "./marks.ts";
import { isObjectName, leaseName } from "./names.ts";
import { annotatePod, type PodAccess, readPod } from "./pod-calls.ts";
import { nameTaken } from "./starter.ts";
import { SupplyError } from "./supply-error.ts";

/**
 * A Lease, never renewed, that names the one pod which may be given a key.
 *
 * No key has two pods, because a key has one claim at a time, and a claim goes only when its pod is gone or can never
 * have the key. No pod has two keys, because a key is written only onto the very version of a pod that had none.
 */
export type Claim = Stored<Lease>;

/** Returns nothing if the key has a claim already. */
export async function createClaim(
  { api }: PodAccess,
  supplier: Supplier,
  key: string,
  pod: Pod,
): Promise<Claim | undefined> {
  const metadata = {
    ...claimName(supplier, key),
    labels: { [SupplierLabel.supplier]: supplier.metadata.name },
    annotations: { [SupplierAnnotation.key]: key, [SupplierAnnotation.pod]: pod.metadata.name },
    ownerReferences: [controlledBy(supplier)],
  };
  try {
    return await api((kube) => kube.create(Leases, { metadata, spec: { holderIdentity: pod.metadata.uid } }));
  } catch (error) {
    if (hasStatus(error, 403, 422)) throw new SupplyError("TemplateRefused", error.message);
    return ignoring(409)(error);
  }
}

export async function readClaim({ api }: PodAccess, supplier: Supplier, key: string): Promise<Claim | undefined> {
  const claim = await api((kube) => kube.get(Leases, claimName(supplier, key)));
  if (claim && (!belongsTo(claim, supplier) || keyOn(claim) !== key)) throw nameTaken("Lease", claim.metadata.name);
  return claim;
}

/** Where the claim's pod is, or was. */
export function claimedPodName({ metadata: { namespace, annotations } }: Claim): ObjectName | undefined {
  const name = annotations?.[SupplierAnnotation.pod] ?? "";
  return isObjectName(name) ? { namespace, name } : undefined;
}

/** Asks the API server, not a cache. */
export async function readClaimedPod(access: PodAccess, supplier: Supplier, claim: Claim): Promise<Pod | undefined> {
  const name = claimedPodName(claim);
  const pod = name && (await readPod(access, name));
  return pod && pod.metadata.uid === claim.spec?.holderIdentity && belongsTo(pod, supplier) ? pod : undefined;
}

/**
 * Takes a claim to one of its two ends, whoever began it: its pod has the key, or the claim is gone. `guess` is a
 * cached copy of the pod that saves a read; only a conditional write ever rests on it.
 */
export async function settleClaim(
  access: PodAccess,
  supplier: Supplier,
  claim: Claim,
  { guess, now }: { guess?: Pod; now: number },
): Promise<{ pod: Pod; wroteKey: boolean } | undefined> {
  const key = keyOn(claim) ?? "";
  let pod = guess && isUnclaimed(guess) ? guess : await readClaimedPod(access, supplier, claim);
  while (pod && isUnclaimed(pod)) {
    const annotations = { [SupplierAnnotation.key]: key, ...(isReady(pod) && usedAt(now)) };
    const keyed = await annotatePod(access, pod, annotations, { ifUnchanged: true });
    if (keyed) return { pod: keyed, wroteKey: true };
    pod = await readClaimedPod(access, supplier, claim);
  }
  if (pod && keyOn(pod) === key) return { pod, wroteKey: false };
  await deleteClaim(access, claim);
  return undefined;
}

export async function deleteClaim({ api }: PodAccess, { metadata }: Claim): Promise<void> {
  await api((kube) => kube.delete(Leases, metadata, { uid: metadata.uid })).catch(ignoring(409));
}

/** It has no key and can still be given one. */
export function isUnclaimed(pod: Pod): boolean {
  return keyOn(pod) === undefined && !isTerminating(pod) && !hasFinished(pod);
}

function claimName(supplier: Supplier, key: string): ObjectName {
  return { namespace: supplier.metadata.namespace, name: leaseName(supplier, key) };
}
