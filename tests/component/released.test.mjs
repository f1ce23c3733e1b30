// Every released component must go on running turns. The embedded one serves the interfaces that it lacks.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { failed, lastCall, lastConversation, succeeded } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { sha256, tool, worldFor } from "../support/shim.mjs";

const folder = path.join(import.meta.dirname, "released");

for (const name of fs.readdirSync(folder)) {
  const component = path.join(folder, name);
  const bytes = fs.readFileSync(component);
  const identity = { version: path.basename(name, ".wasm"), sha256: sha256(bytes) };

  for (const kind of ["byok", "subscription"]) {
    test(`component ${name} runs a ${kind} tool turn and a resume, and hands the thread to today's`, async (t) => {
      const world = await worldFor(t, { config: { component } });
      const chat = (prompt) => world[kind]({ sessionId: "s", tools: [tool("t")], prompt });
      const first = succeeded(await world.shim.run(chat(`one${script({ tools: [{ name: "t" }] }, { text: "done" })}`)));
      const second = succeeded(await (await world.restart()).run(chat(`two${script()}`)));
      assert.deepEqual([first.text, first.component, second.component], ["done", identity, identity]);
      const third = succeeded(await (await world.restart({ config: {} })).run(chat("three")));
      assert.deepEqual([second.thread, third.thread], Array(2).fill({ id: first.thread.id, how: "resumed" }));
      assert.deepEqual(lastConversation(world).slice(0, 3), ["user: one", "assistant: <t>", "tool: t ran"]);
    });
  }

  test(`component ${name} can be swapped in, and gets the stock decisions that came after it`, async (t) => {
    const world = await worldFor(t);
    await world.shim.call("component/swap", { path: component });
    const model = world.byokModel({ params: { temperature: 0.2 } });
    const result = succeeded(
      await world.shim.run(world.byok({ model, prompt: script({ pieces: ["<think>hm</think>", "done"] }) })),
    );
    assert.deepEqual([result.component, result.text, lastCall(world).body.temperature], [identity, "done", 0.2]);
    failed(
      await world.shim.run(world.byok({ prompt: script({ status: 402, body: { error: "Insufficient Balance" } }) })),
      "BILLING",
    );
  });

  test(`component ${name} names no folder of the machine that built it`, () => {
    assert.doesNotMatch(bytes.toString("latin1"), /\/(home|root|Users|work|tmp)\//);
  });
}
