// The handle through which OpenClaw steers, answers and cancels a running turn.
import { textsOf } from "../common/messages.ts";
import { enforcesPolicies, hasPolicies } from "../common/plugin-config.ts";
import type { Attempt } from "../common/types.ts";
import { takeTyped } from "../policy/arrivals.ts";
import { policyFacts, userTimeZone } from "../policy/facts.ts";
import { isOutsideText } from "../policy/outside.ts";
import type { ChatTaint } from "../policy/taint.ts";
import { escapeHeadings, escapeMarkers } from "../prompt/text.ts";
import * as sdk from "../sdk/exports.ts";
import { currentConfig } from "../sdk/successors.ts";
import type { Shim } from "../shim/shim.ts";
import { isSameSender } from "./senders.ts";

type Handle = Parameters<typeof sdk.setActiveEmbeddedRun>[1];
type Injection = Required<NonNullable<Handle["messageInjectionV2"]>>;
type Options = Parameters<Injection["queueMessage"]>[1];
type Kind = Parameters<Injection["queueMessage"]>[3];

/** How a newer OpenClaw lets a harness check that a message may still join the turn. */
interface Preparation {
  prepareCurrent(): Promise<void>;
  assertCurrent(): void;
  /** Checks OpenClaw's tool rules too, for a harness that does not hand the message back to OpenClaw. */
  compatAssertCurrent(): void;
}

interface Authority {
  kind: Kind;
  assertCurrent(): void;
  toolAuthorityPreparation?: Preparation;
}

const prepared = (preparation: Preparation, kind: Kind): Authority => ({
  kind,
  assertCurrent: () => preparation.assertCurrent(),
  toolAuthorityPreparation: preparation,
});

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
  readonly #taint: ChatTaint;
  readonly #handle: Handle;
  /** Steering messages that the shim has accepted but not yet written to the transcript, oldest first. */
  #steering: { options: Options; stored: PromiseWithResolvers<boolean> }[] = [];

  constructor(attempt: Attempt, agentId: string, shim: Shim, stop: AbortController, taint: ChatTaint) {
    this.#attempt = attempt;
    this.#agentId = agentId;
    this.#shim = shim;
    this.#taint = taint;
    const sessionKey = attempt.sessionKey ?? attempt.sessionId;
    const { replyOperation } = attempt;
    const cancel: Handle["cancel"] = (reason) => {
      if (stop.signal.aborted) return;
      attempt.onDeferredLifecycleAbort?.(reason);
      attempt.onAttemptAbort?.();
      stop.abort();
    };
    const cancelQuestion = (resolvedBy: string, authority: Authority) =>
      sdk.cancelPendingAgentQuestionForSession({ sessionKey, resolvedBy, authority });
    // An OpenClaw that knows the methods ending in `Async` calls those, and an older one calls the others.
    const injection: Injection & Record<`${string}Async`, unknown> = {
      version: 2,
      isAvailable: () => this.streaming && !stop.signal.aborted,
      queueMessage: (text, options, assertCurrent, kind) => this.#queue(text, options, { kind, assertCurrent }),
      queueMessageAsync: (text: string, options: Options, preparation: Preparation, kind: Kind) =>
        this.#queue(text, options, prepared(preparation, kind)),
      claimPendingUserInputAnswer: (text, options, assertCurrent, kind) =>
        this.#claimAnswer(text, options, { kind, assertCurrent }),
      claimPendingUserInputAnswerAsync: (text: string, options: Options, preparation: Preparation, kind: Kind) =>
        this.#claimAnswer(text, options, prepared(preparation, kind)),
      cancelPendingUserInput: (resolvedBy, assertCurrent, kind) => cancelQuestion(resolvedBy, { kind, assertCurrent }),
      cancelPendingUserInputAsync: (resolvedBy: string, preparation: Preparation, kind: Kind) =>
        cancelQuestion(resolvedBy, prepared(preparation, kind)),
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
      queueMessage: (text, options) => this.#queue(text, options, { kind: "run", assertCurrent() {} }),
      messageInjectionV2: injection,
    };
    attempt.registerPluginRuntimeRefreshConsumer?.(() => this.streaming && !stop.signal.aborted);
    replyOperation?.attachBackend({ ...this.#handle, kind: "embedded", cancel });
    sdk.setActiveEmbeddedRun(attempt.sessionId, this.#handle, attempt.sessionKey, attempt.sessionFile, agentId);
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
    sdk.clearActiveEmbeddedRun(sessionId, this.#handle, sessionKey, sessionFile);
  }

  /**
   * Another sender's message would run with this turn's rights and on its budget, and a policy may by now refuse this
   * sender's. Either waits for a turn of its own.
   */
  async #mayJoin(text: string, options: Options): Promise<boolean> {
    if (!hasPolicies()) return true;
    const attempt = this.#attempt;
    const { runId, sessionId, sessionKey = sessionId, provider, modelId } = attempt;
    const [first, joining] = await Promise.all([
      attempt.userTurnTranscriptRecorder?.resolveMessage(),
      options?.userTurnTranscriptRecorder?.resolveMessage(),
    ]);
    if (joining) this.#taint.hear(joining);
    await this.#taint.report(isOutsideText(text));
    const isPoliced = enforcesPolicies(currentConfig(), { agentId: this.#agentId, provider, modelId });
    if (!isPoliced || !options?.isInboundUserMessage) return true;
    if (!joining || !isSameSender(first, joining)) return false;
    const typed = takeTyped(sessionKey, policyFacts(attempt), textsOf(joining).join("\n"));
    return this.#shim.steer("attempt/admit", { runId, text, typed, timeZone: userTimeZone() });
  }

  async #claimAnswer(text: string, options: Options, authority: Authority, mayJoin?: boolean): Promise<boolean> {
    if (!options?.isInboundUserMessage || options.images?.length) return false;
    if (!(mayJoin ?? (await this.#mayJoin(text, options).catch(() => false)))) return false;
    return sdk.claimPendingAgentQuestionAnswer({
      sessionKey: this.#attempt.sessionKey ?? this.#attempt.sessionId,
      text,
      sourceRecorder: options.userTurnTranscriptRecorder,
      authority,
    });
  }

  async #queue(text: string, options: Options, authority: Authority): ReturnType<Injection["queueMessage"]> {
    const mayJoin = await this.#mayJoin(text, options).catch(() => false);
    if (await this.#claimAnswer(text, options, authority, mayJoin)) return options?.onQueueAccepted?.(true);
    if (!mayJoin) {
      options?.onQueueAccepted?.(false);
      throw new Error("the policies keep this message out of the running turn");
    }
    await authority.toolAuthorityPreparation?.prepareCurrent();
    // Nothing may be awaited between these checks and sending the message.
    authority.assertCurrent();
    authority.toolAuthorityPreparation?.compatAssertCurrent();
    const message = { options, stored: Promise.withResolvers<boolean>() };
    this.#steering.push(message);
    // Only OpenClaw's own notices may carry the markers of its internal context.
    const prompt =
      options?.isInboundUserMessage || options?.userTurnTranscriptRecorder ? escapeHeadings(escapeMarkers(text)) : text;
    const steering = { runId: this.#attempt.runId, text: prompt, images: options?.images, typed: "" };
    const accepted = await this.#shim.steer("attempt/steer", steering).catch(() => false);
    options?.onQueueAccepted?.(accepted);
    if (!accepted) {
      this.#steering = this.#steering.filter((other) => other !== message);
      throw new Error("the turn could not take the message");
    }
    if (!options?.waitForTranscriptCommit || (await message.stored.promise)) return;
    return { transcriptCommit: "unconfirmed", errorMessage: "the turn ended before the model read the message" };
  }
}
