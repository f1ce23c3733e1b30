// Gives a call to the model that a policy chooses. OpenClaw's hook for that needs a grant from the operator, and a rule
// must hold without one, so the harness changes the model itself.
import { toDollars } from "../common/credits.ts";
import { SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { warnOnce } from "../common/log.ts";
import { hasPolicies } from "../common/plugin-config.ts";
import { findAccountModel, listAccountModels } from "../routes/account-models.ts";
import { resolveModel, type Call } from "../routes/call-settings.ts";
import { findModelEntries, splitModelName } from "../common/model-choice.ts";
import { AgentHarnessPreflightError } from "../sdk/host.ts";
import type { ChooseParams, Chosen, Route } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";
import { isOwnerAlone } from "./facts.ts";
import { NO_SUCH_MODEL } from "./named-models.ts";

/** Until the account's catalog says more. */
const SUBSCRIPTION_MODEL = {
  api: "openai-responses",
  baseUrl: "",
  input: ["text", "image"],
  reasoning: false,
  contextWindow: 128_000,
  maxTokens: 16_000,
  cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
} satisfies Partial<Call["model"]>;

export type Turn = Omit<ChooseParams, keyof Route>;

/** Gives nothing if OpenClaw has no such model, or no key for it. */
async function describe({ config, agentId, agentDir }: Call, name: string) {
  const choice = splitModelName(name);
  const model: Call["model"] =
    choice.provider === SUBSCRIPTION_PROVIDER
      ? { ...SUBSCRIPTION_MODEL, provider: choice.provider, id: choice.modelId, name: choice.modelId }
      : await resolveModel({ config, agentId, agentDir, ...choice });
  return model && { ...choice, model };
}

/** If the shim cannot be asked, the call is left as it is. It then fails, or meets the policy, when it is made. */
function ask(shim: Shim, call: Call, turn: Turn): Promise<Chosen> {
  const { baseUrl, cost } = call.model ?? findModelEntries(call.config, call).listed ?? {};
  const params = {
    ...turn,
    agentId: call.agentId,
    model: { provider: call.provider, id: call.modelId, baseUrl, cost },
  };
  return shim.call("policy/choose", params).catch(() => ({}));
}

/** In dollars for a million tokens each way, or 0 if that is not known. */
function priceOf(call: Call): number {
  const listed = call.provider === SUBSCRIPTION_PROVIDER && findAccountModel(call.agentId, call.modelId)?.prices;
  const { input = 0, output = 0 } = listed || (call.model ?? findModelEntries(call.config, call).listed)?.cost || {};
  return listed ? toDollars(input + output) : input + output;
}

/** OpenClaw takes any id for a provider of the config. An account that cannot be asked gets the benefit of the doubt. */
async function isListed(shim: Shim, call: Call): Promise<boolean> {
  if (call.provider !== SUBSCRIPTION_PROVIDER) return findModelEntries(call.config, call).listed !== undefined;
  const models = await listAccountModels(shim, call.config ?? {}, call.agentId);
  return models.length === 0 || models.some(({ id, enabled }) => enabled && id === call.modelId.toLowerCase());
}

/** A budget that is not used up must neither stop a turn, nor make it dearer, nor take it past another policy. */
async function findSaving(shim: Shim, call: Call, turn: Turn, name: string) {
  const found = await describe(call, name);
  if (!found || !(await isListed(shim, { ...call, ...found }))) {
    return void warnOnce(`a budget's model ${name} is not listed or has no key, so turns keep their own`);
  }
  const cheaper = { ...call, ...found };
  if (priceOf(call) > 0 && priceOf(cheaper) > priceOf(call)) return undefined;
  const { model, refused } = await ask(shim, cheaper, { ...turn, isSaving: true });
  return model || refused ? undefined : found;
}

async function findChoice(shim: Shim, call: Call, turn: Turn) {
  const { model: name, saving } = await ask(shim, call, turn);
  if (!name) return saving ? findSaving(shim, call, turn, saving) : undefined;
  const found = await describe(call, name);
  if (found) return found;
  const message = `a policy gives this turn to ${name}, and ${NO_SUCH_MODEL}`;
  const words = isOwnerAlone(turn.facts)
    ? `Copilot: ${message}.`
    : "A rule gives this turn to a model that cannot be used.";
  throw Object.assign(new AgentHarnessPreflightError(message, { userMessage: `⚠️ ${words}` }), { unusableModel: name });
}

export async function withChosenModel<Given extends Call>(
  shim: Shim,
  call: Given,
  turn: Turn,
): Promise<Given & { chosen?: true }> {
  const found = hasPolicies() && (await findChoice(shim, call, turn));
  if (!found) return call;
  const { model, ...choice } = found;
  const otherAccount = { resolvedApiKey: undefined, authProfileId: undefined, authProfileStore: undefined };
  return {
    ...call,
    ...choice,
    ...(choice.provider !== call.provider && otherAccount),
    model,
    chosen: true,
    runtimePlan: undefined,
    requestedModelId: undefined,
    modelHasVision: model.input.includes("image"),
    contextTokenBudget:
      choice.provider === SUBSCRIPTION_PROVIDER ? undefined : (model.contextTokens ?? model.contextWindow),
    // OpenClaw's next model or profile would be given to the same one again.
    isFinalFallbackAttempt: true,
    authProfileIdSource: "user",
  };
}
