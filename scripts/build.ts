import { execFile } from "node:child_process";
import { chmod, mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { build, type Metafile, transform } from "esbuild";

const CLIENT = "src/client/client.ts";
const TYPES_ONLY = ["--ignoreConfig", "--noCheck", "--declaration", "--emitDeclarationOnly", "--outDir", "dist"];
const OWN_URL = 'const ownUrl = require("node:url").pathToFileURL(__filename).href;';

const common = { outdir: "dist", bundle: true, metafile: true, logLevel: "warning" } as const;
// CommonJS, because Node starts a script sooner than a module.
const asScript = {
  platform: "node",
  target: "node20.20",
  format: "cjs",
  supported: { "dynamic-import": false },
  minifyWhitespace: true,
  minifySyntax: true,
} as const;

/** What only `podwright nsm` loads. It has a folder of its own, so `install` leaves it out of what it stores. */
const NSM_LIBRARIES = { "nsm/grpc": "@grpc/grpc-js", "nsm/protobuf": "protobufjs", "nsm/jose": "jose" };

/**
 * Compiling is most of a command's start, so the code is split into chunks, and a verb loads only those that it uses.
 * esbuild splits nothing but modules, so each chunk is made a script afterwards.
 */
async function buildProgram(): Promise<{ metafile: Metafile }> {
  const { metafile, outputFiles } = await build({
    ...common,
    entryPoints: { cli: "src/cli/main.ts", "render-worker": "src/packages/render-worker.ts" },
    platform: "node",
    format: "esm",
    splitting: true,
    write: false,
    alias: Object.fromEntries(Object.entries(NSM_LIBRARIES).map(([script, name]) => [name, `./${script}.js`])),
    external: ["./nsm/*"],
  });
  await mkdir("dist", { recursive: true });
  for (const { path, text } of outputFiles) {
    const ownUrl = text.includes("import.meta.url") ? OWN_URL : "";
    const options = { ...asScript, banner: `"use strict";${ownUrl}`, define: { "import.meta.url": "ownUrl" } };
    await writeFile(path, (await transform(text, options)).code);
  }
  return { metafile };
}

const builds = await Promise.all([
  buildProgram(),
  // gRPC needs its loader of .proto files only for services that we do not turn on.
  build({ ...common, ...asScript, entryPoints: NSM_LIBRARIES, external: ["@grpc/proto-loader"] }),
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
const built = new Set([...scripts, ...Object.keys(written), "dist/client.d.mts", "dist/nsm"]);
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
