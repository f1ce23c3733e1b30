// The sections of the system prompt that say where the agent runs.
import fs from "node:fs";
import { findPackageJSON } from "node:module";
import os from "node:os";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { primaryOf } from "../common/model-choice.ts";
import * as sdk from "../sdk/exports.ts";
import type { PromptInputs } from "./inputs.ts";
import { clip, oneLine, section } from "./text.ts";

const MAX_SENDERS = 16;
const MAX_NAME_CHARS = 128;

export function workspace({ attempt, context }: PromptInputs): string {
  const { sandbox, cwd } = context;
  return section(
    "Workspace",
    `Your working directory is ${oneLine(sandbox?.containerWorkdir ?? cwd)}.`,
    !sandbox &&
      cwd !== context.workspace &&
      `Your own instructions and memory are in ${oneLine(context.workspace)}. Keep the task's files out of it.`,
    sdk.resolveAttemptFsWorkspaceOnly({ config: attempt.config, sessionAgentId: context.agentId }) &&
      "File tools cannot leave the working directory, so keep scratch files in .openclaw/tmp/ there, not in /tmp.",
  );
}

function elevation({ attempt: { bashElevated }, context, callable }: PromptInputs): string | undefined {
  if (!callable.has("exec") || !bashElevated?.enabled) return undefined;
  if (!bashElevated.allowed || context.sandbox?.required) return "Elevated exec is unavailable, so do not suggest it.";
  const levels = bashElevated.fullAccessAvailable === false ? "on|off|ask" : "on|off|ask|full";
  return `Elevated exec runs on the host. It is set to ${bashElevated.defaultLevel}; /elevated ${levels} changes that.`;
}

export function sandbox(inputs: PromptInputs): string {
  const { sandbox } = inputs.context;
  if (!sandbox) return "";
  const access = {
    rw: "The sandbox holds the agent's real workspace, which you can change.",
    ro: "The agent's real workspace is at /agent, read-only.",
    none: "The agent's real workspace is out of reach.",
  };
  return section(
    "Sandbox",
    "Your tools run in a sandbox, and so do your sub-agents. Ask the user when a task needs the host.",
    `Prefer relative paths. The host's path for this directory, ${oneLine(sandbox.workspaceDir)}, works only in file tools.`,
    access[sandbox.workspaceAccess],
    sandbox.browser && "The sandbox has its own browser.",
    `You ${sandbox.browserAllowHostControl ? "may" : "may not"} control the host's browser.`,
    elevation(inputs),
  );
}

/** The docs that ship with the running OpenClaw. No SDK function gives their path. */
function findLocalDocs(): string | undefined {
  try {
    const manifest = findPackageJSON(pathToFileURL(fs.realpathSync(process.argv[1] ?? "")));
    const docs = manifest && path.join(path.dirname(manifest), "docs");
    return docs && fs.existsSync(path.join(docs, "gateway/configuration.md")) ? docs : undefined;
  } catch {
    return undefined;
  }
}

let localDocs: { path?: string } | undefined;

export function documentation({ context, callable, minimal }: PromptInputs): string {
  if (minimal) return "";
  localDocs ??= { path: findLocalDocs() };
  return section(
    "Documentation",
    "For a question about OpenClaw itself, trust its docs over your memory and the workspace's files.",
    localDocs.path && !context.sandbox && `They are installed in ${localDocs.path}.`,
    "They are online at https://docs.openclaw.ai, and the source is at https://github.com/openclaw/openclaw.",
    "For the config, start at gateway/configuration.md. Say so when the docs are silent.",
    callable.has("gateway") && "`gateway` describes one config field with `config.schema.lookup`, if it offers that.",
    callable.has("exec") && "To diagnose a problem, run `openclaw status` yourself.",
  );
}

export function modelAliases({ attempt, minimal }: PromptInputs): string {
  const aliases = minimal ? [] : (attempt.preparedModelRuntime?.configuredModelAliases ?? []);
  return section(
    "Model aliases",
    aliases.length > 0 && "Use these when a model is asked for by nickname. Pass a full provider/model on as it is.",
    ...aliases.map(({ alias, provider, model }) => oneLine(`- ${alias}: ${provider}/${model}`)).sort(),
  );
}

export function senders({ attempt: { ownerNumbers = [] }, minimal }: PromptInputs): string {
  const ids = ownerNumbers.slice(0, MAX_SENDERS).map((id) => clip(oneLine(id), MAX_NAME_CHARS));
  return section(
    "Allowed senders",
    !minimal && ids.length > 0 && `These are on the allowlist, which does not make them the owner: ${ids.join(", ")}`,
  );
}

/** The chat's page in the Control UI, if the gateway has a public address that is safe to hand out. */
function chatUrl({ attempt: { config = {}, sessionKey }, context }: PromptInputs): string | undefined {
  const { enabled, basePath } = config.gateway?.controlUi ?? {};
  const origin = sdk.resolveGatewayPublicOrigin(config);
  if (!sessionKey || enabled === false || !origin?.startsWith("https://")) return undefined;
  const chat = { sessionKey, fallbackAgentId: context.agentId, exactKey: true };
  const page = sdk.buildControlUiSessionPath({ namespace: "chat", basePath, ...chat });
  return page ? origin + page : undefined;
}

export function runtime(inputs: PromptInputs): string {
  const { attempt, context, channel } = inputs;
  const { config = {}, sessionKey } = attempt;
  const agent = sdk.resolveAgentConfig(config, context.agentId);
  // Each run of an automation has its own key and id, which would make every run's prompt differ.
  const jobKey = sessionKey?.match(/^(.*:cron:[^:]+):run:[^:]+$/)?.[1];
  const fields = {
    name: agent?.identity?.name && clip(agent.identity.name, MAX_NAME_CHARS),
    agent: context.agentId,
    host: os.hostname(),
    os: `${os.type()} ${os.release()} (${os.arch()})`,
    node: process.version,
    shell: path.basename(process.env.OPENCLAW_SHELL ?? process.env.SHELL ?? ""),
    repo: attempt.preparedModelRuntime?.repoRoot,
    default_model: primaryOf(agent?.model) ?? primaryOf(config.agents?.defaults?.model),
    channel: channel?.id,
    capabilities: channel?.capabilities.join(","),
    session: jobKey ?? sessionKey,
    sessionId: !jobKey && attempt.sessionId,
    sessionUrl: !jobKey && chatUrl(inputs),
  };
  const known = Object.entries(fields).flatMap(([name, value]) => (value ? `${name}=${oneLine(value)}` : []));
  return section(
    "Runtime",
    attempt.gitCoauthorPrompt,
    `Showing your reasoning is set to ${attempt.reasoningLevel ?? "off"}. The user changes that with /reasoning.`,
    `If asked which model you are, say ${attempt.provider}/${attempt.modelId}.`,
    known.join(" | "),
  );
}
