// What a chat-completions request costs, in bytes of its JSON.

const json = (parts) => Buffer.from(parts.map((part) => JSON.stringify(part)).join(""));

/** All that follows the system prompt. */
export const historyBytes = ({ messages }) => json(messages.slice(1)).length;

/** In the order in which a provider reads it. */
const promptOf = ({ tools = [], messages }) => json([...tools, ...messages]);

function sharedBytes(a, b) {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/** The bytes that a cache of every earlier request's prefixes cannot serve. */
export function uncachedBytes(requests) {
  const prompts = requests.map(promptOf);
  const cached = (prompt, index) => Math.max(0, ...prompts.slice(0, index).map((seen) => sharedBytes(prompt, seen)));
  return prompts.reduce((sum, prompt, index) => sum + prompt.length - cached(prompt, index), 0);
}
