import { InputError } from "../../objects/input-error.ts";
import { sameJson } from "../../objects/json.ts";
import type { Manifest } from "../../objects/manifest.ts";
import type { ChartValues, Package, StoredChart } from "../../packages/model.ts";
import type { Folder } from "../folder.ts";
import type { AppHistory, ChartOptions, SourceOptions } from "../options.ts";
import { adoptionWarnings, valuesOfRelease } from "./adoption.ts";
import { fetchChart } from "./chart-files.ts";
import { ChartCompiler, type Compiled, type Earlier, hasSameInputs, RELEASE_FACTS } from "./compiler.ts";
import { listOf } from "./generated/keep.ts";
import { Helm, type Release } from "./helm.ts";
import { readChartOutput } from "./output.ts";
import { mayGenerate, mentions } from "./render.ts";
import { holdsExactly, rendersAlike } from "./unchanged.ts";
import { droppedKeys, layered, NO_VALUES, readValues } from "./values.ts";

/** A chart and its values, before it is known which revision of the release they make. */
type Inputs = Pick<StoredChart, "files" | "values" | "releaseName" | "skipsCrds">;

/** What a new revision follows. It has a `release` if it takes that over. */
interface Past {
  earlier: Earlier | undefined;
  release?: Pick<Release, "revision" | "isDeployed">;
}

/** As with `helm upgrade`, the values given replace the earlier ones, and if none are given the earlier ones stay. */
export async function compileChart(
  chart: Folder | string,
  options: SourceOptions,
  warnings: string[],
  settingsFile?: string,
): Promise<Package> {
  const { app, namespace, chart: flags = {} } = options;
  const given = await readValues(flags, options.stdin);
  const [files, history] = await filesAndHistory(chart, options, settingsFile);
  const previous = history?.previous;
  const name = flags.releaseName ?? previous?.chart?.releaseName ?? app;
  const helm = new Helm(options, name);
  const compiler = new ChartCompiler(helm, options, history?.record?.orphaned ? [] : history?.record?.objects);
  const inputs = { files, values: given, releaseName: name === app ? undefined : name, skipsCrds: flags.skipCrds };
  if (!history) return told(await compileAlone(compiler, inputs, flags), warnings);

  const release = options.adopt && !previous?.chart ? await helm.release() : undefined;
  const earlier = release ? await earlierOfRelease(release, inputs, compiler, app) : earlierOf(previous);
  inputs.values = chosenValues(given, earlier?.chart.values ?? NO_VALUES, options, warnings);
  if (previous && needsNoRender(inputs, history, options)) return previous;
  const orphaned = release ? undefined : await orphanedRelease(history, options);
  const pkg = told(await nextRevision(compiler, inputs, { earlier, history, release, ...orphaned }, options), warnings);
  if (release && earlier) warnings.push(...adoptionWarnings({ name, namespace }, earlier.objects, objectsOf(pkg)));
  return pkg;
}

function needsNoRender(inputs: Inputs, { previous, hasFailed }: AppHistory, options: SourceOptions): boolean {
  const stored = options.reusesChart && !hasFailed && !options.chart?.regenerate ? previous?.chart : undefined;
  return stored !== undefined && hasSameInputs({ ...inputs, asUpgrade: true }, stored) && rendersAlike(stored);
}

async function filesAndHistory(
  chart: Folder | string,
  options: SourceOptions,
  settingsFile: string | undefined,
): Promise<[StoredChart["files"], AppHistory | undefined]> {
  const { chart: flags = {} } = options;
  const history = await options.history?.();
  const stored = flags.version ? undefined : history?.previous?.chart?.files;
  const isStored = stored && holdsExactly(chart, stored, settingsFile);
  return [isStored ? stored : await fetchChart(new Helm(options), chart, flags, settingsFile), history];
}

export async function updateChart(
  previous: Package,
  stored: StoredChart,
  options: SourceOptions,
  warnings: string[],
): Promise<Package> {
  const { app, chart: flags = {} } = options;
  if (flags.version) throw new InputError("update keeps the stored chart. For another version, use apply.");
  const [given, history] = await Promise.all([readValues(flags, options.stdin), options.history?.()]);
  const name = flags.releaseName ?? stored.releaseName ?? app;
  const inputs = {
    files: stored.files,
    values: flags.resetValues ? given : layered(stored.values, given),
    releaseName: name === app ? undefined : name,
    skipsCrds: flags.skipCrds ?? stored.skipsCrds,
  };
  const compiler = new ChartCompiler(new Helm(options, name), options);
  const compiled = history
    ? await nextRevision(compiler, inputs, { earlier: earlierOf(previous), history }, options)
    : await compileAlone(compiler, inputs, flags);
  return told(compiled, warnings);
}

/** A package that is about to be deployed again, with what has been rotated or regenerated since it was made. */
export async function refreshChart(pkg: Package, options: SourceOptions): Promise<Package> {
  const earlier = earlierOf(pkg);
  if (!earlier || !(mayGenerate(earlier.chart) || mentions(earlier.chart, /\blookup\b/))) return pkg;
  const compiler = new ChartCompiler(new Helm(options, earlier.chart.releaseName), options);
  const { package: refreshed } = await compiler.compile(earlier.chart, earlier, "nothing");
  return (await compiler.deploysSame(refreshed, earlier)) ? pkg : refreshed;
}

/** Renders the release's next revision, unless its present one would come out the same today. */
async function nextRevision(
  compiler: ChartCompiler,
  inputs: Inputs,
  { earlier, history, release }: Past & { history: AppHistory },
  { adopt, chart: flags }: SourceOptions,
): Promise<Compiled> {
  const { previous, nextRevision: rollout, hasFailed } = history;
  const isRetry = release ? !release.isDeployed : hasFailed && mentions({ ...inputs, asUpgrade: true }, RELEASE_FACTS);
  if (earlier && !isRetry && !flags?.regenerate && hasSameInputs({ ...inputs, asUpgrade: true }, earlier.chart)) {
    const revisionOffset = release ? release.revision - rollout : earlier.chart.revisionOffset;
    const same = await compiler.compile(
      { ...earlier.chart, revisionOffset },
      earlier,
      release ? "nothing" : "restarts",
    );
    if (await compiler.deploysSame(same.package, earlier)) {
      return { ...same, package: (!release && previous) || same.package };
    }
  }

  const revisionOffset = release ? release.revision + 1 - rollout : earlier?.chart.revisionOffset;
  // A change that was stored and never began has used a number that no rollout has.
  const revision = Math.max(rollout + (revisionOffset ?? 0), (earlier?.chart.revision ?? 0) + 1);
  const compile = (asUpgrade: boolean): Promise<Compiled> =>
    compiler.compile(
      { ...inputs, asUpgrade, revision, revisionOffset },
      earlier,
      adopt && !previous ? "nothing" : "change",
    );
  const isLikelyUpgrade = history.isInstalled || release !== undefined;
  const compiled = await compile(isLikelyUpgrade);
  if (history.isInstalled || !adopt) return compiled;
  // The planner chooses the hooks by what it finds running, and the templates must agree with it.
  const isUpgrade = await history.findsInstallation(objectsOf(compiled.package));
  return isUpgrade === isLikelyUpgrade ? compiled : compile(isUpgrade);
}

/** Without the cluster, nothing tells an install from an upgrade, nor what was generated before. */
async function compileAlone(
  compiler: ChartCompiler,
  inputs: Inputs,
  { release, regenerate }: ChartOptions,
): Promise<Compiled> {
  const chart = { ...inputs, asUpgrade: false, revision: 1, ...(release !== "unknown" && release) };
  if (release === "unknown" && mentions(chart, RELEASE_FACTS)) {
    const renders = [chart, { ...chart, asUpgrade: true, revision: 2 }].map((each) =>
      compiler.renderer.steadyObjects(each),
    );
    const [installed, upgraded] = await Promise.all(renders);
    if (installed && !sameJson(installed, upgraded)) {
      throw new InputError(
        "this chart renders otherwise for an upgrade than for an install. Pass --lookup to let it ask the cluster, or say which this is with --is-install or --is-upgrade.",
      );
    }
  }
  const compiled = await compiler.compile(chart, undefined, "change");
  const names = listOf(compiled.generated);
  if (names && chart.asUpgrade && !regenerate) {
    throw new InputError(
      `without the cluster, this upgrade would replace the generated value in ${names}. Pass --lookup to keep it, set it in the chart's values, or pass --regenerate all.`,
    );
  }
  const warning = `the chart generates ${names} anew at each render without the cluster. Over an App that exists, pass --lookup`;
  return { ...compiled, warnings: [...compiled.warnings, ...(names ? [warning] : [])] };
}

function chosenValues(
  given: ChartValues,
  earlier: ChartValues,
  { app, forgetsValues, chart: flags = {} }: SourceOptions,
  warnings: string[],
): ChartValues {
  if (flags.resetValues || forgetsValues) return given;
  if (!flags.valuesFiles?.length && !flags.sets?.length) return earlier;
  const dropped = listOf(droppedKeys(earlier, given));
  if (dropped && !flags.valuesFiles?.length) {
    throw new InputError(
      `this would drop values that were given before: ${dropped}. To keep them, use "podwright update ${app}" with the same flags, after an apply without them if the chart is new. To drop them, pass --reset-values.`,
    );
  }
  if (dropped) warnings.push(`these values were given before, and are dropped: ${dropped}`);
  return given;
}

function earlierOf(pkg: Package | undefined): Earlier | undefined {
  return pkg?.chart && { chart: pkg.chart, objects: objectsOf(pkg), version: pkg.version };
}

/** The release that `delete --orphan` left, if it is on record and still there. */
async function orphanedRelease(
  { record, findsInstallation }: AppHistory,
  { adopt }: SourceOptions,
): Promise<Past | undefined> {
  if (!adopt || !record?.orphaned || !(await findsInstallation(record.objects))) return undefined;
  const { chart, version, ...release } = record.orphaned;
  return { earlier: { chart, version, objects: record.objects }, release };
}

async function earlierOfRelease(
  release: Release,
  inputs: Inputs,
  { renderer }: ChartCompiler,
  app: string,
): Promise<Earlier> {
  const objects = objectsOf(readChartOutput(release.manifest, app));
  const chart = { ...inputs, asUpgrade: release.renderedAs > 1, revision: release.renderedAs };
  const values = await valuesOfRelease(release, objects, (each) => renderer.steadyObjects({ ...chart, values: each }));
  return { chart: { ...chart, values }, objects, version: release.chartVersion, isRelease: true };
}

function objectsOf({ objects }: Pick<Package, "objects">): Manifest[] {
  return objects.map(({ object }) => object);
}

function told(compiled: Compiled, warnings: string[]): Package {
  warnings.push(...compiled.warnings);
  return compiled.package;
}
