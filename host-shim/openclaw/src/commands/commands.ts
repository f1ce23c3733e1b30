// `openclaw copilot …`: some commands ask the running gateway, and the others run the shim.
import path from "node:path";
import { parseArgs } from "node:util";
import type { OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import { errorText } from "../common/log.ts";
import * as sdk from "../sdk/exports.ts";
import { currentConfig } from "../sdk/successors.ts";
import { callGateway } from "./gateway-methods.ts";
import { prepareHandover, printHandover } from "./handover.ts";
import { BadUsage, runShim } from "./run-shim.ts";
import { Interrupted, setUp, type SetupOptions } from "./setup.ts";
import { formatModels, formatStatus, formatSwap } from "./status-text.ts";
import { allowMore, showUsage } from "./usage-command.ts";
import { DEFAULT_DAYS, GROUPINGS } from "./usage.ts";

const SHIM_COMMANDS = {
  doctor: "Check the runtime, the credentials and each agent's route [--agent ID] [--config FILE] [--json] [--live]",
  install: "Fetch the Copilot runtime [--full]",
  login: "Sign in to GitHub for an agent [--agent ID]",
  policy: "Start or test a policy, or read the audit: new NAME [--lang js|rust], test FILE CASES, log",
};

async function reportErrors(action: () => unknown) {
  try {
    await action();
  } catch (error) {
    console.error(`${error instanceof BadUsage ? "error: " : ""}${errorText(error)}`);
    process.exitCode = error instanceof BadUsage ? 2 : error instanceof Interrupted ? 130 : 1;
  }
}

function print<Result>(result: Result, { json }: { json?: boolean }, format: (result: Result) => string) {
  process.stdout.write(`${json ? JSON.stringify(result, null, 2) : format(result)}\n`);
}

function showAnswer<Result>(format: (result: Result) => string, ...call: Parameters<typeof callGateway>) {
  return reportErrors(async () => print(await callGateway<Result>(...call), call[2], format));
}

/** Runs a command of the shim's, whose exit code becomes this process's. */
async function passToShim(pluginRoot: string, command: string, args: string[] = []) {
  // The shim checks the options. These are the ones that decide what to hand over.
  const options = {
    agent: { type: "string" },
    config: { type: "string" },
    help: { type: "boolean", short: "h" },
  } as const;
  const { agent, config, help } = parseArgs({ args, options, strict: false }).values;
  // This OpenClaw has not loaded a file that --config names, so the shim asks another.
  const resolves = ["doctor", "login"].includes(command) && !help && !config && agent !== true;
  const handover = resolves ? await prepareHandover(pluginRoot, command, { agent: agent || undefined }) : undefined;
  process.exitCode = (await runShim(pluginRoot, [command, ...args], { handover })).exitCode;
}

/** Says whether a gateway runs on the config as it is now. */
async function gatewayAdvice(): Promise<string> {
  const restart = "Run `openclaw gateway restart`.";
  try {
    await callGateway("copilot.status", {}, { json: true });
  } catch (error) {
    return errorText(error).includes("unknown method")
      ? `The running gateway has not loaded this plugin. ${restart}`
      : "No gateway answered. Start or restart yours, or try `openclaw agent --local -m hello`.";
  }
  if (currentConfig().gateway?.reload?.mode === "off")
    return `The running gateway does not reload its config. ${restart}`;
  return "The running gateway needs no restart.";
}

async function runSetup(pluginRoot: string, options: SetupOptions) {
  await setUp(pluginRoot, options);
  process.stdout.write(`\n${await gatewayAdvice()}\n\n`);
  await passToShim(pluginRoot, "doctor");
}

export function registerCommands(api: OpenClawPluginApi, pluginRoot: string): void {
  const description = "Inspect and manage the Copilot agent runtime";
  const machineOutput = ({ argv }: { argv: readonly string[] }) =>
    ["--json", "--csv", "handover"].some((word) => argv.includes(word));
  api.registerCli(
    async ({ program }) => {
      const copilot = program.command("copilot").description(description);
      const remote = (usage: string, summary: string) => {
        const command = copilot.command(usage).description(summary).option("--json", "Print JSON");
        sdk.addGatewayClientOptions(command);
        return command;
      };

      copilot
        .command("setup")
        .description("Fetch the runtime, sign in, route a model to this plugin and check it")
        .option("--model <provider/id>", "The default agent's model, if not its present one or github-copilot/auto")
        .option("--daily-cap <credits>", "Stop each agent at this many credits (US cents) a day")
        .option("-y, --yes", "Ask nothing")
        .action((options) => reportErrors(() => runSetup(pluginRoot, options)));
      remote("status", "Show the gateway's component, runtimes, usage, outages and recent errors").action((options) =>
        showAnswer(formatStatus, "copilot.status", {}, options),
      );
      remote("swap <file>", "Make the running gateway use another component").action((file, options) =>
        showAnswer(formatSwap, "copilot.swap", { path: path.resolve(file) }, options),
      );
      remote("models", "List the models that an agent's GitHub account may use")
        .option("--agent <id>", "The agent, if not the default one")
        .action((options) => showAnswer(formatModels, "copilot.models", { agentId: options.agent }, options));
      copilot
        .command("usage")
        .description("Show what was spent, by whom and why, and the quota that is left")
        .option("--agent <id>", "Only this agent")
        .option("--days <count>", "How many days to cover", String(DEFAULT_DAYS))
        .option("--by <what>", `One table, by ${GROUPINGS.join(", ")}`)
        .option("--chat <name>", "Explain what one chat cost, and what would save most")
        .option("--csv", "Print the table for a spreadsheet")
        .option("--json", "Print JSON")
        .action((options) => reportErrors(() => showUsage(pluginRoot, options)));
      copilot
        .command("allow <amount> [whom...]")
        .description("Add credits to a budget for the rest of its day or month, such as: allow 100 telegram:5003")
        .option("--agent <id>", "The agent, if not the default one")
        .action((amount, whom, options) => reportErrors(() => allowMore(pluginRoot, [amount, ...whom], options)));
      for (const [name, summary] of Object.entries(SHIM_COMMANDS)) {
        copilot
          .command(`${name} [options...]`)
          .description(summary)
          .helpOption(false)
          .allowUnknownOption()
          .action((options: string[]) => reportErrors(() => passToShim(pluginRoot, name, options)));
      }
      copilot
        .command("handover <command>", { hidden: true })
        .option("--agent <id>")
        .option("--model <name>")
        .action((command, options) => reportErrors(() => printHandover(pluginRoot, command, options)));
    },
    { descriptors: [{ name: "copilot", description, hasSubcommands: true, machineOutput }] },
  );
}
