// Asks OpenClaw to build the tools of an attempt.
import { isRawRun, type AttemptContext } from "../common/attempt.ts";
import { bestEffort } from "../common/log.ts";
import type { Attempt, Tool, ToolOptions } from "../common/types.ts";
import { gatherMcpTools } from "../mcp/attempt-tools.ts";
import { deliveryOf, labelCatalog, MCP_PLUGIN_ID, narrowMcpTools } from "../mcp/offer.ts";
import * as sdk from "../sdk/exports.ts";
import { createHostTools } from "../sdk/successors.ts";
import type { Tool as ToolDeclaration } from "../shim/protocol.ts";
import { controlNames, createCatalog, narrowTools } from "./catalog.ts";
import { buildGrantedTools } from "./granted.ts";
import { modelOptions, sessionOptions } from "./options.ts";
import type { ToolRunner } from "./runner.ts";

const nameOf = ({ name }: { name: string }) => name;

/** After a crash OpenClaw resumes a turn with only the tools that are harmless to run twice. */
function isRestartSafe(tool: Tool): boolean {
  const plugin = sdk.getPluginToolMeta(tool);
  if (plugin) return !plugin.mcp && plugin.replaySafe === true;
  return !sdk.getChannelAgentToolMeta(tool as never) && sdk.isAgentToolReplaySafe(tool);
}

/** Edits the list in place, since OpenClaw's tools hold it. */
function removeTools(list: (string | { name: string })[], names: string[]) {
  const removed = new Set(names.map((name) => name.toLowerCase()));
  const kept = list.filter((entry) => !removed.has((typeof entry === "string" ? entry : entry.name).toLowerCase()));
  list.splice(0, list.length, ...kept);
}

export async function createToolSurface(
  attempt: Attempt,
  context: AttemptContext,
  runner: ToolRunner,
  abortSignal: AbortSignal,
) {
  const { config, sessionId, runId, disableTools } = attempt;
  const forceMessageTool = attempt.forceMessageTool || attempt.sourceReplyDeliveryMode === "message_tool_only";
  const runContext = sdk.buildEmbeddedAttemptToolRunContext({ ...attempt, forceMessageTool });
  const identity = { config, agentId: context.agentId, sessionKey: context.accessSessionKey, sessionId, runId };
  const toolsEnabled = sdk.supportsModelTools(attempt.model);
  const isRawModelRun = isRawRun(attempt);
  const plan = sdk.resolveEmbeddedAttemptToolConstructionPlan({
    disableTools,
    isRawModelRun,
    toolsEnabled,
    toolsAllow: runContext.runtimeToolAllowlist,
  });
  const forModel = await modelOptions(attempt, context);
  const catalog = await createCatalog({
    ...identity,
    abortSignal,
    disableTools,
    isRawModelRun,
    forceMessageTool,
    model: attempt.model,
    modelProvider: attempt.provider,
    modelId: attempt.modelId,
    modelToolsEnabled: toolsEnabled,
    contextTokenBudget: attempt.contextTokenBudget,
    codeModeOverride: attempt.codeModeOverride,
    forceCodeModeControls: attempt.forceCodeModeTools,
    toolsAllow: attempt.toolsAllow,
    runtimeToolAllowlist: plan.runtimeToolAllowlist,
    scheduledToolPolicy: attempt.scheduledToolPolicy,
    sourceReplyDeliveryMode: attempt.sourceReplyDeliveryMode,
    // The runtime refuses a call to a tool that was not declared to it.
    supportsDeferredToolCalls: false,
    executeTool: runner.runFromCatalog,
  });

  const cleanups: ((reason: string) => Promise<void>)[] = [];
  // OpenClaw fills these with the tools that a sub-agent or an automation inherits from this turn.
  const forSubagents: string[] = [];
  const forAutomations: ToolOptions["cronCreatorToolAllowlistRef"] = [];
  const options: ToolOptions = {
    ...runContext,
    ...sessionOptions(attempt, context),
    ...forModel,
    config: catalog.config,
    abortSignal,
    forceMessageTool,
    includeCoreTools: plan.includeCoreTools,
    toolConstructionPlan: plan.codingToolConstructionPlan,
    runtimeToolAllowlist: catalog.runtimeToolAllowlist,
    inheritRuntimeToolAllowlist: true,
    inheritedToolAllowlistRef: forSubagents,
    cronCreatorToolAllowlistRef: forAutomations,
    includeToolSearchControls: catalog.includeToolSearchControls,
    toolSearchCatalogRef: catalog.toolSearchCatalogRef,
    toolSearchCatalogExecutor: catalog.toolSearchCatalogExecutor,
    registerRunCleanup: (cleanup) => cleanups.push(cleanup),
    onYield: runner.onYield,
  };
  const close = async (reason: string) => {
    catalog.cleanup();
    await Promise.all(cleanups.map((cleanup) => bestEffort("a tool's cleanup", () => cleanup(reason))));
  };

  try {
    const built = plan.constructTools
      ? await createHostTools(attempt.hostCapabilities, options, { cwd: context.cwd })
      : [];
    const granted = plan.constructTools ? await buildGrantedTools(attempt, context, options, built) : [];
    const allowed = narrowTools([...built, ...granted], catalog.runtimeToolAllowlist).filter(
      (tool) => !attempt.forceRestartSafeTools || isRestartSafe(tool),
    );
    const hasTools = toolsEnabled && !disableTools && !isRawModelRun && attempt.toolsAllow?.length !== 0;
    const mcp =
      hasTools && !attempt.forceRestartSafeTools
        ? await gatherMcpTools({
            attempt,
            context,
            reservedNames: [...allowed, ...(attempt.clientTools ?? []).map((tool) => tool.function)].map(nameOf),
            deliveryOf: (name) => deliveryOf(name, runner.tools, catalog.codeModeControlsEnabled),
            signal: abortSignal,
            addCleanup: (cleanup) => cleanups.push(cleanup),
          })
        : { own: [], perSender: [] };
    const ownTools = mcp.own.map(({ tool }) => tool);
    const unbound = narrowMcpTools([...ownTools, ...mcp.perSender], attempt.toolsAllow);
    // Binding puts a tool under OpenClaw's hooks, approvals and loop detection.
    const mcpTools = unbound.length > 0 ? attempt.hostCapabilities.bindToolSurface(unbound, { cwd: context.cwd }) : [];
    const mcpNames = mcpTools.map(({ name }) => name.toLowerCase());
    // An empty list means that sub-agents are not limited.
    if (forSubagents.length > 0) forSubagents.push(...mcpNames);
    forAutomations.push(...mcpNames.map((name) => ({ name, pluginId: MCP_PLUGIN_ID })));

    runner.dispatchers = controlNames(catalog);
    runner.withhold = (names) => {
      if (forSubagents.length === 0) forSubagents.push(...allowed.map(nameOf), ...mcpNames);
      removeTools(forSubagents, names);
      removeTools(forAutomations, names);
    };

    const { promptToolPolicy } = catalog.compactTools([...allowed, ...mcpTools], {
      hookContext: {
        ...identity,
        cwd: context.cwd,
        channelId: attempt.currentChannelId,
        approvalReviewerDeviceId: attempt.approvalReviewerDeviceId,
        onToolOutcome: attempt.onToolOutcome,
        allocateToolOutcomeOrdinal: attempt.allocateToolOutcomeOrdinal,
      },
    });
    labelCatalog(catalog.toolSearchCatalogRef, mcp.own, catalog.codeModeControlsEnabled);

    return {
      codeModeEngaged: catalog.codeModeControlsEnabled,
      /** Every tool of the attempt, including those behind tool search or code mode. */
      definitions: allowed,
      /** The tools that remain when a prompt hook narrows them to `toolsAllow`. */
      offer(toolsAllow?: string[]) {
        const forceToolNames = narrowMcpTools(mcpTools, toolsAllow).map(nameOf);
        if (forceMessageTool) forceToolNames.push("message");
        return runner.clientTools.addTo(promptToolPolicy.apply({ toolsAllow, forceToolNames }), {
          hostTools: allowed,
          catalogRef: catalog.toolSearchCatalogRef,
          toolsAllow,
        });
      },
      declare: ({ name, description, parameters, executionMode }: Tool): ToolDeclaration => ({
        name,
        description,
        parameters,
        sequential: executionMode === "sequential",
        dispatches: runner.dispatchers.includes(name) || undefined,
      }),
      /** The tools that the last offer left behind tool search or code mode. */
      nestedNames: () => catalog.toolSearchCatalogRef?.current?.entries.map(nameOf),
      close,
    };
  } catch (error) {
    await close("error");
    throw error;
  }
}
