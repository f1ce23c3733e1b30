import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { deskFor, exited } from "../support/cli.mjs";
import { assertIncludes, assertLacks, filesHolding, tokensSeen, writeProgram } from "../support/inspect.mjs";
import { GITHUB_TOKEN, runtimes } from "../support/shim.mjs";

const unpinned = { runtime: { path: undefined } };
const installDir = (desk) => path.join(desk.state, "npm-runtime/copilot");

/** Puts a runtime where npm would, under `folder`. */
const placeRuntime = (folder, kind) =>
  writeProgram(
    path.join(folder, runtimes[kind].slice(runtimes[kind].lastIndexOf("node_modules"))),
    `exec "${runtimes[kind]}" "$@"`,
  );

test("the runtime is looked for in runtime.path, beside the plugin, where install puts it, then on PATH", async (t) => {
  const desk = await deskFor(t);
  const pluginRoot = path.join(desk.home, "plugins/copilot");
  const found = async () => (await desk.doctor(["--plugin-root", pluginRoot])).said("runtime")[0];
  const places = [
    placeRuntime(pluginRoot, "bundled"),
    placeRuntime(path.dirname(pluginRoot), "bundled"),
    placeRuntime(installDir(desk), "bundled"),
    placeRuntime(installDir(desk), "full"),
    writeProgram(path.join(desk.bin, "copilot"), `exec "${runtimes.bundled}" "$@"`),
  ];
  desk.configure(desk.byok());
  assertIncludes(await found(), runtimes.bundled);
  desk.configure(desk.byok({ runtime: { path: "~/absent" } }));
  assertIncludes(await found(), `runtime.path names ${desk.home}/absent`);

  desk.configure(desk.byok(unpinned));
  for (const place of places) {
    assertIncludes(await found(), place);
    fs.rmSync(place);
  }
  const { stderr } = exited(await desk.cli(["run", "hello"]), 1);
  assert.match(stderr, /^note: Downloading .*\nerror: COPILOT_SDK_MISSING: .*`openclaw copilot install`.*\n$/);
});

test("login without the full binary says how to get it", async (t) => {
  const desk = await deskFor(t);
  desk.configure(desk.subscription());
  assertIncludes(exited(await desk.cli(["login"]), 1).stderr, "install --full");
});

test("login signs in one agent, doctor sees it, and both runtimes run on it", async (t) => {
  const desk = await deskFor(t);
  const routes = ["main", "work"].map((agentId) => desk.route({ agentId }));
  const configure = (config) => desk.configure({ ...desk.subscription(config), routes });
  configure();
  placeRuntime(installDir(desk), "full");
  const login = await desk.cli(["login", "--agent", "work", "--with-token"], { input: `${GITHUB_TOKEN}\n` });
  assertLacks(exited(login, 0).stdout + login.stderr, GITHUB_TOKEN);
  const stored = path.join(desk.homeOf("work"), "config.json");
  assert.deepEqual(filesHolding(desk.state, GITHUB_TOKEN), [stored]);
  assert.equal(fs.statSync(stored).mode & 0o777, 0o600);

  const { said, problems } = await desk.doctor();
  assert.deepEqual(problems, ["no-auth-source"]);
  assert.deepEqual(said("auth"), [
    "main: github-copilot/auto falls to the logged-in user, and no login is stored",
    "work: github-copilot/auto uses the logged-in user",
  ]);
  assertIncludes(exited(await desk.cli(["run", "--agent", "main", "hello"]), 1).stderr, "AUTH_REJECTED");

  for (const runtime of Object.values(runtimes)) {
    configure({ runtime: { path: runtime }, auth: { useLoggedInUser: true } });
    const turn = await desk.cli(["run", "--agent", "work", "hello"], { env: { GH_TOKEN: "ghu_outranked" } });
    assert.equal(exited(turn, 0).stdout, "ok\n");
  }
  assert.deepEqual(tokensSeen(desk.model.log), [GITHUB_TOKEN]);
});

test("login with a token that GitHub refuses exits 1 and stores nothing", async (t) => {
  const desk = await deskFor(t);
  desk.configure(desk.subscription({ runtime: { path: runtimes.full } }));
  desk.model.routes["/copilot_internal/user"] = () => ({ $status: 401, message: "Bad credentials" });
  const { stderr } = exited(await desk.cli(["login", "--with-token"], { input: GITHUB_TOKEN }), 1);
  assertIncludes(stderr, "the sign-in did not finish");
  assert.deepEqual(tokensSeen(desk.model.log), [GITHUB_TOKEN]);
  assert.deepEqual(filesHolding(desk.state, GITHUB_TOKEN), []);
});
