// What OpenClaw's config and session store tell of a turn on another runtime.
import { createOpenClawCodingTools } from "openclaw/plugin-sdk/agent-harness";
import { resolveAgentDir } from "openclaw/plugin-sdk/agent-scope-runtime";
import { resolveEffectiveAgentRuntime, resolveStoredModelOverride } from "openclaw/plugin-sdk/command-auth-native";
import { resolveChannelModelOverride } from "openclaw/plugin-sdk/model-session-runtime";
import { findNormalizedProviderValue } from "openclaw/plugin-sdk/provider-auth";
import { getRuntimeConfig } from "openclaw/plugin-sdk/runtime-config-snapshot";
import { BUILT_IN_RUNTIME } from "../common/ids.ts";
import type { BaseAttempt, Config, PluginRuntime } from "../common/types.ts";
import { resolveModels } from "../routes/agent-models.ts";
import { knownModel } from "../routes/call-settings.ts";
import type { AgentModel } from "../routes/forecast.ts";
import type { BeginParams } from "../shim/protocol.ts";

type ChannelChat = Omit<Parameters<typeof resolveChannelModelOverride>[0], "cfg">;

const toolsByAgent = new WeakMap<Config, Map<string, string[]>>();

/** The tools that an owner's turn could have, without those of MCP servers. */
export function toolNames(config: Config, agentId: string): string[] {
  const cache = toolsByAgent.get(config) ?? new Map<string, string[]>();
  toolsByAgent.set(config, cache);
  const build = () => createOpenClawCodingTools({ config, agentId, senderIsOwner: true }).map(({ name }) => name);
  return cache.get(agentId) ?? cache.set(agentId, build()).get(agentId)!;
}

/** The agent and the model, with the model's address and price. */
export function describeRoute(
  config: Config,
  choice: AgentModel,
): Pick<BeginParams, "agentId" | "agentDir" | "model" | "pricesCalls"> {
  const { agentId, provider, modelId } = choice;
  const endpoint = findNormalizedProviderValue(config.models?.providers, provider);
  const details = endpoint?.models?.find(({ id }) => id === modelId) ?? knownModel({ config, ...choice });
  return {
    agentId,
    agentDir: resolveAgentDir(config, agentId),
    model: { provider, id: modelId, baseUrl: details?.baseUrl ?? endpoint?.baseUrl, cost: details?.cost },
    // OpenClaw has the rates of its catalog, which cannot be read without waiting.
    pricesCalls: !details && !endpoint?.baseUrl,
  };
}

/** OpenClaw names Codex for OpenAI's models, but runs them itself unless that plugin is there. */
export function runtimeFor(choice: Parameters<typeof resolveEffectiveAgentRuntime>[0]): string {
  const runtime = resolveEffectiveAgentRuntime(choice);
  return runtime === "codex" && !choice.cfg.plugins?.entries?.codex?.enabled ? BUILT_IN_RUNTIME : runtime;
}

/** The model and the runtime that a chat's next message would get: its own choice, its channel's, or the agent's. */
export function predictRoute(
  openclaw: PluginRuntime,
  cfg: Config,
  { agentId, sessionKey }: { agentId: string; sessionKey: string },
  chat: ChannelChat = {},
): AgentModel & { runtime: string; sessionId: string } {
  const loadSessionEntry = (key: string) => openclaw.agent.session.getSessionEntry({ agentId, sessionKey: key });
  const sessionEntry = loadSessionEntry(sessionKey);
  const usual = openclaw.modelConfig.resolveDefaultModelForAgent({ cfg, agentId });
  const defaultProvider = usual.provider;
  const parentSessionKey = chat.parentSessionKey ?? sessionEntry?.parentSessionKey;
  const stored = resolveStoredModelOverride({
    loadSessionEntry,
    sessionEntry,
    sessionKey,
    parentSessionKey,
    defaultProvider,
  });
  const raw = resolveChannelModelOverride({ cfg, groupId: sessionEntry?.groupId, ...chat })?.model;
  const [ofChannel] = raw ? resolveModels(openclaw, cfg, agentId, [raw]) : [];
  const provider = (stored ?? ofChannel)?.provider ?? defaultProvider;
  const modelId = stored?.model ?? ofChannel?.modelId ?? usual.model;
  const runtime = runtimeFor({ cfg, agentId, sessionKey, sessionEntry, provider, modelId });
  return { agentId, provider, modelId, runtime, sessionId: sessionEntry?.sessionId ?? sessionKey };
}

export function transcriptOf(
  openclaw: PluginRuntime,
  { agentId, sessionId, sessionKey }: Record<"agentId" | "sessionId" | "sessionKey", string>,
): NonNullable<BaseAttempt["sessionTarget"]> {
  const storePath = openclaw.agent.session.resolveStorePath(getRuntimeConfig().session?.store, { agentId });
  return { agentId, sessionId, sessionKey, storePath };
}
