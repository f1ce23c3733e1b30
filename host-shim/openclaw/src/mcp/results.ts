// Turns an MCP server's answers into tool results, in the form that OpenClaw's built-in runtime gives them.
import type { CallToolResult, ContentBlock, GetPromptResult } from "@modelcontextprotocol/sdk/types.js";
import type { ToolResult } from "../common/types.ts";
import { isRecord } from "./settings.ts";

type Block = ToolResult["content"][number];

const text = (value: string): Block => ({ type: "text", text: value });
const sortKeys = (_key: string, value: unknown) =>
  isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

/** A model takes only text and images from a tool. */
function toBlock(block: ContentBlock): Block {
  switch (block.type) {
    case "text":
      return text(block.text);
    case "image":
      return { type: "image", data: block.data, mimeType: block.mimeType };
    case "audio":
      return text(`[audio ${block.mimeType}]`);
    case "resource_link":
      return text(`[${block.title ?? block.name}] ${block.uri}`);
    case "resource":
      return text("text" in block.resource ? block.resource.text : block.resource.uri);
  }
}

export function fromToolCall({ content, structuredContent, isError }: CallToolResult, details: object): ToolResult {
  let blocks = content.map(toBlock);
  if (structuredContent) {
    // Servers repeat structured content as text, for older clients.
    const repeated = JSON.stringify(structuredContent, null, 2);
    blocks = [
      text(`structuredContent:\n${JSON.stringify(structuredContent, sortKeys, 2)}`),
      ...blocks.filter((block) => block.type !== "text" || block.text !== repeated),
    ];
  }
  return {
    content: blocks.length > 0 ? blocks : [text(`The tool ${isError ? "failed" : "ran"}, and returned nothing.`)],
    details: { ...details, ...(structuredContent && { structuredContent }), ...(isError && { status: "error" }) },
  };
}

export function fromPrompt({ description, messages }: GetPromptResult, details: object): ToolResult {
  const content = messages.flatMap(({ role, content }): ContentBlock[] => [
    { type: "text", text: `${role}:` },
    content,
  ]);
  if (description !== undefined) content.unshift({ type: "text", text: description });
  return fromToolCall({ content }, details);
}

export const fromJson = (value: object, details: object): ToolResult => ({
  content: [text(JSON.stringify({ ...value, _meta: undefined }, null, 2))],
  details,
});
