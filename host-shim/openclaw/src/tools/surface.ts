// Asks OpenClaw to build the tools of an attempt.
import {
  applyEmbeddedAttemptToolsAllow,
  buildEmbeddedAttemptToolRunContext,
  getChannelAgentToolMeta,
  getPluginToolMeta,
  isAgentToolReplaySafe,
  resolveEmbeddedAttemptToolConstructionPlan,
  resolveModelAuthMode,
  supportsModelTools,
} from "openclaw/plugin-sdk/agent-harness-runtime";
import { isRawRun, needsExplicitTarget, type AttemptContext } from "../common/attempt.ts";
import { bestEffort } from "../common/log.ts";
import type { Attempt, Tool, ToolOptions } from "../common/types.ts";
import { gatherMcpTools } from "../mcp/attempt-tools.ts";
import { forCodeMode, labelCatalog, MCP_PLUGIN_ID, narrowMcpTools } from "../mcp/offer.ts";
import { createAgentHarnessToolSurfaceRuntime } from "../sdk.ts";
import type { Tool as ToolDeclaration } from "../shim/protocol.ts";
import type { ToolRunner } from "./runner.ts";
import { stagedMediaPaths } from "./staged-media.ts";

const nameOf = ({ name }: { name: string }) => name;

/** After a crash OpenClaw resumes a turn with only the tools that are harmless to run twice. */
function isRestartSafe(tool: Tool): boolean {
  const plugin = getPluginToolMeta(tool);
  if (plugin) return !plugin.mcp && plugin.replaySafe === true;
  return !getChannelAgentToolMeta(tool as never) && isAgentToolReplaySafe(tool);
}

function sessionOptions(attempt: Attempt, context: AttemptContext): ToolOptions {
  const { permissionMode, onToolResult, messageChannel } = attempt;
  const permissionRoot =
    context.sandbox?.workspaceSource === "managed-worktree" ? context.sandbox.workspaceDir : attempt.sessionRoot;
  return {
    agentId: context.agentId,
    policyAgentId: attempt.sandboxAgentId,
    agentDir: attempt.agentDir,
    sessionKey: context.policySessionKey,
    runSessionKey: attempt.sessionKey?.trim() || attempt.sessionId,
    sessionId: attempt.sessionId,
    runId: attempt.runId,
    oneShotCliRun: attempt.oneShotCliRun,
    sessionConfigSource: attempt.oneShotCliRun ? "pinned" : "runtime",

    sandbox: context.sandbox,
    workspaceDir: context.workspace,
    cwd: context.cwd,
    spawnWorkspaceDir: context.agentWorkspace,
    stagedMediaPaths: stagedMediaPaths(attempt.media),
    requireWorkspaceOnly: attempt.requireWorkspaceOnly,
    sessionPermissionPolicy: permissionMode && { mode: permissionMode, root: permissionRoot ?? context.agentWorkspace },
    exec: { ...attempt.execOverrides, config: attempt.config, elevated: attempt.bashElevated },

    messageChannel,
    messageProvider: attempt.messageProvider ?? messageChannel,
    channelContext: attempt.channelContext,
    inboundEventKind: attempt.currentInboundEventKind,
    requireExplicitMessageTarget: needsExplicitTarget(attempt),
    disableMessageTool: attempt.disableMessageTool,
    questionPrompt: onToolResult && { send: onToolResult, messageChannel },

    inputProvenance: attempt.inputProvenance,
    trustedInternalHandoff: attempt.trustedInternalHandoff,
    allowGatewaySubagentBinding: attempt.allowGatewaySubagentBinding,
    delegationCapability: attempt.delegationCapability,
    conversationRecall: attempt.conversationRecall,
    webSearchEnabled: attempt.toolOverrides?.webSearch !== false,
    enableHeartbeatTool: attempt.enableHeartbeatTool,
    forceHeartbeatTool: attempt.forceHeartbeatTool,
    skillWorkshop: {
      env: attempt.skillWorkshopProposalEnv,
      proposalOnly: attempt.skillWorkshopProposalOnly,
      updateProposals: attempt.skillWorkshopUpdateProposals,
      autonomousCapture: attempt.skillWorkshopAutonomousCapture,
      origin: attempt.skillWorkshopOrigin,
      proposalMutationBudget: attempt.skillWorkshopProposalMutationBudget,
      proposalRevision: attempt.skillWorkshopProposalRevision,
      libraryAuthoring: attempt.skillLibraryAuthoring,
    },

    onToolOutcome: attempt.onToolOutcome,
    isTurnTainted: attempt.isTurnTainted,
    allocateToolOutcomeOrdinal: attempt.allocateToolOutcomeOrdinal,
  };
}

function modelOptions(attempt: Attempt, context: AttemptContext): ToolOptions {
  const { model, provider, config } = attempt;
  const authProfileStore = attempt.toolAuthProfileStore ?? attempt.authProfileStore;
  return {
    modelProvider: provider,
    modelId: attempt.modelId,
    modelApi: model.api,
    modelBaseUrl: model.baseUrl,
    modelCompat: model.compat as ToolOptions["modelCompat"],
    modelContextWindowTokens: attempt.contextTokenBudget ?? model.contextWindow,
    modelHasVision: model.input?.includes("image") ?? false,
    modelAuthMode: resolveModelAuthMode(provider, config, authProfileStore, { workspaceDir: context.workspace }),
    preparedModelRuntime: attempt.preparedModelRuntime,
    authProfileStore,
  };
}

export async function createToolSurface(
  attempt: Attempt,
  context: AttemptContext,
  runner: ToolRunner,
  abortSignal: AbortSignal,
) {
  const { config, sessionId, runId, disableTools } = attempt;
  const forceMessageTool = attempt.forceMessageTool || attempt.sourceReplyDeliveryMode === "message_tool_only";
  const runContext = buildEmbeddedAttemptToolRunContext({ ...attempt, forceMessageTool });
  const identity = { config, agentId: context.agentId, sessionKey: context.policySessionKey, sessionId, runId };
  const toolsEnabled = supportsModelTools(attempt.model);
  const isRawModelRun = isRawRun(attempt);
  const plan = resolveEmbeddedAttemptToolConstructionPlan({
    disableTools,
    isRawModelRun,
    toolsEnabled,
    toolsAllow: runContext.runtimeToolAllowlist,
  });
  const catalog = createAgentHarnessToolSurfaceRuntime({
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
    ...modelOptions(attempt, context),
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
  const built = plan.constructTools ? attempt.hostCapabilities.createToolSurface?.(options, { cwd: context.cwd }) : [];
  const allowed = applyEmbeddedAttemptToolsAllow(built ?? [], catalog.runtimeToolAllowlist, {
    toolMeta: getPluginToolMeta,
  }).filter((tool) => !attempt.forceRestartSafeTools || isRestartSafe(tool));
  const close = async (reason: string) => {
    catalog.cleanup();
    await Promise.all(cleanups.map((cleanup) => bestEffort("a tool's cleanup", () => cleanup(reason))));
  };

  try {
    const hasTools = toolsEnabled && !disableTools && !isRawModelRun && attempt.toolsAllow?.length !== 0;
    const mcp =
      hasTools && !attempt.forceRestartSafeTools
        ? await gatherMcpTools({
            attempt,
            context,
            reservedNames: [...allowed, ...(attempt.clientTools ?? []).map((tool) => tool.function)].map(nameOf),
            signal: abortSignal,
            addCleanup: (cleanup) => cleanups.push(cleanup),
          })
        : { own: [], perSender: [] };
    const ownTools = mcp.own.map(({ tool }) => (catalog.codeModeControlsEnabled ? forCodeMode(tool) : tool));
    const unbound = narrowMcpTools([...ownTools, ...mcp.perSender], attempt.toolsAllow);
    // Binding puts a tool under OpenClaw's hooks, approvals and loop detection.
    const mcpTools = unbound.length > 0 ? attempt.hostCapabilities.bindToolSurface(unbound, { cwd: context.cwd }) : [];
    const mcpNames = mcpTools.map(({ name }) => name.toLowerCase());
    // An empty list means that sub-agents are not limited.
    if (forSubagents.length > 0) forSubagents.push(...mcpNames);
    forAutomations.push(...mcpNames.map((name) => ({ name, pluginId: MCP_PLUGIN_ID })));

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
      close,
    };
  } catch (error) {
    await close("error");
    throw error;
  }
}

export const declareTool = ({ name, description, parameters, executionMode }: Tool): ToolDeclaration => ({
  name,
  description,
  parameters,
  sequential: executionMode === "sequential",
});
