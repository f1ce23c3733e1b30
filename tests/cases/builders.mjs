// The vocabulary of the tables. Values are spelled as jco spells them; `tests/component/values.rs` reads the same.
import { createHash } from "node:crypto";

export const digest = (text, digits) => createHash("sha256").update(text).digest("hex").slice(0, digits);

export const tagged = (tag, val) => ({ tag, val });
export const ok = (val) => tagged("ok", val);
export const refused = (code, ...parts) => tagged("err", { code, message: has(...parts) });

/** Stands for a string that holds every part. */
export const has = (...$has) => ({ $has });
/** Stands for a string of JSON that fits the value. */
export const json = ($json) => ({ $json });

export const endpoint = (path = "/v1", rest) => ({
  origin: "https://a.example",
  path,
  extrasFingerprint: "x",
  ...rest,
});
export const model = (rest) => ({
  provider: "acme",
  id: "m",
  owned: false,
  bearer: false,
  endpoint: endpoint(),
  ...rest,
});
export const copilot = (rest) => model({ provider: "github-copilot", id: "auto", endpoint: undefined, ...rest });

export const route = (dialect) => ({ dialect, url: "https://a.example/v1", keyHeader: "bearer" });
export const options = (rest) => ({ hasLocalService: false, sessionId: "chat", stopsAtOutputLimit: false, ...rest });

/** Every case of `error-code` in wit/types.wit. */
export const errorCodes = [
  "copilot-sdk-missing",
  "auth-rejected",
  "rate-limited",
  "billing",
  "content-filtered",
  "policy-refused",
  "context-overflow",
  "provider-error",
  "endpoint-refused",
  "stalled",
  "runtime-exited",
  "component-fault",
  "invalid-request",
  "unsupported-provider",
  "home-unusable",
  "runtime-incompatible",
  "runtime-error",
  "limit-exceeded",
  "timed-out",
  "thread-busy",
  "compaction-failed",
];

/**
 * Rows of `[name, args, expect, fingerprints?]` for one exported function, or for a method after its
 * resource's constructor, which takes the first argument.
 */
export const table = (call, rows) =>
  rows.map(([name, args, expect, fingerprints]) => ({ call, name, args, expect, fingerprints }));
