import type { Summary } from "../api/conditions.ts";
import { type Baseline, type Footprint, Footprints, WATCHER_MANAGER } from "../api/footprint.ts";
import { Annotation } from "../api/names.ts";
import { isAllowed } from "../kube/access.ts";
import type { ControllerContext } from "../kube/controller.ts";
import { hasStatus } from "../kube/errors.ts";
import { type Notice, recordEvent } from "../kube/events.ts";
import { FEW_WORKLOADS } from "../kube/lister.ts";
import type { Mirrors } from "../kube/mirrors.ts";
import type { Outcome } from "../kube/queue.ts";
import { Pods } from "../kube/resources.ts";
import type { ResourceType, Stored } from "../kube/types.ts";
import { preconditionsOf } from "../objects/apply.ts";
import { sameJson } from "../objects/json.ts";
import { type Workload, workloadTypes } from "../objects/workload.ts";
import { markedOwnerOf } from "../records/ownership.ts";
import { evictNext } from "../refresh/evict.ts";
import { reloadNext } from "../refresh/reload.ts";
import { type Assessment, decide, replacesNow } from "../restarts/decide.ts";
import { observe } from "../restarts/observe.ts";
import { type Policy, policyOf, withHonored } from "../restarts/policy.ts";
import { restingSummary, saveBaseline, saveStatus, sentence, stalenessOf, withRestart } from "../restarts/record.ts";
import { type Freshness, survey } from "../restarts/survey.ts";
import { failureOf, nextTrialLookAt, podsInTheWay, RESTART_FAILED } from "./aftermath.ts";
import { isHeldByApp, isRepairDue } from "./app-hold.ts";
import { type Caches, KEY_ID } from "./caches.ts";
import { censusFrom, type PodSource } from "./census.ts";
import type { DigestKeys } from "./digest-keys.ts";
import { honored, switchProblems, type Tool } from "./honor.ts";
import type { WatcherMetrics } from "./metrics.ts";
import { nextStep, recheckAt, STUCK_MS, underWayUntil } from "./next-step.ts";
import type { Pacer } from "./pacer.ts";
import type { Sightings } from "./sightings.ts";
import { type Tracking, trackingOf } from "./tracking.ts";
import { causeOf, causingChanges } from "./trial.ts";
import type { Turns } from "./turns.ts";
import { type Wait } from "./turns.ts";
import { keyFor, type WorkloadName } from "./workload-name.ts";

export interface WatcherContext extends ControllerContext {
  honor: readonly Tool[];
  caches: Caches;
  mirrors: Mirrors;
  sightings: Sightings;
  digestKeys: DigestKeys;
  pacer: Pacer;
  turns: Turns;
  metrics: WatcherMetrics;
}

/** One look at a tracked workload. */
interface Look {
  source: PodSource;
  tracking: Tracking;
  stored: Stored<Footprint> | undefined;
  surveyed: Freshness;
  assessment: Assessment;
}

const MOST_PROBLEM_EVENTS = 5;
/** Drift is noticed within a minute. What has not been repaired by then may never be. */
const REPAIR_PATIENCE_MS = 60_000;
/** A rollout takes the first baseline of a workload that it creates. Doing so here would list a whole crowd's pods again. */
const FIRST_BASELINE_MS = 2000;

/**
 * Looks after one workload. It decides from cached copies of the workload and its Footprint, which is safe because it
 * restarts only by writes that are conditional on both. What it remembers only saves work: any of it may be lost.
 */
export class Reconciler {
  readonly #context: WatcherContext;
  readonly #name: WorkloadName;
  readonly #key: string;
  readonly #type: ResourceType<Workload>;
  #owedSince: number | undefined;
  #unrecordedSince: number | undefined;
  #reportedProblems: string[] = [];
  #configVersions: string | undefined;

  constructor(context: WatcherContext, name: WorkloadName) {
    const type = workloadTypes.find(({ kind }) => kind === name.kind);
    if (!type) throw new RangeError(`${name.kind} is not a kind of workload`);
    this.#context = context;
    this.#name = name;
    this.#key = keyFor(name);
    this.#type = type;
  }

  async reconcile(): Promise<Outcome> {
    const { kube, clock, caches, honor } = this.#context;
    const namespace = caches.namespace(this.#name.namespace);
    const cached = caches.workload(this.#name);
    if (!cached || cached.metadata.deletionTimestamp || namespace?.metadata.deletionTimestamp) return this.#letGo();

    const tracking = trackingOf(cached, namespace, honor);
    const problems = [...tracking.problems, ...switchProblems(cached, honor)];
    if (tracking.mode === "Off") {
      await this.#reportProblems(cached, problems);
      await this.#dropFootprint();
      return this.#letGo();
    }
    const live = cached.spec ? cached : await kube.get(this.#type, this.#name);
    if (!live) return this.#letGo();
    if (tracking.by === "app" && this.#isInCrowd() && !caches.footprint(this.#name)) {
      const againInMs = (this.#unrecordedSince ??= clock.now()) + FIRST_BASELINE_MS - clock.now();
      if (againInMs > 0) return { againInMs };
    }
    const look = await this.#look(live, tracking);
    await this.#reportProblems(live, [...problems, ...look.surveyed.policy.problems]);
    return this.#act(look);
  }

  async #look(live: Stored<Workload>, tracking: Tracking, from?: PodSource): Promise<Look> {
    const { kube, clock, caches, digestKeys, sightings } = this.#context;
    const { namespace } = this.#name;
    const stored = caches.footprint(this.#name);
    const key = await digestKeys.get(namespace, {
      uid: caches.config(namespace, KEY_ID)?.uid,
      keyId: stored?.spec.keyId,
    });
    const { policy, record } = await this.#policyOf(live, tracking);
    const proposal = { wanted: live, policy, seenOrder: sightings.orderIn(namespace) };
    const look = async (source: PodSource): Promise<Look> => {
      const access = { asApp: kube, asSelf: kube, clock, census: censusFrom(source, this.#context, this.#name) };
      const observed = await observe(access, { live, stored: stored?.spec, key }, proposal);
      const found = survey(observed, proposal);
      const surveyed = { ...found, baseline: { ...found.baseline, honored: record } };
      return { source, tracking, stored, surveyed, assessment: decide(surveyed, live) };
    };
    if (from) return look(from);
    const isCrowd = this.#isInCrowd();

    // While no pod can have missed a change, pods are only counted, which is not worth a new list.
    const before = this.#configVersions;
    this.#configVersions = stored?.spec.sources
      .map(({ object }) => caches.config(namespace, object)?.resourceVersion)
      .join();
    const isCalm = stored?.spec.changes.length === 0 && (before === undefined || before === this.#configVersions);
    const glance = isCalm && (await look(isCrowd ? "lagging mirror" : "server cache"));
    const isUneventful =
      glance && glance.assessment.verdict === "keep" && sameJson(glance.surveyed.baseline, stored.spec);
    return isUneventful ? glance : look(isCrowd ? "mirror" : "uncached");
  }

  #isInCrowd(): boolean {
    return this.#context.caches.trackedCountIn(this.#name.namespace) > FEW_WORKLOADS;
  }

  async #policyOf(live: Stored<Workload>, { by }: Tracking): Promise<{ policy: Policy; record?: Baseline["honored"] }> {
    const policy = await this.#withinRights(policyOf(live));
    if (by !== "reloader" && by !== "wave") return { policy };
    const { ignore, extra, problems } = await honored(by, live, this.#context.caches.neighbours(this.#name.namespace));
    const record = { tool: by, ignore, extra };
    return { policy: { ...withHonored(policy, record), problems: [...policy.problems, ...problems] }, record };
  }

  /** A reload needs `exec`, which the operator has only if it was installed with `--reload`. */
  async #withinRights(policy: Policy): Promise<Policy> {
    if (policy.manner.reloads.length === 0) return policy;
    const exec = { namespace: this.#name.namespace, verb: "create", resource: "pods", subresource: "exec" };
    if (await isAllowed(this.#context.kube, exec)) return policy;
    const problem = `its pods restart instead of reloading, because the operator may not exec. "podwright install --reload" lets it`;
    return { ...policy, manner: { ...policy.manner, reloads: [] }, problems: [...policy.problems, problem] };
  }

  async #act(look: Look): Promise<Outcome> {
    const { clock, pacer } = this.#context;
    const { tracking, surveyed, assessment } = look;
    this.#owedSince = assessment.verdict === "keep" ? undefined : (this.#owedSince ?? surveyed.now);
    const hadFailed = look.stored?.status?.conditions?.some(({ reason }) => reason === RESTART_FAILED) ?? false;
    const failure = failureOf(surveyed, hadFailed);
    let step = nextStep(surveyed, assessment, { ...tracking, failure, owedSince: this.#owedSince ?? surveyed.now });
    if (step.action === "restart") {
      const wait = await this.#whyNotYet(look);
      if (!wait && look.source !== "uncached") return this.#act(await this.#look(surveyed.live, tracking, "uncached"));
      if (!wait) return ["reload", "evict"].includes(assessment.verdict) ? this.#refresh(look) : this.#restart(look);
      step = { action: "wait", ...wait };
    }

    if (tracking.mode === "Restart" && assessment.verdict === "keep" && podsInTheWay(surveyed).length > 0) {
      if (look.source !== "uncached") return this.#act(await this.#look(surveyed.live, tracking, "uncached"));
      await this.#clearTheWay(surveyed);
    }
    const stuckAt = underWayUntil(surveyed);
    if (stuckAt) pacer.occupy(this.#key);
    else if (step.summary.reason !== "Queued") pacer.leave(this.#key);
    await this.#report(look, await this.#save(look, surveyed.baseline), step.summary);
    const wakeAt = Math.min(
      step.until ?? Infinity,
      stuckAt ?? Infinity,
      recheckAt(surveyed, step.summary),
      nextTrialLookAt(surveyed),
    );
    return wakeAt === Infinity ? undefined : { againInMs: wakeAt - clock.now() };
  }

  async #clearTheWay(surveyed: Freshness): Promise<void> {
    for (const pod of podsInTheWay(surveyed)) {
      await this.#context.kube.delete(Pods, pod.metadata, preconditionsOf(pod));
      const message = `deleted pod ${pod.metadata.name}, which is not Ready and kept the restart from going on`;
      await this.#event(surveyed.live, { reason: "StuckPodDeleted", message });
    }
  }

  async #whyNotYet({ surveyed, assessment, tracking }: Look): Promise<Wait | undefined> {
    const { kube, pacer, turns } = this.#context;
    const waiting = (reason: string, what: string): Wait => {
      return {
        summary: {
          conditionType: "Reconciling",
          reason,
          message: `waiting for ${what}: ${sentence(assessment.reasons)}`,
        },
      };
    };
    const isHeld = (await isHeldByApp(kube, this.#type, surveyed.live, assessment.reasons)) ?? tracking.by === "app";
    if (isHeld) return waiting("WaitingForApp", `a rollout of App ${markedOwnerOf(surveyed.live)?.name} to succeed`);
    const patientUntil = (this.#owedSince ?? surveyed.now) + REPAIR_PATIENCE_MS;
    if (surveyed.now < patientUntil && (await isRepairDue(kube, surveyed.live, assessment.reasons))) {
      return { ...waiting("WaitingForApp", "its App to repair the config"), until: patientUntil };
    }
    const turn = turns.awaited(surveyed, assessment, tracking);
    if (turn) return turn;
    if (replacesNow(assessment) && !pacer.admit(this.#key)) {
      return waiting("Queued", "other restarts to finish");
    }
    return undefined;
  }

  /** One move of a reload, or of a series of evictions. */
  async #refresh(look: Look): Promise<Outcome> {
    const { kube, pacer } = this.#context;
    const { surveyed, assessment } = look;
    const isReload = assessment.verdict === "reload";
    const why = sentence(assessment.reasons);
    const footprint = await this.#save(look, isReload ? surveyed.baseline : this.#withRestart(look));
    const { hasFailed, message, inMs } = await (isReload ? reloadNext : evictNext)(kube, surveyed);
    const [underWay, failure] = isReload ? ["Reloading", "ReloadFailed"] : ["Restarting", RESTART_FAILED];
    if (hasFailed) pacer.leave(this.#key);
    else if (!footprint.status?.conditions?.some(({ reason }) => reason === underWay)) {
      await this.#event(surveyed.live, {
        reason: isReload ? "Reloading" : "Restarted",
        message: `${assessment.summary}: ${why}`,
      });
    }
    const state = hasFailed
      ? ({ conditionType: "Stalled", reason: failure } as const)
      : ({ conditionType: "Reconciling", reason: underWay } as const);
    await this.#report(look, footprint, { ...state, message: `${message}: ${why}` });
    return { againInMs: hasFailed ? Math.max(inMs, 10_000) : inMs };
  }

  #withRestart({ surveyed, assessment }: Look): Baseline {
    const causes = replacesNow(assessment)
      ? causingChanges(surveyed.baseline, assessment.reasons).map(causeOf)
      : undefined;
    return withRestart(surveyed, "Watcher", assessment, causes);
  }

  async #restart(look: Look): Promise<Outcome> {
    const { kube, log, caches, metrics } = this.#context;
    const { surveyed, assessment } = look;
    const footprint = await this.#save(look, this.#withRestart(look));
    const { uid, resourceVersion } = surveyed.live.metadata;
    const template = { metadata: { annotations: { [Annotation.stamp]: assessment.stamp ?? null } } };
    try {
      const patch = { metadata: { uid, resourceVersion }, spec: { template } };
      caches.wroteWorkload(
        this.#name,
        await kube.patch(this.#type, this.#name, patch, { fieldManager: WATCHER_MANAGER }),
      );
    } catch (error) {
      if (!hasStatus(error, 400, 403, 422)) throw error;
      const message = `the restart was refused: ${error.message}`;
      await this.#report(look, footprint, { conditionType: "Stalled", reason: "Refused", message });
      throw error;
    }
    this.#owedSince = undefined;
    metrics.restarts.inc({ namespace: this.#name.namespace });
    const message = `${assessment.summary}: ${sentence(assessment.reasons)}`;
    log.info({ ...this.#name, stamp: assessment.stamp }, message);
    await this.#event(surveyed.live, {
      reason: assessment.verdict === "defer" ? "RestartDeferred" : "Restarted",
      message,
    });
    for (const warning of assessment.warnings.filter((text) => !surveyed.policy.problems.includes(text))) {
      await this.#event(surveyed.live, { type: "Warning", reason: "RestartWarning", message: warning });
    }
    await this.#report(look, footprint, restingSummary(surveyed));
    return { againInMs: STUCK_MS };
  }

  async #save({ stored, surveyed: { live } }: Look, baseline: Baseline): Promise<Stored<Footprint>> {
    const footprint = await saveBaseline(this.#context.kube, live, stored, baseline);
    if (baseline.retaken && (baseline.keyId !== stored?.spec.keyId || baseline.since !== stored.spec.since)) {
      const message = `${baseline.retaken}, so a new baseline was taken, and no pod is restarted for what came before`;
      await this.#event(live, { type: "Warning", reason: "BaselineRetaken", message });
    }
    return footprint;
  }

  /** The stored condition tells whether an Event has been sent for it, so a new leader repeats none. */
  async #report({ surveyed, tracking }: Look, footprint: Stored<Footprint>, summary: Summary): Promise<void> {
    const { kube, caches, metrics } = this.#context;
    metrics.stalePods.set(this.#name, stalenessOf(surveyed).stale.length);
    const before = footprint.status?.conditions?.find(({ type }) => type === summary.conditionType);
    const mode = tracking.mode === "Report" ? "Report" : "Restart";
    caches.wroteFootprint(await saveStatus(kube, footprint, surveyed, summary, mode));
    if (
      summary.conditionType === "Stalled" &&
      (before?.reason !== summary.reason || before.message !== summary.message)
    ) {
      await this.#event(surveyed.live, { type: "Warning", reason: summary.reason, message: summary.message });
    }
  }

  async #reportProblems(workload: Stored<Workload>, problems: string[]): Promise<void> {
    const unreported = problems.slice(0, MOST_PROBLEM_EVENTS).filter((text) => !this.#reportedProblems.includes(text));
    this.#reportedProblems = problems.slice(0, MOST_PROBLEM_EVENTS);
    for (const message of unreported) {
      await this.#event(workload, { type: "Warning", reason: "BadAnnotation", message });
    }
  }

  /** One without a mode is a rollout's, made for a workload that it is about to adopt. */
  async #dropFootprint(): Promise<void> {
    const footprint = this.#context.caches.footprint(this.#name);
    if (!footprint?.status?.mode) return;
    await this.#context.kube.delete(Footprints, footprint.metadata, footprint.metadata);
  }

  #letGo(): undefined {
    this.#context.pacer.leave(this.#key);
    this.#context.metrics.stalePods.remove(this.#name);
    this.#owedSince = undefined;
    return undefined;
  }

  #event(workload: Stored<Workload>, notice: Notice): Promise<void> {
    return recordEvent(this.#context, workload, notice);
  }
}
