// Follows the turns that run on other runtimes, and holds each to the policies.
//
// OpenClaw has no hook that can refuse such a turn without a grant from the operator. But it passes every text of a
// request through a plugin's text transform, and an error there stops the request. A transform is told nothing else, so
// the attempt is known by the span of OpenClaw's trace in which it runs.
import { abortAgentHarnessRun, AgentHarnessPreflightError } from "openclaw/plugin-sdk/agent-harness-runtime";
import { createDiagnosticTraceContextFromActiveScope as activeTrace } from "openclaw/plugin-sdk/diagnostic-runtime";
import { isIncognitoSessionKey } from "openclaw/plugin-sdk/routing";
import { getRuntimeConfig } from "openclaw/plugin-sdk/runtime-config-snapshot";
import { resolveAgentId } from "../common/attempt.ts";
import { BUILT_IN_RUNTIME, HARNESS_ID } from "../common/ids.ts";
import { log } from "../common/log.ts";
import { policiesCovering, policiesOf } from "../common/plugin-config.ts";
import type { Message, PluginRuntime } from "../common/types.ts";
import type { AgentModel } from "../routes/forecast.ts";
import type { Shim } from "../shim/shim.ts";
import { policyFacts } from "../turn/policy-facts.ts";
import { senderOf } from "../turn/senders.ts";
import { withdrawPrompt } from "../turn/withdraw.ts";
import { BuiltInAttempt, promptText } from "./built-in-attempt.ts";
import { PolicedTurn } from "./policed-turn.ts";
import { describeRoute, predictRoute, toolNames, transcriptOf } from "./route.ts";
import type { SideQuestion } from "./side-question.ts";

const MAX_TRACES = 1024;
/** OpenClaw sorts a provider's error by its words, and a policy's might put the credential on cooldown. */
const REQUEST_REFUSED = "A policy of the copilot plugin refused this request.";
const NEEDS_DIAGNOSTICS =
  "Policies need OpenClaw's diagnostic events to follow a turn on its own runtime. Remove diagnostics.enabled: false.";

export interface Chat {
  sessionId: string;
  sessionKey: string;
}

export interface Started extends Chat {
  runId: string;
  provider: string;
  model: string;
  harnessId: string;
  trigger?: string;
  channel?: string;
}

/** A turn, over all of its attempts. */
interface Run extends Chat {
  agentId: string;
  /** The span of the present attempt. */
  span?: string;
  attempt?: BuiltInAttempt;
  /** Until the attempt's loop has begun, OpenClaw transforms only its system prompt. */
  isPrepared: boolean;
  systemPromptChars: number;
  refusal?: string;
  refusedPrompts: Message[];
}

/** What belongs to one incoming message, or one job. */
export interface Trace {
  /** The last prompt that was stored, by session key. */
  prompts: Map<string, Message>;
  /** Sends the user a message, if the trace began with one of theirs. */
  tell?: (text: string) => void;
  /** A compaction outside any attempt. */
  compaction?: BuiltInAttempt;
  sideQuestion?: SideQuestion;
}

// OpenClaw evaluates this module several times in one process, and calls different copies for one turn.
const SHARED = Symbol.for("copilot-harness.gate");
const { runs, traces } = ((globalThis as { [SHARED]?: { runs: Map<string, Run>; traces: Map<string, Trace> } })[
  SHARED
] ??= {
  runs: new Map<string, Run>(),
  traces: new Map<string, Trace>(),
});

export const hasPolicies = (): boolean => policiesOf(getRuntimeConfig()).length > 0;

export function currentTrace(): Trace {
  const { traceId } = activeTrace();
  const trace = traces.get(traceId) ?? { prompts: new Map() };
  traces.delete(traceId);
  traces.set(traceId, trace);
  for (const [id, oldest] of traces) {
    if (traces.size <= MAX_TRACES) break;
    oldest.compaction?.end(0);
    void oldest.sideQuestion?.end();
    traces.delete(id);
  }
  return trace;
}

function currentRun(): Run | undefined {
  if (runs.size === 0) return undefined;
  const { parentSpanId } = activeTrace();
  return [...runs.values()].find(({ span }) => span && span === parentSpanId);
}

export const attemptOf = (runId = ""): BuiltInAttempt | undefined => runs.get(runId)?.attempt;
export const refusalOf = (runId = ""): string | undefined => runs.get(runId)?.refusal;

export class Gate {
  readonly #shim: Shim;
  readonly #openclaw: PluginRuntime;

  constructor(shim: Shim, openclaw: PluginRuntime) {
    this.#shim = shim;
    this.#openclaw = openclaw;
  }

  /** Asks the policies about a turn, which needs `hooks` if it is to run. */
  admit(
    route: AgentModel,
    chat: Chat,
    turn: Pick<ConstructorParameters<typeof PolicedTurn>[1], "runId" | "prompt" | "facts" | "hooks" | "continues">,
  ): PolicedTurn {
    const config = getRuntimeConfig();
    const needsTools = turn.hooks && policiesCovering(config, route).length > 0;
    return new PolicedTurn(this.#shim, {
      ...describeRoute(config, route),
      ...turn,
      sessionId: chat.sessionId,
      tools: needsTools ? toolNames(config, route.agentId) : [],
      ephemeral: isIncognitoSessionKey(chat.sessionKey),
    });
  }

  attemptStarted(started: Started): void {
    const { runId, provider, model: modelId, harnessId } = started;
    const run = this.#enter(runId, started);
    if (!run || harnessId === HARNESS_ID) return;
    const route = { agentId: run.agentId, provider, modelId };
    if (harnessId !== BUILT_IN_RUNTIME) {
      const turn = this.admit(route, run, { runId, prompt: "", hooks: false });
      turn.end();
      return void (turn.refusal && this.#abort(run, turn.refusal));
    }
    // This starts to read the model's price, if that takes time.
    describeRoute(getRuntimeConfig(), route);
    let isFirst = true;
    const admit = (prompt?: Message) => {
      const facts = this.#facts(started, run.agentId, prompt, isFirst);
      isFirst = false;
      return this.admit(route, run, { runId, prompt: promptText(prompt), facts, hooks: true });
    };
    run.attempt = new BuiltInAttempt(admit, currentTrace().prompts.get(run.sessionKey));
  }

  loopStarted(runId: string, chat: Chat): void {
    const known = currentRun();
    if (known?.refusal && !known.attempt) abortAgentHarnessRun(known.sessionId);
    // Without diagnostic events, this is the first sign of an attempt, and it does not name the model.
    const run = known ?? (getRuntimeConfig().diagnostics?.enabled === false ? this.#enter(runId, chat) : undefined);
    if (run) run.isPrepared = true;
    if (run && !known) run.refusal = NEEDS_DIAGNOSTICS;
  }

  /** Throws to stop the request, or the attempt that is being prepared. */
  transform(text: string): string {
    const run = currentRun();
    if (run && !run.isPrepared) {
      run.systemPromptChars = text.length;
      if (!run.refusal) return text;
      // OpenClaw tries a request that failed again, and only an error at this point reaches the user in its own words.
      this.#withdraw(run);
      throw new AgentHarnessPreflightError(`${run.refusal} (POLICY_REFUSED)`, { userMessage: `⚠️ ${run.refusal}` });
    }
    const attempt = run ? run.attempt : hasPolicies() ? currentTrace().compaction : undefined;
    const sent = attempt?.send(text) ?? text;
    const refusal = attempt?.refusal ?? run?.refusal;
    if (!refusal) return sent;
    if (run && !run.refusal) {
      run.refusal = refusal;
      log.warn(`a policy ended a turn on OpenClaw's own runtime (${run.sessionKey})`);
      // OpenClaw does not try again a turn that has done something, and hides why its last request failed.
      if (attempt?.hasCalled) currentTrace().tell?.(refusal);
    }
    throw new Error(REQUEST_REFUSED);
  }

  messageStored(message: Message, sessionKey = ""): void {
    const run = currentRun();
    if (message.role === "assistant") run?.attempt?.hearReply(message, run.systemPromptChars);
    if (message.role !== "user" || !hasPolicies()) return;
    currentTrace().prompts.set(sessionKey, message);
    const refusal = run?.attempt?.hearUser(message);
    if (refusal) currentTrace().tell?.(refusal);
  }

  compactionStarted(chat: Chat): void {
    if (currentRun() || !hasPolicies()) return;
    const config = getRuntimeConfig();
    const agentId = resolveAgentId({ config, sessionKey: chat.sessionKey });
    const admit = () => {
      const route = predictRoute(this.#openclaw, config, { agentId, ...chat });
      const turn = { runId: activeTrace().traceId, prompt: "", facts: { trigger: "budget" }, continues: true };
      return this.admit(route, chat, { ...turn, hooks: true });
    };
    currentTrace().compaction = new BuiltInAttempt(admit);
  }

  /** OpenClaw does not tell a plugin what a compaction used. */
  compactionEnded(): void {
    if (!hasPolicies()) return;
    currentRun()?.attempt?.chargeUnreported();
    const trace = currentTrace();
    trace.compaction?.end(0);
    trace.compaction = undefined;
  }

  runEnded(runId: string): void {
    const run = runs.get(runId);
    if (!run) return;
    runs.delete(runId);
    this.#endAttempt(run);
    this.#withdraw(run);
  }

  /** Begins an attempt. Gives nothing if there is no policy, or another copy of the plugin has seen it begin. */
  #enter(runId: string, { sessionId, sessionKey }: Chat): Run | undefined {
    if (!hasPolicies() || currentRun()) return undefined;
    const agentId = resolveAgentId({ config: getRuntimeConfig(), sessionKey });
    const run = runs.get(runId) ?? {
      sessionId,
      sessionKey,
      agentId,
      isPrepared: false,
      systemPromptChars: 0,
      refusedPrompts: [],
    };
    this.#endAttempt(run);
    runs.set(runId, Object.assign(run, { sessionId, span: activeTrace().parentSpanId, isPrepared: false }));
    return run;
  }

  #endAttempt(run: Run) {
    run.attempt?.end(run.systemPromptChars);
    run.refusedPrompts.push(...(run.attempt?.refusedPrompts ?? []));
    run.attempt = undefined;
  }

  #abort(run: Run, refusal: string) {
    const { tell, prompts } = currentTrace();
    run.refusal = refusal;
    run.refusedPrompts.push(...[prompts.get(run.sessionKey) ?? []].flat());
    log.warn(refusal);
    tell?.(refusal);
    abortAgentHarnessRun(run.sessionId);
  }

  #withdraw(run: Run) {
    for (const prompt of run.refusedPrompts.splice(0)) withdrawPrompt(transcriptOf(this.#openclaw, run), prompt);
  }

  /** A sender who joins a turn may have come by another channel than the one that began it. */
  #facts({ sessionKey, trigger, channel }: Started, agentId: string, prompt: Message | undefined, isFirst: boolean) {
    const sender = senderOf(prompt);
    const messageChannel = isFirst ? channel : (sender.transport?.channel ?? "webchat");
    const chatType = () => this.#openclaw.agent.session.getSessionEntry({ agentId, sessionKey })?.chatType;
    return policyFacts({
      ...sender,
      trigger: isFirst ? trigger : "user",
      messageChannel,
      chatType: messageChannel === "webchat" ? "direct" : chatType(),
    });
  }
}
