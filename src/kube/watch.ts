import type { Status } from "kubernetes-types/meta/v1";
import { acceptMetadata, type Kube, type ListOptions, pathOf, typed } from "./client.ts";
import { backoffMs, type Clock } from "./clock.ts";
import { ApiError, hasStatus } from "./errors.ts";
import { nameSelector } from "./selector.ts";
import type { KubeObject, ResourceType, Stored } from "./types.ts";

export interface WatchOptions<T extends KubeObject, Kept> extends ListOptions {
  clock: Clock;
  signal: AbortSignal;
  keep: (object: Stored<T>) => Kept;
  /** The server ends each watch after about this long, so a socket that is silent for longer is dead. */
  watchSeconds?: number;
  /** Only changes are wanted. A `listed` event says that they are followed from now on, and its items mean nothing. */
  changesOnly?: boolean;
}

export type WatchEvent<Kept> =
  | { type: "listed"; items: Kept[] }
  | { type: "changed" | "deleted"; item: Kept }
  | { type: "failed"; error: unknown };

type WireEvent<T extends KubeObject> =
  | { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: Stored<T> }
  | { type: "ERROR"; object: Status };

/**
 * Lists, then follows, until the signal aborts. After a reset it resumes where it was; when the server cannot go on
 * from there it lists again, and that `listed` event replaces everything seen before.
 */
export async function* watch<T extends KubeObject, Kept>(
  kube: Kube,
  type: ResourceType<T>,
  options: WatchOptions<T, Kept>,
): AsyncGenerator<WatchEvent<Kept>> {
  const { clock, signal, keep } = options;
  const client = kube.withSignal(signal);
  let resumeAt: string | undefined;
  let failures = 0;
  while (!signal.aborted) {
    const startedAt = clock.now();
    try {
      if (resumeAt === undefined) {
        const snapshot = await client.snapshot(type, options.changesOnly ? ofOneName(options) : options, keep);
        resumeAt = snapshot.resourceVersion;
        yield { type: "listed", items: snapshot.items };
      }
      for await (const event of follow(client, type, options, resumeAt)) {
        // Unless it is throttling, resuming would meet the same event again.
        if (event.type === "ERROR" && event.object.code !== 429) resumeAt = undefined;
        if (event.type === "ERROR") throw new ApiError(event.object.code ?? 500, event.object);
        resumeAt = event.object.metadata.resourceVersion;
        failures = 0;
        if (event.type === "BOOKMARK") continue;
        yield { type: event.type === "DELETED" ? "deleted" : "changed", item: keep(typed(type, event.object)) };
      }
      // A watch that ends at once, again and again, is failing.
      if (clock.now() - startedAt >= 1000) {
        failures = 0;
        continue;
      }
    } catch (error) {
      if (signal.aborted) return;
      if (isOutOfRange(error)) resumeAt = undefined;
      else yield { type: "failed", error };
    }
    await clock.sleep(backoffMs(failures++, 50, 5000), signal);
  }
}

/** A list of one name gives a version to watch from, and the server reads no other object for it. */
function ofOneName(options: ListOptions): ListOptions {
  return options.fieldSelector?.startsWith(nameSelector(""))
    ? options
    : { ...options, fieldSelector: nameSelector("any") };
}

/** Too old for the server's history, or too new for a server that was restored from a backup. */
function isOutOfRange(error: unknown): boolean {
  if (hasStatus(error, 504)) {
    return error.details.causes?.some(({ reason }) => reason === "ResourceVersionTooLarge") ?? false;
  }
  return hasStatus(error, 410);
}

async function* follow<T extends KubeObject>(
  kube: Kube,
  type: ResourceType<T>,
  { namespace, labelSelector, fieldSelector, metadataOnly, watchSeconds = 60 }: ListOptions & { watchSeconds?: number },
  resourceVersion: string,
): AsyncGenerator<WireEvent<T>> {
  const { body } = await kube.open({
    path: pathOf(type, { namespace }),
    query: {
      watch: true,
      allowWatchBookmarks: true,
      timeoutSeconds: watchSeconds,
      resourceVersion,
      labelSelector,
      fieldSelector,
    },
    accept: metadataOnly ? acceptMetadata("PartialObjectMetadata") : undefined,
    silenceMs: watchSeconds * 1250,
  });
  const decoder = new TextDecoder();
  let partial = "";
  for await (const chunk of body as AsyncIterable<Buffer>) {
    const lines = decoder.decode(chunk, { stream: true }).split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) if (line) yield JSON.parse(line) as WireEvent<T>;
  }
}
