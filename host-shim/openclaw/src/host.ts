// Short names for OpenClaw's types, and its log.
import type { AgentHarnessV2 } from "openclaw/plugin-sdk/agent-harness";
import type { AgentHarnessAttemptParamsV2 } from "openclaw/plugin-sdk/agent-harness-runtime";
import { createSubsystemLogger } from "openclaw/plugin-sdk/logging-core";

export type Attempt = AgentHarnessAttemptParamsV2;
/** What is left of an attempt when OpenClaw asks for a last answer without tools. */
export type BareAttempt = Omit<Attempt, "hostCapabilities">;
export type AttemptResult = Extract<Awaited<ReturnType<AgentHarnessV2["runAttempt"]>>, { terminal: unknown }>;
export type Config = NonNullable<Attempt["config"]>;
export type Message = AttemptResult["messagesSnapshot"][number];
export type AssistantMessage = NonNullable<AttemptResult["lastAssistant"]>;
export type Tool = ReturnType<Attempt["hostCapabilities"]["bindToolSurface"]>[number];
export type ToolResult = Awaited<ReturnType<Tool["execute"]>>;
export type ToolOptions = Parameters<NonNullable<Attempt["hostCapabilities"]["createToolSurface"]>>[0];
export type ParamsOf<Method extends keyof AgentHarnessV2> =
  NonNullable<AgentHarnessV2[Method]> extends (params: infer Params, ...rest: never[]) => unknown ? Params : never;

// Not the plugin API's logger: the shim outlives the copy of the plugin that started it.
export const log = createSubsystemLogger("copilot");

export const describe = (error: unknown) => (error instanceof Error ? error.message : String(error));

/** Runs a callback whose failure must not fail the turn. */
export async function bestEffort(what: string, action: () => unknown): Promise<void> {
  try {
    await action();
  } catch (error) {
    log.warn(`${what} failed: ${describe(error)}`);
  }
}
