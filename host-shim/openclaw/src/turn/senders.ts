// Who wrote a user's message, as OpenClaw recorded it.
import type { BaseAttempt, Message } from "../common/types.ts";
import { escapeHeadings, oneLine } from "../prompt/text.ts";

export interface Sender extends Pick<BaseAttempt, "senderId" | "senderName" | "senderUsername" | "senderIsOwner"> {
  transport?: { channel?: string };
}

export const senderOf = (message?: Message): Sender => (message as { __openclaw?: Sender })?.__openclaw ?? {};

/** Whether policies would be told the same of both. */
export const isSameSender = (a: Sender, b: Sender): boolean =>
  a.senderId === b.senderId &&
  Boolean(a.senderIsOwner) === Boolean(b.senderIsOwner) &&
  a.transport?.channel === b.transport?.channel;

/** A sender chooses the name, so it is quoted, and can neither end the heading nor open another. */
const quote = (text: string) => JSON.stringify(oneLine(text).replace(/[⟦⟧]/g, ""));

function headingOf(message: Message): string | undefined {
  if (message.role !== "user") return undefined;
  // Such a message may carry the sender of the turn that passed it on, who did not write it.
  if ((message as { provenance?: { kind?: string } }).provenance?.kind === "inter_session") {
    return "⟦from another session⟧";
  }
  const { senderId: id, senderName: name, senderUsername: username } = senderOf(message);
  const parts = Object.entries({ name, username, id }).flatMap(([field, value]) =>
    typeof value === "string" && value.trim() ? `${field} ${quote(value)}` : [],
  );
  return parts.length > 0 ? `⟦from ${parts.join(", ")}⟧` : undefined;
}

const under = (heading: string, text: string) => `${heading} ${escapeHeadings(text)}`;

/** `text` under a heading that names the sender of `message`, if one was recorded. */
export function signText(text: string, message: Message): string {
  const heading = headingOf(message);
  return heading ? under(heading, text) : text;
}

/** A message as a recap quotes it. */
export function signMessage(message: Message): Message {
  const heading = headingOf(message);
  if (message.role !== "user" || !heading) return message;
  const { content } = message;
  if (typeof content === "string") return { ...message, content: under(heading, content) };
  const text = content.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n");
  const others = content.filter(({ type }) => type !== "text");
  return { ...message, content: [{ type: "text", text: under(heading, text) }, ...others] };
}
