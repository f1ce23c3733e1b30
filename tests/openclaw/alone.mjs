// The shim as a user starts it: by itself, so that it has to ask the `openclaw` on PATH for the config.
import { execFile } from "node:child_process";
import path from "node:path";
import { root, shimPath } from "../support/shim.mjs";

export const withOpenClaw = ({ env }) => ({ ...env, PATH: `${path.join(root, "node_modules/.bin")}:${env.PATH}` });

/** Runs `copilot-harness ARGS` on the machine of an installed OpenClaw, and gives `{code, stdout, stderr}`. */
export function runShim(claw, args, { env, input = "", program = shimPath } = {}) {
  return new Promise((resolve) => {
    const done = (error, stdout, stderr) => resolve({ code: error ? error.code : 0, stdout, stderr });
    const child = execFile(program, args, { cwd: claw.root, env: { ...withOpenClaw(claw), ...env } }, done);
    child.stdin.on("error", () => {}).end(input);
  });
}
