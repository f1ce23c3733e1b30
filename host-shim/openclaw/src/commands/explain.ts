// Says why a chat cost what it did, and which settings would have saved most.
import { formatDollars, toDollars } from "../common/credits.ts";
import { findModelEntries, splitModelName } from "../common/model-choice.ts";
import type { Config } from "../common/types.ts";
import { listAgentModels, nameOf } from "../routes/agent-models.ts";
import { heartbeatMinutes } from "../routes/long-cache.ts";
import * as sdk from "../sdk/exports.ts";
import type { Analysis, Spending } from "../shim/protocol.ts";
import { sum, tokensOf } from "../usage/causes.ts";
import type { Found } from "./find-cause.ts";
import { compact, describeBill } from "./usage-text.ts";
import type { Usage } from "./usage.ts";

type Part = keyof Analysis["parts"];
type Miss = keyof NonNullable<Analysis["misses"]>;
type Change = keyof NonNullable<Analysis["savings"]>;

const MAX_REMEDIES = 3;
/** A remedy must save this share of the chat's cost. */
const MIN_SAVING = 0.01;

const PARTS: Record<Part, string> = {
  system: "system prompt",
  tools: "tools",
  history: "history",
  results: "tools' results",
};

const MISSES: Record<Miss, string> = {
  model: "a change of model",
  longPause: "pauses of over an hour",
  pause: "pauses of five minutes to an hour",
  tools: "a change of tools",
  system: "a change in the system prompt, such as the date or a workspace file",
  freshThread: "a fresh thread",
  compaction: "a compaction",
  resume: "a resumed thread",
  unexplained: "nothing that changed here, so the provider did not keep it",
};

interface Remedy {
  setting: string;
  effect: string;
  dollars: number;
}

interface Explanation {
  /** Each part's share of the prompts' tokens. Empty if none was recorded, as on another runtime. */
  shares: Partial<Record<Part, number>>;
  /** The share of the prompts' tokens that a cache served. */
  hitRate: number;
  /** The tokens that were paid for again, by the reason. */
  misses: Partial<Record<Miss, number>>;
  remedies: Remedy[];
}

const billOf = (calls: Spending[]) => sum(calls.map(({ totals }) => totals));

function hitRateOf(calls: Spending[]): number {
  const bill = billOf(calls);
  return bill.cacheRead / (tokensOf(bill) - bill.output || 1);
}

/** The largest come first. */
function addUp(records: (Partial<Record<string, number>> | undefined)[]): [string, number][] {
  const sums = new Map<string, number>();
  for (const [key, value = 0] of records.flatMap((record = {}) => Object.entries(record)))
    sums.set(key, (sums.get(key) ?? 0) + value);
  return [...sums].sort(([, a], [, b]) => b - a);
}

const savingOf = (change: Change, calls: Spending[]) =>
  toDollars(calls.reduce((credits, { analysis }) => credits + (analysis.savings?.[change] ?? 0), 0));

/** Heartbeats that find their prompt cached would lose that by either change. */
async function forHeartbeats(config: Config, agentId: string, path: string, calls: Spending[]): Promise<Remedy[]> {
  if (hitRateOf(calls) > 0.5) return [];
  const minutes = await heartbeatMinutes(agentId);
  const { isolatedSession } = {
    ...config.agents?.defaults?.heartbeat,
    ...sdk.resolveAgentConfig(config, agentId)?.heartbeat,
  };
  const isolated = {
    setting: `${path}.isolatedSession: true`,
    effect: "heartbeats do not read the chat",
    dollars: savingOf("noHistory", calls),
  };
  const rarer = minutes && {
    setting: `${path}.every: "${2 * minutes}m"`,
    effect: "half as many heartbeats",
    dollars: billOf(calls).dollars / 2,
  };
  return [...(isolatedSession ? [] : [isolated]), ...(rarer ? [rarer] : [])];
}

function forCache(config: Config, calls: Spending[]): Remedy[] {
  return [...Map.groupBy(calls, ({ model }) => model)].flatMap(([model, own]) => {
    const { endpoint, listed } = findModelEntries(config, splitModelName(model));
    const setting = `agents.defaults.models[${JSON.stringify(model)}].params.cacheRetention: "long"`;
    const remedy = { setting, effect: "the cache lasts an hour", dollars: savingOf("longCache", own) };
    return (listed?.api ?? endpoint?.api) === "anthropic-messages" ? [remedy] : [];
  });
}

/** The same tokens on the cheapest of the agent's models that has a flat price. Without a rate for a cache, it has none. */
function forModel(config: Config, agentId: string, calls: Spending[], settingFor: (model: string) => string): Remedy[] {
  const { input, output, cacheRead, cacheWrite, dollars } = billOf(calls);
  const remedies = listAgentModels(config, agentId).flatMap((model) => {
    const cost = findModelEntries(config, model).listed?.cost;
    if (!cost?.input || cost.tieredPricing?.length || calls.every((call) => call.model === nameOf(model))) return [];
    const cached = cacheRead * (cost.cacheRead || cost.input) + cacheWrite * (cost.cacheWrite || cost.input);
    const price = (input * cost.input + cached + output * (cost.output ?? 0)) / 1e6;
    return [{ setting: settingFor(nameOf(model)), effect: "a cheaper model", dollars: dollars - price }];
  });
  return remedies.sort((a, b) => b.dollars - a.dollars).slice(0, 1);
}

async function findRemedies(config: Config, agentId: string, calls: Spending[]): Promise<Remedy[]> {
  const { beats = [], others = [] } = Object.groupBy(calls, ({ cause }) =>
    cause.trigger === "heartbeat" ? "beats" : "others",
  );
  const heartbeat = `agents.${sdk.resolveAgentConfig(config, agentId)?.heartbeat ? `entries.${agentId}` : "defaults"}.heartbeat`;
  const job = others.find(({ cause }) => cause.job)?.cause.job;
  const daily = {
    setting: 'session.reset: { mode: "daily" }',
    effect: "chats forget earlier days",
    dollars: savingOf("noEarlierDays", calls),
  };
  const remedies = [
    ...(await forHeartbeats(config, agentId, heartbeat, beats)),
    ...forCache(config, calls),
    ...forModel(config, agentId, beats, (model) => `${heartbeat}.model: "${model}"`),
    ...forModel(config, agentId, others, (model) =>
      job ? `openclaw cron edit ${job} --model ${model}` : `/model ${model}`,
    ),
    ...(job || config.session?.reset?.mode === "daily" ? [] : [daily]),
  ];
  const isWorthIt = ({ dollars }: Remedy) => dollars > MIN_SAVING * billOf(calls).dollars;
  return remedies
    .filter(isWorthIt)
    .sort((a, b) => b.dollars - a.dollars)
    .slice(0, MAX_REMEDIES);
}

async function explain(config: Config, agentId: string, calls: Spending[]): Promise<Explanation> {
  const parts = addUp(calls.map(({ analysis }) => analysis.parts));
  const all = parts.reduce((total, [, tokens]) => total + tokens, 0) || 1;
  return {
    shares: Object.fromEntries(parts.map(([part, tokens]) => [part, tokens / all])),
    hitRate: hitRateOf(calls),
    misses: Object.fromEntries(addUp(calls.map(({ analysis }) => analysis.misses))),
    remedies: await findRemedies(config, agentId, calls),
  };
}

function format(title: string, calls: Spending[], { shares, hitRate, misses, remedies }: Explanation): string {
  const percent = (share: number) => `${Math.round(100 * share)}%`;
  const parts = Object.entries(shares).map(([part, share]) => `${PARTS[part as Part]} ${percent(share)}`);
  const losses = Object.entries(misses).map(
    ([miss, tokens]) => `• ${compact(tokens)} tokens to ${MISSES[miss as Miss]}`,
  );
  return [
    `${title}: ${describeBill(billOf(calls))}`,
    `The prompts held: ${parts.join(", ") || "not recorded, as on another runtime"}`,
    `Cache hit rate: ${percent(hitRate)}${losses.length > 0 ? ". The cache lost:" : ""}`,
    ...losses,
    remedies.length > 0 ? "Each of these alone would have saved:" : "No setting would have saved much.",
    ...remedies.map(({ setting, effect, dollars }) => `• ~${formatDollars(dollars)} with \`${setting}\` (${effect})`),
  ].join("\n");
}

/** `usage` has its causes' analysis. */
export async function explainChat(
  config: Config,
  { from, to, agents }: Usage,
  { agentId, id, name }: Omit<Found, "kind">,
): Promise<Explanation & { text: string }> {
  const calls = agents.flatMap(({ causes = [] }) => causes.filter(({ cause }) => cause.chat === id));
  const explanation = await explain(config, agentId, calls);
  const title = `${name}, ${from} to ${to} (UTC)`;
  const text = calls.length > 0 ? format(title, calls, explanation) : `${title}: no usage`;
  return { ...{ agentId, id, name, from, to, ...billOf(calls) }, ...explanation, text };
}
