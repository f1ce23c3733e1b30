// Where an attempt works: its agent, its folders and its sandbox.
import {
  isSubagentSessionKey,
  resolveSessionAgentIds,
  resolveUserPath,
} from "openclaw/plugin-sdk/agent-harness-runtime";
import type { BareAttempt } from "./types.ts";

export type Workplace = ReturnType<typeof resolveWorkplace>;

export const agentOf = ({ config, sessionKey, agentId }: Pick<BareAttempt, "config" | "sessionKey" | "agentId">) =>
  resolveSessionAgentIds({ config, sessionKey, agentId }).sessionAgentId;

export function resolveWorkplace(attempt: BareAttempt) {
  const sandbox = attempt.sandbox?.enabled ? attempt.sandbox : undefined;
  const agentWorkspace = resolveUserPath(attempt.workspaceDir);
  const worksOnCopy = sandbox && (sandbox.workspaceAccess !== "rw" || sandbox.workspaceSource === "managed-worktree");
  const workspace = worksOnCopy ? (sandbox.workspaceCwd ?? sandbox.workspaceDir) : agentWorkspace;
  return {
    agentId: agentOf(attempt),
    /** The session whose tool policy applies. */
    policyKey: attempt.sandboxSessionKey ?? attempt.sessionKey ?? attempt.sessionId,
    sandbox,
    agentWorkspace,
    workspace,
    cwd: !sandbox && attempt.cwd ? resolveUserPath(attempt.cwd) : workspace,
  };
}

export const isRawRun = (attempt: BareAttempt) => attempt.modelRun === true || attempt.promptMode === "none";

export const needsExplicitTarget = (attempt: BareAttempt) =>
  attempt.requireExplicitMessageTarget ?? isSubagentSessionKey(attempt.sessionKey);
