// Answers `/btw`. Left to OpenClaw, the transcript would go to the provider on OpenClaw's account, past every policy.
import { randomUUID } from "node:crypto";
import os from "node:os";
import { resolveAgentId } from "../common/attempt.ts";
import type { ParamsOf } from "../common/types.ts";
import { resolveCall } from "../routes/call-settings.ts";
import { thinkParams } from "../routes/catalog.ts";
import type { RunParams } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";
import { historyLimitOf } from "./history-limit.ts";
import { toHostUsage } from "./outcome.ts";
import { policyFacts } from "./policy-facts.ts";
import { ONE_OFF, requireSuccess } from "./side-calls.ts";
import { readHistory } from "./transcript.ts";

const SYSTEM_PROMPT =
  "The user has a passing question, beside a chat that goes on without you. The chat's messages are background. " +
  "Reply to that question alone and keep it short. You have no tools, and any open task in the chat is not yours.";

export async function answerSideQuestion(params: ParamsOf<"runSideQuestion">, shim: Shim) {
  const { cfg: config, sessionId, sessionKey, storePath, agentDir, provider, resolvedThinkLevel: thinkLevel } = params;
  const agentId = resolveAgentId({ ...params, config });
  const { plan, authProfileStore, resolvedApiKey } = params.preparedRuntimeAuth;
  const model = { provider, modelId: params.model, model: params.runtimeModel };
  const auth = { authProfileId: plan.forwardedAuthProfileId, authProfileStore, resolvedApiKey };
  const [route, history] = await Promise.all([
    resolveCall({ config, agentId, agentDir, thinkLevel, ...model, ...auth }),
    readHistory({ agentId, sessionId, sessionKey, storePath }, historyLimitOf({ ...params, config })),
  ]);
  const request: RunParams = {
    ...route,
    ...ONE_OFF,
    runId: randomUUID(),
    sessionId,
    workspaceDir: params.workspaceDir ?? os.tmpdir(),
    systemPrompt: SYSTEM_PROMPT,
    prompt: params.question,
    images: params.images,
    history: history.messages,
    ...thinkParams(route, thinkLevel),
    facts: policyFacts({ ...params, trigger: "user" }),
  };
  const { text, usage } = requireSuccess(await shim.run("attempt/run", request, {}, params.opts?.abortSignal));
  return { text, usage: toHostUsage(usage) };
}
