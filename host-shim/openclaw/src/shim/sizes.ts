// Trims history and tool results to the protocol's limit for one line.
import { MAX_LINE_BYTES, type Message } from "./protocol.ts";

/** The line limit, less room for the JSON-RPC envelope. */
const MAX_BYTES = MAX_LINE_BYTES - 4096;
/** History may fill half a line, which is about four times what a window of a million tokens holds. */
const MAX_HISTORY_BYTES = MAX_LINE_BYTES / 2;
const TOO_LARGE = "[This result is over the limit of 32 MiB, so only a part of it is passed on.]\n";
/** No model was shown more of a tool's result than this, so no recap needs more. */
const MAX_HISTORY_TOOL_CHARS = 256 << 10;
/** The limit on a tool's result or arguments in a history that is too large otherwise. */
const TIGHT_HISTORY_TOOL_CHARS = 4_000;
/** Neither the model nor the transcript gets this much of a result. */
const MAX_RESULT_CHARS = 1_500_000;

/** The protocol does not look inside a message, so this is all that the adapter assumes of its parts. */
export interface Block {
  type?: string;
  text?: string;
  name?: string;
  arguments?: unknown;
}

const bytesOf = (value: unknown) => Buffer.byteLength(JSON.stringify(value) ?? "");

function truncateMiddle(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const marker = `\n[… output truncated: ${text.length - limit} of ${text.length} characters are cut here.]\n`;
  return text.slice(0, limit / 2) + marker + text.slice(-limit / 2);
}

function trimHistoryBlock(block: Block, role: string, toolChars: number): Block[] {
  if (block.type === "thinking") return [];
  if (block.type === "image") return [{ type: "image" }];
  if (block.text && role === "toolResult") return [{ ...block, text: truncateMiddle(block.text, toolChars) }];
  if (block.type !== "toolCall" || bytesOf(block.arguments) <= toolChars) return [block];
  return [{ ...block, arguments: truncateMiddle(JSON.stringify(block.arguments), toolChars) }];
}

function newestThatFit(messages: Message[], toolChars: number): Message[] {
  const kept: Message[] = [];
  let bytesLeft = MAX_HISTORY_BYTES;
  for (const message of messages.toReversed()) {
    const { role, content } = message;
    const trimmed = Array.isArray(content)
      ? { ...message, content: content.flatMap((block: Block) => trimHistoryBlock(block, role, toolChars)) }
      : message;
    bytesLeft -= bytesOf(trimmed);
    if (bytesLeft < 0 && kept.length > 0) break;
    kept.push(trimmed);
  }
  return kept.reverse();
}

/** The newest messages that fit, without image bytes or anything else that no recap would show. */
export function fitHistory(messages: Message[]): Message[] {
  const kept = newestThatFit(messages, MAX_HISTORY_TOOL_CHARS);
  return kept.length === messages.length ? kept : newestThatFit(messages, TIGHT_HISTORY_TOOL_CHARS);
}

/** Truncates a tool result that is too large to send. A failed send would make the model run the tool again. */
export function fitResult(content: Block[], details?: unknown): { content: Block[]; details?: unknown } {
  if (bytesOf(content) + bytesOf(details) <= MAX_BYTES) return { content, details };
  const text = truncateMiddle(content.flatMap((block) => block.text ?? []).join("\n"), MAX_RESULT_CHARS);
  let bytesLeft = MAX_BYTES - bytesOf(text) - MAX_RESULT_CHARS - TOO_LARGE.length;
  const images = content
    .filter((block) => block.text === undefined)
    .map((image) =>
      (bytesLeft -= bytesOf(image)) >= 0 ? image : { type: "text", text: "[An image was too large to pass on.]" },
    );
  return {
    content: [{ type: "text", text: TOO_LARGE + text }, ...images],
    details: bytesOf(details) <= MAX_RESULT_CHARS ? details : { truncated: true },
  };
}
