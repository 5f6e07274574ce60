import type { ConfigMap } from "kubernetes-types/core/v1";
import { describe, expect } from "vitest";
import { systemClock } from "../../../src/kube/clock.ts";
import { Informer, type InformerOptions } from "../../../src/kube/informer.ts";
import { ConfigMaps } from "../../../src/kube/resources.ts";
import { type Sandbox, test } from "../../support/fixtures.ts";

/** An informer behind the fault proxy. `seen` gets `name=value` for each change and `-name` for each deletion. */
async function observe(sandbox: Sandbox, options: Partial<InformerOptions<ConfigMap>> = {}) {
  const { namespace } = sandbox;
  const proxy = await sandbox.faultProxy();
  const { kube } = await sandbox.user("view", { via: proxy });
  const seen: string[] = [];
  const errors: unknown[] = [];
  const informer = new Informer(kube, ConfigMaps, {
    clock: systemClock,
    namespaces: [namespace],
    labelSelector: "watched=yes",
    index: ({ data }) => [data!.value!],
    onChange: ({ metadata: { name }, data }, { deleted }) => seen.push(deleted ? `-${name}` : `${name}=${data?.value}`),
    onError: (error) => errors.push(error),
    ...options,
  });
  const count = (verb: string) => proxy.requests.filter((request) => request.verb === verb).length;
  return {
    proxy,
    informer,
    seen,
    errors,
    count,
    start: async () => {
      await informer.start(sandbox.signal);
      await sandbox.until("it watches", () => proxy.requests.some(({ verb, status }) => verb === "watch" && status));
    },
    put: (name: string, value: string, watched = "yes") =>
      sandbox.kube.apply(ConfigMaps, { metadata: { namespace, name, labels: { watched } }, data: { value } }),
    remove: (name: string) => sandbox.kube.delete(ConfigMaps, { namespace, name }),
    sees: (event: string) => sandbox.until(`it sees ${event.slice(0, 20)}`, () => seen.includes(event)),
  };
}

describe.concurrent("an informer", () => {
  test("follows changes in order, with its index, and treats leaving the selector as deletion", async ({ sandbox }) => {
    const { informer, seen, start, put, sees } = await observe(sandbox);
    await put("a", "1");
    await start();
    expect(seen).toEqual(["a=1"]);
    await put("a", "2");
    await put("b", "2");
    await put("a", "2", "no");
    await sees("-a");
    expect(seen).toEqual(["a=1", "a=2", "b=2", "-a"]);
    expect([informer.lookUp("1"), informer.lookUp("2").map(({ metadata }) => metadata.name)]).toEqual([[], ["b"]]);
  });

  test("reads an event that spans many chunks, whatever character a chunk ends in", async ({ sandbox }) => {
    const { start, put, sees, errors } = await observe(sandbox);
    await start();
    const value = "é😀語".repeat(90_000);
    await put("big", value);
    await sees(`big=${value}`);
    expect(errors).toEqual([]);
  });

  test("resumes after an outage and a 500 with no event lost or repeated, and without listing again", async ({
    sandbox,
  }) => {
    const { proxy, seen, errors, count, start, put, remove, sees } = await observe(sandbox);
    await start();
    await put("a", "1");
    await sees("a=1");
    const outage = proxy.cutOff();
    await put("a", "2");
    await remove("a");
    await put("b", "1");
    await sandbox.until("it reports the outage", () => errors.length > 0);
    proxy.refuse({ verb: "watch" }, { status: 500 });
    outage.restore();
    await sees("b=1");
    expect([seen, count("list")]).toEqual([["a=1", "a=2", "-a", "b=1"], 1]);
  });

  test("gives up a silent socket by its own deadline", async ({ sandbox }) => {
    const { proxy, count, start, put, sees } = await observe(sandbox, { watchSeconds: 1 });
    await start();
    await proxy.silenceWatches("configmaps").fired;
    await put("a", "1");
    await sees("a=1");
    expect(count("list")).toBe(1);
  });

  test("after a 410 reports what it missed, an object made again included, and nothing else", async ({ sandbox }) => {
    const { proxy, informer, seen, start, put, remove, sees } = await observe(sandbox, { pageSize: 2 });
    for (const name of ["changed", "deleted", "reborn", "untouched"]) await put(name, "1");
    await start();
    seen.length = 0;
    const gap = proxy.holdEvents("configmaps");
    await Promise.all([put("changed", "2"), remove("deleted"), remove("reborn")]);
    const reborn = await put("reborn", "1");
    await gap.fired;
    expect(seen).toEqual([]);
    proxy.expireContinueToken();
    gap.expire();
    await sees("reborn=1");
    expect(seen).toEqual(["-deleted", "-reborn", "changed=2", "reborn=1"]);
    expect(informer.get(reborn.metadata)?.metadata.uid).toBe(reborn.metadata.uid);
  });

  test("lists again after an event that the server cannot read, which resuming would meet again", async ({
    sandbox,
  }) => {
    const { proxy, errors, count, start, put, sees } = await observe(sandbox);
    await start();
    const gap = proxy.holdEvents("configmaps");
    await put("a", "1");
    await gap.fired;
    gap.corrupt();
    await sees("a=1");
    expect([count("list"), errors]).toMatchObject([2, [{ status: 500 }]]);
  });

  test("gets held events late but in order", async ({ sandbox }) => {
    const { proxy, seen, start, put, sees } = await observe(sandbox);
    await start();
    const lag = proxy.holdEvents("configmaps");
    for (const value of ["1", "2", "3"]) await put("a", value);
    await sandbox.until("all three are held", () => lag.count === 3);
    expect(seen).toEqual([]);
    lag.release();
    await sees("a=3");
    expect(seen).toEqual(["a=1", "a=2", "a=3"]);
  });

  test("serves its other namespaces when it may not read one", async ({ sandbox }) => {
    const { errors, start, put, sees } = await observe(sandbox, {
      namespaces: ["deleted-long-ago", sandbox.namespace],
    });
    await start();
    await put("a", "1");
    await sees("a=1");
    expect(errors[0]).toMatchObject({ status: 403 });
  });

  test("goes on when a listener throws at one object", async ({ sandbox }) => {
    const heard: string[] = [];
    const onChange = ({ metadata }: ConfigMap) => {
      if (metadata?.name === "a-poison") throw new Error("cannot digest it");
      heard.push(metadata!.name!);
    };
    const { errors, start, put } = await observe(sandbox, { onChange });
    await Promise.all([put("a-poison", "1"), put("b", "1")]);
    await start();
    await put("c", "1");
    await sandbox.until("it hears the others", () => heard.length === 2);
    expect(errors).toEqual([new Error("cannot digest it")]);
  });
});
