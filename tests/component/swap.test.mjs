import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { calling, Chat } from "../support/chat.mjs";
import { failed, lastConversation, succeeded } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { sha256, textResult, tool, until, worldFor } from "../support/shim.mjs";
import { edited, examplePath, replaced, roguePath, save, stock, tagged } from "./fixtures.mjs";

const swap = (world, file) => world.shim.call("component/swap", { path: file });
const serving = async (world) => (await world.shim.call("status")).component.sha256;

test("a running turn finishes on the old component, and the next uses the new on the same thread", async (t) => {
  const held = Promise.withResolvers();
  const world = await worldFor(t, { handlers: { "tool/call": () => held.promise } });
  const chat = { sessionId: "chat", tools: [tool("wait")] };
  const running = world.shim.run(world.byok({ ...chat, prompt: script({ tools: [{ name: "wait" }] }) }));
  await until(() => world.shim.callsOf("tool/call").length);

  const next = { version: "2.0.0", sha256: sha256(tagged("next")) };
  const swapped = await swap(world, save(world, "next.wasm", tagged("next")));
  assert.deepEqual([swapped.component, swapped.persistent], [next, false]);
  assert.match(swapped.advice, /set plugins\.entries\.copilot\.config\.component to/);
  const during = await world.shim.call("status");
  assert.deepEqual([during.component, during.draining], [next, [{ version: "2.0.0", sha256: sha256(stock) }]]);

  held.resolve(textResult("done"));
  const first = await running;
  const second = await world.shim.run(world.byok(chat));
  assert.deepEqual([first.status, first.component.sha256], ["ok", sha256(stock)]);
  assert.deepEqual([second.component, second.thread], [next, { id: first.thread.id, how: "attached" }]);
  const after = await world.shim.call("status");
  assert.deepEqual([after.draining, after.runtimes.map(({ pid }) => pid)], [[], [during.runtimes[0].pid]]);

  await world.restart();
  assert.equal(await serving(world), sha256(stock));
});

test("the configured file is swapped in however it is replaced, and serves after a restart", async (t) => {
  const world = await worldFor(t, (world) => ({ config: { component: save(world, "configured.wasm", tagged("a")) } }));
  const file = path.join(world.home, "configured.wasm");
  const becomes = (tag) => until(async () => (await serving(world)) === sha256(tagged(tag)));
  await becomes("a");

  fs.renameSync(save(world, "new", tagged("b")), file);
  await becomes("b");

  fs.writeFileSync(file, tagged("c").subarray(0, 50_000));
  const { reason } = await until(async () => (await world.shim.call("status")).lastRefusal);
  assert.match(reason, /half written/);
  assert.equal(await serving(world), sha256(tagged("b")));
  fs.appendFileSync(file, tagged("c").subarray(50_000));
  await becomes("c");

  assert.equal((await swap(world, file)).persistent, true);
  assert.match((await swap(world, save(world, "d.wasm", tagged("d")))).advice, /copy it over that file/);
  await world.restart();
  assert.equal(await serving(world), sha256(tagged("c")));
});

test("a bad file is refused with the reason, and the old component keeps serving", async (t) => {
  const world = await worldFor(t);
  for (const [bytes, reason] of [
    [stock.subarray(0, stock.length / 2), /not a whole, valid component/],
    [Buffer.alloc(0), /not a WebAssembly component/],
    [Buffer.from("\0asm\x01\0\0\0"), /core module/],
    [
      replaced({ "@2.0.0": "@1.4.0" }),
      /built for copilot:harness@1\.4\.0, and this shim runs 2\.0\.0; rebuild it .* or remove the component setting/,
    ],
    [
      edited(world, (wat) => wat.replace(/\(export [^\n]*"copilot:harness\/doctor@2\.0\.0" \(instance [^\n]*/, "")),
      /does not fit the copilot:harness world.*doctor/,
    ],
    [replaced({ "copilot:harness/log@": "copilot:harness/net@" }), /imports copilot:harness\/net/],
    [Buffer.concat([stock, Buffer.alloc(16 << 20)]), /size limit of 16 MiB/],
    [edited(world, (wat) => wat.replace(/\(memory \(;0;\) \d+/, "(memory 5000")), /smoke call/],
  ]) {
    await assert.rejects(swap(world, save(world, "bad.wasm", bytes)), reason);
  }
  await assert.rejects(swap(world, world.home), /not a file/);
  await assert.rejects(swap(world, path.join(world.home, "absent.wasm")), /cannot read it/);
  const result = await world.shim.run(world.byok());
  assert.deepEqual([result.status, result.component.sha256], ["ok", sha256(stock)]);
});

test("a pin refuses every other file, at a swap and at the start", async (t) => {
  const componentSha256 = ` SHA256:${sha256(tagged("pinned")).toUpperCase()}`;
  const world = await worldFor(t, { config: { componentSha256 } });
  const other = save(world, "other.wasm", tagged("other"));
  await assert.rejects(swap(world, other), /componentSha256 pins/);
  await assert.rejects(world.addShim({ config: { componentSha256, component: other } }), /componentSha256 pins/);
  await swap(world, save(world, "pinned.wasm", tagged("pinned")));
  assert.equal(await serving(world), sha256(tagged("pinned")));
});

test("a component that has only ever trapped is rolled back to the last good one, visibly", async (t) => {
  const world = await worldFor(t);
  const run = (id) => world.shim.run(world.byok({ model: world.byokModel({ id }) }));
  await swap(world, save(world, "good.wasm", tagged("good")));
  await run("fine");
  await swap(world, save(world, "unproved.wasm", tagged("unproved")));
  const { sha256: rogue } = await swap(world, roguePath);

  for (const id of ["trap", "trap"]) await run(id);
  assert.equal(await serving(world), rogue);
  assert.equal((await run("trap")).error.code, "COMPONENT_FAULT");

  const { lastRollback } = await world.shim.call("status");
  assert.deepEqual([lastRollback.from, lastRollback.to], [rogue, sha256(tagged("good"))]);
  assert.match(world.shim.stderr, /"level":"error".*rolled back/);
  assert.equal((await run("trap")).status, "ok");
});

const exec = (...commands) => ({ tools: commands.map((command) => ({ name: "exec", args: { command } })) });
const commandsRun = (world) => world.shim.callsOf("tool/call").map(({ args }) => args.command);

test("a component that has finished a turn stays, with its rule, however often it traps", async (t) => {
  const world = await worldFor(t);
  const model = world.byokModel({ id: "denies-rm" });
  const run = (step) => world.shim.run(world.byok({ model, tools: [tool("exec")], prompt: script(step, {}) }));
  const { sha256: rogue } = await swap(world, roguePath);
  assert.equal((await run(exec("ls"))).status, "ok");

  for (let n = 0; n < 5; n++) assert.equal((await run(exec(undefined))).error.code, "COMPONENT_FAULT");
  assert.equal((await run(exec("rm x"))).status, "ok");
  assert.deepEqual([await serving(world), commandsRun(world)], [rogue, ["ls"]]);
});

test("a turn goes on when a variant answers the call of a sequential tool itself", async (t) => {
  const world = await worldFor(t, { config: { component: roguePath } });
  const [tools, prompt] = [
    [{ ...tool("exec"), sequential: true }],
    script(exec("rm x", "ls", "rm y"), exec("pwd"), {}),
  ];
  const { status } = await world.shim.run(world.byok({ model: world.byokModel({ id: "denies-rm" }), tools, prompt }));
  assert.deepEqual([status, commandsRun(world)], ["ok", ["ls", "pwd"]]);
  assert.match(JSON.stringify(world.model.log.at(-1).body), /rm is denied/);
});

test("the worked example lets a chat go on with Mistral, and leaves other models alone", async (t) => {
  const world = await worldFor(t);
  const idsIn = ({ messages }) => messages.flatMap((it) => it.tool_calls?.map(({ id }) => id) ?? it.tool_call_id ?? []);
  world.model.intercept = (body) => {
    const bad = body.model === "devstral" && idsIn(body).find((id) => !/^[a-zA-Z0-9]{9}$/.test(id));
    const message = `Tool call id was ${bad} but must be a-z, A-Z, 0-9, with a length of 9.`;
    return bad && { status: 400, body: { object: "error", type: "invalid_request_error", message } };
  };
  const [chat, onMistral] = [new Chat(world), { model: world.byokModel({ id: "devstral" }) }];
  const { thread } = succeeded(await chat.say("one", [calling("t")]));
  const original = idsIn(world.model.log.at(-1).body);
  const refused = await chat.say("two", [], onMistral);
  failed(refused, "PROVIDER_ERROR");
  assert.match(refused.error.message, /with a length of 9/);

  await swap(world, examplePath);
  assert.equal(succeeded(await chat.say("two", [], onMistral)).thread.id, thread.id);
  const [call, result] = idsIn(world.model.log.at(-1).body);
  assert.equal(call, result);
  assert.ok(lastConversation(world).includes("tool: t ran"));

  succeeded(await chat.say("three"));
  assert.deepEqual(idsIn(world.model.log.at(-1).body), original);
});
