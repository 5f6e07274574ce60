import { backoffMs, type Clock } from "./clock.ts";

/** Nothing: done until the next event. */
export type Outcome = { againInMs: number } | undefined;

export interface QueueOptions {
  clock: Pick<Clock, "after">;
  concurrency: number;
  /** For keys that start with a namespace and a slash: how many of one namespace's may run at once. */
  perNamespace?: number;
  reconcile: (key: string) => Promise<Outcome>;
  /** The key is tried again with back-off; this only reports the failure. */
  onError: (error: unknown, key: string) => void;
}

/** Runs each key at most once at a time. A key added while it runs is run once more afterwards. */
export class WorkQueue {
  readonly #options: QueueOptions;
  readonly #waiting = new Set<string>();
  readonly #running = new Map<string, Promise<void>>();
  /** For each key that was put off, how to cancel that. */
  readonly #timers = new Map<string, () => void>();
  readonly #failures = new Map<string, number>();
  #open = false;

  constructor(options: QueueOptions) {
    this.#options = options;
  }

  get depth(): number {
    return this.#waiting.size;
  }

  add(key: string): void {
    this.#waiting.add(key);
    // Deferred, so that a burst of events for one key makes one run.
    queueMicrotask(() => this.#fill());
  }

  /** Works until `signal` aborts, then resolves when the runs under way have ended. */
  async run(signal: AbortSignal): Promise<void> {
    this.#open = !signal.aborted;
    this.#fill();
    if (this.#open) await new Promise((aborted) => signal.addEventListener("abort", aborted, { once: true }));
    this.#open = false;
    await Promise.all(this.#running.values());
    // What was put off is still owed, should the queue be run again.
    for (const [key, cancel] of this.#timers) {
      cancel();
      this.#waiting.add(key);
    }
    this.#timers.clear();
  }

  #fill(): void {
    for (const key of this.#waiting) {
      if (!this.#open || this.#running.size >= this.#options.concurrency) return;
      if (this.#running.has(key) || this.#hasItsShare(key)) continue;
      this.#waiting.delete(key);
      const run = this.#work(key).finally(() => {
        this.#running.delete(key);
        this.#fill();
      });
      this.#running.set(key, run);
    }
  }

  #hasItsShare(key: string): boolean {
    const { perNamespace } = this.#options;
    if (perNamespace === undefined) return false;
    const namespace = key.slice(0, key.indexOf("/") + 1);
    return [...this.#running.keys()].filter((other) => other.startsWith(namespace)).length >= perNamespace;
  }

  async #work(key: string): Promise<void> {
    this.#timers.get(key)?.();
    this.#timers.delete(key);
    try {
      const outcome = await this.#options.reconcile(key);
      this.#failures.delete(key);
      if (outcome) this.#addLater(key, outcome.againInMs);
    } catch (error) {
      if (!this.#open) return void this.#waiting.add(key);
      const failures = this.#failures.get(key) ?? 0;
      this.#failures.set(key, failures + 1);
      this.#options.onError(error, key);
      this.#addLater(key, backoffMs(failures, 20, 30_000));
    }
  }

  #addLater(key: string, ms: number): void {
    const cancel = this.#options.clock.after(ms, () => this.add(key));
    this.#timers.set(key, cancel);
  }
}
