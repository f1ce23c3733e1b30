// What policies are told of a turn, beside what the shim knows.
import type { BaseAttempt } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";

type Source = Pick<BaseAttempt, "chatType" | "messageChannel" | "messageProvider" | "senderId" | "senderIsOwner"> & {
  trigger?: string;
};

/** Only what OpenClaw has established. A sender's name is left out, because the sender chooses it. */
export function policyFacts(source: Source): Record<string, string> {
  const channel = sdk.normalizeMessageChannel(source.messageChannel ?? source.messageProvider);
  const facts = {
    trigger: source.trigger,
    channel,
    "chat-type": source.chatType,
    // A client of the gateway chooses its own id.
    sender: channel === "webchat" ? undefined : source.senderId,
    "sender-is-owner": source.senderIsOwner?.toString(),
  };
  return Object.fromEntries(Object.entries(facts).filter((fact): fact is [string, string] => Boolean(fact[1])));
}
