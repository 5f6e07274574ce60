import { defineConfig } from "vitest/config";

// No module is mocked or keeps state, and loading them all again for each file would be an eighth of the run.
const sharedModules = { isolate: false };

/** The folders of test/cluster that `npm test` runs: the three promises, and what they stand on. */
const CORE =
  "test/cluster/{apps,compatibility,devcluster,engine,gateway,kube,restarts,rollouts,suppliers,template,tenancy}";

function onCluster(
  name: string,
  setup: string,
  { folder = `test/${name}`, except = [] as string[], groupOrder = 1 } = {},
) {
  return {
    test: {
      name,
      include: [`${folder}/**/*.test.ts`],
      exclude: except.map((each) => `${each}/**`),
      globalSetup: `test/support/${setup}.ts`,
      testTimeout: 120_000,
      hookTimeout: 120_000,
      ...sharedModules,
      // These tests mostly wait, so more run at once than there are cores.
      maxWorkers: 3,
      maxConcurrency: 4,
      sequence: { groupOrder },
    },
  };
}

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: "unit",
          include: ["src/**/*.test.ts"],
          testTimeout: 60_000,
          maxWorkers: "100%",
          ...sharedModules,
        },
      },
      onCluster("cluster", "setup-cluster"),
      onCluster("core", "setup-cluster", { folder: CORE }),
      onCluster("features", "setup-cluster", { folder: "test/cluster", except: [CORE] }),
      onCluster("browser", "setup-cluster"),
      onCluster("faults", "setup-cluster"),
      onCluster("model", "setup-cluster"),
      onCluster("twin", "setup-cluster"),
      onCluster("node", "setup-node"),
      onCluster("peers", "setup-node"),
      onCluster("gentle", "setup-node"),
      // An installed operator serves every namespace, so it has the real node to itself, after the others.
      onCluster("install", "setup-node", { groupOrder: 2 }),
    ],
  },
});
