// Whole turns through one OpenClaw gateway, against OpenClaw's own runtime.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { installOpenClaw, textOf } from "../../openclaw/gateway.mjs";
import { GITHUB_TOKEN } from "../../support/shim.mjs";
import { checkReply } from "../contenders.mjs";
import { figureOf, line, timesAtMost } from "../figures.mjs";
import { interleave } from "../measure.mjs";
import { reply, replyAfterTool } from "../workload.mjs";

/** OpenClaw goes on writing its session store after it has delivered the reply. */
const SETTLE_MS = 150;
const NOTE = "the tide turns at six";
// One agent has them all: OpenClaw checks an agent's database whenever it turns to another, which would swamp the rest.
const CHATS = {
  subscription: { model: "github-copilot/auto", harness: "copilot" },
  BYOK: { model: "scripted/m1", harness: "copilot" },
  builtin: { model: "scripted/builtin", harness: "openclaw" },
};
const KINDS = {
  "Gateway turn": reply,
  "Gateway turn with a tool call": () => replyAfterTool("read", { path: "note.txt" }),
};

/** A first turn, which also proves that the chat runs on the runtime that it stands for. */
async function openChat(gateway, sessionKey, { model, harness }) {
  await gateway.request("sessions.patch", { key: sessionKey, model });
  const { result } = await gateway.agent({ agentId: "main", sessionKey, message: reply().prompt });
  const { provider, model: id, agentHarnessId } = result.meta.agentMeta;
  assert.deepEqual([`${provider}/${id}`, agentHarnessId], [model, harness]);
}

async function timedTurn(gateway, sessionKey, exchange) {
  gateway.events.length = 0;
  const start = performance.now();
  const { runId, state, text, error } = await gateway.chat(sessionKey, exchange.prompt);
  const end = performance.now();
  assert.equal(state, "final", error);
  checkReply(text, exchange);
  const resolved = gateway.events.find(
    ({ payload }) => payload.runId === runId && payload.data?.phase === "preparing_context",
  );
  await sleep(SETTLE_MS);
  return { wall: end - start, afterResolution: end - resolved.at };
}

export async function gateway(bench) {
  const claw = await installOpenClaw();
  try {
    claw.writeConfig(claw.scriptedConfig(bench.modelUrl));
    fs.writeFileSync(path.join(claw.workspace, "note.txt"), NOTE);
    const gateway = await claw.startGateway({ env: { COPILOT_GITHUB_TOKEN: GITHUB_TOKEN } });
    const names = Object.keys(CHATS);
    const lines = [];
    for (const [index, [measure, exchangeOf]] of Object.entries(KINDS).entries()) {
      const chatOf = (name) => `agent:main:${name.toLowerCase()}-${index}`;
      for (const name of names) await openChat(gateway, chatOf(name), CHATS[name]);
      const plan = { rounds: bench.rounds(25), discard: bench.rounds(3) };
      const [subscription, BYOK, builtin] = await interleave(names, plan, (name) =>
        timedTurn(gateway, chatOf(name), exchangeOf()),
      );
      for (const name of names) {
        const results = (await gateway.history(chatOf(name))).filter(({ role }) => role === "toolResult");
        assert.ok(exchangeOf === reply || textOf(results.at(-1)).includes(NOTE), `${name} did not read the file`);
      }
      const beside = (samples, field) => ({
        ours: figureOf("Harness", samples, field),
        other: figureOf("Built-in", builtin, field),
      });
      for (const [route, samples] of Object.entries({ subscription, BYOK })) {
        lines.push(
          line({ measure, route, ...beside(samples, "wall"), target: timesAtMost(1.1), charted: true }),
          line({ measure: `${measure}, once the model is resolved`, route, ...beside(samples, "afterResolution") }),
        );
      }
    }
    return lines;
  } finally {
    await claw.close();
  }
}
