// Applies OpenClaw's tool rules, its lists of allowed and denied tools, to MCP tools.
//
// The SDK filters only tools that OpenClaw has built itself. But it does tell whether a turn may use `web_search`,
// after choosing among profiles, agents, providers, groups and senders. So each list of tools in a copy of the config
// is rewritten to name `web_search` if it names the MCP tool, and OpenClaw's answer for that copy is the MCP tool's.
import type { AttemptContext } from "../common/attempt.ts";
import { isRecord } from "../common/json.ts";
import type { BaseAttempt, Config } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import type { SessionEntry } from "../sdk/runtime.ts";

const STAND_IN = "web_search";
const NO_TOOL = "no_such_tool";
const LIST_KEYS = ["allow", "alsoAllow", "deny"];
const EVERY_MCP_TOOL = ["bundle-mcp", "group:plugins"];
const PROFILES_WITH_MCP = ["coding", "messaging", "full"];

interface Layer {
  allow?: string[];
  alsoAllow?: string[];
  deny?: string[];
}

/** Tells whether a list names the tool or the server in question. */
type Judge = (list: string[], key: string) => boolean;

const expand = (list: string[]) =>
  sdk.toolPolicy.expandToolGroups(list).map((entry) => (EVERY_MCP_TOOL.includes(entry) ? "*" : entry));

function matcherOf(list: string[]): (name: string) => boolean {
  const isUnlisted = sdk.toolPolicy.createToolPolicyMatcher({ deny: expand(list) });
  return (name) => !isUnlisted(name);
}

function rewrite(value: unknown, judge: Judge, omitted: string[], key = ""): unknown {
  if (Array.isArray(value)) {
    const isToolList = LIST_KEYS.includes(key) && value.every((item) => typeof item === "string");
    if (!isToolList) return value.map((item) => rewrite(item, judge, omitted));
    return value.length === 0 ? [] : [judge(value, key) ? STAND_IN : NO_TOOL];
  }
  if (key === "profile" && typeof value === "string") return PROFILES_WITH_MCP.includes(value) ? "full" : "minimal";
  if (!isRecord(value)) return value;
  // OpenClaw would warn that the rewritten profile lacks the tools which these sections configure.
  const isDropped = (name: string) => omitted.includes(name) || (key === "tools" && ["exec", "fs"].includes(name));
  const kept = Object.entries(value).filter(([name]) => !isDropped(name));
  return Object.fromEntries(kept.map(([name, item]) => [name, rewrite(item, judge, omitted, name)]));
}

function permits({ allow = [], alsoAllow = [], deny = [] }: Layer, judge: Judge): boolean {
  return !judge(deny, "deny") && (allow.length === 0 || judge(allow, "allow") || judge(alsoAllow, "alsoAllow"));
}

const hasInherited = (stored?: SessionEntry) => stored?.inheritedToolPolicyVersion === 1 && Boolean(stored.spawnedBy);

const toLayer = (stored?: SessionEntry): Layer => ({
  allow: stored?.inheritedToolAllow,
  deny: stored?.inheritedToolDeny,
});

/** Whether this turn reports the result of a sub-agent that worked for this very chat. */
function reportsOwnChild(
  { trustedInternalHandoff: handoff, inputProvenance: source, ...attempt }: BaseAttempt,
  child?: SessionEntry,
): boolean {
  return (
    handoff?.kind === "subagent-completion" &&
    source?.kind === "inter_session" &&
    source.sourceTool === "subagent_announce" &&
    source.sourceSessionKey === handoff.sourceSessionKey &&
    handoff.targetSessionKey === attempt.sessionKey &&
    handoff.targetSessionId === attempt.sessionId &&
    handoff.provider === attempt.provider.toLowerCase() &&
    handoff.model === attempt.modelId &&
    hasInherited(child) &&
    (child?.completionOwnerSessionKey ?? child?.spawnedBy) === attempt.sessionKey
  );
}

/**
 * OpenClaw stores with a spawned chat the tools of its parent. `stored.own` belongs to this chat, and `stored.child` to
 * the sub-agent whose result this turn reports.
 */
export function createMcpAccess(
  attempt: BaseAttempt,
  context: Pick<AttemptContext, "agentId" | "accessSessionKey" | "sandbox">,
  stored: { own?: SessionEntry; child?: SessionEntry },
) {
  const { config = {}, conversationToolPolicy = {}, senderId, senderName, senderUsername, senderE164 } = attempt;
  const { own } = stored;
  const messageProvider = attempt.messageProvider ?? attempt.messageChannel;
  const isChild =
    sdk.isSubagentSessionKey(context.accessSessionKey) || Boolean(own?.inheritedToolAllow ?? own?.inheritedToolDeny);
  const hasSender =
    attempt.inputProvenance?.kind === "external_user" || senderId || senderName || senderUsername || senderE164;
  // A child's inherited lists already hold the rules of the group and the sender that it works for.
  const isDelegated = (isChild && !hasSender && hasInherited(own)) || reportsOwnChild(attempt, stored.child);
  const omitted = isDelegated || (attempt.senderIsOwner && messageProvider === "webchat") ? ["toolsBySender"] : [];
  const { allow, alsoAllow, deny } = conversationToolPolicy;
  const skipsGroups = isDelegated || Boolean(allow ?? deny ?? alsoAllow?.length);

  // These are not in the config, or not where OpenClaw looks for them when it is not told the chat.
  const layers: Layer[] = [
    conversationToolPolicy,
    context.sandbox?.tools ?? {},
    (isChild && config.tools?.subagents?.tools) || {},
    toLayer(own),
    toLayer(stored.child),
    { allow: attempt.toolsAllow },
  ];

  const askOpenClaw = (judge: Judge) => {
    const { tools, agents, channels } = config;
    const groupJudge: Judge = skipsGroups ? (_list, key) => key !== "deny" : judge;
    return sdk.resolveWebSearchToolPolicy({
      config: {
        ...config,
        ...(rewrite({ tools, agents }, judge, omitted) as Config),
        channels: rewrite(channels, groupJudge, omitted) as Config["channels"],
      },
      agentId: attempt.sandboxAgentId ?? context.agentId,
      // Given a child's key, OpenClaw would read its inherited lists, which cannot be rewritten.
      sessionKey: isChild ? undefined : context.accessSessionKey,
      modelProvider: attempt.provider,
      modelId: attempt.modelId,
      messageProvider,
      agentAccountId: attempt.agentAccountId,
      groupId: attempt.groupId,
      groupChannel: attempt.groupChannel,
      groupSpace: attempt.groupSpace,
      spawnedBy: attempt.spawnedBy,
      scheduledToolPolicy: attempt.scheduledToolPolicy,
      senderId,
      senderName,
      senderUsername,
      senderE164,
    }).allowed;
  };

  const matchers = new Map<string[], (name: string) => boolean>();
  const names = (list: string[], name: string) => {
    if (list.length === 0) return false;
    if (!matchers.has(list)) matchers.set(list, matcherOf(list));
    return matchers.get(list)!(name);
  };

  // Tools that stand in the same lists share an answer, so a large server costs few copies of the config.
  const configLists: [list: string[], key: string][] = [];
  const { tools, agents, channels } = config;
  rewrite({ tools, agents, channels }, (list, key) => configLists.push([list, key]) > 0, omitted);
  const answers = new Map<string, boolean>();
  const decide = (judge: Judge) => {
    if (!layers.every((layer) => permits(layer, judge))) return false;
    const signature = configLists.map(([list, key]) => Number(judge(list, key))).join("");
    if (!answers.has(signature)) answers.set(signature, askOpenClaw(judge));
    return answers.get(signature)!;
  };

  return {
    allowsTool: (name: string) => decide((list) => names(list, name)),
    /** False if no tool of this server could be allowed, so that it need not be started. */
    allowsServer(safeName: string) {
      const prefix = `${safeName}__`.toLowerCase();
      const namesAll = (entry: string) => entry.endsWith("*") && names([entry], prefix);
      const namesSome = (entry: string) =>
        entry.startsWith(prefix) || (entry.includes("*") && prefix.startsWith(entry.split("*")[0]!));
      return decide((list, key) => expand(list).some(key === "deny" ? namesAll : namesSome));
    },
  };
}
