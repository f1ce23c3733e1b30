import { emitAgentEvent } from "openclaw/plugin-sdk/agent-harness-runtime";
import { bestEffort } from "./log.ts";
import type { BareAttempt } from "./types.ts";

/** Tells the gateway's clients, and the channel that the turn came from. Neither hears the other's events. */
export function announce(attempt: BareAttempt, stream: string, data: Record<string, unknown>) {
  emitAgentEvent({ runId: attempt.runId, sessionKey: attempt.sessionKey, stream, data });
  void bestEffort("an event listener", () => attempt.onAgentEvent?.({ stream, data }));
}
