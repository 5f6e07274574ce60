import { test as base, inject, type TestContext } from "vitest";
import { startSimulatedCluster, type TestCluster } from "./cluster.ts";
import { BUSYBOX_IMAGE } from "./real-node/images.ts";
import { Sandbox } from "./sandbox.ts";

declare module "vitest" {
  interface ProvidedContext {
    cluster: TestCluster;
  }
}

export { SECRET_MARKER } from "./secret-marker.ts";
export type { Sandbox };

/** An image with a shell, which a real node has without pulling. */
export const BUSYBOX = process.env.PODWRIGHT_TEST_IMAGE ?? BUSYBOX_IMAGE;

interface OwnCluster {
  cluster: Awaited<ReturnType<typeof startSimulatedCluster>>;
  sandbox: Sandbox;
  stopApiServer(this: void): Promise<void>;
  /** Resolves when it serves again, at the same address and with the same data. */
  resumeApiServer(this: void): Promise<void>;
}

interface Fixtures {
  /** A sandbox for this test alone. */
  sandbox: Sandbox;
  /** One sandbox for all the tests of a file that ask for it. */
  fileSandbox: Sandbox;
  /** A second cluster with simulated nodes, for this test alone. It takes seconds to start. */
  ownCluster: OwnCluster;
  /** What `fileSandbox` hands out. Tests ask for that, which also explains their failures. */
  sharedSandbox: Sandbox;
}

async function explainFailure({ result, name }: TestContext["task"], sandbox: Sandbox): Promise<void> {
  if (result?.state === "fail") process.stderr.write(`\n===== ${name}\n${await sandbox.describe()}\n=====\n`);
}

export const test = base.extend<Fixtures>({
  async sandbox({ task }, use) {
    const sandbox = await Sandbox.open(inject("cluster"));
    await use(sandbox);
    await explainFailure(task, sandbox);
    await sandbox.close();
  },

  sharedSandbox: [
    async ({}, use) => {
      const sandbox = await Sandbox.open(inject("cluster"));
      await use(sandbox);
      await sandbox.close();
    },
    { scope: "file" },
  ],

  async fileSandbox({ task, sharedSandbox }, use) {
    await use(sharedSandbox);
    await explainFailure(task, sharedSandbox);
  },

  async ownCluster({ task }, use) {
    const cluster = await startSimulatedCluster();
    const stopApiServer = () => cluster.controlPlane.stopApiServer();
    const resumeApiServer = () => cluster.controlPlane.startApiServer();
    try {
      const sandbox = await Sandbox.open(cluster);
      await use({ cluster, sandbox, stopApiServer, resumeApiServer });
      await resumeApiServer();
      await explainFailure(task, sandbox);
      await sandbox.close();
    } finally {
      await cluster.stop();
    }
  },
});
