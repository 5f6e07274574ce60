import { InputError } from "../../objects/input-error.ts";
import { isRecord } from "../../objects/json.ts";
import { groupKindOf, type Manifest } from "../../objects/manifest.ts";
import type { StoredChart } from "../../packages/model.ts";
import { withScratchFolder, writeFiles } from "../scratch.ts";
import { resolveValues } from "./assignments.ts";
import { type CallRewriter, rewriteCalls } from "./calls.ts";
import { apiVersionsOf, definitionsIn } from "./definitions.ts";
import { outlineOfRenders } from "./generated/fields.ts";
import { OUTLINE_TEMPLATES, outlineCall } from "./generated/outline.ts";
import type { Helm, TemplateRequest } from "./helm.ts";
import { type ChartOutput, isFromCrdsFolder, NOTES_TEMPLATE, readChartOutput } from "./output.ts";
import { readUnsortedOutput } from "./unsorted.ts";
import { valuesInput } from "./values-input.ts";

export interface ChartRendering extends ChartOutput {
  /** Of the objects, if the chart has any way to generate a value. */
  outline?: Manifest[];
}

type Files = StoredChart["files"];

const GENERATOR = /\b(rand[A-Z]\w+|uuidv4|shuffle|gen[A-Z]\w+|htpasswd|bcrypt|encryptAES|now)\b/;
/** Helm runs the templates with the deepest paths first, and those of one folder in reverse order. */
const FIRST_TEMPLATE = `templates/${"z/".repeat(64)}podwright.yaml`;
const LAST_TEMPLATE = "templates/!podwright.yaml";

/** Go's maps have no order, so a chart that lists their keys would differ from one render to the next. */
const sortedKeys: CallRewriter = (word) => (word === "keys" ? { name: word, after: "| sortAlpha" } : undefined);

/** Renders one release's charts with the user's Helm. */
export class ChartRenderer {
  readonly #helm: Helm;
  readonly #app: string;
  /** Set once it is known that the chart needs kinds that the cluster does not have yet. */
  #assumed: string[] | undefined;

  constructor(helm: Helm, app: string) {
    this.#helm = helm;
    this.#app = app;
  }

  async render(chart: StoredChart): Promise<ChartRendering> {
    const assumed = this.#assumed;
    const [real, first] = await Promise.allSettled([this.#renderReal(chart), this.outline(chart)]);
    if (real.status === "rejected") throw real.reason;
    if (first.status === "rejected") throw first.reason;
    const rendering = real.value;
    if (!this.#helm.hasCluster && mentions(chart, /\blookup "/)) {
      rendering.warnings.push(
        "the chart's lookup calls found nothing, because it was rendered without the cluster; see --lookup",
      );
    }
    if (!mayGenerate(chart)) return rendering;

    const objects = rendering.objects.filter((each) => !isFromCrdsFolder(each)).map(({ object }) => object);
    const outline = assumed === this.#assumed ? first.value : await this.outline(chart);
    if (outline?.map(groupKindOf).join() === objects.map(groupKindOf).join()) return { ...rendering, outline };
    const again = await this.#run(chart, { includesCrds: false });
    return {
      ...rendering,
      outline: outlineOfRenders(
        objects,
        again.objects.map(({ object }) => object),
      ),
    };
  }

  /** Without `crds/`. Nothing if the chart generates nothing, or fails on the stand-ins. */
  async outline(chart: StoredChart): Promise<Manifest[] | undefined> {
    return mayGenerate(chart) ? this.steadyObjects(chart) : undefined;
  }

  /** What the chart renders apart from its generated values and `crds/`. Nothing if it fails. */
  async steadyObjects(chart: StoredChart): Promise<Manifest[] | undefined> {
    const output = await this.#run(chart, { includesCrds: false, isOutline: true }).catch(asValue);
    return output instanceof InputError ? undefined : output.objects.map(({ object }) => object);
  }

  /**
   * `helm install` creates `crds/` before it renders, so that templates see those kinds and may use them.
   * A dry run cannot. While they are missing, the chart is told that they are there.
   */
  async #renderReal(chart: StoredChart): Promise<ChartOutput> {
    const outcome = await this.#run(chart, { includesCrds: !chart.skipsCrds }).catch(asValue);
    const failed = outcome instanceof InputError;
    const usesUnknownKind = failed && /no matches for kind|resource mapping not found/.test(outcome.message);
    if (this.#helm.hasCluster && !this.#assumed && (failed || mentions(chart, /\.APIVersions/))) {
      const definitions = failed ? await this.#definitions(chart) : outcome;
      const defined = definitions.objects.filter(isFromCrdsFolder).flatMap(({ object }) => apiVersionsOf(object));
      const served = defined.length > 0 ? await this.#helm.apiVersions() : [];
      const missing = defined.filter((version) => !served.includes(version));
      if (usesUnknownKind || missing.length > 0) {
        this.#assumed = missing;
        return this.#renderReal(chart);
      }
    }
    if (failed) throw outcome;
    return outcome;
  }

  /** Helm knows which subcharts the values switch on. */
  async #definitions(chart: StoredChart): Promise<ChartOutput> {
    if (chart.skipsCrds || definitionsIn(chart).length === 0) return { objects: [], warnings: [] };
    const files = Object.fromEntries(Object.entries(chart.files).filter(([path]) => !isTemplate(path)));
    const values = valuesInput(resolveValues(chart.values)).text;
    return readChartOutput(await this.#template(files, { values, asUpgrade: true, includesCrds: true }), this.#app);
  }

  async #run(chart: StoredChart, how: { includesCrds: boolean; isOutline?: boolean }): Promise<ChartOutput> {
    const { includesCrds, isOutline } = how;
    const assumed = this.#assumed;
    const rewriter: CallRewriter = (word) =>
      (isOutline ? outlineCall(word) : undefined) ?? (assumed && assumingCall(word)) ?? sortedKeys(word);
    // `tpl` runs templates from values and from other files too. In what is deployed those may be mere text.
    const rewrite = (text: string): string => (GENERATOR.test(text) ? rewriteCalls(text, outlineCall) : text);
    const files = Object.entries(chart.files).map(([path, file]) => {
      if (typeof file !== "string") return [path, file];
      if (isTemplate(path)) return [path, rewriteCalls(file, rewriter)];
      return [path, isOutline ? rewrite(file) : file];
    });
    const given = resolveValues(chart.values);
    const input = valuesInput(isOutline ? (mapTexts(given, rewrite) as typeof given) : given);
    const added = {
      [FIRST_TEMPLATE]: [
        `{{- $_ := set .Release "Revision" ${chart.revision ?? 1} }}`,
        input.template,
        isOutline ? OUTLINE_TEMPLATES : "",
        assumed ? assumingTemplate(assumed) : "",
      ].join("\n"),
      ...(!isOutline && "templates/NOTES.txt" in chart.files && { [LAST_TEMPLATE]: NOTES_TEMPLATE }),
    };
    const all: Files = { ...Object.fromEntries(files), ...added };
    const request = { values: input.text, asUpgrade: chart.asUpgrade, includesCrds };
    if (this.#helm.hasCluster) {
      const unsorted = await this.#template(all, { ...request, isUnsorted: true })
        .then((printed) => readUnsortedOutput(printed, this.#app))
        .catch(asValue);
      if (unsorted instanceof InputError && assumed) throw unsorted;
      // In doubt, and for the words of an error, Helm does the whole of its work.
      if (!(unsorted instanceof InputError) && (assumed || !unsorted.dependsOnHelm)) {
        const parts = includesCrds ? [await this.#definitions(chart), unsorted] : [unsorted];
        const [objects, warnings] = [parts.flatMap((part) => part.objects), parts.flatMap((part) => part.warnings)];
        return { objects, warnings, notes: unsorted.notes };
      }
    }
    return readChartOutput(await this.#template(all, request), this.#app);
  }

  #template(files: Files, request: Omit<TemplateRequest, "chart">): Promise<string> {
    return withScratchFolder(async (chart) => {
      writeFiles(
        chart,
        Object.entries(files).map(([path, file]) => [
          path,
          typeof file === "string" ? Buffer.from(file) : Buffer.from(file.base64, "base64"),
        ]),
      );
      return this.#helm.template({ ...request, chart });
    });
  }
}

/** Whether the chart's templates or values hold this. */
export function mentions({ files, values }: StoredChart, pattern: RegExp): boolean {
  const texts = Object.entries(files).filter(([path]) => isTemplate(path) || isDefaults(path));
  return (
    texts.some(([, file]) => typeof file === "string" && pattern.test(file)) || pattern.test(JSON.stringify(values))
  );
}

export function mayGenerate({ files, values }: StoredChart): boolean {
  const generates = (text: string): boolean => GENERATOR.test(text) && rewriteCalls(text, outlineCall) !== text;
  const texts = Object.values(files).filter((file) => typeof file === "string");
  mapTexts(resolveValues(values), (text) => (texts.push(text), text));
  return texts.some(generates);
}

const isTemplate = (path: string): boolean => /^(charts\/[^/]+\/)*templates\//.test(path);
const isDefaults = (path: string): boolean => /^(charts\/[^/]+\/)*values\.yaml$/.test(path);

function asValue(error: unknown): InputError {
  if (error instanceof InputError) return error;
  throw error;
}

function mapTexts(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change));
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapTexts(item, change)]));
}

const assumingCall: CallRewriter = (word) =>
  /^[$.].*\.APIVersions\.Has$/.test(word)
    ? { name: `list ${word.slice(0, -".Has".length)}`, after: '| include "podwright.has" | eq "true"' }
    : undefined;

function assumingTemplate(versions: string[]): string {
  const list = versions.map((version) => JSON.stringify(version)).join(" ");
  return `{{- define "podwright.has" }}{{ or ((first .).Has (last .)) (has (last .) (list ${list})) }}{{ end }}`;
}
