import { expect, test } from "vitest";
import { hasHealth, healthOf } from "./health.ts";

const object = (apiVersion, kind) => (spec, status) => ({
  apiVersion,
  kind,
  metadata: { name: "x", generation: 2 },
  spec,
  status: { observedGeneration: 2, ...status },
});
const deployment = object("apps/v1", "Deployment");
const set = object("apps/v1", "StatefulSet");
const daemons = object("apps/v1", "DaemonSet");
const custom = object("example.test/v1", "Widget");
const three = { replicas: 3 };
const rolled = { replicas: 3, updatedReplicas: 3, availableReplicas: 3, readyReplicas: 3 };
const stalledAt = Date.parse("2030-01-01T00:00:00Z");
const stalled = {
  conditions: [
    {
      type: "Progressing",
      status: "False",
      reason: "ProgressDeadlineExceeded",
      lastUpdateTime: new Date(stalledAt).toISOString(),
    },
  ],
};

test.each([
  ["a rolled-out Deployment", deployment(three, rolled), "healthy"],
  ["a change that the controller has not seen", deployment(three, { ...rolled, observedGeneration: 1 }), "waiting"],
  ["an old pod that is left", deployment(three, { ...rolled, replicas: 4 }), "waiting"],
  ["a new pod that is not available", deployment(three, { ...rolled, availableReplicas: 2 }), "waiting"],
  ["a Deployment past its deadline", deployment(three, { ...rolled, updatedReplicas: 1, ...stalled }), "failed"],
  ["a deadline passed by the change before", deployment(three, { ...stalled, observedGeneration: 1 }), "waiting"],
  ["a paused Deployment", deployment({ ...three, paused: true }, { replicas: 3 }), "healthy"],
  ["zero replicas", deployment({ replicas: 0 }, {}), "healthy"],
  ["a StatefulSet within its minReadySeconds", set(three, { ...rolled, availableReplicas: 2 }), "waiting"],
  ["a StatefulSet half updated", set(three, { ...rolled, updatedReplicas: 2 }), "waiting"],
  [
    "a StatefulSet still scaling down",
    set(three, { ...rolled, replicas: 4, updatedReplicas: 4, availableReplicas: 4 }),
    "waiting",
  ],
  [
    "a partition that is reached",
    set({ ...three, updateStrategy: { rollingUpdate: { partition: 2 } } }, { ...rolled, updatedReplicas: 1 }),
    "healthy",
  ],
  [
    "OnDelete with old pods",
    set({ ...three, updateStrategy: { type: "OnDelete" } }, { ...rolled, updatedReplicas: 0 }),
    "healthy",
  ],
  [
    "a DaemonSet half updated",
    daemons({}, { desiredNumberScheduled: 2, updatedNumberScheduled: 1, numberAvailable: 2 }),
    "waiting",
  ],
  ["a DaemonSet that matches no node", daemons({}, { desiredNumberScheduled: 0 }), "healthy"],
  ["a custom object that is not Ready", custom({}, { conditions: [{ type: "Ready", status: "False" }] }), "waiting"],
  [
    "a custom object Ready for an older generation",
    custom({}, { observedGeneration: 1, conditions: [{ type: "Ready", status: "True" }] }),
    "waiting",
  ],
  ["a custom object with conditions of its own shape", custom({}, { conditions: { ready: true } }), "healthy"],
])("%s", (_name, live, state) => {
  expect(healthOf(live).state).toBe(state);
});

test.each([
  ["during the wait", 60, "failed"],
  ["just before a rollback began", -1, "waiting"],
  ["just before, by a clock that is ahead", 20, "waiting"],
])("a progress deadline that passed %s", (_name, secondsWaited, state) => {
  const live = deployment({ ...three, progressDeadlineSeconds: 60 }, stalled);
  expect(healthOf(live, stalledAt - secondsWaited * 1000).state).toBe(state);
});

test("each stage of a rolling update counts as progress, and a pod that flaps does not", () => {
  const progress = ([replicas, updatedReplicas, availableReplicas]) =>
    healthOf(set(three, { replicas, updatedReplicas, availableReplicas })).progress;
  const rolling = [
    [3, 0, 3],
    [3, 1, 2],
    [3, 1, 3],
    [3, 2, 2],
    [3, 2, 3],
    [3, 3, 2],
    [3, 3, 3],
  ].map(progress);
  expect(rolling).toEqual([...new Set(rolling)].sort((a, b) => a - b));
  expect(progress([3, 1, 2])).toBeLessThan(progress([3, 1, 3]));
});

test.each([
  ["v1", "PersistentVolumeClaim", false],
  ["policy/v1", "PodDisruptionBudget", false],
  ["networking.k8s.io/v1", "Ingress", false],
  ["cluster.x-k8s.io/v1", "Cluster", true],
  ["cert-manager.io/v1", "Certificate", true],
])("whether a rollout waits for %s %s", (apiVersion, kind, expected) => {
  expect(hasHealth({ apiVersion, kind })).toBe(expected);
});
