// Builds the result that OpenClaw expects of an attempt.
import { classifyAgentHarnessTerminalOutcome } from "openclaw/plugin-sdk/agent-harness-runtime";
import { isSilentReplyText } from "openclaw/plugin-sdk/reply-runtime";
import { emitEvent } from "../common/events.ts";
import type { AssistantMessage, Attempt, AttemptResult } from "../common/types.ts";
import type { Model } from "../shim/protocol.ts";
import type { ToolRunner } from "../tools/runner.ts";
import { toAssistant, toHostError, toHostUsage, toTerminal, type TurnResult } from "./outcome.ts";
import type { Transcript } from "./transcript.ts";

/** What the adapter collected while the turn ran. */
interface TurnRecord {
  sessionId: string;
  model: Model;
  transcript: Transcript;
  tools: ToolRunner;
  replies: AssistantMessage[];
  reasoning: string;
  compactionCount: number;
}

export function toAttemptResult(outcome: TurnResult, turn: TurnRecord): AttemptResult {
  const { transcript, tools } = turn;
  const { status, text, error } = outcome;
  const assistantTexts = text && (status !== "error" || error?.code === "TIMED_OUT") ? [text] : [];
  const assistant = finalAssistantMessage(outcome, turn);
  const replay = {
    hadPotentialSideEffects: tools.hadSideEffects,
    replaySafe: error ? error.replaySafe && tools.started === 0 : !tools.hadSideEffects,
  };
  return {
    ...tools.report,
    terminal: toTerminal(outcome),
    sessionIdUsed: turn.sessionId,
    assistantTexts,
    lastAssistant: assistant,
    currentAttemptAssistant: assistant,
    currentAttemptCompletedAssistant: assistant,
    messagesSnapshot: transcript.turn,
    ...transcript.ownership,
    assistantTurns: turn.replies.length,
    attemptUsage: toHostUsage(outcome.usage),
    compactionCount: turn.compactionCount,
    replayMetadata: replay,
    currentAttemptReplayMetadata: replay,
    // The runtime has already retried. OpenClaw's retry on the same model would only send "continue" to a thread that
    // no longer has the failed prompt. With 0 it goes straight to the next profile or model, which gets the prompt.
    providerRetryMaxRetries: 0,
    cloudCodeAssistFormatError: false,
    agentHarnessResultClassification: classifyAgentHarnessTerminalOutcome({
      assistantTexts,
      reasoningText: turn.reasoning,
      turnCompleted: status === "ok" && tools.report.toolMetas.length === 0,
    }),
  };
}

/** The assistant message from which OpenClaw makes the reply. */
function finalAssistantMessage(outcome: TurnResult, { model, replies }: TurnRecord): AssistantMessage | undefined {
  const { status, text, error } = outcome;
  const answer = toAssistant(outcome, model);
  const last = replies.at(-1);
  if (status === "ok")
    return !text && last?.stopReason === "toolUse" ? last : { ...answer, usage: (last ?? answer).usage };
  // For a turn that it may not replay, OpenClaw shows the error only if it comes as a failed assistant message.
  if (!error || error.replaySafe || error.code === "TIMED_OUT") return undefined;
  return { ...answer, content: [], stopReason: "error", errorMessage: toHostError(error).message };
}

/** Adds the shim's notices for the user to the reply, both in the live stream and in `result`. */
export function showNotices(attempt: Attempt, { notices = [] }: TurnResult, result: AttemptResult): void {
  const [reply] = result.assistantTexts;
  const lines = notices.filter(({ forUser }) => forUser).map(({ message }) => `⚠️ ${message}`);
  // Notices are only appended to a reply to a user, so that a silent or scheduled turn stays silent.
  if (lines.length === 0 || attempt.trigger !== "user" || !reply || isSilentReplyText(reply)) return;
  const note = [...new Set(lines)].join("\n");
  const text = `${reply}\n\n${note}`;
  emitEvent(attempt, "assistant", { itemId: `notices:${attempt.runId}`, text: note, delta: note });
  result.assistantTexts = [text];
  if (result.lastAssistant) result.lastAssistant.content = [{ type: "text", text }];
}
