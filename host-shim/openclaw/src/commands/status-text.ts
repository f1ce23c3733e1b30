// Formats the output of `openclaw copilot status`, `models` and `swap` as text.
import type { Component, ModelList, PolicyStatus, Prices, SwapResult } from "../shim/protocol.ts";
import type { GatewayStatus } from "./gateway-methods.ts";

const megabytes = (bytes: number | null) => (bytes ? `${Math.round(bytes / 1e6)} MB` : "memory unknown");
const component = ({ version, sha256 }: Component) => `${version} sha256:${sha256}`;
export const count = (n: number, noun: string): string =>
  `${n.toLocaleString("en", { maximumFractionDigits: 2 })} ${noun}${n === 1 ? "" : "s"}`;
// An error may quote a provider, or a sender's name, so nothing in it may steer the terminal or reorder the line.
export const oneLine = (text: string) =>
  text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]+/gu, (found) =>
    found
      .replace(/[^ -\uffff]+/g, " ")
      .replace(/[^ ]/g, (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, "0")}`),
  );
const list = (title: string, rows: string[]) =>
  rows.length > 0 ? [`${title}:`, ...rows.map((row) => `  ${row}`)] : [`${title}: none`];

function describePolicy({ name, source, sha256, mode, counts, lastRefusal }: PolicyStatus): string[] {
  const decisions = Object.entries(counts).map(([outcome, n]) => `${n} ${outcome}`);
  return [
    `${name} (${source}): sha256:${sha256}, ${mode}, ${decisions.join(", ") || "no decisions"}`,
    ...(lastRefusal ? [`  its new file was refused: ${lastRefusal.reason}`] : []),
  ];
}

export function formatStatus(status: GatewayStatus): string {
  const { lastRefusal: refusal, lastRollback: rollback } = status;
  const runtimes = status.runtimes.map(
    (runtime) =>
      `${runtime.agentId}: pid ${runtime.pid}, version ${runtime.version ?? "unknown"}, ${megabytes(runtime.rssBytes)}, ` +
      `${runtime.profileId ?? runtime.authMode}, ${count(runtime.threads.length, "thread")} attached, ${runtime.busy} busy`,
  );
  const usage = Object.entries(status.usage).map(
    ([agentId, { turns, input, output, credits, premiumRequests, estimatedCalls }]) =>
      `${agentId}: ${count(turns, "turn")}, ${input} tokens in, ${output} out, ${count(credits, "credit")}, ${count(premiumRequests, "premium request")}` +
      (estimatedCalls ? `, ${count(estimatedCalls, "call")} estimated` : ""),
  );
  const errors = status.recentErrors.map(
    ({ at, agentId, code, message, runId }) =>
      `${new Date(at).toISOString()} ${agentId} ${code}: ${message} (run ${runId})`,
  );
  const outages = status.outages.map(
    ({ since, title, cause }) => `since ${new Date(since).toISOString()} ${title}: ${cause}`,
  );
  return [
    ...(status.configFault ? [`No turn can run: ${status.configFault}`] : []),
    `Shim: pid ${status.pid}, version ${status.version}, ${megabytes(status.rssBytes)}, ${count(status.attempts, "turn")} running`,
    `Component: ${component(status.component)} (${status.componentSource})`,
    ...status.draining.map((old) => `Draining: ${component(old)}`),
    ...(refusal ? [`Last refused: ${refusal.path}: ${refusal.reason}`] : []),
    ...(rollback ? [`Rolled back: ${rollback.from} to ${rollback.to}: ${rollback.reason}`] : []),
    ...list("Policies", status.policies.flatMap(describePolicy)),
    ...list("Runtimes", runtimes),
    ...list("Usage", usage),
    ...list("Outages", outages),
    ...list("Recent errors", errors),
  ]
    .map(oneLine)
    .join("\n");
}

function describePrices({ input, cacheRead, output }: Prices): string {
  const cached = typeof cacheRead === "number" ? `${cacheRead} cached, ` : "";
  return `${input} in, ${cached}${output} out (credits per million tokens)`;
}

export function formatModels({ models }: ModelList): string {
  const rows = models.map(({ id, name, multiplier, enabled, contextWindow, reasoningEfforts, prices }) => {
    const facts = [
      name,
      contextWindow && `${Math.round(contextWindow / 1000)}k window`,
      reasoningEfforts && `thinks ${reasoningEfforts.join("/")}`,
      prices ? describePrices(prices) : typeof multiplier === "number" && `${multiplier}x premium requests`,
      !enabled && "disabled by policy",
    ];
    return oneLine(`github-copilot/${id}: ${facts.filter(Boolean).join(", ")}`);
  });
  return list("Models", rows).join("\n");
}

export function formatSwap(swap: SwapResult): string {
  const lifetime = swap.persistent ? "It will outlast a restart." : "It will not outlast a restart.";
  return [`New turns use ${component(swap.component)}.`, lifetime, swap.advice].filter(Boolean).join("\n");
}
