// The benchmark's command line. docs/performance.md has the method.
import { execFileSync, fork } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { parseArgs } from "node:util";
import { root, shimPath } from "../support/shim.mjs";
import { fillCache } from "./contenders.mjs";
import { publish, table, verdictOf } from "./report.mjs";
import { gateway } from "./rows/gateway.mjs";
import { redaction } from "./rows/redaction.mjs";
import { burst, chats, first, history, policies, stream, warm } from "./rows/stdio.mjs";
import { usage } from "./rows/usage.mjs";
import { week } from "./rows/week.mjs";

const SHIM_ROWS = { warm, policies, history, chats, first, stream, burst };
const ALL_ROWS = { week, usage, gateway, redaction, ...SHIM_ROWS };
const USAGE = `usage: ./dev bench [ROW...] [--against SHIM] [--repeat N] [--quick] [--publish]

  ROW             ${Object.keys(ALL_ROWS).join(" ")} (default: all)
  --against SHIM  compare with another build of the shim, in the rows from "warm" on; fails if one is over 5% worse
  --repeat N      run those rows N times, on new processes, for less noise (default: 1, or 2 with --against)
  --quick         few samples and a fifth of the sizes, to see that a row works
  --publish       rewrite the table in docs/performance.md; needs a full run`;

function refuse(why) {
  console.error(`error: ${why}\n\n${USAGE}`);
  process.exit(2);
}

function readArguments() {
  const [flag, text] = [{ type: "boolean" }, { type: "string" }];
  const options = { against: text, repeat: text, quick: flag, publish: flag, help: flag };
  try {
    return parseArgs({ options, allowPositionals: true });
  } catch (error) {
    refuse(error.message);
  }
}

function describeSetting() {
  const pinned = JSON.parse(fs.readFileSync(path.join(root, "package.json"), "utf8")).devDependencies;
  const shim = execFileSync(shimPath, ["--version"], { encoding: "utf8" }).trim();
  const machine = `${os.cpus()[0].model}, ${os.availableParallelism()} cores, load ${os.loadavg()[0].toFixed(1)}`;
  const versions = `${shim}, Copilot SDK ${pinned["@github/copilot-sdk"]}, OpenClaw ${pinned.openclaw}`;
  return `Measured on ${new Date().toISOString().slice(0, 10)}: ${machine}; ${versions}.`;
}

const { values: options, positionals } = readArguments();
if (options.help) {
  console.log(USAGE);
  process.exit();
}
const { quick } = options;
const against = options.against && path.resolve(options.against);
const repeat = Number(options.repeat ?? (against ? 2 : 1));
const rows = against ? SHIM_ROWS : ALL_ROWS;
for (const name of positionals) {
  if (!Object.hasOwn(rows, name)) refuse(`there is no row "${name}"${against ? " that compares shims" : ""}`);
}
if (against && !fs.existsSync(against)) refuse(`there is no shim at ${against}`);
if (!Number.isInteger(repeat) || repeat < 1) refuse("--repeat takes a whole number from 1");
if (options.publish && (quick || against || positionals.length)) refuse("--publish takes one full run");
if (process.platform !== "linux") refuse("the benchmark reads CPU time and memory from Linux's /proc");

const report = { setting: describeSetting(), lines: [] };
const folder = fs.mkdtempSync(path.join(os.tmpdir(), "copilot-bench-"));
process.on("exit", () => fs.rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
process.on("SIGINT", () => process.exit(130));
const model = fork(path.join(import.meta.dirname, "model-process.mjs"));
const [modelUrl] = await once(model, "message");
const bench = {
  folder,
  modelUrl,
  against,
  repeat,
  rounds: (full) => (quick ? Math.ceil(full / 5) : full),
  size: (full) => (quick ? full / 5 : full),
};

for (const program of against ? [shimPath, against] : [shimPath]) await fillCache(bench, program);
for (const name of positionals.length ? positionals : Object.keys(rows)) {
  console.error(`==> [${Math.round(process.uptime())} s] ${name}`);
  try {
    report.lines.push(...(await rows[name](bench)));
  } catch (error) {
    console.error(error);
    process.exitCode = 1;
  }
}
model.disconnect();

const file = path.join(root, ".dev", `bench-${new Date().toISOString().replace(/:|\.\d+/g, "")}.json`);
fs.mkdirSync(path.dirname(file), { recursive: true });
fs.writeFileSync(file, JSON.stringify(report));
const results = table(report, { judged: Boolean(against) });
console.log(`${results}\nTook ${Math.round(process.uptime())} s. Every sample is in ${path.relative(root, file)}`);
if (against && report.lines.some((line) => verdictOf(line) === "worse")) process.exitCode = 1;
if (options.publish && process.exitCode) console.error("error: a row failed, so nothing was published");
else if (options.publish) publish(results, path.join(root, "docs/performance.md"));
