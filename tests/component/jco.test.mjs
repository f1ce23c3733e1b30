// The same component and the same tables as in wasmtime, but in Node, with imports written in JavaScript.
import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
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

function run({ call, args, fingerprints, expect }) {
  const exports = instantiate(compile, {
    "wasi:clocks/wall-clock": { now: () => ({ seconds: 1000n, nanoseconds: 0 }) },
    "copilot:harness/log": { write() {} },
    "copilot:harness/credentials": { fingerprint: (source) => fingerprints?.[source.val ?? source.tag] },
  });
  const [name, func] = call.replace(/-(.)/g, (_, letter) => letter.toUpperCase()).split(".");
  if (func === "step") return new exports.turn.Machine(args[0]).step(args[1]);
  try {
    const value = exports[name][func](...args);
    return ["ok", "err"].includes(expect?.tag) ? { tag: "ok", val: value } : value;
  } catch (error) {
    if (!error.payload) throw error;
    return { tag: "err", val: error.payload };
  }
}

/** The part of `actual` that `expected` speaks of, so that a failure shows as a diff. */
function project(actual, expected) {
  if (typeof actual === "bigint") return Number(actual);
  if (actual === undefined || expected === null || typeof expected !== "object") return actual ?? null;
  if (typeof actual === "string") {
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
    for (const one of table) {
      assert.deepEqual({ [one.name]: project(run(one), one.expect) }, { [one.name]: one.expect });
    }
  });
}
