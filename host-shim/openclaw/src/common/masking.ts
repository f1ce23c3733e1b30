// Masks secrets in what a tool gives the model, as OpenClaw's built-in runtime does.
import { isDeepStrictEqual } from "node:util";
import * as sdk from "../sdk/exports.ts";
import type { ToolResult } from "./types.ts";

type Block = ToolResult["content"][number];

/**
 * Given a whole result, `sanitizeToolResult` also cuts its text for display, and given a string it masks less. Given a
 * list of plain objects, it does just what OpenClaw does to the text that its model reads.
 */
const maskFields = <Fields extends object>(fields: Fields) => (sdk.sanitizeToolResult([{ ...fields }]) as [Fields])[0];

export const maskText = (text: string): string => maskFields({ text }).text;

function maskBlock(block: Block | string): Block {
  if (typeof block === "string") return { type: "text", text: maskText(block) };
  // An image's bytes may look like a key by chance.
  return block?.type === "image" ? block : maskFields(block);
}

/** A plugin's tool may return a string or a single block in place of a list, and the model would read that too. */
export const maskContent = (content?: Block[] | Block | string): Block[] => [content ?? []].flat().map(maskBlock);

/** Whether masking would change a text, or a call's arguments, among these blocks. */
export function holdsSecret(blocks: unknown[]): boolean {
  return blocks.some((block) => {
    const { text = block, arguments: args } = (block ?? {}) as { text?: unknown; arguments?: object };
    const fields = args ?? (typeof text === "string" ? { text } : {});
    return !isDeepStrictEqual(maskFields(fields), fields);
  });
}
