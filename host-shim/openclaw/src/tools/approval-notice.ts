// Tells the user that a command waits for an approval, and how to give it.
import { bestEffort } from "../common/log.ts";
import type { Attempt } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import { explainMissingApproval } from "../sdk/successors.ts";

type Pending = Parameters<typeof sdk.buildTypedExecApprovalPendingReplyPayload>[0];
type Unavailable = Parameters<typeof explainMissingApproval>[0];

/**
 * `details` are those of a tool's result. Returns true if the user was asked for an approval. That request is the
 * turn's reply, so that the model cannot pass on a wrong id or command. If it fails, the model's reply is shown.
 */
export async function sendApprovalNotice(
  { onToolResult }: Attempt,
  details: Record<string, unknown>,
): Promise<boolean> {
  if (!onToolResult) return false;
  const { status, approvalId, approvalSlug, command, host, reason } = details;
  const asked = await bestEffort("telling the user of an approval", async () => {
    const isPending = status === "approval-pending" && approvalId && approvalSlug && command && host;
    if (isPending) await onToolResult(sdk.buildTypedExecApprovalPendingReplyPayload(details as Pending));
    if (status === "approval-unavailable" && reason) await onToolResult(explainMissingApproval(details as Unavailable));
    return isPending;
  });
  return Boolean(asked);
}
