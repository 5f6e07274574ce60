import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import { Apps } from "../../src/api/app.ts";
import { ConfigMaps, Secrets } from "../../src/kube/resources.ts";
import { storePackage } from "../../src/packages/storage.ts";
import { compileSource } from "../../src/sources/source.ts";
import { configMap, job, reading, workload } from "../cluster/engine/apps.ts";
import { claim, database, hook } from "../cluster/loss/shop.ts";
import { type Backup, backUp, restore } from "../support/backup.ts";
import type { Lane } from "./lane.ts";
import { IRREPLACEABLE } from "./oracles.ts";
import type { Scenario } from "./scenario.ts";
import { conditionOf } from "./state.ts";

// Scenarios in which a mistake would lose data or repeat one-time work.

const web = (read: string) => [
  configMap("web", { read }),
  workload("Deployment", "web", { container: reading("web", "read") }),
];
const key = {
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name: "key", annotations: { ...IRREPLACEABLE, "helm.sh/hook": "pre-install" } },
};
const theirs = (lane: Lane) =>
  lane.create(ConfigMaps, configMap("theirs", { read: "theirs" }, { annotations: IRREPLACEABLE }));
const backups = new WeakMap<Lane, Backup>();

export const DATA_SCENARIOS: Scenario[] = [
  {
    name: "prune",
    parts: "apps",
    async setUp(lane) {
      const leaving = [
        key,
        claim("data"),
        database("db", { whenDeleted: "Delete" }),
        configMap("theirs", {}),
        configMap("old", {}),
      ];
      await lane.deploy({ resources: [...web("1"), ...leaving] });
      await lane.kube.delete(ConfigMaps, lane.id("theirs"));
      await theirs(lane);
    },
    async act(lane) {
      await lane.deploy({ resources: web("1") });
      await lane.until(
        "the rest is gone",
        () => !lane.journal.find("ConfigMap", "old") && !lane.journal.find("Pod", "db-0"),
      );
    },
    keeps: ["web"],
    starts: [],
  },
  {
    name: "rollback",
    parts: "apps",
    setUp: (lane) => lane.deploy({ resources: web("1") }).then(() => theirs(lane)),
    async act(lane) {
      const resources = [...web("2"), claim("data"), configMap("theirs", { read: "ours" }), configMap("new", {})];
      const hooks = [hook("smoke", "Post", { SIM_EXIT_CODE: 1 })];
      await lane.deploy({ resources, hooks, request: { id: "adopt", adopt: true } });
      const data = (name: string) => lane.journal.find("ConfigMap", name)?.data?.read;
      await lane.until(
        "all is as before",
        () => data("web") === "1" && data("theirs") === "theirs" && !lane.journal.find("ConfigMap", "new"),
      );
    },
    keeps: [],
    starts: ["web", "web"],
    tasks: ["shop-2/smoke"],
  },
  {
    name: "pipe",
    parts: "apps",
    // With two rollouts on record, their list has a second page for a fault to strike.
    async setUp(lane) {
      for (const secret of ["none", "still none"]) await lane.deploy({ resources: [configMap("use", { secret })] });
    },
    async act(lane) {
      const owner = { namespace: lane.namespace, app: "shop" };
      const source = await compileSource(fileURLToPath(new URL("fixtures/piped", import.meta.url)), {
        ...owner,
        chart: {},
      });
      await storePackage(lane.kube, { ...owner, name: "shop-piped" }, source.package);
      await lane.deploy({ package: { name: "shop-piped" } });
      const { data } = (await lane.kube.get(ConfigMaps, lane.id("use")))!;
      expect((await lane.kube.get(Secrets, lane.id(data!.secret!)))?.data).toEqual({ key: btoa("made once") });
    },
    keeps: [],
    starts: [],
    tasks: ["shop-3/keys"],
  },
  {
    name: "restore",
    parts: "apps",
    async setUp(lane) {
      const init = job("init", { annotations: { "helm.sh/hook": "pre-install" } });
      for (const read of ["1", "2"]) {
        await lane.deploy({ resources: [...web(read), job("seed"), init], hooks: [hook("migrate", "Pre")] });
      }
      await lane.until("it rests", () => lane.isQuiet);
      backups.set(lane, await backUp(lane.kube, lane.namespace));
      await lane.kube.delete(Apps, lane.id("shop"));
      await lane.until("all is gone", () =>
        ["App", "AppRollout", "Pod", "Footprint"].every((kind) => lane.journal.all(kind).length === 0),
      );
    },
    async act(lane) {
      await restore(lane.kube, backups.get(lane)!, lane.namespace);
      await lane.until(
        "the App is ready",
        () => conditionOf(lane.journal.find("App", "shop"), "Ready").status === "True",
      );
      expect(lane.journal.find("App", "shop").status.succeededRevision).toBe(2);
      await lane.kube.patch(Apps, lane.id("shop"), { spec: { rollout: { historyLimit: 1 } } });
      await lane.until("its first revision is pruned", () => !lane.journal.find("AppRollout", "shop-1"));
    },
    keeps: [],
    starts: ["web"],
  },
];
