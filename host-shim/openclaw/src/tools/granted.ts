// Builds the tools that a plugin has granted to one run, with `toolsAlsoAllow`.
//
// A grant turns on an optional tool and lifts the tool profile for it, while allow and deny lists still hold. OpenClaw's
// builder takes no grant from a harness, so it is asked for these tools alone, under a config that has no profile.
import type { AttemptContext } from "../common/attempt.ts";
import { mapValues } from "../common/json.ts";
import type { Attempt, Config, Tool, ToolOptions } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import { createHostTools } from "../sdk/successors.ts";

type ToolRules = { profile?: string; byProvider?: Record<string, ToolRules> };

const narrows = ({ profile = "full", byProvider = {} }: ToolRules): boolean =>
  profile !== "full" || Object.values(byProvider).some(narrows);

/** Rules with nothing to lift are not copied, because OpenClaw attaches an operator's consent to the object. */
function withoutProfile(rules: ToolRules): ToolRules {
  if (!narrows(rules)) return rules;
  return { ...rules, profile: undefined, byProvider: mapValues(rules.byProvider ?? {}, withoutProfile) };
}

const lift = <Owner extends { tools?: ToolRules }>(owner: Owner): Owner =>
  owner.tools ? { ...owner, tools: withoutProfile(owner.tools) } : owner;

function withoutProfiles(config: Config): Config {
  const { entries, list } = config.agents ?? {};
  const agents = { ...config.agents, entries: entries && mapValues(entries, lift), list: list?.map(lift) };
  return { ...lift(config), agents };
}

/** `options` are those from which OpenClaw has made `built`. */
export async function buildGrantedTools(
  { runtimePluginToolGrant, hostCapabilities }: Attempt,
  { cwd }: AttemptContext,
  options: ToolOptions,
  built: Tool[],
): Promise<Tool[]> {
  const { pluginId, toolNames = [] } = runtimePluginToolGrant ?? {};
  const lacking = toolNames.filter((granted) => !built.some(({ name }) => name.toLowerCase() === granted));
  if (lacking.length === 0) return [];
  const plan = sdk.resolveEmbeddedAttemptToolConstructionPlan({ toolsAllow: lacking });
  const narrowed: ToolOptions = {
    ...options,
    config: withoutProfiles(options.config ?? {}),
    includeCoreTools: plan.includeCoreTools,
    toolConstructionPlan: plan.codingToolConstructionPlan,
    runtimeToolAllowlist: lacking,
    includeToolSearchControls: false,
    // OpenClaw would overwrite these lists with the few tools of this build.
    inheritedToolAllowlistRef: undefined,
    cronCreatorToolAllowlistRef: undefined,
  };
  const tools = await createHostTools(hostCapabilities, narrowed, { cwd });
  return tools.filter(
    (tool) => lacking.includes(tool.name.toLowerCase()) && sdk.getPluginToolMeta(tool)?.pluginId === pluginId,
  );
}
