// Keeps what goes to the shim within the size of one line.
import { MAX_LINE_BYTES } from "./protocol.ts";

/** What is left of a line when its envelope is taken off. */
const MAX_BYTES = MAX_LINE_BYTES - 4096;
/** Half a line, which is hundreds of times what a recap can use. */
const MAX_HISTORY_BYTES = MAX_LINE_BYTES / 2;
const TOO_LARGE = "[This result is over the limit of 32 MiB, so only a part of it is passed on.]\n";
/** More of a tool's result or arguments than any recap shows. */
const MAX_PAST_TOOL_CHARS = 4_000;
/** More of a result than the model or the transcript gets. */
const MAX_RESULT_CHARS = 1_500_000;

interface Block {
  type?: string;
  text?: string;
  arguments?: unknown;
}

interface PastMessage {
  role: string;
  content: unknown;
}

const bytesOf = (value: unknown) => Buffer.byteLength(JSON.stringify(value) ?? "");

function withoutMiddle(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const marker = `\n[… output truncated: ${text.length - limit} of ${text.length} characters are cut here.]\n`;
  return text.slice(0, limit / 2) + marker + text.slice(-limit / 2);
}

function pastBlock(block: Block, role: string): Block[] {
  if (block.type === "thinking") return [];
  if (block.type === "image") return [{ type: "image" }];
  if (block.text && role === "toolResult") return [{ ...block, text: withoutMiddle(block.text, MAX_PAST_TOOL_CHARS) }];
  if (block.type !== "toolCall" || bytesOf(block.arguments) <= MAX_PAST_TOOL_CHARS) return [block];
  return [{ ...block, arguments: withoutMiddle(JSON.stringify(block.arguments), MAX_PAST_TOOL_CHARS) }];
}

/** The newest messages that fit, without image bytes or anything else that no recap would show. */
export function fitHistory(messages: PastMessage[]): PastMessage[] {
  const kept: PastMessage[] = [];
  let room = MAX_HISTORY_BYTES;
  for (const message of messages.toReversed()) {
    const { role, content } = message;
    const lean = Array.isArray(content)
      ? { ...message, content: content.flatMap((block: Block) => pastBlock(block, role)) }
      : message;
    room -= bytesOf(lean);
    if (room < 0 && kept.length > 0) break;
    kept.push(lean);
  }
  return kept.reverse();
}

/** A result that could not be sent would read as a failure, and the model would run the tool again. */
export function fitResult(content: Block[], details: unknown): { content: Block[]; details?: unknown } {
  if (bytesOf(content) + bytesOf(details) <= MAX_BYTES) return { content, details };
  const text = withoutMiddle(content.flatMap((block) => block.text ?? []).join("\n"), MAX_RESULT_CHARS);
  let room = MAX_BYTES - bytesOf(text) - MAX_RESULT_CHARS - TOO_LARGE.length;
  const images = content
    .filter((block) => block.text === undefined)
    .map((image) =>
      (room -= bytesOf(image)) >= 0 ? image : { type: "text", text: "[An image was too large to pass on.]" },
    );
  return {
    content: [{ type: "text", text: TOO_LARGE + text }, ...images],
    details: bytesOf(details) <= MAX_RESULT_CHARS ? details : { truncated: true },
  };
}
