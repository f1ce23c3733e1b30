// Asks OpenClaw to build the request that its built-in runtime would send, without sending it. OpenClaw knows each
// provider's defaults by host and model, so the plugin needs no table of them.
import { remember } from "../common/cache.ts";
import { errorText, log } from "../common/log.ts";
import type { Attempt } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import { readPayload, sampleChat, type ProviderDefaults, type Payload } from "./payload.ts";

type Model = Attempt["model"];
type Params = Record<string, unknown>;

const MAX_CACHE_ENTRIES = 64;
const cache = new Map<string, Promise<ProviderDefaults | undefined>>();

/** The stream options that OpenClaw's runtime derives from a model's params and a think level. */
function streamOptions(params: Params, thinkLevel = "off") {
  const number = (...keys: string[]) => keys.map((key) => params[key]).find((value) => typeof value === "number");
  const stop = [params.stop].flat().filter((sequence) => typeof sequence === "string" && sequence);
  return {
    temperature: number("temperature"),
    topP: number("topP"),
    maxTokens: number("maxTokens"),
    frequencyPenalty: number("frequencyPenalty", "frequency_penalty"),
    presencePenalty: number("presencePenalty", "presence_penalty"),
    seed: number("seed"),
    stop: stop.length > 0 ? stop : undefined,
    responseFormat: params.response_format ?? params.responseFormat,
    cacheRetention: params.cacheRetention ?? (params.cacheControlTtl === "1h" ? "long" : undefined),
    reasoning: { adaptive: "high", ultra: "max" }[thinkLevel] ?? thinkLevel,
    // The component replaces this placeholder with the chat's id, so one dry run serves every chat.
    sessionId: "chat",
  };
}

async function buildCompletions(model: Model, options: object): Promise<ProviderDefaults> {
  const payload = sdk.buildOpenAICompletionsParams(model, sampleChat(model), options) as Payload;
  const { usesKnownNativeOpenAIRoute, endpointClass } = sdk.resolveProviderRequestCapabilities(model);
  if (!usesKnownNativeOpenAIRoute) delete payload.store;
  const { fields, compat } = readPayload(payload);
  // The thinking format also decides how past reasoning is replayed, so it is set even if the request has no thinking.
  const hostFormat = { openrouter: "openrouter", "zai-native": "zai" }[endpointClass];
  const { thinkingFormat = hostFormat ?? (payload.reasoning ? "together" : undefined) } = (model.compat ?? {}) as {
    thinkingFormat?: string;
  };
  return { fields, compat: { ...compat, thinkingFormat } };
}

/**
 * OpenClaw exports no request builder for the other APIs, so this starts a call and aborts it once it has a payload.
 */
async function captureCall(model: Model, options: object): Promise<ProviderDefaults> {
  const stop = new AbortController();
  let payload: Payload | undefined;
  const { errorMessage } = await sdk.completeWithPreparedSimpleCompletionModel({
    // A transport setting makes OpenClaw use its code for an agent's turn, rather than its simpler code for side calls.
    model: sdk.attachModelProviderRequestTransport(plainCopy(model), { tls: { serverName: "dry-run.invalid" } }),
    auth: { apiKey: "dry-run" },
    context: sampleChat(model),
    options: {
      ...options,
      signal: stop.signal,
      onPayload(built: Payload) {
        payload = built;
        // OpenClaw logs the reason as a failed call.
        stop.abort(new Error("not a failure: the copilot plugin's dry run ends here, with nothing sent"));
        throw stop.signal.reason;
      },
    },
  });
  if (!payload) throw new Error(errorMessage);
  if (model.api === "anthropic-messages") return readPayload(payload);
  const stream = sdk.createOpenAIResponsesContextManagementWrapper(
    (_model, _chat, { onPayload }) => onPayload?.(payload),
    {},
  );
  await stream(model, sampleChat(model), {});
  return readPayload(payload);
}

/**
 * Copies a model without its headers, which may be credentials, and without its attached transport and local service.
 */
const plainCopy = (model: Model): Model => JSON.parse(JSON.stringify({ ...model, headers: undefined }));

/** Returns undefined if OpenClaw cannot build the request. The component then uses only `params` and `compat`. */
export function dryRun(model: Model, params: Params, thinkLevel?: string): Promise<ProviderDefaults | undefined> {
  const options = streamOptions(params, thinkLevel);
  const key = JSON.stringify([plainCopy(model), options]);
  const build = model.api === "openai-completions" ? buildCompletions : captureCall;
  const warn = (error: unknown) =>
    void log.warn(`OpenClaw's defaults for ${model.provider}/${model.id} are not applied: ${errorText(error)}`);
  return remember(cache, key, cache.get(key) ?? build(model, options).catch(warn), MAX_CACHE_ENTRIES);
}
