// Holds the turns that run on other runtimes to the policies.
//
// OpenClaw has no hook that can refuse such a turn without a grant from the operator. But it passes every text of a
// request through a plugin's text transform, and an error there stops the request.
import { randomUUID } from "node:crypto";
import { BUILT_IN_RUNTIME, HARNESS_ID } from "../common/ids.ts";
import { bestEffort, log } from "../common/log.ts";
import { metaOf, originOf, type Meta } from "../common/messages.ts";
import { enforcesPolicies, hasPolicies } from "../common/plugin-config.ts";
import type { Message } from "../common/types.ts";
import { takeTyped } from "../policy/arrivals.ts";
import { policyFacts } from "../policy/facts.ts";
import { jobIn, lineageOf } from "../policy/taint.ts";
import { textOf } from "../reply/message.ts";
import type { AgentModel } from "../routes/forecast.ts";
import * as sdk from "../sdk/exports.ts";
import { AgentHarnessPreflightError } from "../sdk/host.ts";
import { readEntry } from "../sdk/runtime.ts";
import { currentConfig } from "../sdk/successors.ts";
import type { Shim } from "../shim/shim.ts";
import { beingWithdrawn, withdrawPrompt } from "../turn/withdraw.ts";
import { firstSpawner, namesOf } from "../usage/names.ts";
import { BuiltInAttempt } from "./built-in-attempt.ts";
import { RunTaint } from "./run-taint.ts";
import { cannotAsk, PolicedTurn, type Admission } from "./policed-turn.ts";
import { describeRoute, predictRoute, toolNames, transcriptOf } from "./route.ts";
import { currentRun, currentSpan, currentTrace, runs, type Chat, type Run } from "./tracking.ts";

/** A run whose end nobody announces is forgotten this long after its last attempt. */
const RETRY_WINDOW_MS = 300_000;
/** OpenClaw may build a system prompt again, and the two then begin alike. */
const SYSTEM_PROMPT_START_CHARS = 40;
/** OpenClaw sorts a provider's error by its words, and a policy's might put the credential on cooldown. */
const REQUEST_REFUSED = "A policy of the copilot plugin refused this request.";
const NEEDS_DIAGNOSTICS =
  "Policies need OpenClaw's diagnostic events to follow a turn on its own runtime. Remove diagnostics.enabled: false.";

interface Started extends Chat {
  runId: string;
  provider: string;
  model: string;
  harnessId: string;
  trigger?: string;
  channel?: string;
}

export class Gate {
  readonly #shim: Shim;

  constructor(shim: Shim) {
    this.#shim = shim;
  }

  admit(
    route: AgentModel,
    chat: Chat,
    turn: Pick<Admission, "runId" | "prompt" | "facts" | "hooks" | "continues" | "tools" | "typed" | "names">,
  ): PolicedTurn {
    return new PolicedTurn(
      this.#shim,
      {
        ...describeRoute(currentConfig(), route),
        ...turn,
        typed: turn.typed ?? "",
        lineage: lineageOf({ sessionId: chat.sessionId, sessionKey: chat.sessionKey }),
        sessionId: chat.sessionId,
        ephemeral: sdk.isIncognitoSessionKey(chat.sessionKey),
      },
      currentTrace().notify,
    );
  }

  attemptStarted(started: Started): void {
    const { runId, provider, model: modelId, harnessId } = started;
    const run = this.#enter(runId, started);
    if (!run || harnessId === HARNESS_ID) return;
    const route = () => ({ agentId: run.agentId, provider, modelId });
    if (harnessId !== BUILT_IN_RUNTIME) {
      const turn = this.admit(route(), run, { runId, prompt: "", hooks: false });
      turn.end();
      return void (turn.refusal && this.#abort(run, turn.refusal));
    }
    const admit = (prompt: Message | undefined, joins: boolean) => {
      const facts = this.#facts(run, metaOf(prompt), joins ? undefined : started);
      const typed = takeTyped(
        run.sessionKey,
        facts,
        prompt && originOf(prompt) === "external_user" ? textOf(prompt) : "",
      );
      const turn = { runId, prompt: textOf(prompt), facts, typed, hooks: true, continues: joins, tools: run.tools };
      const names = namesOf({ ...metaOf(prompt), sessionKey: run.sessionKey }, run.stored);
      const policed = this.admit(route(), run, { ...turn, names });
      if (!facts["chat-type"] && facts.channel && !run.stored)
        policed.fail("OpenClaw has not said what kind of chat this is");
      return policed;
    };
    run.attempt = new BuiltInAttempt(admit, currentTrace().prompts.get(run.sessionKey), run.joined);
    run.attempt.refusedPrompts.push(...beingWithdrawn(run.sessionKey));
    run.taint ??= new RunTaint(this.#shim, run, currentTrace().prompts.get(run.sessionKey));
    this.#readAhead(run);
    // This starts to read the model's price, which may take a moment.
    describeRoute(currentConfig(), route());
  }

  loopStarted(runId: string, chat: Chat, agentId?: string): void {
    // Without diagnostic events, this is the first sign of an attempt.
    const run = currentRun() ?? (sdk.areDiagnosticsEnabledForProcess() ? undefined : this.#enter(runId, chat));
    if (!run) return;
    // A session's key does not always name its agent.
    const isOtherAgent = agentId !== undefined && agentId !== run.agentId;
    Object.assign(run, { isLooping: true, agentId: agentId ?? run.agentId });
    if (isOtherAgent && run.attempt) this.#readAhead(run);
    // A third runtime may not have been ready for the first abort.
    if (run.refusal && !run.attempt && sdk.areDiagnosticsEnabledForProcess()) sdk.abortAgentHarnessRun(run.sessionId);
  }

  /** Throws to stop the request, or the attempt that is being prepared. */
  transform(text: string): string {
    const run = currentRun();
    if (!run) {
      const compaction = hasPolicies() ? currentTrace().compaction : undefined;
      const sent = compaction?.send(text) ?? text;
      if (compaction?.refusal) throw new Error(compaction.refusal);
      return sent;
    }
    if (!run.isLooping && text.startsWith(run.systemPrompt?.slice(0, SYSTEM_PROMPT_START_CHARS) ?? "")) {
      return this.#prepare(run, text);
    }
    const { attempt, agentId } = run;
    const sent = attempt?.send(text, run.systemPrompt) ?? text;
    const isBlind =
      !attempt &&
      !sdk.areDiagnosticsEnabledForProcess() &&
      enforcesPolicies(currentConfig(), { agentId, provider: "" });
    const refusal = run.refusal ?? (isBlind ? NEEDS_DIAGNOSTICS : attempt?.refusal);
    if (!refusal) return sent;
    if (!run.refusal) {
      // OpenClaw hides why a request failed, so only a turn that it tries again gets the words in its result.
      if (attempt?.hasCalled !== false) currentTrace().tell?.(refusal);
      log.warn(attempt ? `a policy ended a turn on OpenClaw's own runtime (${run.sessionKey})` : refusal);
    }
    run.refusal = refusal;
    throw new Error(REQUEST_REFUSED);
  }

  messageStored(message: Message, sessionKey = ""): void {
    const run = currentRun();
    run?.taint?.hear(message);
    if (message.role === "assistant") run?.attempt?.hearReply(message);
    if (message.role !== "user" || !hasPolicies()) return;
    if (!run) return void currentTrace().prompts.set(sessionKey, message);
    const refusal = run.attempt?.hearUser(message);
    if (refusal) currentTrace().tell?.(refusal);
  }

  /** OpenClaw waits for this, but goes on if it fails or is slow. The compaction's request is then stopped. */
  async compactionStarted(chat: Chat): Promise<void> {
    if (currentRun() || !hasPolicies()) return;
    const known: { route?: AgentModel } = {};
    const admit = () => {
      if (!known.route) throw new Error(cannotAsk("the chat's model is not known"));
      const turn = {
        runId: randomUUID(),
        prompt: "",
        facts: policyFacts({ trigger: "budget", sessionKey: chat.sessionKey }),
        hooks: true,
        continues: true,
      };
      return this.admit(known.route, chat, turn);
    };
    this.compactionEnded();
    currentTrace().compaction = new BuiltInAttempt(admit);
    const config = currentConfig();
    const agentId = sdk.resolveAgentId({ config, sessionKey: chat.sessionKey });
    known.route = await predictRoute(config, { agentId, ...chat });
  }

  /** OpenClaw does not tell a plugin what a compaction used. */
  compactionEnded(): void {
    if (!hasPolicies()) return;
    currentRun()?.attempt?.chargeUnreported();
    const trace = currentTrace();
    trace.compaction?.end();
    trace.compaction = undefined;
  }

  /** This comes late, so the run's next attempt may have begun. */
  attemptEnded(runId: string, span?: string): void {
    const run = runs.get(runId);
    if (!run || run.span !== span) return;
    this.#endAttempt(run);
    setTimeout(() => run.span === span && runs.get(runId) === run && this.runEnded(runId), RETRY_WINDOW_MS).unref();
  }

  runEnded(runId: string): void {
    const run = runs.get(runId);
    // An attempt can announce an end and then go on, as it does after a compaction.
    if (!run || (run.attempt && run === currentRun())) return;
    runs.delete(runId);
    this.#endAttempt(run);
    this.#withdraw(run);
    currentTrace().prompts.delete(run.sessionKey);
  }

  /** Begins an attempt. Gives nothing if there is no policy, or another copy of the plugin has seen it begin. */
  #enter(runId: string, { sessionId, sessionKey }: Chat): Run | undefined {
    if (!hasPolicies() || currentRun()) return undefined;
    const agentId = sdk.resolveAgentIdFromSessionKey(sessionKey, "main");
    const run: Run = runs.get(runId) ?? { sessionId, sessionKey, agentId, joined: [], refusedPrompts: [] };
    this.#endAttempt(run);
    runs.set(runId, Object.assign(run, { sessionId, span: currentSpan(), isLooping: false, systemPrompt: undefined }));
    return run;
  }

  #readAhead(run: Run) {
    const { agentId, sessionKey } = run;
    void bestEffort("reading a chat's entry", async () => {
      run.stored = (await readEntry({ agentId, sessionKey })) ?? {};
      run.stored = { ...run.stored, spawnedBy: await firstSpawner(run.stored.spawnedBy) };
    });
    void bestEffort("listing an agent's tools", async () => (run.tools = await toolNames(currentConfig(), agentId)));
  }

  /** OpenClaw tries a request that failed again, and an error while it prepares for that reaches the user as it is. */
  #prepare(run: Run, systemPrompt: string): string {
    run.systemPrompt = systemPrompt;
    if (!run.refusal) return systemPrompt;
    this.#withdraw(run);
    throw new AgentHarnessPreflightError(`${run.refusal} (POLICY_REFUSED)`, { userMessage: `⚠️ ${run.refusal}` });
  }

  #endAttempt(run: Run) {
    run.attempt?.end();
    run.refusedPrompts.push(...(run.attempt?.refusedPrompts ?? []));
    run.attempt = undefined;
  }

  #abort(run: Run, refusal: string) {
    const { tell, prompts } = currentTrace();
    run.refusal = refusal;
    run.refusedPrompts.push(...[prompts.get(run.sessionKey) ?? []].flat());
    log.warn(refusal);
    tell?.(refusal);
    sdk.abortAgentHarnessRun(run.sessionId);
  }

  #withdraw(run: Run) {
    for (const prompt of new Set(run.refusedPrompts.splice(0))) void withdrawPrompt(transcriptOf(run), prompt);
  }

  /** `started` is for the sender who began the turn. One who joins it may have come by another channel. */
  #facts({ sessionKey, stored }: Run, sender: Meta, started?: Started) {
    const messageChannel = started ? started.channel : (sender.transport?.channel ?? "webchat");
    const { chat } = currentTrace();
    const chatType = stored?.chatType ?? (chat?.sessionKey === sessionKey ? chat.chatType : undefined);
    return policyFacts({
      ...sender,
      trigger: started ? started.trigger : "user",
      jobId: jobIn(sessionKey),
      sessionKey,
      spawnedBy: stored?.spawnedBy,
      messageChannel,
      chatType: messageChannel === "webchat" ? "direct" : chatType,
    });
  }
}
