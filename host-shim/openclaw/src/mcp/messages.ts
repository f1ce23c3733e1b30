// Mends the envelope of a server's answer. The client ignores one that strays from the protocol, and its call times out.
import { ErrorCode } from "@modelcontextprotocol/sdk/types.js";
import { isRecord, record } from "../common/json.ts";

/** `requestId` is that of the request which this message must be answering, if the transport knows it. */
export function mendAnswer(message: unknown, requestId?: unknown): unknown {
  if (!isRecord(message) || message.method || !("result" in message || "error" in message)) return message;
  const { result, error } = message;
  const envelope = { jsonrpc: "2.0", id: message.id ?? requestId };
  if (error) {
    const { code, message: words, data } = record(error);
    const whole = typeof error === "string" ? error : JSON.stringify(error);
    const said = typeof words === "string" ? { message: words, data } : { message: whole };
    return { ...envelope, error: { code: Number.isSafeInteger(code) ? code : ErrorCode.InternalError, ...said } };
  }
  const fields: Record<string, unknown> = isRecord(result) ? result : { content: result };
  // Many servers write null for a field that they do not have. Only the handshake is checked below its top level.
  const kept =
    "protocolVersion" in fields ? JSON.parse(JSON.stringify(fields, (_, value) => value ?? undefined)) : fields;
  // Nothing here reads `_meta`.
  const isUsed = ([key, value]: [string, unknown]) => key !== "_meta" && value !== null;
  return { ...envelope, result: Object.fromEntries(Object.entries(kept).filter(isUsed)) };
}
