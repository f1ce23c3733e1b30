// Bounds on waiting for a promise. The work behind the promise goes on.

/** Settles as `promise` does, or rejects when `signal` fires. */
export function untilAborted<T>(promise: Promise<T>, signal?: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal?.reason as Error);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    void promise.then(resolve, reject).finally(() => signal?.removeEventListener("abort", abort));
  });
}

/** Waits until `promise` settles, `signal` fires or `ms` have passed. Returns whether it was the last. */
export async function timesOut(promise: Promise<unknown>, ms: number, signal?: AbortSignal): Promise<boolean> {
  const late = Promise.withResolvers<true>();
  const timer = setTimeout(late.resolve, ms, true);
  try {
    return await untilAborted(Promise.race([promise.then(() => false), late.promise]), signal);
  } catch {
    return false;
  } finally {
    clearTimeout(timer);
  }
}

export const anySignal = (...signals: (AbortSignal | null | undefined)[]): AbortSignal =>
  AbortSignal.any(signals.flatMap((signal) => signal ?? []));
