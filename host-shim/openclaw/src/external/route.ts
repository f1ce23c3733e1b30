// What OpenClaw's config and session store tell of a turn on another runtime.
import { cacheFor } from "../common/cache.ts";
import { BUILT_IN_RUNTIME } from "../common/ids.ts";
import { findModelEntries } from "../common/model-choice.ts";
import type { Config, Target } from "../common/types.ts";
import { resolveModels } from "../routes/agent-models.ts";
import { knownModel } from "../routes/call-settings.ts";
import type { AgentModel } from "../routes/forecast.ts";
import * as sdk from "../sdk/exports.ts";
import { assertAvailable, MODEL_NAMES } from "../sdk/missing.ts";
import { defaultModelOf, readEntry, storePathOf } from "../sdk/runtime.ts";
import { singleton } from "../sdk/singleton.ts";
import { createOpenClawCodingTools, currentConfig, resolveStoredModel } from "../sdk/successors.ts";
import type { BeginParams } from "../shim/protocol.ts";

type ChannelChat = Omit<Parameters<typeof sdk.resolveChannelModelOverride>[0], "cfg">;

// One copy of this module may prepare a turn that another admits.
const toolsByConfig = singleton("tool-names", () => new WeakMap<Config, Map<string, Promise<string[]>>>());

/** The tools that an owner's turn could have, without those of MCP servers. */
export function toolNames(config: Config, agentId: string): Promise<string[]> {
  const cache = cacheFor(toolsByConfig, config);
  if (!cache.has(agentId)) {
    const building = createOpenClawCodingTools({ config, agentId, senderIsOwner: true });
    const names = building.then((tools) => tools.map(({ name }) => name));
    cache.set(agentId, names);
    names.catch(() => cache.delete(agentId));
  }
  return cache.get(agentId)!;
}

/** The agent and the model, with the model's address and price. */
export function describeRoute(
  config: Config,
  choice: AgentModel,
): Pick<BeginParams, "agentId" | "agentDir" | "model" | "pricesCalls"> {
  const { agentId, provider, modelId } = choice;
  const { endpoint, listed } = findModelEntries(config, choice);
  const details = listed ?? knownModel({ config, ...choice });
  return {
    agentId,
    agentDir: sdk.resolveAgentDir(config, agentId),
    model: { provider, id: modelId, baseUrl: details?.baseUrl ?? endpoint?.baseUrl, cost: details?.cost },
    // OpenClaw has the rates of its catalog, which cannot be read without waiting.
    pricesCalls: !details && !endpoint?.baseUrl,
  };
}

/** OpenClaw names Codex for OpenAI's models, but runs them itself unless that plugin is there. */
export function runtimeFor(choice: Parameters<typeof sdk.resolveEffectiveAgentRuntime>[0]): string {
  const runtime = sdk.resolveEffectiveAgentRuntime(choice);
  return runtime === "codex" && !choice.cfg.plugins?.entries?.codex?.enabled ? BUILT_IN_RUNTIME : runtime;
}

/** The model and the runtime that a chat's next message would get: its own choice, its channel's, or the agent's. */
export async function predictRoute(
  cfg: Config,
  { agentId, sessionKey }: { agentId: string; sessionKey: string },
  chat: ChannelChat = {},
): Promise<AgentModel & { runtime: string; sessionId: string }> {
  const entryOf = (key: string) => readEntry({ agentId, sessionKey: key });
  const sessionEntry = await entryOf(sessionKey);
  const usual = defaultModelOf({ cfg, agentId });
  const defaultProvider = usual.provider;
  const parentSessionKey = chat.parentSessionKey ?? sessionEntry?.parentSessionKey;
  const stored = await resolveStoredModel({ sessionEntry, sessionKey, parentSessionKey, defaultProvider }, entryOf);
  const raw = sdk.resolveChannelModelOverride({ cfg, groupId: sessionEntry?.groupId, ...chat })?.model;
  if (raw) assertAvailable(MODEL_NAMES);
  const [ofChannel] = raw ? resolveModels(cfg, agentId, [raw]) : [];
  const provider = (stored ?? ofChannel)?.provider ?? defaultProvider;
  const modelId = stored?.model ?? ofChannel?.modelId ?? usual.model;
  const runtime = runtimeFor({ cfg, agentId, sessionKey, sessionEntry, provider, modelId });
  return { agentId, provider, modelId, runtime, sessionId: sessionEntry?.sessionId ?? sessionKey };
}

export function transcriptOf({
  agentId,
  sessionId,
  sessionKey,
}: Record<"agentId" | "sessionId" | "sessionKey", string>): Target {
  const storePath = storePathOf(currentConfig().session?.store, { agentId });
  return { agentId, sessionId, sessionKey, storePath };
}
