import { type App, Apps } from "../../api/app.ts";
import { type AppRollout, AppRollouts, rolloutName } from "../../api/rollout.ts";
import type { Stored } from "../../kube/types.ts";
import { hasFinalizer } from "../../records/finalizer.ts";
import { listTaskPods, type TaskPod } from "../../steps/tasks/task-pods.ts";
import type { ReconcileContext } from "../context.ts";

/** What a reconcile starts from. */
export interface Snapshot {
  app: Stored<App> | undefined;
  /** The one that `status.revision` names. */
  rollout?: Stored<AppRollout>;
  /** Listed no sooner than the rollout came to be as it is, so a pod that it records and that is not here is gone. */
  taskPods?: TaskPod[];
}

/** Reads uncached. The caches only say what else is worth asking for along with the App, to save round trips. */
export async function readSnapshot(context: ReconcileContext): Promise<Snapshot> {
  const { kube } = context;
  const likely = context.cachedHistory().rollouts.find(hasFinalizer)?.metadata;
  const [app, guessed, taskPods] = await Promise.all([
    kube.get(Apps, context.app),
    likely && kube.get(AppRollouts, likely),
    likely && context.cachedHistory().taskPods.some(hasFinalizer) ? listTaskPods(kube, context.app) : undefined,
  ]);
  const { revision, latest } = app?.status ?? {};
  if (!revision) return { app };
  // The guess may have been read before the App, so that it is absent or another proves nothing.
  if (!guessed || latest?.revision !== revision || latest.uid !== guessed.metadata.uid) {
    const name = rolloutName(context.app.name, revision);
    return { app, rollout: await kube.get(AppRollouts, { ...context.app, name }) };
  }
  const isAsCached = guessed.metadata.resourceVersion === likely?.resourceVersion;
  return { app, rollout: guessed, taskPods: isAsCached ? taskPods : undefined };
}
