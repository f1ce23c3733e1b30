// OpenClaw's HTTP API: a client's tools and request fields, and the routes that this runtime cannot serve.
import assert from "node:assert/strict";
import { until } from "../../gateway.mjs";
import { call, conversationOf, systemPromptOf } from "../job.mjs";
import { RUNTIMES, stage } from "../stage.mjs";

export const assistants = {
  coder: { agent: { tools: { codeMode: true } } },
  "http-responses": { model: { api: "openai-responses" } },
  "http-tls": {},
  // The built-in runtime cannot reach a subscription here, so its half of these jobs runs on a provider's key.
  "http-subscription": { agent: (id) => (id.endsWith("copilot") ? { model: "github-copilot/auto" } : {}) },
};

export function configure(config, { claw }) {
  config.agents.defaults.models["github-copilot/auto"] ??= { agentRuntime: { id: "copilot" } };
  claw.env.OPENCLAW_GITHUB_TOKEN ??= "ghu_plantedHttpJobs01";
  for (const runtime of RUNTIMES) {
    config.models.providers[`http-tls-${runtime}`].request = { tls: { serverName: "localhost" } };
  }
  stage.addPlugin(config, "tool-guard");
}

const TIDE = {
  name: "get_tide",
  description: "The next high tide at a port.",
  parameters: { type: "object", properties: { port: { type: "string" } }, required: ["port"] },
};
const asTools = (...functions) => functions.map((declared) => ({ type: "function", function: declared }));
const tools = asTools(TIDE, { name: "get_time" });
const QUESTION = { role: "user", content: "When is high tide?" };
const SAMPLING = { temperature: 0.3, top_p: 0.8, seed: 7, frequency_penalty: 0.5, presence_penalty: 0.25 };

/** Tool search is on by default, and has the client's tools in its catalog. */
const searched = (id, args) => ({ name: "tool_call", args: { id, args } });
const askTide = (...ports) => ({ tools: ports.map((port) => searched("get_tide", { port })) });
const tideCall = (port) => ["get_tide", { port }];
/** Each runtime has its own words for a call that waits for the client. */
const PENDING_WORDS = [/Tool execution delegated to client/g, /The client runs this tool\.[^"\\]*/g];

function post(chat, route, fields, steps) {
  // GitHub's address has no provider's id in its path, which begins with /chat.
  if (chat.agentId === "http-subscription-copilot") stage.playing.set("chat", chat);
  return chat.post(route, fields, ...steps);
}

/** What a client of chat completions makes of the response, streamed or not. */
async function complete(chat, fields, ...steps) {
  const { status, parts } = await post(chat, "chat/completions", { messages: [QUESTION], ...fields }, steps);
  const error = parts.at(-1).error;
  if (error) return { status, error: error.message };
  const choices = parts.flatMap((part) => part.choices);
  const messages = choices.map(({ message, delta }) => message ?? delta);
  const calls = [];
  for (const { index = calls.length, function: part } of messages.flatMap(({ tool_calls = [] }) => tool_calls)) {
    (calls[index] ??= { name: part.name, json: "" }).json += part.arguments ?? "";
  }
  return {
    text: messages.map(({ content }) => content ?? "").join(""),
    ...(calls.length > 0 && { calls: calls.map(({ name, json }) => [name, JSON.parse(json)]) }),
    finish: choices.at(-1).finish_reason,
  };
}

async function respond(chat, fields, ...steps) {
  const last = (await post(chat, "responses", fields, steps)).parts.at(-1);
  return last.response ?? last;
}

const fieldsOf = (request, names) => Object.fromEntries(names.map((name) => [name, request[name]]));
const differing = (reason, ...parts) => Object.fromEntries(parts.map((part) => [part, reason]));
const waitsFor = (...calls) => ({ text: "", calls, finish: "tool_calls" });

/** The same job, with a whole response and with a stream. */
const streamedOrNot = (name, jobFor) => ({ [name]: jobFor(false), [`${name}, in a stream`]: jobFor(true) });

const TIDE_SCHEMA = { name: "tide", strict: true, schema: { type: "object", properties: {} } };

export const jobs = {
  ...streamedOrNot("several calls of a client's tools are returned in order", (stream) => ({
    play: (chat) =>
      complete(chat, { tools, stream }, { tools: [...askTide("Hull", "Leith").tools, searched("get_time", {})] }),
    expect: { calls: 1, value: waitsFor(tideCall("Hull"), tideCall("Leith"), ["get_time", {}]) },
  })),
  "a client's tool is found by search, and stays out of the system prompt": {
    async play(chat) {
      const search = call("tool_search", { query: "next high tide at a port" });
      const { calls } = await complete(chat, { tools }, search, askTide("Hull"));
      return { calls, inPrompt: systemPromptOf(chat.requests[0]).includes(TIDE.description) };
    },
    mask: [/id="\w+"/g],
    expect: { value: { calls: [tideCall("Hull")], inPrompt: false } },
    check: ({ results }) => assert.match(results[0], /client:client:get_tide/),
  },
  "the next request carries a client's result to the model": {
    async play(chat) {
      const session = { tools, user: `tides-${chat.user.id}` };
      await complete(chat, session, askTide("Hull"));
      const asked = { id: "call_1", type: "function", function: { name: "get_tide", arguments: '{"port":"Hull"}' } };
      const result = { role: "tool", tool_call_id: "call_1", content: "06:10" };
      const messages = [QUESTION, { role: "assistant", tool_calls: [asked] }, result];
      const answer = await complete(chat, { ...session, messages }, { text: "Ten past six." });
      assert.match(conversationOf(chat.requests[1]), /Tool:call_1: 06:10/);
      return answer;
    },
    mask: PENDING_WORDS,
    expect: { calls: 2, value: { text: "Ten past six.", finish: "stop" } },
  },
  "the model reads the result of a host tool that it called beside a client's": {
    play: (chat) => {
      const calls = [...askTide("Hull").tools, ...call("read", { path: "note.txt" }).tools];
      return complete(chat, { tools }, { tools: calls }, { text: "Your note says six." });
    },
    mask: PENDING_WORDS,
    expect: { calls: 2, value: { ...waitsFor(tideCall("Hull")), text: "Your note says six." } },
  },
  "a hook blocks one call of a client's tool and rewrites another": {
    play: async (chat) => [
      await complete(chat, { tools }, askTide("Atlantis"), { text: "No such port." }),
      await complete(chat, { tools }, askTide("dvr", "Hull")),
    ],
    expect: { value: [{ text: "No such port.", finish: "stop" }, waitsFor(tideCall("Dover"), tideCall("Hull"))] },
  },
  "a call that lacks an argument goes back to the model, not to the client": {
    play: (chat) => complete(chat, { tools }, { tools: [searched("get_tide", {})] }, askTide("Hull")),
    mask: [/Invalid client tool arguments: missing required/g, /get_tide needs these arguments:/g],
    expect: { calls: 2, value: waitsFor(tideCall("Hull")) },
  },
  "code mode reaches a client's tool": {
    assistant: "coder",
    play: (chat) => complete(chat, { tools }, call("exec", { code: 'return await get_tide({ port: "Hull" });' })),
    expect: { calls: 1, value: waitsFor(tideCall("Hull")) },
  },
  "a client's tool may not take the name of a core tool, or of another of its own": {
    play: async (chat) => [
      await complete(chat, { tools: asTools({ name: "Exec" }) }),
      await complete(chat, { tools: asTools(TIDE, TIDE) }),
    ],
    expect: { calls: 0, value: Array(2).fill({ status: 400, error: "invalid tool configuration" }) },
  },
  "tool_choice names the tool that the model must call, or withholds them all": {
    async play(chat) {
      const forced = { tools, tool_choice: { type: "function", function: { name: "get_tide" } } };
      const obeyed = await complete(chat, forced, askTide("Hull"));
      assert.match(systemPromptOf(chat.requests[0]), /must call the get_tide tool/);
      const disobeyed = await complete(chat, { tools, tool_choice: "required" }, { text: "At six." });
      const withheld = await complete(chat, { tools, tool_choice: "none" }, askTide("Hull"), { text: "I cannot." });
      return [obeyed.calls, disobeyed.status, withheld];
    },
    mask: [/^[^]*Unknown tool id: get_tide[^]*/g],
    expect: { results: ["…"], value: [[tideCall("Hull")], 502, { text: "I cannot.", finish: "stop" }] },
  },
  ...streamedOrNot("the Responses API returns a call and takes its output", (stream) => ({
    async play(chat) {
      const request = { tools: [{ type: "function", ...TIDE }], stream };
      const first = await respond(chat, { ...request, input: QUESTION.content }, askTide("Hull"));
      const { call_id, name, arguments: json } = first.output.find(({ type }) => type === "function_call");
      const input = [{ type: "function_call_output", call_id, output: "06:10" }];
      const second = await respond(chat, { ...request, input, previous_response_id: first.id }, { text: "6:10." });
      assert.match(conversationOf(chat.requests[1]), /When is high tide\?[^]*06:10/);
      return [name, json, second.output[0].content[0].text];
    },
    mask: PENDING_WORDS,
    expect: { value: ["get_tide", '{"port":"Hull"}', "6:10."] },
  })),

  "sampling, stop and response_format reach the provider, for that request alone": {
    async play(chat) {
      const format = { type: "json_schema", json_schema: { name: "tide", schema: TIDE.parameters } };
      const fields = { ...SAMPLING, max_completion_tokens: 77, stop: ["END"], response_format: format };
      const user = `sampling-${chat.user.id}`;
      await complete(chat, { ...fields, user }, { text: '{"port":"Hull"}' });
      await complete(chat, { user }, { text: "At six." });
      const [first, second] = chat.requests.map((request) => fieldsOf(request, Object.keys(fields)));
      assert.deepEqual(first, fields);
      return second;
    },
    check: ({ value, replies }) => assert.deepEqual([value.stop, replies], [undefined, ['{"port":"Hull"}']]),
  },
  "a provider that speaks Responses gets a client's fields under its own names": {
    assistant: "http-responses",
    async play(chat) {
      const fields = { temperature: 0.3, top_p: 0.8, max_output_tokens: 77 };
      await respond(chat, { ...fields, input: QUESTION.content }, { text: "At six." });
      await complete(chat, { response_format: { type: "json_object" } }, { text: "{}" });
      const [first, second] = chat.requests.splice(0);
      return [fieldsOf(first, Object.keys(fields)), second.text];
    },
    expect: { value: [{ temperature: 0.3, top_p: 0.8, max_output_tokens: 77 }, { format: { type: "json_object" } }] },
  },
  "a reply ends at max_tokens": {
    play: (chat) => complete(chat, { max_tokens: 2 }, { text: "The tide", finish: "length" }),
    check: ({ value, calls }) => assert.deepEqual([value.finish, calls], ["length", 1]),
  },

  "a subscription offers a client's tools, and takes the API's default sampling": {
    assistant: "http-subscription",
    play: (chat) => complete(chat, { tools, temperature: 1, top_p: 1, max_tokens: 4096 }, askTide("Hull")),
    expect: { value: waitsFor(tideCall("Hull")) },
  },
  "a subscription's reply ends at max_tokens or at a stop sequence": {
    assistant: "http-subscription",
    async play(chat) {
      // The provider of the built-in runtime is told the limits, and applies them.
      const reply = (cut) =>
        chat.runtime === "copilot" ? { pieces: ["The tide", " turns at six. E", "ND of it"] } : cut;
      return [
        await complete(chat, { max_tokens: 4 }, reply({ text: "The tide turns at si", finish: "length" })),
        await complete(chat, { stop: " END", stream: true }, reply({ text: "The tide turns at six." })),
      ];
    },
    // OpenClaw adds a notice to a reply that is cut off.
    mask: [/\n\n⚠️ Reply truncated.*/g],
    expect: {
      value: [
        { text: "The tide turns at si…", finish: "length" },
        { text: "The tide turns at six.", finish: "stop" },
      ],
    },
  },
  "a subscription is sent a response's JSON Schema": {
    assistant: "http-subscription",
    async play(chat) {
      const response_format = { type: "json_schema", json_schema: TIDE_SCHEMA };
      await complete(chat, { response_format }, { text: "{}" });
      return chat.requests[0].response_format;
    },
    expect: { value: { type: "json_schema", json_schema: TIDE_SCHEMA } },
  },
  "a subscription refuses sampling and response_format, and names them": {
    assistant: "http-subscription",
    async play(chat) {
      const steps = chat.runtime === "copilot" ? [] : [{ text: "{}" }];
      const fields = { temperature: 0.3, response_format: { type: "json_object" } };
      return [await complete(chat, fields, ...steps), await complete(chat, { ...fields, stream: true }, ...steps)];
    },
    differs: differing("GitHub cannot be sent these fields", "value", "calls", "tools"),
    check({ calls, value }) {
      assert.deepEqual([calls, value[0].status], [0, 400]);
      for (const { error } of value) assert.match(error, /does not take temperature, response_format,/);
    },
  },

  "a provider with TLS settings of its own is handed to the built-in runtime, and the log says so once": {
    assistant: "http-tls",
    async play(chat) {
      const answers = [await complete(chat, {}, { text: "At six." }), await complete(chat, {}, { text: "At noon." })];
      const lines = () => stage.claw.log().match(/^.*http-tls-copilot\/m1 is handed over.*request\.tls/gm);
      return [...answers.map(({ text }) => text), (await until(lines)).length];
    },
    expect: { value: ["At six.", "At noon.", 1] },
  },
};
