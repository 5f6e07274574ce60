import { createHash } from "node:crypto";

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** JSON in which the order of keys does not matter. */
export function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (!isRecord(value)) return JSON.stringify(value ?? null);
  return `{${definedKeysOf(value)
    .sort()
    .map((key) => `${JSON.stringify(key)}:${canonicalJson(value[key])}`)
    .join(",")}}`;
}

/** Whether `canonicalJson` would give the same for both. */
export function sameJson(left: unknown, right: unknown): boolean {
  if (left === right) return true;
  if (Array.isArray(left) && Array.isArray(right)) {
    return left.length === right.length && left.every((item, at) => sameJson(item, right[at]));
  }
  if (!isRecord(left) || !isRecord(right)) return canonicalJson(left) === canonicalJson(right);
  const keys = definedKeysOf(left);
  const isShared = (key: string): boolean =>
    Object.hasOwn(right, key) && right[key] !== undefined && sameJson(left[key], right[key]);
  return keys.length === definedKeysOf(right).length && keys.every(isShared);
}

function definedKeysOf(record: Record<string, unknown>): string[] {
  return Object.keys(record).filter((key) => record[key] !== undefined);
}

/** Unkeyed, so a digest of anything secret belongs in a Secret too. */
export function digestOf(value: unknown, length = 24): string {
  return createHash("sha256").update(canonicalJson(value)).digest("hex").slice(0, length);
}
