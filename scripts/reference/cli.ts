import { Command, type Option } from "commander";
import { withClusterFlags } from "../../src/cli/connect.ts";
import { verbs } from "../../src/cli/verb-list.ts";
import { loadVerb } from "../../src/cli/verbs.ts";
import { code, GENERATED, markdownTable } from "./markdown.ts";

export async function everyCommand(): Promise<Command[]> {
  return Promise.all(
    verbs.map(async ({ name, summary }) => {
      const command = new Command(name).description(summary);
      (await loadVerb(name)).define(command);
      return command;
    }),
  );
}

export async function cliReference(): Promise<string> {
  const shared = withClusterFlags(new Command()).options;
  const intro = "`podwright` is also installed as `kubectl-podwright`. Every verb that uses a cluster takes:";
  const sections = (await everyCommand()).map((command) => section(command, shared));
  return `${[GENERATED, "# Command reference", intro, table(shared.map(optionRow)), ...sections].join("\n\n")}\n`;
}

function section(command: Command, shared: readonly Option[]): string {
  const isShared = (option: Option): boolean =>
    shared.some(({ flags, description }) => flags === option.flags && description === option.description);
  const rows = [
    ...command.registeredArguments.map((argument) => [code(argument.name()), argument.description]),
    ...command.options.filter((option) => !option.hidden && !isShared(option)).map(optionRow),
  ];
  const usage = code(`podwright ${command.name()} ${command.usage()}`);
  return [`## ${command.name()}`, `${command.description()}: ${usage}`, ...(rows.length > 0 ? [table(rows)] : [])].join(
    "\n\n",
  );
}

function optionRow(option: Option): string[] {
  return [code(option.flags), new Command().createHelp().optionDescription(option).replaceAll("<", "\\<")];
}

function table(rows: string[][]): string {
  return markdownTable(["Argument or flag", "Meaning"], rows);
}
