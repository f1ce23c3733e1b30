// What doctor says of a model's settings, and `doctor --live`.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { deskFor, exited } from "../support/cli.mjs";
import { assertIncludes, assertLacks, filesUnder } from "../support/inspect.mjs";
import { liveCheckStep } from "../support/answers.mjs";
import { BYOK_KEY, GITHUB_TOKEN, until } from "../support/shim.mjs";

const live = (stdout) => stdout.split("\n").filter((line) => /^\w+ +live /.test(line));
const threadsOf = (desk) => filesUnder(path.join(desk.homeOf("main"), "session-state"));

test("doctor names Ollama's context size and a param that is not sent, as notes", async (t) => {
  const desk = await deskFor(t);
  const params = { num_ctx: 32_768, temperature: 0.1, keep_alive: "5m" };
  desk.configure(desk.byok({}, { api: "ollama", params }));
  const { problems, findings, said } = await desk.doctor();
  assert.deepEqual(problems, []);
  assert.match(
    said("settings").join("\n"),
    /^main: acme\/acme-1: params\.keep_alive: .*\n.*32768 \(num_ctx\).*\/v1.*$/,
  );
  assertIncludes(findings.at(-1).remedy, "OLLAMA_CONTEXT_LENGTH=32768");
});

test("--live says what it costs, runs a tool turn and a resume on each routed model, and leaves nothing", async (t) => {
  const desk = await deskFor(t);
  const config = desk.byok();
  config.routes.push(desk.route(), {
    agentId: "main",
    model: "other/model",
    runtime: "openclaw",
    resolution: "skipped",
  });
  desk.configure(config);
  const command = desk.start(["doctor", "--live"], { env: { GH_TOKEN: GITHUB_TOKEN } });
  let saidFirst;
  desk.model.intercept = (body) => ((saidFirst ??= command.stderr), liveCheckStep(body));
  const { stdout } = exited(await command.done, 0);
  assert.match(saidFirst, /costs three requests/);
  assert.deepEqual(live(stdout), [
    "ok    live      main: acme/acme-1: a tool turn was answered",
    "ok    live      main: acme/acme-1: a resumed turn was answered",
    "ok    live      main: github-copilot/auto: a tool turn was answered",
    "ok    live      main: github-copilot/auto: a resumed turn was answered",
  ]);
  assert.deepEqual([desk.model.calls().length, threadsOf(desk)], [6, []]);
});

test("--live fails at the step that the provider refuses, in its words", async (t) => {
  const desk = await deskFor(t);
  desk.configure(desk.byok());
  const refusal = { status: 400, body: { error: { message: `no history for ${BYOK_KEY}` } } };
  desk.model.intercept = (body) => (desk.model.calls().length < 3 ? liveCheckStep(body) : refusal);
  const { stdout } = exited(await desk.cli(["doctor", "--live", "--json"]), 1);
  const [first, second] = JSON.parse(stdout).findings.filter(({ check }) => check === "live");
  assert.deepEqual([first.ok, second.code], [true, "live-failed"]);
  assertIncludes(second.details.rawError, "PROVIDER_ERROR", "no history for");
  assertLacks(stdout, BYOK_KEY);
});

test("--live fails a model that calls no tool, and spends no more on it", async (t) => {
  const desk = await deskFor(t);
  desk.configure(desk.byok());
  const { stdout } = exited(await desk.cli(["doctor", "--live"]), 1);
  assert.match(live(stdout).join("\n"), /^FAIL.*a tool turn was answered without the tool's result.*$/);
  assert.equal(desk.model.calls().length, 1);
});

test("an interrupted --live stops, and erases its chat", async (t) => {
  const desk = await deskFor(t);
  desk.configure(desk.byok());
  desk.model.intercept = () => ({ text: "half", cut: "stall" });
  const command = desk.start(["doctor", "--live"]);
  await until(() => desk.model.calls().length);
  command.child.kill("SIGINT");
  exited(await command.done, 130);
  assert.deepEqual(threadsOf(desk), []);
});
