// The models that the config names for an agent, as OpenClaw reads their names.
import { fallbacksOf, primaryOf } from "../common/model-choice.ts";
import type { Config } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import { defaultModelOf, runtimePolicyOf } from "../sdk/runtime.ts";
import type { AgentModel } from "./forecast.ts";

export const nameOf = ({ provider, modelId }: AgentModel): string => `${provider}/${modelId}`;

export function resolveModels(
  cfg: Config,
  agentId: string,
  names: (string | undefined)[],
  defaultProvider = defaultModelOf({ cfg, agentId }).provider,
): AgentModel[] {
  const aliasIndex = sdk.buildModelAliasIndex({ cfg, agentId, defaultProvider });
  return names.flatMap((raw) => {
    const ref = raw && sdk.resolveModelRefFromString({ cfg, agentId, raw, defaultProvider, aliasIndex })?.ref;
    return ref ? [{ agentId, provider: ref.provider, modelId: ref.model }] : [];
  });
}

export const runtimeSetFor = (config: Config, model: AgentModel): string | undefined =>
  runtimePolicyOf({ config, ...model }).policy?.id;

export function primaryModel(cfg: Config, agentId: string): AgentModel {
  const { provider, model: modelId } = defaultModelOf({ cfg, agentId });
  const authProfileId = profileSuffix(sdk.resolveAgentEffectiveModelPrimary(cfg, agentId) ?? "");
  return { agentId, provider, modelId, authProfileId };
}

/** Every model that the agent's settings name for its turns: each once, sorted by name. */
export function listAgentModels(cfg: Config, agentId: string): AgentModel[] {
  const primary = primaryModel(cfg, agentId);
  const [own, shared] = [sdk.resolveAgentConfig(cfg, agentId), cfg.agents?.defaults];
  const names = [
    ...fallbacksOf(own?.model ?? shared?.model),
    ...Object.keys({ ...shared?.models, ...own?.models }),
    own?.heartbeat?.model ?? shared?.heartbeat?.model,
    primaryOf(own?.subagents?.model) ?? primaryOf(shared?.subagents?.model),
    ...fallbacksOf(own?.subagents?.model ?? shared?.subagents?.model),
    shared?.compaction?.memoryFlush?.model,
    ...Object.values(cfg.channels?.modelByChannel ?? {}).flatMap((byChat) => Object.values(byChat)),
    ...(cfg.hooks?.mappings ?? []).flatMap((hook) => ((hook.agentId ?? agentId) === agentId ? hook.model : [])),
    cfg.hooks?.gmail?.model,
  ];
  const others = resolveModels(cfg, agentId, names);

  // The primary comes last, so that it replaces an entry of the same name that lacks its profile.
  const byName = new Map([...others, primary].map((model) => [nameOf(model), model]));
  return [...byName.values()].sort((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1));
}

/**
 * A model's id may itself hold an `@`, and the SDK does not export the function that tells it from a profile's. The
 * profile is therefore taken to be whatever OpenClaw's parser leaves out of the id.
 */
export function profileSuffix(raw: string): string | undefined {
  const ref = sdk.resolveModelRefFromString({ raw, defaultProvider: "none" })?.ref;
  const kept = `${ref?.provider}/${ref?.model}`.split("@").length;
  return raw.split("@").slice(kept).join("@").trim() || undefined;
}
