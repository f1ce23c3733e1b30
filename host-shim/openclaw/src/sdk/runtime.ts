// The members of `api.runtime` that the adapter uses. OpenClaw loads each part on first use, so none is read earlier.
import type { PluginRuntime } from "openclaw/plugin-sdk/core";
import { DOCTOR, type Subpaths } from "./exports.ts";
import { findExport, MEMORY_FLUSH, optional, required, standIn, whenCalled, type Need } from "./missing.ts";

type Agent = PluginRuntime["agent"];
type Store = Agent["session"];
type Models = PluginRuntime["modelConfig"];
type SpeechHint = Subpaths["tts-runtime"]["buildTtsSystemPromptHint"];
type Chat = Parameters<Store["getSessionEntry"]>[0];
export type SessionEntry = ReturnType<Store["getSessionEntry"]>;
export type BindTasks = PluginRuntime["tasks"]["async"]["runs"]["bindSession"];

let api: { runtime: PluginRuntime } | undefined;

/** OpenClaw evaluates the plugin anew for each registration, so a copy of this module sees only one `api`. */
export function setPluginApi(given: typeof api): void {
  api = given;
}

function methodAt<Method>(path: string): Method | undefined {
  type Node = Record<string, unknown> | undefined;
  const names = path.split(".");
  const owner = names.slice(0, -1).reduce((node, name) => node?.[name] as Node, api?.runtime as Node);
  const method = owner?.[names.at(-1)!];
  return typeof method === "function" ? method.bind(owner) : undefined;
}

/** The first of these paths that the runtime has, or a stand-in. */
const member = <Method>(need: Need, ...paths: string[]) =>
  whenCalled<Method>(
    () =>
      paths.map(methodAt<Method>).find(Boolean) ??
      standIn(need, `has no ${paths.map((path) => `api.runtime.${path}`).join(" or ")}`),
  );

export const defaultModelOf = member<Models["resolveDefaultModelForAgent"]>(
  required("Finding an agent's default model"),
  "modelConfig.resolveDefaultModelForAgent",
);
export const runtimePolicyOf = member<Models["resolveModelRuntimePolicy"]>(
  DOCTOR,
  "modelConfig.resolveModelRuntimePolicy",
);
export const thinkingDefaultOf = member<Agent["resolveThinkingDefault"]>(DOCTOR, "agent.resolveThinkingDefault");
export const resolveStateDir = member<PluginRuntime["state"]["resolveStateDir"]>(DOCTOR, "state.resolveStateDir");
export const mutateConfigFile = member<PluginRuntime["config"]["mutateConfigFile"]>(
  required("Changing the config in setup"),
  "config.mutateConfigFile",
);
export const runAgent = member<Agent["runEmbeddedAgent"]>(MEMORY_FLUSH, "agent.runEmbeddedAgent");
export const tasksOf = member<(...args: Parameters<BindTasks>) => ReturnType<BindTasks> | undefined>(
  optional("Telling the model of background work"),
  "tasks.async.runs.bindSession",
);

export const speechHintOf = whenCalled(
  (): ((...args: Parameters<SpeechHint>) => Promise<string | undefined> | string | undefined) =>
    methodAt("tts.buildSystemPromptHintAsync") ??
    findExport("tts-runtime", optional("Telling the model about speech"), "buildTtsSystemPromptHint"),
);

const ENTRIES = required("Reading and changing a chat's settings");
const PREPARE_PATCH = "agent.session.prepareSessionEntryPatch";
const read = member<Store["getSessionEntry"]>(
  ENTRIES,
  "agent.session.getSessionEntryAsync",
  "agent.session.getSessionEntry",
);
export const storePathOf = member<Store["resolveStorePath"]>(ENTRIES, "agent.session.resolveStorePath");
const patch = member<(params: object) => Promise<unknown>>(ENTRIES, PREPARE_PATCH, "agent.session.patchSessionEntry");

export const readEntry = async (chat: Chat): Promise<SessionEntry> => read(chat);

/** The change does not count as activity in the chat. */
export const patchEntry = async (chat: Chat, update: Parameters<Store["patchSessionEntry"]>[0]["update"]) =>
  patch({ ...chat, preserveActivity: true, [methodAt(PREPARE_PATCH) ? "prepare" : "update"]: update });
