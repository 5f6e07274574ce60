import type { TemplateFunction } from "../functions/define.ts";
import type { Bytes } from "../go/bytes.ts";
import type { Value } from "../go/values.ts";

/** `at` is an offset into the template's text. */
interface Placed {
  readonly at: number;
}

export type Statement = Text | Output | Choice | Range | Jump | Include;

interface Text extends Placed {
  readonly kind: "text";
  readonly text: Bytes;
}

export interface Output extends Placed {
  readonly kind: "output";
  readonly pipeline: Pipeline;
}

/** An `if` with each of its `else if`, or a `with` with each of its `else with`. */
export interface Choice extends Placed {
  readonly kind: "if" | "with";
  readonly branches: readonly { readonly condition: Pipeline; readonly body: readonly Statement[] }[];
  readonly otherwise: readonly Statement[];
}

export interface Range extends Placed {
  readonly kind: "range";
  readonly pipeline: Pipeline;
  readonly body: readonly Statement[];
  readonly otherwise: readonly Statement[];
}

export interface Jump extends Placed {
  readonly kind: "break" | "continue";
}

export interface Include extends Placed {
  readonly kind: "template";
  readonly name: string;
  readonly pipeline: Pipeline | undefined;
}

export interface Pipeline extends Placed {
  readonly kind: "pipeline";
  readonly variables: readonly string[];
  /** Whether the variables exist already (`=`) or are new (`:=`). */
  readonly assigns: boolean;
  readonly commands: readonly Command[];
}

export interface Command {
  readonly head: Operand;
  readonly args: readonly Operand[];
}

export type Operand = Constant | Dot | Variable | FunctionName | Field | Pipeline;

interface Constant extends Placed {
  readonly kind: "constant";
  readonly value: Value;
}

interface Dot extends Placed {
  readonly kind: "dot";
}

interface Variable extends Placed {
  readonly kind: "variable";
  readonly name: string;
}

export interface FunctionName extends Placed {
  readonly kind: "function";
  readonly name: string;
  readonly function: TemplateFunction;
}

/** A chain such as `.Params.NAME` or `$item.port`. */
export interface Field extends Placed {
  readonly kind: "field";
  readonly of: Operand;
  readonly keys: readonly Bytes[];
}
