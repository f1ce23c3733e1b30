// A runtime for faults that the real one cannot be made to show. Started by `fakeRuntime` in stand-ins.mjs.
// It plays the steps of the prompt's script in order, each with one of these keys, and then goes idle:
//   say: text, count: N (says "0 1 2 ..." in N deltas), emit: {type, data}, permission: kind,
//   tool: name (+ args; announced twice under one request id), spawn: a file for a grandchild's pid,
//   exit: status (+ stderr), untilAbort: true
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { frame, onFrames } from "./framing.mjs";
import { scriptIn } from "./model.mjs";

const { log, protocolVersion } = JSON.parse(process.argv[2]);
const send = (message) => process.stdout.write(frame(message));
const awaited = new Map();
const answerTo = (requestId) => new Promise((resolve) => awaited.set(requestId, resolve));

function emitter(sessionId) {
  return (type, data = {}) => {
    const event = { type, data, id: randomUUID(), timestamp: new Date().toISOString(), parentId: null };
    send({ method: "session.event", params: { sessionId, event } });
  };
}

async function play({ sessionId, prompt }, messageId) {
  const emit = emitter(sessionId);
  const say = (pieces) => {
    const messageId = randomUUID();
    for (const deltaContent of pieces) emit("assistant.message_delta", { messageId, deltaContent });
    emit("assistant.message", { messageId, content: pieces.join(""), toolRequests: [] });
  };
  emit("user.message", { content: prompt, messageId });
  for (const step of scriptIn(prompt)?.steps ?? [{ say: "ok" }]) {
    const requestId = randomUUID();
    if (step.say) say([step.say]);
    if (step.count) say(Array.from({ length: step.count }, (_, n) => `${n} `));
    if (step.emit) emit(step.emit.type, step.emit.data);
    if (step.permission) {
      emit("permission.requested", { requestId, permissionRequest: { kind: step.permission } });
      await answerTo(requestId);
    }
    if (step.tool) {
      const call = { toolCallId: randomUUID(), toolName: step.tool, arguments: step.args ?? {} };
      const toolRequests = [{ toolCallId: call.toolCallId, name: step.tool, arguments: call.arguments }];
      emit("assistant.message", { messageId: randomUUID(), content: "", toolRequests });
      emit("external_tool.requested", { requestId, sessionId, ...call });
      emit("external_tool.requested", { requestId, sessionId, ...call });
      const { result } = await answerTo(requestId);
      const content = result?.textResultForLlm;
      emit("tool.execution_complete", { toolCallId: call.toolCallId, success: true, result: { content } });
    }
    if (step.untilAbort) await answerTo(sessionId);
    if (step.spawn) {
      const child = spawn(process.execPath, ["-e", "setTimeout(() => {}, 60_000)"], { stdio: "ignore" });
      fs.writeFileSync(step.spawn, String(child.pid));
    }
    if (step.exit) {
      fs.writeSync(2, `${step.stderr}\n`);
      process.exit(step.exit);
    }
  }
  emit("session.idle");
}

function open({ sessionId }) {
  const folder = path.join(process.env.COPILOT_HOME, "session-state", sessionId);
  fs.mkdirSync(folder, { recursive: true });
  fs.appendFileSync(path.join(folder, "events.jsonl"), "{}\n");
  return { sessionId };
}

const methods = {
  connect: () => ({ ok: true, protocolVersion, version: "0.0.1" }),
  ping: () => ({ message: "pong", protocolVersion }),
  "session.create": open,
  "session.resume": open,
  "session.send"(params) {
    const messageId = randomUUID();
    setImmediate(play, params, messageId);
    return { messageId };
  },
  "session.abort"({ sessionId }) {
    awaited.get(sessionId)?.();
    setImmediate(emitter(sessionId), "session.idle", { aborted: true });
  },
};

process.stdin.on("end", () => process.exit());
onFrames(process.stdin, (message) => {
  fs.appendFileSync(log, `${JSON.stringify(message)}\n`);
  const { id, method, params } = message;
  if (!method) return;
  send({ id, result: methods[method]?.(params) ?? { success: true } });
  awaited.get(params?.requestId)?.(params);
});
