// The text that plugins queue for a chat's next turn. OpenClaw keeps the queue in the chat's session entry, and reads it
// only for its own runtimes.
import { isRawRun } from "../common/attempt.ts";
import { bestEffort } from "../common/log.ts";
import type { Attempt } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import { patchEntry, readEntry, type SessionEntry } from "../sdk/runtime.ts";

type Queues = NonNullable<NonNullable<SessionEntry>["pluginNextTurnInjections"]>;
export type Injection = Queues[string][number];

/** A plugin that has since been turned off, or forbidden to add to prompts, no longer has a say. */
function mayInject(pluginId: string, { config }: Attempt): boolean {
  const { enabled, hooks } = config?.plugins?.entries?.[pluginId] ?? {};
  const plugins = sdk.getPluginRuntimeGatewayRequestScope()?.pluginRegistry?.plugins;
  const isLoaded = plugins?.some(({ id, status }) => id === pluginId && status === "loaded") ?? enabled !== false;
  return isLoaded && hooks?.allowPromptInjection !== false;
}

const isFresh = ({ createdAt, ttlMs = Infinity }: Injection) => Date.now() - createdAt <= ttlMs;

export class Injections {
  readonly #attempt: Attempt;
  readonly #agentId: string;
  #taken: Injection[] = [];

  constructor(attempt: Attempt, agentId: string) {
    this.#attempt = attempt;
    this.#agentId = agentId;
  }

  /** Empties the queue, and gives what is still due, oldest first. */
  async take(): Promise<Injection[]> {
    const attempt = this.#attempt;
    const { sessionKey } = attempt;
    // A memory flush is not the turn that a plugin meant.
    if (!sessionKey || isRawRun(attempt) || attempt.trigger === "memory") return [];
    await bestEffort("taking the text that plugins queued for this turn", async () => {
      const entry = await readEntry({ agentId: this.#agentId, sessionKey });
      if (!entry?.pluginNextTurnInjections) return;
      let queued: Injection[] = [];
      await this.#update(sessionKey, (queues) => void (queued = Object.values(queues).flat()));
      const due = queued.filter((injection) => mayInject(injection.pluginId, attempt) && isFresh(injection));
      this.#taken = due.sort((first, second) => first.createdAt - second.createdAt);
    });
    return this.#taken;
  }

  /** For a prompt that the thread has kept. */
  markDelivered(): void {
    this.#taken = [];
  }

  /** Queues again what was not delivered, so that the next attempt finds it, on whichever runtime it runs. */
  async putBack(): Promise<void> {
    const { sessionKey } = this.#attempt;
    const taken = this.#taken.splice(0);
    if (!sessionKey || taken.length === 0) return;
    await bestEffort("queueing plugins' text again", () =>
      this.#update(sessionKey, (queues) => {
        const isQueued = ({ pluginId, id }: Injection) => queues[pluginId]?.some((newer) => newer.id === id);
        const all = [...taken.filter((injection) => !isQueued(injection)), ...Object.values(queues).flat()];
        return { ...Object.groupBy(all, ({ pluginId }) => pluginId) } as Queues;
      }),
    );
  }

  #update(sessionKey: string, change: (queues: Queues) => Queues | undefined) {
    return patchEntry({ agentId: this.#agentId, sessionKey }, ({ pluginNextTurnInjections = {} }) => ({
      pluginNextTurnInjections: change(pluginNextTurnInjections),
    }));
  }
}
