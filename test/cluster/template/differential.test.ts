import { describe, expect, test } from "vitest";
import { FUNCTIONS } from "../../../src/template/functions/catalog.ts";
import { parseTemplate, TemplateError } from "../../../src/template/template.ts";
import { DATA, generate, GRAMMARS } from "./grammars.ts";
import { errorsFromHelm, renderWithHelm } from "./helm-oracle.ts";

const SEED = Number(process.env.TEMPLATE_SEED ?? 1);
const FAILS = Symbol("fails");

/** Each failure costs Helm a chart of its own, so the grammar that mostly fails gets fewer templates. */
const generated = Object.entries(GRAMMARS).map(([name, grammar]) => ({
  name,
  templates: generate(grammar, name === "functions" ? 3000 : name === "syntax" ? 600 : 800, SEED),
}));

function render(template: string) {
  try {
    return parseTemplate("case.yaml", template).render(DATA);
  } catch (error) {
    if (error instanceof TemplateError) return error;
    throw error;
  }
}

describe.concurrent(`Go's engine, as Helm runs it (seed ${SEED})`, () => {
  test.for(generated)("prints the same and fails alike on generated templates: $name", async ({ templates }) => {
    const results = templates.map((template) => ({ template, ours: render(template) }));
    const rendered = results.flatMap(({ template, ours }) => (typeof ours === "string" ? [{ template, ours }] : []));
    // Helm runs with missingkey=zero, so it is no judge of a missing key.
    const failed = results.filter(({ ours }) => ours instanceof Error && !ours.message.includes("has no key"));
    expect(rendered.length).toBeGreaterThan(40);

    const [outputs, errors] = await Promise.all([
      renderWithHelm(
        rendered.map(({ template }) => template),
        DATA,
      ),
      errorsFromHelm(
        failed.map(({ template }) => template),
        DATA,
      ),
    ]);
    // Helm erases "<no value>" from what Go printed.
    const differing = rendered
      .map(({ template, ours }, index) => ({ template, ours: ours.replaceAll("<no value>", ""), helm: outputs[index] }))
      .filter(({ ours, helm }) => ours !== helm);
    expect(differing.slice(0, 10)).toEqual([]);
    expect(failed.filter((_, index) => errors[index] === undefined).slice(0, 10)).toEqual([]);
  });

  test("the generated templates use every function but fail", () => {
    const text = generated.flatMap(({ templates }) => templates).join("\n");
    const used = new Set(text.match(/\w+/g));
    expect([...FUNCTIONS.keys()].filter((name) => !used.has(name))).toEqual(["fail"]);
  });

  // The grammars keep away from these inputs. Each row shows both sides, so none can hide a wider disagreement.
  const sentence = "word ".repeat(17).trim();
  const differences: [why: string, action: string, ours: string | symbol, helm: string | symbol][] = [
    ["sprig 2 reads only decimal integers", `list (int "010") (int "0x10") (int "1.0")`, "[10 0 0]", "[8 16 1]"],
    ["sprig 2 has no negative trunc", `trunc -1 "abc"`, FAILS, "c"],
    ["sprig 2 has no get", `get (dict "a" 1) "a"`, FAILS, "1"],
    ["sprig 2 lowers the rest of a word", `camelcase "my_HTTP2ID"`, "MyHttp2id", "MyHttp2ID"],
    ["semver 1 needs commas", `semverCompare ">1.0.0 <3.0.0" "2.0.0"`, FAILS, "true"],
    ["semver 1 reads <2 as <=2.x", `semverCompare "<2" "2.1.0"`, "true", "false"],
    ["semver 1 reads a missing patch as 0", `semverCompare "1.2" "1.2.3"`, "false", "true"],
    ["semver 1 has no rule for ^0", `semverCompare "^0.1.0" "0.2.0"`, "true", "false"],
    ["semver 1 admits prereleases bound by bound", `semverCompare ">1.0.0-0, <2.0.0" "1.1.0-rc"`, "false", "true"],
    ["KUDO's toYaml ends in a newline", `toYaml "a"`, "a\n", "a"],
    ["KUDO's toYaml does not pass through JSON", `toYaml .million | trim`, "1e+06", "1000000"],
    ["KUDO's toYaml folds no lines", `toYaml "${sentence} x" | trim`, `${sentence} x`, `${sentence}\n  x`],
    ["KUDO refuses a missing key", `.absent`, FAILS, ""],
    ["KUDO prints nil", `.nothing`, "<no value>", ""],
    ["an error is not data", `b64dec "!"`, FAILS, "illegal base64 data at input byte 0"],
    ["a bad pattern is an error", `regexMatch "(" "a"`, FAILS, "false"],
    ["what JSON cannot hold is an error", `toJson (float64 "nan")`, FAILS, ""],
    ["text is not garbled", `nospace "é a"`, "éa", "Ã©a"],
    ["text is not lengthened", `camelcase "--"`, "--", "---"],
    ["the built-in slice still takes strings", `slice "abc" 1 2`, "b", FAILS],
    ["nil is an empty dict", `hasKey .nothing "a"`, "false", FAILS],
  ];

  test("differs where KUDO's sprig 2.22 is not Helm's sprig 3, and where Go would hide a mistake", async () => {
    const rows = differences.map(([why, action, ours, helm]) => ({ why, template: `{{ ${action} }}`, ours, helm }));
    const templates = rows.map(({ template }) => template);
    const errors = await errorsFromHelm(templates, DATA);
    const outputs = await renderWithHelm(
      templates.map((template, index) => (errors[index] === undefined ? template : "")),
      DATA,
    );
    const seen = rows.map(({ why, template }, index) => {
      const ours = render(template);
      const helm = errors[index] === undefined ? outputs[index] : FAILS;
      return { why, template, ours: ours instanceof Error ? FAILS : ours, helm };
    });
    expect(seen).toEqual(rows);
  });
});
