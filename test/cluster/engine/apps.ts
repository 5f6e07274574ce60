import { Apps } from "../../../src/api/app.ts";
import { AppRollouts, hasEnded, phaseOf } from "../../../src/api/rollout.ts";
import { ignoring } from "../../../src/kube/errors.ts";
import { RoleBindings, ServiceAccounts } from "../../../src/kube/resources.ts";
import type { Sandbox } from "../../support/fixtures.ts";

export function configMap(name: string, data: object, metadata = {}) {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name, ...metadata }, data };
}

export function workload(
  kind: string,
  name: string,
  { replicas = 1, container = {}, pod = {}, spec = {}, annotations = {} }: any = {},
) {
  const labels = { app: name };
  const containers = [{ name: "main", image: "example.test/main:1", ...container }];
  return {
    apiVersion: "apps/v1",
    kind,
    metadata: { name },
    spec: {
      replicas: kind === "DaemonSet" || replicas === null ? undefined : replicas,
      selector: { matchLabels: labels },
      template: { metadata: { labels, annotations }, spec: { containers, ...pod } },
      ...spec,
    },
  };
}

export function job(name: string, { annotations = {}, env = {}, spec = {} }: any = {}) {
  const containers = [{ name: "main", image: "example.test/job:1", env: variables(env) }];
  return {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name, annotations },
    spec: { backoffLimit: 0, template: { spec: { restartPolicy: "Never", containers } }, ...spec },
  };
}

export const variables = (env: object) => Object.entries(env).map(([name, value]) => ({ name, value: String(value) }));

export const reading = (name: string, key: string) => ({
  env: [{ name: "VALUE", valueFrom: { configMapKeyRef: { name, key } } }],
});

/** Drives an App through the API alone, as kubectl or a GitOps tool would. */
export class InlineApp {
  readonly sandbox: Sandbox;
  readonly id: { namespace: string; name: string };

  constructor(sandbox: Sandbox, name: string) {
    this.sandbox = sandbox;
    this.id = { namespace: sandbox.namespace, name };
  }

  static async open(sandbox: Sandbox, name = "shop") {
    const metadata = { namespace: sandbox.namespace, name: "podwright-deployer" };
    await sandbox.kube.create(ServiceAccounts, { metadata }).catch(ignoring(409));
    await sandbox.kube.apply(RoleBindings, {
      metadata,
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "edit" },
      subjects: [{ kind: "ServiceAccount", ...metadata }],
    });
    return new InlineApp(sandbox, name);
  }

  /** Returns the generation. */
  async write(spec: any) {
    return (await this.sandbox.kube.apply(Apps, { metadata: this.id, spec }, { fieldManager: "test" })).metadata
      .generation!;
  }

  /** Returns the rollout of this change, once the App has come to rest. */
  async deploy(spec: any) {
    const generation = await this.write(spec);
    await this.atRest();
    return (await this.rollouts()).find((rollout) => rollout.spec.generation === generation)!;
  }

  read() {
    return this.sandbox.kube.get(Apps, this.id);
  }

  atRest() {
    return this.sandbox.until("the App comes to rest", async () => {
      const app = (await this.read())!;
      const { observedGeneration, conditions } = app.status!;
      const { status, reason } = conditions!.find(({ type }) => type === "Reconciling")!;
      const rests = status === "False" || reason === "Paused" || reason === "AwaitingTrigger";
      return observedGeneration === app.metadata.generation && rests && app;
    });
  }

  async rollouts() {
    const labelSelector = `podwright.dev/app=${this.id.name}`;
    const rollouts = await this.sandbox.kube.list(AppRollouts, { namespace: this.id.namespace, labelSelector });
    return rollouts.sort((left, right) => left.spec.revision - right.spec.revision);
  }

  rollout(revision: number, description: string, condition: (rollout: any) => unknown) {
    return this.sandbox.until(`revision ${revision} ${description}`, async () => {
      const rollout = await this.sandbox.kube.get(AppRollouts, { ...this.id, name: `${this.id.name}-${revision}` });
      return rollout && condition(rollout) ? rollout : undefined;
    });
  }

  ended(revision: number) {
    return this.rollout(revision, "ends", (rollout) => hasEnded(phaseOf(rollout)));
  }

  taskRuns(revision: number) {
    return this.rollout(revision, "runs a task", ({ status }) => status.tasks.at(-1).attempts[0].startedAt);
  }

  cancel(revision: number) {
    return this.sandbox.kube.patch(
      AppRollouts,
      { ...this.id, name: `${this.id.name}-${revision}` },
      { spec: { cancel: true } },
    );
  }

  async delete(manner?: string) {
    if (manner) {
      await this.sandbox.kube.patch(Apps, this.id, { metadata: { annotations: { "podwright.dev/deletion": manner } } });
    }
    await this.sandbox.kube.delete(Apps, this.id);
    await this.sandbox.until("the App is gone", async () => !(await this.read()));
  }

  async object(kindAndName: string) {
    const text = await this.sandbox.kubectl([
      "get",
      kindAndName,
      "-o",
      "json",
      "--ignore-not-found",
      "--show-managed-fields",
    ]);
    return text.trim() ? JSON.parse(text) : undefined;
  }

  podUids(name: string) {
    return this.sandbox.podUids(`app=${name}`);
  }
}
