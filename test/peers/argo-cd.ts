import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { requestToken } from "../../src/devcluster/access.ts";
import { freePort, isListening } from "../../src/devcluster/ports.ts";
import { systemClock } from "../../src/kube/clock.ts";
import { Informer } from "../../src/kube/informer.ts";
import { versionOf } from "../../src/kube/store.ts";
import { namespacedType } from "../../src/kube/resources.ts";
import type { Sandbox } from "../support/fixtures.ts";
import type { RunningCommand } from "../support/running-command.ts";
import { PREFIX } from "./programs.ts";

const API_VERSION = "argoproj.io/v1alpha1";
const Applications = namespacedType<any>(API_VERSION, "Application");
const ARGOCD = join(PREFIX, "bin/argocd");

/** Argo CD's controller needs these kinds to exist, and no schema for them. */
const definitionOf = (kind: string) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `${kind.toLowerCase()}s.argoproj.io` },
  spec: {
    group: "argoproj.io",
    scope: "Namespaced",
    names: { kind, plural: `${kind.toLowerCase()}s` },
    versions: [
      {
        name: "v1alpha1",
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
      },
    ],
  },
});

/** The very text that users are told to put into `argocd-cm`. */
function documentedHealthRule(): object {
  const page = readFileSync(join(import.meta.dirname, "../../docs/gitops.md"), "utf8");
  return parse(/```yaml\n(data:\n {2}resource\.customizations\.health.*?)```/s.exec(page)![1]!).data;
}

/** Argo CD's own controller and repository server, which sync a git repository into the sandbox's namespace. */
export class ArgoCd {
  /** Each health that the Application has had while Synced, in order. Until then, Argo CD may not have seen the App. */
  readonly healths: string[] = [];
  /** `Kind/name` of all that a sync has pruned. */
  readonly pruned = new Set<string>();
  readonly #sandbox: Sandbox;
  readonly #application: { namespace: string; name: string };
  readonly #repository: string;
  readonly #programs: RunningCommand[] = [];
  #watchedVersion = 0;
  #head = "";

  /** The Application has self-heal and pruning on. */
  static async start(sandbox: Sandbox, name: string, tracking: "label" | "annotation"): Promise<ArgoCd> {
    // Its controller listens on every address, and looks for other parts of Argo CD by their cluster's names.
    if (!process.env.PODWRIGHT_NODE_DIR) throw new Error("Argo CD runs only beside the real node: unset KUBECONFIG.");
    const argo = new ArgoCd(sandbox, { namespace: await sandbox.addNamespace(), name });
    await argo.#git("init", "--initial-branch=main");
    await argo.#configure(tracking);
    await argo.#run();
    return argo;
  }

  private constructor(sandbox: Sandbox, application: { namespace: string; name: string }) {
    this.#sandbox = sandbox;
    this.#application = application;
    this.#repository = sandbox.folder();
  }

  /** Writes or removes files, commits, and tells Argo CD, as a webhook would. */
  async commit(files: Record<string, string | object[] | null>): Promise<void> {
    for (const [name, content] of Object.entries(files)) {
      const path = join(this.#repository, name);
      const text = Array.isArray(content) ? content.map((object) => stringify(object)).join("---\n") : content;
      if (text === null) rmSync(path);
      else writeFileSync(path, text);
    }
    await this.#git("add", "--all");
    await this.#git("commit", "--message=Change");
    this.#head = await this.#git("rev-parse", "HEAD");
    await this.refresh();
  }

  /** Returns once Argo CD has compared the repository with the cluster again. */
  async refresh(): Promise<void> {
    const metadata = { annotations: { "argocd.argoproj.io/refresh": "normal" } };
    await this.#sandbox.kube.patch(Applications, this.#application, { metadata });
    await this.#until("it is refreshed", (application) => !application.metadata.annotations);
  }

  /** Waits until the last commit is Synced with this health, and no sync is under way. */
  synced(health: string) {
    return this.#until(
      `it is Synced and ${health}`,
      ({ operation, status }) =>
        !operation &&
        status.sync.revision === this.#head &&
        status.sync.status === "Synced" &&
        status.health.status === health,
    );
  }

  async #until(description: string, condition: (application: any) => boolean) {
    let status: any;
    return this.#sandbox
      .until(
        description,
        async () => {
          const application = await this.#sandbox.kube.get(Applications, this.#application);
          ({ status } = application);
          // `healths` and `pruned` come from a watch, which must have got as far as this read.
          return condition(application) && this.#watchedVersion >= versionOf(application!) && status;
        },
        { timeoutMs: 30_000 },
      )
      .catch((error: Error) => {
        const { sync, health, resources, conditions, operationState } = status ?? {};
        const seen = { sync: sync?.status, health, conditions, operation: operationState?.message, resources };
        const logs = this.#programs.map(({ output }) => output.slice(-1500));
        throw new Error(
          [error.message, JSON.stringify(seen), `pruned: ${[...this.pruned].join()}`, ...logs].join("\n"),
        );
      });
  }

  async #configure(tracking: string): Promise<void> {
    const { apply, kube, kubectl, namespace: destination, signal } = this.#sandbox;
    const { namespace, name } = this.#application;
    const { server, ca } = kube.transport.config;
    const definitions = await apply(definitionOf("Application"), definitionOf("AppProject"));
    await kubectl(["wait", "--for=condition=Established", ...definitions.map((it) => `crd/${it.metadata.name}`)]);
    const bearerToken = await requestToken(kube, { namespace, name: "default" });
    const labels = { "app.kubernetes.io/part-of": "argocd" };
    const everything = [{ group: "*", kind: "*" }];
    await apply(
      {
        apiVersion: "rbac.authorization.k8s.io/v1",
        kind: "ClusterRoleBinding",
        metadata: { name: namespace },
        roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "cluster-admin" },
        subjects: [{ kind: "ServiceAccount", namespace, name: "default" }],
      },
      {
        apiVersion: "v1",
        kind: "ConfigMap",
        metadata: { namespace, name: "argocd-cm", labels },
        data: {
          "application.resourceTrackingMethod": tracking,
          "cluster.inClusterEnabled": "false",
          ...documentedHealthRule(),
        },
      },
      {
        apiVersion: "v1",
        kind: "Secret",
        metadata: { namespace, name: "argocd-secret", labels },
        stringData: { "server.secretkey": "unused" },
      },
      {
        apiVersion: "v1",
        kind: "Secret",
        metadata: { namespace, name: "cluster", labels: { "argocd.argoproj.io/secret-type": "cluster" } },
        stringData: {
          name: "test",
          server,
          namespaces: destination,
          config: JSON.stringify({ bearerToken, tlsClientConfig: { caData: btoa(ca!) } }),
        },
      },
      {
        apiVersion: API_VERSION,
        kind: "AppProject",
        metadata: { namespace, name: "default" },
        spec: { sourceRepos: ["*"], destinations: [{ server, namespace: "*" }], clusterResourceWhitelist: everything },
      },
    );
    await this.#git("commit", "--allow-empty", "--message=Begin");
    await apply({
      apiVersion: API_VERSION,
      kind: "Application",
      metadata: { namespace, name },
      spec: {
        project: "default",
        source: { repoURL: `file://${this.#repository}`, path: ".", targetRevision: "main" },
        destination: { server, namespace: destination },
        syncPolicy: { automated: { prune: true, selfHeal: true } },
      },
    });

    const onChange = (application: any) => {
      const { status } = application;
      this.#watchedVersion = versionOf(application);
      const health = status?.resources?.length && status.sync.status === "Synced" ? status.health.status : undefined;
      if (health && health !== this.healths.at(-1)) this.healths.push(health);
      for (const result of status?.operationState?.syncResult?.resources ?? []) {
        if (result.status === "Pruned") this.pruned.add(`${result.kind}/${result.name}`);
      }
    };
    await new Informer(kube, Applications, { clock: systemClock, namespaces: [namespace], onChange }).start(signal);
  }

  async #run(): Promise<void> {
    const { spawn, folder, until, kubeconfig } = this.#sandbox;
    const [redis, repositories, ...metrics] = await Promise.all(Array.from({ length: 4 }, freePort));
    const home = folder();
    const start = (part: string, ...args: string[]) => {
      const env = {
        // By default all repository servers on a machine take the same socket, and the loser of a race exits.
        ARGOCD_ASK_PASS_SOCK: join(home, "ask-pass.sock"),
        ARGOCD_BINARY_NAME: `argocd-${part}`,
        ARGOCD_GPG_ENABLED: "false",
        ARGOCD_SYNC_WAVE_DELAY: "0",
        HOME: home,
        TMPDIR: home,
      };
      this.#programs.push(spawn(ARGOCD, [`--redis=127.0.0.1:${redis}`, "--loglevel=warn", ...args], { env }));
    };
    spawn(join(PREFIX, "bin/redis-server"), ["--bind", "127.0.0.1", "--port", String(redis), "--save", ""], {
      cwd: home,
    });
    start(
      "repo-server",
      "--address=127.0.0.1",
      `--port=${repositories}`,
      "--disable-tls",
      "--metrics-address=127.0.0.1",
      `--metrics-port=${metrics[0]}`,
    );
    const server = this.#programs[0]!;
    await until(
      "Argo CD's servers listen",
      async () => server.ended || ((await isListening(redis!)) && isListening(repositories!)),
    );
    if (server.ended) throw new Error(`Argo CD's repository server ended:\n${server.output}`);
    start(
      "application-controller",
      `--kubeconfig=${kubeconfig}`,
      `--namespace=${this.#application.namespace}`,
      `--metrics-port=${metrics[1]}`,
      `--repo-server=127.0.0.1:${repositories}`,
      "--repo-server-plaintext",
      "--self-heal-timeout-seconds=1",
    );
  }

  async #git(...args: string[]): Promise<string> {
    const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.test"];
    const env = { GIT_CONFIG_GLOBAL: "/dev/null" };
    const running = this.#sandbox.spawn("git", [...identity, ...args], { cwd: this.#repository, env });
    const { code, stdout, output } = await running.result;
    if (code !== 0) throw new Error(`git ${args.join(" ")}: ${output}`);
    return stdout.trim();
  }
}
