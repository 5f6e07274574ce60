import { type AppSpec, settingsOf } from "../../api/app.ts";
import { Label } from "../../api/names.ts";
import { type AppRollout, AppRollouts, hasEnded, phaseOf } from "../../api/rollout.ts";
import { inlineSecretIn } from "../../apps/refusal.ts";
import { ignoring } from "../../kube/errors.ts";
import { Secrets } from "../../kube/resources.ts";
import type { Stored } from "../../kube/types.ts";
import { blobNameOf, deleteBlobs } from "../../packages/blob.ts";
import { dropFinalizer } from "../../records/finalizer.ts";
import type { Memory } from "../../records/memory.ts";
import { parameterSecretOf, readSecretValues } from "../../records/parameter-secret.ts";
import { deleteSecrets, listAppSecrets } from "../../records/rollout-secrets.ts";
import type { Wake } from "../../steps/result.ts";
import type { ReconcileContext } from "../context.ts";
import type { AppRecord } from "./app-record.ts";
import { type History, SOURCE_CONTENTS } from "./history-cache.ts";

type Prunable = Pick<History, "rollouts" | "secrets">;

/** The CLI stores a package and its parameters before the App names them. */
const UNCLAIMED_MS = 60_000;

/** None if their CRD has been deleted. */
export async function listRollouts({ kube, app }: ReconcileContext): Promise<Stored<AppRollout>[]> {
  const labelSelector = `${Label.app}=${app.name}`;
  return (await kube.list(AppRollouts, { namespace: app.namespace, labelSelector }).catch(ignoring(404))) ?? [];
}

/** Removes the rollouts beyond the limit, with their logs, and the packages and parameters that nothing else uses. */
export async function pruneHistory(
  context: ReconcileContext,
  record: AppRecord,
  memory: Memory,
): Promise<Wake | undefined> {
  // Mostly there are none, and a list costs the server every object of the namespace.
  const suggested = surplusOf(context.cachedHistory(), record, memory);
  if (suggested.rollouts.length + suggested.secrets.length === 0) return undefined;
  const [allRollouts, allSecrets] = await Promise.all([
    listRollouts(context),
    listAppSecrets(context.kube, context.app, SOURCE_CONTENTS),
  ]);
  const { rollouts, secrets } = surplusOf({ rollouts: allRollouts, secrets: allSecrets }, record, memory);
  await record.assertCurrent();

  const spent = new Set(rollouts.flatMap(({ spec }) => secretsNamedBy(spec.app)));
  const graceOf = (secret: Stored): number =>
    spent.has(blobNameOf(secret))
      ? 0
      : Date.parse(secret.metadata.creationTimestamp) + UNCLAIMED_MS - context.clock.now();
  const young = new Set(secrets.filter((secret) => graceOf(secret) > 0).map(blobNameOf));
  await deleteBlobs(
    context.kube,
    secrets.filter((secret) => !young.has(blobNameOf(secret))),
  );
  for (const rollout of rollouts) await removeRollout(context, rollout);
  return young.size > 0 ? { inMs: Math.max(...secrets.map(graceOf)) } : undefined;
}

/**
 * A rollout's spec is frozen, and everyone with `view` can read it. So one that shows a parameter which is kept in a
 * Secret by now, or an inline Secret's data, is removed. Returns the names of the parameters that are kept so.
 */
export async function clearExposedHistory(context: ReconcileContext, record: AppRecord): Promise<string[]> {
  const {
    kube,
    app: { namespace, name: app },
  } = context;
  const name = parameterSecretOf(app, record.app.spec);
  const concealed = Object.keys((name && (await readSecretValues(kube, { namespace, name }))) || {});
  // An inline Secret was always refused, so only an App whose latest rollout was can have one that is new to us.
  if (concealed.length === 0 && record.status.latest?.reason !== "Refused") return concealed;
  const exposed = (await listRollouts(context)).filter(
    (rollout) => hasEnded(phaseOf(rollout)) && exposes(rollout, concealed),
  );
  if (exposed.length > 0) await record.assertCurrent();
  for (const rollout of exposed) await removeRollout(context, rollout);
  return concealed;
}

/** For a rollout that has ended or never began. Its Secrets do not wait for the garbage collector. */
export async function removeRollout({ kube, app }: ReconcileContext, rollout: Stored<AppRollout>): Promise<void> {
  const { uid } = rollout.metadata;
  const labelSelector = `${Label.rolloutUid}=${uid},${Label.content}`;
  await deleteSecrets(kube, await kube.list(Secrets, { namespace: app.namespace, labelSelector, metadataOnly: true }));
  await kube.delete(AppRollouts, rollout.metadata, { uid }).catch(ignoring(409));
  await dropFinalizer(kube, AppRollouts, rollout);
}

function surplusOf({ rollouts, secrets }: Prunable, { app, status }: AppRecord, { base }: Memory): Prunable {
  const { historyLimit } = settingsOf(app.spec);
  const isKept = (rollout: AppRollout, age: number): boolean =>
    !hasEnded(phaseOf(rollout)) ||
    (!exposes(rollout, []) &&
      (age < historyLimit || [status.revision, status.succeededRevision].includes(rollout.spec.revision)));
  const newestFirst = rollouts.toSorted((left, right) => right.spec.revision - left.spec.revision);
  const kept = newestFirst.filter(isKept);
  const used = new Set([app.spec, base?.spec ?? {}, ...kept.map(({ spec }) => spec.app)].flatMap(secretsNamedBy));
  return {
    rollouts: newestFirst.filter((rollout) => !kept.includes(rollout)),
    secrets: secrets.filter((secret) => !used.has(blobNameOf(secret))),
  };
}

function exposes({ spec: { app } }: AppRollout, concealed: readonly string[]): boolean {
  return inlineSecretIn(app) !== undefined || concealed.some((name) => Object.hasOwn(app.parameters ?? {}, name));
}

function secretsNamedBy(spec: AppSpec): (string | undefined)[] {
  return [spec.package?.name, ...(spec.parametersFrom ?? []).map(({ secretName }) => secretName)];
}
