import { expect } from "vitest";
import { RoleBindings } from "../../../src/kube/resources.ts";
import { SECRET_MARKER, test } from "../../support/fixtures.ts";
import { configMap, job, workload } from "../engine/apps.ts";
import { autoscaler, claim, DriftingApp, secret, service } from "./support.ts";

test.concurrent("deletions and edits are named in the condition, list, status and a metric, until update repairs them", async ({
  sandbox,
}) => {
  const { app, metrics } = await DriftingApp.served(sandbox);
  const { namespace } = sandbox;
  await app.install([
    claim("data"),
    secret("login", { password: SECRET_MARKER }),
    service("web"),
    workload("Deployment", "web"),
  ]);
  expect((await app.shows("InSync")).condition.status).toBe("False");

  await Promise.all([
    app.remove("pvc/data"),
    app.edit("secret/login", { stringData: { password: `${SECRET_MARKER}-new` } }, "rotator"),
    app.edit("service/web", [{ op: "replace", path: "/spec/ports/0/port", value: 83 }]),
    sandbox.kubectl(["set", "image", "deployment/web", "main=example.test/main:2"]),
  ]);
  const { objects, condition } = await app.shows("Deleted", 4);
  const image = "spec.template.spec.containers[name=main].image";
  const edited = { namespace, change: "Edited" };
  expect(objects).toEqual([
    { namespace, kind: "PersistentVolumeClaim", name: "data", change: "Deleted" },
    { ...edited, kind: "Deployment", name: "web", fields: [image], managers: ["kubectl-set"] },
    { ...edited, kind: "Secret", name: "login", fields: ["data.password"], managers: ["rotator"] },
    {
      ...edited,
      kind: "Service",
      name: "web",
      fields: ["spec.ports[port=80,protocol=TCP]"],
      managers: ["kubectl-edit"],
    },
  ]);
  const [list, status, data] = await Promise.all([app.run("list"), app.run("status"), app.run("status", "-o", "json")]);
  expect(condition.status).toBe("True");
  expect(list).toMatch(
    /shop +Drifted +1 .* persistentvolumeclaim\/data was deleted; deployment\/web was edited by kubectl-set/,
  );
  expect(status).toContain("\n  secret/login was edited by rotator (data.password)\n");
  expect(JSON.parse(data)).toMatchObject({ ready: true, state: "Drifted", drift: { count: 4, objects } });
  expect(await metrics()).toContain(
    `podwright_drifted_objects{namespace="${namespace}",app="shop",kind="Secret",name="login",change="Edited",manager="rotator"} 1`,
  );
  expect(await app.object("pvc/data")).toBeUndefined();

  expect(await app.run("update")).toContain(
    "persistentvolumeclaim/data was deleted, and is made again without what it held",
  );
  expect(await app.run("list")).toMatch(/shop +Ready +2/);
  expect(await metrics()).toEqual([]);
});

test.concurrent("what the source does not decide is no drift, and an edit that is taken back stops being any", async ({
  sandbox,
}) => {
  const { app } = await DriftingApp.served(sandbox);
  const workloads = ["ours", "theirs", "fixed"].map((name) => workload("Deployment", name));
  await app.install([...workloads, autoscaler("ours"), configMap("web", { level: "1" }), job("seed")]);
  await sandbox.apply(autoscaler("theirs"));
  await Promise.all([
    sandbox.kubectl(["scale", "deployment/ours", "deployment/theirs", "--replicas=2"]),
    sandbox.kubectl(["rollout", "restart", "deployment/fixed"]),
    app.edit("configmap/web", { data: { added: "1" }, metadata: { labels: { team: "a" } } }),
    app.remove("job/seed"),
  ]);
  await sandbox.kubectl(["scale", "deployment/fixed", "--replicas=2"]);
  expect((await app.shows("Edited", 1)).objects).toMatchObject([{ name: "fixed", fields: ["spec.replicas"] }]);
  await sandbox.kubectl(["scale", "deployment/fixed", "--replicas=1"]);
  await app.shows("InSync");

  // The field is no longer ours, so nothing in our own set tells of this edit.
  await sandbox.kubectl(["scale", "deployment/fixed", "--replicas=3"]);
  await app.shows("Edited", 1);
  await app.edit("app/shop", { spec: { drift: "Ignore" } });
  await sandbox.until("the condition goes", async () => (await app.read())!.status!.conditions!.length === 3);
  expect([(await app.read())!.status!.drift, (await app.rollouts()).length]).toEqual([undefined, 1]);
});

test.concurrent("Apps at rest share their watches, and a restart of the operator writes nothing, drifted or not", async ({
  sandbox,
}) => {
  const via = await sandbox.faultProxy();
  const { operator, metrics } = await DriftingApp.served(sandbox, { via, args: ["--only=apps"] });
  const apps = ["a", "b", "c", "d"].map((name) => new DriftingApp(sandbox, name));
  const sourceOf = (name: string) => [configMap(name, { level: "1" }), service(name), workload("Deployment", name)];
  await Promise.all(apps.map((app) => app.deploy({ resources: sourceOf(app.id.name) })));
  // As an autoscaler writes.
  await apps[1]!.edit("deployment/b", { spec: { replicas: 2 } }, "kube-controller-manager");
  await apps[0]!.remove("service/a");
  await apps[0]!.shows("Deleted", 1);
  await sandbox.until("its Event is written", () => via.writes.some(({ body }) => body?.reason === "Drifted"));

  await operator.kill();
  const [requests, writes] = [via.requests.length, via.writes.length];
  await operator.start();
  const reads = () =>
    via.requests.slice(requests).filter(({ resource }) => ["services", "configmaps", "deployments"].includes(resource));
  await sandbox.until("the drifted App is examined", () =>
    reads().some(({ query, status }) => query.has("dryRun") && status),
  );
  // Once this edit shows, that examination has ended.
  await apps[0]!.edit("configmap/a", { data: { level: "2" } });
  await apps[0]!.shows("Deleted", 2);
  // The proxy notes a write when its reply comes, which can be after the test has read what it wrote.
  await sandbox.until("the proxy has seen it", () => via.writes.some(({ body }) => body?.status?.drift?.count === 2));
  expect(via.writes.slice(writes).filter(({ resource }) => resource !== "events")).toHaveLength(1);
  expect(await metrics()).toHaveLength(2);

  const account = `system:serviceaccount:${sandbox.namespace}:podwright-deployer`;
  expect(
    reads()
      .filter(({ name }) => !name)
      .map(({ verb, resource, as }) => `${verb} ${resource} ${as ?? "operator"}`)
      .sort(),
  ).toEqual([
    "list configmaps operator",
    "list deployments operator",
    `list services ${account}`,
    "watch configmaps operator",
    "watch deployments operator",
    `watch services ${account}`,
  ]);
  expect(new Set(reads().flatMap(({ name, as }) => (name ? `${name} ${as}` : [])))).toEqual(new Set([`a ${account}`]));
});

test.concurrent("an account that has lost its rights is told nothing of its objects, and the condition says so", async ({
  sandbox,
}) => {
  const { app } = await DriftingApp.served(sandbox);
  const metadata = { namespace: sandbox.namespace, name: "podwright-deployer" };
  await app.deploy({ resources: [configMap("web", { level: "1" })] });
  await sandbox.kube.delete(RoleBindings, metadata);
  await app.edit("configmap/web", { data: { level: "2" } });
  const { condition } = await app.shows("CheckFailed");
  expect(condition).toMatchObject({
    status: "Unknown",
    message: expect.stringContaining('cannot get resource "configmaps"'),
  });
});

test.concurrent("drift is measured against what is live, not against a change that waits or has failed", async ({
  sandbox,
}) => {
  const { app } = await DriftingApp.served(sandbox);
  const source = (level: string, ...more: object[]) => [
    configMap("web", { level }),
    configMap("other", { key: "1" }),
    ...more,
  ];
  await app.deploy({ resources: source("1") });
  await app.deploy({ resources: source("2"), paused: true });
  await app.edit("configmap/web", { data: { level: "2" } });
  expect((await app.shows("Edited", 1)).objects).toMatchObject([{ name: "web" }]);

  const failing = job("fail", { env: { SIM_EXIT_CODE: 1 } });
  await app.deploy({ resources: source("3", failing), rollout: { onFailure: "Stay" }, drift: "Repair" });
  await app.remove("configmap/other");
  expect((await app.shows("RepairHeld", 1)).objects).toMatchObject([
    { name: "other", heldBecause: "the App's last rollout did not succeed" },
  ]);
  expect(await app.run("list")).toMatch(/shop +Failed,Drifted/);
});
