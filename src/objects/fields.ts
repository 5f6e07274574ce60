import { isRecord } from "./json.ts";

export type Fields = Record<string, unknown>;

export function valueAt(value: unknown, path: readonly PropertyKey[]): unknown {
  return path.reduce(
    (parent, key) => (typeof parent === "object" && parent ? Reflect.get(parent, key) : undefined),
    value,
  );
}

/** The map at that path of an unchecked object, or an empty one that belongs to nothing. */
export function fieldsAt(value: unknown, ...path: string[]): Fields {
  const found = valueAt(value, path);
  return isRecord(found) ? found : {};
}

/** The maps in the list at that path of an unchecked object. */
export function listAt(value: unknown, ...path: string[]): Fields[] {
  const found = valueAt(value, path);
  return Array.isArray(found) ? found.filter(isRecord) : [];
}

/** `spec.hooks[0].name`. */
export function pathText(path: readonly PropertyKey[]): string {
  return path
    .map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`))
    .join("")
    .replace(/^\./, "");
}
