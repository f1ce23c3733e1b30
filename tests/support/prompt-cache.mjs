// Anthropic's prompt cache and its published rates for Claude Sonnet 4.6, applied to requests of the Messages API.
import { createHash } from "node:crypto";

/** Dollars for a million tokens. */
export const RATES = { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75, cacheWrite1h: 6 };
const MIN_PREFIX_TOKENS = 1024;
const MAX_BREAKPOINTS = 4;
/** A breakpoint finds an entry that was written at most this many blocks before it. */
const LOOKBACK_BLOCKS = 20;
const LIFETIME_MINUTES = { "5m": 5, "1h": 60 };

export const tokensIn = (value) => Math.ceil(Buffer.byteLength(JSON.stringify(value)) / 4);

const listOf = (content = []) => (typeof content === "string" ? [{ type: "text", text: content }] : content);

/** What the model reads of a block. */
const meaningOf = ({ name, description, input_schema, text, id, input, tool_use_id, content, thinking }) =>
  [name, description, input_schema, text, id, input, tool_use_id, content && listOf(content).map(meaningOf), thinking] //
    .filter((part) => part !== undefined);

/** Each prefix of a request, in the order in which the provider reads it. */
function prefixesOf({ model, tools = [], system, messages }) {
  const blocks = [
    ...tools.map((block) => ({ role: "tool", block })),
    ...listOf(system).map((block) => ({ role: "system", block })),
    ...messages.flatMap(({ role, content }) => listOf(content).map((block) => ({ role, block }))),
  ];
  const hash = createHash("sha256").update(model);
  let tokens = 0;
  return blocks.map(({ role, block }) => {
    const meaning = meaningOf(block);
    tokens += tokensIn(meaning);
    const id = hash.update(JSON.stringify([role, meaning])).copy();
    return { id: id.digest("hex"), tokens, ttl: block.cache_control && (block.cache_control.ttl ?? "5m") };
  });
}

/** One account's cache. */
export class PromptCache {
  #entries = new Map();

  /** The tokens of a request that is made at this minute, under the names of `RATES`. */
  use(request, minute) {
    const prefixes = prefixesOf(request);
    const marked = prefixes.filter(({ ttl }) => ttl);
    if (marked.length > MAX_BREAKPOINTS || /5m.*1h/.test(marked.map(({ ttl }) => ttl).join()))
      throw new Error(`Anthropic refuses these breakpoints: ${marked.map(({ ttl }) => ttl)}`);
    const breakpoints = marked.filter(({ tokens }) => tokens >= MIN_PREFIX_TOKENS);
    const isInReach = (at) => prefixes.slice(at, at + LOOKBACK_BLOCKS).some((later) => breakpoints.includes(later));
    const hit = prefixes.findLast(({ id }, at) => this.#entries.get(id)?.expires > minute && isInReach(at));

    const read = hit?.tokens ?? 0;
    const long = Math.max(read, breakpoints.findLast(({ ttl }) => ttl === "1h")?.tokens ?? 0);
    const short = Math.max(long, breakpoints.at(-1)?.tokens ?? 0);
    for (const { id, ttl, tokens } of hit ? [hit, ...breakpoints] : breakpoints) {
      // Reading renews an entry for the lifetime that was paid for.
      const lifetime = tokens <= read ? (this.#entries.get(id)?.lifetime ?? 5) : LIFETIME_MINUTES[ttl];
      this.#entries.set(id, { lifetime, expires: minute + lifetime });
    }
    const input = prefixes.at(-1).tokens - short;
    return { cacheRead: read, cacheWrite1h: long - read, cacheWrite: short - long, input };
  }
}

export const dollarsFor = (tokens) =>
  Object.entries(tokens).reduce((sum, [kind, count]) => sum + (RATES[kind] * count) / 1e6, 0);
