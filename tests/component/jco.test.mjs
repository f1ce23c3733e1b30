// The same component and the same tables as in wasmtime, but in Node, with imports written in JavaScript.
import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { isDeepStrictEqual } from "node:util";
import { cases } from "../cases/all.mjs";
import { jco, stock } from "./fixtures.mjs";

const folder = fs.mkdtempSync(path.join(os.tmpdir(), "copilot-jco-"));
after(() => fs.rmSync(folder, { recursive: true }));
fs.writeFileSync(path.join(folder, "copilot.wasm"), stock);
fs.writeFileSync(path.join(folder, "package.json"), '{"type":"module"}');
jco(folder, "transpile", "copilot.wasm", "--instantiation", "sync", "--no-typescript", "--out-dir", ".");
const { instantiate } = await import(pathToFileURL(path.join(folder, "copilot.js")));

const modules = {};
const compile = (file) => (modules[file] ??= new WebAssembly.Module(fs.readFileSync(path.join(folder, file))));

/** Plays the shim's part in a script. tests/cases/scripts.mjs says how. */
function play(turn, { watch, inputs, answers }) {
  const [seen, queues, later] = [[], structuredClone(answers), [inputs]];
  for (let given = []; given;) {
    const actions = turn.step({ elapsedMs: 0 }, given);
    seen.push(...actions.map((action) => (["query", "show"].includes(action.tag) ? action.val : action)));
    const queue = actions.at(-1)?.tag === "query" && queues[actions.at(-1).val.tag];
    given = queue ? [{ tag: "answer", val: queue.length > 1 ? queue.shift() : queue[0] }] : later.pop();
  }
  return seen.filter(({ tag }) => watch.includes(tag));
}

function run({ call, args, fingerprints, expect }) {
  const exports = instantiate(compile, {
    "wasi:clocks/wall-clock": { now: () => ({ seconds: 1000n, nanoseconds: 0 }) },
    "copilot:harness/log": { write() {} },
    "copilot:harness/credentials": { fingerprint: (source) => fingerprints?.[source.val ?? source.tag] },
  });
  const [name, func, method] = call.replace(/-(.)/g, (_, letter) => letter.toUpperCase()).split(".");
  if (func === "turn") return play(new exports.chat.Turn(args[0]), args[1]);
  try {
    const value = method ? new exports.provider.Call(args[0])[method](...args.slice(1)) : exports[name][func](...args);
    return ["ok", "err"].includes(expect?.tag) ? { tag: "ok", val: value } : value;
  } catch (error) {
    if (!error.payload) throw error;
    return { tag: "err", val: error.payload };
  }
}

/** The part of `actual` that `expected` speaks of, so that a failure shows as a diff. */
function project(actual, expected) {
  if (typeof actual === "bigint") return Number(actual);
  if (actual === undefined || actual === null || expected === null || typeof expected !== "object")
    return actual ?? null;
  if (typeof actual === "string") {
    if (expected.$json) return { $json: project(JSON.parse(actual), expected.$json) };
    const holds = (part) => actual.includes(part);
    return expected.$has?.every(holds) && !expected.$lacks?.some(holds) ? expected : actual;
  }
  if (Array.isArray(actual)) return actual.map((item, at) => project(item, expected[at]));
  // jco gives a list of numbers as a typed array.
  if (ArrayBuffer.isView(actual)) return [...actual];
  return Object.fromEntries(Object.keys(expected).map((key) => [key, project(actual[key], expected[key])]));
}

for (const [call, table] of Map.groupBy(cases, (one) => one.call)) {
  test(`${call} passes its ${table.length} cases through jco`, () => {
    const results = table.map((one) => ({ ...one, found: project(run(one), one.expect) }));
    const wrong = results.filter(({ found, expect }) => !isDeepStrictEqual(found, expect));
    assert.deepEqual(
      wrong.map(({ name, found }) => [name, found]),
      wrong.map(({ name, expect }) => [name, expect]),
    );
  });
}
