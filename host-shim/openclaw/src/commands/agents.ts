// The agents and the model that a command's options name.
import { AUTO_MODEL, SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import type { Config } from "../common/types.ts";
import { listAgentModels, primaryModel, profileSuffix, resolveModels } from "../routes/agent-models.ts";
import type { AgentModel } from "../routes/forecast.ts";
import * as sdk from "../sdk/exports.ts";
import { assertAvailable, MODEL_NAMES } from "../sdk/missing.ts";
import { BadUsage } from "./run-shim.ts";

/** The agent that `--agent` names, or all of them. */
export function selectAgents(config: Config, agent?: string): string[] {
  const known = sdk.listAgentIds(config);
  const selected = known.filter((id) => agent === undefined || id === agent.trim().toLowerCase());
  if (selected.length > 0) return selected;
  throw new BadUsage(`the config has no agent ${JSON.stringify(agent)}; it has ${known.join(", ")}`);
}

/** The default agent if it is one of these, or else the first. */
export const leadAgent = (config: Config, agentIds: string[]): string =>
  agentIds.find((id) => id === sdk.tryResolveDefaultAgentId(config)) ?? agentIds[0]!;

export const subscriptionOf = (agentId: string): AgentModel => ({
  agentId,
  provider: SUBSCRIPTION_PROVIDER,
  modelId: AUTO_MODEL,
});

/** The model that `--model` names, or else the agent's own, or else a subscription's. */
export function selectModel(config: Config, agentId: string, name?: string): AgentModel {
  // Without it, a model that is set would be taken for none.
  assertAvailable(MODEL_NAMES);
  const isSet = sdk.resolveAgentEffectiveModelPrimary(config, agentId);
  const own = isSet ? primaryModel(config, agentId) : subscriptionOf(agentId);
  if (name === undefined) return own;

  // A bare id goes to the one provider that the config lists it under, or else to that of the agent's model.
  const listed = Object.entries(config.models?.providers ?? {}).flatMap(([provider, { models = [] }]) =>
    models.map(({ id }) => ({ provider: provider.toLowerCase(), modelId: id })),
  );
  const owners = [...listAgentModels(config, agentId), ...listed]
    .filter(({ modelId }) => modelId.toLowerCase() === name.trim().toLowerCase())
    .map(({ provider }) => provider);
  const [model] = resolveModels(config, agentId, [name], new Set(owners).size === 1 ? owners[0]! : own.provider);
  if (!model) throw new BadUsage("--model takes provider/id, an alias or a model's id");
  return { ...model, authProfileId: profileSuffix(name) };
}
