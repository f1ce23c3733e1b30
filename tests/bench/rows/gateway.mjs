// Whole turns through one OpenClaw gateway, against OpenClaw's own runtime.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { installOpenClaw } from "../../openclaw/gateway.mjs";
import { GITHUB_TOKEN } from "../../support/shim.mjs";
import { checkReply } from "../contenders.mjs";
import { interleave } from "../measure.mjs";
import { reply } from "../workload.mjs";

/** OpenClaw goes on writing its session store after it has delivered the reply. */
const SETTLE_MS = 150;
// One agent has them all: OpenClaw checks an agent's database whenever it turns to another, which would swamp the rest.
const CHATS = {
  subscription: { model: "github-copilot/auto", harness: "copilot" },
  BYOK: { model: "scripted/m1", harness: "copilot" },
  builtin: { model: "scripted/builtin", harness: "openclaw" },
};

/** A first turn, which also proves that the chat runs on the runtime that it stands for. */
async function openChat(gateway, sessionKey, { model, harness }) {
  await gateway.request("sessions.patch", { key: sessionKey, model });
  const { result } = await gateway.agent({ agentId: "main", sessionKey, message: reply().prompt });
  const { provider, model: id, agentHarnessId } = result.meta.agentMeta;
  assert.deepEqual([`${provider}/${id}`, agentHarnessId], [model, harness]);
}

async function timedTurn(gateway, sessionKey) {
  const exchange = reply();
  const start = performance.now();
  const { state, text, error } = await gateway.chat(sessionKey, exchange.prompt);
  const wall = performance.now() - start;
  assert.equal(state, "final", error);
  checkReply(text, exchange);
  await sleep(SETTLE_MS);
  return wall;
}

export async function gateway(bench) {
  const claw = await installOpenClaw();
  try {
    claw.writeConfig(claw.scriptedConfig(bench.modelUrl));
    const gateway = await claw.startGateway({ env: { COPILOT_GITHUB_TOKEN: GITHUB_TOKEN } });
    const names = Object.keys(CHATS);
    const chatOf = (name) => `agent:main:${name.toLowerCase()}`;
    for (const name of names) await openChat(gateway, chatOf(name), CHATS[name]);
    const plan = { rounds: bench.rounds(15), discard: bench.rounds(3) };
    const [subscription, BYOK, theirs] = await interleave(names, plan, (name) => timedTurn(gateway, chatOf(name)));
    const line = { measure: "Gateway turn", unit: "ms", beside: "Built-in", theirs };
    return Object.entries({ subscription, BYOK }).map(([route, ours]) => ({ ...line, route, ours }));
  } finally {
    await claw.close();
  }
}
