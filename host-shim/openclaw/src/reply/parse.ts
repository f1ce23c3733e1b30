// Separates a complete reply into the text that the user reads and the instructions for its delivery.
import { CONTEXT_BEGIN, CONTEXT_END } from "../common/ids.ts";
import type { AssistantMessage } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";

export type Directives = NonNullable<AssistantMessage["openclawDelivery"]>;

export interface Reply {
  /** Empty for a silent reply. */
  text: string;
  mediaUrls: string[];
  directives: Directives;
}

export function parseReply(written: string): Reply {
  const sanitized = sdk.sanitizeAssistantVisibleText(withoutInternalContext(written));
  const { text: visible, directives } = splitDirectives(sanitized);
  const { text = "", mediaUrls = [] } = /^[ \t]*MEDIA:/im.test(visible) ? parse(visible) : { text: visible };
  return { text: sdk.isSilentReplyPayloadText(text) ? "" : text, mediaUrls, directives };
}

/** OpenClaw exports its parser of replies as a step in sending one. It would drop a payload that holds only tags. */
const parse = (text: string) => sdk.createOutboundPayloadPlan([{ text, channelData: { keep: true } }])[0]!.payload;

/** Takes the reply and voice tags out of a text, and leaves its MEDIA lines and its silent token. */
export function splitDirectives(written: string): Pick<Reply, "text" | "directives"> {
  if (!sdk.stripInlineDirectiveTagsForDelivery(written).changed) return { text: written, directives: {} };
  const { text, mediaUrls, audioAsVoice, replyToId, replyToCurrent } = parse(written);
  const directives = {
    ...(audioAsVoice && { audioAsVoice }),
    ...(replyToId ? { replyToId } : replyToCurrent && { replyToCurrent }),
  };
  if (text && !mediaUrls?.length) return { text, directives };
  // The second function is left only the malformed tags, because it joins the lines around a tag, even a MEDIA line.
  const untagged = sdk.stripInlineDirectiveTagsForDisplay(written).text.trim();
  return { text: sdk.stripInlineDirectiveTagsForDelivery(untagged).text, directives };
}

/** Removes the silent token from the start or end of other text, as OpenClaw does just before it sends a message. */
export const withoutSilentToken = (text: string): string =>
  text.replace(/^NO_REPLY(?:[ \t]*\n\s*|(?=[\p{L}\p{N}]))/u, "").replace(/(?<=\S)\s+NO_REPLY$/, "");

/** A steered turn's text joins all its `answers`, and those that were silent must not show among the others. */
export function withoutSilentAnswers(text: string, answers: string[]): string {
  const silent = answers.map((answer) => answer.trim()).filter((answer) => sdk.isSilentReplyPayloadText(answer));
  const spoken = text.split("\n\n").filter((paragraph) => !silent.includes(paragraph.trim()));
  return spoken.length > 0 ? spoken.join("\n\n") : silent[0]!;
}

/** A model may repeat the context that OpenClaw put in its prompt. */
function withoutInternalContext(text: string): string {
  if (!text.includes(CONTEXT_BEGIN) && !text.includes(CONTEXT_END)) return text;
  const kept = [];
  let depth = 0;
  for (const line of text.split("\n")) {
    if (line.trim() === CONTEXT_BEGIN) depth++;
    else if (line.trim() === CONTEXT_END) depth = Math.max(depth - 1, 0);
    else if (depth === 0) kept.push(line);
  }
  return kept.join("\n");
}
