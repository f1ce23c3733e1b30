// Reads the workspace's files for the system prompt, and tells whether the agent's first-run setup is pending.
import path from "node:path";
import type { AttemptContext } from "../common/attempt.ts";
import { bestEffort, log } from "../common/log.ts";
import type { BaseAttempt } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import { oneLine, paragraphs, section } from "./text.ts";

const SETUP_FILE = "BOOTSTRAP.md";

interface WorkspaceFile {
  name: string;
  path: string;
  missing: boolean;
  rawChars: number;
  /** What the model is shown: nothing, if the file is missing or there was no room left for it. */
  text: string;
  truncated: boolean;
}

export interface WorkspaceFiles {
  files: WorkspaceFile[];
  /** The section of the system prompt that holds the files. */
  text: string;
  /** The sections that say what to do about the files. */
  notices: string;
}

type SourceFile = Awaited<ReturnType<typeof sdk.resolveBootstrapFilesForRun>>[number];

const SETUP_GUIDANCE = {
  due: `Your first-run setup is pending. Follow ${SETUP_FILE} below before anything else, and let it shape your first \
reply in place of a greeting. If you cannot finish it, say what is in the way. Never call it done before it is. \
Commit the changes that you make to this workspace.`,
  elsewhere: `Your first-run setup (${SETUP_FILE}) is pending, but cannot be finished from here. Do not greet as usual \
or call it done. Say that it needs a chat with access to the real workspace, or that the user can delete the file.`,
};

const homeOf = (attempt: BaseAttempt, context: AttemptContext) =>
  attempt.bootstrapWorkspaceDir ?? context.agentWorkspace;

async function readFiles(attempt: BaseAttempt, context: AttemptContext): Promise<SourceFile[]> {
  const { config = {}, sessionKey, sessionId, chatType, bootstrapUserProfileId } = attempt;
  const { agentId, agentWorkspace } = context;
  const injection =
    sdk.resolveAgentConfig(config, agentId)?.contextInjection ?? config.agents?.defaults?.contextInjection;
  if (injection === "never") return [];
  const read = (workspaceDir: string) =>
    sdk.resolveBootstrapFilesForRun({
      ...{ workspaceDir, config, sessionKey, sessionId, chatType, agentId, bootstrapUserProfileId },
      contextMode: attempt.bootstrapContextMode,
      runKind: attempt.bootstrapContextRunKind,
      warn: (message) => log.warn(message),
    });
  const home = homeOf(attempt, context);
  const files = await read(home);
  if (home === agentWorkspace) return files;
  // An agent that works in a project's folder also follows that project's AGENTS.md.
  const projectRules = path.join(agentWorkspace, "AGENTS.md");
  return [...files, ...(await read(agentWorkspace)).filter((file) => file.path === projectRules && !file.missing)];
}

/** Setup needs a person to talk to, and the agent's real workspace to write in. */
function setupState(attempt: BaseAttempt, context: AttemptContext, files: SourceFile[]) {
  const { trigger, sessionKey, bootstrapContextRunKind = "default", isCanonicalWorkspace = true } = attempt;
  const pending = files.some(({ name, missing }) => name === SETUP_FILE && !missing);
  const withUser = (trigger === "user" || trigger === "manual") && bootstrapContextRunKind === "default";
  if (!pending || !withUser || sdk.isSubagentSessionKey(sessionKey) || sdk.isAcpSessionKey(sessionKey))
    return undefined;
  return isCanonicalWorkspace && context.workspace === homeOf(attempt, context) ? "due" : "elsewhere";
}

/** Removes the remembered entries that are marked as belonging to a project other than the active ones. */
async function withoutOtherProjects({ name, text }: WorkspaceFile, active: readonly string[]): Promise<string> {
  if (!["MEMORY.md", "USER.md"].includes(name) || !/<!--\s*project\s*:/i.test(text)) return text;
  const kept = await bestEffort(`leaving other projects out of ${name}`, () => {
    const entries = sdk.splitCuratedMarkdownEntries(text).map((entry) => entry.text);
    const applies = ({ valid, keys }: { valid: boolean; keys: string[] }) =>
      valid && keys.every((key) => active.includes(key));
    return entries.filter((entry) => applies(sdk.extractProjectKeysFromCuratedEntry(entry))).join("\n");
  });
  return kept ?? text;
}

export async function readWorkspaceFiles(attempt: BaseAttempt, context: AttemptContext): Promise<WorkspaceFiles> {
  const all = await readFiles(attempt, context);
  const setup = setupState(attempt, context, all);
  const sources = all.filter(({ name }) => name !== SETUP_FILE || setup === "due");
  const budgeted = sdk.buildBootstrapContextForFiles(
    sources.filter(({ missing }) => !missing),
    { config: attempt.config, agentId: context.agentId, warn: (message) => log.warn(message) },
  );
  const files = sources.map(({ name, path, missing, content = "" }): WorkspaceFile => {
    const text = budgeted.find((file) => file.path === path)?.content ?? "";
    const rawChars = content.trimEnd().length;
    return { name, path, missing, rawChars, text, truncated: text.length < rawChars };
  });

  const activeProjects = attempt.preparedModelRuntime?.activeProjectKeys ?? [];
  const show = async (file: WorkspaceFile) => {
    // In a sandbox the model can reach only the sandbox's copy.
    const shownPath = file.path.replace(context.agentWorkspace + path.sep, () => context.workspace + path.sep);
    return `### ${oneLine(shownPath)}\n\n${await withoutOtherProjects(file, activeProjects)}`;
  };
  const shown = files.filter(({ text }) => text);
  const lead = section(
    "Workspace files",
    shown.length > 0 && "These say who you are, whom you work for and how. Follow them, within the rules above.",
    shown.filter(({ name }) => name === "USER.md").length > 1 &&
      "The USER.md under users/ is about this session's owner, whoever is writing. It overrides the shared one.",
  );
  const cut = files.filter(({ truncated }) => truncated).map(({ name }) => oneLine(name));
  return {
    files,
    text: paragraphs(lead, ...(await Promise.all(shown.map(show)))),
    notices: paragraphs(
      section("First-run setup", setup && SETUP_GUIDANCE[setup]),
      section(
        "Shortened files",
        cut.length > 0 && `These did not fit below, so read them when a detail seems missing: ${cut.join(", ")}`,
      ),
    ),
  };
}
