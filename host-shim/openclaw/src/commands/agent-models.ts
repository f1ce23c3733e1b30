// The models that the config names for an agent, as OpenClaw reads their names.
import { resolveAgentConfig } from "openclaw/plugin-sdk/agent-scope-runtime";
import type { Config, PluginRuntime } from "../common/types.ts";
import type { AgentModel } from "../routes/forecast.ts";
import { buildModelAliasIndex, resolveAgentEffectiveModelPrimary, resolveModelRefFromString } from "../sdk.ts";

export const nameOf = ({ provider, modelId }: AgentModel): string => `${provider}/${modelId}`;

/** The agent's model, its fallbacks and every model with settings of its own: each once, sorted by name. */
export function listAgentModels({ modelConfig }: PluginRuntime, cfg: Config, agentId: string): AgentModel[] {
  const { provider: defaultProvider, model: modelId } = modelConfig.resolveDefaultModelForAgent({ cfg, agentId });
  const authProfileId = profileSuffix(resolveAgentEffectiveModelPrimary(cfg, agentId) ?? "");
  const primary = { agentId, provider: defaultProvider, modelId, authProfileId };

  const [own, shared] = [resolveAgentConfig(cfg, agentId), cfg.agents?.defaults];
  const choice = own?.model ?? shared?.model;
  const fallbacks = typeof choice === "object" ? (choice.fallbacks ?? []) : [];
  const aliasIndex = buildModelAliasIndex({ cfg, agentId, defaultProvider });
  const others = [...fallbacks, ...Object.keys({ ...shared?.models, ...own?.models })].flatMap((raw) => {
    const ref = resolveModelRefFromString({ cfg, agentId, raw, defaultProvider, aliasIndex })?.ref;
    return ref ? [{ agentId, provider: ref.provider, modelId: ref.model }] : [];
  });

  // The primary comes last, so that it replaces an entry of the same name that lacks its profile.
  const byName = new Map([...others, primary].map((model) => [nameOf(model), model]));
  return [...byName.values()].sort((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1));
}

/**
 * A model's id may itself hold an `@`, and the SDK does not export the function that tells it from a profile's. The
 * profile is therefore taken to be whatever OpenClaw's parser leaves out of the id.
 */
function profileSuffix(raw: string): string | undefined {
  const ref = resolveModelRefFromString({ raw, defaultProvider: "none" })?.ref;
  const kept = `${ref?.provider}/${ref?.model}`.split("@").length;
  return raw.split("@").slice(kept).join("@").trim() || undefined;
}
