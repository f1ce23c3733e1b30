// These decisions are the component's: a swap changes them, with the same shim.
import assert from "node:assert/strict";
import { test } from "node:test";
import { lastCall } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { tool, worldFor } from "../support/shim.mjs";
import { replaced, save } from "./fixtures.mjs";

const IMAGE = { type: "image", data: "aW1hZ2U=", mimeType: "image/png" };

async function observe(world) {
  const model = world.byokModel({
    input: ["text"],
    headers: { authorization: "outranked" },
    request: { auth: { mode: "header", headerName: "x-team", value: "team-key" } },
  });
  const chat = world.byok({ model, tools: [tool("look")], prompt: script({ tools: [{ name: "look" }] }, {}) });
  const { usage } = await world.shim.run(chat);
  const { headers, body } = lastCall(world);
  const { error } = await world.shim.run(
    world.byok({ prompt: script({ status: 402, body: { error: "Weekly usage limit" } }) }),
  );
  return {
    header: headers.authorization,
    toolResult: body.messages.at(-1).content,
    contextTokens: usage.contextTokens,
    billedOutput: usage.output,
    failover: error.failover,
  };
}

test("header precedence, a tool's result, the context's size and failover follow the component, and the bill does not", async (t) => {
  const world = await worldFor(t, { handlers: { "tool/call": () => ({ content: [IMAGE] }) } });
  assert.deepEqual(await observe(world), {
    header: undefined,
    toolResult: "[An image was left out, because this model takes none.]",
    contextTokens: 105,
    billedOutput: 10,
    failover: { target: "model", reason: "rate_limit" },
  });

  const variant = replaced({
    authorization: "authorisation",
    "was left out": "was kept out",
    // The component then knows of no call's tokens.
    "assistant.usage": "assistant.other",
    rate_limit: "overloaded",
  });
  await world.shim.call("component/swap", { path: save(world, "variant.wasm", variant) });
  assert.deepEqual(await observe(world), {
    header: "outranked",
    toolResult: "[An image was kept out, because this model takes none.]",
    contextTokens: 0,
    billedOutput: 10,
    failover: { target: "model", reason: "overloaded" },
  });
});
