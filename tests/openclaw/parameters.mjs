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
  return {
    ...fields,
    forms: sortedSet(forms),
    instructions: typeof instructions,
    cacheMarks: sortedSet(marked),
    tools: tools.toSorted((a, b) => (a.function ?? a).name.localeCompare((b.function ?? b).name)),
  };
}

/** Each takes a difference away from `ours` and `theirs`, and is named by its reason. */
const DIFFERENCES = {
  "each chat has its own cache key"(...both) {
    for (const request of both) if (request.prompt_cache_key) request.prompt_cache_key = "the chat's";
  },
};

/** Ours and theirs, less the known differences. */
export function agreedParameters(ourBody, theirBody, row) {
  const [ours, theirs] = [ourBody, theirBody].map(parametersOf);
  for (const allow of Object.values(DIFFERENCES)) allow(ours, theirs, row);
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
