import { randomBytes } from "node:crypto";
import { promisify } from "node:util";
import { gunzip, gzip, gzipSync } from "node:zlib";
import type { Secret } from "kubernetes-types/core/v1";
import type { OwnerReference } from "kubernetes-types/meta/v1";
import { GROUP } from "../api/names.ts";
import type { Kube } from "../kube/client.ts";
import { ignoring } from "../kube/errors.ts";
import { Secrets } from "../kube/resources.ts";
import { selectorText } from "../kube/selector.ts";
import type { KubeObject, ObjectName, Stored } from "../kube/types.ts";
import { InputError } from "../objects/input-error.ts";
import { canonicalJson } from "../objects/json.ts";

export interface BlobMetadata {
  namespace: string;
  name: string;
  labels: Record<string, string>;
  ownerReferences?: OwnerReference[];
}

/** A format says whether the JSON is compressed, and names the entry that holds it. */
const COMPRESSED = { format: "1", entry: "json.gz" };
const PLAIN = { format: "2", entry: "json" };
type Encoding = typeof COMPRESSED;

export const PART_OF = `${GROUP}/part-of`;
const LARGEST_JSON = 96 * 1024 * 1024;
/** Bytes alone do not bound memory: `{},` is three of them, and some sixty once parsed. */
const MOST_VALUES = 4_000_000;
const PART_BYTES = 700_000;
/** `kubectl apply` copies an object into an annotation, and those hold 256 KiB. */
const APPLIABLE_PART_BYTES = 180_000;

/** The Secrets that hold a value, head last, for others to apply. */
export function blobSecrets(metadata: BlobMetadata, value: unknown): Secret[] {
  const { head, parts } = split(metadata, COMPRESSED, gzipSync(serialize(value)), APPLIABLE_PART_BYTES, "part");
  return [...parts, head];
}

/** The same, for a render. That must give equal bytes on every version of Node, which compression does not. */
export function plainBlobSecrets(metadata: BlobMetadata, value: unknown): Secret[] {
  const { head, parts } = split(metadata, PLAIN, Buffer.from(canonicalJson(value)), PART_BYTES, "part");
  return [...parts, head];
}

/**
 * Stores a value unless one of that name exists. The head is written last and lists the other parts, whose names
 * are this call's own. So a reader sees one writer's whole value or nothing, whoever races or is killed.
 */
export async function writeBlob(kube: Kube, metadata: BlobMetadata, value: unknown): Promise<void> {
  const compressed = await promisify(gzip)(serialize(value));
  const { head, parts } = split(metadata, COMPRESSED, compressed, PART_BYTES, randomBytes(4).toString("hex"));
  for (const secret of [...parts, head]) await kube.create(Secrets, secret).catch(ignoring(409));
  if (parts.length > 0) await removeStrayParts(kube, metadata);
}

/** Gives `undefined` unless the whole value is there. */
export async function readBlob(kube: Kube, name: ObjectName): Promise<unknown> {
  const head = await kube.get(Secrets, name);
  if (!head) return undefined;
  const unreadable = (why: string): InputError => new InputError(`secret/${name.name} cannot be read: ${why}.`);
  const format = textAt(head, "format");
  if (format === "") throw unreadable("Podwright did not write it");
  const encoding = [COMPRESSED, PLAIN].find((each) => each.format === format);
  if (!encoding) throw unreadable("a newer Podwright wrote it. Upgrade this one");

  const chunks = [bytesAt(head, encoding.entry)];
  let size = 0;
  for (const partName of partNamesOf(head)) {
    const part = await kube.get(Secrets, { namespace: name.namespace, name: partName });
    if (!part) return undefined;
    const chunk = bytesAt(part, encoding.entry);
    size += chunk.length;
    if (blobNameOf(part) !== name.name || chunk.length === 0) throw unreadable(`secret/${partName} is no part of it`);
    if (size > LARGEST_JSON) throw unreadable("it is too large");
    chunks.push(chunk);
  }
  try {
    const bytes = Buffer.concat(chunks);
    const json = encoding === PLAIN ? bytes : await promisify(gunzip)(bytes, { maxOutputLength: LARGEST_JSON });
    if (hasTooManyValues(json)) throw new RangeError("too many values");
    return JSON.parse(json.toString());
  } catch {
    throw unreadable("it is damaged or too large. Delete it and apply the source again");
  }
}

/** Heads go first, so that a value that seems to exist is whole. */
export async function deleteBlobs(kube: Kube, secrets: readonly Stored[]): Promise<void> {
  const headsFirst = secrets.toSorted((left, right) => left.metadata.name.length - right.metadata.name.length);
  for (const { metadata } of headsFirst) await kube.delete(Secrets, metadata, { uid: metadata.uid });
}

/** The name of the value that this Secret is the head or a part of. */
export function blobNameOf({ metadata }: KubeObject): string | undefined {
  return metadata?.annotations?.[PART_OF] ?? metadata?.name;
}

function serialize(value: unknown): Buffer {
  const json = Buffer.from(JSON.stringify(value));
  if (json.length > LARGEST_JSON || hasTooManyValues(json)) {
    throw new InputError("there is too much to store. Split it among several Apps.");
  }
  return json;
}

/** Counts the commas and opening brackets outside strings. */
function hasTooManyValues(json: Buffer): boolean {
  const [quote, backslash, comma, brace, bracket] = Buffer.from('"\\,{[');
  let values = 0;
  let isInString = false;
  for (let at = 0; at < json.length && values <= MOST_VALUES; at++) {
    const byte = json[at];
    if (byte === quote) isInString = !isInString;
    else if (byte === backslash) at++;
    else if (!isInString && (byte === comma || byte === brace || byte === bracket)) values++;
  }
  return values > MOST_VALUES;
}

function split(
  metadata: BlobMetadata,
  { format, entry }: Encoding,
  bytes: Buffer,
  size: number,
  id: string,
): { head: Secret; parts: Secret[] } {
  const secret = (index: number, own: Secret["metadata"], data?: Secret["data"]): Secret => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { ...metadata, ...own },
    type: `${GROUP}/blob`,
    immutable: true,
    data: { ...data, [entry]: bytes.subarray(index * size, (index + 1) * size).toString("base64") },
  });
  const count = Math.ceil(bytes.length / size);
  const names = Array.from({ length: count - 1 }, (_, index) => `${metadata.name}.${id}-${index + 1}`);
  return {
    head: secret(0, {}, { format: btoa(format), ...(count > 1 && { parts: btoa(names.join(" ")) }) }),
    parts: names.map((name, index) => secret(index + 1, { name, annotations: { [PART_OF]: metadata.name } })),
  };
}

/** Those of writers that were killed, or that lost the race for the head. */
async function removeStrayParts(kube: Kube, { namespace, name, labels }: BlobMetadata): Promise<void> {
  const labelSelector = selectorText({ matchLabels: labels });
  const secrets = await kube.list(Secrets, { namespace, labelSelector, metadataOnly: true });
  const head = await kube.get(Secrets, { namespace, name });
  if (!head) return;
  const used = new Set([name, ...partNamesOf(head)]);
  for (const secret of secrets) {
    if (blobNameOf(secret) === name && !used.has(secret.metadata.name)) await kube.delete(Secrets, secret.metadata);
  }
}

function partNamesOf(head: Secret): string[] {
  return textAt(head, "parts").match(/[a-z0-9][-.a-z0-9]*/g) ?? [];
}

function textAt(secret: Secret, key: string): string {
  return bytesAt(secret, key).toString();
}

function bytesAt(secret: Secret, key: string): Buffer {
  return Buffer.from(secret.data?.[key] ?? "", "base64");
}
