import { InputError } from "../../objects/input-error.ts";
import type { Sourced } from "../../objects/manifest.ts";
import { helmEventsOf } from "../../packages/helm-objects.ts";
import { type ChartOutput, readChartOutput } from "./output.ts";

// Most of a render against the cluster is spent afterwards, when Helm makes a client for each object. That also fails for
// a kind which the cluster does not have yet. If one file is no YAML, Helm stops sooner, and with `--debug` it prints the
// files as they came out. This does what it would have done next: it splits them into objects and sorts those.

export const NO_YAML_FILE = "templates/podwright-unsorted.yaml";

const INSTALL_ORDER =
  `PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy PodDisruptionBudget
  ServiceAccount Secret SecretList ConfigMap StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition
  ClusterRole ClusterRoleList ClusterRoleBinding ClusterRoleBindingList Role RoleList RoleBinding RoleBindingList Service
  DaemonSet Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass
  Ingress APIService MutatingWebhookConfiguration ValidatingWebhookConfiguration`.split(/\s+/);
/** Helm leaves out a hook that names any other event. */
const HOOK_EVENT = /^((pre|post)-(install|upgrade|rollback|delete)|test)$/;
const BLOCK_SCALAR_HEADER = /(^|\s)[|>][-+\d]*(\s+#.*)?$/;

export interface UnsortedOutput extends ChartOutput {
  /** A value ends in white space that some versions of Helm cut off and others keep. */
  dependsOnHelm: boolean;
}

export function readUnsortedOutput(printed: string, app: string): UnsortedOutput {
  const documents = filesIn(printed).flatMap(({ path, text }) =>
    text.split(/(?<![^\n])---/).map((document) => ({ path, document })),
  );
  const output = readChartOutput(
    documents.map(({ path, document }) => `---\n# Source: ${path}\n${document.trim()}\n`).join(""),
    app,
  );
  const objects = output.objects.filter(({ object }) =>
    (helmEventsOf(object) ?? []).every((each) => HOOK_EVENT.test(each)),
  );
  return {
    ...output,
    objects: objects.sort(inInstallOrder),
    dependsOnHelm: documents.some(({ document }) => endsInMeaningfulSpace(document)),
  };
}

/** Sorted by path. */
function filesIn(printed: string): { path: string; text: string }[] {
  const headers = [...printed.matchAll(/^---\n# Source: (.*)\n/gm)];
  const chart = headers.find(([, path]) => path?.endsWith(`/${NO_YAML_FILE}`))?.[1]?.split("/")[0];
  if (!chart) throw new InputError(`the chart's .helmignore must not leave out ${NO_YAML_FILE}, which Podwright adds.`);
  // A template may hold the output of another chart, with that chart's headers.
  const own = headers.filter(([, path]) => path?.startsWith(`${chart}/`) && path.includes("/templates/"));
  const files = own.map(({ 0: header, 1: path = "", index }, at) => ({
    path,
    text: printed.slice(index + header.length, own[at + 1]?.index),
  }));
  // Hooks that Helm had read before it stopped are printed a second time.
  const isRepeated = ({ path, text }: (typeof files)[number], at: number): boolean =>
    text.includes("helm.sh/hook") &&
    files.slice(0, at).some((earlier) => earlier.path === path && earlier.text.includes(text.trim()));
  const once = files.filter((file, at) => !isRepeated(file, at));
  // Helm trims what it prints, so the last file may have ended in spaces.
  return once
    .map((file, at) => (at === once.length - 1 ? { ...file, text: `${file.text} ` } : file))
    .filter(({ path }) => !path.endsWith(NO_YAML_FILE))
    .sort((left, right) => compareText(left.path, right.path));
}

function inInstallOrder({ object: left }: Sourced, { object: right }: Sourced): number {
  const rankOf = (kind: string): number =>
    INSTALL_ORDER.includes(kind) ? INSTALL_ORDER.indexOf(kind) : INSTALL_ORDER.length;
  return (
    Number(helmEventsOf(left) !== undefined) - Number(helmEventsOf(right) !== undefined) ||
    rankOf(left.kind) - rankOf(right.kind) ||
    compareText(left.kind, right.kind)
  );
}

function compareText(left: string, right: string): number {
  return Number(left > right) - Number(left < right);
}

/** Only a block scalar can, so this looks for a header among the lines that the last one is nested in. */
function endsInMeaningfulSpace(document: string): boolean {
  const content = document.trimEnd();
  const endsInSpaces = /[^\n]/.test(document.slice(content.length));
  let innermost = Infinity;
  for (const line of content.split("\n").reverse()) {
    const indent = line.search(/\S/);
    if (indent < 0 || indent >= innermost) continue;
    innermost = indent;
    const header = BLOCK_SCALAR_HEADER.exec(line.trimEnd())?.[0];
    if (header && (endsInSpaces || header.includes("+"))) return true;
  }
  return false;
}
