// tsx bench/gateway.ts [--rounds N]: requests per second through the gateway, a minimal node:http proxy and nginx.
// Needs nginx and wrk on PATH. All three proxy to one nginx, which stands in for a simulated pod.
import { parseArgs } from "node:util";
import type { OperatorProcess } from "../src/devcluster/operator-process.ts";
import { freePort } from "../src/devcluster/ports.ts";
import { CALLER, createSupplier, PORT, simulated, startGateway } from "../test/cluster/suppliers/support.ts";
import type { Sandbox } from "../test/support/sandbox.ts";
import { against, apiCalls, median, onSimulatedCluster, peakMiB, report, spread } from "./measure.ts";

const { values } = parseArgs({ options: { rounds: { type: "string", default: "7" } } });
const ROUNDS = Number(values.rounds);
const SECONDS = 1;
const CONNECTIONS = 32;
const WARM_UP_ROUNDS = 2;
const AT_LEAST = 0.8;

const MINIMAL_PROXY = `
const http = require("node:http");
const [port, host, podPort] = process.argv.slice(1);
const agent = new http.Agent({ keepAlive: true });
http.createServer((request, response) => {
  const { method, url: path, headers } = request;
  const upstream = http.request({ agent, host, port: podPort, method, path, headers }, (reply) => {
    reply.pipe(response.writeHead(reply.statusCode, reply.headers));
  });
  request.pipe(upstream.on("error", () => response.destroy()));
}).listen(port, "127.0.0.1");`;

interface Proxy {
  pid: number;
  url: string;
  /** For wrk. */
  flags?: string[];
}

/** Returns its process id. */
function startNginx(sandbox: Sandbox, servers: string): number {
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  const http = `access_log off; keepalive_requests 1000000000; ${temporary.join(" ")} ${servers}`;
  const folder = sandbox.folder({ conf: `daemon off; master_process off; pid pid; events {} http { ${http} }` });
  return sandbox.spawn("nginx", ["-p", folder, "-c", "conf", "-e", "stderr"]).pid;
}

async function startProxies(sandbox: Sandbox, gateway: OperatorProcess): Promise<Record<string, Proxy>> {
  const token = await (await sandbox.user(CALLER)).token("podwright");
  const startPod = async (name: string, access: string) => {
    const supplier = await createSupplier(sandbox, name, { access, template: simulated({ http: "false" }) });
    const { ip } = (await supplier.put(gateway, "key", { token })).body;
    return { ip: ip as string, url: gateway.gatewayUrl + supplier.proxyPath("key") };
  };
  const [open, guarded] = await Promise.all([startPod("open", "Public"), startPod("guarded", "Token")]);
  startNginx(sandbox, `server { listen ${open.ip}:${PORT}; listen ${guarded.ip}:${PORT}; return 200 "hello\\n"; }`);

  const [minimalPort, nginxPort] = [await freePort(), await freePort()];
  const minimal = sandbox.spawn(process.execPath, ["-e", MINIMAL_PROXY, String(minimalPort), open.ip, String(PORT)]);
  const pass = 'proxy_pass http://pod; proxy_http_version 1.1; proxy_set_header Connection "";';
  const upstream = `upstream pod { server ${open.ip}:${PORT}; keepalive ${CONNECTIONS}; }`;
  const nginx = startNginx(sandbox, `${upstream} server { listen 127.0.0.1:${nginxPort}; location / { ${pass} } }`);

  const plain = {
    minimal: { pid: minimal.pid, url: `http://127.0.0.1:${minimalPort}/` },
    nginx: { pid: nginx, url: `http://127.0.0.1:${nginxPort}/` },
    gateway: { pid: gateway.pid!, url: open.url },
  };
  for (const { url } of Object.values(plain)) await sandbox.until(`${url} answers`, async () => (await fetch(url)).ok);
  const flags = ["-H", `Authorization: Bearer ${token}`];
  return { ...plain, "gateway with a token": { pid: gateway.pid!, url: guarded.url, flags } };
}

async function requestsPerSecond(sandbox: Sandbox, { url, flags = [] }: Proxy): Promise<number> {
  const { code, output } = await sandbox.spawn("wrk", ["-t1", `-c${CONNECTIONS}`, `-d${SECONDS}s`, ...flags, url])
    .result;
  if (code !== 0 || /Non-2xx|Socket errors/.test(output)) throw new Error(`not every request succeeded:\n${output}`);
  return Number(/Requests\/sec:\s+([\d.]+)/.exec(output)![1]);
}

await onSimulatedCluster(async (sandbox) => {
  const gateway = await startGateway(sandbox);
  const proxies = Object.entries(await startProxies(sandbox, gateway));
  const round = async () => {
    const rates: Record<string, number> = {};
    for (const [name, proxy] of proxies) rates[name] = await requestsPerSecond(sandbox, proxy);
    return rates;
  };
  for (let count = 0; count < WARM_UP_ROUNDS; count++) await round();
  const callsBefore = await apiCalls(gateway);
  const rounds: Record<string, number>[] = [];
  while (rounds.length < ROUNDS) rounds.push(await round());
  const calls = (await apiCalls(gateway)) - callsBefore;

  const rows = proxies.map(([name, { pid }]) => {
    const own = rounds.map((rates) => rates[name]!);
    const ratio = median(rounds.map((rates) => rates[name]! / rates.minimal!));
    const verdict = name.startsWith("gateway") ? against(ratio, { atLeast: AT_LEAST }) : ratio.toFixed(2);
    return [name, spread(own, "requests/s"), verdict, peakMiB(pid).toFixed(0)];
  });
  report(`Proxies under ${CONNECTIONS} connections, ${ROUNDS} rounds, in which the gateway made ${calls} API calls`, [
    ["PROXY", "RATE", "AGAINST MINIMAL", "PEAK MIB"],
    ...rows,
  ]);
});
