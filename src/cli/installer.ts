import { Option } from "commander";
import { type Installer, InstallError } from "../install/installer.ts";
import { type ClusterFlags, connected } from "./connect.ts";
import { CommandError } from "./exit.ts";
import { wholeNumber } from "./flags/values.ts";
import { print } from "./output.ts";

export function timeoutOption(): Option {
  return new Option("--timeout <seconds>", "how long to wait for each step").argParser(wholeNumber(1)).default(300);
}

export function withInstaller(
  flags: ClusterFlags & { timeout: number },
  work: (installer: Installer) => Promise<void>,
): Promise<void> {
  return connected(flags, async ({ kube, clock }) => {
    try {
      await work({ kube, clock, report: print, timeoutSeconds: flags.timeout });
    } catch (error) {
      throw error instanceof InstallError ? new CommandError(error.message) : error;
    }
  });
}
