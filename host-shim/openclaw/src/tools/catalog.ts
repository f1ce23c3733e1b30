// Tool search and code mode, which put most tools behind a few.
import type { Tool } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import { createToolCatalog } from "../sdk/successors.ts";

type Options = Parameters<typeof createToolCatalog>[0];
type Catalog = Awaited<ReturnType<typeof createToolCatalog>>;

export const SEARCH_CONTROLS = ["tool_search", "tool_describe", "tool_call", "tool_search_code"];
/** This `exec` runs a script. The shell, which has the same name, is then in the catalog. */
const CODE_MODE_CONTROLS = ["exec", "wait"];

export const narrowTools = (tools: Tool[], allow?: string[]): Tool[] =>
  sdk.applyEmbeddedAttemptToolsAllow(tools, allow, { toolMeta: sdk.getPluginToolMeta });

/** The tools through which the model reaches the catalog. */
export function controlNames({ codeModeControlsEnabled, includeToolSearchControls }: Catalog): string[] {
  if (codeModeControlsEnabled) return CODE_MODE_CONTROLS;
  return includeToolSearchControls ? SEARCH_CONTROLS : [];
}

/** For an OpenClaw that no longer exports its catalog: the model is offered every tool directly. */
function withoutCatalog({ config, runtimeToolAllowlist }: Options): Catalog {
  const filterFor = (all: Tool[]) => ({
    apply({ toolsAllow, forceToolNames = [] }: { toolsAllow?: string[]; forceToolNames?: string[] }) {
      const allow = toolsAllow && [...toolsAllow, ...forceToolNames];
      const tools = narrowTools(all, allow);
      return { tools, callableToolNames: tools.map(({ name }) => name) };
    },
  });
  return {
    config,
    runtimeToolAllowlist,
    codeModeControlsEnabled: false,
    compactTools: (tools) => ({ promptToolPolicy: filterFor(tools) }),
    cleanup() {},
  };
}

export const createCatalog = async (options: Options): Promise<Catalog> =>
  (await createToolCatalog(options)) ?? withoutCatalog(options);
