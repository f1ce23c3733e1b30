// Gives a call to the model that a policy chooses. OpenClaw's hook for that needs a grant from the operator, and a rule
// must hold without one, so the harness changes the model itself.
import { SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { hasPolicies } from "../common/plugin-config.ts";
import { resolveModel, type Call } from "../routes/call-settings.ts";
import { findModelEntries } from "../common/model-choice.ts";
import { AgentHarnessPreflightError } from "../sdk/host.ts";
import type { ChooseParams, Route } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";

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

async function describe(call: Call): Promise<NonNullable<Call["model"]>> {
  const { provider, modelId: id } = call;
  const model =
    provider === SUBSCRIPTION_PROVIDER ? { ...SUBSCRIPTION_MODEL, provider, id, name: id } : await resolveModel(call);
  if (model) return model;
  const message = `a policy gives this turn to ${provider}/${id}, and OpenClaw has no such model or no key for it`;
  throw new AgentHarnessPreflightError(message, { userMessage: `⚠️ Copilot: ${message}.` });
}

/** If the shim cannot be asked, the call is left as it is. It then fails, or meets the policy, when it is made. */
export async function withChosenModel<Given extends Call>(
  shim: Shim,
  call: Given,
  turn: Turn,
): Promise<Given & { chosen?: true }> {
  if (!hasPolicies()) return call;
  const { config, agentId, agentDir } = call;
  const { baseUrl, cost } = call.model ?? findModelEntries(config, call).listed ?? {};
  const params = { ...turn, agentId, model: { provider: call.provider, id: call.modelId, baseUrl, cost } };
  const name = await shim.call("policy/choose", params).then(
    ({ model }) => model,
    () => undefined,
  );
  if (!name) return call;

  const [prefix = "", ...rest] = name.split("/");
  const choice = { provider: prefix.toLowerCase(), modelId: rest.join("/") };
  const model = await describe({ config, agentId, agentDir, ...choice });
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
