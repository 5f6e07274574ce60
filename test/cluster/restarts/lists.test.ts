import { expect } from "vitest";
import { test } from "../../support/fixtures.ts";
import { expectAllReplaced, tracking, Watched, writeConfig } from "../../support/restarts/live.ts";
import { fromSecret, workload } from "../../support/restarts/specs.ts";

test("pods are counted from the server's cache, but a change is recorded only after an uncached list", async ({
  sandbox,
}) => {
  const proxy = await sandbox.faultProxy();
  const operator = await sandbox.startOperator({ args: ["--only=watcher"], via: proxy });
  await writeConfig(sandbox, { "secret/shared": { K: "1" } });
  const container = { env: [fromSecret("X", "shared", "K")] };
  await sandbox.apply(workload("web", { annotations: tracking(), container }));
  const web = new Watched(sandbox, "web");
  const first = await web.settled();
  await operator.stop();

  await writeConfig(sandbox, { "secret/shared": { K: "2" } });
  const before = proxy.requests.length;
  await operator.start();
  expectAllReplaced(first, await web.settled());
  const steps = proxy.requests.slice(before).flatMap(({ verb, resource, query }) => {
    if (resource === "footprints" && verb === "update") return "record";
    if (resource !== "pods" || verb !== "list" || !query.has("labelSelector")) return [];
    return query.has("resourceVersion") ? "cached list" : "uncached list";
  });
  expect(steps.slice(0, 3)).toEqual(["cached list", "uncached list", "record"]);
});
