// Who wrote a user's message, as OpenClaw recorded it.
import { metaOf, originOf, textsOf } from "../common/messages.ts";
import type { Message } from "../common/types.ts";
import { escapeHeadings, oneLine } from "../prompt/text.ts";

/** Whether policies would be told the same of both senders. */
export function isSameSender(first?: Message, second?: Message): boolean {
  const [a, b] = [metaOf(first), metaOf(second)];
  const sameChannel = a.transport?.channel === b.transport?.channel;
  return sameChannel && a.senderId === b.senderId && Boolean(a.senderIsOwner) === Boolean(b.senderIsOwner);
}

/** A sender chooses the name, so it is quoted, and can neither end the heading nor open another. */
const quote = (text: string) => JSON.stringify(oneLine(text).replace(/[⟦⟧]/g, ""));

function headingOf(message: Message): string | undefined {
  if (message.role !== "user") return undefined;
  // Such a message may carry the sender of the turn that passed it on, who did not write it.
  if (originOf(message) === "inter_session") return "⟦from another session⟧";
  const { senderId: id, senderName: name, senderUsername: username } = metaOf(message);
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
  const text = textsOf(message).join("\n");
  const others = content.filter(({ type }) => type !== "text");
  return { ...message, content: [{ type: "text", text: under(heading, text) }, ...others] };
}
