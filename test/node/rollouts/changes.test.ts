import { expect } from "vitest";
import { BUSYBOX, test } from "../../support/fixtures.ts";
import { Shop } from "./shop.ts";

test.concurrent("ten changes during a migration let it finish, and lead to one more rollout, of the tenth", async ({
  fileSandbox,
}) => {
  const shop = await Shop.served(fileSandbox, "burst");
  const spec = { hooks: [shop.hook()] };
  const first = shop.spawn("apply", shop.source({ version: 0, spec }));
  await shop.said("start 0");

  const applies = [];
  for (let version = 1; version <= 10; version++) {
    applies.push(shop.spawn("apply", shop.source({ version, spec })));
    await fileSandbox.until("it is stored", async () => (await shop.app())?.metadata.generation === version + 1);
  }
  expect(await shop.story()).toEqual(["start 0"]);
  await shop.finishTasks();

  const results = await Promise.all([first, ...applies].map(({ result }) => result));
  expect(results.map(({ code }) => code)).toEqual([3, ...Array(9).fill(3), 0]);
  await shop.said("serving 10");
  await shop.settled();
  expect(await shop.story()).toEqual(["start 0", "end 0", "start 10", "end 10", "serving 10"]);
  expect(await shop.outcomes()).toEqual(["Change Cancelled", "Change Succeeded"]);
});

test.concurrent("a newer change does not wait for a hook whose volume cannot be mounted", async ({ fileSandbox }) => {
  const shop = await Shop.served(fileSandbox, "unmountable");
  const hook = shop.hookObject("Pod", {}, { pod: { volumes: [{ name: "key", secret: { secretName: "misspelt" } }] } });
  Object.assign((hook.spec as any).containers[0], { volumeMounts: [{ name: "key", mountPath: "/key" }] });
  const stuck = shop.spawn("apply", shop.source({ objects: [hook] }));
  await stuck.printed('secret "misspelt" not found');

  await shop.apply({ replicas: 0 });
  expect(await stuck.result).toMatchObject({ code: 3 });
  await shop.settled();
});

test.concurrent("a newer change waits for a migration whose native sidecar is crashing", async ({ fileSandbox }) => {
  const shop = await Shop.served(fileSandbox, "sidecar");
  const initContainers = [
    { name: "proxy", image: BUSYBOX, restartPolicy: "Always", command: ["sh", "-c", "sleep 3; exit 1"] },
  ];
  shop.spawn("apply", shop.source({ replicas: 0, objects: [shop.hookObject("Pod", {}, { pod: { initContainers } })] }));
  await shop.said("start 1");
  await fileSandbox.until("the sidecar waits out its second crash", async () => {
    const [proxy] = (await shop.taskPods())[0]!.status!.initContainerStatuses!;
    return proxy!.restartCount > 0 && !proxy!.state!.running;
  });

  const next = shop.spawn("apply", shop.source({ version: 2, replicas: 0 }));
  await fileSandbox.until("the change is seen", async () => (await shop.app())?.status?.observedGeneration === 2);
  await shop.finishTasks();
  expect(await next.result).toMatchObject({ code: 0 });
  expect(await shop.story()).toEqual(["start 1", "end 1"]);
});

test.concurrent("the time for which an init container ran does not count towards the timeout", async ({
  fileSandbox,
}) => {
  const shop = await Shop.served(fileSandbox, "patient");
  const initContainers = [{ name: "prepare", image: BUSYBOX, command: ["sleep", "16"] }];
  const objects = [shop.hookObject("Pod", { work: "true" }, { pod: { initContainers } })];
  await shop.apply({ replicas: 0, objects, spec: { rollout: { timeoutSeconds: 15 } } });
  expect(await shop.story()).toEqual(["start 1", "end 1"]);
});

test.concurrent("a first install runs its migration against the database that it needs", async ({ fileSandbox }) => {
  const shop = await Shop.served(fileSandbox, "first");
  const labels = { database: "first" };
  const container = {
    name: "db",
    image: BUSYBOX,
    command: shop.shell("sleep 2; echo up >/tmp/index.html; VERSION=db mark serving; exec httpd -f -p 5432 -h /tmp"),
    readinessProbe: { tcpSocket: { port: 5432 }, periodSeconds: 1 },
  };
  const template = { metadata: { labels }, spec: { terminationGracePeriodSeconds: 1, containers: [container] } };
  const database = {
    apiVersion: "apps/v1",
    kind: "StatefulSet",
    metadata: { name: "db" },
    spec: { selector: { matchLabels: labels }, template },
  };
  const hooks = [shop.hook({ work: "true" }, { needs: ["StatefulSet/db"] })];
  await shop.apply({ spec: { hooks }, objects: [database] });

  await shop.said("serving 1");
  expect(await shop.story()).toEqual(["serving db", "start 1", "end 1", "serving 1"]);
  await shop.settled();
});

test.concurrent("config that a cancelled rollout wrote is still owed, and the next rollout restarts its readers", async ({
  fileSandbox,
}) => {
  const shop = await Shop.served(fileSandbox, "owed");
  const spec = { hooks: [shop.hook({ work: '[ "$VERSION" = 1 ] || gate' })], rollout: { onFailure: "Stay" } };
  await shop.apply({ spec });
  const before = await shop.servers();

  await shop.apply({ version: 2, spec }, "--no-wait");
  await shop.said("start 2");
  await shop.run("cancel");
  await shop.settled();
  expect([await shop.liveVersion(), await shop.servers()]).toEqual(["2", before]);

  // This change does not touch the ConfigMap, which is live already.
  await shop.finishTasks();
  await shop.apply({
    version: 2,
    spec,
    objects: [{ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "other" } }],
  });
  await shop.said("serving 2");
  await shop.settled();
  expect((await shop.story()).slice(3)).toEqual(["start 2", "term 2", "end 2", "start 2", "end 2", "serving 2"]);
  expect(await shop.servers()).not.toHaveProperty(Object.keys(before));
});

test.concurrent.for(["Deployment", "StatefulSet"] as const)(
  "a %s keeps its pods through the rollback of a failed hook, and of pods that never get Ready",
  async (kind, { fileSandbox }) => {
    const shop = await Shop.served(fileSandbox, kind.toLowerCase());
    const from = { workload: `${kind}/${shop.name}` };
    const hooks = [shop.hook({ work: '[ "$VERSION" = 1 ]' }, { from })];
    const base = { kind, replicas: 2 };
    await shop.apply(base);
    const before = await shop.servers();

    const failed = await shop.spawn("apply", shop.source({ ...base, version: 2, spec: { hooks } })).result;
    expect(failed).toMatchObject({ code: 1, output: expect.stringContaining("rolled back to revision 1") });
    await shop.settled();
    expect([await shop.liveVersion(), await shop.servers()]).toEqual(["1", before]);
    expect(await shop.story()).toEqual(["serving 1", "serving 1", "start 2", "end 2"]);

    // The rollback inherits the App's timeout, so it is the cancel that ends this one.
    await shop.apply({ ...base, version: 3, env: { BROKEN: "yes" } }, "--no-wait");
    await shop.said("serving 3");
    await shop.run("cancel");
    await shop.settled();
    expect((await shop.outcomes()).slice(1)).toEqual([
      "Change Failed",
      "Rollback Succeeded",
      "Change Cancelled",
      "Rollback Succeeded",
    ]);
    const after = await shop.servers();
    const kept = Object.keys(after).flatMap((uid) => before[uid] ?? []);
    expect(Object.keys(after)).toHaveLength(2);
    // A StatefulSet had to give up its last pod to try the new one.
    expect(kept).toEqual(kind === "Deployment" ? Object.values(after) : [`${shop.name}-0`]);
    await fileSandbox.until("every pod serves version 1", async () => {
      const marks = await shop.marks();
      return Object.values(after).every((name) => marks.findLast(({ pod }) => pod === name)?.version === "1");
    });
  },
);
