// Plays many chats at once under random faults, as OpenClaw would play them, and checks how each turn ends.
import { setTimeout as sleep } from "node:timers/promises";
import { withDisk } from "../support/full-disk.mjs";
import { outcomeOf, PNG } from "../support/inspect.mjs";
import * as host from "../support/shim.mjs";
import { Chat } from "./chat.mjs";
import { Machine } from "./machine.mjs";
import { FAULTS, planChat, planTurn, randomFrom } from "./plan.mjs";
import { answer, answerOf, POISON } from "./provider.mjs";

const LANES = 8;
const TURNS_PER_CHAT = 25;
const WRITE_FAILURE_RATE = 0.05;
// The shim is killed only early on, so that one process lives long enough to show a leak.
const SHIM_KILL_WINDOW = 0.3;
const IDLE_TTL_MS = 1500;
// Short enough that a stall is named as a violation before the test times out.
const STALL_TIMEOUT_MS = 60_000;
const ABORT_LIMIT_MS = 5000;
const BIG_RESULT = "lorem ipsum 0123456789 ".repeat(8000);
const REFUSALS = ["CONTEXT_OVERFLOW", "CONTENT_FILTERED", "PROVIDER_ERROR"];

const count = (counts, name) => (counts[name] = (counts[name] ?? 0) + 1);

class FaultRun {
  violations = new Set();
  samples = [];
  faults = {};
  outcomes = {};
  /** How often each notice and each kind of compaction came. */
  seen = {};
  /** Summed over the attempts: the messages that were due before the model, and those that a notice stood for. */
  messages = { due: 0, excused: 0 };
  #options;
  #world;
  #machine;
  #started = 0;
  #finished = 0;
  #chats = new Map();
  /** The chats that have an attempt running, by its run id. */
  #running = new Map();

  constructor(options) {
    this.#options = options;
  }

  #check = (holds, violation) => {
    if (holds || this.violations.has(violation)) return;
    this.violations.add(violation);
    this.#options.onViolation?.(violation);
  };

  async play() {
    const writes = randomFrom(`${this.#options.seed}/writes`);
    const handlers = {
      "attempt/event": (event) => this.#onEvent(event),
      "tool/call": (call) => this.#onToolCall(call),
      "transcript/append": (batch) => this.#onAppend(batch, writes() < WRITE_FAILURE_RATE),
      "fallback/find": () => ({ found: true }),
      "history/read": ({ runId }) => ({ messages: this.#running.get(runId)?.turn.history ?? [] }),
    };
    const config = { pool: { maxThreads: 12, idleTtlMs: IDLE_TTL_MS }, stallTimeoutMs: STALL_TIMEOUT_MS };
    const options = { handlers, config, record: false };
    this.#world = await host.startWorld((world) => withDisk(world, options), { record: false });
    try {
      this.#world.model.intercept = (body) => answer(this.#chats, body);
      this.#machine = new Machine(this.#world, this.#check);
      this.startedAt = performance.now();
      const lastChats = await Promise.all(Array.from({ length: LANES }, (_, lane) => this.#lane(lane)));
      await sleep(IDLE_TTL_MS * 2);
      this.#machine.checkForSecrets();
      for (const chat of lastChats) if (chat) await this.#reset(chat);
      await this.#machine.checkLeftovers();
    } finally {
      await this.#world.close();
    }
  }

  /** One session key, which chat after chat takes over. Gives the last. */
  async #lane(lane) {
    const random = randomFrom(`${this.#options.seed}/${lane}`);
    let chat;
    for (let n = 0; this.#started < this.#options.turns; n++) {
      chat = new Chat(`chat-${lane}-${n}`, { ...planChat(random), key: `lane-${lane}` }, this.#check);
      this.#chats.set(chat.id, chat);
      for (let turn = 0; turn < TURNS_PER_CHAT && this.#started < this.#options.turns; turn++) {
        this.#started++;
        await this.#turn(chat, planTurn(random, `${chat.id}-${turn}`, this.#options.intensity));
        await this.#sample();
      }
      // Unsent entries are due by the chat's next turn, so a calm one closes it.
      chat.closing = true;
      for (let last = 0; last < 50; last++)
        if (await this.#turn(chat, { id: `${chat.id}-last${last}`, rounds: [] })) break;
      chat.checkTranscript();
      this.#chats.delete(chat.id);
      if (chat.endsWithReset) await this.#reset(chat);
    }
    return chat;
  }

  #reset(chat) {
    return this.#machine.call("session/reset", this.#params(chat));
  }

  #params({ id, key, kind, api, window }, fields) {
    const model = this.#world.byokModel({ api, contextWindow: window.contextWindow, input: ["text", "image"] });
    return this.#world[kind]({
      sessionId: id,
      sessionKey: key,
      tools: [host.tool("work")],
      ...(kind === "byok" && { model }),
      ...(window.compactionOff && { infiniteSessionConfig: { enabled: false } }),
      ...fields,
    });
  }

  /** Plays one prompt, with the compaction and the retry that OpenClaw would give it. True if it was answered. */
  async #turn(chat, plan) {
    if (plan.fault === "killShim" && this.#started > this.#options.turns * SHIM_KILL_WINDOW) plan.fault = undefined;
    const { id, fault } = plan;
    if (fault) count(this.faults, fault);
    if (fault === "pause") await sleep(IDLE_TTL_MS * 1.5);
    if (fault === "compact") await this.#compact(chat);

    const [wasKilled, diskWasFull] = [this.#machine.kills.watch(), this.#machine.fullDisks.watch()];
    let result = await this.#attempt(chat, plan, () => this.#inject(plan));
    const outcome = outcomeOf(result);
    count(this.outcomes, outcome);
    const allowed = [FAULTS[fault]?.code ?? "ok", /abort/i.test(fault) && "aborted"];
    if (wasKilled()) allowed.push("RUNTIME_EXITED", "shim-killed");
    if (diskWasFull()) allowed.push("HOME_UNUSABLE", /dropped the prompt/.test(result.error?.message) && outcome);
    if (chat.window.name !== "roomy") allowed.push("CONTEXT_OVERFLOW");
    if (chat.hasUnknownPoison) allowed.push(...REFUSALS);
    this.#check(allowed.includes(outcome), `${id} (${fault}) ended ${outcome}: ${result.error?.message}`);

    const { replaySafe, compactAndRetry } = result.error ?? {};
    const isRetried = compactAndRetry ? await this.#compact(chat) : replaySafe && !FAULTS[fault]?.lasts;
    if (isRetried && outcome !== "CONTENT_FILTERED") result = await this.#attempt(chat, { ...plan, isRetry: true });

    if (FAULTS[fault]?.refused) chat.hasUnknownPoison ||= outcomeOf(result) !== FAULTS[fault].code;
    if (result.status === "ok") chat.refusedInARow = 0;
    else if (!fault && REFUSALS.includes(outcomeOf(result))) chat.refusedInARow++;
    this.#check(chat.refusedInARow <= (chat.hasUnknownPoison ? 3 : 1), `${chat.id} is stuck on ${outcomeOf(result)}`);
    if (outcome === "HOME_UNUSABLE") await sleep(100);
    return result.status === "ok";
  }

  async #compact(chat) {
    const result = await this.#machine.call("session/compact", this.#params(chat, { prompt: undefined }));
    if (result?.compacted) count(this.seen, result.freshThread ? "compaction by recap" : "requested compaction");
    return result?.compacted;
  }

  async #attempt(chat, plan, inject) {
    const shim = await this.#machine.shim;
    const turn = chat.begin(plan);
    const { id: runId, history } = turn;
    const prompt = `{prompt ${runId}}${plan.fault === "refusedPrompt" ? POISON : ""}`;
    const past = chat.readsHistory ? { historyCursor: history.at(-1)?.idempotencyKey ?? "" } : { history };
    this.#running.set(runId, chat);
    const running = shim
      .run(this.#params(chat, { runId, prompt, ...past }))
      .catch((error) => ({ status: error instanceof host.RpcError ? error.message : "shim-killed" }))
      .finally(() => {
        this.#running.delete(runId);
        this.#check(!(performance.now() - turn.abortedAt > ABORT_LIMIT_MS), `the abort of ${runId} took too long`);
      });
    const [result] = await Promise.all([running, inject?.()]);
    if (result.status === "ok") {
      const streamed = [...turn.streamed.values()];
      const said = streamed.map((_, number) => answerOf(turn, number));
      const isWhole = said.length > 0 && result.text === said.join("\n\n") && streamed.join() === said.join();
      this.#check(isWhole, `${runId} said "${result.text.slice(0, 80)}", streamed "${streamed.join().slice(0, 80)}"`);
    }
    this.#options.onResult?.(chat, turn, result);
    for (const [name, sum] of Object.entries(chat.end(turn, result))) this.messages[name] += sum;
    return result;
  }

  async #inject({ id: runId, fault, delayMs }) {
    if (!fault) return;
    await sleep(delayMs);
    const machine = this.#machine;
    if (fault.startsWith("steer")) {
      for (const n of [0, 1]) await machine.call("attempt/steer", { runId, text: `{steer ${runId}.${n}}` });
      await sleep(delayMs / 2);
    }
    if (/abort/i.test(fault) && this.#running.has(runId)) {
      this.#running.get(runId).turn.abortedAt = performance.now();
      await machine.call("attempt/abort", { runId });
    }
    if (["swap", "fullDisk", "killRuntime", "killShim"].includes(fault)) await machine[fault](delayMs);
  }

  #onEvent({ runId, type, messageId, delta, kind, message, success }) {
    const turn = this.#running.get(runId)?.turn;
    if (!turn) return this.#check(false, `${runId} had a ${type} event after its result`);
    if (type === "text") turn.streamed.set(messageId, (turn.streamed.get(messageId) ?? "") + delta);
    if (type === "retract") turn.streamed.delete(messageId);
    if (type === "compaction" && success) count(this.seen, "automatic compaction");
    if (type !== "notice") return;
    turn.notices.push({ kind, message });
    count(this.seen, kind);
  }

  #onToolCall({ runId, args }) {
    const [call, chat] = [args.value.slice("{call ".length, -1), this.#running.get(runId)];
    this.#check(chat && call.startsWith(`${runId}/`), `the tool call ${call} ran in ${runId}, or after its result`);
    chat?.noteToolCall(call);
    const { fault } = chat?.turn ?? {};
    const { content } = host.textResult(
      `{result ${call}} ${{ bigResults: BIG_RESULT, refusedResult: POISON }[fault] ?? ""}`,
    );
    return {
      content: fault === "refusedImage" ? [...content, { type: "image", data: PNG, mimeType: "image/png" }] : content,
    };
  }

  #onAppend({ sessionId, entries }, unlucky) {
    const chat = this.#chats.get(sessionId);
    this.#check(chat, `${sessionId} was written to after its last turn`);
    if (!chat || (unlucky && !chat.closing)) throw new Error("the transcript is locked");
    // As in OpenClaw, an entry whose key is stored already is skipped.
    for (const entry of entries) if (!chat.stored.has(entry.key)) chat.stored.set(entry.key, entry);
  }

  async #sample() {
    const turns = ++this.#finished;
    const measured = turns % Math.ceil(this.#options.turns / 20) === 0 && (await this.#machine.sample());
    if (!measured) return;
    this.samples.push({ turns, seconds: Math.round((performance.now() - this.startedAt) / 1000), ...measured });
    this.#options.onSample?.(this.samples.at(-1));
  }
}

/** `intensity` multiplies every fault's rate, so that a short run meets them all. */
export async function runFaults({ intensity = 1, ...options }) {
  const run = new FaultRun({ intensity, ...options });
  await run.play();
  const { violations, samples, faults, outcomes, seen, messages } = run;
  return { violations: [...violations], samples, faults, outcomes, seen, messages };
}
