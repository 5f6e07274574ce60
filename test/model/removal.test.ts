import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { installForLocalOperator } from "../../src/devcluster/bootstrap.ts";
import { CLAUSES } from "../../src/removal/rule.ts";
import { CLI } from "../support/cluster.ts";
import { type Sandbox, test } from "../support/fixtures.ts";
import { Sequence } from "./sequence.ts";
import { COMMANDS, type Step, stepsFor } from "./steps.ts";

const SEEDS = (process.env.MODEL_SEEDS ?? "1,2,3,4,5").split(",").map(Number);
const STEPS = Number(process.env.MODEL_STEPS ?? 12);
const UNINSTALL_AFTER = Math.ceil((STEPS * 2) / 3);

async function open(sandbox: Sandbox, cli?: string) {
  const namespaces = await Promise.all(SEEDS.map(() => sandbox.addNamespace()));
  const startOperator = () => sandbox.startOperator({ namespaces, cli, args: ["--only=apps", "--lease-seconds=120"] });
  const runs = SEEDS.map((seed, at) => ({
    sequence: new Sequence(sandbox, namespaces[at]!),
    steps: stepsFor(seed, STEPS),
  }));
  await Promise.all(runs.map(({ sequence }) => sequence.open()));
  const violations = () => runs.flatMap(({ sequence }) => sequence.violations);
  /** Stops at the first violation. */
  const take = (choose: (steps: Step[]) => Step[]) =>
    Promise.all(
      runs.map(async ({ sequence, steps }) => {
        for (const step of choose(steps)) if (violations().length === 0) await sequence.take(step);
      }),
    );
  return { sequences: runs.map(({ sequence }) => sequence), startOperator, take, violations };
}

test(
  "random commands lose nothing precious or foreign, and each rollback restores what was",
  { timeout: 900_000 },
  async ({ sandbox }) => {
    const { sequences, startOperator, take, violations } = await open(sandbox);
    const operator = await startOperator();
    await take((steps) => steps.slice(0, UNINSTALL_AFTER));

    const reinstall = async () => {
      await operator.kill();
      expect(await sandbox.cli(["uninstall", "--yes"])).toMatchObject({ code: 0 });
      await installForLocalOperator(sandbox.kube);
      await startOperator();
    };
    await sequences.reduce((inner, sequence) => () => sequence.around(inner), reinstall)();
    await take((steps) =>
      steps.slice(UNINSTALL_AFTER).map((step, at) => (at === 0 ? { ...step, command: "adopt" } : step)),
    );

    expect(violations()).toEqual([]);
    const achieved = new Set(sequences.flatMap((sequence) => [...sequence.achieved]));
    expect(achieved).toEqual(new Set([...COMMANDS, "removal"]));
  },
);

/** A copy of the built operator whose removal rule lacks one clause. */
function operatorWithout(sandbox: Sandbox, clause: string): string {
  const folder = sandbox.folder();
  cpSync(dirname(CLI), folder, { recursive: true });
  const scripts = readdirSync(folder).flatMap((name) => (name.endsWith(".js") ? join(folder, name) : []));
  const script = scripts.find((path) => readFileSync(path, "utf8").includes("Object.values(CLAUSES)"));
  expect(script, "the bundle lists its clauses in some other way").toBeDefined();
  const whole = readFileSync(script!, "utf8");
  writeFileSync(script!, whole.replace("Object.values(CLAUSES)", `Object.values({...CLAUSES, ${clause}() {}})`));
  return join(folder, "cli.js");
}

const LOSSES: Record<keyof typeof CLAUSES, RegExp> = {
  foreign: /^a stranger's plain vanished/,
  keepMark: /^marked vanished/,
  precious: /^[\w ]+ vanished without its flag/,
  occupied: /^the occupied \w+ vanished/,
  needed: /^shared vanished/,
};

test.for(Object.keys(CLAUSES))(
  "the same sequences catch an operator whose rule lacks the clause %s",
  { timeout: 900_000 },
  async (clause, { sandbox }) => {
    const { startOperator, take, violations } = await open(sandbox, operatorWithout(sandbox, clause));
    await startOperator();
    await take((steps) => steps);
    expect(violations()).toContainEqual(expect.stringMatching(LOSSES[clause]));
  },
);
