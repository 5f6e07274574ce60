import { type Argument, Command, type Option } from "commander";
import { API_VERSION } from "../../api/names.ts";
import { namespacedType, Namespaces } from "../../kube/resources.ts";
import type { ResourceType } from "../../kube/types.ts";
import { type ClusterFlags, connected } from "../connect.ts";
import { verbs } from "../verb-list.ts";
import { loadVerb } from "../verbs.ts";

export interface Candidate {
  word: string;
  meaning?: string;
}

/** A Tab must not hang on a cluster that is slow or gone. */
const PATIENCE_MS = 3000;

const Apps = namespacedType(API_VERSION, "App");
const NAMED_BY_ARGUMENT: Record<string, ResourceType> = {
  name: Apps,
  app: Apps,
  supplier: namespacedType(API_VERSION, "PodSupplier"),
};

/** What could stand in place of the last of `words`, which is being typed. */
export async function candidatesFor(words: readonly string[]): Promise<Candidate[]> {
  const typed = words.at(-1) ?? "";
  const before = words.slice(0, -1);
  return (await allFor(before, typed)).filter(({ word }) => word.startsWith(typed));
}

async function allFor(before: string[], typed: string): Promise<Candidate[]> {
  const verb = verbs.find(({ name }) => before.includes(name));
  if (!verb) return verbs.map(({ name, summary }) => ({ word: name, meaning: summary }));
  const command = new Command().exitOverride().configureOutput({ writeErr: () => {} });
  (await loadVerb(verb.name)).define(command);

  const [, joinedFlag] = /^(--[^=]+)=/.exec(typed) ?? [];
  const flag = joinedFlag ?? before.at(-1);
  const option = command.options.find(({ long, short, required }) => required && flag && [long, short].includes(flag));
  const settled = option && !joinedFlag ? before.slice(0, -1) : before;
  const { operands } = command.parseOptions(settled.toSpliced(settled.indexOf(verb.name), 1));
  const cluster = command.opts<ClusterFlags>();

  if (option) {
    const values = await valuesOf(option, option.long === "--namespace" ? Namespaces : undefined, cluster);
    return values.map((value) => ({ word: joinedFlag ? `${joinedFlag}=${value}` : value }));
  }
  if (typed.startsWith("-")) {
    const options = command.createHelp().visibleOptions(command);
    return options.flatMap(({ long, description }) => (long ? [{ word: long, meaning: description }] : []));
  }
  const argument = command.registeredArguments[operands.length];
  if (!argument) return [];
  return (await valuesOf(argument, NAMED_BY_ARGUMENT[argument.name().toLowerCase()], cluster)).map((word) => ({
    word,
  }));
}

async function valuesOf(
  { argChoices }: Option | Argument,
  type: ResourceType | undefined,
  flags: ClusterFlags,
): Promise<string[]> {
  if (!type) return argChoices ?? [];
  const objects = await connected(flags, ({ kube, namespace }) =>
    kube.withSignal(AbortSignal.timeout(PATIENCE_MS)).list(type, { namespace, metadataOnly: true }),
  );
  return objects.map(({ metadata }) => metadata.name);
}
