import fc from "fast-check";
import type { ContainerState, Pod } from "kubernetes-types/core/v1";
import { expect, test } from "vitest";
import { Annotation } from "../api/names.ts";
import { isDead } from "./liveness.ts";
import { isWorking, ranForMs, verdictOn } from "./work.ts";

const running = { running: {} };
const exited = (exitCode: number, seconds = 0) => ({
  terminated: {
    exitCode,
    startedAt: new Date(1e12).toISOString(),
    finishedAt: new Date(1e12 + seconds * 1000).toISOString(),
  },
});
const waiting = (reason: string) => ({ waiting: { reason } });
const restartsOn = (operator: string, code: number) => ({
  restartPolicy: "Never",
  restartPolicyRules: [{ action: "Restart", exitCodes: { operator, values: [code] } }],
});

interface Facts {
  phase?: string;
  init?: ContainerState;
  work?: ContainerState;
  sidecar?: ContainerState;
  nativeSidecar?: ContainerState;
  container?: object;
  deleted?: boolean;
  bound?: boolean;
  evicted?: boolean;
  reason?: string;
  restartPolicy?: string;
}

function podWith({ phase = "Running", bound = true, restartPolicy = "Never", ...facts }: Facts): Pod {
  const statusesOf = (...names: ("init" | "work" | "sidecar" | "nativeSidecar")[]) =>
    names
      .filter((name) => facts[name])
      .map((name) => ({ name, state: facts[name], image: "", imageID: "", ready: false, restartCount: 0 }));
  return {
    metadata: {
      annotations: { [Annotation.containers]: "work" },
      deletionTimestamp: facts.deleted ? "now" : undefined,
    },
    spec: {
      restartPolicy,
      nodeName: bound ? "node" : undefined,
      initContainers: [{ name: "nativeSidecar", restartPolicy: "Always" }, { name: "init" }],
      containers: [{ name: "work", ...facts.container }],
    },
    status: {
      phase,
      reason: facts.reason,
      conditions: facts.evicted ? [{ type: "DisruptionTarget", status: "True", reason: "TerminationByKubelet" }] : [],
      initContainerStatuses: statusesOf("nativeSidecar", "init"),
      containerStatuses: statusesOf("work", "sidecar"),
    },
  };
}

test.for<[string, Facts, string | undefined, number?]>([
  ["it runs", { work: running }, undefined],
  ["it exits with 0", { phase: "Succeeded", work: exited(0) }, "Succeeded", 0],
  ["it exits with 3", { phase: "Failed", work: exited(3) }, "Failed", 3],
  ["an init container fails", { phase: "Failed", init: exited(2), work: waiting("PodInitializing") }, "Failed", 2],
  ["the exit code is out, and not yet the phase that says why", { work: exited(0) }, undefined],
  ["it exits with 0 beside a sidecar", { work: exited(0), sidecar: running }, "Succeeded", 0],
  ["it exits with 1 beside a sidecar", { work: exited(1), sidecar: running }, "Failed", 1],
  ["only its sidecar fails", { phase: "Failed", work: exited(0), sidecar: exited(1) }, "Succeeded", 0],
  ["only its sidecar has ended", { work: running, sidecar: exited(0) }, undefined],
  ["it will be restarted", { work: exited(1), sidecar: running, restartPolicy: "OnFailure" }, undefined],
  [
    "an init container fails, and a native sidecar is stopped for it",
    { phase: "Failed", nativeSidecar: exited(143), init: exited(2) },
    "Failed",
    2,
  ],
  [
    "it exits with 0, and its native sidecar is stopped",
    { phase: "Succeeded", nativeSidecar: exited(143), work: exited(0) },
    "Succeeded",
    0,
  ],
  [
    "its own policy restarts it",
    { work: exited(1), sidecar: running, container: { restartPolicy: "OnFailure" } },
    undefined,
  ],
  ["a rule restarts it", { work: exited(42), sidecar: running, container: restartsOn("In", 42) }, undefined],
  ["no rule is for its exit code", { work: exited(1), sidecar: running, container: restartsOn("In", 42) }, "Failed", 1],
  [
    "a rule excepts its exit code",
    { work: exited(1), sidecar: running, container: restartsOn("NotIn", 1) },
    "Failed",
    1,
  ],
  ["it is deleted and still runs", { deleted: true, work: running }, undefined],
  ["it is deleted and exits with 0", { deleted: true, phase: "Succeeded", work: exited(0) }, "Stopped", 0],
  ["it is deleted before it is bound", { deleted: true, bound: false, phase: "Pending" }, "Stopped"],
  ["it is deleted after it is bound", { deleted: true, phase: "Pending" }, undefined],
  ["it is evicted and exits with 0", { evicted: true, phase: "Succeeded", work: exited(0) }, "Stopped", 0],
  [
    "it passes its deadline and exits with 0",
    { reason: "DeadlineExceeded", phase: "Failed", work: exited(0) },
    "Stopped",
    0,
  ],
])("the verdict when %s", ([, facts, result, exitCode]) => {
  const verdict = verdictOn(podWith(facts));
  expect([verdict?.result, verdict?.exitCode]).toEqual([result, exitCode]);
});

test("a dead pod always has a verdict, and it is a success only for an undisturbed exit with 0", () => {
  const state = fc.constantFrom<ContainerState | undefined>(
    undefined,
    running,
    exited(0),
    exited(1),
    waiting("ErrImagePull"),
  );
  const facts = fc.record({
    phase: fc.constantFrom("Pending", "Running", "Succeeded", "Failed"),
    restartPolicy: fc.constantFrom("Never", "OnFailure"),
    work: state,
    sidecar: state,
    deleted: fc.boolean(),
    bound: fc.boolean(),
    evicted: fc.boolean(),
  });
  const property = fc.property(facts, (given) => {
    const pod = podWith(given);
    const verdict = verdictOn(pod);
    if (isDead(pod)) expect([verdict !== undefined, isWorking(pod)]).toEqual([true, false]);
    if (verdict?.result !== "Succeeded") return;
    expect([given.work?.terminated?.exitCode, given.deleted, given.evicted && isDead(pod)]).toEqual([0, false, false]);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test.for<[string, Facts, boolean, number]>([
  ["a running container", { work: running }, true, 0],
  ["a running init container", { init: running, work: waiting("PodInitializing") }, true, 0],
  ["the pause after a long init container", { init: exited(0, 900), work: waiting("PodInitializing") }, false, 900],
  ["work beside a crashing sidecar", { work: running, nativeSidecar: waiting("CrashLoopBackOff") }, true, 0],
  ["a sidecar that never lets the work start", { work: waiting("PodInitializing"), nativeSidecar: running }, false, 0],
  ["the pause before the final phase", { init: exited(0, 5), work: exited(1, 900) }, false, 905],
  [
    "a sidecar beside an image that cannot be pulled",
    { work: waiting("ImagePullBackOff"), sidecar: running },
    false,
    0,
  ],
  [
    "a container that could not be started",
    { work: { terminated: { ...exited(128).terminated, startedAt: "1970-01-01T00:00:00Z" } } },
    false,
    0,
  ],
])("what the timeout excuses for %s", ([, facts, working, seconds]) => {
  expect([isWorking(podWith(facts)), ranForMs(podWith(facts))]).toEqual([working, seconds * 1000]);
});
