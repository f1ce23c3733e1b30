// Separates a complete reply into the text that the user reads and the instructions for its delivery.
import {
  createOutboundPayloadPlan,
  findCodeRegions,
  isInsideCode,
  isSilentReplyPayloadText,
  sanitizeAssistantVisibleText,
  stripInlineDirectiveTagsForDelivery,
} from "../sdk/exports.ts";

const DIRECTIVE = /\[\[\s*(?:(audio_as_voice)|reply_to_current|reply_to\s*:([^[\]\n]{1,300}))\s*\]\][ \t]*/gi;
const CONTEXT_BEGIN = "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>";
const CONTEXT_END = "<<<END_OPENCLAW_INTERNAL_CONTEXT>>>";

export interface Directives {
  audioAsVoice?: true;
  replyToCurrent?: true;
  replyToId?: string;
}

export interface Reply {
  /** Empty for a silent reply. */
  text: string;
  mediaUrls: string[];
  directives: Directives;
}

export function parseReply(written: string): Reply {
  const { text: visible, directives } = splitDirectives(sanitizeAssistantVisibleText(withoutInternalContext(written)));
  const { text, mediaUrls } = splitMedia(visible);
  return { text: isSilentReplyPayloadText(text) ? "" : text, mediaUrls, directives };
}

/** Takes the reply and voice tags out of a text. OpenClaw exports no parser for them. */
export function splitDirectives(written: string): Pick<Reply, "text" | "directives"> {
  const directives: Directives = {};
  if (!written.includes("[[")) return { text: written, directives };
  const code = findCodeRegions(written);
  const text = written.replace(DIRECTIVE, (tag, voice: string | undefined, id: string | undefined, at: number) => {
    if (isInsideCode(at, code)) return tag;
    if (voice) directives.audioAsVoice = true;
    else if (id?.trim()) directives.replyToId = id.trim();
    else directives.replyToCurrent = true;
    const joinsWords = written[at - 1]?.trim() && written[at + tag.length]?.trim();
    return joinsWords ? " " : "";
  });
  if (directives.replyToId) delete directives.replyToCurrent;
  // OpenClaw's function is left only the malformed tags, because it joins the lines around a tag, even a MEDIA line.
  return { text: stripInlineDirectiveTagsForDelivery(text === written ? text : text.trim()).text, directives };
}

/** Removes the silent token from the start or end of other text, as OpenClaw does just before it sends a message. */
export const withoutSilentToken = (text: string): string =>
  text.replace(/^NO_REPLY(?:[ \t]*\n\s*|(?=[\p{L}\p{N}]))/u, "").replace(/(?<=\S)\s+NO_REPLY$/, "");

/** A steered turn's text joins all its `answers`, and those that were silent must not show among the others. */
export function withoutSilentAnswers(text: string, answers: string[]): string {
  const silent = answers.map((answer) => answer.trim()).filter((answer) => isSilentReplyPayloadText(answer));
  const spoken = text.split("\n\n").filter((paragraph) => !silent.includes(paragraph.trim()));
  return spoken.length > 0 ? spoken.join("\n\n") : silent[0]!;
}

function splitMedia(text: string): Pick<Reply, "text" | "mediaUrls"> {
  if (!/^[ \t]*MEDIA:/im.test(text)) return { text, mediaUrls: [] };
  const payload = createOutboundPayloadPlan([{ text }])[0]?.payload;
  return { text: payload?.text ?? "", mediaUrls: payload?.mediaUrls ?? [] };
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
