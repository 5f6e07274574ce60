import { type DevCluster, type DevClusterOptions, startDevCluster } from "../devcluster/dev-cluster.ts";
import { messageOf } from "../kube/errors.ts";
import { InputError } from "../objects/input-error.ts";
import { CommandError } from "./exit.ts";
import { CLI } from "./own-files.ts";

export interface LocalClusterOptions extends Pick<DevClusterOptions, "nodes" | "version" | "signal"> {
  /** By default it runs, on free ports. */
  operator?: false | Omit<NonNullable<DevClusterOptions["operator"]>, "cli">;
}

/** A local cluster with this very CLI as its operator. Progress goes to standard error. The caller must `stop` it. */
export async function startLocalCluster({ operator = {}, ...options }: LocalClusterOptions): Promise<DevCluster> {
  const report = (line: string): void => void process.stderr.write(`${line}\n`);
  try {
    if (process.stderr.isTTY) report("Starting a local cluster...");
    return await startDevCluster({
      ...options,
      env: process.env,
      report,
      operator: operator ? { ...operator, cli: CLI } : undefined,
    });
  } catch (error) {
    if (error instanceof InputError) throw error;
    throw new CommandError(options.signal.aborted ? "interrupted; nothing is left running." : messageOf(error));
  }
}
