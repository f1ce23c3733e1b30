// Turns an MCP server's answers into tool results. The tool has run by now, so no oddity here is an error.
import { isDeepStrictEqual } from "node:util";
import { isRecord, parseJson, record, type Fields } from "../common/json.ts";
import type { ToolResult } from "../common/types.ts";

type Block = ToolResult["content"][number];

export interface Answer extends ToolResult {
  details: Fields;
  /** What a script in code mode gets: the answer as the server gave it. */
  value: Fields;
}

/** The keys under which servers put a value that is not an object, since structured content must be one. */
const WRAPPERS = ["result", "content"];

const text = (value: string): Block => ({ type: "text", text: value });
const listOf = (value: unknown): unknown[] => [value ?? []].flat().filter((item) => item !== null);
const sortKeys = (_key: string, value: unknown) =>
  isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

/** A provider refuses the whole request for one image that is not base64. */
function toImage({ data, mimeType }: Fields): Block {
  const [prefix = "", typeInUrl] = /^data:([^;,]+);base64,/.exec(String(data)) ?? [];
  const type = mimeType ?? typeInUrl;
  const base64 = typeof data === "string" ? data.slice(prefix.length).replace(/\s/g, "") : "";
  if (typeof type !== "string" || !/^[\w+/-]+={0,2}$/.test(base64)) return text("[an image that cannot be read]");
  return { type: "image", data: Buffer.from(base64, "base64").toString("base64"), mimeType: type };
}

/** A model takes only text and images from a tool. It reads a block of any unknown form as JSON. */
function toBlock(block: unknown): Block {
  if (typeof block === "string") return text(block);
  const { type = "text", text: words, mimeType, uri, title, name, resource } = record(block);
  const label = title ?? name;
  const embedded = record(resource).text ?? record(resource).uri;
  if (type === "text" && typeof words === "string") return text(words);
  if (type === "image") return toImage(record(block));
  if (type === "audio") return text(typeof mimeType === "string" ? `[audio ${mimeType}]` : "[audio]");
  if (type === "resource_link" && typeof uri === "string") {
    return text(typeof label === "string" ? `[${label}] ${uri}` : uri);
  }
  return text(type === "resource" && typeof embedded === "string" ? embedded : JSON.stringify(block));
}

/** Whether a block is this value, as it stands or as JSON in any layout. */
const spells = (block: Block | undefined, value: unknown) =>
  block?.type === "text" && (block.text === value || isDeepStrictEqual(parseJson(block.text), value));

/** Whether a block has this value's JSON between a heading and a footer, or in a code fence. */
function quotes(block: Block, value: unknown): boolean {
  if (block.type !== "text") return false;
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  return spells(text(block.text.slice(block.text.indexOf(open!), block.text.lastIndexOf(close!) + 1)), value);
}

/** Servers repeat structured content for older clients: whole, unwrapped, or as a block for each item of a list. */
function holds(blocks: Block[], data: unknown): boolean {
  if (blocks.some((block) => spells(block, data) || quotes(block, data))) return true;
  if (Array.isArray(data)) {
    const isItem = (item: unknown, at: number) =>
      spells(blocks[at], item) || isDeepStrictEqual(blocks[at], toBlock(item));
    return data.length > 0 && data.every(isItem);
  }
  const [key = "", ...others] = Object.keys(record(data));
  return others.length === 0 && WRAPPERS.includes(key) && holds(blocks, record(data)[key]);
}

const isRounded = (value: unknown): boolean =>
  typeof value === "object"
    ? Object.values(value ?? {}).some(isRounded)
    : Number.isInteger(value) && !Number.isSafeInteger(value);

/** Gives the data once. The server's own text is preferred, because parsing rounds a long number. */
function withData(blocks: Block[], data: unknown): Block[] {
  if (data === undefined || holds(blocks, data) || (blocks.length > 0 && isDeepStrictEqual(data, {}))) return blocks;
  const fields = Object.values(record(data));
  const isField = (block: Block) => fields.some((field) => spells(block, field) && !isRounded(field));
  const rest = blocks.filter((block) => !isField(block));
  return [text(`structuredContent:\n${JSON.stringify(data, sortKeys, 2)}`), ...rest];
}

export function fromToolCall(answer: Fields, details: Fields): Answer {
  const { content, structuredContent, isError: flag, ...rest } = answer;
  const isError = flag === true || flag === "true";
  // Some servers put their data straight into the answer.
  const loose = content === undefined && Object.keys(rest).length > 0 ? rest : undefined;
  const data = structuredContent ?? loose;
  const blocks = withData(listOf(content).map(toBlock), data);
  const structured = data !== undefined && { structuredContent: data };
  return {
    content: blocks.length > 0 ? blocks : [text(`The tool ${isError ? "failed" : "ran"}, and returned nothing.`)],
    details: { ...details, ...structured, ...(isError && { status: "error" }) },
    value: { content: listOf(content), ...structured, isError },
  };
}

export function fromPrompt(value: Fields, details: Fields): Answer {
  const messages = listOf(value.messages).map(record);
  const parts = messages.flatMap(({ role = "user", content }) => [`${String(role)}:`, ...listOf(content)]);
  return { ...fromToolCall({ content: [...listOf(value.description), ...parts] }, details), value };
}

export const fromJson = (value: Fields, details: Fields): Answer => ({
  content: [text(JSON.stringify(value, null, 2))],
  details,
  value,
});
