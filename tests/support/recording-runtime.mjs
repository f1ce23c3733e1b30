// Runs the real runtime and logs what the shim sends to it. Started by `recordingRuntime` in stand-ins.mjs.
import { spawn } from "node:child_process";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { frame, onFrames } from "./framing.mjs";

const { real, log, crashOn, crashAfter, refuseWhile, repeatEvents, usageFirst, lateEvent } = JSON.parse(
  process.argv[2],
);
const readsOutput = repeatEvents || usageFirst || refuseWhile || crashAfter || lateEvent;
const child = spawn(real, process.argv.slice(3), { stdio: ["pipe", readsOutput ? "pipe" : "inherit", "inherit"] });
child.on("exit", (code) => process.exit(code ?? 1));
process.stdin.on("end", () => child.stdin.end());

const isRefused = ({ method }) =>
  refuseWhile && fs.existsSync(refuseWhile) && fs.readFileSync(refuseWhile, "utf8") === method;
if (refuseWhile) onFrames(child.stdout, (message) => process.stdout.write(frame(message)));

// The runtime carries the call out, and dies before its answer gets through.
let lastCall;
if (crashAfter) {
  onFrames(child.stdout, (message) => {
    if (lastCall && message.id === lastCall && !message.method) child.kill("SIGKILL");
    else process.stdout.write(frame(message));
  });
}

onFrames(process.stdin, (message) => {
  fs.appendFileSync(log, `${JSON.stringify(message)}\n`);
  if (crashAfter && message.method === crashAfter) lastCall = message.id;
  if (crashOn && message.method === crashOn) child.kill("SIGKILL");
  else if (isRefused(message))
    process.stdout.write(frame({ id: message.id, error: { code: -32603, message: "later" } }));
  else child.stdin.write(frame(message));
});

if (repeatEvents) {
  const said = [];
  onFrames(child.stdout, (message) => {
    process.stdout.write(frame(message));
    if (message.method !== "session.event") return;
    said.push(frame(message));
    process.stdout.write(message.params.event.type === "assistant.message" ? said.join("") : said.at(-1));
  });
}

if (usageFirst) {
  let held;
  onFrames(child.stdout, (message) => {
    const type = message.params?.event?.type;
    if (type === "model.call_start") held = [];
    if (held && type && type !== "assistant.usage") held.push(message);
    else process.stdout.write(frame(message));
    if (type !== "model.call_finished") return;
    for (const event of held) process.stdout.write(frame(event));
    held = undefined;
  });
}

if (lateEvent) {
  let sent = Promise.resolve();
  onFrames(child.stdout, (message) => {
    if (message.params?.event?.type === lateEvent) sent = sent.then(() => sleep(400));
    sent = sent.then(() => process.stdout.write(frame(message)));
  });
}
