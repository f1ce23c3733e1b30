// Tells outside text, which anyone may have written, from that of a chat's own people and files.
import { record } from "../common/json.ts";
import { metaOf, textsOf } from "../common/messages.ts";
import { matchesGlob, pluginConfigOf } from "../common/plugin-config.ts";
import type { Message } from "../common/types.ts";
import { currentConfig } from "../sdk/successors.ts";
import type { Config as PluginConfig } from "../shim/protocol.ts";

/** OpenClaw puts this before a web page, a mail from a hook or an attached file. */
const WRAPPER = "<<<EXTERNAL_UNTRUSTED_CONTENT";
/** How a channel or a mail program introduces another's message. */
export const FORWARDED =
  /\[Forwarded from |^\W{0,40}(?:Begin forwarded message|Forwarded message|Original Message)\W{0,40}$/im;
/** The programs with which OpenClaw's skills read the web and mail. */
const FETCHES = /https?:\/\/|(?<![\w.-])(?:curl|wget|lynx|w3m|gh|gog|himalaya|mutt|notmuch|summarize)\s/;

type Arguments = Record<string, unknown>;
const always = () => true;
const fetches = (args: Arguments) => FETCHES.test(JSON.stringify(args).replaceAll("\\n", " "));

/** A transcript may lack OpenClaw's marking of the first few, and it does not mark the others. */
const READERS: Record<string, (args: Arguments) => boolean> = {
  browser: always,
  web_fetch: always,
  web_search: always,
  x_search: always,
  conversations_turn: always,
  sessions_history: always,
  sessions_search: always,
  sessions_send: always,
  sessions_list: ({ messageLimit, includeLastMessage }) => Boolean(messageLimit || includeLastMessage),
  automations: ({ action }) => action === "runs" || action === "get",
  message: ({ action }) => /read|search|list|info|history|download/i.test(`${action}`.replace("thread", "")),
  exec: ({ command }) => fetches({ command }),
  pdf: fetches,
  view_image: fetches,
};

export const isOutsideText = (text: string): boolean => text.includes(WRAPPER) || FORWARDED.test(text);

export interface Outcome {
  name: string;
  args: unknown;
  /** False if the call was denied, so that its result is ours. */
  ran: boolean;
  /** Whether OpenClaw says that the tool reads from the network. */
  isMarked: boolean;
  result?: object;
}

export function isOutsideResult({ name, args, ran, isMarked, result }: Outcome): boolean {
  const { outside = [], trusted = [] } = (pluginConfigOf(currentConfig()) as PluginConfig | undefined)?.taint ?? {};
  const isAmong = (globs: string[] | null) => globs?.some((glob) => matchesGlob(glob, name)) === true;
  if (!isAmong(outside) && isAmong(trusted)) return false;
  // An MCP tool is named `server__tool`.
  const reads = isMarked || isAmong(outside) || name.includes("__") || READERS[name]?.(record(args)) === true;
  return (ran && reads) || textsOf(result).some((text) => text.includes(WRAPPER));
}

/** For a call through tool search, gives the tool that really runs. */
function unwrap(name: string, args: Arguments): Pick<Outcome, "name" | "args"> {
  return name === "tool_call" ? { name: `${args.id}`.split(":").at(-1)!, args: args.args } : { name, args };
}

/** Reads a chat's messages in order, and says of each whether it is from outside. */
export class MessageReader {
  readonly #calls = new Map<string, Pick<Outcome, "name" | "args">>();

  isOutside(message: Message): boolean {
    if (message.role === "user") return textsOf(message).some(isOutsideText);
    if (message.role === "assistant") {
      for (const block of message.content)
        if (block.type === "toolCall") this.#calls.set(block.id, unwrap(block.name, record(block.arguments)));
    }
    if (message.role !== "toolResult") return false;
    const call = this.#calls.get(message.toolCallId) ?? { name: message.toolName ?? "", args: {} };
    const isMarked = metaOf(message).resultContentSource === "network";
    return isOutsideResult({ ...call, ran: isMarked || !message.isError, isMarked, result: message });
  }
}
