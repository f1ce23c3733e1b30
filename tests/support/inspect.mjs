// Views of results, model requests, files and processes, in shapes that tests compare whole.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { until } from "./shim.mjs";

/** One pixel. */
export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

export function succeeded(result) {
  assert.equal(result.status, "ok", JSON.stringify(result.error ?? result));
  return result;
}

/** Returns the result's error. */
export function failed(result, code) {
  assert.deepEqual([result.status, result.error?.code], ["error", code], JSON.stringify(result.error ?? result));
  return result.error;
}

export function assertIncludes(text, ...parts) {
  for (const part of parts) assert.ok(text.includes(part), `${JSON.stringify(part)} is not in: ${text.slice(0, 2000)}`);
}

export function assertLacks(text, ...parts) {
  for (const part of parts) assert.ok(!text.includes(part), `${JSON.stringify(part)} is in: ${text.slice(0, 2000)}`);
}

export const occurrences = (text, part) => text.split(part).length - 1;
/** The code of a failed result, or the status of any other. */
export const outcomeOf = (result) => result.error?.code ?? result.status;
export const noticeKinds = (result) => result.notices.map(({ kind }) => kind);

/** The text of a message's content, without scripts and the notes that the runtime puts in front of a prompt. */
export function textOf(content) {
  const text = Array.isArray(content) ? content.map((part) => part.text ?? "").join("") : (content ?? "");
  return text.replace(/^(<(current_datetime|tools_changed_notice)>.*?<\/\2>\n\n)+/s, "").replace(/@@[0-9a-f]+@@/g, "");
}

/** A chat-completions request after its system prompt, as "role: text" lines. Tool calls read "<name>". */
export const conversation = (call) =>
  call.body.messages
    .filter(({ role }) => role !== "system")
    .map(({ role, content, tool_calls = [] }) => {
      const calls = tool_calls.map((use) => `<${use.function.name}>`).join("");
      return `${role}: ${textOf(content)}${calls}`;
    });

export const lastCall = (world) => world.model.calls().at(-1);
export const lastConversation = (world) => conversation(lastCall(world));
export const offeredTools = (call) => (call.body.tools ?? []).map((tool) => tool.function?.name ?? tool.name).sort();
export const isCompaction = (body) =>
  textOf((body.messages ?? body.input).at(-1).content).includes("create a detailed summary");

/** The distinct tokens that reached the mock GitHub. */
export const tokensSeen = (log) => [
  ...new Set(log.flatMap(({ headers }) => headers.authorization?.replace(/^\S+ /, "") ?? [])),
];

/** Transcript entries in the form of `conversation`. */
export const transcriptLines = (entries) =>
  entries.map(({ message: { role, content } }) => {
    const calls = Array.isArray(content) ? content.filter(({ type }) => type === "toolCall") : [];
    return `${role}: ${textOf(content)}${calls.map(({ name }) => `<${name}>`).join("")}`;
  });

/** Transcript entries as a host would hand them back in `history`. */
export const asHistory = (entries) => entries.map(({ key, message }) => ({ ...message, idempotencyKey: key }));

export function filesUnder(folder) {
  if (!fs.existsSync(folder)) return [];
  return fs
    .readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => path.join(entry.parentPath, entry.name));
}

export const filesHolding = (folder, text) => filesUnder(folder).filter((file) => fs.readFileSync(file).includes(text));

export function writeFile(file, content, options) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, content, options);
  return file;
}

export const writeProgram = (file, body) => writeFile(file, `#!/bin/sh\n${body}\n`, { mode: 0o755 });

export const runtimesOf = async (shim) => (await shim.call("status")).runtimes;

function statOf(pid) {
  try {
    const [state, parent] = fs.readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ");
    return { state, parent: Number(parent) };
  } catch {
    return undefined;
  }
}

/** A zombie counts as dead: a container's first process may never reap it. */
export const isAlive = (pid) => (statOf(pid)?.state ?? "Z") !== "Z";

export const childrenOf = (pid) =>
  fs
    .readdirSync("/proc")
    .map(Number)
    .filter((other) => other && statOf(other)?.parent === pid && isAlive(other));

/** The command line and environment of a process that the test's shim started. */
export function launchOf(pid) {
  const words = (name) => fs.readFileSync(`/proc/${pid}/${name}`, "utf8").split("\0").filter(Boolean);
  const env = Object.fromEntries(words("environ").map((entry) => entry.split(/=(.*)/s, 2)));
  return { args: words("cmdline"), env };
}

/** Makes the shim's calls of `method` wait until `release(answer)`. `reached()` waits for the first one's params. */
export function hold(shim, method) {
  const { promise, resolve } = Promise.withResolvers();
  let first;
  shim.handlers[method] = (params) => {
    first ??= params;
    return promise;
  };
  return { reached: () => until(() => first), release: resolve };
}

/** A string in the form of an Anthropic key. It is put together here, so that no scanner takes it for a real one. */
export const inventKey = (lastFour) => ["sk", "ant", "api03", "Ab3dEf6h".repeat(6) + lastFour].join("-");
