import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import Ajv from "ajv";
import { hold, PNG, succeeded } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { schemasDir, tool, until } from "../support/shim.mjs";
import { fakeRuntime, recordingRuntime, worldWith } from "../support/stand-ins.mjs";

const api = JSON.parse(fs.readFileSync(path.join(schemasDir, "api.schema.json"), "utf8"));
const ajv = new Ajv({ strict: false, validateSchema: false, validateFormats: false, allErrors: true });
ajv.addSchema({ definitions: api.definitions }, "api");

const methodsIn = (node) => (node.rpcMethod ? [node] : Object.values(node).flatMap(methodsIn));
const methods = new Map(
  [api.server, api.session].flatMap(methodsIn).map(({ rpcMethod, params }) => [rpcMethod, params ?? {}]),
);

function assertValid(schema, value, label) {
  const validate = ajv.compile(JSON.parse(JSON.stringify(schema).replaceAll('"#/definitions/', '"api#/definitions/')));
  assert.ok(validate(value), `${label}: ${ajv.errorsText(validate.errors)} in ${JSON.stringify(value)}`);
}

// The schemas leave out these four. Their fields must be ones that GitHub's SDK sends with the same method.
const undescribed = ["session.create", "session.resume", "session.detach", "session.delete"];
const sdk = ["client.js", "session.js"]
  .map((file) => fs.readFileSync(path.join(schemasDir, "../../copilot-sdk/dist", file), "utf8"))
  .join("");

function assertKnownToSdk(method, params) {
  const start = sdk.indexOf(`"${method}"`);
  const request = sdk.slice(start, sdk.indexOf("});", start));
  const unknown = Object.keys(params).filter((field) => !new RegExp(`\\b${field}\\b`).test(request));
  assert.deepEqual(unknown, [], method);
  if (params.provider) assertValid({ $ref: "#/definitions/ProviderConfig" }, params.provider, method);
}

function assertAllValid(runtime, expected) {
  const requests = runtime.received().filter(({ method }) => method);
  for (const { method, params = {} } of requests) {
    if (undescribed.includes(method)) assertKnownToSdk(method, params);
    else assertValid(methods.get(method) ?? false, params, method);
  }
  const sent = requests.map(({ method }) => method);
  assert.deepEqual(
    expected.filter((method) => !sent.includes(method)),
    [],
  );
}

test("what the shim sends fits the schemas that ship with the runtime", async (t) => {
  const world = await worldWith(t, recordingRuntime);
  const image = { data: PNG, mimeType: "image/png" };
  const model = world.byokModel({ input: ["text", "image"], contextWindow: 64_000, maxTokens: 2000, reasoning: true });
  const attempt = (fields) => world.byok({ sessionId: "s", model, tools: [tool("t")], thinkLevel: "high", ...fields });
  const prompt = () => script({ tools: [{ name: "t" }] });

  const call = hold(world.shim, "tool/call");
  const steered = world.shim.run(attempt({ runId: "steered", prompt: prompt(), images: [image] }));
  await call.reached();
  await world.shim.call("attempt/steer", { runId: "steered", text: "also", images: [image] });
  call.release({ content: [{ type: "image", ...image }] });
  succeeded(await steered);

  const aborted = world.shim.run(attempt({ runId: "aborted", prompt: script({ text: "a", cut: "stall" }) }));
  await until(() => world.shim.streamed("aborted"));
  await world.shim.call("attempt/abort", { runId: "aborted" });
  await aborted;
  await world.shim.run(attempt({ prompt: script({ status: 400 }) }));

  const shim = await world.restart();
  shim.handlers["tool/call"] = () => Promise.reject(new Error("broken"));
  succeeded(await shim.run(attempt({ prompt: prompt() })));
  await shim.call("session/compact", attempt({ prompt: undefined, instructions: "Keep names." }));
  await shim.call("session/reset", attempt({ prompt: undefined }));
  succeeded(await shim.run(world.subscription({ ephemeral: true })));
  await shim.call("models/list", world.subscription());
  await shim.stop();

  assertAllValid(world.runtime, [
    "connect",
    "session.create",
    "session.resume",
    "session.send",
    "session.abort",
    "session.tools.handlePendingToolCall",
    "session.history.truncate",
    "session.history.compact",
    "models.list",
  ]);
});

test("answers to permission requests fit the schemas too", async (t) => {
  const world = await worldWith(t, fakeRuntime, { config: { permissionPolicy: { read: "allow" } } });
  const prompt = script({ permission: "read" }, { permission: "shell" }, { say: "ok" });
  succeeded(await world.shim.run(world.byok({ prompt })));
  assertAllValid(world.runtime, ["session.permissions.handlePendingPermissionRequest"]);
});
