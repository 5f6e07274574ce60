import { symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import { Header, type HeaderData } from "tar/header";
import { describe, expect, test } from "vitest";
import { type Files, temporaryFolder } from "../../test/support/source-files.ts";
import { packageName } from "../packages/storage.ts";
import type { SourceOptions } from "./options.ts";
import { compileSource, recompile } from "./source.ts";

const MIB = 1024 * 1024;
const owner = { app: "shop", namespace: "shop" };
const configMap = (name: string) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;
const app = (spec: string) => `apiVersion: podwright.dev/v1alpha1\nkind: App\nmetadata: {name: shop}\nspec:\n${spec}\n`;

const compile = (location: string, options?: Partial<SourceOptions>) =>
  compileSource(location, { ...owner, ...options });
const compileFiles = (files: Files) => compile(temporaryFolder(files));
const piped = (chunks: Iterable<Buffer>) => compile("-", { stdin: Readable.from(chunks) });
const namesIn = async (source: ReturnType<typeof compile>) =>
  (await source).package.objects.map(({ object }) => object.metadata.name);

function tar(...entries: (HeaderData & { text?: string })[]): Buffer {
  const blocks = entries.flatMap(({ text = "", ...data }) => {
    const header = new Header({ type: "File", mode: 0o644, size: text.length, ...data });
    header.encode();
    return [header.block!, Buffer.from(text.padEnd(Math.ceil(text.length / 512) * 512, "\0"))];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

describe("plain manifests", () => {
  test("a folder is read with its subfolders, in order, without hidden or other files", async () => {
    const files = { "b.yml": configMap("b"), "a/z.YAML": configMap("a"), ".git/x.yaml": "[", "README.md": "# [" };
    expect(await namesIn(compileFiles(files))).toEqual(["a", "b"]);
  });

  test("Lists, typed Lists and JSON arrays give their items, each with its own line", async () => {
    const list = "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata:\n    name: a\n- metadata:\n    name: b\n";
    const array = '[{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}]';
    const { package: pkg } = await piped([Buffer.from(`${list}---\n${array}`)]);
    expect(pkg.objects.map(({ object, origin }) => `${object.kind}/${object.metadata.name} ${origin}`)).toEqual([
      "ConfigMap/a <stdin>:4",
      "ConfigMap/b <stdin>:6",
      "ConfigMap/c <stdin>:9",
    ]);
  });

  test("{{ }} stays text", async () => {
    const { package: pkg } = await compileFiles({ "a.yaml": `${configMap("a")}data: {rule: "{{ $labels.pod }}"}\n` });
    expect(pkg.objects[0]!.object.data).toEqual({ rule: "{{ $labels.pod }}" });
  });

  test("an operator.yaml that holds objects is no KUDO package", async () => {
    expect(await namesIn(compileFiles({ "operator.yaml": configMap("a") }))).toEqual(["a"]);
  });

  test("a comment or a moved file leaves the package's name, and a changed value or key does not", async () => {
    const nameOf = async (files: Files, key?: Buffer) => packageName("shop", (await compileFiles(files)).package, key);
    const name = await nameOf({ "a.yaml": configMap("a") });
    expect(await nameOf({ "moved/b.yaml": `# why\n${configMap("a")}` })).toBe(name);
    expect(await nameOf({ "a.yaml": configMap("b") })).not.toBe(name);
    expect(await nameOf({ "a.yaml": configMap("a") }, Buffer.from("key"))).not.toBe(name);
  });

  test("hooks with only generateName get distinct names that are the same each time", async () => {
    const hook =
      "apiVersion: batch/v1\nkind: Job\nmetadata:\n  generateName: migrate-\n  annotations: {argocd.argoproj.io/hook: PreSync}\n";
    const files = { "a.yaml": hook, "b.yaml": hook };
    const names = await namesIn(compileFiles(files));
    expect(new Set(names).size).toBe(2);
    expect(names[0]).toMatch(/^migrate-[0-9a-f]{8}$/);
    expect(await namesIn(compileFiles(files))).toEqual(names);
  });

  test("links are followed, and a loop of them ends", async () => {
    const folder = temporaryFolder({ "a.yaml": configMap("a") });
    symlinkSync(temporaryFolder({ "b.yaml": configMap("b") }), join(folder, "shared"));
    symlinkSync(folder, join(folder, "loop"));
    expect(await namesIn(compile(folder))).toEqual(["a", "b"]);
  });

  test("an App that says what to deploy is an object, and one that does not is the settings", async () => {
    const source = await compileFiles({ "a.yaml": app("  package: {name: p}"), "b.yaml": app("  paused: true") });
    expect(source.package.objects).toHaveLength(1);
    expect(source.settings).toEqual({ paused: true });
  });

  test.each<[string, Files, RegExp]>([
    ["nothing", { "a.yaml": "# soon\n" }, /holds no Kubernetes objects/],
    ["another kind of YAML", { "ci.yaml": "\njobs: {}\n" }, /ci.yaml:2: this is not a Kubernetes object/],
    [
      "no name",
      { "a.yaml": "apiVersion: v1\nkind: Pod\nmetadata:\n  generateName: a-\n" },
      /a.yaml:4: this Pod has no metadata.name/,
    ],
    ["a number for a name", { "a.yaml": configMap("12") }, /a.yaml:4: metadata.name is not text. Quote it/],
    ["a path for a name", { "a.yaml": configMap("../b") }, /a.yaml:4: metadata.name cannot be a path/],
    [
      "a label that is no text",
      { "a.yaml": `${configMap("a")}  labels:\n    v: 1.10\n` },
      /a.yaml:6: the value of v .* Quote it/,
    ],
    ["a chart further down", { "web/Chart.yaml": "name: web" }, /web is a Helm chart, not plain manifests/],
    [
      "two App documents",
      { "a.yaml": app(""), "b.yaml": app("") },
      /a.yaml:1 and .*b.yaml:1: a source may hold one App/,
    ],
    [
      "a misspelt setting",
      { "a.yaml": configMap("a"), "b.yaml": app("  rollout:\n    timeoutSecond: 5") },
      /b.yaml:6: unknown field spec.rollout.timeoutSecond. Did you mean "timeoutSeconds"/,
    ],
    [
      "a misspelt App document beside a package, where other files are passed over",
      { "operator.yaml": "{name: a, plans: {deploy: {}}}", "app.yaml": app("  paused: true").replace("App", "app") },
      /app.yaml:2: kind: expected "App"/,
    ],
    ["an empty operator.yaml", { "operator.yaml": "", "params.yaml": "parameters: []" }, /operator.yaml:1: /],
    [
      "a wrong setting",
      { "a.yaml": configMap("a"), "b.yaml": app("  hooks:\n  - name: a\n    when: pre") },
      /b.yaml:7: spec.hooks\[0\].when: expected one of "Pre".*\n.*b.yaml:6: spec.hooks\[0\].from: it is missing/,
    ],
  ])("%s is refused by its place", async (_, files, message) => {
    await expect(compileFiles(files)).rejects.toThrow(message);
  });

  test("a missing path is named", async () => {
    await expect(compile("./no/such.yaml")).rejects.toThrow("cannot read ./no/such.yaml: there is no such file");
  });

  test("a chart's flags are refused, not ignored", async () => {
    const folder = temporaryFolder({ "a.yaml": configMap("a") });
    const chart = { valuesFiles: ["values.yaml"] };
    await expect(compile(folder, { chart })).rejects.toThrow("-f is for Helm charts");
    await expect(recompile((await compile(folder)).package, { ...owner, chart })).rejects.toThrow(
      "-f is for Helm charts",
    );
  });
});

describe("limits", () => {
  const many = (count: number) => Array.from({ length: count }, (_, index) => configMap(`c${index}`)).join("---\n");

  test("5,000 objects pass, and the next is refused where it stands", async () => {
    expect(await namesIn(compileFiles({ "a.yaml": many(5000) }))).toHaveLength(5000);
    await expect(compileFiles({ "a.yaml": many(5000), "b.yaml": many(1) })).rejects.toThrow(
      /b.yaml:1: there are more than 5,000/,
    );
  });

  test("files that together pass 32 MiB are refused before any is parsed", async () => {
    const folder = temporaryFolder({ "a.yaml": "\t[".padEnd(MIB), "b.yaml": "" });
    truncateSync(join(folder, "b.yaml"), 32 * MIB);
    await expect(compile(folder)).rejects.toThrow(/b.yaml: the source is larger than 32 MiB/);
  });

  test("endless input is cut off", async () => {
    function* endless() {
      for (;;) yield Buffer.alloc(MIB, "#");
    }
    await expect(piped(endless())).rejects.toThrow("<stdin>: the source is larger than 32 MiB");
  });
});

describe("archives", () => {
  const entry = { path: "./release/manifests/a.yaml", text: configMap("a") };

  test("a tarball gives the package of its folder, compressed or not", async () => {
    const name = packageName("shop", (await compileFiles({ "a.yaml": entry.text })).package);
    const archive = tar({ path: "./", type: "Directory" }, entry, { path: "./._release", text: "\0\0" });
    for (const bytes of [archive, gzipSync(archive)]) {
      expect(packageName("shop", (await piped([bytes])).package)).toBe(name);
    }
  });

  test("a link to a file inside it is that file", async () => {
    const archive = tar(
      { ...entry, path: "x/a.txt" },
      { path: "x/y/a.yaml", type: "SymbolicLink", linkpath: "../a.txt" },
    );
    expect(await namesIn(piped([archive]))).toEqual(["a"]);
  });

  test.each<[string, HeaderData]>([
    ["a parent path", { path: "a/../../b.yaml" }],
    ["an absolute path", { path: "/b.yaml" }],
    ["a link upwards", { path: "b.yaml", type: "SymbolicLink", linkpath: "../b.yaml" }],
    ["an absolute link", { path: "b.yaml", type: "SymbolicLink", linkpath: "/b.yaml" }],
    ["a hard link upwards", { path: "b.yaml", type: "Link", linkpath: "../b.yaml" }],
  ])("%s is refused", async (_, bad) => {
    await expect(piped([tar(entry, bad)])).rejects.toThrow("leads outside the archive");
  });

  test("one that unpacks to gigabytes is refused", async () => {
    const zeros = gzipSync(Buffer.alloc(16 * MIB));
    const bomb = [gzipSync(tar({ path: "a.yaml", size: 4096 * MIB })), ...Array.from({ length: 256 }, () => zeros)];
    await expect(piped(bomb)).rejects.toThrow("larger than 32 MiB");
  });

  test.each([
    ["cut-off compression", gzipSync(tar(entry)).subarray(0, 60)],
    ["a cut-off tar", tar(entry).subarray(0, 530)],
    ["compressed text", gzipSync(entry.text)],
    ["two layers of compression", gzipSync(gzipSync(tar(entry)))],
  ])("%s is refused", async (_, bytes) => {
    await expect(piped([bytes])).rejects.toThrow("is damaged, or is no tar archive");
  });

  test("a kustomization is refused, since it could name any path", async () => {
    const archive = tar({ path: "kustomization.yaml", text: "resources: [../outside]" });
    await expect(piped([archive])).rejects.toThrow("can read outside the archive");
  });
});
