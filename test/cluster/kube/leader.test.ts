import { once } from "node:events";
import { describe, expect } from "vitest";
import { systemClock } from "../../../src/kube/clock.ts";
import { campaign } from "../../../src/kube/leader.ts";
import { Leases } from "../../../src/kube/resources.ts";
import { type Sandbox, test } from "../../support/fixtures.ts";

/** Candidates for one Lease, each behind its own proxy. `history` gets `+name` and `-name` as terms begin and end. */
function election(sandbox: Sandbox, leaseSeconds: number) {
  const lease = { namespace: sandbox.namespace, name: "leader" };
  const history: string[] = [];
  async function join(identity: string) {
    const proxy = await sandbox.faultProxy();
    const { kube } = await sandbox.user("edit", { via: proxy });
    const running = new AbortController();
    sandbox.signal.addEventListener("abort", () => running.abort());
    const options = { kube, clock: systemClock, lease, identity, leaseSeconds, onError: () => {} };
    const done = campaign(options, running.signal, async (term) => {
      history.push(`+${identity}`);
      await once(term, "abort");
      history.push(`-${identity}`);
    });
    const resign = () => {
      running.abort();
      return done;
    };
    return { proxy, resign };
  }
  const leads = (name: string) => sandbox.until(`${name} leads`, () => history.at(-1) === `+${name}`);
  const record = async () => (await sandbox.kube.get(Leases, lease))?.spec;
  return { lease, history, join, leads, record };
}

describe.concurrent("leader election", () => {
  test("of candidates that start together one leads, and a clean stop frees the Lease", async ({ sandbox }) => {
    const { history, join, record } = election(sandbox, 600);
    const candidates = await Promise.all(["a", "b", "c"].map(join));
    await sandbox.until("each has tried", () =>
      candidates.every(({ proxy }) =>
        proxy.requests.some(({ verb, status }) => (verb === "create" ? status : status === 200)),
      ),
    );
    const { holderIdentity } = (await record())!;
    await sandbox.until("the winner knows", () => history.length > 0);
    await Promise.all(candidates.map(({ resign }) => resign()));
    expect(history).toEqual([`+${holderIdentity}`, `-${holderIdentity}`]);
    expect((await record())?.holderIdentity).toBe("");
  });

  test("a leader that is cut off stops before another starts, and can lead again later", async ({ sandbox }) => {
    const { history, join, leads, record } = election(sandbox, 4);
    const a = await join("a");
    await leads("a");
    const b = await join("b");
    const outage = a.proxy.cutOff();
    await leads("b");
    outage.restore();
    await b.resign();
    await leads("a");
    expect(history).toEqual(["+a", "-a", "+b", "-b", "+a"]);
    expect(await record()).toMatchObject({ holderIdentity: "a", leaseTransitions: 2 });
  });

  test("a renewal that hangs ends the term in time, and is refused when it arrives late", async ({ sandbox }) => {
    const { history, join, leads } = election(sandbox, 4);
    const a = await join("a");
    await leads("a");
    await join("b");
    const renewal = a.proxy.lateWrite({ verb: "update" });
    await renewal.fired;
    a.proxy.refuse({ verb: "get" }, { status: 500, times: Infinity });
    await leads("b");
    expect(await renewal.deliver()).toBe(409);
    expect(history).toEqual(["+a", "-a", "+b"]);
  });

  test("one lost reply or failed renewal does not end a term", async ({ sandbox }) => {
    // The third renewal has under a quarter of the Lease's time to succeed, and a busy machine can stall for seconds.
    const { history, join, leads } = election(sandbox, 21);
    const { proxy } = await join("a");
    await leads("a");
    await proxy.ambiguousWrite().fired;
    await proxy.refuse({ verb: "update" }, { status: 500 }).fired;
    const renewals = proxy.writes.length;
    await sandbox.until("it renews again", () => proxy.writes.length > renewals);
    expect(history).toEqual(["+a"]);
  });

  test("another's clock does not matter, and a successor with the same identity leads at once", async ({ sandbox }) => {
    const { lease, history, join, leads } = election(sandbox, 2);
    const spec = { holderIdentity: "a", leaseDurationSeconds: 600, renewTime: "2001-01-01T00:00:00.000000Z" };
    await sandbox.kube.create(Leases, { metadata: lease, spec });
    const { proxy } = await join("b");
    await sandbox.until("b has looked three times", () => proxy.requests.length >= 3);
    expect(history).toEqual([]);
    await join("a");
    await leads("a");
  });
});
