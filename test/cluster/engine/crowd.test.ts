import { expect } from "vitest";
import { Apps } from "../../../src/api/app.ts";
import { Footprints } from "../../../src/api/footprint.ts";
import { AppRollouts } from "../../../src/api/rollout.ts";
import { deployerManifests } from "../../../src/changes/account-manifests.ts";
import { FEW_WORKLOADS } from "../../../src/kube/lister.ts";
import { ConfigMaps } from "../../../src/kube/resources.ts";
import { writeYaml } from "../../../src/yaml/write.ts";
import { test } from "../../support/fixtures.ts";
import { actAs } from "../apps/apps.ts";
import { configMap, reading, workload } from "./apps.ts";

const SIZE = 30;
const SCANNED = ["pods", "replicasets", "controllerrevisions", "events", "deployments", "statefulsets"];

test.concurrent("many Apps share their lists, and each still says what it waits for", async ({ sandbox }) => {
  const { kube, namespace, until } = sandbox;
  const via = await sandbox.faultProxy();
  await Promise.all([sandbox.startOperator({ via }), sandbox.apply(...deployerManifests({ namespace }, {}))]);
  const create = (name: string, config = name) => {
    const resources = [
      configMap(name, { key: "1" }),
      workload("Deployment", name, { container: reading(config, "key") }),
    ];
    return kube.create(Apps, { metadata: { namespace, name }, spec: { resources } });
  };
  const install = async (name: string) => {
    await create(name);
    await until(`${name} is installed, and its pod counted`, async () => {
      const footprint = await kube.get(Footprints, { namespace, name: `deployment-${name}` });
      return footprint?.status?.pods === 1 && (await kube.get(Apps, { namespace, name }))?.status?.succeededRevision;
    });
  };
  const scans = () =>
    via.requests.filter(
      ({ verb, resource, query }) =>
        verb === "list" &&
        [...SCANNED, "secrets", "approllouts"].includes(resource) &&
        !query.get("fieldSelector")?.startsWith("metadata.name="),
    );

  await Promise.all(Array.from({ length: FEW_WORKLOADS + 1 }, (_, at) => install(`early-${at}`)));
  const before = scans().length;
  for (let at = 0; at < 6; at++) await install(`late-${at}`);
  // A mirror lists a whole kind now and then, however many Apps come. No list may be for one App alone.
  expect(
    scans()
      .slice(before)
      .flatMap(({ query }) => query.get("labelSelector")?.match(/.*late.*/) ?? []),
  ).toEqual([]);

  await create("stuck", "absent");
  await until("it names the missing config", async () =>
    /pod stuck-.*absent/.test(JSON.stringify((await kube.get(Apps, { namespace, name: "stuck" }))?.status?.conditions)),
  );
  await sandbox.apply(configMap("absent", { key: "1" }));
  await until(
    "it goes on",
    async () => (await kube.get(Apps, { namespace, name: "stuck" }))?.status?.succeededRevision,
  );
});

test.concurrent("a malformed AppRollout made by hand does not hold up other Apps", async ({ sandbox }) => {
  const { kube, namespace, until } = sandbox;
  const malformed = [{ resources: "none" }, { resources: [null] }].map((app, at) => ({
    apiVersion: AppRollouts.apiVersion,
    kind: AppRollouts.kind,
    metadata: { name: `odd-${at + 1}`, labels: { "podwright.dev/app": "odd" } },
    spec: { revision: at + 1, baseRevision: 0, generation: 1, change: "c", cause: "Change", app },
  }));
  await sandbox.apply(...malformed, ...deployerManifests({ namespace }, {}));
  await sandbox.startOperator();
  await kube.create(Apps, { metadata: { namespace, name: "a" }, spec: { resources: [configMap("a", {})] } });
  await until(
    "it is installed",
    async () => (await kube.get(Apps, { namespace, name: "a" }))?.status?.succeededRevision,
  );
});

test.concurrent("many workloads share their lists, and only a key's readers restart", async ({ sandbox }) => {
  const { kube, namespace, until } = sandbox;
  const via = await sandbox.faultProxy();
  const [user] = await Promise.all([actAs(sandbox), sandbox.startOperator({ via })]);
  const names = Array.from({ length: SIZE }, (_, at) => `w${at}`);
  const [ofRare, ofCommon] = [names.slice(0, 2), names.slice(2)];
  const source = (common: string) => {
    const workloads = names.map((name, at) =>
      workload(at % 10 === 1 ? "StatefulSet" : "Deployment", name, {
        container: reading("config", ofRare.includes(name) ? "rare" : "common"),
      }),
    );
    return sandbox.file("all.yaml", writeYaml([configMap("config", { common, rare: "1" }), ...workloads]));
  };
  const uidsOf = (apps: string[]) => sandbox.podUids(`app in (${apps.join(",")})`);
  const lists = () =>
    [...via.requests, ...user.proxy.requests].filter(
      ({ verb, resource }) => verb === "list" && SCANNED.includes(resource),
    ).length;
  const areFresh = async () =>
    (await kube.list(Footprints, { namespace })).filter(({ status }) => status?.conditions?.[0]?.reason === "Fresh")
      .length === SIZE;

  await user.succeed("apply", "crowd", source("1"));
  const [rare, common, listsBefore] = [await uidsOf(ofRare), await uidsOf(ofCommon), lists()];
  await user.succeed("apply", "crowd", source("2"));
  await until("every workload is fresh", areFresh);
  // Unshared, each workload costs two lists in each of two plans, three in the rollout's steps, and more in the watcher.
  expect(lists() - listsBefore).toBeLessThan(4 * SIZE);
  const restarted = await uidsOf(ofCommon);
  expect(restarted.filter((uid) => !common.includes(uid))).toHaveLength(ofCommon.length);
  expect(await uidsOf(ofRare)).toEqual(rare);

  // A mirror that hears nothing must neither hide a change nor bring about a second restart.
  const fault = via.holdEvents("pods");
  await kube.patch(ConfigMaps, { namespace, name: "config" }, { data: { rare: "2" } });
  await until(
    "its readers restart",
    async () => (await uidsOf(ofRare)).filter((uid) => !rare.includes(uid)).length === 2,
  );
  await until("every workload is fresh again", areFresh);
  fault.release();
  const restarts = (await kube.list(Footprints, { namespace })).map(({ spec }) => spec.restarts.length);
  expect(restarts).toEqual(names.map(() => 1));
  expect(await uidsOf(ofCommon)).toEqual(restarted);
});
