import { type App, Apps } from "../../api/app.ts";
import { Annotation } from "../../api/names.ts";
import { type AppRollout, AppRollouts, hasEnded, phaseOf, type RolloutSpec } from "../../api/rollout.ts";
import { wantedCancelMark } from "../../apps/cancel-mark.ts";
import { isForward } from "../../apps/latest.ts";
import { interruptionOf, nextAction } from "../../apps/next-action.ts";
import { whyRefused } from "../../apps/refusal.ts";
import type { Stored } from "../../kube/types.ts";
import { preconditionsOf } from "../../objects/apply.ts";
import { wholeSpecOf } from "../../planning/observe/base.ts";
import { addFinalizer, dropFinalizer, hasFinalizer } from "../../records/finalizer.ts";
import type { Inventory } from "../../records/inventory.ts";
import { soonestOf, type Wake } from "../../steps/result.ts";
import type { TaskPod } from "../../steps/tasks/task-pods.ts";
import type { ReconcileContext } from "../context.ts";
import { drive, type Driven } from "../run/drive.ts";
import { sweepTaskPods } from "../run/sweep.ts";
import { AppRecord } from "./app-record.ts";
import { nextOfDeletion, noteOrphaning } from "./deletion.ts";
import { noteDependencies } from "./dependencies.ts";
import { clearExposedHistory } from "./history.ts";
import { housekeep } from "./housekeeping.ts";
import { recall } from "./recall.ts";
import { remember } from "./remember.ts";
import { noteGivenParameters, noticeRotation } from "./rotation.ts";
import { readSnapshot } from "./snapshot.ts";
import { hasBegun, settleStrays } from "./strays.ts";
import { tearDown } from "./teardown.ts";

export interface Reconciled {
  /** The App's rollout, if one is unfinished. */
  rollout?: Stored<AppRollout>;
  wake?: Wake;
}

/** Reads uncached, works out where the App stands, and acts until it has to wait. */
export async function reconcile(context: ReconcileContext): Promise<Reconciled> {
  const { app, rollout: named, taskPods } = await readSnapshot(context);
  const record = app && (await openRecord(context, app, named));
  const stray = await settleStrays(context, record, named);
  if (stray) {
    const reason = app?.metadata.deletionTimestamp ? "Deleting" : "Pending";
    const message = `an earlier rollout is stopping: ${stray.rollout.status?.message}`;
    await record?.show({ conditionType: "Reconciling", reason, message });
    return stray;
  }
  const rollout = named && record?.isCurrent(named) ? named : undefined;
  // Before anything that may be refused: a namespace that is being deleted waits for these pods first.
  const holdsPods = context.cachedHistory().taskPods.some(hasFinalizer);
  if (holdsPods && !(rollout && hasBegun(rollout))) await sweepTaskPods(context);
  if (!record) return {};
  if (!rollout) record.noteVanished();
  return converge(context, record, rollout, rollout && phaseOf(rollout) === "Running" ? taskPods : undefined);
}

/** Drives the current rollout, and after it each that the App's state calls for. `taskPods` were listed for `current`. */
async function converge(
  context: ReconcileContext,
  record: AppRecord,
  current: Stored<AppRollout> | undefined,
  taskPods: TaskPod[] | undefined,
): Promise<Reconciled> {
  for (let rollout = current, listed = taskPods; ; listed = undefined) {
    const driven = rollout && (await driveAndNote(context, record, rollout, listed));
    if (driven && !hasEnded(phaseOf(driven.rollout))) return driven;
    const inventory = await remember(context, record);
    // Only now: the App's status and its memory have the ending, so the rollout may vanish.
    if (driven) await dropFinalizer(context.kube, AppRollouts, driven.rollout);

    const isDeleted = record.app.metadata.deletionTimestamp !== undefined;
    if (inventory?.isStored && !isDeleted && nextAction(record.state).type === "rest") {
      await noticeRotation(context, record, inventory);
    }
    const poll = await noteDependencies(context, record);
    const action = nextAction(record.state);
    const next =
      isDeleted && !record.status.waitsFor ? await nextOfDeletion(context, record, inventory, action) : action;
    if (next.type === "start") rollout = await startRollout(context, record, inventory, next.cause);
    else if (next.type === "tearDown") return { wake: await tearDown(context, record) };
    else return { wake: soonestOf([poll, await housekeep(context, record, inventory)]) };
  }
}

async function openRecord(
  context: ReconcileContext,
  found: Stored<App>,
  named: Stored | undefined,
): Promise<AppRecord> {
  const { kube } = context;
  // An App that is refused from the start has nothing to clean up, and must stay free to go.
  let app = !found.status?.revision && whyRefused(found) ? found : await addFinalizer(kube, Apps, found);
  const mark = wantedCancelMark(app);
  if (mark !== app.metadata.annotations?.[Annotation.cancelChange]) {
    const annotations = { [Annotation.cancelChange]: mark ?? null };
    app = await kube.patch(Apps, app.metadata, { metadata: { ...preconditionsOf(app), annotations } });
  }
  const record = new AppRecord(context, app);
  if (!app.status?.revision && hasFinalizer(app)) await recall(context, record);
  await noteOrphaning(context, record, named);
  return record;
}

async function driveAndNote(
  context: ReconcileContext,
  record: AppRecord,
  rollout: Stored<AppRollout>,
  listed: TaskPod[] | undefined,
): Promise<Driven> {
  const isOver = hasEnded(phaseOf(rollout));
  // A newer change that could not start yet leaves the rollout to finish.
  if (!isOver && !record.app.metadata.deletionTimestamp) await noteDependencies(context, record);
  const interruption = interruptionOf({ ...record.app, status: record.status }, rollout);
  const driven = isOver ? { rollout } : await drive(context, rollout, interruption, listed);
  record.note(driven.rollout);
  if (hasFinalizer(driven.rollout)) await record.save();
  return driven;
}

/** A rollback and a cleanup deploy the base's spec. Nothing starts if a rollback has no base left to go back to. */
async function startRollout(
  context: ReconcileContext,
  record: AppRecord,
  inventory: Inventory | undefined,
  cause: RolloutSpec["cause"],
): Promise<Stored<AppRollout> | undefined> {
  const { spec } = record.app;
  const { latest } = record.status;
  const concealed = await clearExposedHistory(context, record);
  if (isForward({ cause })) {
    if (inventory) await noteGivenParameters(context, record, inventory);
    return record.start(cause, spec);
  }

  const base = inventory?.memory.base;
  if (!base && cause === "Rollback" && latest) {
    latest.rollsBack = undefined;
    return undefined;
  }
  const deployed = base
    ? ((await wholeSpecOf(context.kube, context.app, base, spec)) ?? { ...base.spec, resources: [] })
    : spec;
  // Planning takes the base's parameters from the memory, so those that are secret by now need not be shown again.
  const open = Object.entries(deployed.parameters ?? {}).filter(([name]) => !concealed.includes(name));
  const hidden = concealed.length > 0 && { parameters: Object.fromEntries(open), parametersFrom: spec.parametersFrom };
  return record.start(cause, { ...deployed, ...hidden });
}
