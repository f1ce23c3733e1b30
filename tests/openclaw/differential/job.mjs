// Plays a job on both runtimes, and compares what the user saw and what the model got. A job has:
//   assistant   the name of the assistant, by default "plain"
//   phase       1 or more if it leaves the config changed, and so must follow the jobs of lower phases
//   oursOnly    why the built-in runtime cannot play it. The record is then only held to `expect` and `check`.
//   play        async (chat) => value, called for both runtimes at once
//   expect      a part of the record (see `recordOf`), so that two runtimes that fail alike do not pass
//   mask        patterns for text that differs by chance, such as a process id
//   differs     {part of the record: reason}, for a difference that docs/compatibility.md lists
//   check       (ours, theirs) => void, for assertions on the two records
import assert from "node:assert/strict";
import { textOf } from "../gateway.mjs";
import { Chat } from "./chat.mjs";
import { RUNTIMES, stage } from "./stage.mjs";

/** The step in which the model calls one tool. */
export const call = (name, args) => ({ tools: [{ name, args }] });

export const toolNamesOf = ({ tools = [] }) => tools.map((tool) => tool.function.name).sort();
/** In the order of the calls. Copilot's runtime lists the results of one round in the order in which they came. */
export const toolResultsOf = ({ messages }) =>
  messages
    .flatMap(({ tool_calls = [] }) => tool_calls)
    .map(({ id }) => textOf(messages.find(({ tool_call_id }) => tool_call_id === id)));
export const systemPromptOf = ({ messages }) => textOf(messages[0]);
/** All that the model reads after its system prompt. */
export const conversationOf = ({ messages }) => messages.slice(1).map(textOf).join("\n");

const imagesOf = ({ messages }) =>
  messages.flatMap(({ content }) => content).filter((block) => block?.type === "image_url").length;

function recordOf(chat, value, masks = []) {
  const last = chat.requests.at(-1) ?? { messages: [] };
  const record = {
    seen: chat.seen,
    calls: chat.requests.length,
    // The runtime's own ask_user is offered directly, where OpenClaw puts its own behind tool search.
    tools: toolNamesOf(last).filter((name) => name !== "ask_user"),
    results: toolResultsOf(last),
    replies: last.messages.filter(({ role }) => role === "assistant").map(textOf),
    images: imagesOf(last),
    value,
  };
  const hide = (text) =>
    masks.reduce(
      (rest, mask) => rest.replaceAll(mask, "…"),
      text.replaceAll(chat.agentId, "AGENT").replaceAll(chat.accountId, "AGENT"),
    );
  return JSON.parse(JSON.stringify(record), (_, item) => (typeof item === "string" ? hide(item) : item));
}

/** Gives `{chat, record}` for each runtime, or `{chat, error}`. */
function play(job) {
  const playOn = async (runtime) => {
    const twin = stage.assistants[job.assistant ?? "plain"][runtime];
    assert.ok(twin.users.length > 0, "the assistant has more jobs than stage.mjs has USERS");
    const chat = new Chat(runtime, twin, twin.users.shift());
    stage.playing.set(chat.provider, chat);
    try {
      return { chat, record: recordOf(chat, await job.play(chat), job.mask) };
    } catch (cause) {
      const state = `after ${chat.requests.length} model calls and the messages ${JSON.stringify(chat.seen)}`;
      return { chat, error: new Error(`on the runtime ${runtime}, ${state}: ${cause.message}`, { cause }) };
    }
  };
  return Promise.all((job.oursOnly ? ["copilot"] : RUNTIMES).map(playOn));
}

function compare({ expect, differs = {}, check }, outcomes) {
  for (const { chat, error } of outcomes) {
    if (error) throw error;
    assert.deepEqual(chat.steps, [], `the runtime ${chat.runtime} left replies of the model unused`);
  }
  const [theirs, ours = theirs] = outcomes.map(({ record }) => record);
  const without = (record) => Object.fromEntries(Object.entries(record).filter(([part]) => !(part in differs)));
  assert.deepEqual(without(ours), without(theirs));
  for (const part of Object.keys(differs)) assert.notDeepEqual(ours[part], theirs[part], `${part} no longer differs`);
  assert.ok(expect ?? check, "a job needs `expect` or `check`");
  for (const [part, value] of Object.entries(expect ?? {})) assert.deepEqual({ [part]: ours[part] }, { [part]: value });
  check?.(ours, theirs);
}

/** On a busy machine, one of OpenClaw's threads may give up waiting for its state database, and drop a message. */
const contentions = () => stage.claw.log().split("owns state-lifecycle").length;

export async function runJob(job) {
  const before = contentions();
  try {
    compare(job, await play(job));
  } catch (error) {
    if (contentions() === before) throw error;
    compare(job, await play(job));
  }
}
