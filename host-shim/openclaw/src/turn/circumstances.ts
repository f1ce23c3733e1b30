// What the policies are told of an attempt: its facts, the owner's own words, and where outside text may come from.
import { originOf, textsOf } from "../common/messages.ts";
import { hasPolicies } from "../common/plugin-config.ts";
import type { Attempt } from "../common/types.ts";
import { arrivalsIn, takeTyped } from "../policy/arrivals.ts";
import { policyFacts } from "../policy/facts.ts";
import { noteQueuedReports, type ChatTaint } from "../policy/taint.ts";
import * as sdk from "../sdk/exports.ts";
import type { RunParams } from "../shim/protocol.ts";
import { entryOf, firstSpawner, namesOf } from "../usage/names.ts";
import { notesOn } from "./chat-notes.ts";
import type { Transcript } from "./transcript.ts";

type Facts = Record<string, string>;

export type Circumstances = Pick<RunParams, "facts" | "lineage" | "typed" | "names">;

/** A sub-agent, or the end of a command, is the work of whoever last set its chat going. */
function inheritedFacts({ sessionId, trigger, spawnedBy, inputProvenance }: Attempt, facts: Facts): Facts {
  const chat = notesOn(facts.conversation ?? "");
  const isWritten = trigger === "user" && (inputProvenance?.kind ?? "external_user") === "external_user";
  if (spawnedBy && !facts.sender) return (notesOn(sessionId).startedBy ??= chat.startedBy ?? {});
  if (trigger === "heartbeat" && inputProvenance?.sourceTool === "exec")
    return chat.startedBy ? { background: "false", ...chat.startedBy } : {};
  if (trigger === "heartbeat") chat.startedBy = { background: "true" };
  if (isWritten && !spawnedBy)
    chat.startedBy = facts.sender ? { "on-behalf-of": `${facts.channel}:${facts.sender}` } : {};
  return {};
}

export async function circumstancesOf(
  attempt: Attempt,
  transcript: Transcript,
  taint: ChatTaint,
): Promise<Circumstances> {
  const { sessionId, sessionKey = sessionId, prompt, transcriptPrompt = prompt, currentInboundContext } = attempt;
  const spawnedBy = await firstSpawner(attempt.spawnedBy);
  const [facts, notes] = [policyFacts({ ...attempt, spawnedBy }), notesOn(sessionId)];
  Object.assign(facts, inheritedFacts(attempt, facts));
  const isIncognito = sdk.isIncognitoSessionKey(spawnedBy);
  const names = isIncognito ? undefined : namesOf(attempt, await entryOf(attempt.sessionKey, attempt.agentId));
  const wasFollowed = notes.isTaintFollowed && transcript.cursor !== "";
  notes.isTaintFollowed = false;
  if (!hasPolicies()) return { facts, names };

  // Another runtime, or a turn from before the policies, may have read what the shim has not heard of.
  const history = wasFollowed ? undefined : await transcript.messages().catch(() => undefined);
  taint.lineage.isNew = history?.length === 0;
  taint.read(history ?? []);
  noteQueuedReports(sessionKey);
  await taint.readPrompt(prompt);
  const isForwarded = currentInboundContext?.text.includes("Forwarded message context:") === true;
  const isWebhook = /(?:^|:)hook:/.test(sessionKey);
  arrivalsIn(sessionKey).isOutside ||= isForwarded || isWebhook;
  try {
    await taint.report();
    notes.isTaintFollowed = true;
  } catch {
    // The turn will most likely fail for the same cause, and say so.
    facts.tainted = "true";
  }
  const message = transcript.turn[0]!;
  const isWritten = originOf(message) === "external_user" && !attempt.inputProvenance?.sourceSessionKey;
  const text = isWritten ? textsOf(message).join("\n") || transcriptPrompt : "";
  const typed = takeTyped(sessionKey, facts, text);
  arrivalsIn(sessionKey).unheard = typed;
  return { facts, names, lineage: taint.lineage, typed };
}
