// Runs the model's tool calls and reports each outcome to OpenClaw.
import {
  consumePreExecutionBlockedToolCall,
  extractToolErrorMessage,
  finalizeToolTerminalPresentation,
  formatToolAggregate,
  getPluginToolSideEffectOwnerKey,
  inferToolMetaFromArgs,
  isToolResultError,
  projectAgentToolActivity,
  runAgentHarnessAfterToolCallHook,
  sanitizeToolArgs,
  sanitizeToolResult,
} from "openclaw/plugin-sdk/agent-harness-runtime";
import type { AttemptContext } from "../common/attempt.ts";
import { emitEvent } from "../common/events.ts";
import { bestEffort, errorText } from "../common/log.ts";
import type { Attempt, AttemptResult, Tool, ToolOptions, ToolResult } from "../common/types.ts";
import { acknowledgeInternalToolResult, consumeTrustedToolNoStartError, validateToolArguments } from "../sdk.ts";
import type { ToolCall, ToolOutput } from "../shim/protocol.ts";
import { fitResult } from "../shim/sizes.ts";
import { ClientTools } from "./client-tools.ts";
import { Deliveries } from "./deliveries.ts";
import { Round } from "./round.ts";

interface Invocation {
  tool: Tool;
  toolCallId: string;
  parentToolCallId?: string;
  args: unknown;
  /** Runs the tool, and calls `started` just before it does. */
  execute(started: () => void): Promise<ToolResult>;
}

const failure = (error: unknown): ToolResult => ({
  content: [{ type: "text", text: errorText(error) }],
  details: { status: "error", error: errorText(error) },
});

export class ToolRunner {
  tools: Tool[] = [];
  yielded?: { message: string; acknowledgment?: string };
  hadSideEffects = false;
  started = 0;
  readonly round = new Round();
  readonly clientTools: ClientTools;

  readonly #attempt: Attempt;
  readonly #context: AttemptContext;
  readonly #signal: AbortSignal;
  readonly #deliveries: Deliveries;
  readonly #metas: AttemptResult["toolMetas"] = [];
  #lastToolError: AttemptResult["lastToolError"];

  constructor(attempt: Attempt, context: AttemptContext, signal: AbortSignal) {
    this.#attempt = attempt;
    this.#context = context;
    this.#signal = signal;
    this.#deliveries = new Deliveries(attempt);
    this.clientTools = new ClientTools(attempt, this.round);
  }

  readonly onYield = (message: string, acknowledgment?: string) => {
    this.yielded = { message, acknowledgment };
  };

  /** Answers the shim's `tool/call`. */
  async run({ callId, name, args }: ToolCall): Promise<ToolOutput> {
    const tool = this.tools.find((offered) => offered.name === name);
    if (!tool) throw new Error(`no tool named ${name} was offered`);
    let invalidArguments = false;
    const { result, isError, details } = await this.#invoke({
      tool,
      toolCallId: callId,
      args,
      execute: (started) => {
        // OpenClaw detects loops inside the tool, so it misses calls with invalid arguments. The shim counts those.
        invalidArguments = true;
        const valid = validateToolArguments(tool, { name, arguments: tool.prepareArguments?.(args) ?? args });
        invalidArguments = false;
        started();
        return tool.execute(callId, valid, this.#signal);
      },
    });
    acknowledgeInternalToolResult(result);
    const endsRound = this.round.finish(callId, result.terminate === true);
    const terminate = endsRound || this.yielded !== undefined || this.#deliveries.endsTurn;
    if (terminate || result.terminate) this.#metas.findLast((meta) => meta.toolCallId === callId)!.terminate = true;
    return { ...fitResult(result.content ?? [], details), isError, terminate, invalidArguments };
  }

  /** Runs a tool that the model reached through tool search or code mode. */
  readonly runFromCatalog: ToolOptions["toolSearchCatalogExecutor"] = async (call) => {
    const { toolCallId, parentToolCallId, input, signal = this.#signal, onUpdate } = call;
    const tool = call.tool as Tool;
    this.round.nest(toolCallId, parentToolCallId);
    const { result, thrown } = await this.#invoke({
      tool,
      toolCallId,
      parentToolCallId,
      args: input,
      execute: async (started) => {
        started();
        return call.acceptResultBeforeProjection(await tool.execute(toolCallId, input, signal, onUpdate));
      },
    });
    if (thrown) throw thrown;
    return result;
  };

  /** The fields of the attempt's result that describe tool calls. */
  get report() {
    const completedCount = this.#metas.length;
    return {
      ...this.#deliveries.report,
      toolMetas: this.#metas,
      clientToolCalls: this.clientTools.calls,
      lastToolError: this.#lastToolError,
      yieldDetected: this.yielded !== undefined,
      yieldAcknowledgment: this.yielded?.acknowledgment,
      itemLifecycle: { startedCount: this.started, completedCount, activeCount: this.started - completedCount },
    };
  }

  async #invoke({ tool, toolCallId, parentToolCallId, args, execute }: Invocation) {
    const attempt = this.#attempt;
    const { runId, toolExecutionAllow } = attempt;
    const toolName = tool.name;
    const meta = inferToolMetaFromArgs(toolName, args, { detailMode: attempt.toolProgressDetail });
    const shown = { name: toolName, toolCallId, parentToolCallId, meta, args: sanitizeToolArgs(args) };
    const startedAt = Date.now();
    this.started++;
    this.#show(tool, { ...shown, phase: "start" });

    let executionStarted = false;
    let result: ToolResult;
    let thrown: unknown;
    try {
      if (toolExecutionAllow?.includes(toolName) === false) throw new Error(`${toolName} may not run in this turn`);
      result = await execute(() => (executionStarted = true));
    } catch (error) {
      if (consumeTrustedToolNoStartError(error)) executionStarted = false;
      thrown = error;
      result = failure(error);
    }

    const isError = isToolResultError(result);
    const error = isError ? extractToolErrorMessage(result) : undefined;
    const ownerKey = getPluginToolSideEffectOwnerKey(tool);
    const outcome = attempt.observeToolTerminal?.({
      toolCallId,
      toolName,
      arguments: args,
      result: thrown ?? result,
      meta,
      executionStarted,
      outcome: isError ? "failure" : "success",
      failure: isError ? { error } : undefined,
      ownerMutation: ownerKey ? { ownerKey } : undefined,
    });
    consumePreExecutionBlockedToolCall(toolCallId, runId);
    finalizeToolTerminalPresentation({ toolCallId, runId, toolName, result, isError });
    const sideEffects = outcome?.sideEffectEvidence ?? executionStarted;
    const executedArgs = outcome?.executedArguments ?? (args as Record<string, unknown>);
    const asyncStarted = (result.details as { async?: unknown } | undefined)?.async === true;
    this.hadSideEffects ||= sideEffects;
    this.#lastToolError = outcome?.lastToolError;
    this.#metas.push({ toolName, toolCallId, meta, isError, asyncStarted, replaySafe: !sideEffects });
    this.#deliveries.record(toolName, executedArgs, result, isError);

    const sanitized = sanitizeToolResult(result);
    this.#show(tool, { ...shown, phase: "result", isError, result: sanitized });
    void bestEffort("onAgentToolResult", () => attempt.onAgentToolResult?.({ toolName, result: sanitized, isError }));
    void runAgentHarnessAfterToolCallHook({
      toolName,
      toolCallId,
      runId,
      agentId: this.#context.agentId,
      sessionId: attempt.sessionId,
      sessionKey: attempt.sessionKey,
      channelId: attempt.currentChannelId,
      startArgs: executedArgs,
      result: sanitized,
      error,
      startedAt,
    });
    return { result, isError, thrown, details: (sanitized as ToolResult).details };
  }

  #show({ hideFromChannelProgress }: Tool, activity: Parameters<typeof projectAgentToolActivity>[0]) {
    const attempt = this.#attempt;
    const { name, meta, phase } = activity;
    emitEvent(attempt, "tool", { ...activity, hideFromChannelProgress });
    emitEvent(attempt, "item", projectAgentToolActivity({ ...activity, hideFromChannelProgress }));
    if (phase !== "start" || hideFromChannelProgress || !attempt.shouldEmitToolResult?.()) return;
    const text = formatToolAggregate(name, meta ? [meta] : [], { markdown: attempt.toolResultFormat === "markdown" });
    void bestEffort("showing a tool call", () => attempt.onToolResult?.({ text }));
  }
}
