import { workloadFromKey } from "./workload-name.ts";

/**
 * Limits how many workloads restart at once. Those that must wait are woken in the order in which they asked, except that
 * a namespace with no restart under way goes first: one tenant's stuck restarts must not keep the others in line.
 */
export class Pacer {
  readonly #limit: number;
  readonly #wake: (key: string) => void;
  readonly #restarting = new Set<string>();
  readonly #waiting = new Set<string>();

  constructor(limit: number, wake: (key: string) => void) {
    this.#limit = limit;
    this.#wake = wake;
  }

  get restarting(): number {
    return this.#restarting.size;
  }

  get waiting(): number {
    return this.#waiting.size;
  }

  /** Takes a place, or else joins the line. */
  admit(key: string): boolean {
    const admitted = this.#restarting.has(key) || this.#restarting.size < this.#limit;
    if (admitted) this.occupy(key);
    else this.#waiting.add(key);
    return admitted;
  }

  /** For a restart that is already under way, so even beyond the limit. */
  occupy(key: string): void {
    this.#waiting.delete(key);
    this.#restarting.add(key);
  }

  /** Gives up a place, or leaves the line. */
  leave(key: string): void {
    if (!this.#restarting.delete(key) && !this.#waiting.delete(key)) return;
    const free = Math.max(this.#limit - this.#restarting.size, 0);
    const busy = new Set([key, ...this.#restarting].map(namespaceOf));
    const isBusy = (waiter: string): number => Number(busy.has(namespaceOf(waiter)));
    for (const next of [...this.#waiting].sort((a, b) => isBusy(a) - isBusy(b)).slice(0, free)) this.#wake(next);
  }
}

function namespaceOf(key: string): string {
  return workloadFromKey(key).namespace;
}
