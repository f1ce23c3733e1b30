// Only the host's tools exist, whatever they are called. The runtime takes some names for its own even when the host
// declares them, and each release takes others, so the names to try come from the runtime itself.
import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { lastCall, offeredTools, textOf } from "../support/inspect.mjs";
import { namesKnownTo } from "../support/runtime-names.mjs";
import { runtimes, startWorld, textResult, tool } from "../support/shim.mjs";

/** The runtime chooses its tools by the model's family, and writes them out by the dialect. */
const MODELS = [
  { id: "acme-1", api: "openai-completions" },
  { id: "gpt-5-codex", api: "openai-responses" },
  { id: "claude-sonnet-4.5", api: "anthropic-messages" },
];
/** A call costs the runtime more, the more of them a turn has. */
const NAMES_PER_TURN = 48;
/** OpenClaw's prompts and skills speak of its tools by name. */
const OPENCLAW_NAMES = `
  ls read write edit apply_patch exec process code_execution web_search web_fetch x_search memory_search memory_get
  sessions sessions_list sessions_history sessions_search sessions_send sessions_spawn sessions_yield session_status
  subagents agents_list agents_wait browser terminal canvas message gateway nodes computer ask_user view_image
  image_generate tts pdf tool_search tool_describe tool_call grep rg find`
  .trim()
  .split(/\s+/);

const worlds = {};
const known = [];
after(() => Promise.all(Object.values(worlds).map((world) => world.close())));
for (const [build, path] of Object.entries(runtimes)) {
  worlds[build] = await startWorld({ config: { runtime: { path } } });
  const ids = MODELS.map(({ id }) => id);
  known.push(await namesKnownTo(path, worlds[build].home, ids));
}
// One build may act on a name that only the other one spells out.
const fromBoth = (kind) => [...new Set(known.flatMap((names) => names[kind]))].sort();
const [builtIn, varying, mentioned] = ["builtIn", "varying", "mentioned"].map(fromBoth);

const toolsIn = (body) =>
  (body.tools ?? [])
    .map((offer) => offer.function ?? offer)
    .map(({ name, description, parameters, input_schema }) => ({
      name,
      description,
      parameters: parameters ?? input_schema,
    }));

const resultsIn = (body) =>
  (body.messages ?? body.input)
    .flatMap((item) => [item, ...(Array.isArray(item.content) ? item.content : [])])
    .filter(({ role, type }) => role === "tool" || ["function_call_output", "tool_result"].includes(type))
    .map(({ content, output }) => textOf(content ?? output));

/** Plays a turn whose model calls each of these host tools once, and tells what went wrong, if anything did. */
async function faultWith(world, model, names) {
  const tools = names.map((name) => tool(name));
  const argumentsFor = ({ description }) => ({ value: description });
  const requests = [];
  world.model.intercept = (body) => {
    if (requests.push(body) > 1) return { text: "end" };
    // Anything else that is offered would be the runtime's own, and is not to be run.
    const own = toolsIn(body).filter((offer) => tools.some(({ description }) => description === offer.description));
    return own.length > 0 ? { tools: own.map((offer) => ({ name: offer.name, args: argumentsFor(offer) })) } : {};
  };
  const attempt = world.byok({ model: world.byokModel(model), tools, askUser: false });
  const calls = [];
  world.shim.handlers["tool/call"] = (call) => {
    calls.push([call.name, call.args]);
    return textResult(`${call.name} ran`);
  };
  const result = await world.shim.run(attempt);
  if (result.status !== "ok") return `the turn failed: ${result.error?.message}`;

  const same = (...lists) =>
    isDeepStrictEqual(...lists.map((list) => new Set(list))) && lists[0].length === names.length;
  const offered = toolsIn(requests[0]);
  const shapeOf = ({ description, parameters }) => ({ description, parameters });
  if (!same(offered.map(shapeOf), tools.map(shapeOf))) return `the offer was [${offered.map(({ name }) => name)}]`;
  const expectedCalls = tools.map((declared) => [declared.name, argumentsFor(declared)]);
  if (!same(calls, expectedCalls)) return `the host got the calls ${JSON.stringify(calls)}`;
  if (requests.length !== 2 || result.text !== "end") return `the turn ended after ${requests.length} model call(s)`;
  const [results, expectedResults] = [resultsIn(requests[1]), names.map((name) => `${name} ran`)];
  if (!same(results, expectedResults)) return `the model got the results ${JSON.stringify(results)}`;
}

/** Halves each group that goes wrong until the names to blame are left. */
async function offenders(world, model, groups) {
  const found = [];
  for (const names of groups) {
    const fault = await faultWith(world, model, names);
    if (!fault) continue;
    const halves = names.length > 1 ? [names.slice(0, names.length >> 1), names.slice(names.length >> 1)] : [];
    const narrowed = await offenders(world, model, halves);
    found.push(...(narrowed.length > 0 ? narrowed : [`${names}: ${fault}`]));
  }
  return found;
}

test("the search finds tools that the runtime lists nowhere", () => {
  // Were the library laid out anew, the tests below would pass for want of names. Each is found in another way.
  const samples = ["extensions_manage", "open_canvas", "get_context_remaining", "report_dreaming_artifact"];
  const missed = samples.filter((name) => !mentioned.includes(name));
  assert.deepEqual(missed, []);
  assert.notDeepEqual(varying, []);
});

describe("tool names", { concurrency: true }, () => {
  for (const [build, world] of Object.entries(worlds)) {
    describe(`on the ${build} build`, { concurrency: false }, () => {
      for (const model of MODELS) {
        test(`a built-in's name means the host's tool to ${model.id}`, async () => {
          // A name can switch on its counterpart for another family, which does not show if the host declares both.
          const groups = [builtIn.filter((name) => !varying.includes(name)), ...varying.map((name) => [name])];
          assert.deepEqual(await offenders(world, model, groups), []);
        });
      }

      test("any other name that the runtime knows means the host's tool", async (t) => {
        const names = mentioned.filter((name) => !builtIn.includes(name));
        t.diagnostic(`${names.length} names`);
        const groups = Object.values(Object.groupBy(names, (_, n) => Math.floor(n / NAMES_PER_TURN)));
        assert.deepEqual(await offenders(world, MODELS[0], groups), []);
      });

      test("OpenClaw's tools work, and keep their names", async () => {
        for (const model of MODELS) {
          assert.deepEqual(await offenders(world, model, [OPENCLAW_NAMES]), []);
          assert.deepEqual(offeredTools(lastCall(world)), OPENCLAW_NAMES.toSorted());
        }
      });
    });
  }
});
