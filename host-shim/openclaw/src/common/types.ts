// Short names for OpenClaw's types.
import type { AgentHarnessV2 } from "openclaw/plugin-sdk/agent-harness";
import type { AgentHarnessAttemptParamsV2 } from "openclaw/plugin-sdk/agent-harness-runtime";

export type Attempt = AgentHarnessAttemptParamsV2;
/** An attempt without `hostCapabilities`, as OpenClaw passes it when it asks for a final answer without tools. */
export type BaseAttempt = Omit<Attempt, "hostCapabilities">;
export type AttemptResult = Extract<Awaited<ReturnType<AgentHarnessV2["runAttempt"]>>, { terminal: unknown }>;
export type Config = NonNullable<Attempt["config"]>;
/** Names a chat's transcript. */
export type Target = NonNullable<Attempt["sessionTarget"]>;
export type Message = AttemptResult["messagesSnapshot"][number];
export type AssistantMessage = NonNullable<AttemptResult["lastAssistant"]>;
export type Tool = ReturnType<Attempt["hostCapabilities"]["bindToolSurface"]>[number];
export type ToolResult = Awaited<ReturnType<Tool["execute"]>>;
export type ToolOptions = Parameters<NonNullable<Attempt["hostCapabilities"]["createToolSurface"]>>[0];
export type ParamsOf<Method extends keyof AgentHarnessV2> =
  NonNullable<AgentHarnessV2[Method]> extends (params: infer Params, ...rest: never[]) => unknown ? Params : never;

export interface OfferedTools {
  tools: Tool[];
  toolSchemaDirectoryPrompt?: string;
  /** The offered tools and those behind tool search or code mode. */
  callableToolNames: string[];
}
