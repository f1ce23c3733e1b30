import assert from "node:assert/strict";
import { test } from "node:test";
import { script } from "../../support/model.mjs";
import { PROVIDER_KEY } from "../gateway.mjs";
import { gateway, model, newChat, requestsFor, say } from "../stage.mjs";

const bearer = { authorization: `Bearer ${PROVIDER_KEY}` };

export default function () {
  for (const [api, path, credential] of [
    ["openai-completions", "/v1/chat/completions", bearer],
    ["openai-responses", "/v1/responses", bearer],
    ["ollama", "/v1/chat/completions", bearer],
    ["azure-openai-responses", "/openai/v1/responses", { "api-key": PROVIDER_KEY }],
    ["anthropic-messages", "/v1/messages", { "x-api-key": PROVIDER_KEY }],
  ]) {
    test(`a provider that speaks ${api} runs a tool turn, at its path and with its credential`, async () => {
      const chat = newChat();
      await gateway.request("sessions.patch", { key: chat, model: `my-${api}/m1` });
      const prompt = script({ tools: [{ name: "read", args: { path: "note.txt" } }] }, { pieces: ["at ", "six"] });
      assert.equal(await say(chat, prompt), "at six");
      const { url, headers, body } = model.calls().at(-1);
      assert.equal(url, path);
      assert.partialDeepStrictEqual(headers, { ...credential, "x-initiator": "agent" });
      assert.match(JSON.stringify(body), /the tide turns at six/);
    });
  }

  test("a provider's request block, and its lack of an api, mean what they mean to the built-in runtime", async (t) => {
    // Not in the shared config: OpenClaw's whole model catalog fails to load while a provider has no api.
    await gateway.editConfig(({ models }) => delete models.providers.overridden.api);
    t.after(() => gateway.editConfig(({ models }) => (models.providers.overridden.api = "openai-completions")));
    const sent = async (agentId) => {
      const prompt = `who takes this for ${agentId}?`;
      await say(newChat(agentId), prompt);
      const { url, headers } = requestsFor(prompt, { anywhere: true }).at(-1);
      return [url, headers["x-token"], headers["x-team"]];
    };
    assert.deepEqual(await sent("overriding"), ["/v1/chat/completions", "key=sk-planted-override", "red"]);
    assert.deepEqual(await sent("overriding"), await sent("overriding-builtin"));
  });
}
