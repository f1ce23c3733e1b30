// Builds the result that OpenClaw expects of an attempt.
import { takeUnsentAlerts } from "../alerts/owner.ts";
import { toDollars } from "../common/credits.ts";
import { SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import type { AssistantMessage, Attempt, AttemptResult } from "../common/types.ts";
import { isOwnerAlone } from "../policy/facts.ts";
import { withoutSpaces } from "../reply/blocks.ts";
import { prepareMessage, textOf } from "../reply/message.ts";
import { parseReply } from "../reply/parse.ts";
import { splitSpeech } from "../reply/speech.ts";
import * as sdk from "../sdk/exports.ts";
import type { Model, Notice, RunParams } from "../shim/protocol.ts";
import { takeUnsaid } from "../usage/unsaid.ts";
import { isOwnersOwnChat, type Exchange, type TurnParts } from "./exchange.ts";
import { toAssistant, toHostError, toHostUsage, toTerminal, type TurnResult } from "./outcome.ts";
import type { ReplyStream } from "./reply-stream.ts";

/** These hold what the adapter has collected while the turn ran. */
export type Turn = TurnParts & { exchange: Exchange };

export function toAttemptResult(outcome: TurnResult, turn: Turn): AttemptResult {
  const { attempt, route, transcript, tools, stream } = turn;
  const { replies, compactions } = turn.exchange;
  const { status, text, error } = outcome;
  const assistantTexts = text && (status !== "error" || error?.code === "TIMED_OUT") ? [text] : [];
  const final = finalAssistantMessage(outcome, route.model, replies.at(-1));
  const assistant = final && prepareMessage(final, attempt.model);
  if (assistant) speakEveryAnswer(assistant, replies);
  const replay = {
    hadPotentialSideEffects: tools.hadSideEffects,
    replaySafe: error ? error.replaySafe && tools.started === 0 : !tools.hadSideEffects,
  };
  return {
    ...tools.report,
    ...tools.deliveries.mediaFor(text),
    terminal: toTerminal(outcome),
    sessionIdUsed: attempt.sessionId,
    assistantTexts,
    lastAssistant: assistant,
    currentAttemptAssistant: assistant,
    currentAttemptCompletedAssistant: assistant,
    messagesSnapshot: transcript.turn.map((message) => prepareMessage(message, attempt.model)),
    ...transcript.ownership,
    assistantTurns: replies.length,
    modelIterations: replies.length,
    hasSuccessfulModelResponse: replies.length > 0,
    attemptUsage: pricedUsage(outcome),
    // OpenClaw trusts only a window that is marked as the runtime's own.
    ...(attempt.provider === SUBSCRIPTION_PROVIDER &&
      outcome.tokenLimit && { contextTokens: outcome.tokenLimit, contextTokensSource: "runtime" as const }),
    compactionCount: compactions.length,
    replayMetadata: replay,
    currentAttemptReplayMetadata: replay,
    // The runtime has already retried. OpenClaw's retry on the same model would only send "continue" to a thread that
    // no longer has the failed prompt. With 0 it goes straight to the next profile or model, which gets the prompt.
    providerRetryMaxRetries: 0,
    cloudCodeAssistFormatError: false,
    agentHarnessResultClassification: sdk.classifyAgentHarnessTerminalOutcome({
      assistantTexts,
      reasoningText: stream.reasoning,
      turnCompleted: status === "ok" && tools.report.toolMetas.length === 0,
    }),
  };
}

/** Only a message's first tagged passage is spoken, but a steered turn's reply joins several messages. */
function speakEveryAnswer({ openclawDelivery }: AssistantMessage, replies: AssistantMessage[]) {
  const answers = replies.filter(({ stopReason }) => stopReason !== "toolUse");
  const passages = answers.flatMap((answer) => splitSpeech(textOf(answer)).speech?.text ?? []);
  if (openclawDelivery?.tts && passages.length > 1) openclawDelivery.tts.text = passages.join("\n\n");
}

/** The shim has priced each call, so OpenClaw shows what the budget counts. Without a cost, it looks for rates of its own. */
const pricedUsage = ({ usage }: TurnResult): AttemptResult["attemptUsage"] =>
  usage && { ...toHostUsage(usage), ...(usage.credits > 0 && { cost: { total: toDollars(usage.credits) } }) };

/** The assistant message from which OpenClaw makes the reply. */
function finalAssistantMessage(
  outcome: TurnResult,
  model: Model,
  last?: AssistantMessage,
): AssistantMessage | undefined {
  const { status, text, error } = outcome;
  const answer = toAssistant(outcome, model);
  if (status === "ok") {
    if (!last) return answer;
    if (!text && last.stopReason === "toolUse") return last;
    const thinking = last.content.filter(({ type }) => type === "thinking");
    return { ...answer, content: [...thinking, ...answer.content], usage: last.usage ?? answer.usage };
  }
  // For a turn that it may not replay, OpenClaw shows the error only if it comes as a failed assistant message.
  if (!error || error.replaySafe || error.code === "TIMED_OUT") return undefined;
  return { ...answer, content: [], stopReason: "error", errorMessage: toHostError(error).message };
}

/** Ends the live stream, and makes the reply in `result` agree with what the user has seen. */
export async function finishReply(
  attempt: Attempt,
  outcome: TurnResult,
  result: AttemptResult,
  stream: ReplyStream,
  facts?: RunParams["facts"],
): Promise<void> {
  const [reply] = result.assistantTexts;
  const note = noticesForUser(attempt, outcome, reply, facts);
  await stream.finish(note);
  if (!reply) return;
  if (note) replaceReply(result, `${reply}\n\n${note}`);
  if (!stream.blockText || outcome.status !== "ok") return;
  if (stream.repeated.length > 0) return replaceReply(result, stream.repeated.join("\n\n"));
  // OpenClaw sends a final reply again unless its blocks add up to it, which they do not if a code fence was split.
  const { text, mediaUrls } = parseReply(result.assistantTexts[0]!);
  if (withoutSpaces(text) !== withoutSpaces(stream.blockText)) {
    replaceReply(result, [stream.blockText, ...mediaUrls.map((url) => `MEDIA:${url}`)].join("\n"));
  }
}

function noticesForUser(
  attempt: Attempt,
  { notices = [] }: TurnResult,
  reply?: string,
  facts?: RunParams["facts"],
): string | undefined {
  // Notices are only appended to a reply to a user, so that a silent or scheduled turn stays silent.
  if (attempt.trigger !== "user" || !reply || sdk.isSilentReplyText(reply)) return undefined;
  // After its colon, this one has the runtime's or the provider's own words.
  const shown = ({ kind, message }: Notice) =>
    kind === "compaction-failed" && !isOwnerAlone(facts) ? message.split(":")[0]! : message;
  const own = notices.filter(({ forUser, kind }) => forUser && kind !== "policy").map(shown);
  const lines = [...(sdk.isSubagentSessionKey(attempt.sessionKey) ? [] : takeUnsaid({ facts })), ...own].map(
    (message) => `⚠️ ${message}`,
  );
  if (isOwnersOwnChat(attempt)) lines.push(...takeUnsentAlerts());
  return [...new Set(lines)].join("\n") || undefined;
}

function replaceReply(result: AttemptResult, text: string) {
  const message = result.lastAssistant;
  result.assistantTexts = [text];
  if (!message) return;
  const others = message.content.filter(({ type }) => type !== "text");
  message.content = prepareMessage({ ...message, content: [...others, { type: "text", text }] }).content;
}
