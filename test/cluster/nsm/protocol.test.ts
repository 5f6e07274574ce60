import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Metadata, status } from "@grpc/grpc-js";
import { expect } from "vitest";
import { follow } from "../../../src/nsm/mesh/channel.ts";
import { NetworkService } from "../../../src/nsm/mesh/messages.ts";
import { CLI } from "../../support/cluster.ts";
import { test } from "../../support/fixtures.ts";
import { Mesh, podNamedIn } from "../../support/nsm/mesh.ts";
import { UNKNOWN_FIELD } from "../../support/nsm/stand-ins.ts";
import { tokenOf, TrustDomain } from "../../support/nsm/svids.ts";

const onNode = { nodeName: "node-1" };

test.concurrent("it registers, refreshes in time with what the manager returned, and withdraws at exit", async ({
  sandbox,
}) => {
  const mesh = await Mesh.start(sandbox);
  const { manager } = mesh;
  manager.lifetimeMs = 4500;
  const env = { NSM_SERVICE_NAME: "echo", NSM_LABELS: "app:supplier", NODE_NAME: "n", NSM_MAX_TOKEN_LIFETIME: "1m30s" };
  const { process } = await mesh.startSupplier({ env });
  void process.kill("SIGUSR1");
  await sandbox.until("it has refreshed twice", () => manager.calls.length >= 3);
  await process.printed(/"debug".*"registered"/);
  const [first, second, third] = manager.calls;

  expect(first.endpoint).toMatchObject({ name: "supplier", services: ["echo"], url: /^tcp:\/\/127\.0\.0\.1:\d+$/ });
  expect({ ...first.endpoint.labelsByService.echo.labels }).toEqual({ app: "supplier", nodeName: "n" });
  expect(first.claims).toMatchObject({ sub: mesh.svid.id, aud: [manager.svid.id] });
  expect(first.claims.exp * 1000 - first.at).toSatisfy((ms) => ms > 60_000 && ms <= 90_000);
  expect(Math.floor(Date.parse(first.metadata["nsm-client-token-expires"]) / 1000)).toBe(first.claims.exp);

  for (const [before, refresh] of [
    [first, second],
    [second, third],
  ]) {
    expect(refresh.at).toBeLessThan(before.expiresAt);
    expect(refresh.at).toBeGreaterThan(before.at + 2900);
    expect(refresh.metadata.path).toBe(before.path);
    expect(refresh.endpoint).toMatchObject({ expires: null, pathIds: [mesh.svid.id, manager.svid.id] });
    expect(refresh.endpoint.bytes.includes(UNKNOWN_FIELD)).toBe(true);
  }

  expect(await process.kill("SIGTERM")).toMatchObject({ code: 0, stderr: "" });
  expect(manager.calls.at(-1)).toMatchObject({ method: "unregister", claims: { sub: mesh.svid.id } });
  expect(manager.endpoints.size).toBe(0);
});

test.concurrent("it waits for the agent and the manager, and registers again when the manager forgets it", async ({
  sandbox,
}) => {
  const mesh = new Mesh(sandbox);
  const { agent, manager } = mesh;
  // No refresh comes to the rescue.
  manager.lifetimeMs = 3_600_000;
  const supplier = await mesh.spawn();
  const isWatching = () => manager.endpoints.has("supplier") && manager.watches.length === 1;
  await supplier.printed("cannot get an SVID");
  agent.give(mesh.svid);
  await agent.start();
  await supplier.printed(/ENOENT.*not registered/);
  await manager.start();
  await sandbox.until("it has registered", isWatching);
  expect(manager.watches[0]).toMatchObject({ endpoint: { name: "supplier" }, watch: true });

  manager.stop();
  manager.signer = manager.svid = mesh.domain.issue("another-manager");
  await manager.start();
  await sandbox.until("it has registered with the new manager", isWatching);
  expect(manager.calls.at(-1).claims.aud).toEqual([manager.svid.id]);

  manager.drop("supplier");
  await sandbox.until("it has registered once more", isWatching);

  manager.stop();
  expect(await supplier.kill("SIGHUP")).toMatchObject({ code: 0, stdout: expect.stringContaining("left to expire") });
});

test.concurrent("a rotated SVID and new bundles are used at once, also after the agent restarts", async ({
  sandbox,
}) => {
  const mesh = await Mesh.start(sandbox);
  mesh.manager.lifetimeMs = 2000;
  const { url, request } = await mesh.startSupplier();
  const partner = new TrustDomain("partner.test");
  const visitor = partner.issue("manager");
  const connection = mesh.connection(onNode, tokenOf(mesh.client, visitor.id));
  expect(await request(onNode, { as: visitor, connection })).toMatchObject({ code: status.UNAVAILABLE });

  mesh.agent.stop();
  const rotated = mesh.domain.issue("supplier");
  mesh.agent.give(rotated, [partner]);
  await mesh.agent.start();
  await sandbox.until("the manager sees the new certificate, and a token that it signed", () =>
    mesh.manager.calls.some(({ certificate, claims }) => claims && certificate.raw.equals(rotated.certificate.raw)),
  );
  const served = await new Promise<any>((resolve) => {
    const client = mesh.dial(url, undefined, resolve);
    client.waitForReady(Infinity, () => client.close());
  });
  expect(served.raw).toEqual(rotated.certificate.raw);
  expect(podNamedIn(await request(onNode, { as: visitor, connection }))).toMatch(/^nse-/);

  // The partner is trusted for its own names only.
  const impostor = partner.issue(mesh.manager.svid.id);
  expect(await request(onNode, { as: impostor })).toMatchObject({ code: status.UNAVAILABLE });
});

test.concurrent("a caller without a trusted SVID or a sound path starts no pod", async ({ sandbox }) => {
  const mesh = await Mesh.start(sandbox);
  const { url, request, process } = await mesh.startSupplier();
  const [manager, supplier] = [mesh.manager.svid, mesh.svid.id];
  const strangers = [
    { ...manager, cert: undefined },
    new TrustDomain("mesh.test").issue("manager"),
    mesh.domain.issue("https://mesh.test/manager"),
  ];
  for (const as of strangers) expect(await request(onNode, { as })).toMatchObject({ code: status.UNAVAILABLE });

  const unsound = [
    ["has no token", { token: "" }],
    ["has expired", { token: tokenOf(manager, supplier, { exp: 1 }) }],
    ["is not that of the TLS peer", { token: tokenOf(mesh.domain.issue("manager"), supplier) }],
    ["segment 1 was not made for the hop after it", { token: tokenOf(manager, mesh.client.id) }],
    [
      "segment 0 was not made for the hop after it",
      { connection: mesh.connection(onNode, tokenOf(mesh.client, supplier)) },
    ],
    ["no segment for the caller", { connection: { labels: onNode } }],
  ];
  for (const [cause, options] of unsound) {
    const refusal = { code: status.PERMISSION_DENIED, details: expect.stringContaining(cause) };
    expect(await request(onNode, options)).toEqual(refusal);
    expect(await mesh.call(url, NetworkService.close, options.connection ?? mesh.connection(), options)).toEqual(
      refusal,
    );
  }
  expect(await mesh.call(url, NetworkService.request, {})).toMatchObject({ code: status.PERMISSION_DENIED });
  expect(await sandbox.pods()).toEqual([]);
  expect(process.output).not.toMatch(/eyJ/);

  expect(await request(onNode)).toMatchObject({ code: status.UNKNOWN });
  expect(await sandbox.pods()).toHaveLength(1);
});

test.concurrent("it serves Close, monitoring and health, and open streams do not hold up its exit", async ({
  sandbox,
}) => {
  const mesh = await Mesh.start(sandbox);
  const { url, process } = await mesh.startSupplier();
  expect(await mesh.call(url, NetworkService.close, mesh.connection())).toEqual({});
  for (const service of ["", "networkservice.NetworkService"]) {
    expect((await mesh.call(url, NetworkService.checkHealth, { service })).status).toBe(1);
  }
  expect(await mesh.call(url, NetworkService.checkHealth, { service: "x" })).toMatchObject({ code: status.NOT_FOUND });
  const garbled = { ...NetworkService.request, requestSerialize: () => Buffer.from([0x0a, 0xff]) };
  expect(await mesh.call(url, garbled, {})).toMatchObject({ code: status.INTERNAL });

  const client = mesh.dial(url);
  const open = (method, query) => follow(client, method, query, { metadata: new Metadata(), signal: sandbox.signal });
  const streams = [
    open({ ...NetworkService.monitor, responseDeserialize: (bytes) => ({ bytes: bytes.length }) }, {}),
    open(NetworkService.watchHealth, { service: "" }),
    open(NetworkService.watchHealth, { service: "x" }),
  ];
  const next = () => Promise.all(streams.map(async (stream) => (await stream.next()).value));
  expect(await next()).toMatchObject([{ bytes: 0 }, { status: 1 }, { status: 3 }]);
  const [rest, { code }] = await Promise.all([next(), process.kill("SIGTERM")]);
  expect({ rest, code }).toEqual({ rest: [undefined, undefined, undefined], code: 0 });
  client.close();
});

test.concurrent("a manager that is an impostor, or whose path is forged, is not registered with", async ({
  sandbox,
}) => {
  const mesh = new Mesh(sandbox);
  const { agent, manager } = mesh;
  const partner = new TrustDomain("partner.test");
  const genuine = manager.svid;
  agent.give(mesh.svid, [partner]);
  manager.svid = partner.issue(genuine.id);
  await Promise.all([agent.start(), manager.start()]);
  const supplier = await mesh.spawn();
  await supplier.printed("no authority of its trust domain signed");
  expect(manager.calls).toEqual([]);

  manager.stop();
  [manager.svid, manager.signer] = [genuine, mesh.domain.issue("manager")];
  await manager.start();
  await supplier.printed("the path in the manager's reply is refused");
  expect(manager.calls.slice(0, 2).map(({ method }) => method)).toEqual(["register", "unregister"]);
  expect(supplier.output).not.toContain('"registered"');
  await mesh.startSupplier({ name: "trusting", env: { NSM_REGISTRY_CLIENT_POLICIES: "" } });
});

test.concurrent("a setting that cannot be honoured stops the start", async ({ sandbox }) => {
  const mesh = await Mesh.start(sandbox);
  const cases = [
    [
      { NSM_REGISTRY_CLIENT_POLICIES: "/policies/mine.rego" },
      /^error: NSM_REGISTRY_CLIENT_POLICIES .* does not run Rego\n$/,
    ],
    [
      { NSM_POD_DESCRIPTION_FILE: join(mesh.folder, "absent.yaml") },
      /^error: .*NSM_POD_DESCRIPTION_FILE.*absent\.yaml'\n$/,
    ],
  ];
  for (const [env, message] of cases) {
    expect(await (await mesh.spawn({ env })).result).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
  }
  // Upstream reads these too, under its default setting.
  const mounted = await mesh.spawn({ cwd: sandbox.folder({ "policies/server/mine.rego": "package nsm" }) });
  expect(await mounted.result).toMatchObject({ code: 2, stderr: expect.stringMatching(/policies\/server.*Rego/) });
  const { url } = await mesh.startSupplier();
  const second = await mesh.spawn({ name: "second", env: { NSM_LISTEN_ON: url } });
  expect(await second.result).toMatchObject({ code: 2, stderr: expect.stringMatching(/EADDRINUSE.*NSM_LISTEN_ON/) });
  expect([...mesh.manager.endpoints.keys()]).toEqual(["supplier"]);
});

test.concurrent("gRPC is in no script that `install` stores, and help does not load it", async ({ sandbox }) => {
  const dist = dirname(CLI);
  const hasGrpc = (name) => readFileSync(join(dist, name), "utf8").includes("grpc-accept-encoding");
  expect(hasGrpc("nsm/grpc.js")).toBe(true);
  expect(readdirSync(dist).filter((name) => name.endsWith(".js") && hasGrpc(name))).toEqual([]);

  const spy = sandbox.file(
    "spy.cjs",
    'process.on("exit", () => console.error(Object.keys(require.cache).join("\\n")))',
  );
  const { stderr } = await sandbox.cli(["nsm", "--help"], { env: { NODE_OPTIONS: `--require ${spy}` } });
  expect(stderr).toContain(CLI);
  expect(stderr).not.toContain(join(dist, "nsm/"));
});
