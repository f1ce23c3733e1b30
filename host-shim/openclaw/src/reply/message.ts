// Gives an assistant message the form in which OpenClaw stores and delivers its own.
import { errorText, log } from "../common/log.ts";
import { textsOf } from "../common/messages.ts";
import type { AssistantMessage, Attempt, Message } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import { splitDirectives, type Directives } from "./parse.ts";
import { splitSpeech } from "./speech.ts";

type Tokens = Pick<AssistantMessage["usage"], "input" | "output" | "cacheRead" | "cacheWrite">;
type Cost = AssistantMessage["usage"]["cost"];

export const textOf = (message?: Message): string => textsOf(message).join("");

export const thinkingOf = ({ content }: AssistantMessage): string =>
  content.map((block) => (block.type === "thinking" ? block.thinking : "")).join("");

/** Prices tokens in US dollars, at the rates in OpenClaw's config or catalog. A model without rates costs 0. */
function price(tokens: Tokens, model?: Attempt["model"]): Cost {
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 };
  try {
    return model?.cost ? sdk.calculateCost(model, { ...tokens, cost }) : cost;
  } catch (error) {
    log.warn(`pricing a reply failed: ${errorText(error)}`);
    return cost;
  }
}

/**
 * Prices an assistant message, and moves its reply, voice and speech tags into `openclawDelivery`. OpenClaw reads them only
 * from there, and shows the text of a stored message as it is. Any other message is returned unchanged.
 */
export function prepareMessage<Kind extends Message>(message: Kind, model?: Attempt["model"]): Kind {
  if (message.role !== "assistant") return message;
  const directives: Directives = {};
  const content = message.content.map((block) => {
    if (block.type !== "text") return block;
    const split = splitDirectives(block.text);
    const { text, speech } = splitSpeech(split.text);
    Object.assign(directives, split.directives, speech && { tts: speech });
    return { ...block, text };
  });
  return {
    ...message,
    content,
    ...(message.usage && { usage: { ...message.usage, cost: price(message.usage, model) } }),
    ...(Object.keys(directives).length > 0 && { openclawDelivery: directives }),
  };
}
