import type { Command } from "commander";

export interface Verb {
  define(command: Command): void;
}

/** The bundler finds every file that the pattern can name. A verb's modules are read only when it is loaded. */
export function loadVerb(name: string): Promise<Verb> {
  return import(`./verbs/${name}.ts`) as Promise<Verb>;
}
