import { settingsOf } from "../../api/app.ts";
import { type AppRollout, hasEnded, phaseOf } from "../../api/rollout.ts";
import type { Interruption } from "../../apps/next-action.ts";
import { exceedsSecretQuota, hasStatus, isConflict, messageOf } from "../../kube/errors.ts";
import { recordEvent } from "../../kube/events.ts";
import type { Stored } from "../../kube/types.ts";
import { InputError } from "../../objects/input-error.ts";
import { isAdmissionDenial } from "../../objects/rejection.ts";
import { isDead } from "../../pods/liveness.ts";
import { isWorking, ranForMs } from "../../pods/work.ts";
import { tasksIn } from "../../steps/actions.ts";
import { DONE, failed, soonestOf, type StepResult, waiting, type Waiting, type Wake } from "../../steps/result.ts";
import { waitingForDeath } from "../../steps/tasks/gate.ts";
import type { TaskPod } from "../../steps/tasks/task-pods.ts";
import { type ReconcileContext, timeOf } from "../context.ts";
import { advance, drain } from "./advance.ts";
import { begin } from "./begin.ts";
import { RolloutContext } from "./rollout-context.ts";
import { dismissSettled, settleTaskPods } from "./settle.ts";
import { beginStopping, finishStopping } from "./stop.ts";
import { makeRoom } from "./stored-steps.ts";

export interface Driven {
  /** As it is stored now. */
  rollout: Stored<AppRollout>;
  wake?: Wake;
}

type Ending = Pick<Interruption, "reason" | "cause">;

/** Takes an unfinished rollout as far as it can go without waiting. `listed` are its App's task pods, if just read. */
export async function drive(
  context: ReconcileContext,
  rollout: Stored<AppRollout>,
  interruption: Interruption | undefined,
  listed?: TaskPod[],
): Promise<Driven> {
  const run = new RolloutContext(context, rollout);
  let wake: Wake | undefined;
  if (run.status.phase !== "Stopping") {
    const next = await proceed(run, interruption, listed);
    if (next && "reason" in next) await beginStopping(run, next.reason, next.cause);
    else wake = next;
  }
  if (run.status.phase === "Stopping") {
    const result = await finishStopping(run).catch((error: unknown) => tryingAgain(run, "stopping", error));
    if (result.outcome === "Waiting") wake = show(run, result);
  }
  await run.save();
  if (hasEnded(phaseOf(run.rollout))) report(run);
  return { rollout: run.rollout, wake };
}

/** Returns why the rollout must stop, or else when to look at it again. */
async function proceed(
  run: RolloutContext,
  interruption: Interruption | undefined,
  listed: TaskPod[] | undefined,
): Promise<Ending | Wake | undefined> {
  const { status } = run;
  if (interruption && (!interruption.afterHooks || status.phase === "Pending")) return interruption;
  status.superseded = interruption && true;

  const { result, excusedMs } = await work(run, interruption !== undefined, listed).catch((error: unknown) =>
    afterError(run, error),
  );
  switch (result.outcome) {
    case "Done":
      if (!interruption) {
        Object.assign(status, { phase: "Succeeded", finishedAt: timeOf(run), message: "", waitingFor: undefined });
      }
      return interruption;
    case "Failed": {
      const reason = status.phase === "Pending" ? "Refused" : result.isOutdated ? "Superseded" : "StepFailed";
      return { reason, cause: result.message };
    }
    case "Waiting":
      return checkTime(run, result.message, excusedMs, show(run, result));
  }
}

interface Progress {
  result: StepResult;
  /** The time for which its unfinished attempts have run, which does not count towards the timeout. */
  excusedMs: number;
}

async function work(run: RolloutContext, isSuperseded: boolean, listed: TaskPod[] | undefined): Promise<Progress> {
  const begun = run.status.phase === "Pending" ? await begin(run) : DONE;
  if (begun.outcome !== "Done") return { result: begun, excusedMs: 0 };
  const { steps } = (await run.steps()) ?? {};
  // A rollout without tasks lifts no gate, so the cache is proof enough. A list would cost the server every pod.
  const hasNoTaskPods = steps && tasksIn(steps).length === 0 && run.reconcile.cachedHistory().taskPods.length === 0;
  const { own, strays } = await settleTaskPods(run, hasNoTaskPods ? [] : listed);
  if (!steps) {
    return { result: failed(`secret/${run.status.plan}, which held its plan, has been deleted`), excusedMs: 0 };
  }

  // A dead pod is in nobody's way, so the next step does not wait for its removal.
  const result = await (isSuperseded ? drain(run) : advance(run, steps)).finally(() => dismissSettled(run));
  const alive = own.filter((pod) => !isDead(pod));
  const [leftOver] = isSuperseded || result.outcome !== "Done" ? [] : [...strays, ...alive];
  return {
    result: leftOver ? waitingForDeath(leftOver) : result,
    excusedMs: alive.reduce((sum, pod) => sum + (isWorking(pod) ? Infinity : ranForMs(pod)), 0),
  };
}

/** A refusal may pass, as when quota is freed or a webhook comes up. It is shown at once and tried until the timeout. */
async function afterError(run: RolloutContext, error: unknown): Promise<Progress> {
  const { steps = [], tasks = [] } = run.status;
  if (error instanceof InputError || (hasStatus(error, 400, 413, 422) && !isAdmissionDenial(error))) {
    return { result: failed(error.message), excusedMs: 0 };
  }
  if (exceedsSecretQuota(error) && run.rollout.spec.cause === "Rollback") await makeRoom(run);
  const doing = steps.find(({ phase }) => phase === "Running")?.name ?? "planning";
  const mayBeWorking = tasks.some(({ attempts }) => attempts.some(({ startedAt, result }) => startedAt && !result));
  return { result: tryingAgain(run, doing, error), excusedMs: mayBeWorking ? Infinity : 0 };
}

function tryingAgain(run: RolloutContext, doing: string, error: unknown): Waiting {
  if (isConflict(error)) throw error;
  run.reconcile.log.warn({ error: run.redact(messageOf(error)) }, "a rollout is held up");
  return waiting(`${doing}: ${messageOf(error)}`, { backOff: true });
}

function checkTime(
  { clock, rollout, status }: RolloutContext,
  waitsFor: string,
  excusedMs: number,
  wake?: Wake,
): Ending | Wake {
  const { timeoutSeconds, deadlineSeconds } = settingsOf(rollout.spec.app);
  const msLeft = (since: string | undefined, seconds: number): number =>
    Date.parse(since ?? rollout.metadata.creationTimestamp) + seconds * 1000 - clock.now();
  const toDeadline = msLeft(status.startedAt, deadlineSeconds);
  const toTimeout = msLeft(status.progressAt, timeoutSeconds) + excusedMs;
  if (toDeadline <= 0) return { reason: "DeadlineExceeded", cause: `not done after ${deadlineSeconds} s: ${waitsFor}` };
  if (toTimeout <= 0) return { reason: "TimedOut", cause: `no progress for ${timeoutSeconds} s: ${waitsFor}` };
  return soonestOf([wake, { inMs: Math.min(toDeadline, toTimeout) }]);
}

/** Says in the status what the rollout waits for, and returns when to look again. */
function show(run: RolloutContext, { message, waitingFor, wake }: Waiting): Wake | undefined {
  const { status } = run;
  status.message = run.redact(message);
  status.waitingFor = waitingFor && { ...waitingFor, reason: run.redact(waitingFor.reason) };
  const step = status.steps?.find(({ phase }) => phase === "Running");
  if (step) step.message = status.message;
  return wake;
}

function report({ reconcile, rollout, status }: RolloutContext): void {
  const { log, metrics, clock } = reconcile;
  const { phase = "Pending", reason = "", message, workloads = [] } = status;
  const succeeded = phase === "Succeeded";
  log.info({ revision: rollout.spec.revision, phase, reason }, "rollout ended");
  metrics.ended.inc({ phase, reason });
  metrics.seconds.observe({ phase }, (clock.now() - Date.parse(rollout.metadata.creationTimestamp)) / 1000);
  for (const { restart } of succeeded ? workloads : []) {
    metrics.workloads.inc({ outcome: restart ? "restarted" : "spared" });
  }
  void recordEvent(reconcile, rollout, {
    type: succeeded ? "Normal" : "Warning",
    reason: phase,
    message: message || "every step is done",
  });
}
