// Who wrote a user's message, as OpenClaw recorded it.
import type { BaseAttempt, Message } from "../common/types.ts";

export interface Sender extends Pick<BaseAttempt, "senderId" | "senderIsOwner"> {
  transport?: { channel?: string };
}

export const senderOf = (message?: Message): Sender => (message as { __openclaw?: Sender })?.__openclaw ?? {};

/** Whether policies would be told the same of both. */
export const isSameSender = (a: Sender, b: Sender): boolean =>
  a.senderId === b.senderId &&
  Boolean(a.senderIsOwner) === Boolean(b.senderIsOwner) &&
  a.transport?.channel === b.transport?.channel;
