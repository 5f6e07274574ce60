import { dryRun } from "../../objects/apply.ts";
import { appAccountUser } from "../../api/app.ts";
import { conditionsFor } from "../../api/conditions.ts";
import { Annotation } from "../../api/names.ts";
import {
  type AppRollout,
  AppRollouts,
  type Attempt,
  phaseOf,
  type RolloutStatus,
  type TaskStatus,
} from "../../api/rollout.ts";
import type { Kube } from "../../kube/client.ts";
import type { Clock } from "../../kube/clock.ts";
import { changedMeanwhile } from "../../kube/errors.ts";
import type { Lister } from "../../kube/lister.ts";
import { keyOf, type Stored } from "../../kube/types.ts";
import type { Address, LiveObject } from "../../objects/address.ts";
import { sameJson } from "../../objects/json.ts";
import type { Manifest } from "../../objects/manifest.ts";
import { redactor, secretValuesOf } from "../../objects/redact.ts";
import { Inventory } from "../../records/inventory.ts";
import type { AppName } from "../../records/ownership.ts";
import { actionsIn, kindOf, type Step, tasksIn } from "../../steps/actions.ts";
import type { StepContext, TaskPods } from "../../steps/context.ts";
import { type RolloutSteps, stepsOfRollout } from "../../steps/stored.ts";
import { Writer } from "../../steps/writer.ts";
import { type ReconcileContext, timeOf } from "../context.ts";
import type { Background } from "./background.ts";

const LONGEST_MESSAGE = 4000;
const MOST_WARNINGS = 100;

/** One rollout during one reconcile. Only this folder changes its status; steps see it as a `StepContext`. */
export class RolloutContext implements StepContext {
  readonly reconcile: ReconcileContext;
  readonly background: Background;
  readonly status: RolloutStatus;
  readonly app: AppName;
  readonly clock: Clock;
  readonly user: string;
  readonly asApp: Kube;
  readonly asSelf: Kube;
  readonly mirrored: Lister;
  readonly writer: Writer;
  rollout: Stored<AppRollout>;
  taskPods: TaskPods = { own: [], strays: [] };
  #redact: (text: string) => string = (text) => text;
  #inventory: Promise<Inventory> | undefined;

  constructor(reconcile: ReconcileContext, rollout: Stored<AppRollout>) {
    this.reconcile = reconcile;
    this.background = reconcile.backgroundOf(rollout);
    this.rollout = rollout;
    this.status = { ...structuredClone(rollout.status), phase: phaseOf(rollout) };
    this.app = reconcile.app;
    this.clock = reconcile.clock;
    this.user = appAccountUser(this.app.namespace, rollout.spec.app);
    this.asSelf = reconcile.kube;
    this.asApp = reconcile.kube.as(this.user);
    this.mirrored = reconcile.mirrors.listerFor({ key: keyOf(this.app), user: this.user });
    this.writer = new Writer(this);
  }

  /** The person who cancelled it will do without proof that it has stopped. */
  get isForced(): boolean {
    return this.rollout.metadata.annotations?.[Annotation.forceStop] === "true";
  }

  get isCrowded(): boolean {
    return this.reconcile.isCrowded;
  }

  get isInterrupted(): boolean {
    const { uid, generation = 0 } = this.rollout.metadata;
    const cached = this.reconcile.cachedHistory().rollouts;
    return cached.some(({ metadata }) => metadata.uid === uid && (metadata.generation ?? 0) > generation);
  }

  inventory(): Promise<Inventory> {
    return (this.#inventory ??= Inventory.load(this.asSelf, this.app));
  }

  async steps(): Promise<RolloutSteps | undefined> {
    const steps = (this.background.steps ??= await stepsOfRollout(this.asSelf, this.rollout, () => this.inventory()));
    if (steps) this.#redact = redactorFor(this.app, steps);
    return steps;
  }

  /** The step that has begun and is not done. */
  async unfinishedStep(): Promise<Step | undefined> {
    return (await this.steps())?.steps[this.status.steps?.findIndex(({ phase }) => phase === "Running") ?? -1];
  }

  dryRun(address: Address, object: Manifest): Promise<LiveObject> {
    return dryRun(this.asApp, address, object);
  }

  task(name: string | undefined): TaskStatus | undefined {
    return this.status.tasks?.find((task) => task.name === name);
  }

  beginTask({ name, kind }: Pick<TaskStatus, "name" | "kind">): TaskStatus {
    const task: TaskStatus = { name, kind, phase: "Running", attempts: [] };
    (this.status.tasks ??= []).push(task);
    return task;
  }

  noteResult(task: TaskStatus, { result }: Attempt): void {
    if (result !== "Succeeded") return;
    task.succeeded = (task.succeeded ?? 0) + 1;
    this.status.progressAt = timeOf(this);
  }

  redact(text: string): string {
    return this.#redact(text).slice(0, LONGEST_MESSAGE);
  }

  warn(text: string): void {
    this.status.warnings = [...new Set([...(this.status.warnings ?? []), this.redact(text)])].slice(-MOST_WARNINGS);
  }

  /** Conditional on the rollout being as it was read. Returns whether there was anything to store. */
  async save(): Promise<boolean> {
    const before = this.rollout.status;
    Object.assign(this.status, withConditions(this.rollout, this.status, this.clock.now()));
    if (sameJson(this.status, before)) return false;
    const saved = { ...this.rollout, status: this.status };
    this.rollout = await this.asSelf.replace(AppRollouts, saved, { subresource: "status" });

    // Counted only once it is stored, since a reconcile that conflicts finds the same result again.
    const counted = new Set(endedAttemptsOf(before).map(({ uid }) => uid));
    for (const { uid, result } of endedAttemptsOf(this.rollout.status)) {
      if (!counted.has(uid)) this.reconcile.metrics.taskPods.inc({ result });
    }
    return true;
  }

  async assertCurrent(): Promise<void> {
    if (await this.save()) return;
    const current = await this.asSelf.get(AppRollouts, this.rollout.metadata, { metadataOnly: true });
    if (current?.metadata.resourceVersion !== this.rollout.metadata.resourceVersion) throw changedMeanwhile();
  }
}

export function withConditions(
  { metadata: { generation } }: Stored,
  status: RolloutStatus,
  now: number,
): RolloutStatus {
  const { phase = "Pending", reason, message = "", conditions: previous } = status;
  const hasStalled = phase === "Cancelled" || phase === "Failed";
  const conditionType = phase === "Succeeded" ? "Ready" : hasStalled ? "Stalled" : "Reconciling";
  const summary = { conditionType, reason: (hasStalled && reason) || phase, message } as const;
  return {
    ...status,
    observedGeneration: generation,
    conditions: conditionsFor(summary, { previous, generation, now }),
  };
}

function endedAttemptsOf(status: RolloutStatus | undefined): Attempt[] {
  return (status?.tasks ?? []).flatMap(({ attempts }) => attempts.filter(({ result }) => result));
}

function redactorFor(app: AppName, { steps, secretParameters }: RolloutSteps): (text: string) => string {
  const addresses = steps.flatMap(({ actions }) => actions).map((action) => kindOf(action).addresses(action));
  const named = [app, ...addresses.flatMap(({ writes = [], reads = [] }) => [...writes, ...reads]), ...tasksIn(steps)];
  const objects = actionsIn(steps, "apply").flatMap(({ writes }) => writes.map(({ object }) => object));
  const secrets = [...Object.values(secretParameters), ...objects.flatMap(secretValuesOf)];
  return redactor(secrets, [app.namespace, ...named.map(({ name }) => name)]);
}
