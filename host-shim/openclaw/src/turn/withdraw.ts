// Takes a refused prompt out of what any runtime gives a model. OpenClaw stores a prompt before a plugin can refuse it.
import { errorText, log } from "../common/log.ts";
import type { Message, Target } from "../common/types.ts";
import { singleton } from "../sdk/singleton.ts";
import { rewritesAtOnce, startBranch } from "../sdk/successors.ts";

interface Withdrawal {
  sessionKey?: string;
  prompt: Message;
  done: Promise<void>;
}

const PLACEHOLDER = "[This message was refused, and was sent to no model.]";

// The chat's next turn may run on another copy of this module.
const unfinished = singleton("withdrawals", () => new Set<Withdrawal>());

export const keyOf = (message?: object): string | undefined =>
  (message as { idempotencyKey?: string } | undefined)?.idempotencyKey;

const withdrawalsIn = (sessionKey?: string) => [...unfinished].filter((other) => other.sessionKey === sessionKey);

/** The refused prompts that a chat's transcript still has. A turn that cannot wait must leave them out itself. */
export const beingWithdrawn = (sessionKey?: string): Message[] => withdrawalsIn(sessionKey).map(({ prompt }) => prompt);

export async function awaitWithdrawals(sessionKey?: string): Promise<void> {
  await Promise.all(withdrawalsIn(sessionKey).map(({ done }) => done));
}

/**
 * Starts a branch with a placeholder for the prompt, followed by the messages that came after it. A flag on the prompt
 * would not do, as a channel's context and the history tools read the text regardless.
 */
function replacePrompt(target: Target, prompt: Message): Promise<void> {
  const isPrompt = (message: Message) =>
    message.role === "user" &&
    (keyOf(prompt) ? keyOf(message) === keyOf(prompt) : message.timestamp === prompt.timestamp);
  return startBranch(target, (present) => {
    const entries = present.filter((entry) => entry.type === "message");
    const start = entries.findLastIndex(({ message }) => isPrompt(message));
    const first = entries[start];
    if (!first) return undefined;
    const placeholder = { role: "user", content: PLACEHOLDER, timestamp: prompt.timestamp, excludeFromContext: true };
    // With its key, a copy would be taken for the message that is stored already.
    const later = entries.slice(start + 1).map(({ message }) => ({ ...message, idempotencyKey: undefined }));
    return { parentId: first.parentId, messages: [placeholder, ...later] };
  });
}

/** Never rejects. */
export function withdrawPrompt(target: Target, prompt: Message): Promise<void> {
  const { sessionKey } = target;
  const replace = () => replacePrompt(target, prompt);
  const mustQueue = !rewritesAtOnce() && withdrawalsIn(sessionKey).length > 0;
  const done = (mustQueue ? awaitWithdrawals(sessionKey).then(replace) : replace())
    .catch((error) =>
      log.error(`a refused prompt is still in the transcript of ${sessionKey}; reset that chat: ${errorText(error)}`),
    )
    .finally(() => unfinished.delete(withdrawal));
  const withdrawal: Withdrawal = { sessionKey, prompt, done };
  unfinished.add(withdrawal);
  return done;
}
