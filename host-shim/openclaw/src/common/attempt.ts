// Values that are derived from an attempt and that both the tools and the turn need.
import * as sdk from "../sdk/exports.ts";
import type { BaseAttempt } from "./types.ts";

export interface AttemptContext {
  agentId: string;
  /** The session whose tool rules apply. */
  accessSessionKey: string;
  sandbox?: NonNullable<BaseAttempt["sandbox"]>;
  /** The agent's own workspace, outside any sandbox. */
  agentWorkspace: string;
  /** The workspace that tools use: the agent's own, or a sandbox's copy of it. */
  workspace: string;
  cwd: string;
}

export function resolveAttemptContext(attempt: BaseAttempt): AttemptContext {
  const sandbox = attempt.sandbox?.enabled ? attempt.sandbox : undefined;
  const agentWorkspace = sdk.resolveUserPath(attempt.workspaceDir);
  const worksOnCopy = sandbox && (sandbox.workspaceAccess !== "rw" || sandbox.workspaceSource === "managed-worktree");
  const workspace = worksOnCopy ? (sandbox.workspaceCwd ?? sandbox.workspaceDir) : agentWorkspace;
  return {
    agentId: sdk.resolveAgentId({ config: attempt.config, sessionKey: attempt.sessionKey, agentId: attempt.agentId }),
    accessSessionKey: attempt.sandboxSessionKey ?? attempt.sessionKey ?? attempt.sessionId,
    sandbox,
    agentWorkspace,
    workspace,
    cwd: !sandbox && attempt.cwd ? sdk.resolveUserPath(attempt.cwd) : workspace,
  };
}

/** True for a plain model call, which gets neither tools nor OpenClaw's guidance. */
export const isRawRun = (attempt: BaseAttempt): boolean => attempt.modelRun === true || attempt.promptMode === "none";

export const needsExplicitTarget = (attempt: BaseAttempt): boolean =>
  attempt.requireExplicitMessageTarget ?? sdk.isSubagentSessionKey(attempt.sessionKey);
