import { chmodSync, cpSync, mkdirSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import { CLI, ROOT } from "../../support/cluster.ts";
import type { CommandResult } from "../../support/running-command.ts";
import type { Sandbox } from "../../support/sandbox.ts";
import type { Step } from "./script.ts";

const CURL = fileURLToPath(new URL("curl.js", import.meta.url));

/** These change nothing, and show what controllers bring about in their own time. A reader would look again. */
const LOOKS = /^(podwright (explain|pods|doctor)|kubectl get) [^;&|]*$/;

/** Pastes each command into bash, in a copy of a checkout's examples, as in the shell of `podwright dev -- bash`. */
export async function follow(steps: Step[], sandbox: Sandbox, gatewayUrl?: string): Promise<void> {
  const program = (script: string) => `#!/bin/sh\nexec "${process.execPath}" "${script}" "$@"\n`;
  const programs = { podwright: program(CLI), curl: program(CURL) };
  const bin = sandbox.folder(programs);
  for (const name of Object.keys(programs)) chmodSync(join(bin, name), 0o755);
  const cwd = sandbox.folder();
  cpSync(join(ROOT, "examples"), join(cwd, "examples"), { recursive: true });
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules/podwright"));
  const env = { PATH: bin + delimiter + sandbox.env.PATH, PODWRIGHT_GATEWAY: gatewayUrl };

  // Pages share a cluster, so each has its own namespace in place of "default".
  const localized = (text: string) => text.replaceAll(/(?<=[/"])default(?=[/"])/g, sandbox.namespace);
  for (const step of steps) {
    const run = async () => {
      const args = ["-euo", "pipefail", "-c", localized(step.command)];
      check(step, await sandbox.spawn("bash", args, { cwd, env }).result, localized);
      return true;
    };
    await (LOOKS.test(step.command) ? sandbox.until(step.place, run) : run());
  }
}

function check(step: Step, { code, stdout, output }: CommandResult, localized: (text: string) => string): void {
  const message = `${step.place}: ${step.command}\n${output}\n`;
  expect(code, message).toBe(0);
  for (const words of step.prints) expect(output, message).toContain(words);
  if (!step.output) return;
  const shown = localized(step.output.text);
  if (step.output.language === "json") expect(JSON.parse(stdout), message).toMatchObject(JSON.parse(shown));
  else expect(steady(stdout), message).toBe(steady(shown));
}

/** Without what differs from run to run: ages, generated names, nodes, and so the widths of columns. */
function steady(text: string): string {
  return text
    .replaceAll(/\b(\d+[smhd])+\b/g, "AGE")
    .replaceAll(/-[\da-z]{5,10}-[\da-z]{5}\b|-[\da-f]{12,}\b/g, "-ID")
    .replaceAll(/\bnode-\d\b/g, "NODE")
    .replaceAll(/ +/g, " ")
    .trim();
}
