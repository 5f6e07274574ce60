import { resolvePlain } from "./scalars.ts";

export interface SimpleDocument {
  value: unknown;
  /** The line, from 0, on which each map near the top starts: the document's own, and those of a List's items. */
  starts: Map<unknown, number>;
  /** How many it has, where they need not stand on a line each. */
  entries?: number;
}

const DEEPEST = 50;
const MOST_LINES = 1_000_000;
const LONGEST_FLOW = 2000;
/** Characters that YAML forbids, or that JavaScript counts as space. */
const UNUSUAL = /(?![\n\t ])[\s\p{Cc}]/u;
const ENTRY = /^([\w][\w./-]{0,500}|"[^"\\]{0,500}"):(?: +(.*))?$/;
const QUOTED = /^(?:"([^"\\]*)"|'([^']*)')(?: +#.*| *)$/;
const PLAIN_START = /^(?:[^-?:,[\]{}#&*!|>'"%@`]|-[^ ])/;
/** A key, a bracket, a comma or a scalar. */
const FLOW_TOKEN = / *([\w][\w./-]*: |[[\]{},]|"[^"\\]*"|'[^']*'|[\w/][\w./-]*) */gy;

const notSimple = new Error("left to the full parser");

/**
 * Reads the block style in which most manifests are written, many times faster than the full parser, whose start-up
 * would be most of a small `apply`. It gives that parser's value or nothing: anything unusual or wrong is left to it.
 */
export function readSimpleYaml(text: string): SimpleDocument | undefined {
  const lines = text.split("\n", MOST_LINES);
  if (lines.length === MOST_LINES || UNUSUAL.test(text)) return undefined;
  try {
    return new SimpleReader(lines).read();
  } catch (error) {
    if (error === notSimple) return undefined;
    throw error;
  }
}

class SimpleReader {
  readonly #lines: string[];
  readonly #starts = new Map<unknown, number>();
  #at = -1;
  /** Of the current line; -1 past the end. A `- ` that has been read counts as indentation. */
  #indent = -1;
  #content = "";

  constructor(lines: string[]) {
    this.#lines = lines;
  }

  read(): SimpleDocument {
    this.#advance();
    const value = this.#indent < 0 ? null : this.#collection(0);
    if (this.#indent >= 0) throw notSimple;
    return { value, starts: this.#starts };
  }

  #advance(): void {
    for (let line; (line = this.#lines[++this.#at]) !== undefined;) {
      this.#indent = line.search(/[^ ]/);
      if (this.#indent < 0 || line[this.#indent] === "#") continue;
      if (line.includes("\t")) throw notSimple;
      this.#content = line.slice(this.#indent);
      return;
    }
    this.#indent = -1;
  }

  #isAtItem(indent: number): boolean {
    return this.#indent === indent && this.#content.startsWith("- ");
  }

  #collection(depth: number): unknown {
    if (depth > DEEPEST) throw notSimple;
    return this.#isAtItem(this.#indent) ? this.#list(depth) : this.#map(depth);
  }

  #list(depth: number): unknown[] {
    const indent = this.#indent;
    const items: unknown[] = [];
    while (this.#isAtItem(indent)) {
      const item = this.#content.slice(1).trimStart();
      this.#indent += this.#content.length - item.length;
      this.#content = item;
      items.push(ENTRY.test(item) ? this.#collection(depth + 1) : this.#scalar(item, indent));
    }
    return items;
  }

  #map(depth: number): Record<string, unknown> {
    const indent = this.#indent;
    const map: Record<string, unknown> = {};
    if (depth <= 2) this.#starts.set(map, this.#at);
    while (this.#indent === indent) {
      const [, key = "", rest = ""] = ENTRY.exec(this.#content) ?? [];
      const name = key.startsWith('"') ? key.slice(1, -1) : plainKey(key);
      if (name in map) throw notSimple;
      if (rest !== "" && !rest.startsWith("#")) {
        map[name] = this.#scalar(rest, indent);
      } else {
        this.#advance();
        map[name] = this.#indent > indent || this.#isAtItem(indent) ? this.#collection(depth + 1) : null;
      }
    }
    return map;
  }

  #scalar(text: string, parentIndent: number): unknown {
    const value = text === "|" || text === "|-" ? this.#literal(parentIndent, text === "|") : inlineValue(text);
    this.#advance();
    if (this.#indent > parentIndent) throw notSimple;
    return value;
  }

  #literal(parentIndent: number, keepsNewline: boolean): string {
    const first = this.#lines[this.#at + 1] ?? "";
    const indent = first.search(/[^ ]/);
    if (indent <= parentIndent || first[indent] === "\t") throw notSimple;
    const margin = " ".repeat(indent);
    const lines: string[] = [];
    for (let line; (line = this.#lines[this.#at + 1]) !== undefined; this.#at++) {
      const isBlank = line.trim() === "";
      if (isBlank && !margin.startsWith(line)) throw notSimple;
      if (!isBlank && !line.startsWith(margin)) break;
      lines.push(line.slice(indent));
    }
    const endsWithoutNewline = this.#at === this.#lines.length - 1 && this.#lines.at(-1) !== "";
    if (endsWithoutNewline) throw notSimple;
    while (lines.at(-1) === "") lines.pop();
    return lines.join("\n") + (keepsNewline ? "\n" : "");
  }
}

function plainKey(key: string): string {
  if (resolvePlain(key) !== key) throw notSimple;
  return key;
}

function inlineValue(text: string): unknown {
  const [, double, single] = QUOTED.exec(text) ?? [];
  if (double !== undefined || single !== undefined) return double ?? single;
  if (text.startsWith("[") || text.startsWith("{")) return flowCollection(text);

  const comment = text.indexOf(" #");
  const plain = (comment < 0 ? text : text.slice(0, comment)).trimEnd();
  if (!PLAIN_START.test(plain) || plain.includes(": ") || plain.endsWith(":")) throw notSimple;
  const value = resolvePlain(plain);
  if (typeof value === "number" && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER)) throw notSimple;
  return value;
}

/** `[a, "b"]` or `{a: [b]}`, on one line. */
function flowCollection(text: string): unknown {
  const matches = text.length > LONGEST_FLOW ? [] : [...text.matchAll(FLOW_TOKEN)];
  if (matches.map(([whole]) => whole).join("") !== text) throw notSimple;
  const tokens = matches.map(([, token = ""]) => token).reverse();
  const value = flowValue(tokens, 0);
  if (tokens.length > 0) throw notSimple;
  return value;
}

/** Takes one value off the end of `tokens`. */
function flowValue(tokens: string[], depth: number): unknown {
  const first = tokens.pop() ?? "";
  if (depth > DEEPEST || first.endsWith(": ")) throw notSimple;
  if (first !== "[" && first !== "{") return inlineValue(first);
  const end = first === "[" ? "]" : "}";
  const items: unknown[] = [];
  const map: Record<string, unknown> = {};
  while (tokens.at(-1) !== end) {
    if (first === "[") items.push(flowValue(tokens, depth + 1));
    else {
      const key = tokens.pop() ?? "";
      if (!key.endsWith(": ") || key.slice(0, -2) in map) throw notSimple;
      map[plainKey(key.slice(0, -2))] = flowValue(tokens, depth + 1);
    }
    if (tokens.at(-1) !== end && tokens.pop() !== ",") throw notSimple;
  }
  tokens.pop();
  return first === "[" ? items : map;
}
