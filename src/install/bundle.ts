import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import type { Manifest } from "../objects/manifest.ts";
import { systemMetadata } from "./scope.ts";

/** A ConfigMap holds 1 MiB, and its request, in base64, must stay under etcd's 1.5 MiB. */
const PART_BYTES = 768 * 1024;

/** The CLI's own code, as it is stored in the cluster. */
export interface Bundle {
  /** The SHA-256 of the parts joined. */
  digest: string;
  /** Immutable, and named by content, so an upgrade never changes the code under a running pod. */
  configMaps: Manifest[];
}

export function readBundle(directory: string): Bundle {
  const scripts = readdirSync(directory).filter((name) => name.endsWith(".js"));
  const files = Object.fromEntries(
    scripts.toSorted().map((name) => [name, readFileSync(join(directory, name), "utf8")]),
  );
  const archive = gzipSync(JSON.stringify(files));
  const digest = createHash("sha256").update(archive).digest("hex");
  const configMaps = Array.from({ length: Math.ceil(archive.length / PART_BYTES) }, (_, index) => {
    const part = archive.subarray(index * PART_BYTES, (index + 1) * PART_BYTES);
    return {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: systemMetadata(`podwright-bundle-${digest.slice(0, 12)}-${index}`),
      immutable: true,
      binaryData: { [`part-${String(index).padStart(3, "0")}`]: part.toString("base64") },
    };
  });
  return { digest, configMaps };
}

/** For `node -e SCRIPT FROM TO DIGEST`. It travels in the same pod template as the parts that it reads. */
export const UNPACK_SCRIPT = `const fs = require("node:fs");
const [from, to, digest] = process.argv.slice(1);
const parts = fs.readdirSync(from).filter((name) => name.startsWith("part-")).sort();
const archive = Buffer.concat(parts.map((name) => fs.readFileSync(from + "/" + name)));
if (require("node:crypto").createHash("sha256").update(archive).digest("hex") !== digest) {
  console.error("The stored bundle is not the one that was installed. Delete its ConfigMaps and install again.");
  process.exit(1);
}
const files = JSON.parse(require("node:zlib").gunzipSync(archive));
for (const [name, text] of Object.entries(files)) fs.writeFileSync(to + "/" + name, text);
`;
