// Turns a policy's question about a tool call into an OpenClaw approval.
import { HARNESS_ID } from "../common/ids.ts";
import { bestEffort } from "../common/log.ts";
import type { Attempt } from "../common/types.ts";
import { clip } from "../prompt/text.ts";
import * as sdk from "../sdk/exports.ts";
import type { Approval, ApprovalRequest, RunParams } from "../shim/protocol.ts";
import { causeOf, describeOrigin } from "../usage/causes.ts";

/** As for the approvals of OpenClaw's own hooks. */
const TIMEOUT_MS = 120_000;
/** The gateway needs a moment beyond the timeout to say that it has passed. */
const WAITS = { timeoutMs: TIMEOUT_MS, transportTimeoutMs: TIMEOUT_MS + 10_000 };
/** A chat channel shows only the description. OpenClaw refuses one of over 512 characters from a hook. */
const MAX_DESCRIPTION_CHARS = 510;
const PARTLY_SHOWN = "Only part of this call fits here.";
/** OpenClaw refuses a longer detail. */
const MAX_DETAIL_CHARS = 16_384;

export type Origin = Pick<RunParams, "facts" | "names">;

/** Throws if the call is too long for the Control UI, which denies it. `whereWhole` says where the rest can be read. */
export function describeApproval(name: string, args: unknown, question: string, origin: Origin, whereWhole: string) {
  const detail = JSON.stringify(args);
  if (detail.length > MAX_DETAIL_CHARS) throw new Error("its arguments are too long to show to a reviewer");
  const whole = [`For ${describeOrigin(causeOf(origin)) || "an unnamed chat"}`, question, detail];
  const fits = whole.join("\n").length <= MAX_DESCRIPTION_CHARS;
  return {
    title: `Run ${name}?`,
    description: clip(
      (fits ? whole : whole.toSpliced(1, 0, `${PARTLY_SHOWN} ${whereWhole}`)).join("\n"),
      MAX_DESCRIPTION_CHARS,
    ),
    detail,
    severity: "warning" as const,
    timeoutMs: TIMEOUT_MS,
    // The policy would ask again, so "always" could not be honoured.
    allowedDecisions: ["allow-once" as const, "deny" as const],
  };
}

/** OpenClaw tells the asker only the decision, and keeps the rest for some seconds. Its own runtime does not give the id. */
function findRecord(callId: string, id = "plugin:") {
  const scope = sdk.getPluginRuntimeGatewayRequestScope();
  const approvals = (scope?.context ?? scope?.resolveGatewayContext?.())?.pluginApprovalManager;
  const found = approvals?.lookupLocalApprovalId(id, {
    includeResolved: true,
    filter: ({ request }) => request.toolCallId === callId && request.pluginId === HARNESS_ID,
  });
  return found && "id" in found ? approvals?.getLocalSnapshot(found.id) : undefined;
}

/** `decision` is in the words of OpenClaw's hook. */
export async function toApproval(decision: string, callId: string, id?: string): Promise<Approval> {
  const { resolvedBy, status, terminalReason } =
    (await bestEffort("finding an approver", () => findRecord(callId, id))) ?? {};
  if (decision === "allow-once" || (decision === "deny" && (status ?? "denied") === "denied")) {
    const [, channel, sender] = /^(\w+) approval \((.+)\)$/.exec(resolvedBy ?? "") ?? [];
    return { approved: decision === "allow-once", by: channel ? `${channel.toLowerCase()}:${sender}` : resolvedBy };
  }
  const isExpired = status ? terminalReason === "timeout" : decision === "timeout";
  return { approved: false, unanswered: isExpired ? "expired" : "cancelled" };
}

/** Throws if no gateway is there to ask, which denies the call. */
export async function askApproval(
  { hostCapabilities: host }: Attempt,
  { callId, name, args, question }: ApprovalRequest,
  origin: Origin,
  signal: AbortSignal,
): Promise<Approval> {
  const shown = describeApproval(name, args, question, origin, "The Control UI shows all of it.");
  const requested = await host.requestApproval({ ...WAITS, ...shown, signal, toolName: name, toolCallId: callId });
  // A decision that is there already, even a null one, means that nobody is going to be asked.
  const isPending = requested?.id && requested.decision === undefined;
  const answer = isPending ? await host.waitForApproval({ ...WAITS, signal, approvalId: requested.id! }) : requested;
  return toApproval(answer?.decision ?? (isPending ? "timeout" : "cancelled"), callId, requested?.id);
}
