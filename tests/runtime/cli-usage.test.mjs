import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import manifest from "../../host-shim/openclaw/package.json" with { type: "json" };
import { deskFor, exited } from "../support/cli.mjs";
import { assertIncludes, assertLacks } from "../support/inspect.mjs";

const COMMANDS = ["serve", "run", "doctor", "install", "login", "models", "completions", "schema", "component"];
const ESCAPE = "\u001b[";

test("--help lists every command and the exit codes, and each command has its own", async (t) => {
  const desk = await deskFor(t);
  const { stdout } = exited(await desk.cli(["--help"]), 0);
  assertIncludes(stdout, ...COMMANDS.map((name) => `\n  ${name} `), "Exit codes");
  for (const name of COMMANDS) {
    assertIncludes(exited(await desk.cli([name, "--help"]), 0).stdout, `Usage: copilot-harness ${name}`);
  }
});

test("--version is the plugin package's version", async (t) => {
  const desk = await deskFor(t);
  assert.equal(exited(await desk.cli(["--version"]), 0).stdout, `copilot-harness ${manifest.version}\n`);
});

test("no command or a mistyped one exits 2 with help", async (t) => {
  const desk = await deskFor(t);
  assertIncludes(exited(await desk.cli([]), 2).stderr, "Usage:");
  assertIncludes(exited(await desk.cli(["docter"]), 2).stderr, "'doctor'");
});

test("completions cover the commands, and bash completes with them", async (t) => {
  const desk = await deskFor(t);
  const scriptFor = async (shell) => exited(await desk.cli(["completions", shell]), 0).stdout;
  for (const shell of ["zsh", "fish", "powershell"]) assertIncludes(await scriptFor(shell), ...COMMANDS);
  const complete = (...words) => `
    COMP_WORDS=(${words.join(" ")}); COMP_CWORD=${words.length - 1}
    "$(complete -p copilot-harness | sed 's/.*-F \\([^ ]*\\).*/\\1/')" copilot-harness ${words.at(-1)} ${words.at(-2)}
    echo "\${COMPREPLY[@]}"`;
  const input =
    (await scriptFor("bash")) + complete("copilot-harness", "doc") + complete("copilot-harness", "run", "--se");
  assert.equal(execFileSync("bash", { input, encoding: "utf8" }), "doctor\n--session\n");
  assertIncludes(exited(await desk.cli(["completions", "cmd"]), 2).stderr, "bash");
});

test("colour is off in a pipe, on when forced, and off again with NO_COLOR", async (t) => {
  const desk = await deskFor(t);
  desk.configure(desk.byok());
  for (const args of [["doctor"], ["run"], ["--help"]]) {
    const output = (env) => desk.cli(args, { env }).then(({ stdout, stderr }) => stdout + stderr);
    assertLacks(await output(), ESCAPE);
    assertIncludes(await output({ CLICOLOR_FORCE: "1" }), ESCAPE);
    assertLacks(await output({ CLICOLOR_FORCE: "1", NO_COLOR: "1" }), ESCAPE);
  }
});
