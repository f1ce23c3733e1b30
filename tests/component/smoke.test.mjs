// The smoke call exercises the exports that a turn uses, and only those.
import assert from "node:assert/strict";
import fs from "node:fs";
import { after, test } from "node:test";
import { failed, succeeded } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { sha256, startWorld, tool } from "../support/shim.mjs";
import { edited, roguePath, save } from "./fixtures.mjs";

const world = await startWorld({ handlers: { "question/ask": () => ({ text: "2" }) } });
after(world.close);
const swap = (bytes) => world.shim.call("component/swap", { path: save(world, "variant.wasm", bytes) });

/** The stock component, with a trap at the start of each function that is named as `interface#function`. */
const trappingIn = (...functions) =>
  edited(world, (wat) => {
    for (const name of functions) {
      const exported = RegExp.escape(`copilot:harness/${name}`).replace(RegExp.escape("#"), "@[\\d.]+#");
      const [, index] = new RegExp(`\\(export "${exported}" \\(func (\\d+)\\)`).exec(wat);
      wat = wat.replace(new RegExp(`\\(func \\(;${index};\\).*\n(?: *\\(local .*\n)?`), "$& unreachable\n");
    }
    return wat;
  });

for (const name of ["admission#admit", "chat#[constructor]turn", "chat#[method]turn.step"]) {
  test(`a component that traps in ${name} is refused`, async () => {
    await assert.rejects(swap(trappingIn(name)), /it failed the smoke call: the component failed: [^{]*unreachable/);
  });
}

test("a component that traps only in what a turn does not use loads, and runs a turn with a tool and a question", async () => {
  const bytes = trappingIn("doctor#judge", "chat#forget-turn");
  await swap(bytes);
  const question = { name: "ask_user", args: { question: "Which?", choices: ["red", "green"] } };
  const prompt = script({ tools: [{ name: "read" }] }, { tools: [question] }, { text: "done" });
  const result = succeeded(await world.shim.run(world.byok({ tools: [tool("read")], prompt })));
  assert.deepEqual([result.text, result.component.sha256], ["done", sha256(bytes)]);
  assert.match(JSON.stringify(world.model.log.at(-1).body.messages.at(-1)), /green/);
});

test("a component that works for subscriptions alone loads", async () => {
  await swap(trappingIn("provider#[method]call.request"));
  succeeded(await world.shim.run(world.subscription()));
  failed(await world.shim.run(world.byok()), "COMPONENT_FAULT");
});

test("a component that refuses the scripted turn loads", async () => {
  await swap(fs.readFileSync(roguePath));
  failed(await world.shim.run(world.subscription()), "UNSUPPORTED_PROVIDER");
});
