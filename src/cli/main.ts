#!/usr/bin/env node
import { Command } from "commander";
import { version } from "../../package.json";
import { Exit } from "./exit.ts";
import { indexOfVerb, verbs } from "./verb-list.ts";
import { loadVerb } from "./verbs.ts";

// Node ignores SIGPIPE, so `podwright logs shop | head` would end with a stack.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  process.exit(Exit.brokenPipe);
});

run(process.argv.slice(2)).catch(async (error: unknown) => {
  const { reportFailure } = await import("./failure.ts");
  process.exitCode = reportFailure(error, process.argv.slice(2));
});

async function run(words: string[]): Promise<void> {
  const program = new Command("podwright")
    .description("Takes care of pods through change.")
    .version(version)
    .enablePositionalOptions()
    .showSuggestionAfterError()
    .exitOverride((error) => {
      if (error.exitCode === 0) process.exit(Exit.done);
      throw error;
    });

  // Only the verb that runs is loaded, so that --help and every verb start quickly.
  const chosen = indexOfVerb(words);
  for (const { name, summary, group } of verbs) {
    const command = program.command(name).description(summary).helpGroup(group);
    if (name !== words[chosen]) continue;
    (await loadVerb(name)).define(command);
  }
  if (chosen > 0 && words[0] !== "help") words.unshift(...words.splice(chosen, 1));
  await program.parseAsync(words, { from: "user" });
}
