import { expect, test } from "vitest";
import { NO_YAML_FILE, readUnsortedOutput } from "./unsorted.ts";

const NO_YAML = `---\n# Source: c/${NO_YAML_FILE}\n[\n`;
const fileEndingIn = (ending) =>
  `---\n# Source: c/templates/a.yaml\napiVersion: v1\nkind: A\nmetadata: {name: a}\n${ending}\n`;

test("output in which Helm did not stop is not taken for a chart without objects", () => {
  expect(() => readUnsortedOutput(fileEndingIn(""), "r")).toThrow(".helmignore");
});

test("only a line feed comes before a separator", () => {
  const { objects } = readUnsortedOutput(fileEndingIn('v: "a\u2028---b"') + NO_YAML, "r");
  expect(objects.map(({ object }) => object.v)).toEqual(["a\u2028---b"]);
});

test.for([
  ["v: a  \n  ", false, false],
  ["v: |\n  a\nw: b ", false, false],
  ["v: |\n  a\n\n", false, true],
  ["v: |+\n  a", true, true],
  ["v: |\n  a ", true, true],
])("a file that ends in %j depends on Helm's version: %s, and if it is printed last: %s", ([ending, inside, last]) => {
  expect(readUnsortedOutput(fileEndingIn(ending) + NO_YAML, "r").dependsOnHelm).toBe(inside);
  expect(readUnsortedOutput(NO_YAML + fileEndingIn(ending), "r").dependsOnHelm).toBe(last);
});
