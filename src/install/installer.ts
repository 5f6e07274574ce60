import type { Kube } from "../kube/client.ts";
import type { Clock } from "../kube/clock.ts";

/** What `install` and `uninstall` work with. */
export interface Installer {
  kube: Kube;
  clock: Clock;
  report: (line: string) => void;
  /** For each wait. */
  timeoutSeconds: number;
}

/** The cluster did not do its part. Running the same command again carries on from there. */
export class InstallError extends Error {
  override readonly name = "InstallError";
}

const POLL_MS = 250;
const QUIET_MS = 3000;

/** Polls until `pending` names nothing more to wait for. A wait that drags on is reported, each time its cause changes. */
export async function waitOut(
  { clock, report, timeoutSeconds }: Installer,
  pending: () => Promise<string | undefined>,
): Promise<void> {
  const startedAt = clock.now();
  let reported: string | undefined;
  for (let cause = await pending(); cause !== undefined; cause = await pending()) {
    const waitedMs = clock.now() - startedAt;
    if (waitedMs >= timeoutSeconds * 1000) {
      throw new InstallError(`after ${timeoutSeconds} s, still waiting for ${cause}. Mend that and run this again.`);
    }
    if (waitedMs >= QUIET_MS && cause !== reported) {
      report(`Waiting for ${cause}`);
      reported = cause;
    }
    await clock.sleep(POLL_MS);
  }
}
