// Turns a policy's question about a tool call into an OpenClaw approval.
import type { Attempt } from "../common/types.ts";
import type { Approval, ApprovalRequest } from "../shim/protocol.ts";

/** As for the approvals of OpenClaw's own hooks. */
const TIMEOUT_MS = 120_000;
/** The gateway needs a moment beyond the timeout to say that it has passed. */
const WAITS = { timeoutMs: TIMEOUT_MS, transportTimeoutMs: TIMEOUT_MS + 10_000 };
/** OpenClaw cuts a longer description, which is all that a chat channel shows. */
const MAX_DESCRIPTION_CHARS = 512;
const PARTLY_SHOWN = "Only the start of this call fits here. The Control UI shows all of it.";
/** OpenClaw refuses a longer detail. */
const MAX_DETAIL_CHARS = 16_384;

/** Throws if a reviewer could not be shown the whole call, which denies it. */
export function describeApproval(name: string, args: unknown, question: string) {
  const detail = JSON.stringify(args);
  if (detail.length > MAX_DETAIL_CHARS) throw new Error("its arguments are too long to show to a reviewer");
  const description = `${question}\n${detail}`;
  return {
    title: `Run ${name}?`,
    description: description.length > MAX_DESCRIPTION_CHARS ? `${PARTLY_SHOWN}\n${description}` : description,
    detail,
    severity: "warning" as const,
    timeoutMs: TIMEOUT_MS,
    // The policy would ask again, so "always" could not be honoured.
    allowedDecisions: ["allow-once" as const, "deny" as const],
  };
}

/** Throws if no gateway is there to ask, which denies the call. */
export async function askApproval(
  { hostCapabilities: host }: Attempt,
  { callId, name, args, question }: ApprovalRequest,
  signal: AbortSignal,
): Promise<Approval> {
  const shown = describeApproval(name, args, question);
  const requested = await host.requestApproval({ ...WAITS, ...shown, signal, toolName: name, toolCallId: callId });
  // A decision that is there already, even a null one, means that nobody is going to be asked.
  const isPending = requested?.id && requested.decision === undefined;
  const answer = isPending ? await host.waitForApproval({ ...WAITS, signal, approvalId: requested.id! }) : requested;
  return { approved: answer?.decision === "allow-once" };
}
