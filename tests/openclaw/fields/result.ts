// Every field of an attempt's result. When OpenClaw adds or drops one, the type check fails until this list follows.
import type { AttemptResult } from "../../../host-shim/openclaw/src/common/types.ts";
import type { Treatment } from "./treatment.ts";

export const RESULT_FIELDS: Record<keyof AttemptResult, Treatment> = {
  // The adapter sets these.
  acceptedSessionSpawns: "honoured",
  agentHarnessResultClassification: "honoured",
  assistantTexts: "honoured",
  assistantTranscriptIdempotencyKey: "honoured",
  assistantTranscriptOwned: "honoured",
  assistantTurns: "honoured",
  attemptUsage: "honoured",
  beforeAgentFinalizeRevisionReason: "honoured",
  clientToolCalls: "honoured",
  cloudCodeAssistFormatError: "honoured",
  codeModeEngaged: "honoured",
  compactionCount: "honoured",
  currentAttemptAssistant: "honoured",
  currentAttemptCompletedAssistant: "honoured",
  currentAttemptReplayMetadata: "honoured",
  didDeliverSourceReplyViaMessageTool: "honoured",
  didSendDeterministicApprovalPrompt: "honoured",
  didSendViaMessagingTool: "honoured",
  finalPromptText: "honoured",
  hasSuccessfulModelResponse: "honoured",
  heartbeatToolResponse: "honoured",
  itemLifecycle: "honoured",
  lastAssistant: "honoured",
  lastToolError: "honoured",
  latestMcpConnectAction: "honoured",
  messagesSnapshot: "honoured",
  messagingToolSentMediaUrls: "honoured",
  messagingToolSentTargets: "honoured",
  messagingToolSentTexts: "honoured",
  messagingToolSourceReplyPayloads: "honoured",
  modelIterations: "honoured",
  providerRetryMaxRetries: "honoured",
  replayMetadata: "honoured",
  sessionIdUsed: "honoured",
  sourceReplyDelivered: "honoured",
  successfulCronAdds: "honoured",
  systemPromptReport: "honoured",
  terminal: "honoured",
  toolAudioAsVoice: "honoured",
  toolMediaUrls: "honoured",
  toolMetas: "honoured",
  toolTrustedLocalMedia: "honoured",
  yieldAcknowledgment: "honoured",
  yieldDetected: "honoured",

  // Doctor says that `mcp.apps` is not applied.
  latestMcpAppChannelView: "declined",

  // OpenClaw's setup reports that it cannot verify this runtime.
  authBindingFingerprint: "declined",
  runtimeArtifact: "declined",

  // These are statistics of the built-in runtime, which docs/compatibility.md lists as missing.
  bridgeCalls: "declined",
  compactionTokensAfter: "declined",
  contextBudgetStatus: "declined",
  diagnosticTrace: "declined",
  promptCache: "declined",

  // OpenClaw fills these in itself, or has a default that is right here.
  agentHarnessId: "no concern",
  contextTokens: "honoured",
  contextTokensSource: "honoured",
  modelAttempt: "no concern",
  promptTimeoutOutcome: "no concern",
  providerRetryMaxDelayMs: "no concern",
  requesterContinuationSettled: "no concern",
  sessionFileUsed: "no concern",
  setTerminalLifecycleMeta: "no concern",
  sourceReplyDeliveryState: "no concern",

  // These report on what only other runtimes have: models, media, recovery or background work of their own.
  codexAppServerFailure: "no concern",
  hasToolMediaBlockReply: "no concern",
  hostOwnedToolMediaUrls: "no concern",
  preflightRecovery: "no concern",
  preparedReplyMedia: "no concern",
  runtimeContinuationStarted: "no concern",
  runtimeModelSelection: "no concern",

  // The thread holds what these would carry to the next attempt.
  pluginRuntimeRefreshMessages: "no concern",
  settledTurnFinalizationContext: "no concern",

  // With this set, OpenClaw would repeat the blocks in the final reply.
  lastAssistantTextMessageIndex: "no concern",

  // OpenClaw warns of a cut workspace file in every turn, so there is nothing to remember.
  bootstrapPromptWarningSignature: "no concern",
  bootstrapPromptWarningSignaturesSeen: "no concern",

  // `terminal` has replaced these.
  aborted: "no concern",
  externalAbort: "no concern",
  idleTimedOut: "no concern",
  promptError: "no concern",
  promptErrorSource: "no concern",
  timedOut: "no concern",
  timedOutByRunBudget: "no concern",
  timedOutDuringCompaction: "no concern",
  timedOutDuringToolExecution: "no concern",
};
