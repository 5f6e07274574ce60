import type { AppRollout, Attempt, TaskStatus } from "../api/rollout.ts";
import type { ReadOnlyKube } from "../kube/client.ts";
import type { Clock } from "../kube/clock.ts";
import type { Lister } from "../kube/lister.ts";
import type { Stored } from "../kube/types.ts";
import type { Address, LiveObject } from "../objects/address.ts";
import type { Manifest } from "../objects/manifest.ts";
import type { InventoryView } from "../records/inventory.ts";
import type { AppName } from "../records/ownership.ts";
import type { Permission } from "./permissions.ts";
import type { StepResult } from "./result.ts";
import type { TaskPod } from "./tasks/task-pods.ts";
import type { Writer } from "./writer.ts";

export interface TaskPods {
  /** This rollout's, as they were listed. */
  own: TaskPod[];
  /** Live pods that no attempt stands behind. While there is one, no gate lifts. */
  strays: TaskPod[];
}

/** What a step is given. It can read, and it can write only through `writer`. */
export interface StepContext {
  readonly app: AppName;
  readonly rollout: Stored<AppRollout>;
  readonly clock: Clock;
  /** The App's service account, which `asApp` acts as. */
  readonly user: string;
  readonly asApp: ReadOnlyKube;
  /** The operator's own account. */
  readonly asSelf: ReadOnlyKube;
  /** Lists as `asApp`, from copies that may lag. The step runs again when what it has listed changes. */
  readonly mirrored: Lister;
  /** The namespace has so many Apps that a list which only suggests should come from `mirrored`. */
  readonly isCrowded: boolean;
  readonly writer: Writer;
  /** A hint from the cache that a long series of writes should stop. Only the Writer's check decides. */
  readonly isInterrupted: boolean;
  readonly taskPods: TaskPods;
  inventory(): Promise<InventoryView>;
  /** The object as applying it would leave it. */
  dryRun(address: Address, object: Manifest): Promise<LiveObject>;
  /** The record of a task that has begun. What is changed in it is stored before the next write. */
  task(name: string): TaskStatus | undefined;
  beginTask(task: Pick<TaskStatus, "name" | "kind">): TaskStatus;
  /** Call once for an attempt that has just got its result. */
  noteResult(task: TaskStatus, attempt: Attempt): void;
  /** For text that came from the cluster, which may quote what was sent to it. */
  redact(text: string): string;
}

/** All that the engine knows of one kind of action. `Action` is what is stored for it. */
export interface ActionKind<Action> {
  /** It only waits, or keeps its own record, and so runs at every look. Any other runs until it is done once. */
  isRepeated?: boolean;
  /** The objects that it changes, which are fenced if it is stopped, and those that it only reads. */
  addresses(action: Action): { writes?: Address[]; reads?: Address[] };
  /** What the App's account needs for it. */
  permissions(action: Action, namespace: string): Permission[];
  /**
   * Whoever may edit Secrets can rewrite a rollout's steps. So an action for which the operator uses its own account
   * checks that it stays within what the App's account has read, or within the App's namespace.
   */
  isSound?(action: Action, namespace: string | undefined): boolean;
  /** Safe to repeat from its start, after a crash at any point. `since` is when the step began. */
  run(context: StepContext, action: Action, since: number): Promise<StepResult>;
  /** For an action that must not be left half done. A rollout that is stopped in its step ends only when this is `Done`. */
  abandon?(context: StepContext, action: Action): Promise<StepResult>;
}
