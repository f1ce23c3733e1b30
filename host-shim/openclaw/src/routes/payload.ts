// Infers a provider's defaults from the request that OpenClaw builds for a sample chat.
import type { Attempt } from "../common/types.ts";

interface Item {
  role?: string;
  tool_calls?: object[];
  function?: object;
}

export interface Payload extends Record<string, unknown> {
  messages?: Item[];
  input?: Item[];
  tools?: Item[];
}

export interface ProviderDefaults {
  /** The request's fields, except those that carry the conversation. */
  fields: Record<string, unknown>;
  /** The `compat` settings that reproduce how OpenClaw formatted the sample chat. */
  compat: Record<string, unknown>;
}

const CONVERSATION_FIELDS = ["model", "messages", "input", "instructions", "system", "tools", "stream"];

/** A chat with one of each kind of item that providers format differently. */
export function sampleChat({ api, provider, id: model }: Attempt["model"]): object {
  const call = { type: "toolCall", id: "call00001", name: "sample", arguments: {} };
  const result = { toolCallId: call.id, toolName: call.name, content: [{ type: "text", text: "a result" }] };
  return {
    systemPrompt: "A system prompt.",
    tools: [{ name: call.name, description: "A tool.", parameters: { type: "object", properties: {} } }],
    messages: [
      { role: "user", content: "a question" },
      { role: "assistant", content: [call], stopReason: "toolUse", api, provider, model },
      { role: "toolResult", ...result },
      { role: "user", content: "another question" },
    ],
  };
}

export function readPayload(payload: Payload): ProviderDefaults {
  const items = payload.messages ?? payload.input ?? [];
  const [reply = {}, result = {}] = ["assistant", "tool"].map((wanted) => items.find(({ role }) => role === wanted));
  const tool = payload.tools?.[0] ?? {};
  const text = JSON.stringify(payload);
  return {
    fields: Object.fromEntries(Object.entries(payload).filter(([name]) => !CONVERSATION_FIELDS.includes(name))),
    compat: {
      supportsDeveloperRole: items[0]?.role === "developer",
      supportsInstructions: "instructions" in payload,
      supportsStrictMode: "strict" in (tool.function ?? tool),
      supportsEagerToolInputStreaming: "eager_input_streaming" in tool,
      supportsCacheControlOnTools: "cache_control" in tool,
      supportsLongCacheRetention: text.includes('"ttl":"1h"'),
      requiresReasoningContentOnAssistantMessages: "reasoning_content" in reply,
      requiresThoughtSignature: "extra_content" in (reply.tool_calls?.[0] ?? {}),
      requiresToolResultName: "name" in result,
      requiresAssistantAfterToolResult: items.at(-2)?.role === "assistant",
      ...(text.includes('"cache_control"') && { cacheControlFormat: "anthropic" }),
    },
  };
}
