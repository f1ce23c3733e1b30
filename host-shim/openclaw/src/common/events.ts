import * as sdk from "../sdk/exports.ts";
import type { Fields } from "./json.ts";
import { bestEffort } from "./log.ts";
import type { BaseAttempt } from "./types.ts";

/** Sends an event to the gateway's clients and to the turn's chat channel, which listen in separate ways. */
export function emitEvent(attempt: BaseAttempt, stream: string, data: Fields, forClients?: Fields): void {
  const { runId, sessionKey } = attempt;
  sdk.emitAgentEvent({ runId, sessionKey, stream, data: { ...data, ...forClients } });
  void bestEffort("an event listener", () => attempt.onAgentEvent?.({ stream, data }));
}
