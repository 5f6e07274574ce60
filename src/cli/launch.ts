#!/usr/bin/env node
// Starts the bundle of main.ts from cached bytecode. Compiling it would be two fifths of a small `apply`.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { compile } from "./code-cache.ts";
import { indexOfVerb } from "./verb-list.ts";

type Bundle = (require: NodeJS.Require, url: string) => void;

const bundle = join(__dirname, "main.js");
const { script, remember } = compile(bundle, cacheFile());
// A run that fails has not reached the code that the next one is likely to need.
if (remember) process.once("exit", (code) => code === 0 && remember());
(script.runInThisContext() as Bundle)(require, pathToFileURL(bundle).href);

/** One for each verb, which holds only what that verb runs. */
function cacheFile(): string | undefined {
  const { NODE_DISABLE_COMPILE_CACHE, XDG_CACHE_HOME, HOME } = process.env;
  const cache = XDG_CACHE_HOME || (HOME && join(HOME, ".cache"));
  if (!cache || NODE_DISABLE_COMPILE_CACHE) return undefined;
  const words = process.argv.slice(2);
  const isHelp = words[0] === "help" || words.includes("--help") || words.includes("-h");
  return join(cache, "podwright", "bytecode", (!isHelp && words[indexOfVerb(words)]) || "help");
}
