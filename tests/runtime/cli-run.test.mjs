import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { deskFor, exited } from "../support/cli.mjs";
import * as see from "../support/inspect.mjs";
import { catalogEntry, script } from "../support/model.mjs";
import { BYOK_KEY, GITHUB_TOKEN, runtimes, until } from "../support/shim.mjs";

const signedIn = { env: { COPILOT_GITHUB_TOKEN: GITHUB_TOKEN } };

async function byokDesk(t, config) {
  const desk = await deskFor(t);
  desk.configure(desk.byok(config));
  return desk;
}

test("run prints the reply while the model is still streaming", async (t) => {
  const desk = await byokDesk(t);
  const command = desk.start(["run", script({ pieces: ["early"], cut: "stall" })]);
  await until(() => command.stdout === "early");
  assert.equal(see.lastCall(desk).closedAt, undefined);
  command.child.kill("SIGTERM");
  exited(await command.done, 130);
});

for (const [name, runtime] of Object.entries(runtimes)) {
  test(`run answers a BYOK prompt with the ${name} runtime, offers no tool and leaves GitHub alone`, async (t) => {
    const desk = await byokDesk(t, { runtime: { path: runtime } });
    const { stdout, stderr } = exited(await desk.cli(["run", script({ pieces: ["Grüß ", "dich"] })], signedIn), 0);
    assert.deepEqual([stdout, stderr], ["Grüß dich\n", ""]);
    assert.deepEqual(
      desk.model.log.map(({ url, body }) => [url, body.model]),
      [["/v1/chat/completions", "acme-1"]],
    );
    assert.deepEqual(see.tokensSeen(desk.model.log), [BYOK_KEY]);
    assert.deepEqual(see.offeredTools(see.lastCall(desk)), []);
  });
}

test("run answers on a subscription with the token variable that ranks highest", async (t) => {
  const desk = await deskFor(t);
  desk.configure(desk.subscription());
  const env = { OPENCLAW_GITHUB_TOKEN: " ", COPILOT_GITHUB_TOKEN: `${GITHUB_TOKEN}\n`, GH_TOKEN: "ghu_outranked" };
  assert.equal(exited(await desk.cli(["run", "hello"], { env }), 0).stdout, "ok\n");
  assert.deepEqual(see.tokensSeen(desk.model.log), [GITHUB_TOKEN]);
});

test("the prompt comes from stdin when it is absent or -", async (t) => {
  const desk = await byokDesk(t);
  for (const args of [["run"], ["run", "-"]]) {
    exited(await desk.cli(args, { input: "\uFEFFtwo\nlines 🎉\r\n" }), 0);
    assert.deepEqual(see.lastConversation(desk), ["user: two\nlines 🎉"]);
  }
});

test("--session continues a chat, and without it nothing is stored", async (t) => {
  const desk = await byokDesk(t);
  exited(await desk.cli(["run", "off the record"]), 0);
  assert.deepEqual(see.filesHolding(desk.home, "off the record"), []);
  for (const prompt of ["one", "two"]) exited(await desk.cli(["run", "--session", "../my chat", prompt]), 0);
  assert.deepEqual(see.lastConversation(desk), ["user: one", "assistant: ok", "user: two"]);
  exited(await desk.cli(["run", "--session", "other", "three"]), 0);
  assert.deepEqual(see.lastConversation(desk), ["user: three"]);
  assert.deepEqual(see.filesHolding(desk.homeOf("main"), BYOK_KEY), []);
});

test("--json prints the result alone, for an answer and for a failure", async (t) => {
  const desk = await byokDesk(t);
  const answer = JSON.parse(exited(await desk.cli(["run", "--json", script({ text: "hi" })]), 0).stdout);
  assert.deepEqual([answer.status, answer.text, answer.usage.total], ["ok", "hi", 105]);
  const failure = JSON.parse(exited(await desk.cli(["run", "--json", script({ status: 400 })]), 1).stdout);
  see.failed(failure, "PROVIDER_ERROR");
});

test("a failed turn exits 1 with its code, and without the key even in debug logs", async (t) => {
  const desk = await byokDesk(t);
  const prompt = script({ status: 401, body: { error: { message: `Incorrect key ${BYOK_KEY}` } } });
  const { stdout, stderr } = exited(await desk.cli(["run", prompt], { env: { COPILOT_HARNESS_LOG: "debug" } }), 1);
  assert.equal(stdout, "");
  see.assertIncludes(stderr, "error: AUTH_REJECTED: ", 'provider "acme"');
  see.assertLacks(stderr, BYOK_KEY);
});

test("a subscription turn with no credential says how to get one", async (t) => {
  const desk = await deskFor(t);
  desk.configure(desk.subscription());
  const { stderr } = exited(await desk.cli(["run", "hello"]), 1);
  see.assertIncludes(stderr, "AUTH_REJECTED", "the logged-in user");
  assert.match(stderr, /login|COPILOT_GITHUB_TOKEN/);
});

test("bad usage or a bad config exits 2, names the cause and calls no model", async (t) => {
  const desk = await deskFor(t);
  const cases = [
    [desk.byok(), ["run"], "there is no prompt"],
    [desk.byok(), ["run", "--bogus", "hello"], "--bogus"],
    [desk.byok({ stallTimeout: 5 }), ["run", "hello"], "stallTimeout"],
    [desk.byok({ pool: { maxRuntimes: 0 } }), ["run", "hello"], "pool.maxRuntimes"],
  ];
  for (const [config, args, cause] of cases) {
    desk.configure(config);
    const { stdout, stderr } = exited(await desk.cli(args), 2);
    assert.equal(stdout, "");
    see.assertIncludes(stderr, cause);
  }
  assert.deepEqual(desk.model.log, []);
});

test("a command that cannot find openclaw, or the file that --config names, says so and exits 2", async (t) => {
  const desk = await deskFor(t);
  for (const args of [["run", "hello"], ["login"], ["models"]]) {
    see.assertIncludes(exited(await desk.cli(args), 2).stderr, "cannot find `openclaw`", "add its folder to PATH");
    see.assertIncludes(exited(await desk.cli([...args, "--config", "absent.json"]), 2).stderr, "absent.json");
  }
});

test("Ctrl-C aborts the turn, exits 130, leaves no process, and the chat goes on", async (t) => {
  const desk = await byokDesk(t);
  const prompt = script({ pieces: ["so far"], cut: "stall" });
  const command = desk.start(["run", "--session", "chat", prompt], { detached: true });
  await until(() => command.stdout);
  const children = see.childrenOf(command.child.pid);
  assert.ok(children.length > 0);
  // A terminal signals the whole foreground group.
  process.kill(-command.child.pid, "SIGINT");
  const { stdout, stderr } = exited(await command.done, 130);
  assert.deepEqual([stdout, stderr], ["so far\n", ""]);
  await until(() => !children.some(see.isAlive) && see.lastCall(desk).closedAt, 5000);
  assert.equal(exited(await desk.cli(["run", "--session", "chat", script({ text: "on" })]), 0).stdout, "on\n");
});

test("a reader that leaves early ends the turn quietly and leaves no process or thread", async (t) => {
  const desk = await byokDesk(t);
  const command = desk.start(["run", script({ deltas: 2000, gapMs: 20 })]);
  await until(() => command.stdout);
  const children = see.childrenOf(command.child.pid);
  command.child.stdout.destroy();
  assert.equal(exited(await command.done, 0).stderr, "");
  await until(() => !children.some(see.isAlive), 5000);
  const threadFiles = see.filesUnder(path.join(desk.homeOf("main"), "session-state"));
  assert.deepEqual(
    threadFiles.filter((file) => file.endsWith("events.jsonl")),
    [],
  );
});

test("run refuses a model which the account lacks", async (t) => {
  const desk = await deskFor(t);
  desk.configure(desk.subscription({}, { model: { provider: "github-copilot", id: "no-such" } }));
  const { stdout, stderr } = exited(await desk.cli(["run", "hi"], signedIn), 1);
  assert.equal(stdout, "");
  see.assertIncludes(stderr, 'has no model "no-such"');
});

test("models lists what the account may use, for people and as JSON", async (t) => {
  const desk = await deskFor(t);
  desk.configure(desk.subscription());
  desk.model.routes["/models"] = () => ({
    data: [{ ...catalogEntry("claude-sonnet-4.6"), name: "Sonnet", billing: { is_premium: true, multiplier: 3 } }],
  });
  assert.match(exited(await desk.cli(["models"], signedIn), 0).stdout, /claude-sonnet-4\.6 +Sonnet +3x premium$/m);
  const { models } = JSON.parse(exited(await desk.cli(["models", "--json"], signedIn), 0).stdout);
  assert.deepEqual(models.map(({ id }) => id).sort(), ["auto", "claude-sonnet-4.6"]);
  assert.deepEqual(desk.model.calls(), []);
});

test("models exits 1 and names the source of a token that GitHub refuses", async (t) => {
  const desk = await deskFor(t);
  desk.configure(desk.subscription());
  desk.model.routes["/copilot_internal/user"] = () => ({ $status: 401, message: "Bad credentials" });
  const { stderr } = exited(await desk.cli(["models"], signedIn), 1);
  see.assertIncludes(stderr, "env:COPILOT_GITHUB_TOKEN");
  see.assertLacks(stderr, GITHUB_TOKEN);
});
