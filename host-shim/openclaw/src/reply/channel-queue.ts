// Calls a channel's callbacks, which are asynchronous, in order.
import { bestEffort } from "../common/log.ts";

type Callback = () => unknown;

export class ChannelQueue {
  #done = Promise.resolve();
  /** The last entry, if it is an update that has not started. */
  #waiting?: { kind: string; callback: Callback };

  /** Resolves when every callback so far has finished. */
  get done(): Promise<void> {
    return this.#done;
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
