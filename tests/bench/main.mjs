// The benchmark's command line. docs/performance.md has the method.
import { execFileSync, fork } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { parseArgs } from "node:util";
import { root, shimPath } from "../support/shim.mjs";
import { publish } from "./publish.mjs";
import { memory, scaling, start } from "./rows/footprint.mjs";
import { gateway } from "./rows/gateway.mjs";
import { policies } from "./rows/policies.mjs";
import { resume, telegram } from "./rows/spending.mjs";
import { swap } from "./rows/swap.mjs";
import { burst, chats, first, history, idle, paced, warm } from "./rows/turns.mjs";
import { tables } from "./table.mjs";
import { ROUTES } from "./workload.mjs";

const ROWS = {
  telegram,
  resume,
  warm,
  history,
  chats,
  first,
  idle,
  burst,
  paced,
  gateway,
  start,
  memory,
  scaling,
  swap,
  policies,
};
/** These run once. They choose their own routes, or cost the same on either. */
const UNROUTED = [telegram, gateway, start, policies];
const USAGE = `usage: ./dev bench [ROW...] [--quick] [--publish]

  ROW        ${Object.keys(ROWS).join(" ")} (default: all)
  --quick    few samples and a fifth of the sizes, to see that a row works
  --publish  rewrite the results in docs/performance.md and draw its chart; needs a full run`;

function refuse(why) {
  console.error(`error: ${why}\n\n${USAGE}`);
  process.exit(2);
}

function readArguments() {
  const flag = { type: "boolean", default: false };
  try {
    return parseArgs({ options: { quick: flag, publish: flag, help: flag }, allowPositionals: true });
  } catch (error) {
    refuse(error.message);
  }
}

function describeSetting(quick) {
  const pinned = JSON.parse(fs.readFileSync(path.join(root, "package.json"), "utf8")).devDependencies;
  const shim = execFileSync(shimPath, ["--version"], { encoding: "utf8" }).trim();
  return {
    date: new Date().toISOString().slice(0, 10),
    cpu: os.cpus()[0].model,
    cores: os.availableParallelism(),
    memoryGb: Math.round(os.totalmem() / 2 ** 30),
    system: `${os.type()} ${process.arch}`,
    load: os.loadavg()[0].toFixed(1),
    versions: `${shim}, Copilot SDK ${pinned["@github/copilot-sdk"]} with its bundled runtime, OpenClaw ${pinned.openclaw}, Node ${process.versions.node}`,
    quick,
  };
}

/** Gives the lines of the rows that ran. A row that fails is reported, and costs the run its exit status. */
async function runRows(names, bench) {
  const lines = [];
  for (const name of names) {
    for (const route of UNROUTED.includes(ROWS[name]) ? [undefined] : ROUTES) {
      console.error(`==> [${Math.round(process.uptime())} s] ${name}${route ? `, ${route}` : ""}`);
      try {
        lines.push(...(await ROWS[name](bench, route)).map((line) => ({ row: name, route, ...line })));
      } catch (error) {
        console.error(error);
        process.exitCode = 1;
      }
    }
  }
  return lines;
}

const { values: options, positionals } = readArguments();
const { quick } = options;
if (options.help) {
  console.log(USAGE);
  process.exit();
}
for (const name of positionals) if (!Object.hasOwn(ROWS, name)) refuse(`there is no row "${name}"`);
if (options.publish && (quick || positionals.length)) refuse("--publish takes its figures from one full run");
if (process.platform !== "linux") refuse("the benchmark reads CPU time and memory from Linux's /proc");

const setting = describeSetting(quick);
const folder = fs.mkdtempSync(path.join(os.tmpdir(), "copilot-bench-"));
process.on("exit", () => fs.rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
process.on("SIGINT", () => process.exit(130));
const model = fork(path.join(import.meta.dirname, "model-process.mjs"));
const [modelUrl] = await once(model, "message");

const lines = await runRows(positionals.length ? positionals : Object.keys(ROWS), {
  folder,
  modelUrl,
  rounds: (full) => (quick ? Math.ceil(full / 5) : full),
  size: (full) => (quick ? full / 5 : full),
});
model.disconnect();

const report = { setting, seconds: Math.round(process.uptime()), lines };
const file = path.join(root, ".dev", `bench-${new Date().toISOString().replace(/:|\.\d+/g, "")}.json`);
fs.mkdirSync(path.dirname(file), { recursive: true });
fs.writeFileSync(file, JSON.stringify(report));
console.log(`${tables(report)}\n\nTook ${report.seconds} s. Every sample is in ${path.relative(root, file)}`);
if (options.publish && process.exitCode) console.error("error: a row failed, so nothing was published");
else if (options.publish) publish(report, path.join(root, "docs"));
