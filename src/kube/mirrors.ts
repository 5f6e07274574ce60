import type { Kube, ListOptions } from "./client.ts";
import type { Clock } from "./clock.ts";
import { collectionKey, type Lister } from "./lister.ts";
import { selectionOf } from "./selector.ts";
import type { KubeObject, ResourceType, Stored } from "./types.ts";
import { watch } from "./watch.ts";

/** Somebody who lists from mirrors. */
export interface Reader {
  /** Handed to `wake` once something that it has listed is no longer so. */
  key: string;
  /** The account to read as. The client's own by default. */
  user?: string;
  /** A `performance.now()`. Every write before it is in the answer. */
  notBefore?: number;
}

/** A mirror lists again this often, which bounds its lag even if its watch has died in silence. */
const TERM_MS = 15_000;
/** A mirror holds whole objects, so this bounds the memory. Further readers ask the server. */
const MOST_MIRRORS = 24;
const PAUSE_AFTER_FAILURE_MS = 1000;

/** Copies of whole collections, kept only while many lists ask for parts of them. They may lag, so they only suggest. */
export class Mirrors {
  readonly #kube: Kube;
  readonly #clock: Clock;
  readonly #wake: (key: string) => void;
  readonly #mirrors = new Map<string, Mirror>();

  constructor(kube: Kube, clock: Clock, wake: (key: string) => void) {
    this.#kube = kube;
    this.#clock = clock;
    this.#wake = wake;
  }

  listerFor(reader: Reader): Lister {
    const kube = reader.user ? this.#kube.as(reader.user) : this.#kube;
    return {
      list: <T extends KubeObject>(type: ResourceType<T>, options: ListOptions = {}): Promise<Stored<T>[]> => {
        const { namespace } = options;
        // Most Events are of the type Normal, which nobody asks for.
        const fieldSelector = options.fieldSelector?.match(/^type=\w+/)?.[0];
        const key = `${reader.user ?? ""} ${collectionKey(type, namespace)} ${fieldSelector ?? ""}`;
        if (!this.#mirrors.has(key) && this.#mirrors.size < MOST_MIRRORS) {
          const onClose = (): void => void this.#mirrors.delete(key);
          const source = { kube, clock: this.#clock, type, namespace, fieldSelector, wake: this.#wake, onClose };
          this.#mirrors.set(key, new Mirror(source));
        }
        return (this.#mirrors.get(key)?.list(options, reader) as Promise<Stored<T>[]>) ?? kube.list(type, options);
      },
    };
  }

  close(): void {
    for (const mirror of this.#mirrors.values()) mirror.close();
  }
}

/** Which fields each manager owns is half of a pod, and no reader asks. When each one wrote stays. */
function withoutFieldSets(object: Stored): Stored {
  const managedFields = object.metadata.managedFields?.map(({ fieldsV1: _fields, ...entry }) => entry);
  return { ...object, metadata: { ...object.metadata, managedFields } };
}

interface Source {
  kube: Kube;
  clock: Clock;
  type: ResourceType;
  namespace: string | undefined;
  fieldSelector: string | undefined;
  wake: (key: string) => void;
  onClose: () => void;
}

/** One uncached list, and the watch that follows it. */
interface Term {
  startedAt: number;
  listed: Promise<void>;
  ending: AbortController;
}

/** It closes after a term without a reader. The list that began that term has told every earlier reader what it missed. */
class Mirror {
  readonly #source: Source;
  readonly #objects = new Map<string, Stored>();
  readonly #awaiting = new Map<string, { key: string; selects: (object: Stored) => boolean }>();
  #term: Term;
  #wasRead = false;
  #isClosed = false;

  constructor(source: Source) {
    this.#source = source;
    this.#term = this.#begin();
  }

  async list(options: ListOptions, { key, notBefore = -Infinity }: Reader): Promise<Stored[]> {
    for (let term = this.#term; ; term = this.#term) {
      await term.listed;
      if (this.#isClosed) return this.#source.kube.list(this.#source.type, options);
      if (term.startedAt > notBefore) break;
      // All who have waited for one list share the next.
      if (term === this.#term) this.#renew();
    }
    const selects = selectionOf(options);
    this.#wasRead = true;
    this.#awaiting.set(`${key} ${options.labelSelector} ${options.fieldSelector}`, { key, selects });
    return [...this.#objects.values()].filter(selects);
  }

  close(): void {
    this.#isClosed = true;
    this.#term.ending.abort();
    this.#source.onClose();
  }

  #renew(): void {
    this.#term.ending.abort();
    this.#wasRead = false;
    this.#term = this.#begin();
  }

  #begin(): Term {
    const [startedAt, ending] = [performance.now(), new AbortController()];
    const listed = new Promise<void>((resolve) => void this.#follow(ending.signal, resolve).then(resolve));
    return { startedAt, listed, ending };
  }

  async #follow(signal: AbortSignal, onListed: () => void): Promise<void> {
    const { kube, clock, type, namespace, fieldSelector } = this.#source;
    for await (const event of watch(kube, type, {
      namespace,
      fieldSelector,
      clock,
      signal,
      keep: withoutFieldSets,
    })) {
      if (signal.aborted) return;
      if (event.type === "failed") return this.#fail();
      if (event.type === "listed") {
        this.#replaceAll(event.items);
        onListed();
        void this.#endTermLater(signal);
      } else this.#put(event.item.metadata.uid, event.type === "changed" ? event.item : undefined);
    }
  }

  async #endTermLater(signal: AbortSignal): Promise<void> {
    await this.#source.clock.sleep(TERM_MS, signal);
    if (signal.aborted) return;
    if (this.#wasRead) this.#renew();
    else this.close();
  }

  /** Those who wait for the list ask the server themselves, and so get its error. */
  #fail(): void {
    const { clock, wake } = this.#source;
    this.close();
    clock.after(PAUSE_AFTER_FAILURE_MS, () => this.#awaiting.forEach(({ key }) => wake(key)));
  }

  #replaceAll(listed: Stored[]): void {
    const byUid = new Map(listed.map((object) => [object.metadata.uid, object]));
    for (const uid of new Set([...this.#objects.keys(), ...byUid.keys()])) this.#put(uid, byUid.get(uid));
  }

  #put(uid: string, object: Stored | undefined): void {
    const previous = this.#objects.get(uid);
    if (previous?.metadata.resourceVersion === object?.metadata.resourceVersion) return;
    if (object) this.#objects.set(uid, object);
    else this.#objects.delete(uid);
    for (const [query, { key, selects }] of this.#awaiting) {
      if (![previous, object].some((version) => version && selects(version))) continue;
      this.#awaiting.delete(query);
      this.#source.wake(key);
    }
  }
}
