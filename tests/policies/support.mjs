// What the tests of policies have in common.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { deskFor, exited } from "../support/cli.mjs";
import { lastCall, textOf } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { root, scratchEnv, shimPath, tool } from "../support/shim.mjs";

/** `./dev test` builds it from tests/rogue-policy, which says how facts steer it. */
export const roguePath = path.join(root, ".dev/fixtures/rogue-policy.wasm");
export const rogue = (name = "rogue", rest) => ({ name, path: roguePath, ...rest });

/** The rogue under another version, which its denial of the tool `forbidden` names. Version X refuses to start. */
export const rogueVersion = (letter) =>
  Buffer.from(fs.readFileSync(roguePath, "latin1").replaceAll("VERSION-A", `VERSION-${letter}`), "latin1");

export const policyFolder = (home) => path.join(home, ".openclaw/copilot/policies");

/** The records that `policy log` gives. */
export function auditOf({ home }, ...options) {
  const args = ["policy", "log", "--json", ...options];
  const printed = execFileSync(shimPath, args, { env: scratchEnv(home), encoding: "utf8", stdio: "pipe" });
  return printed.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
}

/** Has `policy test` run the cases. */
export async function assertCases(t, policy, cases) {
  const input = cases.map((one) => JSON.stringify(one)).join("\n");
  const { stdout } = exited(await (await deskFor(t)).cli(["policy", "test", policy, "-"], { input }), 0);
  assert.equal(stdout, `${cases.length} of ${cases.length} cases agree\n`);
}

export const call = (name, args) => ({ tools: [{ name, args }] });

export const resultsIn = ({ body }) =>
  body.messages.filter(({ role }) => role === "tool").map(({ content }) => textOf(content));

/** A turn in which the model calls each tool in a round of its own. Gives what the host ran, and what the model read. */
export async function callTools(world, calls, fields) {
  const steps = calls.map((one) => (typeof one === "string" ? call(one) : one));
  const tools = [...new Set(steps.flatMap((step) => step.tools.map(({ name }) => name)))].map((name) => tool(name));
  const attempt = world.byok({ prompt: script(...steps), tools, ...fields });
  const result = await world.shim.run(attempt);
  const ran = world.shim.callsOf("tool/call", attempt.runId).map(({ name }) => name);
  return { result, ran, read: resultsIn(lastCall(world)), runId: attempt.runId };
}

/**
 * Writes a project with `policy new`, and builds it by its README. Only what would fetch a tool is left out. `edits` has a
 * function for each file to change.
 */
export function buildNewPolicy(folder, name, lang, edits = {}) {
  execFileSync(shimPath, ["policy", "new", name, "--lang", lang], { cwd: folder, env: scratchEnv(folder) });
  const project = path.join(folder, name);
  for (const [file, edit] of Object.entries(edits)) {
    fs.writeFileSync(path.join(project, file), edit(fs.readFileSync(path.join(project, file), "utf8")));
  }
  fs.symlinkSync(path.join(root, "node_modules"), path.join(project, "node_modules"));
  // Rust's dependencies are kept compiled between runs.
  fs.mkdirSync(path.join(root, ".dev/cache/policy-target"), { recursive: true });
  fs.symlinkSync(path.join(root, ".dev/cache/policy-target"), path.join(project, "target"));

  const [, commands] = /```sh\n(.*?)```/s.exec(fs.readFileSync(path.join(project, "README.md"), "utf8"));
  const build = commands.replace(/^(npm install|rustup|openclaw).*\n/gm, "");
  const npm = {
    npm_config_offline: "true",
    npm_config_cache: path.join(folder, "npm"),
    npm_config_update_notifier: "false",
  };
  const env = { ...process.env, ...npm, CARGO_NET_OFFLINE: "true", CARGO_TARGET_DIR: undefined };
  execFileSync("sh", ["-ec", build], { cwd: project, env, stdio: "pipe" });
  return path.join(project, `${name}.wasm`);
}

const PLACEHOLDER = /\[redacted ([a-z]+)-[a-z]{8}\]/g;

export const placeholdersIn = (text) => text.match(PLACEHOLDER) ?? [];

/** The text with each placeholder cut down to its kind's label. */
export const labelled = (text) => text.replace(PLACEHOLDER, "[redacted $1]");
