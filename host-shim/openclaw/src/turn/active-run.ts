// The handle through which OpenClaw steers, answers and cancels a running turn.
import {
  cancelPendingAgentQuestionForSession,
  claimPendingAgentQuestionAnswer,
  clearActiveEmbeddedRun,
  setActiveEmbeddedRun,
} from "openclaw/plugin-sdk/agent-harness-runtime";
import { getRuntimeConfig } from "openclaw/plugin-sdk/runtime-config-snapshot";
import { enforcesPolicies } from "../common/plugin-config.ts";
import type { Attempt } from "../common/types.ts";
import { escapeHeadings, escapeMarkers } from "../prompt/text.ts";
import type { Shim } from "../shim/shim.ts";
import { isSameSender, senderOf } from "./senders.ts";

type Handle = Parameters<typeof setActiveEmbeddedRun>[1];
type Injection = Required<NonNullable<Handle["messageInjectionV2"]>>;
type Options = Parameters<Injection["queueMessage"]>[1];

/**
 * A tool's permissions are fixed when it is built. To change them, the attempt ends, and OpenClaw continues the turn in
 * another one, which confirms the change.
 */
function permissionControls({ permissionChange, permissionMode }: Attempt, stop: AbortController): Partial<Handle> {
  if (!permissionChange) return {};
  return {
    permissionChangeOwner: permissionChange.owner,
    async applyPermissionMode(mode, revokeApprovals) {
      if (mode === (permissionMode ?? null) && !stop.signal.aborted) return true;
      const confirmed = permissionChange.request(mode);
      revokeApprovals();
      stop.abort();
      return confirmed;
    },
  };
}

export class ActiveRun {
  /** True once the runtime has the prompt. */
  streaming = false;
  compacting = false;

  readonly #attempt: Attempt;
  readonly #agentId: string;
  readonly #shim: Shim;
  readonly #handle: Handle;
  /** Steering messages that the shim has accepted but not yet written to the transcript, oldest first. */
  #steering: { options: Options; stored: PromiseWithResolvers<boolean> }[] = [];

  constructor(attempt: Attempt, agentId: string, shim: Shim, stop: AbortController) {
    this.#attempt = attempt;
    this.#agentId = agentId;
    this.#shim = shim;
    const sessionKey = attempt.sessionKey ?? attempt.sessionId;
    const { replyOperation } = attempt;
    const cancel: Handle["cancel"] = (reason) => {
      if (stop.signal.aborted) return;
      attempt.onDeferredLifecycleAbort?.(reason);
      attempt.onAttemptAbort?.();
      stop.abort();
    };
    this.#handle = {
      kind: "embedded",
      runId: attempt.runId,
      startedAtMs: attempt.startedAtMs,
      toolAuthorityFingerprint: attempt.toolAuthorityFingerprint,
      sourceReplyDeliveryMode: attempt.sourceReplyDeliveryMode,
      taskSuggestionDeliveryMode: attempt.taskSuggestionDeliveryMode,
      terminalReplyExpectation: attempt.terminalReplyExpectation,
      supportsQueueMessageImages: true,
      supportsTranscriptCommitWait: true,
      isStreaming: () => this.streaming,
      isCompacting: () => this.compacting,
      isAborted: () => stop.signal.aborted,
      abort: cancel,
      cancel,
      // A heartbeat gives way to a user's message.
      preemptByVisibleTurn: replyOperation?.turnKind === "heartbeat" ? () => replyOperation.supersede() : undefined,
      ...permissionControls(attempt, stop),
      queueMessage: (text, options) => this.#queue(text, options, () => {}, "run"),
      messageInjectionV2: {
        version: 2,
        isAvailable: () => this.streaming && !stop.signal.aborted,
        queueMessage: this.#queue,
        claimPendingUserInputAnswer: this.#claimAnswer,
        cancelPendingUserInput: (resolvedBy, assertCurrent, kind) =>
          cancelPendingAgentQuestionForSession({ sessionKey, resolvedBy, authority: { kind, assertCurrent } }),
      },
    };
    attempt.registerPluginRuntimeRefreshConsumer?.(() => this.streaming && !stop.signal.aborted);
    replyOperation?.attachBackend({ ...this.#handle, kind: "embedded", cancel });
    setActiveEmbeddedRun(attempt.sessionId, this.#handle, attempt.sessionKey, attempt.sessionFile, agentId);
  }

  /** Asks OpenClaw to store the oldest steering message, with its sender and media. Returns whether it did. */
  async storeSteering(): Promise<boolean> {
    const next = this.#steering.shift();
    const recorder = next?.options?.userTurnTranscriptRecorder;
    try {
      await recorder?.persistApproved();
    } finally {
      next?.stored.resolve(true);
    }
    return recorder?.hasPersisted() === true;
  }

  close(): void {
    const { sessionId, sessionKey, sessionFile } = this.#attempt;
    this.streaming = false;
    for (const { stored } of this.#steering.splice(0)) stored.resolve(false);
    clearActiveEmbeddedRun(sessionId, this.#handle, sessionKey, sessionFile);
  }

  /** Another sender's message would run with this turn's rights and on its budget, so it waits for a turn of its own. */
  async #mayJoin(options: Options): Promise<boolean> {
    const { provider, modelId, userTurnTranscriptRecorder: own } = this.#attempt;
    const isPoliced = enforcesPolicies(getRuntimeConfig(), { agentId: this.#agentId, provider, modelId });
    if (!isPoliced || !options?.isInboundUserMessage) return true;
    const [first, joining] = await Promise.all([
      own?.resolveMessage(),
      options.userTurnTranscriptRecorder?.resolveMessage(),
    ]);
    return joining !== undefined && isSameSender(senderOf(first), senderOf(joining));
  }

  readonly #claimAnswer: Injection["claimPendingUserInputAnswer"] = async (text, options, assertCurrent, kind) => {
    if (!options?.isInboundUserMessage || options.images?.length || !(await this.#mayJoin(options))) return false;
    return claimPendingAgentQuestionAnswer({
      sessionKey: this.#attempt.sessionKey ?? this.#attempt.sessionId,
      text,
      sourceRecorder: options.userTurnTranscriptRecorder,
      authority: { kind, assertCurrent },
    });
  };

  readonly #queue: Injection["queueMessage"] = async (text, options, assertCurrent, kind) => {
    if (await this.#claimAnswer(text, options, assertCurrent, kind)) return options?.onQueueAccepted?.(true);
    if (!(await this.#mayJoin(options))) {
      options?.onQueueAccepted?.(false);
      throw new Error("the running turn is another sender's");
    }
    assertCurrent();
    const message = { options, stored: Promise.withResolvers<boolean>() };
    this.#steering.push(message);
    // Only OpenClaw's own notices may carry the markers of its internal context.
    const prompt =
      options?.isInboundUserMessage || options?.userTurnTranscriptRecorder ? escapeHeadings(escapeMarkers(text)) : text;
    const accepted = await this.#shim.steer(this.#attempt.runId, prompt, options?.images).catch(() => false);
    options?.onQueueAccepted?.(accepted);
    if (!accepted) {
      this.#steering = this.#steering.filter((other) => other !== message);
      throw new Error("the turn could not take the message");
    }
    if (!options?.waitForTranscriptCommit || (await message.stored.promise)) return;
    return { transcriptCommit: "unconfirmed", errorMessage: "the turn ended before the model read the message" };
  };
}
