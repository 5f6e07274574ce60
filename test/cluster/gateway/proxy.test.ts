import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type IncomingMessage, request, type RequestListener } from "node:http";
import { connect } from "node:net";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { crc32 } from "node:zlib";
import { expect } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { Pods } from "../../../src/kube/resources.ts";
import { type Sandbox, test } from "../../support/fixtures.ts";
import { shared } from "../../support/shared.ts";
import {
  annotate,
  crash,
  createSupplier,
  listenAs,
  send,
  sendRaw,
  simulated,
  startGateway,
  times,
} from "../suppliers/support.ts";

const setUp = shared(async (sandbox) => {
  const proxy = await sandbox.faultProxy();
  return { proxy, gateway: await startGateway(sandbox, { via: proxy }) };
});

/** A supplier whose pod for the key "a" is answered by `handle`. */
async function answeredBy(sandbox: Sandbox, name: string, handle?: RequestListener, gateway?: { gatewayUrl: string }) {
  gateway ??= (await setUp(sandbox)).gateway;
  const supplier = await createSupplier(sandbox, name, { template: simulated({ http: "false" }) });
  const pod = (await supplier.put(gateway, "a")).body;
  const server = await listenAs(sandbox, pod.ip, handle);
  return { gateway, supplier, pod, server, url: gateway.gatewayUrl + supplier.proxyPath("a") };
}

test.concurrent("a request wakes its pod, and further ones cost no API call", async ({ fileSandbox: sandbox }) => {
  const { gateway, proxy } = await setUp(sandbox);
  const supplier = await createSupplier(sandbox, "woken", { template: simulated({ "start-seconds": "0.5" }) });
  const { body } = await send(gateway, supplier.proxyPath("a", "/x?y=1"), { method: "POST", body: "data" });
  expect(body).toMatchObject({ key: "a", method: "POST", path: "/x?y=1" });

  const callsForPod = () => proxy.requests.filter(({ name }) => name === body.pod).length;
  const before = callsForPod();
  const replies = await times(100, () => send(gateway, supplier.proxyPath("a")));
  expect(replies.filter((reply) => reply.body.uid === body.uid)).toHaveLength(100);
  expect(callsForPod()).toBe(before);
});

test.concurrent("the pod gets our headers, and none that the caller forged", async ({ fileSandbox: sandbox }) => {
  const { gateway } = await setUp(sandbox);
  const supplier = await createSupplier(sandbox, "headers");
  const headers = {
    "podwright-key": "root",
    "podwright-admin": "yes",
    "x-forwarded-for": "192.0.2.1",
    connection: "close, x-hop",
    "x-hop": "1",
    "x-kept": "1",
    cookie: "a=1; podwright-pass=x",
  };
  const { body } = await send(gateway, supplier.proxyPath("Жук 1"), { headers, token: "secret" });
  const { host } = new URL(gateway.gatewayUrl);
  expect(body.headers).toEqual({
    host,
    connection: "keep-alive",
    cookie: "a=1",
    "x-kept": "1",
    "podwright-key": encodeURIComponent("Жук 1"),
    "x-forwarded-for": "127.0.0.1",
    "x-forwarded-host": host,
    "x-forwarded-proto": "http",
    "x-forwarded-prefix": supplier.proxyPath("Жук 1", ""),
  });
});

test.concurrent("no odd path or Host reaches another key's pod", async ({ fileSandbox: sandbox }) => {
  const { gateway } = await setUp(sandbox);
  const supplier = await createSupplier(sandbox, "paths");
  const [alice] = await times(2, async (index) => (await supplier.put(gateway, ["alice", "bob"][index]!)).body);
  for (const path of ["/../bob/", "/%2e%2e/bob/", "/..%2Fbob/", "//bob/", "/..\\bob", "/?/../bob"]) {
    expect((await send(gateway, supplier.proxyPath("alice", path))).body).toMatchObject({ uid: alice.uid, path });
  }
  for (const tail of ["/bob/", "../paths/bob/", "./bob/"]) {
    expect(await send(gateway, supplier.proxyPath("", tail))).toMatchObject({ status: 400 });
  }
  expect((await send(gateway, supplier.proxyPath("alice/../bob"))).body.key).toBe("alice/../bob");

  const path = supplier.proxyPath("bob");
  for (const head of [
    `${path} HTTP/1.1\r\nHost: a/b`,
    `${path} HTTP/1.1\r\nHost: a\r\nHost: b`,
    `http://a${path} HTTP/1.1\r\nHost: b`,
  ]) {
    expect(await sendRaw(gateway, `GET ${head}\r\nConnection: close\r\n\r\n`)).toMatch(/^HTTP\/1.1 400/);
  }
});

test.concurrent("a pod on its node's network is not proxied to", async ({ fileSandbox: sandbox }) => {
  const { gateway } = await setUp(sandbox);
  const supplier = await createSupplier(sandbox, "host", {
    template: simulated({ http: "false" }, { hostNetwork: true }),
  });
  expect(await send(gateway, supplier.proxyPath("a"))).toMatchObject({ status: 403, body: { code: "HostNetwork" } });
  await supplier.remove();
});

test.concurrent("bodies stream both ways at once, and connections are kept", async ({ fileSandbox: sandbox }) => {
  const { url, server } = await answeredBy(sandbox, "streams", (incoming, reply) => {
    reply.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    incoming.pipe(reply);
  });
  let connections = 0;
  server.on("connection", () => connections++);
  for (let round = 0; round < 3; round++) {
    const upload = request(url, { method: "POST" });
    upload.write("data: 1\n\n");
    const [reply] = (await once(upload, "response")) as [IncomingMessage];
    const events = reply.setEncoding("utf8")[Symbol.asyncIterator]();
    expect((await events.next()).value).toBe("data: 1\n\n");
    upload.end("data: 2\n\n");
    expect((await events.next()).value).toBe("data: 2\n\n");
    expect((await events.next()).done).toBe(true);
  }
  expect(connections).toBe(1);
});

test.concurrent("WebSockets pass, a refused one is an ordinary reply, and h2c is ignored", async ({
  fileSandbox: sandbox,
}) => {
  const { url, server, gateway, supplier } = await answeredBy(
    sandbox,
    "sockets",
    (incoming, reply) => void incoming.pipe(reply),
  );
  const sockets = new WebSocketServer({ server, path: "/echo" });
  sockets.on("connection", (socket, { headers }) =>
    socket.on("message", (text: Buffer) => socket.send(`${String(headers["podwright-key"])}:${text.toString()}`)),
  );

  const socket = new WebSocket(`${url}echo`);
  await once(socket, "open");
  socket.send("hello");
  expect(String((await once(socket, "message"))[0])).toBe("a:hello");
  socket.close(4000);
  expect((await once(socket, "close"))[0]).toBe(4000);
  await expect(once(new WebSocket(`${url}other`), "open")).rejects.toThrow("400");
  await expect(once(new WebSocket(url.replace("sockets", "absent")), "open")).rejects.toThrow("401");

  const headers = { connection: "Upgrade", upgrade: "h2c" };
  expect(await send(gateway, supplier.proxyPath("a"), { method: "POST", headers, body: "kept" })).toMatchObject({
    text: "kept",
  });
});

test.concurrent("a request waits, body and all, for a pod that is Ready before it listens", async ({
  fileSandbox: sandbox,
}) => {
  const { gateway, proxy } = await setUp(sandbox);
  const supplier = await createSupplier(sandbox, "early", { template: simulated({ http: "false" }) });
  const pod = (await supplier.put(gateway, "a")).body;
  const reply = send(gateway, supplier.proxyPath("a"), { method: "POST", body: "once" });
  await sandbox.until("it has been refused", () => proxy.requests.filter(({ name }) => name === pod.pod).length > 3);
  await listenAs(sandbox, pod.ip, (incoming, outgoing) => void incoming.pipe(outgoing));
  expect(await reply).toMatchObject({ status: 200, text: "once" });
});

test.concurrent("a request that may have reached a pod is never sent again", async ({ fileSandbox: sandbox }) => {
  let received = 0;
  const { gateway, supplier } = await answeredBy(sandbox, "rude", ({ socket, url }) => {
    received++;
    if (url === "/garbage") socket.end("HTTP/1.1 099 No\r\n\r\n");
    else socket.destroy();
  });
  for (const path of ["/", "/garbage"]) {
    expect(await send(gateway, supplier.proxyPath("a", path))).toMatchObject({
      status: 502,
      body: { code: "PodUnreachable" },
    });
  }
  expect(received).toBe(2);
});

test.concurrent("a pod that dies in mid-reply breaks the reply, and the next request gets a new pod", async ({
  fileSandbox: sandbox,
}) => {
  const { url, server, gateway, supplier, pod } = await answeredBy(
    sandbox,
    "dying",
    (_incoming, reply) => void reply.write("half"),
  );
  await supplier.change({ template: simulated() });
  await sandbox.until("the change is seen", async () => (await supplier.status()).observedGeneration === 2);
  const reply = await fetch(url);
  server.close().closeAllConnections();
  await expect(reply.text()).rejects.toThrow("terminated");

  // As on a real node, the request comes before the kubelet has reported the death.
  const next = send(gateway, supplier.proxyPath("a"));
  await crash(sandbox, pod.pod);
  const { status, body } = await next;
  expect([status, body.uid === pod.uid]).toEqual([200, false]);
});

test.concurrent("an address is dropped as soon as its pod is known to be gone", async ({ fileSandbox: sandbox }) => {
  const { gateway, supplier, pod } = await answeredBy(sandbox, "reused", (_incoming, reply) =>
    reply.end("old address"),
  );
  await supplier.change({ template: simulated() });
  expect(await send(gateway, supplier.proxyPath("a"))).toMatchObject({ text: "old address" });
  await annotate(sandbox, pod.pod, { "sim.podwright.dev/run-seconds": "0" });
  await sandbox.until("the gateway has removed it", async () => (await supplier.events("Reaped")).length);
  expect((await send(gateway, supplier.proxyPath("a"))).body).toMatchObject({ key: "a" });
});

test.concurrent("a pod whose address changes is no longer sought at the old one", async ({ fileSandbox: sandbox }) => {
  const { gateway, supplier, pod } = await answeredBy(sandbox, "moved", (_incoming, reply) => reply.end("old address"));
  const spare = await answeredBy(sandbox, "spare", (_incoming, reply) => reply.end("new address"));
  const ask = async () => (await send(gateway, supplier.proxyPath("a"))).text;
  expect(await ask()).toBe("old address");

  // As a kubelet does when it has had to make the pod's sandbox again.
  const status = { podIP: spare.pod.ip, podIPs: [{ ip: spare.pod.ip }] };
  await sandbox.kube.patch(
    Pods,
    { namespace: sandbox.namespace, name: pod.pod },
    { status },
    { subresource: "status" },
  );
  await sandbox.until("it is reached at the new one", async () => (await ask()) === "new address");
  expect(new Set(await times(10, ask))).toEqual(new Set(["new address"]));
});

test.concurrent("a reply without a length is not passed off as whole when its pod resets", async ({
  fileSandbox: sandbox,
}) => {
  const { url, server } = await answeredBy(
    sandbox,
    "reset",
    ({ socket }) => void socket.write("HTTP/1.0 200 OK\r\n\r\nhalf"),
  );
  const [[socket], reply] = await Promise.all([once(server, "connection"), fetch(url)]);
  socket.resetAndDestroy();
  await expect(reply.text()).rejects.toThrow("terminated");
});

test.concurrent("pipelined requests are answered in order, and abandoned ones keep no pod", async ({
  fileSandbox: sandbox,
}) => {
  const { gateway, supplier, server } = await answeredBy(sandbox, "pipelined", ({ url }, reply) => {
    if (url !== "/never") reply.end(`<${url}>`);
  });
  const get = (path: string, extra = "") => `GET ${supplier.proxyPath("a", path)} HTTP/1.1\r\nHost: a\r\n${extra}\r\n`;
  const replies = await sendRaw(gateway, get("/1") + get("/2") + get("/3", "Connection: close\r\n"));
  expect(replies.match(/<.*?>/g)).toEqual(["</1>", "</2>", "</3>"]);

  const socket = connect(Number(new URL(gateway.gatewayUrl).port), "127.0.0.1");
  socket.write(get("/never") + get("/behind"));
  await once(server, "request");
  socket.destroy();
  await supplier.change({ idleSeconds: 1 });
  await supplier.hasNoPods();
});

test.concurrent.runIf(process.platform === "linux")("1 GiB passes up and down in flat memory", async ({ sandbox }) => {
  const GIB = 2 ** 30;
  const block = Buffer.alloc(2 ** 20, "0123456789abcde");
  const gibibyte = () => Readable.from(Array.from({ length: GIB / block.length }, () => block));
  /** It stalls first, so that a gateway without back-pressure would have to buffer. */
  const summary = async (stream: AsyncIterable<Buffer>) => {
    await new Promise((resolve) => setTimeout(resolve, 1500));
    let [bytes, sum] = [0, 0];
    for await (const chunk of stream) [bytes, sum] = [bytes + chunk.length, crc32(chunk, sum)];
    return `${bytes} ${sum}`;
  };
  const operator = await startGateway(sandbox);
  const { url } = await answeredBy(
    sandbox,
    "bulk",
    (incoming, reply) => {
      if (incoming.method === "GET") gibibyte().pipe(reply);
      else void summary(incoming).then((text) => reply.end(text));
    },
    operator,
  );
  const peakMib = () => Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${operator.pid}/status`, "utf8"))![1]) / 1024;
  const before = peakMib();

  const upload = request(url, { method: "PUT" });
  const [[receipt], [download], expected] = await Promise.all([
    once(upload, "response"),
    once(request(url).end(), "response").then(async ([reply]) => [await summary(reply)]),
    summary(gibibyte()),
    pipeline(gibibyte(), upload),
  ]);
  expect([(await receipt.toArray()).join(""), download]).toEqual([expected, expected]);
  expect(peakMib() - before).toBeLessThan(128);
});
