export interface Clock {
  /** Milliseconds since the epoch. */
  now(): number;
  /** Resolves after `ms`, or as soon as `signal` aborts. Never rejects. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
  /** Calls `action` after `ms`, unless the result is called first. It costs far less than a sleep and its signal. */
  after(ms: number, action: () => void): () => void;
}

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  // Not timers/promises, which builds an error at every abort, and most sleeps end in one.
  sleep: (ms, signal) =>
    new Promise((resolve) => {
      if (signal?.aborted) return resolve();
      const wake = (): void => {
        cancel();
        signal?.removeEventListener("abort", wake);
        resolve();
      };
      const cancel = systemClock.after(ms, wake);
      signal?.addEventListener("abort", wake);
    }),
  after: (ms, action) => {
    const timer = setTimeout(action, Math.min(Math.max(ms, 0), LONGEST_TIMER_MS));
    return () => clearTimeout(timer);
  },
};

/** Doubles with each failure, from 0 up. Jitter keeps replicas from retrying in step. */
export function backoffMs(failures: number, firstMs: number, longestMs: number): number {
  return Math.min(firstMs * 2 ** failures, longestMs) * (0.75 + Math.random() / 4);
}

/** As Kubernetes keeps most times: to the second. */
export function timeText(ms: number): string {
  return new Date(ms).toISOString().replace(/\.\d+/, "");
}
