// Takes a refused prompt out of what any runtime gives a model. OpenClaw stores a prompt before a plugin can refuse it.
import { errorText, log } from "../common/log.ts";
import type { BaseAttempt, Message } from "../common/types.ts";
import { SessionManager } from "../sdk.ts";

type Target = NonNullable<BaseAttempt["sessionTarget"]>;

const PLACEHOLDER = "[This message was refused, and was sent to no model.]";

export const keyOf = (message?: object): string | undefined =>
  (message as { idempotencyKey?: string } | undefined)?.idempotencyKey;

/**
 * Starts a branch with a placeholder for the prompt, followed by the messages that came after it. A flag on the prompt
 * would not do, as a channel's context and the history tools read the text regardless. It is synchronous, so that the chat's next turn cannot come first.
 */
export function withdrawPrompt(target: Target, prompt: Message): void {
  try {
    const session = SessionManager.open(target);
    const entries = session.getBranch().filter((entry) => entry.type === "message");
    const isPrompt = (message: Message) =>
      message.role === "user" &&
      (keyOf(prompt) ? keyOf(message) === keyOf(prompt) : message.timestamp === prompt.timestamp);
    const start = entries.findLastIndex(({ message }) => isPrompt(message));
    const first = entries[start];
    if (!first) return;
    if (first.parentId) session.branch(first.parentId);
    else session.resetLeaf();
    session.appendMessage({
      role: "user",
      content: PLACEHOLDER,
      timestamp: prompt.timestamp,
      excludeFromContext: true,
    });
    // With its key, a copy would be taken for the message that is stored already.
    for (const { message } of entries.slice(start + 1))
      session.appendMessage({ ...message, idempotencyKey: undefined });
    session.flushPendingPersistence();
  } catch (error) {
    log.error(
      `a refused prompt is still in the transcript of ${target.sessionKey}; reset that chat: ${errorText(error)}`,
    );
  }
}
