// Has OpenClaw build the request that its own runtime would send, and sends nothing. It knows each provider's
// defaults, by host and by model, so the plugin needs no table of its own.
import { attachModelProviderRequestTransport } from "openclaw/plugin-sdk/agent-harness-runtime";
import { describe, log } from "../common/log.ts";
import type { Attempt } from "../common/types.ts";
import { loadProviderHttp, loadProviderStream, loadProviderTransport, loadSimpleCompletion } from "../sdk.ts";
import { readPayload, sampleChat, type Findings, type Payload } from "./payload.ts";

type Model = Attempt["model"];
type Params = Record<string, unknown>;

const MAX_REMEMBERED = 64;
const remembered = new Map<string, Promise<Findings | undefined>>();

/** The options that OpenClaw's runtime makes of a model's params and a think level. */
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
    // The component puts the chat's id in its place, so one dry run serves every chat.
    sessionId: "chat",
  };
}

async function buildCompletions(model: Model, options: object): Promise<Findings> {
  const [{ buildOpenAICompletionsParams }, { resolveProviderRequestCapabilities }] = await Promise.all([
    loadProviderTransport(),
    loadProviderHttp(),
  ]);
  const payload = buildOpenAICompletionsParams(model, sampleChat(model), options) as Payload;
  const { usesKnownNativeOpenAIRoute, endpointClass } = resolveProviderRequestCapabilities(model);
  if (!usesKnownNativeOpenAIRoute) delete payload.store;
  const { fields, compat } = readPayload(payload);
  // These formats also decide what is replayed of past thoughts, so they count when the request shows no thinking.
  const ofHost = { openrouter: "openrouter", "zai-native": "zai" }[endpointClass];
  const { thinkingFormat = ofHost ?? (payload.reasoning ? "together" : undefined) } = (model.compat ?? {}) as {
    thinkingFormat?: string;
  };
  return { fields, compat: { ...compat, thinkingFormat } };
}

/** OpenClaw exports no builder for the other dialects, so a call is started and stopped at its payload. */
async function captureCall(model: Model, options: object): Promise<Findings> {
  const { completeWithPreparedSimpleCompletionModel } = await loadSimpleCompletion();
  const stop = new AbortController();
  let payload: Payload | undefined;
  const { errorMessage } = await completeWithPreparedSimpleCompletionModel({
    // With a transport setting, the call takes the code of an agent's turn and not the simpler one of a side call.
    model: attachModelProviderRequestTransport(plainCopy(model), { tls: { serverName: "dry-run.invalid" } }),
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
  const { createOpenAIResponsesContextManagementWrapper: wrap } = await loadProviderStream();
  await wrap((_model, _context, { onPayload }) => onPayload?.(payload), {})(model, sampleChat(model), {});
  return readPayload(payload);
}

/** Without the headers, which may be credentials, or the transport and local service that OpenClaw has attached. */
const plainCopy = (model: Model): Model => JSON.parse(JSON.stringify({ ...model, headers: undefined }));

/** Undefined if OpenClaw cannot say. The component then goes by `params` and `compat` alone. */
export function dryRun(model: Model, params: Params, thinkLevel?: string): Promise<Findings | undefined> {
  const options = streamOptions(params, thinkLevel);
  const key = JSON.stringify([plainCopy(model), options]);
  let findings = remembered.get(key);
  if (findings) return findings;
  const build = model.api === "openai-completions" ? buildCompletions : captureCall;
  findings = build(model, options).catch((error: unknown) => {
    log.warn(`OpenClaw's defaults for ${model.provider}/${model.id} are not applied: ${describe(error)}`);
    return undefined;
  });
  if (remembered.size >= MAX_REMEMBERED) remembered.clear();
  remembered.set(key, findings);
  return findings;
}
