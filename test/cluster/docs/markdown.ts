import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../support/cluster.ts";

const markdownIn = (folder: string) =>
  readdirSync(join(ROOT, folder), { recursive: folder !== ".", encoding: "utf8" })
    .filter((name) => name.endsWith(".md"))
    .map((name) => join(folder, name));

export const PAGES = [".", "docs", "examples"].flatMap(markdownIn);
export const read = (path: string) => readFileSync(join(ROOT, path), "utf8");

export interface Block {
  /** `page:line` */
  place: string;
  language: string;
  text: string;
  /** The text of an HTML comment on the line above the block. */
  note?: string;
  /** Nothing but blank lines stands between it and the block before. */
  follows: boolean;
}

/** Every code block: fenced in either way, at any depth, or merely indented. */
export function blocksIn(page: string, markdown = read(page)): Block[] {
  const fenced =
    /^(?:[ >]*<!-- (?<note>.*) -->\n)?(?<margin>[ >]*)(?<fence>`{3,}|~{3,})(?<language>.*)\n(?<text>[^]*?)^[ >]*\k<fence>$/;
  const indented = /(?<=\n\n)(?:(?: {4}|\t).*\n)+/;
  let previousEnd: number | undefined;
  return [...markdown.matchAll(new RegExp(`${fenced.source}|${indented.source}`, "gm"))].map((match) => {
    const { note, margin = "", language = "", text = match[0] } = match.groups!;
    const follows = previousEnd !== undefined && markdown.slice(previousEnd, match.index).trim() === "";
    previousEnd = match.index + match[0].length;
    const place = `${page}:${markdown.slice(0, match.index).split("\n").length}`;
    return { place, language, note, follows, text: text.replaceAll(new RegExp(`^${margin}`, "gm"), "") };
  });
}
