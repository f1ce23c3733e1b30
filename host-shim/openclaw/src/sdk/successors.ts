// What OpenClaw has replaced, mostly with functions that must be awaited. The older name is used only where the
// successor does not exist, and never after the successor has failed: its write may have happened.
import type { AgentHarnessAttemptParamsV2 as Attempt } from "openclaw/plugin-sdk/agent-harness-runtime";
import { MCP, PROFILES, SessionManager, type Subpaths } from "./exports.ts";
import { loadSubpath } from "./host.ts";
import { BASICS, findExport, GATE, optional, required, standIn, TURN, whenCalled, type Need } from "./missing.ts";

type Awaiting<Older> = Older extends (...args: infer Args) => infer Result
  ? (...args: Args) => Promise<Awaited<Result>>
  : never;
type Config = NonNullable<Attempt["config"]>;

/** The successor takes the same arguments. */
function awaited<Subpath extends keyof Subpaths, Name extends keyof Subpaths[Subpath] & string>(
  subpath: Subpath,
  need: Need,
  older: Name,
  successor = `${older}Async`,
) {
  const call = findExport<(...args: unknown[]) => unknown>(subpath, need, successor, older);
  return (async (...args: unknown[]) => call(...args)) as Awaiting<Subpaths[Subpath][Name]>;
}

const CONFIG = "runtime-config-snapshot";

/** The config in force, which follows every edit. A process that may not have read it yet calls `loadConfig` first. */
export const currentConfig = findExport<() => Config>(CONFIG, BASICS, "readRuntimeConfig", "getRuntimeConfig");

const configModule = loadSubpath<{ captureRuntimeConfigAsyncReader(): () => Promise<Config> }>(CONFIG).module;

export async function loadConfig(): Promise<Config> {
  const read = configModule?.captureRuntimeConfigAsyncReader?.() ?? currentConfig;
  return read();
}

export const resolveModelAuthMode = awaited("agent-harness-runtime", TURN, "resolveModelAuthMode");
export const runAgentEndSideEffects = awaited("agent-harness-runtime", TURN, "runAgentEndSideEffects");
export const createOpenClawCodingTools = awaited("agent-harness", GATE, "createOpenClawCodingTools");
export const resolveCommandAuthorization = awaited("command-auth-native", GATE, "resolveCommandAuthorization");
export const ensureAuthProfileStore = awaited("provider-auth", PROFILES, "ensureAuthProfileStore");
/** Gives undefined if OpenClaw has neither name. */
export const createToolCatalog = awaited(
  "agent-harness-tool-runtime",
  optional("Tool search"),
  "createAgentHarnessToolSurfaceRuntime",
);
export const getSessionEntry = whenCalled(() => awaited("session-store-runtime", MCP, "getSessionEntry"));

export const listSessionEntries = whenCalled(() =>
  awaited("session-store-runtime", required("Erasing the threads of deleted chats"), "listSessionEntries"),
);

type Watching = Parameters<Subpaths["agent-harness-runtime"]["buildWatchedSessionsHarnessContext"]>[0];

export const describeWatchedSessions: (params: Watching & { assertCurrent(): void }) => Promise<string | undefined> =
  awaited(
    "agent-harness-runtime",
    optional("Telling the model of watched sessions"),
    "buildWatchedSessionsHarnessContext",
    "prepareWatchedSessionsHarnessContext",
  );

const findStoredModel = awaited("command-auth-native", GATE, "resolveStoredModelOverride");
type StoredModelParams = Parameters<typeof findStoredModel>[0];

/** Only the successor can await a parent's entry, so the function is first asked which entry it wants. */
export async function resolveStoredModel(
  params: StoredModelParams,
  readEntry: (sessionKey: string) => Promise<StoredModelParams["sessionEntry"]>,
): ReturnType<typeof findStoredModel> {
  let parentKey: string | undefined;
  const own = await findStoredModel({ ...params, loadSessionEntry: (key) => void (parentKey = key) });
  if (own || !parentKey) return own;
  const parent = await readEntry(parentKey);
  return findStoredModel({ ...params, loadSessionEntry: () => parent });
}

type Capabilities = Attempt["hostCapabilities"];
type CreateTools = Awaiting<NonNullable<Capabilities["createToolSurface"]>>;

/** An attempt brings this function with it, so its absence shows only in a turn. */
export async function createHostTools(
  host: Capabilities & { createToolSurfaceAsync?: CreateTools },
  ...args: Parameters<CreateTools>
): ReturnType<CreateTools> {
  if (host.createToolSurfaceAsync) return host.createToolSurfaceAsync(...args);
  if (host.createToolSurface) return host.createToolSurface(...args);
  const lack = "has no createToolSurfaceAsync or createToolSurface for a harness";
  return standIn<CreateTools>(required("Building a turn's tools"), lack)(...args);
}

type ExplainApproval = (typeof import("openclaw/plugin-sdk/infra-runtime"))["buildExecApprovalUnavailableReplyPayload"];

/** OpenClaw has removed `infra-runtime`, and names the other subpath as the home of such functions. */
export const explainMissingApproval = whenCalled((): ExplainApproval => {
  const name = "buildExecApprovalUnavailableReplyPayload";
  const moved = loadSubpath<Record<string, ExplainApproval>>("approval-reply-runtime").module?.[name];
  return moved ?? findExport("infra-runtime", required("Explaining an approval that nobody can give"), name);
});

type Branch = ReturnType<typeof SessionManager.prototype.getBranch>;
/** The entry that a new branch follows, if any, and the branch's messages. */
type BranchPlan = (present: Branch) => { parentId: string | null; messages: object[] } | undefined;

export const rewritesAtOnce = (): boolean => !("appendMessageAsync" in (SessionManager.prototype ?? {}));

/** Gives a transcript a new active branch. If `rewritesAtOnce`, that is done before the function returns. */
export async function startBranch(target: NonNullable<Attempt["sessionTarget"]>, plan: BranchPlan): Promise<void> {
  const atOnce = rewritesAtOnce();
  const session = atOnce ? SessionManager.open(target) : await SessionManager.openAsync(target);
  const branch = plan(session.getBranch());
  if (!branch) return;
  if (!branch.parentId) session.resetLeaf();
  else if (atOnce) session.branch(branch.parentId);
  else await session.branchAsync(branch.parentId);
  for (const message of branch.messages) {
    if (atOnce) session.appendMessage(message);
    else await session.appendMessageAsync(message);
  }
  if (atOnce) session.flushPendingPersistence();
}
