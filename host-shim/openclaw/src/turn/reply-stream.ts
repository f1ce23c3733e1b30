// Shows text and reasoning to the user as they arrive.
import { emitEvent } from "../common/events.ts";
import { bestEffort } from "../common/log.ts";
import type { BaseAttempt } from "../common/types.ts";

interface Draft {
  kind: "text" | "reasoning";
  messageId: string;
  text: string;
  /** How much of `text` has been shown. */
  shown: number;
}

export class ReplyStream {
  reasoning = "";
  readonly #attempt: BaseAttempt;
  #draft?: Draft;
  #answer?: Draft;
  /** Channel callbacks are asynchronous and must be called in order. */
  #delivered = Promise.resolve();

  constructor(attempt: BaseAttempt) {
    this.#attempt = attempt;
  }

  add(kind: Draft["kind"], messageId: string, delta: string): void {
    let draft = this.#draft;
    if (draft?.kind !== kind || draft.messageId !== messageId) draft = this.#open(kind, messageId);
    // Each update costs OpenClaw a pass over the whole text, so deltas that were read together are shown together.
    if (draft.shown === draft.text.length) queueMicrotask(() => this.#flush());
    draft.text += delta;
    if (kind === "reasoning") this.reasoning += delta;
  }

  retract(messageId: string): void {
    if (this.#answer?.messageId !== messageId) return;
    if (this.#draft === this.#answer) this.#draft = undefined;
    this.#answer = undefined;
    if (!this.#muted) emitEvent(this.#attempt, "assistant", { itemId: messageId, text: "", delta: "", replace: true });
  }

  /** Retracts the partial answer of a failed attempt, before OpenClaw tries again. */
  retractLast(): void {
    if (this.#answer) this.retract(this.#answer.messageId);
  }

  /** Resolves when everything so far has reached the channel. */
  settle(): Promise<void> {
    this.#close();
    return this.#delivered;
  }

  get #muted() {
    return this.#attempt.silentExpected === true || this.#attempt.suppressLiveStreamOutput === true;
  }

  #open(kind: Draft["kind"], messageId: string): Draft {
    this.#close();
    if (kind === "reasoning") return (this.#draft = { kind, messageId, text: "", shown: 0 });
    if (this.#answer?.messageId !== messageId) {
      this.#answer = { kind, messageId, text: "", shown: 0 };
      this.#deliver(() => this.#attempt.onAssistantMessageStart?.());
    }
    return (this.#draft = this.#answer);
  }

  #close() {
    this.#flush();
    if (this.#draft?.kind === "reasoning") this.#deliver(() => this.#attempt.onReasoningEnd?.());
    this.#draft = undefined;
  }

  #flush() {
    const attempt = this.#attempt;
    const draft = this.#draft;
    if (!draft || draft.shown === draft.text.length) return;
    const { text, messageId } = draft;
    const delta = text.slice(draft.shown);
    draft.shown = text.length;
    if (this.#muted) return;
    if (draft.kind === "text") {
      emitEvent(attempt, "assistant", { itemId: messageId, text, delta });
      return this.#deliver(() => attempt.onPartialReply?.({ text, delta }));
    }
    emitEvent(attempt, "thinking", { text, delta });
    const asked = attempt.reasoningLevel === "stream";
    if (!asked && !attempt.streamReasoningInNonStreamModes) return;
    this.#deliver(() => attempt.onReasoningStream?.({ text, requiresReasoningProgressOptIn: !asked }));
  }

  #deliver(callback: () => unknown) {
    if (!this.#muted) this.#delivered = this.#delivered.then(() => bestEffort("streaming to the channel", callback));
  }
}
