import { InputError } from "../objects/input-error.ts";

const MOST_OBJECTS = 5000;
export const MOST_BYTES = 32 * 1024 * 1024;

export function checkObjectCount(count: number, place: string): void {
  if (count > MOST_OBJECTS) {
    throw new InputError(`${place}: there are more than 5,000 objects. Split them among several Apps.`);
  }
}

export function checkSize(bytes: number, place: string): void {
  if (bytes > MOST_BYTES) {
    throw new InputError(`${place}: the source is larger than 32 MiB. Split it among several Apps.`);
  }
}
