// Ends a subscription's reply where an HTTP client's `max_tokens` or `stop` says. The Copilot runtime cannot send
// either to GitHub, so the text is cut here.
import { SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import type { BaseAttempt } from "../common/types.ts";
import { isHttpRequest, type StreamParams } from "../routes/http-request.ts";
import type { EventParams, Handlers } from "../shim/protocol.ts";
import type { TurnResult } from "./outcome.ts";

/** The model's tokenizer is unknown. The estimate is generous, so that a reply within its limit is rarely cut. */
const CHARS_PER_TOKEN = 5;
/** One token may be a whole word. */
const MIN_CHARS = 16;

type StopReason = "stop" | "length";
type Limits = Pick<StreamParams, "maxTokens" | "stop">;
type Send = (handlers: Handlers, signal: AbortSignal) => Promise<TurnResult>;

/** Moves a position in `text` back if it would split a surrogate pair. */
const betweenCharacters = (text: string, at: number) => ((text.codePointAt(at - 1) ?? 0) > 0xffff ? at - 1 : at);

/** Cuts the text of one message as it arrives. */
class TextCutter {
  /** All that has been let through. */
  text = "";
  stopReason?: StopReason;
  readonly #stops: string[];
  readonly #longestStop: number;
  readonly #maxLength: number;
  /** The end of the text so far, which the next delta may complete to a stop sequence. */
  #held = "";

  constructor({ maxTokens = Infinity, stop = [] }: Limits) {
    this.#stops = stop;
    this.#longestStop = Math.max(1, ...stop.map(({ length }) => length));
    this.#maxLength = Math.max(maxTokens * CHARS_PER_TOKEN, MIN_CHARS);
  }

  /** Returns the text that may be shown now. */
  add(delta: string): string {
    const pending = this.#held + delta;
    const stopAt = Math.min(...this.#stops.map((stop) => pending.indexOf(stop)).filter((at) => at >= 0));
    if (stopAt < Infinity) {
      this.stopReason = "stop";
      return this.#release(pending.slice(0, stopAt));
    }
    const end = betweenCharacters(pending, Math.max(pending.length - this.#longestStop + 1, 0));
    this.#held = pending.slice(end);
    return this.#release(pending.slice(0, end));
  }

  /** Returns the rest, at the end of the message. */
  finish(): string {
    return this.#release(this.#held);
  }

  #release(text: string): string {
    const room = this.#maxLength - this.text.length;
    if (text.length > room) this.stopReason = "length";
    const fitting = text.slice(0, betweenCharacters(text, room));
    this.text += fitting;
    return fitting;
  }
}

/** Makes the call to the shim through `send`, and aborts it once a reply has reached the client's limit. */
export async function sendWithinLimits(
  attempt: Pick<BaseAttempt, "runId" | "provider" | "streamParams">,
  handlers: Handlers,
  signal: AbortSignal,
  send: Send,
): Promise<TurnResult> {
  const { maxTokens, stop } = attempt.streamParams ?? {};
  const isLimited = (maxTokens || stop) && attempt.provider === SUBSCRIPTION_PROVIDER && isHttpRequest(attempt);
  if (!isLimited) return send(handlers, signal);

  const reached = new AbortController();
  let current: { messageId: string; cutter: TextCutter } | undefined;
  /** The reply that reached a limit. */
  let cut: { text: string; stopReason: StopReason } | undefined;
  const forward = (event: EventParams) => handlers["attempt/event"]?.(event);
  const limited: Handlers = {
    ...handlers,
    "attempt/event": (event) => {
      if (cut) return;
      if (event.type === "retract") current = undefined;
      if (event.type !== "text" && event.type !== "message") return forward(event);

      const { runId, messageId } = event;
      if (current?.messageId !== messageId) current = { messageId, cutter: new TextCutter({ maxTokens, stop }) };
      const { cutter } = current;
      const delta = event.type === "text" ? cutter.add(event.delta) : cutter.finish();
      if (delta) forward({ type: "text", runId, messageId, delta });
      if (cutter.stopReason) {
        cut = { text: cutter.text, stopReason: cutter.stopReason };
        reached.abort();
      } else if (event.type === "message") forward(event);
    },
    // The abort may arrive after the runtime has asked for the tools that a cut reply goes on to call.
    "tool/call": async (call) => {
      reached.signal.throwIfAborted();
      return handlers["tool/call"]!(call);
    },
  };
  const outcome = await send(limited, AbortSignal.any([signal, reached.signal]));
  return cut && !signal.aborted ? { status: "ok", ...cut, usage: outcome.usage } : outcome;
}
