// Reads OpenClaw's messages.
import type { BaseAttempt, Message } from "./types.ts";

/** What OpenClaw records beside a message. */
export interface Meta extends Pick<BaseAttempt, "senderId" | "senderName" | "senderUsername" | "senderIsOwner"> {
  transport?: { channel?: string; messageId?: string };
  turnTainted?: boolean;
  resultContentSource?: string;
}

type Block = { type: string; text?: string } | null;
/** A plugin's tool may give a single block. */
type Content = string | Block | Block[];

export const metaOf = (message?: Message): Meta => (message as { __openclaw?: Meta })?.__openclaw ?? {};

export const originOf = (message: Message): string =>
  (message as { provenance?: { kind?: string } }).provenance?.kind ?? "external_user";

/** The texts of a message, or of a tool's result. */
export function textsOf(message?: object): string[] {
  const content = (message as { content?: Content } | undefined)?.content ?? [];
  return typeof content === "string"
    ? [content]
    : [content].flat().flatMap((block) => (block?.type === "text" ? (block.text ?? "") : []));
}

export const callsTools = (message: Message): boolean =>
  message.role === "assistant" && message.content.some(({ type }) => type === "toolCall");
