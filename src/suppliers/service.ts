import { PodSuppliers, SupplierLabel } from "../api/pod-supplier.ts";
import type { ControllerContext } from "../kube/controller.ts";
import { messageOf } from "../kube/errors.ts";
import { Informer } from "../kube/informer.ts";
import { Pods } from "../kube/resources.ts";
import { ClaimController } from "./claim-controller.ts";
import type { SupplyContext } from "./context.ts";
import { Holds } from "./holds.ts";
import { Journal } from "./journal.ts";
import { KeyedStarter } from "./keyed-starter.ts";
import { openLane } from "./lane.ts";
import { holdsOn, versionOf } from "./marks.ts";
import { SupplierMetrics } from "./metrics.ts";
import { PodController } from "./pod-controller.ts";
import { PodIndex, trimmed } from "./pod-index.ts";
import { Pool } from "./pool.ts";
import { watchFailureLogger } from "./queues.ts";
import { Replica } from "./replica.ts";
import { SharedStarter } from "./shared-starter.ts";
import { StrayController } from "./stray-controller.ts";
import { SupplierController } from "./supplier-controller.ts";
import { SupplierIndex } from "./supplier-index.ts";
import { Supply } from "./supply.ts";

export interface ServiceOptions {
  identity: string;
  systemNamespace: string;
  outageSeconds: number;
}

/** All that one replica does for suppliers, short of speaking HTTP. */
export interface SupplierService {
  suppliers: SupplierIndex;
  pods: PodIndex;
  supply: Supply;
  replica: Replica;
  /** Calls `onSynced` once it knows the cluster's suppliers and pods, and works until `signal` aborts. */
  run(signal: AbortSignal, onSynced: () => void): Promise<void>;
}

export function createSupplierService(base: ControllerContext, options: ServiceOptions): SupplierService {
  const { kube, clock, log, namespaces } = base;
  const calls = new AbortController();
  const api = openLane(kube, { width: 32, timeoutMs: 15_000, signal: calls.signal });
  const suppliers = new SupplierIndex(api, namespaces);
  const pods = new PodIndex();
  const metrics = new SupplierMetrics(base.registry);
  const context: SupplyContext = { kube, clock, log, namespaces, api, suppliers, pods, metrics };

  const supplierWatch = new Informer(kube, PodSuppliers, {
    clock,
    namespaces,
    onChange: (supplier, { deleted }) => (deleted ? suppliers.forget(supplier) : suppliers.observe(supplier)),
    onError: watchFailureLogger(context, PodSuppliers.kind),
  });
  const podWatch = new Informer(kube, Pods, {
    clock,
    namespaces,
    labelSelector: SupplierLabel.supplier,
    trim: trimmed,
    onChange: (pod, { deleted }) => (deleted ? pods.forget(pod, versionOf(pod)) : pods.observe(pod)),
    onError: watchFailureLogger(context, Pods.kind),
  });

  const replica = new Replica({
    ...options,
    // A lane of its own: a crowd of callers must not delay the proof of life.
    api: openLane(kube, { width: 4, timeoutMs: 5000, signal: calls.signal }),
    clock,
    log,
    namespace: options.systemNamespace,
    onDeparture: () => podController.review((pod) => holdsOn(pod).length > 0),
  });
  const journal = new Journal(context);
  const holds = new Holds(context, clock, replica);
  const pool = new Pool(context, clock);
  const podController: PodController = new PodController(context, {
    journal,
    holds,
    replica,
    isWatched: ({ metadata }) => podWatch.get(metadata)?.metadata.uid === metadata.uid,
  });
  const controllers = [
    replica,
    podController,
    new SupplierController(context, { journal, pool }),
    new ClaimController(context),
    new StrayController(context, journal),
  ];
  const starter = new SharedStarter(context, { journal, pool, keyed: new KeyedStarter(context) });
  const supply = new Supply(context, { journal, holds, starter });

  async function run(signal: AbortSignal, onSynced: () => void): Promise<void> {
    await Promise.all([supplierWatch.start(signal), podWatch.start(signal)]);
    if (signal.aborted) return;
    onSynced();
    // Calls that are under way, and the farewell, get a moment to finish; a silent API server gets no more.
    signal.addEventListener("abort", () => setTimeout(() => calls.abort(), 2000).unref());
    await Promise.all(controllers.map((controller) => controller.run(signal)));
    await replica.leave().catch((error: unknown) => log.warn({ error: messageOf(error) }, "holds are left to lapse"));
  }

  return { suppliers, pods, supply, replica, run };
}
