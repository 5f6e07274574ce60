import { Label } from "../../api/names.ts";
import { type AppRollout, AppRollouts } from "../../api/rollout.ts";
import type { ControllerContext } from "../../kube/controller.ts";
import { messageOf } from "../../kube/errors.ts";
import { Informer, type InformerOptions } from "../../kube/informer.ts";
import { Pods, Secrets } from "../../kube/resources.ts";
import { keyOf, type KubeObject, type ResourceType, type Stored } from "../../kube/types.ts";
import { listAt } from "../../objects/fields.ts";
import type { Manifest } from "../../objects/manifest.ts";
import { PART_OF } from "../../packages/blob.ts";

/** What an App's rollouts have left in the cluster, cut down to what says whether it is still needed. */
export interface History {
  rollouts: Stored<AppRollout>[];
  /** Those that hold packages and parameters. */
  secrets: Stored[];
  taskPods: Stored[];
}

export const SOURCE_CONTENTS = ["package", "parameters"];

/** A rollout holds a copy of its App's spec, which may be over 1 MiB. */
const ROLLOUTS_PER_PAGE = 100;

/** The history of every App. Listing it for each App would have the server read the whole namespace each time. */
export class HistoryCache {
  readonly #rollouts: Informer<AppRollout>;
  readonly #secrets: Informer<KubeObject>;
  readonly #taskPods: Informer<KubeObject>;

  /** `wake` gets the key of an App whose rollout or task pod has changed. */
  constructor(context: ControllerContext, wake: (key: string) => void) {
    const onChange = (object: Stored): void => wake(labelledAppOf(object));
    this.#rollouts = byApp(context, AppRollouts, {
      labelSelector: Label.app,
      pageSize: ROLLOUTS_PER_PAGE,
      trim: trimRollout,
      onChange,
    });
    this.#secrets = byApp<KubeObject>(context, Secrets, {
      labelSelector: `${Label.app},${Label.content} in (${SOURCE_CONTENTS.join()})`,
      metadataOnly: true,
      trim: (secret) => bare(secret, [PART_OF]),
    });
    this.#taskPods = byApp<KubeObject>(context, Pods, {
      labelSelector: `${Label.app},${Label.rolloutUid}`,
      metadataOnly: true,
      trim: bare,
      onChange,
    });
  }

  async start(signal: AbortSignal): Promise<void> {
    await Promise.all([this.#rollouts, this.#secrets, this.#taskPods].map((informer) => informer.start(signal)));
  }

  of(key: string): History {
    return {
      rollouts: this.#rollouts.lookUp(key),
      secrets: this.#secrets.lookUp(key),
      taskPods: this.#taskPods.lookUp(key),
    };
  }
}

function byApp<T extends KubeObject>(
  { kube, clock, log, namespaces }: ControllerContext,
  type: ResourceType<T>,
  options: Omit<InformerOptions<T>, "clock">,
): Informer<T> {
  return new Informer(kube, type, {
    ...options,
    clock,
    namespaces,
    index: (object) => [labelledAppOf(object)],
    onError: (error) => log.warn({ kind: type.kind, error: messageOf(error) }, "a watch failed"),
  });
}

/** The schema does not look into `spec.app`, and one that was made by hand must not end the watch of all others. */
function trimRollout(rollout: Stored<AppRollout>): Stored<AppRollout> {
  const { package: pkg, parametersFrom } = rollout.spec.app;
  const resources = listAt(rollout.spec.app, "resources").filter(({ kind }) => kind === "Secret") as Manifest[];
  const app = { package: pkg, parametersFrom, resources };
  return { ...bare(rollout), spec: { ...rollout.spec, app }, status: { phase: rollout.status?.phase } };
}

function bare({ metadata }: Stored, keptAnnotations: readonly string[] = []): Stored {
  const kept = Object.entries(metadata.annotations ?? {}).filter(([name]) => keptAnnotations.includes(name));
  return { metadata: { ...metadata, managedFields: undefined, annotations: Object.fromEntries(kept) } };
}

function labelledAppOf({ metadata: { namespace, labels } }: Stored): string {
  return keyOf({ namespace, name: labels?.[Label.app] ?? "" });
}
