import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { readFullYaml } from "./full.ts";
import { readSimpleJson } from "./json.ts";
import { writeYaml } from "./write.ts";
import { readSimpleYaml } from "./simple.ts";
import { readYaml, type YamlOptions } from "./read.ts";

const read = (text: string, options?: YamlOptions) => [...readYaml(text, "f.yaml", options)].map(({ value }) => value);
const readFully = (text: string) => [...readFullYaml(text, String)].map(({ value }) => value);

describe("scalars are what Kubernetes makes of them", () => {
  test.each([
    ["on", true],
    ["yes", true],
    ["y", true],
    ["N", false],
    ["oN", "oN"],
    ["~", null],
    ["0644", 420],
    ["0o644", 420],
    ["-0x1F", -31],
    ["0b11", 3],
    ["089", 89],
    ["1_000", 1000],
    ["1e3", 1000],
    [".5", 0.5],
    ["1e999", "1e999"],
    ["12:30", "12:30"],
    ["2026-01-01", "2026-01-01"],
    [".", "."],
    ["1.2.3", "1.2.3"],
    ['"on"', "on"],
    ["!!str 12", "12"],
    ['!!int "12"', 12],
    ["!!binary aGk=", "hi"],
  ])("%s", (text, value) => {
    expect(read(`a: ${text}`)).toEqual([{ a: value }]);
    expect(readFully(`a: ${text}`)).toEqual([{ a: value }]);
  });
});

test("a block scalar at the end of a text without a final newline gains none", () => {
  expect(read("a: |\n  x")).toEqual([{ a: "x" }]);
  expect(read("a: |\n  x\n")).toEqual([{ a: "x\n" }]);
  expect(read("a: |\n  x\n  ")).toEqual([{ a: "x\n" }]);
});

test("a merge overrides the keys before it and not those after, and its first map wins", () => {
  const [document] = read("a: &a {x1: 1, x2: 1}\nb: &b {x2: 2, x3: 2}\nc: {x1: 0, <<: [*a, *b], x3: 0}") as any[];
  expect(document.c).toEqual({ x1: 1, x2: 1, x3: 0 });
});

test.each([
  ['b: ["x",\n  "z"]\n  c: 1', { b: ["x", "z"], c: 1 }],
  ['b: [\nx, "]", # ]\nit\'s\n]', { b: ["x", "]", "it's"] }],
  ['b: {\n\t"k": 1\n}', { b: { k: 1 } }],
  ["b: \"one\ntwo\n\n three\"\n  c: 'x''\ny'", { b: "one two\nthree", c: "x' y" }],
  [String.raw`b: ["it\'s", "\\'", '\']`, { b: ["it's", "\\'", "\\"] }],
])("%j is read as Kubernetes reads it, though YAML forbids it", (text, value) => {
  expect(read(`a:\n  ${text}\n`)).toEqual([{ a: value }]);
});

test("an alias is a copy, so changing one place leaves the other", () => {
  const [document] = read("a: &a {list: [1]}\nb: *a") as any[];
  document.a.list.push(2);
  expect(document.b).toEqual({ list: [1] });
});

test("a key named __proto__ is a key like any other", () => {
  expect(JSON.stringify(read("__proto__:\n  a: 1\nconstructor: 2"))).toBe('[{"__proto__":{"a":1},"constructor":2}]');
});

test("places count lines across documents, whichever parser reads them", () => {
  const documents = [...readYaml("# one\n---\n\na: 1\nb:\n  - c: 2\n--- # two\n---\n{d: [\n  3]}\n", "f.yaml")];
  expect(documents.map((document) => document.placeOf())).toEqual(["f.yaml:4", "f.yaml:9"]);
  expect(documents[0]!.placeOf(["b", 0, "c"])).toBe("f.yaml:6");
  expect(documents[1]!.placeOf(["d", 0, "missing"])).toBe("f.yaml:10");
});

test("a duplicate key can be made a warning, and then the last wins", () => {
  const warnings: string[] = [];
  expect(read("a: 1\na: 2", { onDuplicateKey: (warning) => warnings.push(warning) })).toEqual([{ a: 2 }]);
  expect(warnings).toEqual(['f.yaml:2: duplicate key "a"; the last value is used']);
});

describe("bad YAML is refused by file and line, and no value is quoted", () => {
  const laughs = Array.from({ length: 12 }, (_, at) => `a${at + 1}: &a${at + 1} [${`*a${at},`.repeat(9)}]`);
  const copies = `a: &a ${"x".repeat(100_000)}\nb: [${"*a,".repeat(100)}]\n---\n`;
  const stairs = Array.from({ length: 300 }, (_, at) => `a${at + 1}: &a${at + 1} [*a${at}]`);
  test.each([
    ["a tab", "a:\n\tb: hunter2", /^f.yaml:2: a tab/],
    ["a tab after spaces", "---\na:\n  b: 1\n  \tc: hunter2", /^f.yaml:4: a tab/],
    ["a duplicate key", "a: 1\n---\nb: hunter2\nb: hunter2", /^f.yaml:4: duplicate key "b"/],
    ["a duplicate key in JSON", '{"b": "hunter2",\n"b": 1}', /^f.yaml:2: duplicate key "b"/],
    ["a no-break space", "a:\u00a0hunter2\nb: 1", /^f.yaml:1: there is a no-break space/],
    ["a Markdown fence", "```yaml\na: hunter2\n```", /^f.yaml:1: this is a Markdown fence/],
    ["an open quote", 'a: "hunter2', /^f.yaml:1: a quote/],
    ["an open quote before other quotes", 'a: "hunter2\nb: 1\nc: "x"\n', /^f.yaml:1: a quote/],
    ["a bad escape", 'a: "\\qhunter2"', /^f.yaml:1: this backslash/],
    ["a value that looks like an alias", "a: *hunter2", /^f.yaml:1: this alias has no anchor/],
    ["a value that looks like a block header", "a: |hunter2", /^f.yaml:1: /],
    ["a value that looks like a tag", "a: !x!hunter2 b", /^f.yaml:1: /],
    ["a colon in a value", "a: hunter2: b", /^f.yaml:1: a key follows a value/],
    ["a template", "a: {{ hunter2 }}", /^f.yaml:1: a key must be text/],
    ["an integer that would lose digits", "a: 9007199254740993", /^f.yaml:1: this integer is too large/],
    ["infinity", "a: .inf", /^f.yaml:1: JSON has no such number/],
    ["an alias inside its anchor", "a: &a [*a]", /^f.yaml:1: this alias has no anchor/],
    ["aliases of aliases", ["a0: &a0 hunter2", ...laughs].join("\n"), /aliases expand to more than 32 MiB/],
    ["aliases spread over documents", copies.repeat(4), /^f.yaml:11: aliases expand/],
    ["nesting built from aliases", ["a0: &a0 1", ...stairs].join("\n"), /nested more than 200 deep/],
    ["a value of endless lines", `a: |\n${"\n".repeat(2_000_000)} hunter2\n`, /^f.yaml:2: this document is too large/],
    ["an endless value", `a: &a "${"hunter2".repeat(1_200_000)}"`, /^f.yaml:1: this value is longer than 8 MiB/],
    ["endless lines", `${"\n".repeat(900_000)}---\n`.repeat(4), /^f.yaml:2700004: this file has far more/],
    [
      "values that are too many only together with the documents before them",
      `${"\n".repeat(999_000)}---\n`.repeat(3) + `a: [${"1,".repeat(10_000)}]`,
      /^f.yaml:2997004: this file has far more/,
    ],
    ["an integer in JSON that would lose digits", '{"a":\n9007199254740993}', /^f.yaml:2: this integer is too large/],
    ["endless documents in JSON", `[${"1,".repeat(999_000)}1]\n---\n`.repeat(4), /^f.yaml:7: this file has far more/],
    ["endless nesting", "[".repeat(1_000_000), /nested too deeply/],
  ])("%s", (_, text, message) => {
    expect(() => read(text)).toThrow(message);
    expect(() => read(text)).not.toThrow(/hunter2/);
  });
});

const fragment = fc.constantFrom(
  ..."a|b c|on|007|1_0|1e3|0o7|.5|12:30|~|<<|-|- |: |:|#| #|'|\"|\\|{|}|[|]|,|&|*|!|%|@|?|>|---|...|=|é".split("|"),
  "|",
  " ",
  "  ",
  "\n",
  "\n\n",
  "\t",
  "\r",
  "\u001b",
  "\u0085",
  "\u00a0",
  "\u2028",
  "\ufeff",
);
const text = fc.array(fragment, { maxLength: 5 }).map((parts) => parts.join(""));
const valuesOf = (key: fc.Arbitrary<string>, leaf: fc.Arbitrary<string>) =>
  fc.letrec((tie) => ({
    map: fc.dictionary(key, tie("value"), { maxKeys: 4, noNullPrototype: true }),
    value: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(leaf, fc.integer(), fc.constantFrom(true, null)),
      fc.array(tie("value"), { maxLength: 3 }),
      tie("map"),
    ),
  })).map;

test("what is written is read back the same, and holds nothing that a terminal acts on", () => {
  const property = fc.property(valuesOf(text, text), (value) => {
    const written = writeYaml([value, value]);
    expect(read(written)).toEqual([value, value]);
    expect(written).not.toMatch(/(?![\n\t])\p{Cc}/u);
  });
  fc.assert(property, { seed: 1, numRuns: 1500 });
});

test("the quick reader gives the full parser's value or nothing, for any mix of brackets on one line", () => {
  const piece = fc.constantFrom(
    ..."[ ] { } , , a 1 '' b: :".split(" "),
    " ",
    "a: ",
    "b: ",
    "1: ",
    '"x, y"',
    "[a]",
    "{a: b}",
    " #",
  );
  let nested = 0;
  const property = fc.property(
    fc.constantFrom("[]", "{}"),
    fc.array(piece, { maxLength: 6 }),
    ([open, close], pieces) => {
      const source = `key: ${open}${pieces.join("")}${close}\n`;
      const simple = readSimpleYaml(source);
      if (!simple) return;
      if (/[[{].*[[{]/.test(source)) nested++;
      expect(readFully(source), source).toEqual([simple.value]);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 30_000 });
  expect(nested).toBeGreaterThan(200);
});

test("the quick reader gives the full parser's value or nothing, for good and for damaged text", () => {
  const key = fc.constantFrom("a", "b", "c.d/e", "name", "kind", "x-1", "1");
  const leaf = fc.oneof(
    { weight: 1, arbitrary: text },
    { weight: 9, arbitrary: fc.constantFrom("web", "one\ntwo\n", "one\n\n  two", "a#b", "-x", "007", "http://a:1/b") },
  );
  const style = fc.record({ indentSeq: fc.boolean(), indent: fc.constantFrom(1, 2, 4), singleQuote: fc.boolean() });
  const edit = fc.record({
    at: fc.nat(),
    cut: fc.nat(2),
    insert: fc.oneof(fragment, fc.constantFrom("", "[a, 1]", "{a: b}")),
  });
  let accepted = 0;
  const property = fc.property(
    valuesOf(key, leaf),
    style,
    fc.array(edit, { maxLength: 2 }),
    (value, options, edits) => {
      const source = edits.reduce(
        (whole, { at, cut, insert }) =>
          whole.slice(0, at % (whole.length + 1)) + insert + whole.slice((at % (whole.length + 1)) + cut),
        stringify(value, options),
      );
      const simple = readSimpleYaml(source);
      if (!simple) return;
      accepted++;
      expect(readFully(source), source).toEqual(simple.value === null ? [] : [simple.value]);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 8000 });
  expect(accepted).toBeGreaterThan(1500);
});

test("the JSON reader gives the full parser's value and lines or nothing, for good and for damaged text", () => {
  const key = fc.oneof(fc.constantFrom("a", "b", "items", "1", "__proto__", "<<"), text);
  const insert = fc.constantFrom('"a":1,', '"a":{},', "-0,", "1e999,", "1E2,", "0.10,", "9007199254740993,", "\\/");
  const edit = fc.record({ at: fc.nat(), insert: fc.oneof(insert, fragment) });
  const indent = fc.constantFrom("", " ", "    ", "\t");
  let accepted = 0;
  const property = fc.property(valuesOf(key, text), indent, fc.option(edit), (value, space, change) => {
    const whole = JSON.stringify(value, undefined, space);
    const openings = [...whole.matchAll(/[[{"]/g)].map(({ index }) => index + 1);
    const at = openings[(change?.at ?? 0) % openings.length];
    const source = whole.slice(0, at) + (change?.insert ?? "") + whole.slice(at);
    const quick = readSimpleJson(source);
    if (!quick) return;
    accepted++;
    const [full] = readFullYaml(source, String);
    expect(quick.value, source).toEqual(full.value);
    for (const [name, child] of Object.entries(quick.value)) {
      if (quick.starts.has(child)) expect(String(quick.starts.get(child) + 1), source).toBe(full.placeOf([name]));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 6000 });
  expect(accepted).toBeGreaterThan(1500);
});

test("a JSON List that is too large for the full parser is read, and its items have places", () => {
  const data = Object.fromEntries(Array.from({ length: 96 }, (_, at) => [`key${at}`, "value"]));
  const list = { kind: "List", items: Array.from({ length: 3000 }, () => ({ data })) };
  const [document] = readYaml(JSON.stringify(list, undefined, 2), "f.json");
  expect(JSON.stringify(document.value)).toBe(JSON.stringify(list));
  expect(document.placeOf(["items", 2999, "data", "key0"])).toBe(`f.json:${4 + 2999 * 100}`);
});

test("the JSON reader builds no value that is too large to hold", () => {
  expect(readSimpleJson(`[${"[],".repeat(1_600_000)}1]`)).toBeUndefined();
});
