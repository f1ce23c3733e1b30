// Shortens what a channel says about a message. OpenClaw repeats the chat's particulars and its last messages with each
// one, and its own runtime sends them only once. A thread keeps them for good, so it is given only what is new to it.
import { parseJson } from "../common/json.ts";
import { metaOf } from "../common/messages.ts";
import type { Attempt, Message } from "../common/types.ts";
import { textOf } from "../reply/message.ts";
import { escapeHeadings, escapeMarkers, lines, paragraphs } from "./text.ts";

type Context = NonNullable<Attempt["currentInboundContext"]>;
type Info = Record<string, unknown> & { message_id?: string; sender?: Record<string, unknown> };

export interface Inbound {
  prompt: string;
  context?: Context;
  /** Where the chat takes place. The shim tells the thread only when it changes. */
  standingContext?: string;
}

interface Circumstances {
  /** The transcript's last messages, which the thread holds or is about to get in a recap. */
  recent: Message[];
  /** False if the runtime's own time stamp says as much as the channel's. */
  needsTimestamp: boolean;
}

const LATE_MS = 60_000;
const CONTEXT_TAG = "⟦openclaw:ctx⟧";
const INFO = new RegExp(`^Conversation info: ${CONTEXT_TAG}\\n\`\`\`json\\n(\\{.*\\})\\n\`\`\`$`, "gm");
/** A heading, and then a line for each message. OpenClaw has folded the messages' own line breaks. */
const QUOTED_MESSAGES = new RegExp(
  `^((?:Conversation context|Recent chat history|Chat history)\\b.*: ${CONTEXT_TAG})((?:\\n.+)+)`,
  "gm",
);
/** The id, the time of day, the rest of the time with the sender, and the text. */
const QUOTED_MESSAGE = /^#(\S+) [^:]*:\d\d:\d\d ([^:]*): (.+)$/;
/** The fields that describe the chat, and not the message. */
const PLACE = /^(?:chat_id|conversation_label|group_\w+|thread_label|topic_\w+|is_forum|is_group_chat)$/;

/** The same for a reply as the model wrote it, and as the channel marked it up. */
const wordsOf = (text: string) => text.replace(/<\/?[a-z][^<>]*>|&\w+;|[^\p{L}\p{N}]/gu, "");

/** How a channel's line would name this message: by "you" or by its id, and then by its words. */
function identify(message: Message): string | undefined {
  if (message.role === "assistant")
    return message.provider === "openclaw" ? undefined : `you ${wordsOf(textOf(message))}`;
  const id = metaOf(message).transport?.messageId;
  return message.role === "user" && typeof message.content === "string"
    ? `#${id} ${wordsOf(message.content)}`
    : undefined;
}

/** A line is kept unless it is known to repeat the transcript. */
function withoutRepeats(text: string, recent: Message[]): string {
  const known = new Set(recent.map(identify));
  function isRepeat(line: string): boolean {
    if (line.startsWith("#session:")) return true;
    const [, id, sender = "", said = ""] = QUOTED_MESSAGE.exec(line) ?? [];
    const words = wordsOf(said);
    if (!words || sender.includes("[reply target]")) return false;
    return known.has(`${sender.endsWith("(you)") ? "you" : `#${id}`} ${words}`);
  }
  return text.replace(QUOTED_MESSAGES, (_, heading: string, quoted: string) => {
    const news = quoted.split("\n").filter((line) => line && !isRepeat(line));
    return news.length > 0
      ? lines(heading.replace(/ \(chronological, selected for current message\)/, ""), ...news)
      : "";
  });
}

const bracket = (text: string) => `⟦${text.replace(/[⟦⟧]/g, "")}⟧`;

/** Splits the particulars into the chat's and the message's, and leaves out those that have their usual value. */
function splitInfo(info: Info, needsTimestamp: boolean) {
  const { message_id: id, sender, was_mentioned, explicitly_mentioned_bot: isExplicit, ...others } = info;
  const { id: senderId, name, is_bot, ...moreOfSender } = sender ?? {};
  const isGroup = info.is_group_chat === true;
  const place = Object.entries(others).filter(([field]) => PLACE.test(field));
  const details = {
    ...Object.fromEntries(Object.entries(others).filter(([field]) => !PLACE.test(field))),
    ...(isGroup && { ...moreOfSender, is_bot: is_bot || undefined }),
    ...(isExplicit ? { mention_source: undefined } : { was_mentioned }),
    ...(others.inbound_event_kind === "user_request" && { inbound_event_kind: undefined }),
    ...(!needsTimestamp && { timestamp: undefined }),
    history_count: undefined,
  };
  // In a group every message names its sender, so that none can be taken for another's.
  const from = isGroup && sender && [name, senderId].filter(Boolean).map((part) => JSON.stringify(part));
  const parts = [
    `#${id}`,
    ...(from || []),
    isExplicit && "mentions you",
    JSON.stringify(details).replace(/^\{\}$/, ""),
  ];
  const chat = { ...Object.fromEntries(place), ...(!isGroup && { sender }) };
  return {
    heading: bracket(parts.filter(Boolean).join(" ")),
    standingContext: bracket(`chat ${escapeMarkers(JSON.stringify(chat))}`),
  };
}

/** Gives nothing for a batch of queued messages, where each has its own particulars. */
function soleInfo(text: string): Info | undefined {
  const [only, ...more] = text.matchAll(INFO);
  const info = only && more.length === 0 ? (parseJson(only[1]!) as Info | undefined) : undefined;
  return /^\S+$/.test(info?.message_id ?? "") ? info : undefined;
}

/** The runtime stamps each prompt with the time at which it gets it, in the machine's zone. */
export function needsTimestamp({ config, userTurnTranscriptRecorder: recorder }: Attempt): boolean {
  const zone = config?.agents?.defaults?.userTimezone;
  const isLate = Date.now() - (recorder?.message?.timestamp ?? 0) > LATE_MS;
  return isLate || (zone !== undefined && zone !== new Intl.DateTimeFormat().resolvedOptions().timeZone);
}

/** Text in any form but the expected one is passed on as it is. */
export function shortenInbound(prompt: string, context: Context | undefined, now: Circumstances): Inbound {
  if (!context) return { prompt: escapeHeadings(prompt) };
  const tidy = (text: string) => text.replace(/\n{3,}/g, "\n\n").trim();
  const text = escapeHeadings(withoutRepeats(context.text, now.recent));
  const info = soleInfo(text);
  if (!info) return { prompt: escapeHeadings(prompt), context: { ...context, text: tidy(text) } };

  const { heading, standingContext } = splitInfo(info, now.needsTimestamp);
  // For a reply, Telegram's context ends with a heading of its own.
  const ending = `\n#${info.message_id}:`;
  const rest = (text.endsWith(ending) ? text.slice(0, -ending.length) : text).replace(INFO, "");
  const shortened = { ...context, text: paragraphs(tidy(rest), heading), promptJoiner: " " as const };
  return { prompt: escapeHeadings(prompt), context: shortened, standingContext };
}
