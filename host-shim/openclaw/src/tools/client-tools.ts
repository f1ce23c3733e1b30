// The tools that a client of OpenClaw's HTTP API declares. The client runs them itself, so a call is only recorded
// here, and OpenClaw returns it in the response. The results come back as text in the next request's prompt.
import { isRawRun } from "../common/attempt.ts";
import { isRecord, strings } from "../common/json.ts";
import type { Attempt, AttemptResult, OfferedTools, Tool, ToolOptions } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import type { Round } from "./round.ts";

type Definition = NonNullable<Attempt["clientTools"]>[number]["function"];
type Call = NonNullable<AttemptResult["clientToolCalls"]>[number];
type CatalogRef = ToolOptions["toolSearchCatalogRef"];

/** OpenClaw refuses these names even in a turn that has no such tool. */
const RESERVED_NAMES = ["bash", "edit", "find", "grep", "ls", "read", "write"];
const NO_PARAMETERS = { type: "object", properties: {} };
const PENDING = "The client runs this tool. Its result comes in a later message.";

/** Throws if a name is used twice, or is that of a core tool. A plugin's tool gives way to the client's. */
function checkNames(definitions: Definition[], hostTools: Tool[]) {
  const coreNames = hostTools.filter((tool) => !sdk.getPluginToolMeta(tool)).map(({ name }) => name);
  // Expanding also folds case and aliases, as OpenClaw's tool rules do.
  const taken = new Set(sdk.toolPolicy.expandToolGroups([...RESERVED_NAMES, ...coreNames]));
  const conflicts = [];
  for (const { name } of definitions) {
    const [normalized = name] = sdk.toolPolicy.expandToolGroups([name]);
    if (taken.has(normalized)) conflicts.push(name);
    taken.add(normalized);
  }
  // OpenClaw answers with HTTP 400 only if the message begins with these words.
  if (conflicts.length > 0) throw new Error(`client tool name conflict: ${conflicts.join(", ")}`);
}

/** Tool search does not check the arguments of a client's tool, as it does not trust the schema. */
function findFault({ name, parameters }: Definition, args: unknown): string | undefined {
  if (!isRecord(args)) return `${name} takes an object of arguments`;
  const missing = strings(parameters?.required).filter((key) => !Object.hasOwn(args, key));
  return missing.length > 0 ? `${name} needs these arguments: ${missing.join(", ")}` : undefined;
}

/** The source "client" keeps the tool's description out of the system prompt, and its schema out of the index. */
function toCatalogEntry(tool: Tool) {
  const { name, label, description, parameters } = tool;
  const origin = { id: `client:client:${name}`, source: "client", sourceName: "client" } as const;
  return { ...origin, name, label, description, parameters, tool };
}

export class ClientTools {
  readonly #attempt: Attempt;
  readonly #round: Round;
  /** By call id. A call that a hook has not let through is undefined. */
  readonly #calls = new Map<string | undefined, Call | undefined>();

  constructor(attempt: Attempt, round: Round) {
    this.#attempt = attempt;
    this.#round = round;
  }

  /** Undefined rather than empty, because OpenClaw takes any list to mean that the turn waits for the client. */
  get calls(): Call[] | undefined {
    const ordered = [...this.#calls].sort(([a], [b]) => this.#round.placeOf(a) - this.#round.placeOf(b));
    const calls = ordered.flatMap(([, call]) => call ?? []);
    return calls.length > 0 ? calls : undefined;
  }

  /**
   * Adds the client's tools to `offered`: behind tool search or code mode if the turn has a catalog, and directly if
   * not. `hostTools` are all of the turn's other tools, and `toolsAllow` is the limit that a prompt hook has set.
   */
  addTo(
    offered: OfferedTools,
    { hostTools, catalogRef, toolsAllow }: { hostTools: Tool[]; catalogRef: CatalogRef; toolsAllow?: string[] },
  ): OfferedTools {
    const attempt = this.#attempt;
    const definitions = attempt.clientTools?.map((tool) => tool.function);
    if (!definitions || attempt.disableTools || attempt.forceRestartSafeTools || isRawRun(attempt)) return offered;
    checkNames(definitions, [...hostTools, ...offered.tools]);
    const all = definitions.map((definition) => this.#toTool(definition));
    const ofAttempt = sdk.applyEmbeddedAttemptToolsAllow(all, attempt.toolsAllow);
    const allowed = sdk.applyEmbeddedAttemptToolsAllow(ofAttempt, toolsAllow);
    // Binding puts a tool under the hooks and approvals of other plugins.
    const tools = attempt.hostCapabilities.bindToolSurface(allowed);
    const names = new Set(tools.map(({ name }) => name));
    const callableToolNames = [...new Set([...offered.callableToolNames, ...names])];

    const search = attempt.config?.tools?.toolSearch;
    const wantsDirect = typeof search === "object" && search.mode === "directory";
    const catalog = catalogRef?.current;
    // OpenClaw offers no way into an empty catalog.
    if (wantsDirect || !catalog?.entries.length) {
      const others = offered.tools.filter(({ name }) => !names.has(name));
      return { ...offered, tools: [...others, ...tools], callableToolNames };
    }
    catalog.entries = [...catalog.entries, ...tools.map(toCatalogEntry)];
    catalogRef?.onChange?.();
    return { ...offered, callableToolNames };
  }

  #toTool(definition: Definition): Tool {
    const { name, description = "", parameters = NO_PARAMETERS } = definition;
    return {
      name,
      label: name,
      description,
      parameters,
      // Hooks may let a script's calls through in any order, so each is listed before they run.
      prepareBeforeToolCallParams: (args, { toolCallId }) => {
        this.#calls.set(toolCallId, undefined);
        return args;
      },
      execute: async (toolCallId, args) => {
        const params = (args ?? {}) as Call["params"];
        const error = findFault(definition, params);
        if (error) return sdk.jsonResult({ status: "error", tool: name, error });
        this.#calls.set(toolCallId, { name, params });
        return { ...sdk.jsonResult({ status: "pending", tool: name, message: PENDING }), terminate: true };
      },
    };
  }
}
