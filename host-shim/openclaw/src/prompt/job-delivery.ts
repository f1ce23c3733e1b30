// Tells a scheduled job how its report reaches the user. OpenClaw words that before a harness has built its tools, and
// so always forbids the job to send anything itself.
import type { Attempt } from "../common/types.ts";
import { lines } from "./text.ts";

const WITHOUT_TOOLS = /\n\nYour response will be delivered automatically\.[^\n]*/g;

export function withJobDelivery(prompt: string, attempt: Attempt, callable: string[]): string {
  const { trigger, messageChannel: channel, messageTo: target, agentAccountId: accountId } = attempt;
  if (trigger !== "cron" || !callable.includes("message")) return prompt;
  const [note] = attempt.prompt.match(WITHOUT_TOOLS)?.slice(-1) ?? [];
  if (!note) return prompt;
  const address = JSON.stringify({ channel, target, accountId, threadId: attempt.messageThreadId?.toString() });
  const guidance = lines(
    "You may send messages yourself with the `message` tool, which needs a target. Unless you write to this job's " +
      "chat that way, your last reply goes there as it is, so make it the message itself and not an account of it.",
    target && `That chat's address, as data for the tool's arguments: ${address}`,
  );
  return prompt.replace(note, () => `\n\n${guidance}`);
}
