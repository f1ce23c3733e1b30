// What is sent to the model, which is what a user pays for: real Telegram chats on both runtimes of one gateway.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Chat } from "../../openclaw/differential/chat.mjs";
import { call, conversationOf } from "../../openclaw/differential/job.mjs";
import { RUNTIMES, stage } from "../../openclaw/differential/stage.mjs";
import { until } from "../../openclaw/gateway.mjs";
import { uncachedBytes } from "../../support/requests.mjs";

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

async function playDay(bench, assistants) {
  const spells = bench.size(10);
  const both = (act) => Promise.all(assistants.map(act));
  for (let spell = 0; spell < spells; spell++) {
    if (spell === spells / 2) await stage.restart();
    for (const n of [1, 2]) await both((assistant) => assistant.exchange(assistant.group, 2 * spell + n));
    for (const n of [1, 2, 3]) await both((assistant) => assistant.exchange(assistant.direct, 3 * spell + n));
    await both((assistant) => assistant.heartbeat());
    await sleep(2 * IDLE_TTL_MS);
  }
}

export async function uncached(bench) {
  try {
    await stage.start([TOPIC]);
    const assistants = RUNTIMES.map((runtime) => new Assistant(runtime));
    await playDay(bench, assistants);
    const [theirs, ours] = assistants.map(({ requests }) => [uncachedBytes(requests) / 1000]);
    return [{ measure: "Uncached bytes in a day", route: "BYOK", unit: "KB", ours, beside: "Built-in", theirs }];
  } finally {
    await stage.close();
  }
}
