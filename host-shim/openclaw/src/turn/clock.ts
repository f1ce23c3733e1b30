// A turn's time limit, which stands still while a person is asked for an approval. The shim and OpenClaw's queue each
// enforce the limit, so both are told.
import type { Attempt } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import type { Shim } from "../shim/shim.ts";

/** OpenClaw passes this much or more for a turn that has no limit. */
const UNLIMITED_MS = 2_147_000_000;

export class TurnClock {
  readonly #attempt: Attempt;
  readonly #shim: Shim;
  readonly #approvals = new Set<unknown>();
  #deadline: number;
  #pausedAt?: number;

  /** Runs until `ended` fires. */
  constructor(attempt: Attempt, shim: Shim, ended: AbortSignal) {
    const { runId, timeoutMs } = attempt;
    this.#attempt = attempt;
    this.#shim = shim;
    this.#deadline = Date.now() + timeoutMs;
    if (ended.aborted) return;
    // The `exec` tool asks for its approval by itself.
    const unsubscribe = sdk.onAgentEvent(({ runId: of, stream, data }) => {
      if (of !== runId || stream !== "lifecycle") return;
      if (data.phase === "waiting-approval") this.#track(data.approvalId, true);
      if (data.phase === "approval-resolved") this.#track(data.approvalId, false);
    });
    ended.addEventListener("abort", unsubscribe);
  }

  get isPaused(): boolean {
    return this.#pausedAt !== undefined;
  }

  /** The `timeoutMs` of the turn's next call to the shim. It is at least 1, because 0 means no limit. */
  get timeLeft(): number {
    return this.#attempt.timeoutMs > 0 ? Math.max(this.#deadline - (this.#pausedAt ?? Date.now()), 1) : 0;
  }

  async pausedFor<T>(approval: Promise<T>): Promise<T> {
    this.#track(approval, true);
    return approval.finally(() => this.#track(approval, false));
  }

  #track(approval: unknown, isPending: boolean) {
    if (isPending) this.#approvals.add(approval);
    else this.#approvals.delete(approval);
    const paused = this.#approvals.size > 0;
    if (paused === this.isPaused) return;
    this.#deadline += Date.now() - (this.#pausedAt ?? Date.now());
    this.#pausedAt = paused ? Date.now() : undefined;

    const { runId, timeoutMs, onAttemptDeadlineChanged } = this.#attempt;
    const isBounded = !paused && timeoutMs > 0 && timeoutMs < UNLIMITED_MS;
    onAttemptDeadlineChanged?.(isBounded ? { kind: "bounded", deadlineAtMs: this.#deadline } : { kind: "unlimited" });
    this.#shim.pause(runId, paused);
  }
}
