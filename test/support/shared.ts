import type { Sandbox } from "./sandbox.ts";

/** For a `fileSandbox`: starts something at the first call, and gives later callers in that sandbox the same. */
export function shared<T>(start: (sandbox: Sandbox) => Promise<T>): (sandbox: Sandbox) => Promise<T> {
  const started = new WeakMap<Sandbox, Promise<T>>();
  return (sandbox) => {
    if (!started.has(sandbox)) started.set(sandbox, start(sandbox));
    return started.get(sandbox)!;
  };
}
