// Tool search and code mode, which put most tools behind a few.
import { applyEmbeddedAttemptToolsAllow, getPluginToolMeta } from "openclaw/plugin-sdk/agent-harness-runtime";
import type { Tool } from "../common/types.ts";
import { createAgentHarnessToolSurfaceRuntime } from "../sdk.ts";

type Options = Parameters<typeof createAgentHarnessToolSurfaceRuntime>[0];
type Catalog = ReturnType<typeof createAgentHarnessToolSurfaceRuntime>;

export const SEARCH_CONTROLS = ["tool_search", "tool_describe", "tool_call", "tool_search_code"];
/** This `exec` runs a script. The shell, which has the same name, is then in the catalog. */
const CODE_MODE_CONTROLS = ["exec", "wait"];

/** The tools through which the model reaches the catalog. */
export function controlNames({ codeModeControlsEnabled, includeToolSearchControls }: Catalog): string[] {
  if (codeModeControlsEnabled) return CODE_MODE_CONTROLS;
  return includeToolSearchControls ? SEARCH_CONTROLS : [];
}

/** For an OpenClaw that no longer exports its catalog: the model is offered every tool directly. */
function withoutCatalog({ config, runtimeToolAllowlist }: Options): Catalog {
  const policyFor = (all: Tool[]) => ({
    apply({ toolsAllow, forceToolNames = [] }: { toolsAllow?: string[]; forceToolNames?: string[] }) {
      const allow = toolsAllow && [...toolsAllow, ...forceToolNames];
      const tools = applyEmbeddedAttemptToolsAllow(all, allow, { toolMeta: getPluginToolMeta });
      return { tools, callableToolNames: tools.map(({ name }) => name) };
    },
  });
  return {
    config,
    runtimeToolAllowlist,
    codeModeControlsEnabled: false,
    compactTools: (tools) => ({ promptToolPolicy: policyFor(tools) }),
    cleanup() {},
  };
}

export const createCatalog = (options: Options): Catalog =>
  createAgentHarnessToolSurfaceRuntime(options) ?? withoutCatalog(options);
