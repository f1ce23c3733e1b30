// The policies of one sender in a turn on another runtime. The shim holds their instances.
import { randomUUID } from "node:crypto";
import type { Failure } from "../alerts/diagnosis.ts";
import { plainWords, reportAdmitted, reportFailure } from "../alerts/outages.ts";
import { tellOfBill } from "../alerts/owner.ts";
import { errorText, log } from "../common/log.ts";
import { enforcesPolicies, policiesCovering } from "../common/plugin-config.ts";
import { takeTyped } from "../policy/arrivals.ts";
import { userTimeZone } from "../policy/facts.ts";
import * as sdk from "../sdk/exports.ts";
import { currentConfig } from "../sdk/successors.ts";
import type { ShimProcess } from "../shim/process.ts";
import type { Approval, BeginParams, ExternalCheck, ExternalRuling, ExternalSpent } from "../shim/protocol.ts";
import type { ExternalState, PolicyRefusal } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";
import type { Origin } from "../turn/approval.ts";

export type Usage = Omit<ExternalSpent, "turnId">;
export type Call = Omit<ExternalCheck, "turnId">;
/** `tools` is left out if OpenClaw has not listed them yet. */
export type Admission = Omit<BeginParams, "turnId" | "tools"> & { tools?: string[] };

const CANNOT_DELEGATE =
  "The policies were not told this turn's tools, so it cannot hand work on. Do the work in this turn.";

export function estimate(request: string, reply = ""): Usage {
  const tokens = (prompt: string) => (prompt ? sdk.estimateRenderedLlmBoundaryTokenPressure({ prompt }) : 0);
  return { input: tokens(request), output: tokens(reply), cacheRead: 0, cacheWrite: 0, estimated: true };
}

export const cannotAsk = (why: string): string => `The policies cannot be asked, so this turn is stopped: ${why}.`;

const toFailure = (refusal: PolicyRefusal): Failure => ({ code: "POLICY_REFUSED", ...refusal });

export class PolicedTurn {
  /** Why the turn may make no further model call, in words for the user. */
  refusal?: string;

  readonly #shim: Shim;
  readonly #params: BeginParams;
  readonly #isEnforced: boolean;
  readonly #knowsTools: boolean;
  readonly #tell?: (text: string) => void;
  /** Set while policies cover the turn. */
  #held?: { child: ShimProcess; release: () => void };

  /** Asks for admission, and blocks until it has the answer. `tell` sends the chat a message. */
  constructor(shim: Shim, params: Admission, tell?: (text: string) => void) {
    const config = currentConfig();
    const subject = { agentId: params.agentId, provider: params.model.provider, modelId: params.model.id };
    this.#shim = shim;
    this.#tell = tell;
    this.#params = { ...params, tools: params.tools ?? [], turnId: randomUUID() };
    this.#knowsTools = params.tools !== undefined;
    this.#isEnforced = enforcesPolicies(config, subject);
    if (policiesCovering(config, subject).length > 0) this.#guard(() => this.#begin());
  }

  get origin(): Origin {
    return this.#params;
  }

  /** Blocks, because the next model call depends on the answer. */
  charge(usage: Usage): void {
    this.#guard(() =>
      this.#hear(this.#child()?.requestNow("external/spent", { ...usage, turnId: this.#params.turnId })),
    );
  }

  /** Blocks. Gives the refusal if a further message of this sender's may not join the turn. */
  admitSteering(text: string): string | undefined {
    const { turnId, lineage, facts } = this.#params;
    const message = { turnId, text, typed: takeTyped(lineage!.chat, facts ?? {}, text), timeZone: userTimeZone() };
    const refusal = this.#guard(() => this.#child()?.requestNow("external/admit", message).refusal);
    return refusal && (plainWords(this.#params, toFailure(refusal)) ?? refusal.message);
  }

  async check(call: Call): Promise<ExternalRuling> {
    // Each call is still judged, but nobody can tell which withheld tools the work would get back.
    if (call.delegates && this.#isEnforced && !this.#knowsTools) return { denial: this.refusal ?? CANNOT_DELEGATE };
    try {
      const child = this.refusal ? undefined : this.#child();
      const ruling = await child?.request("external/check", { ...call, turnId: this.#params.turnId });
      this.#hear(ruling);
      return ruling ?? { denial: this.refusal };
    } catch (error) {
      this.fail(error);
      return { denial: this.refusal };
    }
  }

  recordApproval(callId: string, approval: Approval): void {
    this.#held?.child
      .request("external/approval", { turnId: this.#params.turnId, callId, ...approval })
      .catch(() => {});
  }

  end(): void {
    if (this.#held && !this.#held.child.isGone && !this.refusal) void reportAdmitted(this.#params);
    this.#held?.child.request("external/end", { turnId: this.#params.turnId }).then(
      (state) => this.#hear(state),
      () => {},
    );
    this.#held?.release();
    this.#held = undefined;
  }

  /** Stops the turn, unless its policies only monitor. */
  fail(error: unknown) {
    const why = errorText(error).split("\n")[0]!;
    log.warn(`the policies could not be asked: ${why} (runId=${this.#params.runId})`);
    if (!this.#isEnforced) return;
    // A shim that has refused its config answers a blocking call with the reason.
    const code = why.includes("initialize failed")
      ? "INVALID_CONFIG"
      : ((error as Partial<Failure>).code ?? "HOST_ERROR");
    this.#refuse({ code, message: why.replace("initialize failed", "the plugin cannot start") }, cannotAsk(why));
  }

  #refuse(failure: Failure, ownWords: string, told?: string[]) {
    if (this.refusal) return;
    this.refusal = plainWords(this.#params, failure) ?? ownWords;
    void reportFailure(this.#params, failure, { told });
  }

  #begin(continues = this.#params.continues) {
    const { child, result } = this.#shim.callNow("external/begin", { ...this.#params, continues });
    this.#hear(result);
    if (result.policed) this.#held = { child, release: child.hold() };
  }

  #hear({ refusal, notices = [] }: ExternalState = {}) {
    const told = notices.filter(({ forOwner }) => forOwner).map(({ message }) => message);
    if (refusal) this.#refuse(toFailure(refusal), refusal.message, told);
    for (const { message, forOwner } of notices) {
      if (forOwner) void tellOfBill(this.#shim, this.#params, message);
      else this.#tell?.(message);
    }
  }

  /** If the shim has died, the turn is admitted again by the next. */
  #child(): ShimProcess | undefined {
    if (this.#held?.child.isGone) {
      this.end();
      this.#begin(true);
    }
    return this.#held?.child;
  }

  #guard<Result>(action: () => Result): Result | undefined {
    try {
      return action();
    } catch (error) {
      return void this.fail(error);
    }
  }
}
