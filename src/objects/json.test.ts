import fc from "fast-check";
import { expect, test } from "vitest";
import { canonicalJson, sameJson } from "./json.ts";

/** So few keys and scalars that two values are often the same, or nearly. */
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    fc.constantFrom(undefined, null, 0, -0, "0", Number.NaN),
    fc.array(tie("value"), { maxLength: 2 }),
    fc.dictionary(fc.constantFrom("a", "__proto__", "toString"), tie("value"), { maxKeys: 2 }),
  ),
}));

test("two values are the same exactly if their canonical JSON is", () => {
  const answers = new Set();
  const agrees = fc.property(value, value, (left, right) => {
    if (left && typeof left === "object" && Object.keys(left).length > 0) answers.add(sameJson(left, right));
    expect(sameJson(left, right)).toBe(canonicalJson(left) === canonicalJson(right));
  });
  fc.assert(agrees, { seed: 1, numRuns: 20_000 });
  expect(answers).toEqual(new Set([true, false]));
});
