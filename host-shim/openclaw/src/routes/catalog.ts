// Tells OpenClaw which Copilot models run here, with their windows and think levels. OpenClaw then offers them in
// `/models`, and no longer looks them up before every turn, which takes longer than all the rest of a turn's local work.
import { toDollars } from "../common/credits.ts";
import { AUTO_MODEL, HARNESS_ID, SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { bestEffort } from "../common/log.ts";
import { findModelEntries } from "../common/model-choice.ts";
import type { Attempt, Config, ParamsOf } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import type { ListedModel, Route, RunParams } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";
import { findAccountModel, listAccountModels } from "./account-models.ts";

/** Copilot chooses the model for each thread, so this has a window and levels that most of its choices have. */
const AUTO: ListedModel = {
  id: AUTO_MODEL,
  name: AUTO_MODEL,
  enabled: true,
  contextWindow: 128_000,
  reasoningEfforts: ["low", "medium", "high"],
};
/** No config names this model, so only a wildcard or the provider's own setting routes it. */
const ANY_MODEL = "any-other-model";
const LEVELS = ["minimal", "low", "medium", "high", "xhigh", "max"];

function toEntry({ id, name, enabled, contextWindow, contextTokens, vision, reasoningEfforts: efforts }: ListedModel) {
  const unsupported = LEVELS.filter((level) => !efforts?.includes(level));
  return {
    provider: SUBSCRIPTION_PROVIDER,
    id,
    name,
    contextWindow,
    contextTokens,
    input: vision === false ? ["text" as const] : ["text" as const, "image" as const],
    reasoning: efforts !== undefined,
    ...(efforts && {
      compat: { supportedReasoningEfforts: efforts },
      thinkingLevelMap: Object.fromEntries(unsupported.map((level) => [level, null])),
    }),
    ...(!enabled && { status: "disabled" as const, statusReason: "The account's policy forbids this model." }),
    nativeRuntime: HARNESS_ID,
  };
}

/** For a model in a harness's catalog, OpenClaw runs no context engine and ignores the model's entry in the config. */
function needsHostLookup(config: Config, modelId: string): boolean {
  const engine = config.plugins?.slots?.contextEngine?.trim() || "legacy";
  const { listed } = findModelEntries(config, { provider: SUBSCRIPTION_PROVIDER, modelId });
  return !["legacy", "none"].includes(engine) || listed !== undefined;
}

export const runsHere = (cfg: Config, model: { agentId: string; provider: string; modelId: string }): boolean =>
  sdk.resolveEffectiveAgentRuntime({ cfg, ...model }) === HARNESS_ID;

export async function loadModelCatalog(
  { config, agentId, configuredModelRefs = [] }: ParamsOf<"loadModelCatalog">,
  shim: Shim,
): Promise<ReturnType<typeof toEntry>[]> {
  // OpenClaw treats a catalog entry as permission to choose this runtime, and only the config may give that.
  const isRouted = (modelId: string) => runsHere(config, { agentId, provider: SUBSCRIPTION_PROVIDER, modelId });
  const named = configuredModelRefs.filter(
    ({ provider, model }) => provider === SUBSCRIPTION_PROVIDER && model !== AUTO.id,
  );
  const models = [AUTO];
  if ([ANY_MODEL, ...named.map(({ model }) => model)].some(isRouted)) {
    await bestEffort("listing the account's models", async () => {
      models.push(...(await listAccountModels(shim, config, agentId)).filter(({ id }) => id !== AUTO.id));
    });
  }
  return models.filter(({ id }) => isRouted(id) && !needsHostLookup(config, id)).map(toEntry);
}

/** OpenClaw gives a harness only a placeholder for a model of its catalog. This fills in what the account says. */
export function withListedModel(attempt: Attempt, agentId: string): Attempt {
  const { provider, modelId, contextTokenBudget: budget } = attempt;
  const listed = provider === SUBSCRIPTION_PROVIDER && modelId !== AUTO.id && findAccountModel(agentId, modelId);
  if (!listed) return attempt;
  // OpenClaw has looked the model up itself, and knows nothing of the tier's limit that the runtime enforces.
  if (budget !== undefined) return { ...attempt, contextTokenBudget: Math.min(budget, listed.contextTokens ?? budget) };
  const { contextWindow = attempt.model.contextWindow, contextTokens, input, reasoning } = toEntry(listed);
  const rate = (kind: keyof NonNullable<ListedModel["prices"]>) => toDollars(listed.prices?.[kind] ?? 0);
  const cost = {
    input: rate("input"),
    output: rate("output"),
    cacheRead: rate("cacheRead"),
    cacheWrite: rate("cacheWrite"),
  };
  const model = { ...attempt.model, contextWindow, contextTokens, input, reasoning, cost };
  return { ...attempt, model, contextTokenBudget: contextTokens ?? contextWindow };
}

/** The fields of `attempt/run` that say how hard the model thinks. */
export function thinkParams(
  { agentId, model: { provider, id: modelId } }: Route,
  thinkLevel?: string,
): Pick<RunParams, "thinkLevel" | "reasoningEffort"> {
  if (provider !== SUBSCRIPTION_PROVIDER) return { thinkLevel };
  // This is OpenClaw's default, which must not make every model that Copilot chooses think, and cost, more.
  if (modelId === AUTO.id) return thinkLevel === "medium" ? {} : { thinkLevel };
  const effort = thinkLevel === "off" ? "none" : thinkLevel;
  return {
    thinkLevel,
    reasoningEffort: findAccountModel(agentId, modelId)?.reasoningEfforts?.find((it) => it === effort),
  };
}
