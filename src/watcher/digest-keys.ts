import { LRUCache } from "lru-cache";
import type { Kube } from "../kube/client.ts";
import { keyIdOf } from "../restarts/digests.ts";
import { ensureKey } from "../restarts/key.ts";

/** Spares a read of each namespace's digest key for as long as nothing suggests that it was replaced. */
export class DigestKeys {
  readonly #kube: Kube;
  readonly #known = new LRUCache<string, { uid: string; key: Buffer }>({ max: 10_000 });

  constructor(kube: Kube) {
    this.#kube = kube;
  }

  /** `uid` is that of the Secret as last seen, and `keyId` that of the baseline in hand. */
  async get(namespace: string, { uid, keyId }: { uid?: string; keyId?: string }): Promise<Buffer> {
    const known = this.#known.get(namespace);
    if (known && known.uid === uid && keyIdOf(known.key) === keyId) return known.key;
    this.#known.delete(namespace);
    const key = await ensureKey(this.#kube, namespace);
    if (uid) this.#known.set(namespace, { uid, key });
    return key;
  }
}
