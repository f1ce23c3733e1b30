// Puts a tool's input schema in the form that OpenClaw gives it, by which its arguments are checked and converted.
import { isRecord } from "../common/json.ts";
import type { Attempt } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";

type Schema = Record<string, unknown>;

/** Definitions that refer to each other can grow exponentially when they are inlined. */
const MAX_INLINED_VALUES = 100_000;
/** No provider's rules apply to this model. */
const PLAIN_MODEL = { id: "mcp", provider: "mcp", api: "openai-completions", baseUrl: "", input: ["text"] };

function resolve(root: Schema, ref: string): unknown {
  const keys = ref.split("/").slice(1);
  return keys.reduce<unknown>((node, key) => (node as Schema)?.[key.replaceAll("~1", "/").replaceAll("~0", "~")], root);
}

function isTooLargeToInline(root: Schema): boolean {
  let values = 0;
  const exceeds = (node: unknown, refs: string[]): boolean => {
    if (++values > MAX_INLINED_VALUES) return true;
    if (typeof node !== "object" || node === null) return false;
    const { $ref } = node as Schema;
    if (typeof $ref !== "string") return Object.values(node).some((child) => exceeds(child, refs));
    return $ref.startsWith("#/") && !refs.includes($ref) && exceeds(resolve(root, $ref), [...refs, $ref]);
  };
  return exceeds(root, []);
}

/** The SDK exports OpenClaw's normalizer only as a step in building a request. */
function normalize(parameters: Schema): Schema {
  const context = { messages: [], tools: [{ name: "tool", description: "", parameters }] };
  const { tools } = sdk.buildRequestForSchema(PLAIN_MODEL as Attempt["model"], context, {});
  const [tool] = (tools ?? []) as { function: { parameters: Schema } }[];
  if (!tool) throw new Error("OpenClaw does not support its input schema");
  return tool.function.parameters;
}

/** A provider refuses the whole request if one tool's schema is not that of an object with properties. */
function asObjectSchema(schema: unknown): Schema {
  if (!isRecord(schema) || ![schema.type ?? "object"].flat().includes("object")) {
    throw new Error("its input schema does not describe an object");
  }
  const { properties, required, ...rest } = schema;
  const fields = Object.entries(isRecord(properties) ? properties : {});
  return {
    ...rest,
    type: "object",
    properties: Object.fromEntries(
      fields.map(([name, field]) => [name, isRecord(field) || field === false ? field : {}]),
    ),
    ...(Array.isArray(required) && { required }),
  };
}

/** Throws, with the reason, if no model could be offered this schema. */
export function readInputSchema(listed: unknown): Schema {
  // PHP writes an empty object as an empty list.
  const isEmpty = listed === true || (Array.isArray(listed) && listed.length === 0);
  const schema = asObjectSchema(isEmpty ? {} : (listed ?? {}));
  return isTooLargeToInline(schema) ? schema : asObjectSchema(normalize(schema));
}
