// `openclaw copilot …`: some commands ask the running gateway, and the others run the shim.
import { spawnSync } from "node:child_process";
import path from "node:path";
import type { OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import { errorText } from "../common/log.ts";
import type { Config } from "../common/types.ts";
import { locateShim } from "../platform.ts";
import type { ModelList, Status, SwapResult } from "../shim/protocol.ts";
import { METHODS } from "./gateway-methods.ts";
import { resolveLiveRoutes } from "./live-routes.ts";
import { formatModels, formatStatus, formatSwap } from "./status-text.ts";

const SHIM_COMMANDS = {
  doctor: "Check the runtime, the credentials and each agent's route [--agent ID] [--json] [--live]",
  install: "Fetch the Copilot runtime [--full]",
  login: "Sign in to GitHub for an agent [--agent ID]",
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

async function runShim(pluginRoot: string, typed: string[], config: Config) {
  const [shim, args] = [locateShim(pluginRoot), [...typed, "--plugin-root", pluginRoot]];
  let input: string | undefined;
  // Only OpenClaw can read an auth profile, so the routes of a live check are resolved here.
  if (typed[0] === "doctor" && typed.includes("--live")) {
    const { status, stdout } = spawnSync(shim, [...args, "--list-routes"], { encoding: "utf8" });
    // If the listing failed, the run below prints the help or the error.
    if (status === 0 && stdout.startsWith("[")) {
      input = JSON.stringify(await resolveLiveRoutes(config, JSON.parse(stdout)));
      args.push("--routes-from-stdin");
    }
  }
  const { status, error } = spawnSync(shim, args, { input, stdio: [input ? "pipe" : "inherit", "inherit", "inherit"] });
  if (error) throw error;
  process.exitCode = status ?? 1;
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
        copilot
          .command(`${name} [options...]`)
          .description(summary)
          .helpOption(false)
          .allowUnknownOption()
          .action((options: string[]) => reportErrors(() => runShim(pluginRoot, [name, ...options], api.config)));
      }
    },
    {
      descriptors: [
        { name: "copilot", description, hasSubcommands: true, machineOutput: ({ argv }) => argv.includes("--json") },
      ],
    },
  );
}
