import { gzipSync } from "node:zlib";
import { expect } from "vitest";
import { Secrets } from "../../../src/kube/resources.ts";
import { blobSecrets } from "../../../src/packages/blob.ts";
import { packageOf } from "../../../src/packages/of-objects.ts";
import { packageMetadata, storePackage } from "../../../src/packages/storage.ts";
import type { Exchange } from "../../support/fault-proxy/fault-proxy.ts";
import { type Sandbox, test } from "../../support/fixtures.ts";
import { configMap, workload } from "../engine/apps.ts";
import { Tenant } from "./tenant.ts";

async function open(sandbox: Sandbox) {
  const namespaces = [sandbox.namespace, await sandbox.addNamespace()];
  const proxy = await sandbox.faultProxy();
  const [noisy, quiet] = await Promise.all([
    Tenant.open(sandbox, namespaces[0]!),
    Tenant.open(sandbox, namespaces[1]!),
    sandbox.startOperator({ via: proxy, namespaces, args: ["--only=apps"] }),
  ]);
  const quietDeploys = async () =>
    expect(await quiet.deploy("shop", { resources: [workload("Deployment", "web")] })).toMatchObject({
      phase: "Succeeded",
    });
  return { noisy, proxy, quietDeploys };
}

test.concurrent("a namespace full of Apps that never get an answer holds up no other", async ({ sandbox }) => {
  const { noisy, proxy, quietDeploys } = await open(sandbox);
  // As under a webhook that hangs. It also stands for a huge App, whose turn lasts long.
  const hanging: Exchange[] = [];
  proxy.intercept({ namespace: noisy.namespace, resource: "configmaps" }, (exchange) => void hanging.push(exchange));
  const names = Array.from({ length: 40 }, (_, at) => `app-${at}`);
  await Promise.all(names.map((name) => noisy.write(name, { resources: [configMap(name, {})] })));
  await sandbox.until("they hang", () => hanging.length > 0);

  await quietDeploys();
  expect(
    hanging.filter(({ response }) => response.destroyed),
    "requests that the operator gave up on",
  ).toEqual([]);
});

test.concurrent("broken and oversized records fail their own Apps, and nothing else", async ({ sandbox }) => {
  const { noisy, quietDeploys } = await open(sandbox);
  const addressOf = (name: string) => ({ namespace: noisy.namespace, app: name, name });
  const deploy = async (name: string) => (await noisy.deploy(name, { package: { name } })).message;
  const storeJson = (name: string, json: string) => {
    const [secret] = blobSecrets(packageMetadata(addressOf(name)), {});
    const data = { ...secret!.data, "json.gz": gzipSync(json, { level: 1 }).toString("base64") };
    return noisy.create(Secrets, { ...secret, data });
  };

  await storePackage(noisy.kube, addressOf("runaway"), {
    ...packageOf("kudo", []),
    templates: { "loop.yaml": "{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}" },
    tasks: [{ name: "loop", kind: "Apply", resources: ["loop.yaml"] }],
    plans: [
      {
        name: "deploy",
        serial: true,
        phases: [{ name: "all", serial: true, steps: [{ name: "all", tasks: ["loop"] }] }],
      },
    ],
  });
  // A small Secret that would unfold into ten million objects.
  await storeJson("swarm", `[${"{},".repeat(10_000_000)}{}]`);
  await storeJson("garbled", "{");
  await noisy.create(Secrets, { metadata: { name: "podwright.inventory.amnesic" }, stringData: { any: "thing" } });

  const [runaway, swarm, garbled, amnesic, huge, forged] = await Promise.all([
    deploy("runaway"),
    deploy("swarm"),
    deploy("garbled"),
    noisy.deploy("amnesic", { resources: [] }),
    noisy.deploy("huge", { resources: Array.from({ length: 5001 }, (_, at) => configMap(`map-${at}`, {})) }),
    noisy.runForged("forged", [{ name: "step", writes: [null], tasks: 7 }]),
    quietDeploys(),
  ]);
  expect(runaway).toContain("runaway loop");
  expect(swarm).toContain("too large");
  expect(garbled).toContain("damaged");
  expect(amnesic.message).toContain("is not an inventory");
  expect(huge.message).toContain("more than 5,000 objects");
  expect(forged).toMatch(/^Failed: .*secret\/podwright.plan/);
});
