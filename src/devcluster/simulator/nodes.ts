import type { Node } from "kubernetes-types/core/v1";
import type { Kube } from "../../kube/client.ts";
import { Nodes } from "../../kube/resources.ts";
import type { Stored } from "../../kube/types.ts";
import { SIM_PREFIX } from "./behaviour.ts";
import { HOST_IP } from "./pod-status.ts";

export const SIMULATED_NODE_LABEL = `${SIM_PREFIX}node`;
const UNREACHABLE_ANNOTATION = `${SIM_PREFIX}unreachable`;

const ROOMY = { cpu: "1000", memory: "4Ti", "ephemeral-storage": "100Ti", pods: "5000" };
const UNREACHABLE_TAINT = { key: "node.kubernetes.io/unreachable", effect: "NoSchedule" };

/** A Node that the simulator takes up once it is created. */
export function simulatedNode(name: string, labels: Record<string, string> = {}): Node {
  return { metadata: { name, labels: { ...labels, [SIMULATED_NODE_LABEL]: "true" } } };
}

export function isReachable(node: Node): boolean {
  return node.metadata?.annotations?.[UNREACHABLE_ANNOTATION] !== "true";
}

/** Gives a node the labels, taint and status that a kubelet and the node controller would. */
export async function syncNode(
  kube: Kube,
  node: Stored<Node>,
  kubelet: { port: number; version: string; now: number },
): Promise<void> {
  const { name, labels, resourceVersion } = node.metadata;
  const reachable = isReachable(node);
  const ready = reachable
    ? { type: "Ready", status: "True", reason: "KubeletReady", message: "this node is simulated" }
    : {
        type: "Ready",
        status: "Unknown",
        reason: "NodeStatusUnknown",
        message: "Kubelet stopped posting node status.",
      };
  const reported = node.status?.conditions?.find(({ type }) => type === "Ready");
  if (reported?.status === ready.status && node.status?.daemonEndpoints?.kubeletEndpoint?.Port) return;

  const standard = { "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64" };
  const otherTaints = node.spec?.taints?.filter(({ key }) => key !== UNREACHABLE_TAINT.key) ?? [];
  await kube.patch(Nodes, node.metadata, {
    metadata: { resourceVersion, labels: { ...standard, ...labels } },
    spec: { taints: reachable ? otherTaints : [...otherTaints, UNREACHABLE_TAINT] },
  });

  const time = new Date(kubelet.now).toISOString();
  const capacity = { ...ROOMY, ...node.status?.capacity };
  const status: Node["status"] = {
    capacity,
    allocatable: { ...capacity, ...node.status?.allocatable },
    conditions: [{ ...ready, lastHeartbeatTime: time, lastTransitionTime: time }],
    addresses: [
      { type: "InternalIP", address: HOST_IP },
      { type: "Hostname", address: name },
    ],
    daemonEndpoints: { kubeletEndpoint: { Port: kubelet.port } },
  };
  const nodeInfo = { kubeletVersion: `v${kubelet.version}`, containerRuntimeVersion: "simulated://1" };
  await kube.patch(Nodes, node.metadata, { status: { ...status, nodeInfo } }, { subresource: "status" });
}
