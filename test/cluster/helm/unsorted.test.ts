import fc from "fast-check";
import { expect } from "vitest";
import { readChartOutput } from "../../../src/sources/helm/output.ts";
import { NO_YAML_FILE, readUnsortedOutput } from "../../../src/sources/helm/unsorted.ts";
import { test } from "../../support/fixtures.ts";
import type { Sandbox } from "../../support/sandbox.ts";

const CHART = {
  "Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}",
  "charts/sub/Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}",
};
const PATHS = ["templates/a.yaml", "templates/a/b.yaml", "templates/z.yaml", "charts/sub/templates/a.yaml"];

/** The same chart as Helm prints it, and as we make it of the unsorted files. */
async function bothWays(sandbox: Sandbox, files: Record<string, string>) {
  const run = (more: object, ...flags: string[]) =>
    sandbox.spawn("helm", ["template", ...flags, "r", sandbox.folder({ ...CHART, ...files, ...more })]).result;
  const [whole, unsorted] = await Promise.all([run({}), run({ [NO_YAML_FILE]: "[" }, "--debug")]);
  expect(whole.code, whole.stderr).toBe(0);
  return { byHelm: readChartOutput(whole.stdout, "r").objects, ours: readUnsortedOutput(unsorted.stdout, "r") };
}

const document = fc.record({
  separator: fc.constantFrom(
    "\n---\n",
    "\n\n---  \n\n",
    "\n---",
    "\n--- # next\n",
    "\n---\n# Source: other/crds/x.yaml\n",
  ),
  kind: fc.constantFrom("Job", "ServiceAccount", "ConfigMap", "Role", "Service", "Deployment", "Widget", "Gadget"),
  hook: fc.constantFrom("", "", "pre-install", "post-upgrade, Pre-Delete", "test-success", "pre-install,crd-install"),
  ending: fc.constantFrom("", "v: a  \n  \n", "v: |\n  a\n\n", "v: |-\n  a: |\n    b\n  c", "v: |\n  a\nw: b \n"),
});

test.concurrent("Helm's unsorted files give the objects, origins and order that Helm does", async ({ sandbox }) => {
  const charts = fc.sample(
    fc.array(fc.array(document, { minLength: 1, maxLength: 5 }), { minLength: 4, maxLength: 4 }),
    {
      seed: 1,
      numRuns: 8,
    },
  );
  for (const templates of charts) {
    const files = templates.map((documents, file) => {
      const texts = documents.map(({ separator, kind, hook, ending }, at) => {
        const metadata = `{name: n${file}-${at}, annotations: {${hook && `helm.sh/hook: "${hook}"`}}}`;
        return `${at > 0 ? separator : ""}apiVersion: v1\nkind: ${kind}\nmetadata: ${metadata}\n${ending}`;
      });
      return [PATHS[file], texts.join("")];
    });
    const { byHelm, ours } = await bothWays(sandbox, Object.fromEntries(files));
    expect(ours.objects).toEqual(byHelm);
    expect(byHelm.length).toBeGreaterThan(1);
  }
});

test.concurrent.for([
  "v: |+\n  a\n\n",
  "v: |\n  a  \n",
  "v:\n- w: >- # note\n    a: |\n      b\n    c \n",
  "v: |\n  a\n     \n",
])("a file that ends in %j is left to Helm, whose versions differ on it", async (ending, { sandbox }) => {
  const files = { "templates/a.yaml": `apiVersion: v1\nkind: Widget\nmetadata: {name: a}\n${ending}` };
  expect((await bothWays(sandbox, files)).ours.dependsOnHelm).toBe(true);
});
