// The members of `api.runtime` that the adapter uses. OpenClaw loads each part on first use, so none is read earlier.
import type { PluginRuntime } from "openclaw/plugin-sdk/core";
import { findExport, MEMORY_FLUSH, onFirstUse, optional, required, standIn, type Need } from "./missing.ts";

type Store = PluginRuntime["agent"]["session"];
type Models = PluginRuntime["modelConfig"];
type SpeechHint = (typeof import("openclaw/plugin-sdk/tts-runtime"))["buildTtsSystemPromptHint"];
export type SessionEntry = ReturnType<Store["getSessionEntry"]>;
export type RunAgent = PluginRuntime["agent"]["runEmbeddedAgent"];
export type TaskReader = PluginRuntime["tasks"]["async"]["runs"];

function methodAt<Method>(runtime: PluginRuntime, path: string): Method | undefined {
  type Node = Record<string, unknown> | undefined;
  const names = path.split(".");
  const owner = names.slice(0, -1).reduce((node, name) => node?.[name] as Node, runtime as unknown as Node);
  const method = owner?.[names.at(-1)!];
  return typeof method === "function" ? method.bind(owner) : undefined;
}

/** The first of these paths that the runtime has, or a stand-in. */
const member = <Method>(need: Need, ...paths: string[]) =>
  onFirstUse(
    (runtime: PluginRuntime): Method =>
      paths.map((path) => methodAt<Method>(runtime, path)).find(Boolean) ??
      standIn(need, `has no ${paths.map((path) => `api.runtime.${path}`).join(" or ")}`),
  );

export const defaultModelOf = member<Models["resolveDefaultModelForAgent"]>(
  required("Finding an agent's default model"),
  "modelConfig.resolveDefaultModelForAgent",
);
const DOCTOR = required("Doctor's check of routes");
export const runtimePolicyOf = member<Models["resolveModelRuntimePolicy"]>(
  DOCTOR,
  "modelConfig.resolveModelRuntimePolicy",
);
export const thinkingDefaultOf = member<PluginRuntime["agent"]["resolveThinkingDefault"]>(
  DOCTOR,
  "agent.resolveThinkingDefault",
);
export const stateDirOf = member<PluginRuntime["state"]["resolveStateDir"]>(DOCTOR, "state.resolveStateDir");
export const configWriterOf = member<PluginRuntime["config"]["mutateConfigFile"]>(
  required("Changing the config in setup"),
  "config.mutateConfigFile",
);
export const agentRunnerOf = member<RunAgent>(MEMORY_FLUSH, "agent.runEmbeddedAgent");
export const taskListOf = member<
  (...args: Parameters<TaskReader["bindSession"]>) => ReturnType<TaskReader["bindSession"]> | undefined
>(optional("Telling the model of background work"), "tasks.async.runs.bindSession");

export const speechHintOf = onFirstUse(
  (runtime: PluginRuntime): ((...args: Parameters<SpeechHint>) => Promise<string | undefined> | string | undefined) =>
    methodAt(runtime, "tts.buildSystemPromptHintAsync") ??
    findExport("tts-runtime", optional("Telling the model about speech"), "buildTtsSystemPromptHint"),
);

type Patch = Parameters<Store["patchSessionEntry"]>[0];

export interface Sessions {
  read(chat: Parameters<Store["getSessionEntry"]>[0]): Promise<SessionEntry>;
  patch(params: Patch): Promise<unknown>;
  storePath: Store["resolveStorePath"];
}

const ENTRIES = required("Reading and changing a chat's settings");
const readerOf = member<Sessions["read"]>(
  ENTRIES,
  "agent.session.getSessionEntryAsync",
  "agent.session.getSessionEntry",
);
const storePathOf = member<Sessions["storePath"]>(ENTRIES, "agent.session.resolveStorePath");
const PREPARE_PATCH = "agent.session.prepareSessionEntryPatch";
const patcherOf = member<(params: object) => Promise<unknown>>(
  ENTRIES,
  PREPARE_PATCH,
  "agent.session.patchSessionEntry",
);

export const sessionsOf = (runtime: PluginRuntime): Sessions => ({
  read: async (chat) => readerOf(runtime)(chat),
  patch: async ({ update, ...target }) =>
    patcherOf(runtime)({ ...target, [methodAt(runtime, PREPARE_PATCH) ? "prepare" : "update"]: update }),
  storePath: (...args) => storePathOf(runtime)(...args),
});
