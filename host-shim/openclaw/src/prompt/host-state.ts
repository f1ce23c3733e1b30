// Reads what changes between turns from the running OpenClaw.
import type { AttemptContext } from "../common/attempt.ts";
import { bestEffort } from "../common/log.ts";
import type { Attempt, Tool } from "../common/types.ts";
import { tasksOf } from "../sdk/runtime.ts";
import { describeWatchedSessions } from "../sdk/successors.ts";
import { describeBackgroundWork } from "./background-work.ts";
import { paragraphs } from "./text.ts";

/** The section of the system prompt on the group chats that this chat watches. */
export async function readWatchedSessions(
  { config, sessionKey, hostCapabilities }: Attempt,
  { sandbox }: AttemptContext,
  tools: Tool[],
  signal: AbortSignal,
): Promise<string | undefined> {
  function assertCurrent() {
    signal.throwIfAborted();
    hostCapabilities.assertActive();
  }
  const params = { config, sessionKey, sandboxed: sandbox !== undefined, toolNames: tools.map(({ name }) => name) };
  return bestEffort("listing the watched sessions", () => describeWatchedSessions({ ...params, assertCurrent }));
}

export async function readCurrentActivity(
  attempt: Attempt,
  { agentId }: AttemptContext,
  callable: string[],
): Promise<string> {
  const { sessionKey, hostCapabilities } = attempt;
  const work = await bestEffort("listing the chat's background work", async () => {
    if (!sessionKey) return undefined;
    const tasks = (await tasksOf({ sessionKey, agentId })?.list()) ?? [];
    // This very turn may be the one that brings a task's report.
    const reported = new Set(attempt.internalEvents?.map((event) => event.childSessionKey));
    const others = tasks.filter(({ childSessionKey }) => !childSessionKey || !reported.has(childSessionKey));
    return describeBackgroundWork(others, callable, Date.now());
  });
  const computer = hostCapabilities.activeComputerContext?.();
  return paragraphs(work, !computer?.endsWith("=unknown") && computer);
}
