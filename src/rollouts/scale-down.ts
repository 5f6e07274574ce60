import { Pods } from "../kube/resources.ts";
import type { Stored } from "../kube/types.ts";
import { type Address, readObject } from "../objects/address.ts";
import { patchOver } from "../objects/apply.ts";
import { displayName } from "../objects/manifest.ts";
import type { Workload } from "../objects/workload.ts";
import { replicasOf } from "../planning/pod-template.ts";
import { isDead } from "../pods/liveness.ts";
import { podSelectorOf, listPodsOf } from "../pods/workload-pods.ts";
import { waitingForDeath } from "./admission.ts";
import type { Holdup, Run } from "./run.ts";
import { objectNamed } from "./wakers.ts";
import { SCALE_MANAGER } from "./workload-write.ts";

/** Takes a workload to zero and waits its pods out. The count is recorded first, so that any later rollout can restore it. */
export async function scaleDown(run: Run, address: Address): Promise<Holdup | undefined> {
  const { deployer, turn, user } = run;
  let live = await readObject(deployer, address);
  if (!live) return undefined;
  if (replicasOf(live) !== 0) {
    const inventory = await run.inventory();
    await run.commit();
    inventory.update({
      address,
      digest: undefined,
      changedIn: run.revision,
      replicas: inventory.get(address)?.replicas ?? replicasOf(live),
    });
    inventory.changedIn = run.revision;
    await inventory.save();
    live = await patchOver(deployer, address, live, { spec: { replicas: 0 } }, SCALE_MANAGER);
  }

  const workload = live as Stored<Workload>;
  const { observedGeneration = 0, replicas = 0 } = (live.status ?? {}) as {
    observedGeneration?: number;
    replicas?: number;
  };
  const alive = (await listPodsOf(deployer, workload)).find((pod) => !isDead(pod));
  if (!alive && replicas === 0 && observedGeneration >= (live.metadata.generation ?? 0)) return undefined;
  turn.wakeOn(objectNamed(address, user));
  turn.wakeOn({ user, type: Pods, namespace: address.namespace, labelSelector: podSelectorOf(workload) });
  return alive ? waitingForDeath(alive) : { waiting: `${displayName(address)} is scaling to zero` };
}
