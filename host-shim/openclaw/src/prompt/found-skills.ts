// Finds the skills of a run that was started without a list of them, as a voice call's is.
import fs from "node:fs/promises";
import { isRawRun, type AttemptContext } from "../common/attempt.ts";
import { bestEffort, warnOnce } from "../common/log.ts";
import type { Attempt } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";

type Snapshot = NonNullable<Attempt["skillsSnapshot"]>;

/** True for a list that was made here. */
export const isFound = (snapshot?: Snapshot): boolean => snapshot !== undefined && "found" in snapshot;

/** What a skill declares about its keys. The fields look the same in YAML and in JSON, and OpenClaw exports no parser. */
async function readNeeds(name: string, file: string): Promise<Snapshot["skills"][number]> {
  const [, frontMatter = ""] = /^\s*---\r?\n(.*?)\n---/s.exec(await fs.readFile(file, "utf8")) ?? [];
  const field = (key: string, value: string) => new RegExp(`\\b${key}["']?\\s*:\\s*${value}`).exec(frontMatter)?.[1];
  const word = `["']?([\\w.:/-]+)`;
  const requiredEnv = field("env", "(\\[[^\\]]*|(?:-\\s+\\S+\\s*)+)")?.match(/\w+/g) ?? undefined;
  return { name, skillKey: field("skillKey", word), primaryEnv: field("primaryEnv", word), requiredEnv };
}

/** OpenClaw exports its loader of skills only as the list of their slash commands. */
async function findSkills({ config: cfg = {}, sessionKey, bootstrapWorkspaceDir }: Attempt, context: AttemptContext) {
  warnOnce("a run was started without a skillsSnapshot, so it lacks any skill that has user-invocable: false");
  const workspaceDir = bootstrapWorkspaceDir ?? context.agentWorkspace;
  const agent = { cfg, workspaceDir, sessionKey, agentId: context.agentId };
  const commands = sdk.listSkillCommandsForWorkspace(agent) ?? [];
  const found = commands.flatMap(({ skillName: name, description, skillFile: filePath, modelVisible }) =>
    filePath ? { name, description, filePath, disableModelInvocation: !modelVisible } : [],
  );
  return {
    found: true,
    prompt: sdk.formatSkillsForPrompt(found) ?? "",
    skills: await Promise.all(found.map(({ name, filePath }) => readNeeds(name, filePath))),
    resolvedSkills: found as Snapshot["resolvedSkills"],
  };
}

export async function withSkills(attempt: Attempt, context: AttemptContext): Promise<Attempt> {
  if (attempt.skillsSnapshot || attempt.disableTools || isRawRun(attempt)) return attempt;
  return { ...attempt, skillsSnapshot: await bestEffort("finding a run's skills", () => findSkills(attempt, context)) };
}
