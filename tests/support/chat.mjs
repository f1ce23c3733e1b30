// One chat with a host that keeps its transcript and gives it back with each prompt.
import { asHistory, lastCall } from "./inspect.mjs";
import { script } from "./model.mjs";
import { tool } from "./shim.mjs";

export const calling = (...names) => ({ tools: names.map((name) => ({ name })) });

/** The error with which a provider of each dialect says that a request is too long. */
export const OVERFLOWS = {
  "openai-completions": {
    error: { code: "context_length_exceeded", message: "This model's maximum context length is 8192 tokens." },
  },
  "openai-responses": {
    error: { code: "context_length_exceeded", message: "Your input exceeds the context window of this model." },
  },
  "anthropic-messages": {
    type: "error",
    error: { type: "invalid_request_error", message: "prompt is too long: 9000 tokens > 8192 maximum" },
  },
};
export const FILTERED = {
  error: { code: "content_filter", message: "The prompt triggered the content management policy." },
};
export const BAD_IMAGE = { error: { code: "image_parse_error", message: "You uploaded an unsupported image." } };

export class Chat {
  #world;
  #fields;
  #shims = new Set();

  constructor(world, fields) {
    this.#world = world;
    this.#fields = { sessionId: "s", tools: [tool("t")], ...fields };
  }

  /** What every shim of this chat has written, each key once. */
  get transcript() {
    const entries = [...this.#shims].flatMap((shim) => shim.transcriptOf(this.#fields.sessionId));
    return [...new Map(entries.map((entry) => [entry.key, entry])).values()];
  }

  /** The model's last request, as text. */
  get seen() {
    return JSON.stringify(lastCall(this.#world).body);
  }

  attempt(fields) {
    this.#shims.add(this.#world.shim);
    return this.#world.byok({ history: asHistory(this.transcript), ...this.#fields, ...fields });
  }

  /** The script is always there, so that one in a recap is not played again. */
  say(words, steps = [], fields = {}) {
    return this.#world.shim.run(this.attempt({ prompt: words + script(...steps), ...fields }));
  }

  compact() {
    return this.#world.shim.call("session/compact", this.attempt({ prompt: undefined }));
  }
}
