import { expect, test } from "vitest";
import type { Package } from "./model.ts";
import { resolveParameters } from "./parameters.ts";
import { packageOf } from "./of-objects.ts";

const pkg: Package = {
  ...packageOf("kudo", []),
  parameters: [
    { name: "BROKER_COUNT", type: "integer", required: true, default: "3" },
    { name: "PASSWORD", type: "string", required: true },
    { name: "RATIO", type: "number", required: false },
    { name: "LEVEL", type: "string", required: false, enum: ["low", "high"] },
    { name: "HOSTS", type: "array", required: false },
    { name: "LIMITS", type: "map", required: false },
    { name: "METRICS", type: "string", required: true, default: "false" },
  ],
  tasks: [{ name: "metrics", kind: "Toggle", resources: [], parameter: "METRICS" }],
};

test("every parameter is there, with its default or empty", () => {
  expect(resolveParameters(pkg, { PASSWORD: "007", HOSTS: "[a]" })).toEqual({
    BROKER_COUNT: "3",
    PASSWORD: "007",
    RATIO: "",
    LEVEL: "",
    HOSTS: "[a]",
    LIMITS: "",
    METRICS: "false",
  });
});

test("an empty value skips validation", () => {
  expect(resolveParameters(pkg, { PASSWORD: "x", BROKER_COUNT: "" }).BROKER_COUNT).toBe("");
});

test.each([
  [{ BROKER_CONT: "5" }, 'unknown parameter "BROKER_CONT". Did you mean "BROKER_COUNT"?'],
  [{ toString: "5" }, 'unknown parameter "toString".'],
  [{ PASSWORD: "" }, "parameter PASSWORD is required. Set it with -p PASSWORD=VALUE."],
  [{ BROKER_COUNT: "5.0" }, 'parameter BROKER_COUNT must be a whole number, not "5.0".'],
  [{ BROKER_COUNT: "9223372036854775808" }, "must be a whole number"],
  [{ RATIO: "1,5" }, "must be a number"],
  [{ LEVEL: "mid" }, "must be one of low, high"],
  [{ HOSTS: "a" }, "must be a YAML list"],
  [{ LIMITS: "{a" }, "must be a YAML map"],
  [{ METRICS: "yes" }, "must be true or false"],
])("%o is refused", (given, message) => {
  expect(() => resolveParameters(pkg, { PASSWORD: "x", ...given })).toThrow(message);
});

test("all problems are told at once, and a value from a Secret is not quoted", () => {
  expect(() => resolveParameters(pkg, { BROKER_COUNT: "hunter2" }, new Set(["BROKER_COUNT"]))).toThrow(
    /^parameter BROKER_COUNT must be a whole number, and the value in its Secret is not.\nparameter PASSWORD is required/,
  );
});
