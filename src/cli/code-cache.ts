import { mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { Script } from "node:vm";
import zlib from "node:zlib";

export interface Compiled {
  script: Script;
  /** Absent if the cache is up to date. Call it late, so that it also keeps the functions that have run by then. */
  remember?: () => void;
}

const CHECKSUM_BYTES = 4;

/** Compiles a script, unless `cacheFile` holds V8's bytecode for it. A cache that is of no use never causes an error. */
export function compile(file: string, cacheFile: string | undefined): Compiled {
  const source = readFileSync(file);
  const cachedData = cacheFile ? recall(cacheFile, source) : undefined;
  const script = new Script(source.toString(), { filename: file, cachedData });
  if (!cacheFile || (cachedData && !script.cachedDataRejected)) return { script };
  return { script, remember: () => store(cacheFile, source, script.createCachedData()) };
}

function recall(cacheFile: string, source: Buffer): Buffer | undefined {
  try {
    // It is code, so nobody else may have had the chance to write it.
    const { uid, mode } = statSync(cacheFile);
    if (uid !== process.getuid?.() || (mode & 0o022) !== 0) return undefined;
    const stored = readFileSync(cacheFile);
    const bytecode = stored.subarray(0, -CHECKSUM_BYTES);
    return checksum(source, bytecode).equals(stored.subarray(-CHECKSUM_BYTES)) ? bytecode : undefined;
  } catch {
    return undefined;
  }
}

function store(cacheFile: string, source: Buffer, bytecode: Buffer): void {
  try {
    mkdirSync(dirname(cacheFile), { recursive: true });
    writeFileSync(cacheFile, Buffer.concat([bytecode, checksum(source, bytecode)]), { mode: 0o600 });
  } catch {
    // A read-only home only makes each start slower.
  }
}

/** V8 checks its own version, but of the source only the length, and of the bytecode nothing. */
function checksum(source: Buffer, bytecode: Buffer): Buffer {
  const sum = Buffer.alloc(CHECKSUM_BYTES);
  sum.writeUInt32BE(zlib.crc32(bytecode, zlib.crc32(source)));
  return sum;
}
