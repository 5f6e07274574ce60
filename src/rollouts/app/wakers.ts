import type { Kube } from "../../kube/client.ts";
import type { Clock } from "../../kube/clock.ts";
import { watch } from "../../kube/watch.ts";
import type { Interest } from "../../steps/result.ts";

/** Watches that last only while an App waits for something. */
export class Wakers {
  readonly #kube: Kube;
  readonly #clock: Clock;
  readonly #wake: (key: string) => void;
  readonly #watches = new Map<string, Map<string, AbortController>>();

  constructor(kube: Kube, clock: Clock, wake: (key: string) => void) {
    this.#kube = kube;
    this.#clock = clock;
    this.#wake = wake;
  }

  /** Replaces the interests of `key`. */
  set(key: string, interests: readonly Interest[]): void {
    const old = this.#watches.get(key);
    const next = new Map<string, AbortController>();
    for (const interest of interests) {
      const { user, type, namespace, labelSelector, fieldSelector } = interest;
      const id = JSON.stringify([user, type.apiVersion, type.plural, namespace, labelSelector, fieldSelector]);
      next.set(id, next.get(id) ?? old?.get(id) ?? this.#start(key, interest));
    }
    for (const [id, controller] of old ?? []) if (!next.has(id)) controller.abort();
    if (next.size > 0) this.#watches.set(key, next);
    else this.#watches.delete(key);
  }

  close(): void {
    for (const key of this.#watches.keys()) this.set(key, []);
  }

  /** The first list wakes too, so nothing is missed before it. So does a failure: a watch that is refused becomes a poll. */
  #start(key: string, { user, type, ...scope }: Interest): AbortController {
    const controller = new AbortController();
    const options = {
      ...scope,
      metadataOnly: true,
      mayBeStale: true,
      changesOnly: true,
      clock: this.#clock,
      signal: controller.signal,
      keep: () => undefined,
    };
    void (async () => {
      for await (const _event of watch(this.#kube.as(user), type, options)) this.#wake(key);
    })();
    return controller;
  }
}
