// Calls a channel's callbacks, which are asynchronous, in order.
import { bestEffort, log } from "../common/log.ts";
import { timesOut } from "../common/waiting.ts";

type Callback = () => unknown;

const MAX_WAIT_MS = 120_000;

export class ChannelQueue {
  #done: Promise<unknown> = Promise.resolve();
  /** The last entry, if it is an update that has not started. */
  #waiting?: { kind: string; callback: Callback };

  /** Waits for every callback so far, unless `signal` fires or the channel is stuck. */
  async drain(signal?: AbortSignal): Promise<void> {
    if (!(await timesOut(this.#done, MAX_WAIT_MS, signal))) return;
    log.warn(`the channel has not taken a message in ${MAX_WAIT_MS} ms, so the turn goes on without waiting for it`);
    [this.#done, this.#waiting] = [Promise.resolve(), undefined];
  }

  add(callback: Callback): void {
    this.#waiting = undefined;
    this.#done = this.#done.then(() => bestEffort("streaming to the channel", callback));
  }

  /** Adds a callback that supersedes a waiting one of the same kind, so that a slow channel builds up no backlog. */
  update(kind: string, callback: Callback): void {
    if (this.#waiting?.kind === kind) return void (this.#waiting.callback = callback);
    const entry = { kind, callback };
    this.add(() => {
      if (this.#waiting === entry) this.#waiting = undefined;
      return entry.callback();
    });
    this.#waiting = entry;
  }
}
