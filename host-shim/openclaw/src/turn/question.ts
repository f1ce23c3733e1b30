// Turns the runtime's `ask_user` into an OpenClaw question.
import type { AttemptContext } from "../common/attempt.ts";
import { maskText } from "../common/masking.ts";
import type { Attempt } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import type { Answer, Question } from "../shim/protocol.ts";

const ANSWER_TIMEOUT_MS = 15 * 60_000;
/** OpenClaw shows this many choices as buttons, and refuses a question with any other number. */
const BUTTONS = { min: 2, max: 4 };

export async function askQuestion(
  attempt: Attempt,
  context: AttemptContext,
  request: Question,
  signal: AbortSignal,
): Promise<Answer> {
  const { question, choices, allowFreeform } = request;
  const asButtons = choices.length >= BUTTONS.min && choices.length <= BUTTONS.max;
  const listed = asButtons ? [] : choices.map((choice, index) => `${index + 1}. ${choice}`);
  const outcome = await sdk.runAgentHarnessGatewayQuestion({
    questions: [
      {
        id: "answer",
        header: "Question",
        question: [question, ...listed].join("\n"),
        options: asButtons ? choices.map((label) => ({ label })) : [],
        isOther: allowFreeform || !asButtons,
      },
    ],
    sessionKey: attempt.sessionKey ?? attempt.sessionId,
    agentId: context.agentId,
    runId: attempt.runId,
    timeoutMs: Math.min(attempt.timeoutMs, ANSWER_TIMEOUT_MS),
    delivery: attempt,
    signal,
  });
  const answer = outcome.status === "answered" ? outcome.answers.answers.answer?.[0] : undefined;
  // On the built-in runtime an answer is a tool's result, and is masked like any other.
  return { text: maskText(answer ?? "") };
}
