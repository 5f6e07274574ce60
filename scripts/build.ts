import { execFile } from "node:child_process";
import { chmod, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";

const CLIENT = "src/client/client.ts";
const TYPES_ONLY = ["--ignoreConfig", "--noCheck", "--declaration", "--emitDeclarationOnly", "--outDir", "dist"];

const common = { outdir: "dist", bundle: true, metafile: true, logLevel: "warning" } as const;
// CommonJS, because V8 caches the bytecode of a script and not of a module, and Node starts one sooner.
const forNode = {
  ...common,
  platform: "node",
  target: "node20.20",
  format: "cjs",
  supported: { "dynamic-import": false },
  minifyWhitespace: true,
  minifySyntax: true,
} as const;

const builds = await Promise.all([
  // One function, which the launcher compiles and calls.
  build({
    ...forNode,
    entryPoints: ["src/cli/main.ts"],
    define: { "import.meta.url": "ownUrl" },
    banner: { js: '(function (require, ownUrl) { "use strict";' },
    footer: { js: "})" },
    // It would be a quarter of what every command reads, and only downloads use it.
    alias: { undici: "./undici.js" },
    external: ["./undici.js"],
  }),
  build({
    ...forNode,
    entryPoints: { cli: "src/cli/launch.ts", "render-worker": "src/packages/render-worker.ts", undici: "undici" },
  }),
  build({
    ...common,
    entryPoints: [CLIENT],
    format: "esm",
    platform: "neutral",
    target: "es2022",
    outExtension: { ".js": ".mjs" },
  }),
]);
await promisify(execFile)(process.execPath, ["node_modules/typescript/bin/tsc", ...TYPES_ONLY, CLIENT]);
await rename("dist/client.d.ts", "dist/client.d.mts");
await chmod("dist/cli.js", 0o755);

const written = {
  "dist/package.json": '{ "type": "commonjs" }\n',
  "dist/THIRD-PARTY-NOTICES.txt": await noticesFor(builds.flatMap(({ metafile }) => Object.keys(metafile.inputs))),
};
for (const [path, text] of Object.entries(written)) await writeFile(path, text);

// Old files go last, so that a process started from dist during a rebuild never finds it empty.
const scripts = builds.flatMap(({ metafile }) => Object.keys(metafile.outputs));
const built = new Set([...scripts, ...Object.keys(written), "dist/client.d.mts"]);
for (const name of await readdir("dist")) {
  if (!built.has(`dist/${name}`)) await rm(`dist/${name}`, { recursive: true });
}

/** The libraries are bundled, so their licences must travel with the bundle. */
async function noticesFor(inputs: string[]): Promise<string> {
  const folders = inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []);
  const notices = [...new Set(folders)].toSorted().map(async (folder) => {
    const manifest = await readFile(join(folder, "package.json"), "utf8");
    const { name, version, license } = JSON.parse(manifest) as Record<string, string>;
    const files = (await readdir(folder)).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    const texts = await Promise.all(files.map((file) => readFile(join(folder, file), "utf8")));
    return [`=== ${name} ${version} (${license})`, ...texts].join("\n\n");
  });
  return (await Promise.all(notices)).join("\n\n");
}
