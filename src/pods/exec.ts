import type { Status } from "kubernetes-types/meta/v1";
import { type Kube, pathOf } from "../kube/client.ts";
import { ConnectionError } from "../kube/errors.ts";
import { Pods } from "../kube/resources.ts";
import type { ObjectName } from "../kube/types.ts";

export interface ExecOptions {
  container: string;
  command: string[];
  mostBytes: number;
  /** With this, a command that takes longer is a failure. Otherwise that is thrown, like a broken connection. */
  timeLimitMs?: number;
}

export type ExecResult = { output: Buffer } | { failure: string; exitCode?: number; isTimedOut?: boolean };

/** The first byte of each message says which stream it belongs to. */
const Channel = { stdout: 1, status: 3 } as const;
const TIMEOUT_MS = 30_000;

/** Runs a command in a container. Output counts only with the kubelet's word that the command succeeded. */
export async function execIn(
  kube: Kube,
  pod: ObjectName,
  { container, command, mostBytes, timeLimitMs }: ExecOptions,
): Promise<ExecResult> {
  const query = { container, command, stdout: true };
  const { url, headers, connections } = await kube.endpoint({ path: pathOf(Pods, pod, "exec"), query });
  const { WebSocket } = await import("ws");
  const socket = new WebSocket(url, "v4.channel.k8s.io", {
    ...connections,
    headers: headers as Record<string, string>,
  });
  socket.binaryType = "arraybuffer";
  const timeout = AbortSignal.timeout(timeLimitMs ?? TIMEOUT_MS);
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    return await new Promise<ExecResult>((resolve, reject) => {
      const broken = (): void => reject(new ConnectionError(`could not run ${command[0]} in pod ${pod.name}`));
      const isUnderWay = (): boolean => timeLimitMs !== undefined && socket.readyState === WebSocket.OPEN;
      timeout.addEventListener("abort", () =>
        isUnderWay() ? resolve({ failure: "it took too long", isTimedOut: true }) : broken(),
      );
      socket.addEventListener("close", broken);
      socket.addEventListener("error", broken);
      socket.addEventListener("message", ({ data }) => {
        const message = Buffer.from(data as ArrayBuffer);
        const payload = message.subarray(1);
        if (message[0] === Channel.stdout) {
          size += payload.length;
          if (size > mostBytes) resolve({ failure: `it is larger than ${mostBytes} bytes` });
          else chunks.push(payload);
        } else if (message[0] === Channel.status && payload.length > 0) {
          resolve(failureIn(payload.toString()) ?? { output: Buffer.concat(chunks) });
        }
      });
    });
  } finally {
    socket.terminate();
  }
}

function failureIn(text: string): ExecResult | undefined {
  try {
    const { status, message = "the command failed", details } = JSON.parse(text) as Status;
    const exitCode = details?.causes?.find(({ reason }) => reason === "ExitCode")?.message;
    return status === "Success" ? undefined : { failure: message, exitCode: exitCode ? Number(exitCode) : undefined };
  } catch {
    return { failure: text };
  }
}
