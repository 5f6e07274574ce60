import { expect } from "vitest";
import { Pods } from "../../../src/kube/resources.ts";
import { BUSYBOX, test } from "../../support/fixtures.ts";
import { phaseIn } from "./history.ts";
import { Shop, type Source } from "./shop.ts";

const slow = { stopSeconds: 5 };
const env = [{ name: "VERSION", value: "1" }];

const cancellable: Record<string, (shop: Shop) => Source> = {
  hook: (shop) => ({ spec: { hooks: [shop.hook(slow)] } }),
  deployer: (shop) => ({ spec: { deployer: { image: BUSYBOX, command: shop.task(slow), env } } }),
  job: (shop) => ({ objects: [shop.hookObject("Job", slow)] }),
};

/** The one rollout was Stopping before its pod was touched, and Cancelled only after the pod had ended and gone. */
async function expectStoppedInOrder(shop: Shop) {
  const steps = await shop.sandbox.until("the watches have seen it all", () => {
    const seen = shop.changes().map((change) => {
      if (change.object.kind !== "Pod") return phaseIn(change);
      if (change.gone) return "pod gone";
      if (["Succeeded", "Failed"].includes(phaseIn(change))) return "pod ended";
      return change.object.metadata.deletionTimestamp ? "pod deleted" : "Running";
    });
    return seen.includes("Cancelled") && seen.includes("pod gone") && [...new Set(seen)];
  });
  expect(steps).toEqual(["Pending", "Running", "Stopping", "pod deleted", "pod ended", "pod gone", "Cancelled"]);
}

test.concurrent.for(Object.keys(cancellable))(
  "cancel returns only when a %s that takes 5 s to stop has ended and its pod is gone, and its last line is kept",
  async (kind, { fileSandbox }) => {
    const shop = await Shop.served(fileSandbox, `slow-${kind}`);
    const apply = shop.spawn("apply", shop.source(cancellable[kind]!(shop)));
    await shop.said("start 1");
    await apply.printed("first line");
    const [pod] = await shop.taskPods();

    expect(await shop.run("cancel")).toContain(`waiting for pod ${pod!.metadata.name} to stop`);
    expect(await Promise.all([shop.story(), shop.taskPods()])).toEqual([["start 1", "term 1", "end 1"], []]);
    await expectStoppedInOrder(shop);
    expect(await shop.run("logs")).toMatch(/first line\n.*last line\n$/);
    expect(await apply.result).toMatchObject({ code: 1, output: expect.stringContaining("last line") });
    await shop.settled();
    expect((await shop.rollouts())[0]!.status!.tasks).toMatchObject([
      { phase: "Cancelled", attempts: [{ result: "Stopped", exitCode: 0 }] },
    ]);
  },
);

test.concurrent("a hook that ignores SIGTERM is killed before cancel returns", async ({ fileSandbox }) => {
  const shop = await Shop.served(fileSandbox, "deaf");
  const hook = shop.hookObject("Pod", { stopSeconds: "never" }, { pod: { terminationGracePeriodSeconds: 5 } });
  await shop.apply({ objects: [hook] }, "--no-wait");
  await shop.said("start 1");

  await shop.run("cancel");
  const marks = await shop.marks();
  expect(marks.at(-1)).toMatchObject({ word: "alive" });
  await expectStoppedInOrder(shop);
  expect((await shop.rollouts())[0]!.status!.tasks![0]!.attempts).toMatchObject([{ result: "Stopped", exitCode: 137 }]);
  expect(await shop.run("logs")).toContain("first line");

  await shop.finishTasks();
  await shop.run("retry");
  await shop.settled();
  expect((await shop.marks()).filter(({ pod }) => pod === marks[0]!.pod)).toEqual(marks);
});

test.concurrent("a force-deleted hook holds its rollout until the process has ended", async ({ fileSandbox }) => {
  const shop = await Shop.served(fileSandbox, "forced");
  const apply = shop.spawn("apply", shop.source({ spec: { hooks: [shop.hook({ stopSeconds: 5 })] } }));
  await shop.said("start 1");
  await apply.printed("first line");
  const [pod] = await shop.taskPods();

  // Left alone, the rollout would fail by itself within seconds, so the cancel goes first.
  const cancel = shop.spawn("cancel");
  await shop.said("term 1");
  await fileSandbox.kube.delete(Pods, pod!.metadata, { gracePeriodSeconds: 0 });
  expect(await shop.taskPods()).toMatchObject([{ status: { phase: "Running" } }]);
  expect(await cancel.result).toMatchObject({ code: 0 });
  const marks = await shop.marks();
  await expectStoppedInOrder(shop);
  expect(await shop.run("logs")).toContain("last line");

  await shop.finishTasks();
  await shop.run("retry");
  await shop.settled();
  expect((await shop.marks()).filter((mark) => mark.pod === pod!.metadata.name)).toEqual(marks);
});

test.concurrent("a Job's replacement for a force-deleted pod starts only after that process has ended", async ({
  fileSandbox,
}) => {
  const shop = await Shop.served(fileSandbox, "replaced");
  await shop.apply({ objects: [shop.hookObject("Job", { stopSeconds: 1 })] }, "--no-wait");
  await shop.said("start 1");
  const [pod] = await shop.taskPods();
  await fileSandbox.kube.delete(Pods, pod!.metadata, { gracePeriodSeconds: 0 });
  await shop.said("term 1");
  await shop.finishTasks();

  await shop.settled();
  expect(await shop.outcomes()).toEqual(["Change Succeeded"]);
  expect((await shop.rollouts())[0]!.status!.tasks![0]!.attempts).toMatchObject([
    { result: "Stopped" },
    { result: "Succeeded" },
  ]);
});

test.concurrent.for(["deleted", "past-its-deadline"])(
  "a hook that traps SIGTERM and exits 0 when it is %s is not counted as done",
  async (how, { fileSandbox }) => {
    const shop = await Shop.served(fileSandbox, how);
    const pod = how === "deleted" ? {} : { activeDeadlineSeconds: 600 };
    const apply = shop.spawn("apply", shop.source({ objects: [shop.hookObject("Pod", {}, { pod })] }));
    await shop.said("start 1");
    const [{ metadata }] = (await shop.taskPods()) as [any];
    if (how === "deleted") await fileSandbox.kube.delete(Pods, metadata);
    else await fileSandbox.kube.patch(Pods, metadata, { spec: { activeDeadlineSeconds: 1 } });

    expect(await apply.result).toMatchObject({
      code: 1,
      output: expect.stringContaining("before it had done its work"),
    });
    const { attempts } = (await shop.rollouts())[0]!.status!.tasks![0]!;
    expect(attempts).toMatchObject([{ result: "Stopped" }]);
    // Past a deadline, the kubelet may report the pod's final phase before its container's exit code.
    expect(how === "deleted" ? [0] : [0, undefined]).toContain(attempts[0]!.exitCode);
    expect(await shop.story()).toEqual(["start 1", "term 1", "end 1"]);
    await shop.settled();
  },
);

test.concurrent.for(["Pod", "Job"] as const)(
  "a sidecar that never exits does not hang a %s hook, and is dead before the workload starts",
  async (kind, { fileSandbox }) => {
    const shop = await Shop.served(fileSandbox, `sidecar-${kind.toLowerCase()}`);
    const command = shop.shell(`trap 'sleep 1; mark sidecar; exit 1' TERM; sleep 9999 & wait`);
    const sidecars = [{ name: "proxy", image: BUSYBOX, command }];
    await shop.apply({ objects: [shop.hookObject(kind, { work: "sleep 1" }, { sidecars })] });

    await shop.said("serving 1");
    expect(await shop.story()).toEqual(["start 1", "end 1", "sidecar", "serving 1"]);
    await shop.settled();
    expect(await shop.taskPods()).toEqual([]);
    expect(await shop.run("logs")).toContain("first line");
  },
);

test.concurrent("the last 256 KiB of a failed hook's log outlive its pod, for those who may read Secrets", async ({
  fileSandbox,
}) => {
  const shop = await Shop.served(fileSandbox, "talkative");
  const padding = "-".repeat(95);
  const hooks = [shop.hook({ work: `seq 1000 4999 | sed "s/^/${padding}/"; sleep 1; exit 7` })];
  const { code, output } = await shop.spawn("apply", shop.source({ spec: { hooks } })).result;
  expect(code).toBe(1);
  expect(output.slice(-1000)).toMatch(/-4999\n[^]*exit code 7/);
  expect(await shop.taskPods()).toEqual([]);

  const written = Array.from({ length: 4000 }, (_, at) => `${padding}${1000 + at}\n`).join("");
  const { stdout } = await shop.spawn("logs", "--task", "migrate").result;
  expect(stdout.length).toBe(256 * 1024);
  expect(written.endsWith(stdout)).toBe(true);

  const { kubeconfig } = await fileSandbox.user("view");
  expect(await fileSandbox.cli(["logs", shop.name], { kubeconfig })).toMatchObject({ code: 1, stdout: "" });
});
