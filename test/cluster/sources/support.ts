import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect } from "vitest";
import { Apps } from "../../../src/api/app.ts";
import { AppRollouts, rolloutName } from "../../../src/api/rollout.ts";
import { Pods } from "../../../src/kube/resources.ts";
import { test as base, type Sandbox } from "../../support/fixtures.ts";
import type { CliOptions } from "../../support/sandbox.ts";
import { shared } from "../../support/shared.ts";

export const SHOP_CHART = join(import.meta.dirname, "../../fixtures/shop-chart");

const operatorIn = shared((sandbox) => sandbox.startOperator());

/** `shop` is one namespace and one operator for the whole file, so each test names its own App. */
export const test = base.extend<{ shop: Shop }>({
  async shop({ fileSandbox }, use) {
    await operatorIn(fileSandbox);
    await use(new Shop(fileSandbox));
  },
});

export class Shop {
  readonly sandbox: Sandbox;

  constructor(sandbox: Sandbox) {
    this.sandbox = sandbox;
  }

  /** Runs a command that must succeed, and gives what it printed. */
  async run(args: string[], options?: CliOptions): Promise<string> {
    const { code, output } = await this.sandbox.cli(args, options);
    expect(code, `podwright ${args.join(" ")}\n${output}`).toBe(0);
    return output;
  }

  /** Runs a command that must be refused as bad input. */
  async refused(args: string[], options?: CliOptions): Promise<string> {
    const { code, output } = await this.sandbox.cli(args, options);
    expect(code, `podwright ${args.join(" ")}\n${output}`).toBe(2);
    return output;
  }

  async helm(args: string[]): Promise<string> {
    const { code, stdout, output } = await this.sandbox.spawn("helm", args).result;
    expect(code, output).toBe(0);
    return stdout;
  }

  /** `undefined` if there is no such object. */
  async get(kindAndName: string): Promise<any> {
    const json = await this.sandbox.kubectl(["get", kindAndName, "--ignore-not-found", "--output=json"]);
    return json ? JSON.parse(json) : undefined;
  }

  podUids(app: string): Promise<string[]> {
    return this.sandbox.podUids(`app=${app}`);
  }

  app(name: string) {
    return this.sandbox.kube.get(Apps, { namespace: this.sandbox.namespace, name });
  }

  async latestRollout(app: string) {
    const name = rolloutName(app, (await this.app(app))!.status!.revision!);
    return (await this.sandbox.kube.get(AppRollouts, { namespace: this.sandbox.namespace, name }))!;
  }

  async tasksRun(app: string): Promise<string[]> {
    return (await this.latestRollout(app)).status?.tasks?.map(({ name }) => name) ?? [];
  }

  /** From now on, tells `onEvent` of every change to a pod, in the API server's order. */
  async watchPods(onEvent: (type: string, pod: any) => void): Promise<void> {
    const { kube, namespace, signal } = this.sandbox;
    const { resourceVersion } = await kube.snapshot(Pods, { namespace }, () => undefined);
    const path = `/api/v1/namespaces/${namespace}/pods`;
    const { body } = await kube.withSignal(signal).open({ path, query: { watch: true, resourceVersion } });
    createInterface({ input: body })
      .on("error", () => {})
      .on("line", (line) => {
        const { type, object } = JSON.parse(line);
        onEvent(type, object);
      });
  }
}

/** One pod labelled `app=NAME`. */
export function workload(name: string, kind = "Deployment", container = ""): string {
  return `apiVersion: apps/v1
kind: ${kind}
metadata: {name: ${name}, labels: {app: ${name}}}
spec:
  selector: {matchLabels: {app: ${name}}}
  template:
    metadata: {labels: {app: ${name}}}
    spec: {containers: [{name: main, image: "web:1", ${container}}]}
`;
}
