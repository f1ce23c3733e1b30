// The model calls that OpenClaw makes between turns. None of them has tools.
import { randomUUID } from "node:crypto";
import os from "node:os";
import { resolveAttemptContext } from "../common/attempt.ts";
import { bestEffort } from "../common/log.ts";
import { enforcesPolicies } from "../common/plugin-config.ts";
import type { AssistantMessage, ParamsOf } from "../common/types.ts";
import { anySignal } from "../common/waiting.ts";
import { withChosenModel, type Turn } from "../policy/choose.ts";
import { policyFacts } from "../policy/facts.ts";
import { lineageOf } from "../policy/taint.ts";
import { prepareSystemPrompt } from "../prompt/system-prompt.ts";
import { prepareMessage } from "../reply/message.ts";
import { resolveCall, type Call } from "../routes/call-settings.ts";
import { thinkParams } from "../routes/catalog.ts";
import * as sdk from "../sdk/exports.ts";
import { currentConfig } from "../sdk/successors.ts";
import type { Handlers, Route, RunParams } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";
import { firstSpawner, namesOf } from "../usage/names.ts";
import { notesOn } from "./chat-notes.ts";
import { historyLimitOf } from "./history-limit.ts";
import { reportCompaction } from "./hooks.ts";
import { keepAlive } from "./keep-alive.ts";
import { MemoryFlush } from "./memory-flush.ts";
import { windowOf, windowParams } from "./model-context.ts";
import { runObserved } from "./observe.ts";
import { toAssistant, toHostError, toHostUsage, type TurnResult } from "./outcome.ts";
import { ReplyStream } from "./reply-stream.ts";
import { readHistory, readWindow, Transcript } from "./transcript.ts";

const SIDE_QUESTION_PROMPT =
  "The user has a passing question, beside a chat that goes on without you. The chat's messages are background. " +
  "Reply to that question alone and keep it short. You have no tools, and any open task in the chat is not yours.";
const NOTHING_TO_COMPACT = { ok: true, compacted: false, reason: "Nothing to compact" };

function requireSuccess(outcome: TurnResult): TurnResult {
  if (outcome.status === "ok") return outcome;
  throw outcome.error ? toHostError(outcome.error) : new DOMException("the call was aborted", "AbortError");
}

/** The route to the model that the policies leave or choose for a call, with the fields that tell the shim so. */
async function routeFor(shim: Shim, given: Call, turn: Turn): Promise<Route & Turn & Pick<RunParams, "chosen">> {
  const call = await withChosenModel(shim, given, turn);
  const route = await resolveCall(call);
  return { ...route, ...turn, ...thinkParams(route, call.thinkLevel), typed: "", chosen: call.chosen };
}

/** Runs a prompt on a thread that is discarded afterwards. */
async function runOnce(shim: Shim, call: RunParams & Route, signal?: AbortSignal) {
  const request = { ...call, ephemeral: true, mirror: "none", askUser: false } as const;
  return requireSuccess(await runObserved(shim, "attempt/run", request, {}, signal));
}

export async function compact(params: ParamsOf<"compact">, shim: Shim) {
  const { config, sessionId, sessionKey, provider, model: modelId } = params;
  if (!provider || !modelId) return { ok: false, compacted: false, reason: "the chat has no model to compact with" };
  const agentId = sdk.resolveAgentId({ config, sessionKey, agentId: params.agentId });
  const workspaceDir = sdk.resolveUserPath(params.workspaceDir);
  const target = { ...params.sessionTarget, agentId, sessionId, sessionKey: sessionKey ?? sessionId };
  const limit = historyLimitOf(params);
  const start = limit ? (await readWindow(target, limit)).start : undefined;
  // The thread may hold text that is outside the limit by now. If so, the next turn replaces it with a shorter one.
  if (start && notesOn(sessionId).windowStart !== start) return NOTHING_TO_COMPACT;
  // OpenClaw has flushed for a compaction that it starts itself, but not for one that a user asks for.
  if (params.trigger === "manual") {
    await bestEffort("the memory flush", async () => {
      const sandboxed = { config, agentId, workspaceDir, sessionKey: params.sandboxSessionKey ?? sessionKey };
      const sandbox = (await sdk.resolveSandboxContext(sandboxed)) ?? undefined;
      const flush = new MemoryFlush({ ...params, provider, modelId, target, sandbox }, params.abortSignal);
      await flush.now({});
      // The compaction may come to nothing, and a later one must then not count on this flush.
      await flush.reset();
    });
  }
  const turn = { runId: randomUUID(), sessionId, prompt: "", facts: policyFacts(params), lineage: lineageOf(params) };
  const route = await routeFor(shim, { ...params, agentId, provider, modelId, model: params.runtimeModel }, turn);
  const request = { ...route, workspaceDir, names: namesOf({ sessionKey }), instructions: params.customInstructions };
  const outcome = await runObserved(shim, "session/compact", request, {}, params.abortSignal);

  const { compacted, reason, error, summary, tokensAfter, tokensRemoved = 0 } = outcome;
  // OpenClaw would tell the user that the context is too large. The turn that follows meets the policy itself.
  if (error?.code === "POLICY_REFUSED" && params.trigger !== "manual") return NOTHING_TO_COMPACT;
  if (error)
    return { ok: false, compacted, reason: error.message, failure: { code: error.code, status: error.status } };
  // If the reason is a missing or stale thread binding, OpenClaw compacts its own transcript instead. That would send it
  // to the provider past every policy and history limit, and the next turn's recap is cut to fit anyway.
  if (
    reason === "nothing_to_compact" ||
    (!compacted && (start || enforcesPolicies(currentConfig(), { agentId, provider, modelId })))
  )
    return NOTHING_TO_COMPACT;
  if (!compacted) return { ok: false, compacted, reason, failure: { reason } };
  const ctx = { agentId, sessionId, sessionKey, workspaceDir, config, modelProviderId: provider, modelId };
  await reportCompaction(ctx, params.sessionFile, outcome.messagesRemoved);
  const tokensBefore = tokensAfter === undefined ? (params.currentTokenCount ?? 0) : tokensAfter + tokensRemoved;
  return { ok: true, compacted, result: { summary, tokensBefore, tokensAfter } };
}

/** Makes a one-off call, such as for a title. */
export async function completeInIsolation(params: ParamsOf<"runIsolatedCompletionV2">, shim: Shim) {
  const { authorization: given, workspaceDir, prompt, systemPrompt, timeoutMs } = params;
  const auth =
    given.owner === "host"
      ? { model: given.model, resolvedApiKey: given.auth.apiKey, authProfileId: given.auth.profileId }
      : { authProfileId: given.plan.forwardedAuthProfileId, authProfileStore: given.authProfileStore };
  const id = randomUUID();
  const facts = policyFacts({ trigger: "completion" });
  const turn = { runId: id, sessionId: id, prompt, ephemeral: true, facts, names: {} };
  const route = await routeFor(shim, { ...params, ...auth }, turn);
  params.assertCurrent?.();
  const outcome = await runOnce(shim, { ...route, workspaceDir, systemPrompt, timeoutMs }, params.abortSignal);
  return { assistant: toAssistant(outcome, route.model) };
}

/** Answers `/btw`. Left to OpenClaw, the transcript would go to the provider on OpenClaw's account, past every policy. */
export async function answerSideQuestion(params: ParamsOf<"runSideQuestion">, shim: Shim) {
  const { cfg: config, sessionId, sessionKey, storePath, agentDir, provider, resolvedThinkLevel: thinkLevel } = params;
  const agentId = sdk.resolveAgentId({ config, sessionKey, agentId: params.agentId });
  const { plan, authProfileStore, resolvedApiKey } = params.preparedRuntimeAuth;
  const model = { provider, modelId: params.model, model: params.runtimeModel };
  const auth = { authProfileId: plan.forwardedAuthProfileId, authProfileStore, resolvedApiKey };
  const turn = {
    runId: randomUUID(),
    sessionId,
    prompt: params.question,
    ephemeral: true,
    facts: policyFacts({ ...params, trigger: "user" }),
    lineage: lineageOf({ sessionId, sessionKey }),
    names: namesOf(params),
  };
  const [route, history] = await Promise.all([
    routeFor(shim, { config, agentId, agentDir, thinkLevel, ...model, ...auth }, turn),
    readHistory({ agentId, sessionId, sessionKey, storePath }, historyLimitOf({ ...params, config })),
  ]);
  const call = {
    ...route,
    workspaceDir: params.workspaceDir ?? os.tmpdir(),
    systemPrompt: SIDE_QUESTION_PROMPT,
    images: params.images,
    history: history.messages,
  };
  const { text, usage } = await runOnce(shim, call, params.opts?.abortSignal);
  return { text, usage: toHostUsage(usage) };
}

/** Asks the chat's thread for a final answer, after a turn ran its tools but ended without one. */
export async function finalizeSettledTurn({ attempt: given }: ParamsOf<"finalizeSettledTurn">, shim: Shim) {
  const { runId, sessionId, prompt, thinkLevel, timeoutMs, abortSignal } = given;
  const context = resolveAttemptContext(given);
  const facts = policyFacts({ ...given, spawnedBy: await firstSpawner(given.spawnedBy) });
  const turn = { runId, sessionId, prompt, facts, names: namesOf(given), lineage: lineageOf(given), typed: "" };
  const attempt = await withChosenModel(shim, { ...given, agentId: context.agentId }, turn);
  const transcript = new Transcript(attempt);
  if (transcript.storageParams.ephemeral) throw new Error("the turn's thread was not kept");
  const route = await resolveCall(attempt);
  const systemPrompt = (await prepareSystemPrompt(attempt, context)).build({ tools: [], callableToolNames: [] });
  const call = { ...turn, chosen: attempt.chosen, workspaceDir: context.agentWorkspace, systemPrompt, timeoutMs };
  const request: RunParams & Route = {
    ...route,
    ...windowParams(attempt, await windowOf(attempt, route, shim)),
    ...call,
    ...thinkParams(route, thinkLevel),
    ...transcript.storageParams,
    askUser: false,
  };

  const stream = new ReplyStream(attempt);
  const threadLost = new AbortController();
  const handlers: Handlers = {
    "transcript/append": (append) => transcript.append(append),
    "attempt/event": (event) => {
      // A fresh thread has not seen the tools' results, and would make an answer up.
      if (event.type === "accepted" && event.thread.how === "created") threadLost.abort();
      if (event.type === "text") stream.add("text", event.messageId, event.delta);
      if (event.type === "message") stream.complete(event.messageId, event.message as AssistantMessage);
      if (event.type === "retract") stream.retract(event.messageId);
    },
  };
  const signal = anySignal(threadLost.signal, abortSignal);
  const outcome = await keepAlive(attempt, runObserved(shim, "attempt/run", request, handlers, signal));
  await stream.settle();
  if (threadLost.signal.aborted) throw new Error("the turn's thread is gone");
  return {
    assistant: prepareMessage(toAssistant(requireSuccess(outcome), route.model), attempt.model),
    usage: toHostUsage(outcome.usage),
    ...transcript.ownership,
  };
}
