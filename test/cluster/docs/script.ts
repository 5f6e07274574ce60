// What the test does with each code block of a page. docs/testing.md gives the rules to authors.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../support/cluster.ts";
import { type Block, read } from "./markdown.ts";

export interface Step {
  place: string;
  command: string;
  /** What its comment puts in quotes. */
  prints: string[];
  /** All that it prints, if the page shows that. */
  output?: Block;
}

/** A command, with its continuation lines and here-document. */
const COMMAND = /^[^#\s](?:.*\\\n)*(?:.*<<'EOF'.*\n[^]*?^EOF$|.*)/gm;
const LOOKS_LIKE_A_COMMAND = /^\s*(?:\$|podwright|kubectl|helm|curl|npm|npx|node) /m;

const isExempt = ({ note }: Block) => note?.startsWith("not run");
export const isRun = (block: Block) => ["sh", "js"].includes(block.language) && !isExempt(block);

/** Throws for a block that would be neither run, compared nor exempted. */
export function scriptOf(blocks: Block[]): Step[] {
  const steps: Step[] = [];
  let last: Step | undefined;
  for (const block of blocks) {
    const { place, language, text, follows } = block;
    const before = last;
    last = undefined;
    if (isExempt(block)) checkExemption(block);
    else if (isRun(block)) {
      const commands = language === "sh" ? text.match(COMMAND)! : [`node --input-type=module <<'EOF'\n${text}EOF`];
      steps.push(...commands.map((command) => ({ place, command, prints: quotedInComment(command) })));
      last = steps.at(-1);
    } else if (before && follows && ["text", "json"].includes(language)) before.output = block;
    else if (text.startsWith("# From ")) checkExcerpt(block);
    else if (language !== "text" || LOOKS_LIKE_A_COMMAND.test(text)) {
      throw new Error(`${place}: nothing checks this block. See "The docs" in docs/testing.md.`);
    }
  }
  return steps;
}

function quotedInComment(command: string): string[] {
  const [, comment = ""] = command
    .split("\n")
    .at(-1)!
    .split(/ {2,}# /);
  return [...comment.matchAll(/"(.+?)"/g)].map(([, quoted]) => quoted!);
}

function checkExemption({ place, note }: Block): void {
  if (!/^not run: (\S+ ){2,}\S/.test(note!)) throw new Error(`${place}: say why this block is not run.`);
  for (const path of note!.match(/\btest\/[-\w/.]*\w/g) ?? []) {
    if (!existsSync(join(ROOT, path))) throw new Error(`${place}: there is no ${path}.`);
  }
}

function checkExcerpt({ place, text }: Block): void {
  const [title, ...lines] = text.trimEnd().split("\n");
  const path = title!.replace("# From ", "");
  const source = read(path).split("\n");
  let next = 0;
  for (const line of lines) {
    next = source.indexOf(line, next) + 1;
    if (next === 0) throw new Error(`${place}: ${path} has no line "${line}" there.`);
  }
}
