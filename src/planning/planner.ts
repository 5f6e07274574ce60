import { Discovery } from "../kube/discovery.ts";
import { ownedFieldsDigest } from "../objects/apply.ts";
import { InputError } from "../objects/input-error.ts";
import { isConfig, isKind } from "../objects/kinds.ts";
import { idOf } from "../objects/manifest.ts";
import { workloadTypeOf } from "../objects/workload.ts";
import type { Rendering } from "../packages/model.ts";
import type { RenderWith } from "./causes.ts";
import { checkHookPlaces, checkSpec, checkSteps, selectedLabels, warnOfUnapplied } from "./checks.ts";
import { Findings } from "./findings.ts";
import { declaredHooks, withHooks } from "./hook-stages.ts";
import type { PlannedHook } from "./hooks.ts";
import { type Inputs, loadInputs } from "./inputs.ts";
import type { Entry } from "./inventory.ts";
import { type Outline, outline, standingPlans } from "./outline.ts";
import { owedPlans } from "./owed-plans.ts";
import { owedPipes, standInsFor } from "./pipes.ts";
import type { ObjectChange, Plan, PlanningContext, PlanRequest } from "./plan.ts";
import { checksumsDigest } from "./pod-template.ts";
import { previewRestarts, type RestartPreview } from "./restart-preview.ts";
import { schedule } from "./schedule.ts";
import { checkScaleDowns, checkSetNames } from "./set-checks.ts";
import type { Stage } from "./stages.ts";
import { Survey } from "./survey.ts";
import { entryFor, type Target, toTargets } from "./targets.ts";
import { type Step, WORK_ORDER_FORMAT } from "./work-order.ts";

interface Work {
  steps: Step[];
  changes: ObjectChange[];
  restarts: RestartPreview[];
  verified: Entry[];
  unchanged: number;
}

interface Scope {
  context: PlanningContext;
  inputs: Inputs;
  findings: Findings;
  survey: Survey;
}

const NO_WORK: Work = { steps: [], changes: [], restarts: [], verified: [], unchanged: 0 };

/** Works out what a rollout would do, and writes nothing. `diff` and the operator both call it. */
export async function planRollout(context: PlanningContext, request: PlanRequest): Promise<Plan> {
  const findings = new Findings();
  findings.notePublic(request.app, request.namespace);
  try {
    const inputs = await loadInputs(context, request, findings);
    const { plans, refusals } = owedPlans(inputs);
    for (const refusal of refusals) findings.refuse("input", refusal);
    checkSpec(inputs, findings);
    const work = await planWork({ context, inputs, findings, survey: new Survey(context, inputs, findings) }, plans);
    return summarize(work, plans, inputs, findings);
  } catch (error) {
    if (error instanceof InputError) error.message = findings.redact(error.message);
    throw error;
  }
}

async function planWork(scope: Scope, owed: string[]): Promise<Work> {
  const { context, inputs, findings, survey } = scope;
  const { rendering, shape, renderWith } = await renderOutline(scope, owed);
  const ordinary = [...shape.stages.flatMap(({ apply = [] }) => apply), ...shape.standing.values()];
  await survey.observe(ordinary);
  checkSetNames(shape, survey, findings);
  const hooks = await planHooks(scope, shape);
  const pipes = await owedPipes(rendering.pipes, survey.live, inputs, findings);
  if (findings.refusals.length > 0) return NO_WORK;

  warnOfUnapplied(shape, survey, findings);
  const piped = pipes.flatMap(standInsFor);
  const restarts = await previewRestarts({
    access: context,
    inputs,
    findings,
    survey,
    outline: shape,
    piped,
    renderWith,
  });
  // Hooks are owed until a rollout succeeds, even if a cancelled one already replaced the pods.
  const isRestarting = ({ order, target }: RestartPreview): boolean =>
    order.expected || (inputs.inventory.get(target.address)?.restartedIn ?? 0) > inputs.baseRevision;
  const restarting = [...restarts.values()].filter(isRestarting).map(({ target }) => target);
  const stages = pruneReadConfigFirst(withHooks(shape.stages, hooks, restarting), restarts);
  const selected = hooks.some(({ from }) => from)
    ? await selectedLabels(context.deployer, inputs, shape)
    : new Set<string>();
  const { steps, changes } = schedule(stages, { inputs, survey, restarts, pipes, selected });
  checkScaleDowns(steps, survey, findings);
  await checkSteps(context.deployer, steps, inputs, findings);

  const unchanged = [...shape.standing.values()].filter((target) => survey.of(target).action === "none");
  const verified = [
    ...unchanged.flatMap((target) => verifiedEntry(target, scope) ?? []),
    ...adoptedHookEntries(shape, scope),
  ];
  return { steps, changes, restarts: [...restarts.values()], verified, unchanged: unchanged.length };
}

async function renderOutline(
  { context, inputs, findings }: Scope,
  owed: string[],
): Promise<{ rendering: Rendering; shape: Outline; renderWith: RenderWith }> {
  const { app, package: pkg, parameters, occasion } = inputs;
  const plans = occasion === "deletion" ? owed : [...new Set([...standingPlans(inputs), ...owed])];
  const discovery = new Discovery(context.deployer);
  const render = async (
    values: Record<string, string>,
    notes: Findings,
  ): Promise<{ rendering: Rendering; shape: Outline }> => {
    const rendering = await context.render({
      app: app.name,
      namespace: app.namespace,
      package: pkg,
      parameters: values,
      plans,
    });
    for (const warning of rendering.warnings) notes.warn(warning);
    return {
      rendering,
      shape: outline(await toTargets(rendering.plans, { app, discovery, findings: notes }), owed, inputs, notes),
    };
  };
  const renderWith: RenderWith = async (others) => {
    try {
      const { shape } = await render({ ...parameters, ...others }, new Findings());
      return new Map([...shape.standing].map(([id, { object }]) => [id, object]));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      return undefined;
    }
  };
  return { ...(await render(parameters, findings)), renderWith };
}

/** What is adopted has been installed already, and if adopting changes nothing there is nothing for a hook to do. */
async function planHooks({ inputs, findings, survey }: Scope, shape: Outline): Promise<PlannedHook[]> {
  const observations = [...shape.standing.values()].map((target) => survey.of(target));
  const adopts = inputs.occasion === "install" && observations.some(({ action }) => action === "adopt");
  const changes = observations.some(({ action, differs }) => differs || action === "create");
  const occasion = adopts ? (changes ? "upgrade" : "repair") : inputs.occasion;
  const hooks = declaredHooks(shape, { ...inputs, occasion }, findings);
  checkHookPlaces(hooks, inputs, findings);
  // A hook Pod gets a name of its own for each attempt, so what exists under its written name does not matter.
  const objects = hooks
    .filter(({ from, target }) => !from && !isKind(target.address, "Pod"))
    .map(({ target }) => target);
  await survey.observe(objects);
  if (inputs.request?.adopt) {
    await survey.live.read(
      shape.hookObjects.map(({ address }) => address),
      { metadataOnly: true },
    );
  }
  return hooks;
}

/** Pods that restart because an optional object goes must not find it still there. */
function pruneReadConfigFirst(stages: Stage[], restarts: Map<string, RestartPreview>): Stage[] {
  const read = new Set([...restarts.values()].flatMap(({ stillReads }) => [...stillReads]));
  const pruned = stages.filter(({ name }) => name === "prune").flatMap(({ remove = [] }) => remove);
  const remove = pruned.filter((address) => isConfig(address) && read.has(idOf(address)));
  const at = stages.findIndex((stage) => stage.restarts || stage.apply?.some(({ id }) => restarts.has(id)));
  return stages.toSpliced(at, 0, { name: "prune config", remove });
}

/** So that the next plan needs no dry run to know the same. */
function verifiedEntry(target: Target, { inputs, survey }: Scope): Entry | undefined {
  const { live, after } = survey.of(target);
  if (!live || (!after && inputs.inventory.get(target.address)?.uid)) return undefined;
  const checksums = workloadTypeOf(target.address) && checksumsDigest(target.object);
  return { ...entryFor(target, inputs.app), uid: live.metadata.uid, fields: ownedFieldsDigest(live), checksums };
}

/** What Helm's hooks left behind must be ours to replace when they next run. */
function adoptedHookEntries({ hookObjects }: Outline, { inputs, survey }: Scope): Entry[] {
  return (inputs.request?.adopt ? hookObjects : []).flatMap((target) => {
    const uid = survey.live.at(target.address)?.metadata.uid;
    return uid ? [{ ...entryFor(target, inputs.app), digest: undefined, uid, auxiliary: true }] : [];
  });
}

function summarize(
  { steps, changes, restarts, verified, unchanged }: Work,
  plans: string[],
  inputs: Inputs,
  findings: Findings,
): Plan {
  const { refusals, redact } = findings;
  const tasks = steps.flatMap((step) => (step.tasks ?? []).map(({ name, kind }) => ({ name, kind, step: step.name })));
  const hasWork = changes.length > 0 || tasks.length > 0 || restarts.some(({ restamps }) => restamps);
  return {
    refusals,
    warnings: findings.warnings,
    plans,
    changes,
    unchanged,
    workloads: restarts.map(({ shown }) => shown),
    tasks,
    permissions: findings.permissions,
    upToDate: inputs.occasion === "repair" && !hasWork && refusals.length === 0,
    onFailure: inputs.spec.rollout?.onFailure ?? (inputs.package.source === "kudo" ? "Stay" : "Rollback"),
    order: { format: WORK_ORDER_FORMAT, secretParameters: inputs.secretParameters, verified, steps },
    redact,
  };
}
