// Reads values of unknown form. The MCP client uses these, and it is packed without OpenClaw's SDK.

export type Fields = Record<string, unknown>;

export const isRecord = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const record = (value: unknown) => (isRecord(value) ? value : {});
export const text = (value: unknown) => (typeof value === "string" && value.trim()) || undefined;
export const strings = (value: unknown): string[] =>
  Array.isArray(value) ? value.filter((item) => typeof item === "string") : [];

export const mapValues = <Value>(
  fields: Record<string, Value>,
  change: (value: Value) => Value,
): Record<string, Value> => Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, change(value)]));

/** Gives undefined for what is not JSON. */
export function parseJson(source: string): unknown {
  try {
    return JSON.parse(source);
  } catch {
    return undefined;
  }
}
