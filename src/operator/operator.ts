import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import { SYSTEM_NAMESPACE } from "../api/names.ts";
import type { ControllerContext } from "../kube/controller.ts";
import { messageOf } from "../kube/errors.ts";
import { campaign, type ElectionOptions } from "../kube/leader.ts";
import { leaderLease } from "./leader-lease.ts";
import { operatorMetrics } from "./metrics.ts";
import type { Part, PartFactory, PartName } from "./part.ts";
import { serveStatus } from "./status-server.ts";

export interface OperatorOptions {
  host: string;
  metricsPort: number;
  identity?: string;
  leaseSeconds: number;
  version: string;
  /** The parts to run. */
  only: readonly PartName[];
  factories: Record<PartName, PartFactory>;
}

/** Runs the parts until `shutdown` aborts, and resolves when they have drained and the Lease is given up. */
export async function runOperator(
  context: ControllerContext,
  options: OperatorOptions,
  shutdown: AbortSignal,
): Promise<void> {
  const { kube, clock, log, registry, namespaces } = context;
  const { host, leaseSeconds, version, only } = options;
  const life = new AbortController();
  const { signal } = life;
  setMaxListeners(0, signal);
  shutdown.addEventListener("abort", () => life.abort());
  const { leading } = operatorMetrics(registry, kube.transport, version);

  const parts: Part[] = [];
  let hasSeenLease = false;
  // An outage of the API server leaves a replica ready, since its gateway goes on serving.
  const whyNotReady = (): string | undefined => {
    if (signal.aborted) return "shutting down";
    if (!hasSeenLease) return "has not yet reached the leader's Lease";
    return parts.every((part) => part.isReady?.() ?? true) ? undefined : "caches are filling";
  };
  const status = await serveStatus({ host, port: options.metricsPort, registry, whyNotReady });
  // Holding the port proves that an earlier process with this identity is dead.
  const identity = options.identity ?? `${hostname()}_${host}:${status.port}`;
  try {
    for (const name of only) {
      const partContext = { ...context, log: log.child({ part: name }), identity, host };
      parts.push(await options.factories[name]({ ...partContext, systemNamespace: SYSTEM_NAMESPACE }));
    }
    const ports = Object.assign({ metricsPort: status.port }, ...parts.map((part) => part.ports)) as object;
    log.info({ version, identity, parts: only, namespaces, ...ports }, "listening");

    const election: ElectionOptions = {
      kube,
      clock,
      identity,
      leaseSeconds,
      lease: leaderLease(namespaces, only, version),
      onContact: () => (hasSeenLease = true),
      onError: (error) => log.warn({ error: messageOf(error) }, "cannot reach the leader's Lease"),
    };
    const lead = async (term: AbortSignal): Promise<void> => {
      log.info("leading");
      leading.set(1);
      term.addEventListener("abort", () => {
        leading.set(0);
        log.info("no longer leading");
      });
      await Promise.all(parts.map(async (part) => part.lead?.(term)));
    };
    const jobs = [campaign(election, signal, lead), ...parts.map(async (part) => part.serve?.(signal))];
    // If one fails the rest stop too: half an operator would look alive and do nothing.
    await Promise.all(jobs).finally(() => {
      life.abort();
      return Promise.allSettled(jobs);
    });
    log.info("stopped");
  } finally {
    status.close();
  }
}
