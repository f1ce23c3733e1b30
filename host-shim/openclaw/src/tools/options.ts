// What OpenClaw must know of the chat and the model to build an attempt's tools.
import { needsExplicitTarget, type AttemptContext } from "../common/attempt.ts";
import type { Attempt, ToolOptions } from "../common/types.ts";
import { resolveModelAuthMode } from "../sdk/successors.ts";
import { stagedMediaPaths } from "./staged-media.ts";

export function sessionOptions(attempt: Attempt, context: AttemptContext): ToolOptions {
  const { permissionMode, onToolResult, messageChannel } = attempt;
  const permissionRoot =
    context.sandbox?.workspaceSource === "managed-worktree" ? context.sandbox.workspaceDir : attempt.sessionRoot;
  return {
    agentId: context.agentId,
    policyAgentId: attempt.sandboxAgentId,
    agentDir: attempt.agentDir,
    sessionKey: context.accessSessionKey,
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

export async function modelOptions(attempt: Attempt, context: AttemptContext): Promise<ToolOptions> {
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
    modelAuthMode: await resolveModelAuthMode(provider, config, authProfileStore, { workspaceDir: context.workspace }),
    preparedModelRuntime: attempt.preparedModelRuntime,
    authProfileStore,
  };
}
