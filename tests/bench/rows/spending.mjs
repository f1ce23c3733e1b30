// What is sent to the model, which is what a user pays for: real Telegram chats on both runtimes of one gateway.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Chat } from "../../openclaw/differential/chat.mjs";
import { call, conversationOf } from "../../openclaw/differential/job.mjs";
import { RUNTIMES, stage } from "../../openclaw/differential/stage.mjs";
import { until } from "../../openclaw/gateway.mjs";
import { Chat as StdioChat, calling } from "../../support/chat.mjs";
import { changedBytes, historyBytes, uncachedBytes } from "../../support/requests.mjs";
import { startWorld } from "../../support/shim.mjs";
import { figure, line, none, timesAtMost } from "../figures.mjs";

const IDLE_TTL_MS = 1_500;
const BO = { id: 77, is_bot: false, first_name: "Bo" };
const TOPIC = {
  jobs: {},
  assistants: { plain: { telegram: {}, agent: { heartbeat: { every: "24h", target: "last" } } } },
  configure: (config) => (config.plugins.entries.copilot.config.pool.idleTtlMs = IDLE_TTL_MS),
};

const question = (n) => `When is high water at berth ${n}, and can we leave before noon?`;
const chatter = (n) => `I moved the dinghy to mooring ${n}.`;
const answer = (n) => ({
  text: `High water at berth ${n} is at **6:40**, and the sill is covered until about ten. Leave by nine to keep a \
margin: the wind backs west after that, and the channel gets choppy on the ebb.`,
});

const kilobytes = (name, bytes) => figure(name, [bytes / 1000], "KB");
const versus = (measure, [theirs, ours], target) =>
  line({ measure, route: "BYOK", ours: kilobytes("Harness", ours), other: kilobytes("Built-in", theirs), target });

/** One runtime's assistant, with a direct chat and a group. `requests` are those of both, in order. */
class Assistant {
  requests = [];

  constructor(runtime) {
    const twin = stage.assistants.plain[runtime];
    [this.direct, this.group] = [0, 1].map(() => new Chat(runtime, twin, twin.users.shift()));
    this.group.moveToGroup();
    for (const chat of [this.direct, this.group]) chat.intercept = (body) => void this.requests.push(body);
  }

  /** In the group, someone else says a line before every other question. Every fifth question needs a tool. */
  async exchange(chat, n) {
    stage.playing.set(chat.provider, chat);
    const hasChatter = chat === this.group && n % 2 === 0;
    if (hasChatter) chat.send({ text: chatter(n), from: BO });
    const steps = n % 5 === 3 ? [call("read", { path: "note.txt" }), answer(n)] : [answer(n)];
    await chat.say(chat === this.group ? `${chat.mention} ${question(n)}` : question(n), ...steps);
    const read = conversationOf(this.requests.at(-1));
    assert.ok(read.includes(question(n)) && (!hasChatter || read.includes(chatter(n))), `${chat.runtime} lost a line`);
  }

  async heartbeat() {
    const { provider, sessionKey, agentId, steps } = this.direct;
    stage.playing.set(provider, this.direct);
    steps.push({ text: "NO_REPLY" });
    await stage.gateway.request("wake", { mode: "now", text: "Check the lamp.", sessionKey, agentId });
    await until(() => steps.length === 0);
  }
}

async function day(bench, assistants) {
  const spells = bench.size(10);
  const both = (act) => Promise.all(assistants.map(act));
  for (let spell = 0; spell < spells; spell++) {
    if (spell === spells / 2) await stage.restart();
    for (const n of [1, 2]) await both((assistant) => assistant.exchange(assistant.group, 2 * spell + n));
    for (const n of [1, 2, 3]) await both((assistant) => assistant.exchange(assistant.direct, 3 * spell + n));
    await both((assistant) => assistant.heartbeat());
    await sleep(2 * IDLE_TTL_MS);
  }
  const uncached = assistants.map(({ requests }) => uncachedBytes(requests));
  return versus("Sent over a day that a prompt cache cannot serve", uncached, timesAtMost(0.8));
}

async function longChats(bench, assistants) {
  const [measured, lines] = [[12, bench.size(100)], []];
  for (const [kind, where] of Object.entries({ direct: "a direct chat", group: "a group" })) {
    for (let n = 1; n <= measured.at(-1); n++) {
      await Promise.all(assistants.map((assistant) => assistant.exchange(assistant[kind], n)));
      if (!measured.includes(n)) continue;
      const sent = assistants.map(({ requests }) => historyBytes(requests.at(-1)));
      lines.push(versus(`History sent in exchange ${n} of ${where}`, sent, timesAtMost(1)));
    }
  }
  return lines;
}

export async function telegram(bench) {
  const newChats = () => RUNTIMES.map((runtime) => new Assistant(runtime));
  try {
    await stage.start([TOPIC]);
    return [await day(bench, newChats()), ...(await longChats(bench, newChats()))];
  } finally {
    await stage.close();
  }
}

export async function resume(_, route) {
  const world = await startWorld();
  try {
    world.model.extensions = ["reasoning_content"];
    const { model, resolvedApiKey } =
      route === "BYOK" ? world.byok({ model: world.byokModel({ reasoning: true }) }) : world.subscription();
    const chat = new StdioChat(world, { model, resolvedApiKey });
    const reasoning = ["The table has it."];
    for (let n = 1; n <= 10; n++) await chat.say(question(n), [{ reasoning, ...calling("t") }, answer(n)]);
    await chat.say(question(11), [answer(11)]);
    await world.restart();
    assert.equal((await chat.say(question(12), [answer(12)])).thread.how, "resumed");
    const changed = changedBytes(
      ...world.model
        .calls()
        .slice(-2)
        .map(({ body }) => body),
    );
    return [
      line({ measure: "Cached prefix that a resume loses", ours: figure("Harness", [changed], "bytes"), target: none }),
    ];
  } finally {
    await world.close();
  }
}
