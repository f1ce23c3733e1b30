// OpenClaw aborts a run that has shown no progress for six minutes, and it sees none in a plugin's model calls or waits.
import type { BaseAttempt } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";

const INTERVAL_MS = 10_000;

export type Run = Partial<Pick<BaseAttempt, "runId" | "sessionId" | "sessionKey" | "replyOperation">>;

/** Vouches for a run until `work` settles, whenever `isBounded` says that its wait has a limit of its own. */
export async function keepAlive<T>(run: Run, work: Promise<T>, isBounded = () => true): Promise<T> {
  const { runId, sessionId, sessionKey, replyOperation } = run;
  const report = () => {
    sdk.reportProgress({ type: "run.progress", runId, sessionId, sessionKey, reason: "copilot:waiting" });
    // Otherwise the chat's next message would take the run for dead, and replace it.
    replyOperation?.recordActivity();
  };
  const timer = setInterval(() => isBounded() && report(), INTERVAL_MS).unref();
  return work.finally(() => clearInterval(timer));
}
