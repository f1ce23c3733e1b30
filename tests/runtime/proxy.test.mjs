import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { test } from "node:test";
import * as see from "../support/inspect.mjs";
import { hold, succeeded } from "../support/inspect.mjs";
import { chunksOf, frame, script } from "../support/model.mjs";
import { BYOK_KEY, textResult, tool, until, worldFor } from "../support/shim.mjs";
import { recordingRuntime, worldWith } from "../support/stand-ins.mjs";

/** Parks a turn in a tool call, so that the test can use the open route as the runtime would. */
async function openRoute(world) {
  const call = hold(world.shim, "tool/call");
  const result = world.shim.run(world.byok({ tools: [tool("t")], prompt: script({ tools: [{ name: "t" }] }) }));
  await call.reached();
  const { baseUrl, apiKey } = world.runtime.paramsOf("session.create").at(-1).provider;
  return {
    secret: apiKey,
    async post(secret) {
      const headers = { "content-type": "application/json", ...(secret && { authorization: `Bearer ${secret}` }) };
      const request = http.request(`${baseUrl}/chat/completions`, { method: "POST", headers, agent: false });
      request.end(JSON.stringify({ model: "acme-1", stream: true, messages: [{ role: "user", content: "direct" }] }));
      return (await once(request, "response"))[0];
    },
    async finish() {
      call.release(textResult("done"));
      succeeded(await result);
    },
  };
}

test("the route needs its own thread's secret and closes with the attempt", async (t) => {
  const world = await worldWith(t, recordingRuntime);
  const route = await openRoute(world);
  const other = await openRoute(world);
  const statusWith = async (secret) => (await route.post(secret)).resume().statusCode;
  world.model.log.length = 0;
  for (const secret of [undefined, "wrong", BYOK_KEY, other.secret]) assert.equal(await statusWith(secret), 401);
  assert.deepEqual(world.model.log, []);
  assert.equal(await statusWith(route.secret), 200);
  assert.deepEqual(see.tokensSeen(world.model.log), [BYOK_KEY]);

  await Promise.all([route.finish(), other.finish()]);
  world.model.log.length = 0;
  assert.equal(await statusWith(route.secret), 404);
  assert.deepEqual(world.model.log, []);
  see.assertLacks(JSON.stringify(world.runtime.received()), BYOK_KEY);
});

test("a reader that stops holds the provider back, and one that leaves cancels it", async (t) => {
  const world = await worldWith(t, recordingRuntime);
  const route = await openRoute(world);
  const delta = { choices: [{ index: 0, delta: { content: "x".repeat(16_000) } }] };
  const chunk = frame(delta);
  const ceiling = 64 << 20;
  let written = 0;
  let lastWrite;
  world.model.intercept = (body, req, res) => {
    const pump = () => {
      lastWrite = performance.now();
      while ((written += chunk.length) < ceiling && res.write(chunk));
    };
    res.writeHead(200, { "content-type": "text/event-stream" }).on("drain", pump);
    pump();
    return true;
  };
  const response = await route.post(route.secret);
  await until(() => performance.now() - lastWrite > 500);
  assert.ok(written < ceiling, "the proxy kept reading for a caller that had stopped");
  response.destroy();
  await until(() => see.lastCall(world).closedAt);
  world.model.intercept = undefined;
  await route.finish();
});

test("a delta is passed on before the next one exists", async (t) => {
  const world = await worldFor(t);
  const seen = [];
  world.model.intercept = async (body, req, res) => {
    const chunk = chunksOf({ id: "r" });
    res.writeHead(200, { "content-type": "text/event-stream" });
    for (const content of ["a", "b", "c"]) {
      res.write(chunk({ role: "assistant", content }));
      await until(() => world.shim.streamed("paced").endsWith(content));
      seen.push(world.shim.streamed("paced"));
    }
    res.write(chunk({}, "stop"));
    res.end("data: [DONE]\n\n");
    return true;
  };
  succeeded(await world.shim.run(world.byok({ runId: "paced" })));
  assert.deepEqual(seen, ["a", "ab", "abc"]);
});
