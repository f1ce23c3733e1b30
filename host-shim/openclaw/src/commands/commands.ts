// `openclaw copilot …`: some commands ask the running gateway, and the others run the shim.
import path from "node:path";
import { parseArgs } from "node:util";
import type { OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import { errorText } from "../common/log.ts";
import type { PluginRuntime } from "../common/types.ts";
import { listAgentIds, loadGatewayClient, loadGatewayOptions } from "../sdk/exports.ts";
import { currentConfig, loadConfig } from "../sdk/successors.ts";
import type { ModelList, Status, SwapResult } from "../shim/protocol.ts";
import { METHODS } from "./gateway-methods.ts";
import { resolveConfig } from "./resolved-config.ts";
import { BadUsage, runShim, withShim } from "./run-shim.ts";
import { Interrupted, setUp, type SetupOptions } from "./setup.ts";
import { formatModels, formatStatus, formatSwap } from "./status-text.ts";
import { takeSurvey } from "./survey.ts";
import { formatUsage } from "./usage-text.ts";
import { DEFAULT_DAYS, readUsage } from "./usage.ts";

/** As long as the shim keeps usage. */
const MAX_DAYS = 400;

const SHIM_COMMANDS = {
  doctor: "Check the runtime, the credentials and each agent's route [--agent ID] [--json] [--live]",
  install: "Fetch the Copilot runtime [--full]",
  login: "Sign in to GitHub for an agent [--agent ID]",
  policy: "Start or test a policy, or read the audit: new NAME [--lang js|rust], test FILE CASES, log",
};

async function reportErrors(action: () => unknown) {
  try {
    await action();
  } catch (error) {
    console.error(errorText(error));
    process.exitCode = error instanceof BadUsage ? 2 : error instanceof Interrupted ? 130 : 1;
  }
}

function print<Result>(result: Result, { json }: { json?: boolean }, format: (result: Result) => string) {
  process.stdout.write(`${json ? JSON.stringify(result, null, 2) : format(result)}\n`);
}

function callGateway<Result>(
  method: keyof typeof METHODS,
  params: object,
  options: { json?: boolean },
  format: (result: Result) => string,
) {
  return reportErrors(async () => {
    const { callGatewayFromCli } = loadGatewayClient();
    const result = (await callGatewayFromCli(method, options, params, { scopes: [METHODS[method].scope] })) as Result;
    print(result, options, format);
  });
}

/** Runs a command of the shim's, whose exit code becomes this process's. */
function passToShim(pluginRoot: string, args: string[], input?: string) {
  process.exitCode = runShim(pluginRoot, args, { input }).exitCode;
}

/** The agent that `--agent` names, or all of them. */
async function selectAgents(agent?: string): Promise<string[]> {
  const known = listAgentIds(await loadConfig());
  const selected = known.filter((id) => agent === undefined || id === agent.trim().toLowerCase());
  if (selected.length > 0) return selected;
  throw new BadUsage(`error: the config has no agent ${JSON.stringify(agent)}; it has ${known.join(", ")}`);
}

/** Usage is on disk, so this starts a shim of its own and needs no gateway. */
async function showUsage(
  openclaw: PluginRuntime,
  pluginRoot: string,
  options: { agent?: string; days: string; json?: boolean },
) {
  const [agentIds, days] = [await selectAgents(options.agent), Number(options.days)];
  if (!Number.isInteger(days) || days < 1 || days > MAX_DAYS) {
    throw new BadUsage(`error: --days takes a whole number from 1 to ${MAX_DAYS}`);
  }
  const { config } = await resolveConfig("usage");
  const usage = await withShim(pluginRoot, (shim) => readUsage({ openclaw, shim, config }, agentIds, days));
  print(usage, options, formatUsage);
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
  if (help || config || agent === true) return passToShim(pluginRoot, args);

  const agentIds = await selectAgents(agent || undefined);
  const survey = await withShim(pluginRoot, (shim) => takeSurvey(runtime, shim, agentIds));
  passToShim(pluginRoot, [...args, "--survey-from-stdin"], JSON.stringify(survey));
}

/** Says whether a gateway runs on the config as it is now. */
async function gatewayAdvice(): Promise<string> {
  const { callGatewayFromCli } = loadGatewayClient();
  const restart = "Run `openclaw gateway restart`.";
  try {
    await callGatewayFromCli("copilot.status", { json: true }, {}, { scopes: [METHODS["copilot.status"].scope] });
  } catch (error) {
    return errorText(error).includes("unknown method")
      ? `The running gateway has not loaded this plugin. ${restart}`
      : "No gateway answered. Start or restart yours, or try `openclaw agent --local -m hello`.";
  }
  if (currentConfig().gateway?.reload?.mode === "off")
    return `The running gateway does not reload its config. ${restart}`;
  return "The running gateway needs no restart.";
}

async function runSetup(openclaw: PluginRuntime, pluginRoot: string, options: SetupOptions) {
  await setUp({ openclaw, pluginRoot, agentIds: await selectAgents() }, options);
  process.stdout.write(`\n${await gatewayAdvice()}\n\n`);
  await runDoctor(openclaw, pluginRoot, ["doctor"]);
}

export function registerCommands(api: OpenClawPluginApi, pluginRoot: string): void {
  const description = "Inspect and manage the Copilot agent runtime";
  api.registerCli(
    async ({ program }) => {
      const copilot = program.command("copilot").description(description);
      const remote = (usage: string, summary: string) => {
        const command = copilot.command(usage).description(summary).option("--json", "Print JSON");
        loadGatewayOptions().addGatewayClientOptions(command);
        return command;
      };

      copilot
        .command("setup")
        .description("Fetch the runtime, sign in, route a model to this plugin and check it")
        .option("--model <provider/id>", "The default agent's model, if not its present one or github-copilot/auto")
        .option("--daily-cap <credits>", "Stop each agent at this many credits (US cents) a day")
        .option("-y, --yes", "Ask nothing")
        .action((options) => reportErrors(() => runSetup(api.runtime, pluginRoot, options)));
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
      copilot
        .command("usage")
        .description("Show what was spent by day, agent and model, and the quota that is left")
        .option("--agent <id>", "Only this agent")
        .option("--days <count>", "How many days to cover", String(DEFAULT_DAYS))
        .option("--json", "Print JSON")
        .action((options) => reportErrors(() => showUsage(api.runtime, pluginRoot, options)));
      for (const [name, summary] of Object.entries(SHIM_COMMANDS)) {
        const run = (args: string[]) =>
          name === "doctor" ? runDoctor(api.runtime, pluginRoot, args) : passToShim(pluginRoot, args);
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
