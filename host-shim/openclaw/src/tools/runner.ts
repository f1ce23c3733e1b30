// Runs the model's tool calls and reports each outcome to OpenClaw.
import { isDeepStrictEqual } from "node:util";
import type { AttemptContext } from "../common/attempt.ts";
import { record } from "../common/json.ts";
import { bestEffort, errorText, log } from "../common/log.ts";
import { maskContent } from "../common/masking.ts";
import { hasPolicies } from "../common/plugin-config.ts";
import type { Attempt, AttemptResult, Tool, ToolOptions, ToolResult } from "../common/types.ts";
import { isOutsideResult } from "../policy/outside.ts";
import type { ChatTaint } from "../policy/taint.ts";
import * as sdk from "../sdk/exports.ts";
import type { ToolCall, ToolOutput } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";
import { fitResult } from "../shim/sizes.ts";
import { sendApprovalNotice } from "./approval-notice.ts";
import { ClientTools } from "./client-tools.ts";
import { Deliveries } from "./deliveries.ts";
import { ToolProgress, type Call } from "./progress.ts";
import { Round } from "./round.ts";
import { unmaskArguments } from "./unmask.ts";

interface Invocation extends Call {
  tool: Tool;
  /** Runs the tool, and calls `started` just before it does. */
  execute(started: () => void, onUpdate: (partial: ToolResult) => void): Promise<ToolResult>;
  /** Changes the result before the model, the transcript or the user gets it. */
  transform?(result: ToolResult): Promise<ToolResult>;
}

const failure = (error: unknown): ToolResult => ({
  content: [{ type: "text", text: errorText(error) }],
  details: { status: "error", error: errorText(error) },
});

/** The form in which OpenClaw's own runtime tells a model that a running tool threw. */
const crash = (tool: string, error: unknown): ToolResult =>
  sdk.jsonResult({ status: "error", tool, error: errorText(error) });

export class ToolRunner {
  tools: Tool[] = [];
  /** The names of the tools that only reach others. */
  dispatchers: string[] = [];
  /** Keeps these tools from the sub-agents and automations that the turn starts. */
  withhold?: (names: string[]) => void;
  yielded?: { message: string; acknowledgment?: string };
  hadSideEffects = false;
  started = 0;
  readonly round = new Round();
  readonly clientTools: ClientTools;
  readonly deliveries: Deliveries;

  readonly #attempt: Attempt;
  readonly #context: AttemptContext;
  readonly #signal: AbortSignal;
  readonly #shim: Shim;
  readonly #taint: ChatTaint;
  readonly #middleware;
  readonly #metas: AttemptResult["toolMetas"] = [];
  #lastToolError: AttemptResult["lastToolError"];

  constructor(attempt: Attempt, context: AttemptContext, signal: AbortSignal, shim: Shim, taint: ChatTaint) {
    this.#attempt = attempt;
    this.#context = context;
    this.#signal = signal;
    this.#shim = shim;
    this.#taint = taint;
    this.clientTools = new ClientTools(attempt, this.round);
    this.deliveries = new Deliveries(attempt);
    // Plugins can register middleware only for OpenClaw's runtime and Codex. These are the former's tools and results.
    const { runId, sessionId, sessionKey } = attempt;
    const run = { agentId: context.agentId, runId, sessionId, sessionKey };
    this.#middleware = sdk.createAgentToolResultMiddlewareRunner({ runtime: "openclaw", ...run });
  }

  readonly onYield = (message: string, acknowledgment?: string) => {
    this.yielded = { message, acknowledgment };
  };

  /** Answers the shim's `tool/call`. */
  async run({ callId, name, args }: ToolCall): Promise<ToolOutput> {
    const tool = this.tools.find((offered) => offered.name === name);
    if (!tool) throw new Error(`no tool named ${name} was offered`);
    let invalidArguments = false;
    const { original, result, isError, details } = await this.#invoke({
      tool,
      toolCallId: callId,
      args,
      execute: async (started, onUpdate) => {
        // OpenClaw detects loops inside the tool, so it misses calls with invalid arguments. The shim counts those.
        invalidArguments = true;
        const prepared = tool.prepareArguments?.(structuredClone(args)) ?? args;
        const valid = sdk.validateToolArguments(tool, { name, arguments: prepared });
        // The shim has checked the model's own arguments, and OpenClaw may since have renamed or converted some.
        const isChecked = this.dispatchers.includes(name) || isDeepStrictEqual(valid, args);
        const checked = (!isChecked && (await this.#check(callId, tool, valid))) || valid;
        const unmasked = await unmaskArguments(name, checked, this.#context);
        invalidArguments = false;
        started();
        return tool.execute(callId, unmasked, this.#signal, onUpdate);
      },
      transform: (result) =>
        this.#middleware
          .applyToolResultMiddleware({
            toolCallId: callId,
            toolName: name,
            args: args as Record<string, unknown>,
            cwd: this.#context.cwd,
            isError: sdk.isToolResultError(result),
            result,
          })
          // The middleware may be there to redact, so the model does not get a result that it could not see.
          .catch(failure),
    });
    sdk.acknowledgeInternalToolResult(original);
    const content = [...result.content, ...(await this.#sendSpeech(callId))];
    const asksToEnd = (result.terminate ?? original.terminate) === true;
    const endsRound = this.round.finish(callId, asksToEnd);
    const terminate = endsRound || this.yielded !== undefined || this.deliveries.endsTurn;
    if (terminate || asksToEnd) this.#metas.findLast((meta) => meta.toolCallId === callId)!.terminate = true;
    return { ...fitResult(maskContent(content), details), isError, terminate, invalidArguments };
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
      execute: async (started, showUpdate) => {
        const args = tool.prepareArguments?.(structuredClone(input)) ?? input;
        const checked = (await this.#check(toolCallId, tool, args)) ?? input;
        const unmasked = await unmaskArguments(tool.name, checked, this.#context);
        // A script may have been ended while a person was being asked.
        signal.throwIfAborted();
        started();
        const result = await tool.execute(toolCallId, unmasked, signal, (partial) => {
          showUpdate(partial);
          onUpdate?.(partial);
        });
        const { runId } = this.#attempt;
        await this.#shim.checkResult({ runId, callId: toolCallId, name: tool.name, args: checked }, result);
        return call.acceptResultBeforeProjection(result);
      },
    });
    if (thrown) throw thrown;
    return result;
  };

  /** How many calls have begun and not ended. */
  get running(): number {
    return this.started - this.#metas.length;
  }

  /** The fields of the attempt's result that describe tool calls. */
  get report() {
    return {
      ...this.deliveries.report,
      toolMetas: this.#metas,
      clientToolCalls: this.clientTools.calls,
      lastToolError: this.#lastToolError,
      yieldDetected: this.yielded !== undefined,
      yieldAcknowledgment: this.yielded?.acknowledgment,
      itemLifecycle: { startedCount: this.started, completedCount: this.#metas.length, activeCount: this.running },
    };
  }

  /** Rejects if a policy does not let the call run. Gives the arguments, if the policies have changed them. */
  #check(callId: string, { name }: Tool, args: unknown): Promise<unknown> {
    return this.#shim.checkCall({ runId: this.#attempt.runId, callId, name, args });
  }

  /** Neither a model nor a script gets outside text until the policies know of it. */
  async #reportOutside(
    tool: Tool,
    args: unknown,
    result: ToolResult,
    ran: boolean,
    isNested: boolean,
  ): Promise<ToolResult> {
    if (!hasPolicies()) return result;
    const { name, resultContentSource } = tool;
    // Each call that a dispatcher makes comes here itself.
    if (!isNested && this.dispatchers.includes(name)) return result;
    if (!isOutsideResult({ name, args, result, ran, isMarked: resultContentSource === "network" })) return result;
    return this.#taint.report(true).then(() => result, failure);
  }

  /** `tts` promises the model that its audio is delivered. Returns what the model must know if it was not. */
  async #sendSpeech(parentToolCallId: string): Promise<ToolResult["content"]> {
    const tool = this.tools.find(({ name }) => name === "message");
    const notes: ToolResult["content"] = [];
    for (const [at, recording] of this.deliveries.unsentSpeech.splice(0).entries()) {
      const toolCallId = `${parentToolCallId}:speech:${at}`;
      const args = { action: "send", ...recording, final: false };
      try {
        if (!tool) throw new Error("this turn has no message tool");
        const { result, isError } = await this.#invoke({
          tool,
          toolCallId,
          parentToolCallId,
          args,
          execute: async (started) => {
            const checked = (await this.#check(toolCallId, tool, args)) ?? args;
            started();
            return tool.execute(toolCallId, checked, this.#signal);
          },
        });
        if (isError) throw new Error(sdk.extractToolErrorMessage(result));
        this.deliveries.countAsAnswer(recording.media);
      } catch (error) {
        log.warn(`speech was not delivered: ${errorText(error)} (runId=${this.#attempt.runId})`);
        notes.push({ type: "text", text: `The audio was not delivered: ${errorText(error)}` });
      }
    }
    return notes;
  }

  async #invoke({ tool, toolCallId, parentToolCallId, args, execute, transform }: Invocation) {
    const attempt = this.#attempt;
    const { runId, toolExecutionAllow } = attempt;
    const toolName = tool.name;
    const progress = new ToolProgress(attempt, tool, { toolCallId, parentToolCallId, args });
    const { meta, startedAt } = progress;
    this.started++;
    progress.start();

    let executionStarted = false;
    let original: ToolResult;
    let thrown: unknown;
    try {
      if (toolExecutionAllow?.includes(toolName) === false) throw new Error(`${toolName} may not run in this turn`);
      original = await execute(() => (executionStarted = true), progress.update);
    } catch (error) {
      thrown = error;
      original = executionStarted && !this.#signal.aborted ? crash(toolName, error) : failure(error);
      if (sdk.consumeTrustedToolNoStartError(error)) executionStarted = false;
    }

    const ran = executionStarted && record(original.details).status !== "blocked";
    original = await this.#reportOutside(tool, args, original, ran, parentToolCallId !== undefined);
    const result = transform ? await transform(original) : original;
    const sanitized = sdk.sanitizeToolResult(result) as ToolResult;
    const details = record(sanitized.details);
    const isError = sdk.isToolResultError(original) || sdk.isToolResultError(result);
    // A command that nobody can approve gets a notice of its own, so OpenClaw need not also warn of a failed tool.
    const failed = isError && details.status !== "approval-unavailable";
    const error = failed ? sdk.extractToolErrorMessage(sanitized) : undefined;
    const ownerKey = sdk.getPluginToolSideEffectOwnerKey(tool);
    const outcome = attempt.observeToolTerminal?.({
      toolCallId,
      toolName,
      arguments: args,
      result: thrown ?? original,
      meta,
      executionStarted,
      outcome: failed ? "failure" : "success",
      failure: failed ? describeFailure(error, details) : undefined,
      ownerMutation: ownerKey ? { ownerKey } : undefined,
    });
    sdk.consumePreExecutionBlockedToolCall(toolCallId, runId);
    sdk.finalizeToolTerminalPresentation({ toolCallId, runId, toolName, result, isError });
    const sideEffects = outcome?.sideEffectEvidence ?? executionStarted;
    const executedArgs = outcome?.executedArguments ?? (args as Record<string, unknown>);
    const asyncStarted = record(original.details).async === true;
    const codeModeSuspended = toolName === "exec" && details.status === "waiting";
    this.hadSideEffects ||= sideEffects || asyncStarted;
    this.#lastToolError = outcome?.lastToolError;
    this.#metas.push({
      toolName,
      toolCallId,
      meta,
      isError,
      asyncStarted,
      codeModeSuspended,
      replaySafe: !sideEffects,
    });
    this.deliveries.record(toolName, executedArgs, original, sdk.isToolResultError(original));
    if (!isError) this.deliveries.recordMedia(tool, result);

    const status = !failed ? "completed" : (outcome?.executionStarted ?? executionStarted) ? "failed" : "blocked";
    progress.end({ result: sanitized, args: executedArgs, status, error });
    const asked = await sendApprovalNotice(attempt, record(result.details));
    this.deliveries.report.didSendDeterministicApprovalPrompt ||= asked;
    await bestEffort("onToolStreamBoundary", () => attempt.onToolStreamBoundary?.());
    void bestEffort("onAgentToolResult", () => attempt.onAgentToolResult?.({ toolName, result: sanitized, isError }));
    void sdk.runAgentHarnessAfterToolCallHook({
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
    return { original, result, isError, thrown, details: sanitized.details };
  }
}

/** OpenClaw words its warning about a failed tool by these, and fails a scheduled job whose command was denied. */
function describeFailure(error: string | undefined, details: Record<string, unknown>) {
  const denial = error?.match(/^(SYSTEM_RUN_DENIED|INVALID_REQUEST)\b/)?.[1];
  return {
    error,
    errorCode: denial ?? (typeof details.code === "string" ? details.code : undefined),
    timedOut: details.timedOut === true || details.status === "timeout" || undefined,
    middlewareError: details.middlewareError === true || undefined,
  };
}
