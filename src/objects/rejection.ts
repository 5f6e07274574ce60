import { ApiError, hasStatus } from "../kube/errors.ts";
import { isRecord } from "./json.ts";
import { isKind } from "./kinds.ts";
import type { Manifest } from "./manifest.ts";

const UNDECLARED = /(?:^ *|: )(\.\S.*): field not declared in schema$/gm;
const ADMISSION_DENIAL = /admission webhook ".*" denied the request|ValidatingAdmissionPolicy '.*' denied request/;
/** In turn: the API server's limit on a request, etcd's on an object, and that of etcd's client. */
const TOO_LARGE = /^Request entity too large|etcdserver: request is too large|trying to send message larger than max/;
const PATH_SEGMENT = /\.([^.[]+)|\[(\d+)\]|\[((?:"(?:[^"\\]|\\.)*"|[^\]"])+)\]/g;
const LIST_KEY = /(\w+)=("(?:[^"\\]|\\.)*"|[^,]+)/g;

const MUTABLE_STATEFULSET_FIELDS = new Set([
  "replicas",
  "ordinals",
  "template",
  "updateStrategy",
  "revisionHistoryLimit",
  "persistentVolumeClaimRetentionPolicy",
  "minReadySeconds",
]);

/** The object itself is at fault, so sending it again cannot help. Server-side apply reports a wrong type as a 500. */
export function isInvalid(error: unknown): error is ApiError {
  return (
    hasStatus(error, 400, 413, 422) ||
    isTooLarge(error) ||
    (hasStatus(error, 500) && error.message.includes("failed to create typed patch object"))
  );
}

/** A dry run never reaches etcd, so only the real write meets its limit, and is answered with a 500. */
function isTooLarge(error: unknown): boolean {
  return hasStatus(error, 413, 500) && TOO_LARGE.test(error.message);
}

/** A webhook or policy may answer with any status, and may think otherwise later. */
export function isAdmissionDenial(error: unknown): boolean {
  return error instanceof ApiError && ADMISSION_DENIAL.test(error.message);
}

/** Refused by RBAC, as opposed to quota or admission. */
export function isUnauthorized(error: unknown): error is ApiError {
  return hasStatus(error, 403) && /User ".*" cannot |is attempting to grant RBAC permissions/.test(error.message);
}

/** Removes from `object` the fields that the server does not know, and returns their paths. */
export function dropUndeclaredFields(object: Manifest, error: unknown): string[] {
  if (!(error instanceof ApiError)) return [];
  return [...error.message.matchAll(UNDECLARED)].map(([, path = ""]) => path).filter((path) => dropField(object, path));
}

/** The server's reason for refusing `wanted`, with the field named and without its Go internals. */
export function explainRejection(error: ApiError, wanted: Manifest, live: Manifest | undefined): string {
  if (isTooLarge(error)) return "it is too large for the cluster to store. The usual limit is 1.5 MiB; split it";
  const frozen = live && frozenFieldChanged(error, wanted, live);
  if (frozen) return `${frozen} cannot be changed once the object exists. Keep its value, or delete the object first`;
  const causes = error.details.causes?.map(({ field, message = "" }) => (field ? `${field}: ${message}` : message));
  return (causes?.join("; ") || error.message)
    .replace(/^.*failed to create typed patch object \(.*?\): (errors:\s*)?/, "")
    .replaceAll(/expected string, got &\S*\{.*\}/g, "must be text; put it in quotes")
    .replaceAll(/, got &\S*\{.*\}/g, "")
    .replaceAll("field not declared in schema", "unknown field")
    .replaceAll(/\n\s*/g, "; ");
}

function frozenFieldChanged(error: ApiError, wanted: Manifest, live: Manifest): string | undefined {
  const cause = error.details.causes?.find(({ message = "" }) =>
    /is immutable|updates to statefulset spec|pod updates may not change|cannot change roleRef|may not change once set/.test(
      message,
    ),
  );
  if (cause?.field !== "spec" || !isRecord(wanted.spec)) return cause?.field;
  const isSet = isKind(wanted, "StatefulSet.apps");
  const frozen = Object.entries(wanted.spec).filter(([field]) => !(isSet && MUTABLE_STATEFULSET_FIELDS.has(field)));
  return firstDifference(Object.fromEntries(frozen), live.spec, "spec") ?? "spec";
}

/** Fields that only `live` has are taken to be defaults. */
function firstDifference(wanted: unknown, live: unknown, path: string): string | undefined {
  if (Array.isArray(wanted) && Array.isArray(live)) {
    if (wanted.length !== live.length) return path;
    return wanted.map((item, at) => firstDifference(item, live[at], `${path}[${at}]`)).find(Boolean);
  }
  if (!isRecord(wanted) || !isRecord(live)) return wanted === live ? undefined : path;
  return Object.keys(wanted)
    .map((field) => firstDifference(wanted[field], live[field], `${path}.${field}`))
    .find(Boolean);
}

/** Paths look like `.spec.containers[name="web"].ports[0].colour`. */
function dropField(object: Manifest, path: string): boolean {
  const segments = [...path.matchAll(PATH_SEGMENT)];
  const last = segments.pop()?.[1];
  const parent = segments.reduce<unknown>((value, [, field, index, keys = ""]) => {
    if (field) return isRecord(value) && Object.hasOwn(value, field) ? value[field] : undefined;
    if (!Array.isArray(value)) return undefined;
    return index ? value[Number(index)] : value.find((item) => hasListKeys(item, keys));
  }, object);
  return last !== undefined && isRecord(parent) && Object.hasOwn(parent, last) && delete parent[last];
}

/** A key that the item leaves out is at its default. */
function hasListKeys(item: unknown, keys: string): boolean {
  return (
    isRecord(item) &&
    [...keys.matchAll(LIST_KEY)].every(
      ([, key = "", value]) => item[key] === undefined || JSON.stringify(item[key]) === value,
    )
  );
}
