import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { WebSocket } from "ws";
import { createSupplier, holdsOn, KEY, send, startGateway, times } from "../../cluster/suppliers/support.ts";
import { test } from "../../support/fixtures.ts";
import { shared } from "../../support/shared.ts";
import { webServer, webSocketServer } from "./support.ts";

const replicasIn = shared((sandbox) => Promise.all([startGateway(sandbox), startGateway(sandbox)]));

test.concurrent("of 1,000 requests around the moment of idle stop, none fails", async ({ fileSandbox: sandbox }) => {
  const replicas = await replicasIn(sandbox);
  const supplier = await createSupplier(sandbox, "sleepy", { idleSeconds: 1, template: webServer() });
  const everSeen = await supplier.record();
  const isRunning = (key: string) =>
    [...everSeen.values()].some(({ metadata }) => metadata.annotations![KEY] === key && !metadata.deletionTimestamp);
  const [keys, rounds, burst] = [5, 10, 20];

  const replies = await times(keys, async (index) => {
    const key = `key-${index}`;
    const ask = (turn: number) => send(replicas[turn % 2]!, supplier.proxyPath(key, "/key"));
    await ask(0);
    const answers = [];
    for (let round = 0; round < rounds; round++) {
      // The bursts sweep from 50 ms before the pod is due to stop to 40 ms after. The last follows the stop itself.
      if (round < rounds - 1) await sleep(950 + 2 * (round * keys + index));
      else await sandbox.until("the pod is told to stop", () => !isRunning(key));
      answers.push(...(await times(burst, ask)).map(({ status, text }) => (text === key ? status : text)));
    }
    return answers;
  });

  expect(replies.flat()).toEqual(Array(1000).fill(200));
  expect(everSeen.size).toBeGreaterThanOrEqual(2 * keys);
  await supplier.hasNoPods();
});

test.concurrent("a WebSocket that is open but quiet keeps its pod", async ({ fileSandbox: sandbox }) => {
  const [first, second] = await replicasIn(sandbox);
  const supplier = await createSupplier(sandbox, "socket", { idleSeconds: 1, template: webSocketServer });
  const socket = new WebSocket(first.gatewayUrl + supplier.proxyPath("quiet"));
  await once(socket, "open");

  // Other keys' pods come and go, so idle stop has had its chance on both replicas.
  for (const replica of [first, second]) {
    await supplier.put(replica, "witness");
    await sandbox.until("the witness is stopped", async () => (await supplier.pods()).length === 1);
  }
  expect((await supplier.pods()).map((pod) => [pod.metadata.deletionTimestamp, holdsOn(pod).length])).toEqual([
    [undefined, 1],
  ]);
  socket.send("hello");
  expect(String((await once(socket, "message"))[0])).toBe("still here");
  socket.terminate();
  await supplier.hasNoPods();
});

test.concurrent("a warm pod learns its key from a file, and a dead one is replaced", async ({
  fileSandbox: sandbox,
}) => {
  const [first, second] = await replicasIn(sandbox);
  const supplier = await createSupplier(sandbox, "warm", { pool: { size: 1 }, maxPods: 1, template: webServer() });
  await supplier.hasWarm(1);
  const [warm] = await supplier.pods();
  const key = "Жук $(HOME)";
  expect(await supplier.put(first, key)).toMatchObject({ status: 201, body: { uid: warm!.metadata.uid } });
  await sandbox.until(
    "the file has the key",
    async () => (await send(second, supplier.proxyPath(key, "/key-file"))).text === key,
  );

  await send(first, supplier.proxyPath(key, "/cgi-bin/die"));
  await sandbox.until("it has died", async () => (await supplier.status()).ended?.length);
  expect(await send(second, supplier.proxyPath(key))).toMatchObject({ status: 200, text: "hello\n" });
  expect((await supplier.pods())[0]!.metadata.uid).not.toBe(warm!.metadata.uid);
});
