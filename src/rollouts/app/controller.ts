import { type AppRollout, type Phase, phaseOf } from "../../api/rollout.ts";
import { Lookout } from "../../drift/lookout.ts";
import { driftMetrics } from "../../drift/metrics.ts";
import { backoffMs } from "../../kube/clock.ts";
import type { Controller, ControllerContext } from "../../kube/controller.ts";
import { isConflict, messageOf } from "../../kube/errors.ts";
import { FEW_WORKLOADS } from "../../kube/lister.ts";
import { Mirrors } from "../../kube/mirrors.ts";
import { type Outcome, WorkQueue } from "../../kube/queue.ts";
import { keyOf, nameFromKey } from "../../kube/types.ts";
import type { Renderer } from "../../packages/model.ts";
import type { Wake } from "../../steps/result.ts";
import type { ReconcileContext } from "../context.ts";
import { rolloutMetrics } from "../metrics.ts";
import { Background } from "../run/background.ts";
import { AppCache } from "./app-cache.ts";
import { HistoryCache } from "./history-cache.ts";
import { OwnBindings } from "./own-bindings.ts";
import { reconcile } from "./reconcile.ts";
import { Wakers } from "./wakers.ts";

/** Far more than can be busy, so that a few huge Apps never hold up the rest. */
const APPS_AT_ONCE = 32;
/** So that one tenant's Apps cannot take every place. */
const APPS_AT_ONCE_PER_NAMESPACE = 8;

const BACK_OFF = { firstMs: 250, longestMs: 30_000 };

export function appController(context: ControllerContext, render: Renderer): Controller {
  const metrics = { metrics: rolloutMetrics(context.registry), driftMetrics: driftMetrics(context.registry) };
  return (signal) =>
    new AppController({ ...context, kube: context.kube.withSignal(signal) }, render, metrics).run(signal);
}

/** An App's unfinished rollout, as this process last saw it. */
interface Unfinished {
  phase: Phase;
  /** How many reconciles in a row have met a refusal. */
  refusals: number;
}

/** What lasts while this process leads. None of it is needed to take over: it only wakes reconciles and saves reads. */
class AppController {
  readonly #context: ControllerContext;
  readonly #shared: Pick<
    ReconcileContext,
    "kube" | "clock" | "render" | "metrics" | "driftMetrics" | "lookout" | "mirrors" | "namespaces"
  >;
  /** By App, then by the rollout's UID. */
  readonly #backgrounds = new Map<string, Map<string, Background>>();
  readonly #queue: WorkQueue;
  readonly #wakers: Wakers;
  readonly #apps: AppCache;
  readonly #history: HistoryCache;
  readonly #ownBindings: OwnBindings | undefined;
  readonly #unfinished = new Map<string, Unfinished>();

  constructor(
    context: ControllerContext,
    render: Renderer,
    metrics: Pick<ReconcileContext, "metrics" | "driftMetrics">,
  ) {
    const { kube, clock } = context;
    this.#context = context;
    const lookout = new Lookout(context, (key) => this.#queue.add(key));
    const mirrors = new Mirrors(kube, clock, (key) => this.#queue.add(key));
    this.#shared = { kube, clock, render, ...metrics, lookout, mirrors, namespaces: context.namespaces };
    this.#queue = new WorkQueue({
      clock,
      concurrency: APPS_AT_ONCE,
      perNamespace: APPS_AT_ONCE_PER_NAMESPACE,
      reconcile: (key) => this.#reconcile(key),
      onError: (error, key) => this.#report(error, key),
    });
    this.#wakers = new Wakers(kube, clock, (key) => this.#queue.add(key));
    this.#apps = new AppCache(context, ({ metadata }) => this.#wake(keyOf(metadata)));
    this.#history = new HistoryCache(context, (key) => this.#wake(key));
    this.#ownBindings =
      context.namespaces && new OwnBindings(context, (namespace) => this.#apps.countIn(namespace) > 0);
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.all([this.#apps.start(signal), this.#history.start(signal)]);
    await Promise.all([this.#queue.run(signal), this.#ownBindings?.run(signal)]);
    this.#wakers.close();
    this.#shared.lookout.close();
    this.#shared.mirrors.close();
    this.#shared.driftMetrics.drifted.clear();
    for (const key of this.#backgrounds.keys()) this.#closeBackgrounds(key, undefined);
    this.#shared.metrics.unfinished.reset();
  }

  #wake(key: string): void {
    this.#queue.add(key);
    this.#ownBindings?.review(nameFromKey(key).namespace);
  }

  async #reconcile(key: string): Promise<Outcome> {
    const app = nameFromKey(key);
    const { rollout, wake = {} } = await reconcile({
      ...this.#shared,
      app,
      log: this.#context.log.child({ namespace: app.namespace, app: app.name }),
      cachedApp: (name) => this.#apps.get(name),
      cachedDependants: () => this.#apps.dependantsOf(app),
      cachedHistory: () => this.#history.of(key),
      isCrowded: this.#apps.countIn(app.namespace) > FEW_WORKLOADS,
      backgroundOf: ({ metadata }) => this.#backgroundOf(key, metadata.uid),
    });
    this.#wakers.set(key, wake.on ?? []);
    const isGoing = this.#apps.get(app)?.metadata.deletionTimestamp !== undefined || !this.#apps.get(app);
    if (isGoing) this.#shared.lookout.forget(key);
    else if (rollout) this.#shared.lookout.suspend(key);
    if (isGoing || rollout) this.#shared.driftMetrics.drifted.delete(key);
    this.#closeBackgrounds(key, rollout?.metadata.uid);
    const refusals = this.#noteUnfinished(key, rollout, wake);
    const retryMs = wake.backOff ? backoffMs(refusals - 1, BACK_OFF.firstMs, BACK_OFF.longestMs) : Infinity;
    const againInMs = Math.min(wake.inMs ?? Infinity, retryMs);
    return againInMs === Infinity ? undefined : { againInMs };
  }

  #backgroundOf(key: string, uid: string): Background {
    const { kube, clock } = this.#context;
    const own = this.#backgrounds.get(key) ?? new Map<string, Background>();
    const background = own.get(uid) ?? new Background(kube, clock, () => this.#queue.add(key));
    this.#backgrounds.set(key, own.set(uid, background));
    return background;
  }

  /** However a rollout has left, even by force, nothing of it stays in memory. */
  #closeBackgrounds(key: string, unfinishedUid: string | undefined): void {
    const own = this.#backgrounds.get(key);
    for (const [uid, background] of own ?? []) {
      if (uid === unfinishedUid) continue;
      background.close();
      own?.delete(uid);
    }
    if (own?.size === 0) this.#backgrounds.delete(key);
  }

  /** Returns how many reconciles in a row have met a refusal. */
  #noteUnfinished(key: string, rollout: AppRollout | undefined, { backOff }: Wake): number {
    const { unfinished } = this.#shared.metrics;
    const before = this.#unfinished.get(key);
    if (before) unfinished.dec({ phase: before.phase });
    this.#unfinished.delete(key);
    if (!rollout) return 0;
    const phase = phaseOf(rollout);
    // A slow plan is waited for between its failures, which must not pass for a recovery.
    const earlier = before?.phase === phase && (backOff || phase === "Pending") ? before.refusals : 0;
    const refusals = earlier + (backOff ? 1 : 0);
    unfinished.inc({ phase });
    this.#unfinished.set(key, { phase, refusals });
    return refusals;
  }

  #report(error: unknown, key: string): void {
    const { namespace, name: app } = nameFromKey(key);
    if (isConflict(error)) {
      return this.#context.log.debug({ namespace, app, error: error.message }, "reading again after a conflict");
    }
    this.#shared.metrics.errors.inc();
    this.#context.log.warn({ namespace, app, error: messageOf(error) }, "an App could not be reconciled");
  }
}
