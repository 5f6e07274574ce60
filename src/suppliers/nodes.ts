import { Nodes } from "../kube/resources.ts";
import type { Lane } from "./lane.ts";
import { isObjectName } from "./names.ts";

/** Asks the API server, not a cache. */
export async function nodeExists(api: Lane, name: string): Promise<boolean> {
  return isObjectName(name) && (await api((kube) => kube.get(Nodes, { name }, { metadataOnly: true }))) !== undefined;
}
