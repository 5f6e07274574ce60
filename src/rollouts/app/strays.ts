import { type AppRollout, AppRollouts, hasEnded, phaseOf } from "../../api/rollout.ts";
import type { Stored } from "../../kube/types.ts";
import { controllerOf } from "../../objects/owner.ts";
import { dropFinalizer, hasFinalizer } from "../../records/finalizer.ts";
import type { Inventory } from "../../records/inventory.ts";
import type { ReconcileContext } from "../context.ts";
import { drive, type Driven } from "../run/drive.ts";
import type { AppRecord } from "./app-record.ts";
import { assertAppCurrent } from "./app-record.ts";
import { removeRollout } from "./history.ts";
import { recallRollout } from "./recall.ts";
import { loadIfReadable } from "./remember.ts";

/**
 * Deals with the rollouts of this name that do not hold the lock: unfinished ones, restored ones, and those of an App
 * that is gone. `named` is the one that the App's status names. Returns one that is still stopping.
 */
export async function settleStrays(
  context: ReconcileContext,
  record: AppRecord | undefined,
  named: Stored<AppRollout> | undefined,
): Promise<Driven | undefined> {
  const { kube, app } = context;
  const currentUid = named && record?.isCurrent(named) ? named.metadata.uid : undefined;
  const isOurs = (rollout: Stored): boolean =>
    record !== undefined && controllerOf(rollout)?.uid === record.app.metadata.uid;
  const suspects = [
    ...context.cachedHistory().rollouts.filter((rollout) => hasFinalizer(rollout) || !isOurs(rollout)),
    ...(named ? [named] : []),
  ];
  const names = new Set(
    suspects.filter(({ metadata }) => metadata.uid !== currentUid).map(({ metadata }) => metadata.name),
  );
  let inventory: Promise<Inventory | undefined> | undefined;

  for (const name of names) {
    const rollout = await kube.get(AppRollouts, { namespace: app.namespace, name });
    if (!rollout || rollout.metadata.uid === currentUid) continue;
    // It may be no stray, but newer than the App that this reconcile has read.
    await assertAppCurrent(context, record?.app);

    if (isOurs(rollout) && hasEnded(phaseOf(rollout))) {
      await dropFinalizer(kube, AppRollouts, rollout);
      continue;
    }
    if (hasBegun(rollout)) {
      const driven = await drive(context, rollout, { reason: "Deleted", cause: "its App is gone" });
      if (!hasEnded(phaseOf(driven.rollout))) return driven;
    } else if (!isOurs(rollout)) {
      const remembered = await (inventory ??= loadIfReadable(context));
      // A restore brings the rollouts before their App.
      if (!record && remembered?.isStored && !hasFinalizer(rollout)) continue;
      if (record && remembered && (await recallRollout(context, record.app, rollout, remembered.memory))) continue;
    }
    await removeRollout(context, rollout);
  }
  return undefined;
}

/** It has left Pending, and has not ended. */
export function hasBegun(rollout: AppRollout): boolean {
  return phaseOf(rollout) === "Running" || phaseOf(rollout) === "Stopping";
}
