import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { describe, expect } from "vitest";
import { Authority } from "../../../src/devcluster/certificates.ts";
import { listen } from "../../../src/devcluster/ports.ts";
import { Kube } from "../../../src/kube/client.ts";
import { systemClock } from "../../../src/kube/clock.ts";
import { KubeconfigError } from "../../../src/kube/errors.ts";
import { loadClusterConfig } from "../../../src/kube/kubeconfig.ts";
import { Transport } from "../../../src/kube/transport.ts";
import { type Sandbox, test } from "../../support/fixtures.ts";

async function whoAmI(kube: Kube) {
  const path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
  return (await kube.json<any>({ method: "POST", path, body: {} })).status.userInfo;
}

/** A client for the sandbox's kubeconfig with another user, and changes to its cluster. */
function clientWith(sandbox: Sandbox, user: object, cluster: object = {}): Kube {
  const config = JSON.parse(readFileSync(sandbox.kubeconfig, "utf8"));
  config.users[0].user = user;
  Object.assign(config.clusters[0].cluster, cluster);
  return sandbox.connect(sandbox.file("config", JSON.stringify(config)));
}

/** A credential plugin that prints what the test has told it to, and notes how it was called. */
function plugin(sandbox: Sandbox, settings: object = {}) {
  const folder = sandbox.folder({ calls: "" });
  const script = 'echo "$KUBERNETES_EXEC_INFO" >>"$FOLDER/calls"; cat "$FOLDER/reply"';
  const apiVersion = "client.authentication.k8s.io/v1";
  return {
    exec: { apiVersion, command: "sh", args: ["-c", script], env: [{ name: "FOLDER", value: folder }], ...settings },
    reply: (status: object) => writeFileSync(join(folder, "reply"), JSON.stringify({ apiVersion, status })),
    calls: () =>
      readFileSync(join(folder, "calls"), "utf8")
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line)),
  };
}

const adminToken = ({ kube }: Sandbox) => kube.transport.config.user.token;
const certificateFiles = ({ env }: Sandbox) => ["crt", "key"].map((type) => `${env.PODWRIGHT_DEV_DIR}/server.${type}`);

describe.concurrent("signing in", () => {
  test("a client certificate works from files, inline, and from a plugin", async ({ sandbox }) => {
    const [certFile, keyFile] = certificateFiles(sandbox) as [string, string];
    const [cert, key] = [readFileSync(certFile, "utf8"), readFileSync(keyFile, "utf8")];
    const { exec, reply } = plugin(sandbox);
    reply({ clientCertificateData: cert, clientKeyData: key });
    for (const user of [
      { "client-certificate": certFile, "client-key": keyFile },
      { "client-certificate-data": btoa(cert), "client-key-data": btoa(key) },
      { exec },
    ]) {
      expect((await whoAmI(clientWith(sandbox, user))).username).toBe("control-plane");
    }
  });

  test("the server's certificate is checked, unless the kubeconfig says not to", async ({ sandbox }) => {
    const ask = (cluster: object) => whoAmI(clientWith(sandbox, { token: adminToken(sandbox) }, cluster));
    await expect(ask({ "certificate-authority-data": btoa(new Authority().cert) })).rejects.toThrow(/certificate/);
    await expect(ask({ "tls-server-name": "other.test" })).rejects.toThrow(/other\.test/);
    expect((await ask({ "tls-server-name": "localhost" })).username).toBe("admin");
    expect((await ask({ "certificate-authority-data": "", "insecure-skip-tls-verify": true })).username).toBe("admin");
  });

  test("the trusted certificate need not be a root, as when a cluster's authority is an intermediate", async ({
    sandbox,
  }) => {
    const cluster = { "certificate-authority-data": btoa(readFileSync(certificateFiles(sandbox)[0]!, "utf8")) };
    expect((await whoAmI(clientWith(sandbox, { token: adminToken(sandbox) }, cluster))).username).toBe("admin");
  });

  test("a client certificate comes before a plugin, which is not run", async ({ sandbox }) => {
    const [cert, key] = certificateFiles(sandbox);
    const { exec, calls } = plugin(sandbox);
    const kube = clientWith(sandbox, { "client-certificate": cert, "client-key": key, exec });
    expect([(await whoAmI(kube)).username, calls()]).toEqual(["control-plane", []]);
  });

  test("proxy-url is used", async ({ sandbox }) => {
    const { host, port } = new URL(sandbox.kube.transport.config.server);
    const tunnels: string[] = [];
    const proxy = createServer().on("connect", (request, client) => {
      tunnels.push(request.url!);
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      pipeline(client, connect(Number(port), "127.0.0.1"), client, () => {});
    });
    await listen(proxy, "127.0.0.1", 0);
    sandbox.signal.addEventListener("abort", () => proxy.close());
    const cluster = { "proxy-url": `http://127.0.0.1:${(proxy.address() as AddressInfo).port}` };
    expect((await whoAmI(clientWith(sandbox, { token: adminToken(sandbox) }, cluster))).username).toBe("admin");
    expect(tunnels).toEqual([host]);
  });

  test("a kubeconfig's own impersonation is kept in full", async ({ sandbox }) => {
    const as = {
      as: "zoë",
      "as-uid": "7",
      "as-groups": ["a", "開発"],
      "as-user-extra": { "example.com/(why)": ["audit"] },
    };
    expect(await whoAmI(clientWith(sandbox, { token: adminToken(sandbox), ...as }))).toEqual({
      username: "zoë",
      uid: "7",
      groups: ["a", "開発", "system:authenticated"],
      extra: { "example.com/(why)": ["audit"] },
    });
  });

  test("a plugin runs once for many requests, and again when its token expires or is refused", async ({ sandbox }) => {
    const { exec, reply, calls } = plugin(sandbox, { provideClusterInfo: true });
    const extensions = [{ name: "client.authentication.k8s.io/exec", extension: { audience: "ours" } }];
    const kube = clientWith(sandbox, { exec }, { extensions });
    reply({ token: adminToken(sandbox), expirationTimestamp: "2001-01-01T00:00:00Z" });
    await Promise.all([whoAmI(kube), whoAmI(kube), whoAmI(kube)]);
    const { server } = kube.transport.config;
    expect(calls()).toMatchObject([
      { kind: "ExecCredential", spec: { cluster: { server, config: { audience: "ours" } } } },
    ]);

    reply({ token: "revoked" });
    await expect(whoAmI(kube)).rejects.toThrow(/does not accept .*credentials/);
    expect(calls()).toHaveLength(3);
    reply({ token: adminToken(sandbox) });
    await whoAmI(kube);
    await whoAmI(kube);
    expect(calls()).toHaveLength(4);
  });

  test.for([
    [{ command: "no-such-plugin", installHint: "Get it from your cloud." }, /did not start.*Get it from your cloud/],
    [{ args: ["-c", "exit 3"] }, /exited with 3/],
    [{ args: ["-c", "echo hunter2"] }, /printed no ExecCredential\.$/],
    [{ args: ["-c", `echo '{"status":{"clientCertificateData":"x"}}'`] }, /a certificate or a key without the other/],
    [{ args: ["-c", `echo '{"status":{"token":"x","expirationTimestamp":"soon"}}'`] }, /expirationTimestamp/],
    [{ interactiveMode: "Always" }, /needs a terminal/],
  ] as const)("a broken plugin is named: %o", async ([settings, message], { fileSandbox }) => {
    const attempt = whoAmI(clientWith(fileSandbox, { exec: plugin(fileSandbox, settings).exec }));
    await expect(attempt).rejects.toThrow(KubeconfigError);
    await expect(attempt).rejects.toThrow(message);
  });

  test("a signal ends a request that is waiting for a plugin", async ({ sandbox }) => {
    const folder = sandbox.folder();
    const { exec } = plugin(sandbox, { args: ["-c", `while [ -d ${folder} ]; do sleep 0.1; done`] });
    const kube = clientWith(sandbox, { exec }).withSignal(AbortSignal.timeout(50));
    await expect(whoAmI(kube)).rejects.toMatchObject({ name: "TimeoutError" });
  });

  test("in a pod, a rotated token is picked up within a minute, or at once if the old one is refused", async ({
    sandbox,
  }) => {
    const [first, second] = await Promise.all([sandbox.user([]), sandbox.user([])]);
    const { server, ca } = sandbox.kube.transport.config;
    const serviceAccountDir = sandbox.folder({ namespace: "here", "ca.crt": ca!, token: await first.token() });
    const tokenFile = join(serviceAccountDir, "token");
    const { hostname, port } = new URL(server);
    const env = { HOME: serviceAccountDir, KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port };
    let now = 0;
    const transport = new Transport(loadClusterConfig({ env, serviceAccountDir }), { ...systemClock, now: () => now });
    sandbox.signal.addEventListener("abort", () => void transport.close());
    const name = async () => (await whoAmI(new Kube(transport))).username;

    expect(await name()).toBe(first.name);
    writeFileSync(tokenFile, `${await second.token()}\n`);
    now += 60_000;
    expect(await name()).toBe(second.name);

    rmSync(tokenFile);
    now += 60_000;
    expect(await name(), "a token that cannot be read again is kept").toBe(second.name);

    writeFileSync(tokenFile, "expired");
    now += 60_000;
    await transport.endpoint({ path: "/" });
    writeFileSync(tokenFile, await first.token());
    expect(await name()).toBe(first.name);
  });
});
