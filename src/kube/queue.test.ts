import { setImmediate as settle } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import type { Clock } from "./clock.ts";
import { type Outcome, WorkQueue } from "./queue.ts";

/** A queue whose runs and timers end only when the test says so. */
function harness(concurrency = 2, perNamespace?: number) {
  const sleeps = new Set<{ ms: number; wake: () => void }>();
  const clock: Pick<Clock, "after"> = {
    after: (ms, action) => {
      const wake = () => sleeps.delete(sleep) && action();
      const sleep = { ms, wake };
      sleeps.add(sleep);
      return () => sleeps.delete(sleep);
    },
  };
  const running: { key: string; end: (outcome: Outcome | Error) => void }[] = [];
  const started: string[] = [];
  const reconcile = (key: string) =>
    new Promise<Outcome>((resolve, reject) => {
      started.push(key);
      running.push({ key, end: (outcome) => (outcome instanceof Error ? reject(outcome) : resolve(outcome)) });
    });
  const queue = new WorkQueue({ clock, concurrency, perNamespace, reconcile, onError: () => {} });
  const finish = async (outcome?: Outcome | Error, at = 0) => {
    running.splice(at, 1)[0]?.end(outcome);
    await settle();
  };
  const add = async (...keys: string[]) => {
    for (const key of keys) queue.add(key);
    await settle();
  };
  const open = () => {
    const term = new AbortController();
    return { done: queue.run(term.signal), stop: () => term.abort() };
  };
  return { sleeps, running, started, finish, add, open };
}

test("under any order of events, a key never runs twice at once and always runs after its last add", async () => {
  const step = fc.oneof(fc.constantFrom("a", "b", "c", "d"), fc.record({ at: fc.nat(1), fails: fc.boolean() }));
  const property = fc.asyncProperty(fc.array(step, { maxLength: 40 }), async (steps) => {
    const { running, started, finish, add, open } = harness();
    open();
    const owedFrom = new Map<string, number>();
    for (const next of steps) {
      if (typeof next === "string") {
        owedFrom.set(next, started.length);
        await add(next);
      } else await finish(next.fails ? new Error() : undefined, next.at);
      expect(running.length).toBeLessThanOrEqual(2);
      expect(new Set(running.map(({ key }) => key)).size).toBe(running.length);
    }
    while (running.length > 0) await finish();
    for (const [key, from] of owedFrom) expect(started.slice(from)).toContain(key);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test("a burst makes one run, and a busy key does not starve another", async () => {
  const { started, finish, add, open } = harness(1);
  open();
  await add("busy", "busy", "quiet", "busy");
  await add("busy", "busy");
  for (let runs = 0; runs < 4; runs++) await finish();
  expect(started).toEqual(["busy", "quiet", "busy"]);
});

test("one namespace cannot take every place", async () => {
  const { started, finish, add, open } = harness(3, 2);
  open();
  await add("big/a", "big/b", "big/c", "bigger/a");
  expect(started).toEqual(["big/a", "big/b", "bigger/a"]);
  await finish();
  expect(started.at(-1)).toBe("big/c");
});

test("back-off grows to a limit, and a success resets it", async () => {
  const { sleeps, finish, add, open } = harness();
  open();
  await add("a");
  const waitAfter = async (outcome: Outcome | Error) => {
    await finish(outcome);
    const [sleep] = sleeps;
    sleep!.wake();
    await settle();
    return sleep!.ms;
  };
  const waits = [];
  for (let failures = 0; failures < 14; failures++) waits.push(await waitAfter(new Error()));
  expect(waits.slice(0, 11)).toEqual(waits.slice(0, 11).toSorted((a, b) => a - b));
  expect(waits.at(-1)).toSatisfy((ms) => ms > 20_000 && ms <= 30_000);
  expect(await waitAfter({ againInMs: 123 })).toBe(123);
  expect(await waitAfter(new Error())).toBeLessThanOrEqual(20);
});

test("stopping waits for runs under way, leaves no timer, and keeps what is owed for the next term", async () => {
  const { sleeps, started, finish, add, open } = harness(3);
  const first = open();
  await add("later", "interrupted");
  await finish({ againInMs: 1000 });
  first.stop();
  expect(await Promise.race([first.done, settle("still running")])).toBe("still running");
  await finish(new Error("aborted"));
  await first.done;
  expect(sleeps.size).toBe(0);

  open();
  expect(started.slice(2).toSorted()).toEqual(["interrupted", "later"]);
});
