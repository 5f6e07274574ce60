import { randomBytes } from "node:crypto";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { get } from "node:https";
import { delimiter, join } from "node:path";
import { minorOf } from "../install/versions.ts";
import { type Access, kubeconfigFor } from "./access.ts";
import { Authority } from "./certificates.ts";
import { Daemon } from "./daemon.ts";
import { freePort, isListening } from "./ports.ts";
import type { ProgramName, Programs } from "./programs.ts";
import { waitFor } from "./wait.ts";

export interface ControlPlaneOptions {
  programs: Programs;
  /** Gets etcd's data, the keys and each program's log. */
  directory: string;
  /** Set when real kubelets will join: where they and their pods reach the API server, and by which other names. */
  serve?: { address: string; port: number; aliases: readonly string[] };
  /** Added last, so they override ours. */
  apiServerArgs?: readonly string[];
  signal: AbortSignal;
  onCrash: (error: Error) => void;
}

/** Simulated nodes send no heartbeats, and the API server refuses their pods' loopback addresses as endpoints. */
const NEED_REAL_NODES = ["nodelifecycle", "endpoint", "endpointslice", "endpointslicemirroring"];

/** A real etcd, API server, controller manager and scheduler. Every port needs a credential from `directory`. */
export class ControlPlane {
  readonly authority: Authority;
  /** An administrator's credentials. */
  readonly access: Access & { user: { token: string } };
  /** The path of a kubeconfig with `access`. */
  readonly kubeconfig: string;
  readonly etcdUrl: string;
  readonly #options: ControlPlaneOptions;
  readonly #etcd: Daemon;
  readonly #etcdPort: number;
  readonly #apiServer: Daemon;
  readonly #controllers: Daemon[];

  static async create(options: ControlPlaneOptions): Promise<ControlPlane> {
    const api = options.serve?.port ?? (await freePort());
    return new ControlPlane(options, { api, etcd: await freePort(), peer: await freePort() });
  }

  private constructor(options: ControlPlaneOptions, ports: { api: number; etcd: number; peer: number }) {
    const address = options.serve?.address ?? "127.0.0.1";
    this.#options = options;
    this.authority = new Authority();
    this.access = {
      server: `https://${address}:${ports.api}`,
      ca: this.authority.cert,
      user: { token: randomBytes(24).toString("hex") },
    };
    this.kubeconfig = join(options.directory, "kubeconfig");
    this.#writeFiles(address);

    this.#etcdPort = ports.etcd;
    const etcdUrl = `https://127.0.0.1:${ports.etcd}`;
    this.etcdUrl = etcdUrl;
    this.#etcd = this.#daemon("etcd", etcdArgs(etcdUrl, `https://127.0.0.1:${ports.peer}`));
    this.#apiServer = this.#daemon("kube-apiserver", apiServerArgs(options, address, ports.api, etcdUrl));
    const client = [
      "--kubeconfig=kubeconfig",
      "--leader-elect=false",
      "--secure-port=0",
      "--kube-api-qps=1000",
      "--kube-api-burst=2000",
    ];
    const disabled = options.serve ? [] : NEED_REAL_NODES;
    this.#controllers = [
      this.#daemon("kube-scheduler", client),
      this.#daemon("kube-controller-manager", [
        ...client,
        `--controllers=${["*", ...disabled.map((name) => `-${name}`)].join(",")}`,
        "--root-ca-file=ca.crt",
        "--service-account-private-key-file=accounts.key",
        "--flex-volume-plugin-dir=volume-plugins",
        "--pvclaimbinder-sync-period=2s",
      ]),
    ];
  }

  /** Starts etcd and the API server, or whichever of them is stopped, and waits until requests are served. */
  async startApiServer(): Promise<void> {
    const { signal } = this.#options;
    this.#etcd.start();
    // An API server that finds etcd's port closed backs off for a second.
    await waitFor("etcd", signal, () => isListening(this.#etcdPort));
    this.#apiServer.start();
    await waitFor("the API server", signal, () => isReady(this.access));
  }

  async stopApiServer(): Promise<void> {
    await this.#apiServer.stop();
  }

  /** Install CRDs before this: the garbage collector looks for new kinds only every 30 s. */
  startControllers(): void {
    for (const daemon of this.#controllers) daemon.start();
  }

  /** `env`, changed so that a command uses this cluster and a kubectl and helm that suit it. */
  environment(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
    const { directory } = this.#options;
    return {
      ...env,
      KUBECONFIG: this.kubeconfig,
      KUBECACHEDIR: join(directory, "kubectl-cache"),
      PATH: [join(directory, "bin"), env.PATH].filter(Boolean).join(delimiter),
    };
  }

  /** Nothing in a throwaway cluster is worth a graceful shutdown. */
  async stop(): Promise<void> {
    await Promise.all([...this.#controllers, this.#apiServer, this.#etcd].map((daemon) => daemon.stop()));
  }

  #writeFiles(address: string): void {
    const { directory, programs, serve } = this.#options;
    const hosts = ["127.0.0.1", "localhost", address, ...(serve?.aliases ?? [])];
    const server = this.authority.issue({ name: "control-plane", groups: ["system:masters"], hosts });
    const files = {
      "ca.crt": this.authority.cert,
      "server.crt": server.cert,
      "server.key": server.key,
      "accounts.key": this.authority.issue({ name: "service-accounts" }).key,
      "tokens.csv": `${this.access.user.token},admin,admin,system:masters\n`,
      kubeconfig: kubeconfigFor(this.access),
    };
    for (const [name, text] of Object.entries(files)) writeFileSync(join(directory, name), text, { mode: 0o600 });
    mkdirSync(join(directory, "bin"));
    for (const name of ["kubectl", "helm"] as const) symlinkSync(programs.paths[name], join(directory, "bin", name));
  }

  #daemon(name: ProgramName, args: string[]): Daemon {
    const { programs, directory, onCrash } = this.#options;
    // A bare environment keeps out proxies and ETCD_* settings. GOGC trades memory for a quicker start.
    return new Daemon({ name, program: programs.paths[name], args, directory, env: { GOGC: "400" }, onCrash });
  }
}

function etcdArgs(clientUrl: string, peerUrl: string): string[] {
  const mutualTls = (prefix: string): string[] => [
    `--${prefix}cert-file=server.crt`,
    `--${prefix}key-file=server.key`,
    `--${prefix}trusted-ca-file=ca.crt`,
    `--${prefix}client-cert-auth`,
  ];
  return [
    "--data-dir=etcd",
    `--listen-client-urls=${clientUrl}`,
    `--advertise-client-urls=${clientUrl}`,
    `--listen-peer-urls=${peerUrl}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    `--initial-cluster=default=${peerUrl}`,
    ...mutualTls(""),
    ...mutualTls("peer-"),
    "--heartbeat-interval=50",
    "--election-timeout=250",
    "--unsafe-no-fsync",
    "--logger=zap",
  ];
}

function apiServerArgs(options: ControlPlaneOptions, address: string, port: number, etcdUrl: string): string[] {
  const simulated = [
    "--endpoint-reconciler-type=none",
    "--disable-admission-plugins=TaintNodesByCondition",
    // Otherwise a webhook is called at its Service's address, which would leave this machine.
    "--enable-aggregator-routing",
  ];
  return [
    `--bind-address=${options.serve ? "0.0.0.0" : address}`,
    `--advertise-address=${address}`,
    `--secure-port=${port}`,
    "--tls-cert-file=server.crt",
    "--tls-private-key-file=server.key",
    "--client-ca-file=ca.crt",
    "--token-auth-file=tokens.csv",
    "--authorization-mode=RBAC",
    `--etcd-servers=${etcdUrl}`,
    "--etcd-cafile=ca.crt",
    "--etcd-certfile=server.crt",
    "--etcd-keyfile=server.key",
    "--kubelet-client-certificate=server.crt",
    "--kubelet-client-key=server.key",
    "--kubelet-preferred-address-types=InternalIP",
    "--service-account-key-file=accounts.key",
    "--service-account-signing-key-file=accounts.key",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-cluster-ip-range=10.96.0.0/16",
    "--allow-privileged",
    "--enable-priority-and-fairness=false",
    "--profiling=false",
    ...(options.serve ? [] : simulated),
    // In 1.34 this feature keeps asking etcd 3.4 for something that it cannot give.
    ...(minorOf(options.programs.version) === 34 ? ["--feature-gates=SizeBasedListCostEstimate=false"] : []),
    ...(options.apiServerArgs ?? []),
  ];
}

function isReady({ server, ca, user }: ControlPlane["access"]): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const options = { ca, agent: false, timeout: 5000, headers: { authorization: `Bearer ${user.token}` } };
    const request = get(`${server}/readyz`, options, (response) => resolve(response.resume().statusCode === 200));
    request.on("error", reject).on("timeout", () => request.destroy(new Error("no answer")));
  });
}
