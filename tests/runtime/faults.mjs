// A seeded run of many chats under random faults, checked against the invariants that must survive any of them.
//
//   node tests/runtime/faults.mjs --turns 5000 --seed 1
//
// The seed fixes each chat's turns and faults. How the chats interleave is up to the machine.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import * as see from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import * as host from "../support/shim.mjs";

const LANES = 8;
const TURNS_PER_CHAT = 25;
const WRITE_FAILURE_RATE = 0.05;
// The shim is killed only early on, so that one process lives long enough to show a leak.
const SHIM_KILL_WINDOW = 0.3;

/** Each fault's share of the turns, the model's step that provokes it, and the error that it must end in. */
const FAULTS = {
  abort: { rate: 0.04 },
  swap: { rate: 0.02 },
  badRequest: { rate: 0.02, step: { status: 400 }, code: "PROVIDER_ERROR" },
  unauthorized: { rate: 0.004, step: { status: 401, times: undefined }, code: "AUTH_REJECTED" },
  rateLimit: { rate: 0.01, step: { status: 429, headers: { "retry-after": "600" } }, code: "RATE_LIMITED" },
  cutStream: { rate: 0.008, step: { cut: "reset" } },
  killRuntime: { rate: 0.005 },
  killShim: { rate: 0.005 },
};

function randomFrom(seed) {
  let count = 0;
  return () => parseInt(host.sha256(`${seed}/${count++}`).slice(0, 12), 16) / 2 ** 48;
}

function pickFault(roll, intensity) {
  return Object.keys(FAULTS).find((name) => (roll -= FAULTS[name].rate * intensity) < 0);
}

/** The embedded component, and a copy that differs by a custom section. */
function writeComponents(home) {
  const embedded = host.embeddedComponent(host.scratchEnv(home));
  return [embedded, host.withSection(embedded, "copy")].map((bytes, n) =>
    see.writeFile(path.join(home, `component-${n}.wasm`), bytes),
  );
}

class FaultRun {
  violations = [];
  samples = [];
  faults = {};
  outcomes = {};
  #started = 0;
  #finished = 0;
  #turns = new Map();
  #chats = new Map();
  #toolRuns = new Set();
  #pids = new Set();
  #shims = [];
  #killsBegun = 0;
  #killsEnded = 0;

  constructor(options) {
    this.options = options;
  }

  async play() {
    const writes = randomFrom(`${this.options.seed}/writes`);
    const handlers = {
      "attempt/event": (event) => this.#onEvent(event),
      "tool/call": (call) => this.#onToolCall(call),
      "transcript/append": (batch) => this.#onAppend(batch, writes() < WRITE_FAILURE_RATE),
      "history/read": ({ runId }) => ({ messages: this.#turns.get(runId)?.history ?? [] }),
    };
    const config = { pool: { maxThreads: 12 } };
    this.world = await host.startWorld({ handlers, config, record: false }, { record: false });
    try {
      this.world.model.intercept = (body) => this.#onModelCall(body);
      this.components = writeComponents(this.world.home);
      this.#shims.push(this.world.shim);
      this.shim = Promise.resolve(this.world.shim);
      this.startedAt = performance.now();
      await Promise.all(Array.from({ length: LANES }, (_, lane) => this.#lane(lane)));
      await this.#checkLeftovers();
    } finally {
      await this.world.close();
    }
  }

  #check(holds, violation) {
    if (!holds) this.violations.push(violation);
  }

  async #lane(lane) {
    const random = randomFrom(`${this.options.seed}/${lane}`);
    for (let n = 0; this.#started < this.options.turns; n++) {
      const chat = {
        id: `chat-${lane}-${n}`,
        kind: random() < 0.3 ? "subscription" : "byok",
        stored: new Map(),
        answered: [],
      };
      this.#chats.set(chat.id, chat);
      for (let turn = 0; turn < TURNS_PER_CHAT && this.#started < this.options.turns; turn++) {
        this.#started++;
        const plan = { fault: pickFault(random(), this.options.intensity), tools: Math.floor(random() * 3) };
        await this.#turn(chat, `${chat.id}-${turn}`, { ...plan, delayMs: random() * 150 });
        await this.#sample();
      }
      // Unsent entries are due by the chat's next turn, so a calm one closes it.
      chat.closing = true;
      for (let last = 0; last < 5; last++) if (await this.#turn(chat, `${chat.id}-last${last}`, {})) break;
      this.#checkTranscript(chat);
      this.#chats.delete(chat.id);
    }
  }

  /** Plays one prompt, retried once where OpenClaw would. Returns whether it was answered. */
  async #turn(chat, runId, { fault, tools, delayMs }) {
    if (fault === "killShim" && this.#started > this.options.turns * SHIM_KILL_WINDOW) fault = undefined;
    if (fault) this.faults[fault] = (this.faults[fault] ?? 0) + 1;
    const answer = `Answer to ${runId}`;
    const calls = Array.from({ length: tools ?? 0 }, (_, n) => ({ name: "work", args: { value: `${runId}/${n}` } }));
    const steps = [...(calls.length ? [{ tools: calls }] : []), { pieces: answer.split(/(?= )/), gapMs: 2 }];
    steps[0] = { ...steps[0], times: 1, ...FAULTS[fault]?.step };
    const history = see.asHistory([...chat.stored.values()]);
    const attempt = this.world[chat.kind]({
      runId,
      sessionId: chat.id,
      prompt: `{prompt ${runId}}${script(...steps)}`,
      tools: [host.tool("work")],
      historyCursor: history.at(-1)?.idempotencyKey ?? "",
    });

    let { result, disturbed } = await this.#attempt(attempt, history, answer, () =>
      this.#inject(fault, runId, delayMs),
    );
    const outcome = result.error?.code ?? result.status;
    this.outcomes[outcome] = (this.outcomes[outcome] ?? 0) + 1;
    const allowed = [FAULTS[fault]?.code ?? "ok", fault === "abort" && "aborted"];
    if (disturbed) allowed.push("RUNTIME_EXITED", "shim-killed");
    this.#check(allowed.includes(outcome), `${runId} (${fault}) ended ${outcome}: ${result.error?.message}`);

    if (result.error?.replaySafe && fault !== "unauthorized")
      ({ result } = await this.#attempt(attempt, history, answer));
    if (result.status === "ok") chat.answered.push({ runId, entries: result.entries, size: calls.length });
    return result.status === "ok";
  }

  async #attempt(attempt, history, answer, inject) {
    const { runId } = attempt;
    const killsBefore = this.#killsEnded;
    const shim = await this.shim;
    const turn = { history, streamed: new Map() };
    this.#turns.set(runId, turn);
    const running = shim
      .run(attempt)
      .catch((error) => ({ status: error instanceof host.RpcError ? error.message : "shim-killed" }));
    const [result] = await Promise.all([running.finally(() => this.#turns.delete(runId)), inject?.()]);
    if (result.status === "ok") {
      const streamed = [...turn.streamed.values()].join("");
      this.#check(
        result.text === answer && streamed === answer,
        `${runId} said "${result.text}", streamed "${streamed}"`,
      );
    }
    return { result, disturbed: this.#killsBegun > killsBefore };
  }

  async #inject(fault, runId, delayMs) {
    await sleep(fault ? delayMs : 0);
    const shim = await this.shim;
    const call = (method, params) =>
      shim.call(method, params).catch((error) => this.#check(shim.gone, `${method} failed: ${error.message}`));
    if (fault === "abort") await call("attempt/abort", { runId });
    if (fault === "swap") await call("component/swap", { path: this.components[this.faults.swap % 2] });
    if (fault === "killRuntime") {
      const pids = ((await call("status"))?.runtimes ?? []).map(({ pid }) => pid).filter(see.isAlive);
      const pid = pids[Math.floor(delayMs) % pids.length];
      if (pid) await this.#kill(() => process.kill(pid, "SIGKILL"), [pid]);
    }
    if (fault === "killShim") await (this.shim = this.shim.then((current) => this.#replaceShim(current)));
  }

  async #kill(signal, doomed) {
    this.#killsBegun++;
    await signal();
    await host.until(() => !doomed.some(see.isAlive), 5000).catch(() => this.#check(false, `${doomed} lived on`));
    this.#killsEnded++;
  }

  async #replaceShim(shim) {
    await this.#kill(() => shim.kill(), see.childrenOf(shim.pid));
    this.#shims.push(await this.world.addShim());
    return this.#shims.at(-1);
  }

  #onEvent({ runId, type, messageId, delta }) {
    const streamed = this.#turns.get(runId)?.streamed;
    this.#check(streamed, `${runId} had a ${type} event after its result`);
    if (type === "text") streamed?.set(messageId, (streamed.get(messageId) ?? "") + delta);
    if (type === "retract") streamed?.delete(messageId);
  }

  #onToolCall({ runId, args }) {
    this.#check(!this.#toolRuns.has(args.value), `the tool call ${args.value} ran twice`);
    this.#check(args.value.startsWith(`${runId}/`), `the tool call ${args.value} ran in ${runId}`);
    this.#toolRuns.add(args.value);
    return host.textResult(`did ${args.value}`);
  }

  #onAppend({ sessionId, entries }, unlucky) {
    const chat = this.#chats.get(sessionId);
    this.#check(chat, `${sessionId} was written to after its last turn`);
    if (!chat || (unlucky && !chat.closing)) throw new Error("the transcript is locked");
    // As in OpenClaw, an entry whose key is stored already is skipped.
    for (const entry of entries) if (!chat.stored.has(entry.key)) chat.stored.set(entry.key, entry);
  }

  #onModelCall(body) {
    const prompts = JSON.stringify(body.messages).match(/\{prompt [\w-]+\}/g) ?? [];
    const twice = prompts.find((prompt, n) => prompts.indexOf(prompt) !== n);
    const violation = `the model saw ${twice} twice`;
    if (!this.violations.includes(violation)) this.#check(!twice, violation);
    const chats = new Set(prompts.map((prompt) => prompt.replace(/-\w+\}$/, "")));
    this.#check(chats.size === 1, `one request held prompts of ${[...chats]}`);
  }

  #checkTranscript({ id, stored, answered }) {
    const promised = answered.flatMap(({ entries }) => entries.map(({ key }) => key));
    const arrived = [...stored.keys()].filter((key) => promised.includes(key));
    this.#check(arrived.join() === promised.join(), `${id} has entries missing or out of order`);
    const lines = see.transcriptLines([...stored.values()]);
    for (const { runId, size } of answered) {
      const results = Array.from({ length: size }, (_, n) => `toolResult: did ${runId}/${n}`);
      for (const line of [`user: {prompt ${runId}}`, ...results]) {
        const count = lines.filter((other) => other === line).length;
        this.#check(count === 1, `${id} holds "${line}" ${count} times`);
      }
      this.#check(lines.includes(`assistant: Answer to ${runId}`), `${id} lacks the answer to ${runId}`);
    }
    const messages = [...stored.values()].map(({ message }) => message);
    const called = messages.flatMap(({ content }) => [content].flat().filter(({ type }) => type === "toolCall"));
    const results = messages.filter(({ role }) => role === "toolResult");
    this.#check(called.length === results.length, `${id} has ${called.length} calls and ${results.length} results`);
  }

  async #sample() {
    const turns = ++this.#finished;
    if (turns % Math.ceil(this.options.turns / 20) !== 0) return;
    const shim = await this.shim;
    const status = await shim.call("status").catch(() => undefined);
    if (!status) return;
    for (const { pid } of status.runtimes) this.#pids.add(pid);
    const sample = {
      turns,
      seconds: Math.round((performance.now() - this.startedAt) / 1000),
      pid: shim.pid,
      rssMb: Math.round(status.rssBytes / 1e5) / 10,
      descriptors: see.isAlive(shim.pid) ? fs.readdirSync(`/proc/${shim.pid}/fd`).length : 0,
    };
    this.samples.push(sample);
    this.options.onSample?.(sample);
  }

  async #checkLeftovers() {
    const shim = await this.shim;
    const { attempts } = await shim.call("status");
    this.#check(attempts === 0, `${attempts} attempts never ended`);
    await this.#kill(() => shim.stop(), [...this.#pids, ...see.childrenOf(shim.pid)]);
    this.#check((await shim.exited).code === 0, "the shim did not stop cleanly");
    for (const { strays, stderr } of this.#shims) {
      this.#check(strays.length === 0, `a request was answered twice: ${JSON.stringify(strays[0])}`);
      this.#check(!stderr.includes("panicked"), "the shim panicked");
    }
    for (const secret of [host.BYOK_KEY, host.GITHUB_TOKEN]) {
      this.#check(!this.#shims.some(({ stderr }) => stderr.includes(secret)), "a log holds a secret");
      for (const file of see.filesHolding(this.world.home, secret)) this.#check(false, `${file} holds a secret`);
    }
  }
}

/** `intensity` multiplies every fault's rate, so that a short run meets them all. */
export async function runFaults({ turns, seed, intensity = 1, onSample }) {
  const run = new FaultRun({ turns, seed, intensity, onSample });
  await run.play();
  const { violations, samples, faults, outcomes } = run;
  return { violations, samples, faults, outcomes };
}

if (import.meta.main) {
  const option = (fallback) => ({ type: "string", default: fallback });
  const { values } = parseArgs({ options: { turns: option("5000"), seed: option("1"), intensity: option("1") } });
  const [turns, intensity] = [Number(values.turns), Number(values.intensity)];
  assert.ok(turns > 0 && intensity >= 0, "--turns and --intensity take numbers");
  const row = (cells) => console.log(cells.map((cell) => String(cell).padStart(12)).join(""));
  row(["turns", "seconds", "shim pid", "RSS (MB)", "descriptors"]);
  const onSample = (sample) => row(Object.values(sample));
  const { violations, faults, outcomes } = await runFaults({ turns, seed: values.seed, intensity, onSample });
  console.log({ seed: values.seed, faults, outcomes });
  console.log(violations.length ? violations.join("\n") : "Every invariant held.");
  process.exitCode = violations.length ? 1 : 0;
}
