// Executables for `runtime.path`: the real runtime behind a recorder, and a fake one.
import fs from "node:fs";
import path from "node:path";
import { writeProgram } from "./inspect.mjs";
import { runtimes, worldFor } from "./shim.mjs";

const quote = (word) => `'${word.replaceAll("'", "'\\''")}'`;

function launcher(home, program, options) {
  const folder = fs.mkdtempSync(path.join(home, "stand-in-"));
  const log = path.join(folder, "received.jsonl");
  const command = [process.execPath, path.join(import.meta.dirname, program), JSON.stringify({ ...options, log })];
  const executable = writeProgram(path.join(folder, "copilot"), `exec ${command.map(quote).join(" ")} "$@"`);
  fs.writeFileSync(log, "");
  const received = () =>
    fs
      .readFileSync(log, "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  return {
    path: executable,
    /** Every message that the shim has sent to it. */
    received,
    paramsOf: (...methods) =>
      received()
        .filter(({ method }) => methods.includes(method))
        .map(({ params }) => params),
  };
}

/**
 * `crashOn` names a method that it dies of, and `refuseWhile` a file that may name one that it refuses. `repeatEvents`
 * sends each event twice, and all again after each reply. `usageFirst` sends a call's usage before its start, as a busy
 * runtime sometimes does.
 */
export const recordingRuntime = (home, options) =>
  launcher(home, "recording-runtime.mjs", { real: runtimes.bundled, ...options });

/** Plays the prompt's script: see fake-runtime.mjs. `protocolVersion` is the one it claims. */
export const fakeRuntime = (home, options) => launcher(home, "fake-runtime.mjs", { protocolVersion: 3, ...options });

/** A world for the test `t` whose runtime is `standIn(home)`, which it keeps as `world.runtime`. */
export const worldWith = (t, standIn, options = {}) =>
  worldFor(t, (world) => {
    world.runtime = standIn(world.home);
    return { ...options, config: { ...options.config, runtime: { path: world.runtime.path } } };
  });
