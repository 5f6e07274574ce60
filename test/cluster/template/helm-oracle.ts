import { execFile } from "node:child_process";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { inject } from "vitest";
import { withScratchFolder } from "../../../src/sources/scratch.ts";

// Each template gets a fresh copy of the data, and its output travels as base64 in a YAML comment.
const RUNNER = `kind: Results
{{- range .Values.templates }}
#result:{{ tpl . (fromJson $.Values.data) | b64enc }}
{{- end }}
`;

/** What Go's own engine prints for each template, from one `helm template`. It rejects if any of them fails. */
export function renderWithHelm(templates: readonly string[], data: unknown): Promise<string[]> {
  return withScratchFolder(async (folder) => {
    await writeChart(join(folder, "all"), templates, data);
    const { stdout, stderr, failed } = await helm(folder, ["template", "all"]);
    if (failed) throw new Error(`helm template failed: ${stderr}`);
    return Array.from(stdout.matchAll(/^#result:(.*)$/gm), ([, text]) => Buffer.from(text!, "base64").toString());
  });
}

/**
 * Go's error for each template, or undefined where it renders. `helm template` stops at the first error, while
 * `helm lint` runs the same engine on any number of charts. Only `fail` behaves differently under it.
 */
export function errorsFromHelm(templates: readonly string[], data: unknown): Promise<(string | undefined)[]> {
  return withScratchFolder(async (folder) => {
    if (templates.length === 0) return [];
    const charts = templates.map((_, index) => `case${index}`);
    await Promise.all(charts.map((chart, index) => writeChart(join(folder, chart), [templates[index]!], data)));
    const { stdout, stderr } = await helm(folder, ["lint", ...charts]);
    const reports = stdout.split(/^==> Linting /m).slice(1);
    if (reports.length !== templates.length) throw new Error(`helm lint skipped some charts: ${stderr}`);
    return reports.map((report) => /error calling tpl:([^]*)/.exec(report)?.[1]?.trim());
  });
}

async function writeChart(chart: string, templates: readonly string[], data: unknown) {
  await mkdir(join(chart, "templates"), { recursive: true });
  await writeFile(join(chart, "Chart.yaml"), "apiVersion: v2\nname: oracle\nversion: 1.0.0\n");
  await writeFile(join(chart, "values.yaml"), asciiJson({ templates, data: asciiJson(data) }));
  await writeFile(join(chart, "templates", "results.yaml"), RUNNER);
}

/** YAML forbids some characters that JSON allows unescaped, and has its own escape for astral ones. */
function asciiJson(value: unknown) {
  return JSON.stringify(value).replace(/[\x7f-\ud7ff\ue000-\uffff]/g, (character) => {
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });
}

function helm(cwd: string, args: string[]) {
  return new Promise<{ stdout: string; stderr: string; failed: boolean }>((resolve, reject) => {
    const env = { PATH: inject("cluster").env.PATH, HOME: cwd };
    execFile("helm", args, { cwd, env, maxBuffer: 1 << 28 }, (error, stdout, stderr) => {
      if (error !== null && typeof error.code !== "number") reject(error);
      else resolve({ stdout, stderr, failed: error !== null });
    });
  });
}
