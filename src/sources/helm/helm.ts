import { readdir } from "node:fs/promises";
import { join, resolve } from "node:path";
import { InputError } from "../../objects/input-error.ts";
import { type Archive, openArchive } from "../archive.ts";
import { readInput } from "../input.ts";
import type { ChartOptions, SourceOptions } from "../options.ts";
import { MissingProgram, runProgram } from "../program.ts";
import { withScratchFolder, writeFiles } from "../scratch.ts";
import { NO_YAML_FILE } from "./unsorted.ts";

export interface TemplateRequest {
  /** The folder that holds the chart. */
  chart: string;
  /** The text of a values file. */
  values: string;
  asUpgrade: boolean;
  includesCrds: boolean;
  /** Helm prints the files as they came out, without `crds/`, and does not ask the cluster for their kinds. */
  isUnsorted?: boolean;
}

/** What Helm has recorded of a release's latest revision. */
export interface Release {
  revision: number;
  /** The revision that its manifest was rendered as. A rollback repeats an earlier one, and any install is the first. */
  renderedAs: number;
  isDeployed: boolean;
  chartVersion: string;
  /** With its hooks. */
  manifest: string;
  values: Record<string, unknown>;
}

interface ReleaseStatus {
  version: number;
  info: { status: string; description?: string };
  config?: Record<string, unknown>;
  manifest?: string;
  hooks?: { path: string; manifest: string }[];
}

const INSTALL = "Install Helm 3.17 or later: https://helm.sh/docs/intro/install/";

const CAPABILITIES_CHART = {
  "Chart.yaml": "{apiVersion: v2, name: capabilities, version: 1.0.0}",
  "templates/capabilities.yaml": [
    "apiVersion: v1",
    "kind: ConfigMap",
    "metadata: {name: capabilities, annotations: {helm.sh/hook: pre-install}}",
    "#= {{ toJson .Capabilities.APIVersions }}",
  ].join("\n"),
};

/** The user's own `helm`, for one release. Nothing here writes to the cluster. */
export class Helm {
  readonly #options: SourceOptions;
  readonly #release: string;
  #majorVersion: Promise<number> | undefined;
  #apiVersions: Promise<string[]> | undefined;

  constructor(options: SourceOptions, release: string = options.app) {
    this.#options = options;
    this.#release = release;
  }

  get hasCluster(): boolean {
    return this.#options.cluster !== undefined;
  }

  /** Helm knows what `.helmignore` leaves out, and whether the dependencies are there. */
  pack(folder: string): Promise<Archive> {
    return this.#archiveFrom(["package"], resolve(folder), folder);
  }

  pull(reference: string, { version, repo }: ChartOptions): Promise<Archive> {
    const flags = [...(version ? [`--version=${version}`] : []), ...(repo ? [`--repo=${repo}`] : [])];
    return this.#archiveFrom(["pull", ...flags], reference, reference);
  }

  /** The values go through standard input, where no other user sees them and nothing stays behind. */
  async template({ chart, values, asUpgrade, includesCrds, isUnsorted }: TemplateRequest): Promise<string> {
    const flags = [
      ...(includesCrds ? ["--include-crds"] : []),
      "--values=-",
      ...(asUpgrade ? ["--is-upgrade"] : []),
      ...(this.hasCluster ? await this.#serverFlags() : this.#offlineFlags()),
      ...this.#clusterFlags(),
    ];
    const args = ["template", ...flags, "--", this.#release, chart];
    if (!isUnsorted) return this.#run(args, values);

    writeFiles(chart, [[NO_YAML_FILE, Buffer.from("[")]]);
    return this.#run(args.toSpliced(1, 0, "--debug"), values, (stdout) => stdout.includes(NO_YAML_FILE));
  }

  /** What the cluster serves, as `.Capabilities.APIVersions` lists it. */
  apiVersions(): Promise<string[]> {
    return (this.#apiVersions ??= withScratchFolder(async (chart) => {
      writeFiles(
        chart,
        Object.entries(CAPABILITIES_CHART).map(([path, text]) => [path, Buffer.from(text)]),
      );
      const output = await this.template({ chart, values: "{}", asUpgrade: false, includesCrds: false });
      return JSON.parse(/^#= (.*)$/m.exec(output)?.[1] ?? "") as string[];
    }));
  }

  /** What Helm has installed under the release's name, if anything. */
  async release(): Promise<Release | undefined> {
    const read = async <T>(...command: string[]): Promise<T> =>
      JSON.parse(await this.#run([...command, "--output=json", ...this.#clusterFlags(), "--", this.#release])) as T;
    try {
      const [{ version, info, config, manifest = "", hooks = [] }, metadata] = await Promise.all([
        read<ReleaseStatus>("status"),
        read<{ version: string }>("get", "metadata"),
      ]);
      if (info.status === "uninstalled") return undefined;
      const { description = "" } = info;
      return {
        revision: version,
        renderedAs: Number(
          /^Rollback to (\d+)/.exec(description)?.[1] ?? (description === "Install complete" ? 1 : version),
        ),
        isDeployed: info.status === "deployed",
        chartVersion: metadata.version,
        manifest: [manifest, ...hooks.map((hook) => `---\n# Source: ${hook.path}\n${hook.manifest}\n`)].join(""),
        values: config ?? {},
      };
    } catch (error) {
      if (error instanceof InputError && error.message.includes("release: not found")) return undefined;
      throw error;
    }
  }

  #archiveFrom(command: string[], chart: string, name: string): Promise<Archive> {
    return withScratchFolder(async (scratch) => {
      await this.#run([...command, `--destination=${scratch}`, "--", chart]);
      const [file = ""] = await readdir(scratch);
      return openArchive(name, await readInput(join(scratch, file)));
    });
  }

  #clusterFlags(): string[] {
    const { namespace, cluster: { kubeconfig, context } = {} } = this.#options;
    return [
      `--namespace=${namespace}`,
      ...(kubeconfig ? [`--kubeconfig=${kubeconfig}`] : []),
      ...(context ? [`--kube-context=${context}`] : []),
    ];
  }

  #offlineFlags(): string[] {
    const { kubeVersion, apiVersions = [] } = this.#options.chart ?? {};
    return [
      ...(kubeVersion ? [`--kube-version=${kubeVersion}`] : []),
      ...apiVersions.map((each) => `--api-versions=${each}`),
    ];
  }

  /** Whose the objects are, and whether they are valid, is for the rollout's own check to say. */
  async #serverFlags(): Promise<string[]> {
    const flags = ["--dry-run=server", "--take-ownership", "--disable-openapi-validation"];
    // Helm 3 asks the cluster for its capabilities only with --validate, which Helm 4 refuses here.
    return (await (this.#majorVersion ??= this.#readMajorVersion())) === 3 ? [...flags, "--validate"] : flags;
  }

  async #readMajorVersion(): Promise<number> {
    const version = await this.#run(["version", "--short"]);
    const [major = 4, minor = 0] = /(\d+)\.(\d+)/.exec(version)?.slice(1).map(Number) ?? [];
    if (major < 3 || (major === 3 && minor < 17)) throw new InputError(`helm ${major}.${minor} is too old. ${INSTALL}`);
    return major;
  }

  async #run(args: string[], input?: string, isAnswer?: (stdout: string) => boolean): Promise<string> {
    try {
      return (await runProgram("helm", args, input, isAnswer)).stdout;
    } catch (error) {
      if (error instanceof MissingProgram) {
        throw new MissingProgram(`a chart needs helm, which is not on PATH. ${INSTALL}`);
      }
      if (!(error instanceof InputError)) throw error;
      // Helm's log lines come before its error, and its advice is about flags that are not ours.
      throw new InputError(error.message.replace(/^helm: (.*\n)*?Error: /, "helm: ").replace(/\n+Use --debug .*/, ""));
    }
  }
}
