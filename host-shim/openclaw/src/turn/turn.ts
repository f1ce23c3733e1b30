// Runs one OpenClaw attempt: prepares the prompt and the tools, has the shim run them, and builds the result.
import { ofPolicyModel } from "../alerts/diagnosis.ts";
import { beginOutage } from "../alerts/outages.ts";
import { resolveAttemptContext } from "../common/attempt.ts";
import { bestEffort } from "../common/log.ts";
import type { Attempt, AttemptResult } from "../common/types.ts";
import { anySignal } from "../common/waiting.ts";
import { arrivalsIn } from "../policy/arrivals.ts";
import { withChosenModel } from "../policy/choose.ts";
import { ChatTaint } from "../policy/taint.ts";
import { withSkills } from "../prompt/found-skills.ts";
import { readWatchedSessions } from "../prompt/host-state.ts";
import { loadPromptImages } from "../prompt/images.ts";
import { reportPrompt } from "../prompt/report.ts";
import { prepareSystemPrompt, type SystemPrompt } from "../prompt/system-prompt.ts";
import { resolveCall } from "../routes/call-settings.ts";
import { withListedModel } from "../routes/catalog.ts";
import * as sdk from "../sdk/exports.ts";
import { ToolRunner } from "../tools/runner.ts";
import { provideSkillEnv } from "../tools/skill-env.ts";
import { createToolSurface } from "../tools/surface.ts";
import { ActiveRun } from "./active-run.ts";
import { recordChosenModel } from "./chosen-model.ts";
import { circumstancesOf } from "./circumstances.ts";
import { Exchange, type TurnParts } from "./exchange.ts";
import { historyLimitOfTurn } from "./history-limit.ts";
import { TurnHooks } from "./hooks.ts";
import { Injections } from "./injections.ts";
import { keepJobEnabled } from "./refused-job.ts";
import { ModelContext, windowOf } from "./model-context.ts";
import { throwIfHarnessError, toAssistant, type TurnResult } from "./outcome.ts";
import { checkAttempt } from "./refusals.ts";
import { ReplyStream } from "./reply-stream.ts";
import { finishReply, toAttemptResult, type Turn } from "./result.ts";
import { Transcript } from "./transcript.ts";

type ToolSurface = Awaited<ReturnType<typeof createToolSurface>>;

/** What outlives an attempt. */
export type Plugin = Pick<TurnParts, "shim" | "unloaded">;

export async function runAttempt(given: Attempt, plugin: Plugin): Promise<AttemptResult> {
  const { shim, unloaded } = plugin;
  const context = resolveAttemptContext(given);
  const { agentId } = context;
  const attempt = { ...(await withSkills(withListedModel(given, agentId), context)) };
  checkAttempt(attempt, agentId);
  const transcript = new Transcript(attempt, await historyLimitOfTurn(attempt, agentId));
  const { ephemeral } = transcript.storageParams;
  const taint = new ChatTaint(shim, { ...attempt, ephemeral });
  const circumstances = await circumstancesOf(attempt, transcript, taint);
  const { runId, sessionId, prompt } = attempt;
  const asked = { ...circumstances, runId, sessionId, prompt, ephemeral };
  const { chosen, ...moved } = await withChosenModel(shim, { ...attempt, agentId }, asked).catch(reportUnusableModel);
  if (chosen) checkAttempt(Object.assign(attempt, withListedModel(moved, agentId)), agentId);
  const [route, systemPrompt, history] = await Promise.all([
    resolveCall({ ...attempt, agentId }),
    prepareSystemPrompt(attempt, context),
    transcript.recent(),
  ]);
  const window = await windowOf(attempt, route, shim);

  const stop = new AbortController();
  const signal = anySignal(stop.signal, unloaded, attempt.abortSignal);
  const hooks = new TurnHooks(attempt, context, history);
  const tools = new ToolRunner(attempt, context, signal, shim, taint);
  const stream = new ReplyStream(attempt, tools.deliveries, hooks.mayRevise);
  const modelContext = new ModelContext({ attempt, context, transcript, route }, window, signal);
  const surface = await createToolSurface(attempt, context, tools, signal);
  const active = new ActiveRun(attempt, agentId, shim, stop, taint);
  transcript.storeSteering = () => {
    tools.deliveries.expectNewReply();
    return active.storeSteering();
  };
  const injections = new Injections(attempt, agentId);
  const parts = {
    ...plugin,
    attempt,
    context,
    route,
    transcript,
    hooks,
    tools,
    stream,
    modelContext,
    active,
    signal,
    policed: { ...circumstances, chosen },
  };

  let closeReason = "error";
  try {
    const result = await runTurn({ ...parts, exchange: new Exchange(parts) }, surface, systemPrompt, injections);
    closeReason = { ok: "completion", aborted: "cancel", timeout: "error", failed: "error" }[result.terminal.kind];
    return result;
  } finally {
    active.close();
    stop.abort();
    await injections.putBack();
    await surface.close(closeReason);
  }
}

async function reportUnusableModel(error: Error & { unusableModel?: string }): Promise<never> {
  const { unusableModel: name, message: cause } = error;
  if (name) await bestEffort("noting an outage", () => beginOutage(ofPolicyModel(name), { cause }));
  throw error;
}

async function runTurn(turn: Turn, surface: ToolSurface, systemPrompt: SystemPrompt, injections: Injections) {
  const { attempt, context, route, hooks, tools: runner, stream, modelContext, exchange, signal } = turn;
  // A later change of permissions has overtaken this attempt, so OpenClaw will start another.
  if (attempt.permissionChange?.applied() === false) return toAttemptResult({ status: "aborted", text: "" }, turn);
  provideSkillEnv(attempt, context.agentId, signal);
  const watched = await readWatchedSessions(attempt, context, surface.definitions, signal);
  let callable: string[] = [];
  const { standingContext, ...prompts } = await hooks.buildPrompts(
    (toolsAllow) => {
      const offered = surface.offer(toolsAllow);
      runner.tools = offered.tools;
      callable = offered.callableToolNames;
      return systemPrompt.build(offered, surface.definitions, watched);
    },
    () => callable,
    await injections.take(),
  );
  const blockMessage = await hooks.blockMessage(prompts);
  if (blockMessage) return block(turn, blockMessage);

  const tools = runner.tools.map(surface.declare);
  const images = await loadPromptImages(attempt, context);
  hooks.llmInput(await modelContext.prepare(prompts, tools, callable), tools, images);
  // The runtime's ask_user replaces OpenClaw's when tool search hides it, so the same tool rules govern both.
  const askUser = callable.includes("ask_user") && !attempt.oneShotCliRun;
  const ended = await exchange.run({
    ...prompts,
    standingContext,
    tools,
    nestedTools: surface.nestedNames(),
    images,
    askUser,
  });
  await settle(turn, ended, injections);
  const outcome = await keepJobEnabled(attempt, ended);
  await forgetSecrets(turn, prompts.prompt);
  await recordChosenModel(attempt, context.agentId, outcome);

  const result = {
    ...toAttemptResult(outcome, turn),
    ...reportPrompt(attempt, context, { ...prompts, tools, workspace: systemPrompt.workspace }),
    codeModeEngaged: surface.codeModeEngaged,
  };
  if (!result.clientToolCalls) result.beforeAgentFinalizeRevisionReason = await hooks.revisionReason(result);
  if (result.beforeAgentFinalizeRevisionReason) stream.retractLast();
  await modelContext.commit(result);
  await hooks.end(result, route);
  throwIfHarnessError(outcome);
  await finishReply(attempt, outcome, result, stream, turn.policed.facts);
  return result;
}

const refusePrompt = ({ transcript, route }: Turn, text: string) =>
  transcript.markPromptBlocked(toAssistant({ status: "ok", text }, route.model));

async function block(turn: Turn, message: string): Promise<AttemptResult> {
  await refusePrompt(turn, message);
  const terminal = { kind: "failed", source: "hook:before_agent_run", error: new Error(message) } as const;
  return { ...toAttemptResult({ status: "error", text: "" }, turn), terminal };
}

async function settle(turn: Turn, { error }: TurnResult, injections: Injections) {
  const { attempt, transcript, tools, stream, active, exchange } = turn;
  const { sessionTarget, config, hostCapabilities, onAttemptTimeout } = attempt;
  // A prompt that a policy kept from the model must not reach it in the next turn's recap.
  if (error?.code === "POLICY_REFUSED" && !exchange.promptAccepted) await refusePrompt(turn, error.message);
  if (exchange.promptAccepted) arrivalsIn(attempt.sessionKey ?? attempt.sessionId).unheard = undefined;
  active.streaming = false;
  if (error?.code === "TIMED_OUT") onAttemptTimeout?.(new Error(error.message));
  else if (error?.replaySafe) stream.retractLast();
  else if (error) stream.sendAnswers();
  if (exchange.promptAccepted && !error?.replaySafe) injections.markDelivered();
  await Promise.all([stream.settle(), ...exchange.compactions]);
  const message = tools.yielded?.message;
  if (!message || error || transcript.storageParams.mirror === "none") return;
  await bestEffort("storing a yield's context", () =>
    sdk.appendSessionYieldContext({ ...sessionTarget, config, message, assertCurrent: hostCapabilities.assertActive }),
  );
}

/** The thread has the turn as it was sent. The next one gets it from the transcript instead, where it is masked. */
async function forgetSecrets({ attempt, shim, route, transcript, exchange }: Turn, prompt: string) {
  if (!exchange.promptAccepted || transcript.storageParams.ephemeral || !transcript.holdsSecret(prompt)) return;
  const chat = { agentId: route.agentId, agentDir: route.agentDir, sessionId: attempt.sessionId };
  await bestEffort("taking a secret out of a thread", () => shim.call("session/forgetTurn", chat));
}
