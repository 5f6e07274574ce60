import { chmodSync, mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { compile } from "./code-cache.ts";

function cached() {
  const folder = mkdtempSync(join(tmpdir(), "code-cache-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [file, cache] = [join(folder, "main.js"), join(folder, "cache", "apply")];
  writeFileSync(file, '"first é"');
  compile(file, cache).remember!();
  return { file, cache };
}

test("a script that was remembered is not compiled again", () => {
  const { file, cache } = cached();
  const { script, remember } = compile(file, cache);
  expect(script.runInThisContext()).toBe("first é");
  expect(remember).toBeUndefined();
});

test("another build of the same length never runs the old one's bytecode", () => {
  const { file, cache } = cached();
  writeFileSync(file, '"later é"');
  expect(compile(file, cache).script.runInThisContext()).toBe("later é");
});

const flipByte = (path: string) =>
  writeFileSync(
    path,
    readFileSync(path).map((byte, at, all) => (at === all.length - 20 ? ~byte : byte)),
  );

test.each([
  ["empty", (path: string) => truncateSync(path, 0)],
  ["cut short", (path: string) => truncateSync(path, 50)],
  ["damaged", flipByte],
  ["open to other writers", (path: string) => chmodSync(path, 0o666)],
])("a cache that is %s is not used", (_, spoil) => {
  const { file, cache } = cached();
  spoil(cache);
  const { script, remember } = compile(file, cache);
  expect(script.runInThisContext()).toBe("first é");
  expect(remember).toBeDefined();
});

test("a cache that cannot be written causes no error", () => {
  const { file } = cached();
  expect(compile(file, join(file, "under-a-file")).remember).not.toThrow();
});
