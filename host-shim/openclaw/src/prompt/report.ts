// Measures what the model was sent, for OpenClaw's /context command.
import type { AttemptContext } from "../common/attempt.ts";
import type { Attempt, AttemptResult } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import type { Tool } from "../shim/protocol.ts";
import type { WorkspaceFiles } from "./workspace-files.ts";

type Report = NonNullable<AttemptResult["systemPromptReport"]>;

interface Sent {
  prompt: string;
  systemPrompt: string;
  tools: Tool[];
  workspace?: WorkspaceFiles;
}

function measureSkills(systemPrompt: string): Report["skills"] {
  const entries = Array.from(systemPrompt.matchAll(/<skill>\s*<name>([^<]*)<\/name>.*?<\/skill>/gs), (match) => ({
    name: match[1]!,
    blockChars: match[0].length,
  }));
  return { promptChars: entries.reduce((sum, { blockChars }) => sum + blockChars, 0), entries };
}

function measureTools(tools: Tool[]): Report["tools"] {
  const entries = tools.map(({ name, description, parameters = {} }) => ({
    name,
    summaryChars: description?.length ?? 0,
    schemaChars: JSON.stringify(parameters).length,
    propertiesCount: Object.keys((parameters as { properties?: object }).properties ?? {}).length,
  }));
  return { listChars: 0, schemaChars: entries.reduce((sum, { schemaChars }) => sum + schemaChars, 0), entries };
}

export function reportPrompt(
  attempt: Attempt,
  context: AttemptContext,
  { prompt, systemPrompt, tools, workspace }: Sent,
): Pick<AttemptResult, "systemPromptReport" | "finalPromptText"> {
  const { config = {}, sessionId, sessionKey, provider, modelId } = attempt;
  const files = workspace?.files ?? [];
  const truncatedFiles = files.filter(({ truncated }) => truncated).length;
  const chars = systemPrompt.length;
  // A hook may have replaced the whole system prompt.
  const projectContextChars = workspace && systemPrompt.includes(workspace.text) ? workspace.text.length : 0;
  const agent = sdk.resolveAgentConfig(config, context.agentId);
  const defaults = config.agents?.defaults;
  const systemPromptReport: Report = {
    ...{ source: "run", generatedAt: Date.now(), sessionId, sessionKey, provider, model: modelId },
    workspaceDir: context.workspace,
    bootstrapMaxChars: agent?.bootstrapMaxChars ?? defaults?.bootstrapMaxChars,
    bootstrapTotalMaxChars: agent?.bootstrapTotalMaxChars ?? defaults?.bootstrapTotalMaxChars,
    bootstrapTruncation: { warningMode: "always", warningShown: truncatedFiles > 0, truncatedFiles },
    sandbox: { mode: agent?.sandbox?.mode ?? defaults?.sandbox?.mode ?? "off", sandboxed: !!context.sandbox },
    systemPrompt: { chars, projectContextChars, nonProjectContextChars: chars - projectContextChars },
    currentTurn: {
      kind: attempt.currentInboundEventKind,
      promptChars: attempt.prompt.length,
      runtimeContextChars: Math.max(prompt.length - attempt.prompt.length, 0),
    },
    injectedWorkspaceFiles: files.map(({ text, ...file }) => ({ ...file, injectedChars: text.length })),
    skills: measureSkills(systemPrompt),
    tools: measureTools(tools),
  };
  return { systemPromptReport, finalPromptText: prompt };
}
