// Tells the settings of an HTTP client, which are demands, from those of OpenClaw's own helper runs, which are hints.
import type { BaseAttempt } from "../common/types.ts";
import type { RunParams } from "../shim/protocol.ts";

type ResponseSchema = NonNullable<RunParams["responseSchema"]>;
export type StreamParams = NonNullable<BaseAttempt["streamParams"]>;

/** OpenClaw names a run after the response that it will become. Nothing else in an attempt shows its origin. */
export const isHttpRequest = ({ runId }: Pick<BaseAttempt, "runId">): boolean => /^(chatcmpl|resp)_/.test(runId);

/** The one kind of `response_format` that the Copilot runtime passes on to GitHub. */
export function responseSchemaOf({ responseFormat }: StreamParams = {}): RunParams["responseSchema"] {
  if (responseFormat?.type !== "json_schema") return undefined;
  // Chat completions nests the schema's fields, and the Responses API does not.
  const fields = (responseFormat.json_schema ?? responseFormat) as Partial<ResponseSchema>;
  const { name = "response", schema, description, strict } = fields;
  return schema ? { name, schema, description, strict } : undefined;
}

/**
 * The fields of a request, by their names in the HTTP API, that ask for something that a subscription cannot give. Many
 * clients send the API's default for each field, which asks for nothing.
 */
export function unmetOnSubscription(params: StreamParams = {}): string[] {
  const { temperature = 1, topP = 1, frequencyPenalty = 0, presencePenalty = 0, seed, responseFormat } = params;
  const asked = {
    temperature: temperature !== 1,
    top_p: topP !== 1,
    frequency_penalty: frequencyPenalty !== 0,
    presence_penalty: presencePenalty !== 0,
    seed: seed !== undefined,
    response_format: (responseFormat?.type ?? "text") !== "text" && !responseSchemaOf(params),
  };
  return Object.entries(asked).flatMap(([field, isAsked]) => (isAsked ? [field] : []));
}
