// Refuses, before any model call, an attempt that demands what this harness cannot give. What is only a preference is
// logged instead.
import { SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { warnOnce } from "../common/log.ts";
import type { BaseAttempt } from "../common/types.ts";
import { listUnmetSettings } from "../routes/forecast.ts";
import { isHttpRequest, unmetOnSubscription } from "../routes/http-request.ts";
import * as sdk from "../sdk/exports.ts";
import { AgentHarnessPreflightError } from "../sdk/host.ts";
import { assertAvailable, BASICS, TURN } from "../sdk/missing.ts";

/** Each of these ties the attempt to something that only another runtime has made or can check. */
const FOREIGN_DEMANDS = {
  providerReviewAcknowledgment: "it continues past a provider's safety review, which this runtime cannot acknowledge",
  expectedRuntimeArtifact: "it needs a runtime that OpenClaw's setup has verified, and this one cannot be verified",
  expectedSessionRuntimeOwnership:
    "it belongs to a native session that chooses its own model, and this runtime has none",
  scheduledRuntimeAuthority: "its schedule carries permissions that this runtime did not grant",
} satisfies Partial<Record<keyof BaseAttempt, string>>;

function refuseTurn(reason: string): never {
  const message = `this turn cannot run here: ${reason}`;
  throw new AgentHarnessPreflightError(message, { scope: "harness", userMessage: `⚠️ Copilot: ${message}.` });
}

/** An HTTP client learns nothing from a preflight error. It gets the text of this one, with status 400. */
function refuseRequest(message: string): never {
  const fields = { name: "FailoverError", reason: "format", status: 400, code: "unsupported_parameter" };
  throw Object.assign(new Error(message), fields);
}

function checkSubscription(attempt: BaseAttempt, agentId: string) {
  const { config = {}, provider, modelId, streamParams } = attempt;
  const name = `${provider}/${modelId}`;
  const fields = unmetOnSubscription(streamParams);
  if (fields.length > 0 && isHttpRequest(attempt)) {
    refuseRequest(
      `${name} does not take ${fields.join(", ")}, because the Copilot runtime makes a subscription's requests ` +
        "itself. Leave that out, or use a model on another provider.",
    );
  }
  const unmet = [...listUnmetSettings(config, { agentId, provider, modelId }), ...fields];
  if (attempt.contextWindow) unmet.push("the context window that a chat has chosen");
  if (unmet.length > 0) warnOnce(`${name} runs without ${unmet.join(", ")}: the Copilot runtime makes its requests`);
}

export function checkAttempt(attempt: BaseAttempt, agentId: string): void {
  assertAvailable(BASICS, TURN);
  for (const [field, reason] of Object.entries(FOREIGN_DEMANDS)) {
    if (attempt[field as keyof typeof FOREIGN_DEMANDS]) refuseTurn(reason);
  }
  if (attempt.clientTools?.length && !sdk.supportsModelTools(attempt.model)) {
    refuseRequest(`${attempt.provider}/${attempt.modelId} does not take tools (compat.supportsTools is false).`);
  }
  if (attempt.provider === SUBSCRIPTION_PROVIDER) checkSubscription(attempt, agentId);
}
