// `openclaw copilot …`: some commands ask the running gateway, and the others run the shim.
import { spawnSync } from "node:child_process";
import path from "node:path";
import { parseArgs } from "node:util";
import { listAgentIds } from "openclaw/plugin-sdk/agent-scope-runtime";
import type { OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import { getRuntimeConfig } from "openclaw/plugin-sdk/runtime-config-snapshot";
import { errorText } from "../common/log.ts";
import type { PluginRuntime } from "../common/types.ts";
import { locateShim } from "../platform.ts";
import type { ModelList, Status, SwapResult } from "../shim/protocol.ts";
import { METHODS } from "./gateway-methods.ts";
import { formatModels, formatStatus, formatSwap } from "./status-text.ts";
import { takeSurvey } from "./survey.ts";

const BAD_USAGE = 2;

const SHIM_COMMANDS = {
  doctor: "Check the runtime, the credentials and each agent's route [--agent ID] [--json] [--live]",
  install: "Fetch the Copilot runtime [--full]",
  login: "Sign in to GitHub for an agent [--agent ID]",
  policy: "Start or test a policy, or read the audit: new NAME [--lang js|rust], test FILE CASES, log",
};

// The client is loaded on demand, because only the command line needs it.
const gatewayClient = () => import("openclaw/plugin-sdk/gateway-runtime");

async function reportErrors(action: () => unknown) {
  try {
    await action();
  } catch (error) {
    console.error(errorText(error));
    process.exitCode = 1;
  }
}

function callGateway<Result>(
  method: keyof typeof METHODS,
  params: object,
  options: { json?: boolean },
  format: (result: Result) => string,
) {
  return reportErrors(async () => {
    const { callGatewayFromCli } = await gatewayClient();
    const result = (await callGatewayFromCli(method, options, params, { scopes: [METHODS[method].scope] })) as Result;
    process.stdout.write(`${options.json ? JSON.stringify(result, null, 2) : format(result)}\n`);
  });
}

function runShim(pluginRoot: string, args: string[], input?: string) {
  const { status, error } = spawnSync(locateShim(pluginRoot), [...args, "--plugin-root", pluginRoot], {
    input,
    stdio: [input ? "pipe" : "inherit", "inherit", "inherit"],
  });
  // A shim that refuses its options exits without reading the input, and has then said why.
  if (error && !status) throw error;
  process.exitCode = status ?? 1;
}

async function runDoctor(runtime: PluginRuntime, pluginRoot: string, args: string[]) {
  // The shim checks the options. These are the ones that decide what to survey.
  const options = {
    agent: { type: "string" },
    config: { type: "string" },
    help: { type: "boolean", short: "h" },
  } as const;
  const { agent, config, help } = parseArgs({ args, options, strict: false }).values;
  // OpenClaw has not loaded a file that --config names, so the shim reads that one itself.
  if (help || config || agent === true) return runShim(pluginRoot, args);

  const known = listAgentIds(getRuntimeConfig());
  const agentIds = known.filter((id) => typeof agent !== "string" || id === agent.trim().toLowerCase());
  if (agentIds.length === 0) {
    console.error(`error: the config has no agent ${JSON.stringify(agent)}; it has ${known.join(", ")}`);
    process.exitCode = BAD_USAGE;
    return;
  }
  runShim(pluginRoot, [...args, "--survey-from-stdin"], JSON.stringify(await takeSurvey(runtime, agentIds)));
}

export function registerCommands(api: OpenClawPluginApi, pluginRoot: string): void {
  const description = "Inspect and manage the Copilot agent runtime";
  api.registerCli(
    async ({ program }) => {
      const { addGatewayClientOptions } = await gatewayClient();
      const copilot = program.command("copilot").description(description);
      const remote = (usage: string, summary: string) =>
        addGatewayClientOptions(copilot.command(usage).description(summary).option("--json", "Print JSON"));

      remote("status", "Show the gateway's component, runtimes, usage and recent errors").action((options) =>
        callGateway<Status>("copilot.status", {}, options, formatStatus),
      );
      remote("swap <file>", "Make the running gateway use another component").action((file, options) =>
        callGateway<SwapResult>("copilot.swap", { path: path.resolve(file) }, options, formatSwap),
      );
      remote("models", "List the models that an agent's GitHub account may use")
        .option("--agent <id>", "The agent, if not the default one")
        .action((options) =>
          callGateway<ModelList>("copilot.models", { agentId: options.agent }, options, formatModels),
        );
      for (const [name, summary] of Object.entries(SHIM_COMMANDS)) {
        const run = (args: string[]) =>
          name === "doctor" ? runDoctor(api.runtime, pluginRoot, args) : runShim(pluginRoot, args);
        copilot
          .command(`${name} [options...]`)
          .description(summary)
          .helpOption(false)
          .allowUnknownOption()
          .action((options: string[]) => reportErrors(() => run([name, ...options])));
      }
    },
    {
      descriptors: [
        { name: "copilot", description, hasSubcommands: true, machineOutput: ({ argv }) => argv.includes("--json") },
      ],
    },
  );
}
