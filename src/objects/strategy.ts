/**
 * The server fills in a workload's `rollingUpdate`, and refuses it beside any other strategy. An apply removes only
 * what its manager owns, so by itself it can never switch to `Recreate` or `OnDelete`.
 */
import type { ManagedFieldsEntry } from "kubernetes-types/meta/v1";
import { hasStatus } from "../kube/errors.ts";
import { type Fields, fieldsAt } from "./fields.ts";
import type { Manifest } from "./manifest.ts";

/** `strategy` or `updateStrategy`, if a `rollingUpdate` that `object` does not have is why it was refused. */
export function blockedStrategy(error: unknown, object: Manifest): string | undefined {
  if (!hasStatus(error, 422)) return undefined;
  return ["strategy", "updateStrategy"].find(
    (field) =>
      !fieldsAt(object, "spec", field).rollingUpdate &&
      error.details.causes?.some((cause) => cause.field === `spec.${field}.rollingUpdate`),
  );
}

export function withStrategy<T extends Manifest>(object: T, field: string, strategy: Fields): T {
  return { ...object, spec: { ...fieldsAt(object, "spec"), [field]: strategy } };
}

/** The entry, changed so that its manager does or does not own `rollingUpdate`. */
export function owningRollingUpdate(entry: ManagedFieldsEntry, field: string, owns: boolean): ManagedFieldsEntry {
  const spec = fieldsAt(entry.fieldsV1, "f:spec");
  const { "f:rollingUpdate": owned, ...rest } = fieldsAt(spec, `f:${field}`);
  if (!owns && !owned) return entry;
  const strategy = owns ? { ...rest, "f:rollingUpdate": {} } : rest;
  return { ...entry, fieldsV1: { ...entry.fieldsV1, "f:spec": { ...spec, [`f:${field}`]: strategy } } };
}
