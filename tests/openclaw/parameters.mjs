// What two runtimes' requests are compared by, and where they may differ.
import { scriptIn } from "../support/model.mjs";

const sortedSet = (items) => [...new Set(items)].sort();

/** A request's fields and its tools, and of its conversation only the form: the words are each runtime's own. */
function parametersOf({ messages, input, system, instructions, tools, ...fields }) {
  const items = messages ?? input;
  const forms = items.flatMap(({ role, type, ...item }) => [
    ...Object.keys(item).map((key) => `${role ?? type}.${key}`),
    ...(item.tool_calls ?? []).flatMap((call) => Object.keys(call).map((key) => `call.${key}`)),
  ]);
  const marked = JSON.stringify([system, items]).match(/"cache_control":\{[^}]*\}/g);
  const toolMarks = tools.map((tool) => tool.cache_control);
  for (const tool of tools) delete tool.cache_control;
  return {
    ...fields,
    toolMarks,
    forms: sortedSet(forms),
    instructions: typeof instructions,
    cacheMarks: sortedSet(marked),
    tools: tools.toSorted((a, b) => (a.function ?? a).name.localeCompare((b.function ?? b).name)),
  };
}

/** Each takes a difference away from `ours` and `theirs`, and is named by its reason. */
const DIFFERENCES = {
  "each chat has its own cache key"(ours, theirs) {
    for (const request of [ours, theirs]) if (request.prompt_cache_key) request.prompt_cache_key = "the chat's";
  },

  "the runtime writes a schema's constraints into its description, and OpenClaw checks them either way"(ours, theirs) {
    const outline = ({ type, required = [], enum: choices, properties = {}, items, anyOf = [] }) => ({
      type: anyOf.length > 0 ? "several" : type,
      required,
      choices,
      properties: Object.entries(properties).map(([name, schema]) => [name, outline(schema)]),
      inner: [items ?? [], anyOf].flat().map(outline),
    });
    for (const tool of [...ours.tools, ...theirs.tools].map((tool) => tool.function ?? tool)) {
      const field = tool.input_schema ? "input_schema" : "parameters";
      tool[field] = outline(tool[field]);
    }
  },

  "the runtime speaks Ollama's /v1 route, which has other names and no context size; doctor says so"(ours, theirs) {
    if (!theirs.options) return;
    const { num_predict, temperature, top_p, seed } = theirs.options;
    const fields = { max_tokens: num_predict, temperature, top_p, seed, reasoning_effort: theirs.think || "none" };
    Object.assign(theirs, JSON.parse(JSON.stringify(fields)), { stream_options: { include_usage: true } });
    for (const own of ["options", "think", "truncate", "shift"]) delete theirs[own];
    theirs.forms = sortedSet(theirs.forms.map((form) => (form === "tool.tool_name" ? "call.type" : form)));
  },
};

/** Ours and theirs, less the known differences. */
export function agreedParameters(ourBody, theirBody) {
  const [ours, theirs] = [ourBody, theirBody].map((body) => parametersOf(structuredClone(body)));
  for (const allow of Object.values(DIFFERENCES)) allow(ours, theirs);
  return [ours, theirs];
}

/** Ollama's own API, which only the built-in runtime calls. It answers in one line. */
export function serveOllama(model) {
  model.otherRoutes = (path, { model: name, messages }) => {
    if (!path.endsWith("/api/chat")) return undefined;
    const prompt = messages.findLastIndex(({ role, content }) => role === "user" && scriptIn(content));
    const replies = messages.slice(prompt).filter(({ role }) => role === "assistant").length;
    const { text = "", tools = [] } = scriptIn(messages[prompt]?.content ?? "")?.steps[replies] ?? { text: "ok" };
    const tool_calls = tools.map(({ name, args }) => ({ function: { name, arguments: args } }));
    return { model: name, message: { role: "assistant", content: text, tool_calls }, done: true, done_reason: "stop" };
  };
}
