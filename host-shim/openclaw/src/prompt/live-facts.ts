// Reads what changes between turns from the running OpenClaw.
import type { AttemptContext } from "../common/attempt.ts";
import { bestEffort } from "../common/log.ts";
import type { Attempt } from "../common/types.ts";
import { describeBackgroundWork, type TaskReader } from "./background-work.ts";
import { paragraphs } from "./text.ts";

let taskReader: (() => TaskReader) | undefined;

/** Takes a function, because OpenClaw loads the parts of a plugin's runtime on first use. */
export function setTaskReader(reader: () => TaskReader): void {
  taskReader = reader;
}

export async function readLiveFacts(
  attempt: Attempt,
  { agentId }: AttemptContext,
  callable: string[],
): Promise<string> {
  const { sessionKey, hostCapabilities } = attempt;
  let work = "";
  await bestEffort("listing the chat's background work", async () => {
    if (!sessionKey || !taskReader) return;
    const tasks = await taskReader().bindSession({ sessionKey, agentId }).list();
    // This very turn may be the one that brings a task's report.
    const reported = new Set(attempt.internalEvents?.map((event) => event.childSessionKey));
    const others = tasks.filter(({ childSessionKey }) => !childSessionKey || !reported.has(childSessionKey));
    work = describeBackgroundWork(others, callable, Date.now());
  });
  const computer = hostCapabilities.activeComputerContext?.();
  return paragraphs(work, !computer?.endsWith("=unknown") && computer);
}
