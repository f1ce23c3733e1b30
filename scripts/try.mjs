// One turn through a throw-away OpenClaw that has the packed plugin installed. The answer goes to stdout.
import { installOpenClaw, textOf } from "../tests/openclaw/gateway.mjs";
import { startModel } from "../tests/support/model.mjs";
import { ON_COPILOT } from "../tests/support/shim.mjs";

const TOKEN_VARIABLES = ["OPENCLAW_GITHUB_TOKEN", "COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"];
const NETWORK_VARIABLES = [
  "HTTPS_PROXY",
  "https_proxy",
  "NO_PROXY",
  "no_proxy",
  "NODE_EXTRA_CA_CERTS",
  "SSL_CERT_FILE",
];
const SUBSCRIPTION_MODEL = "github-copilot/auto";

const prompt = process.argv.slice(2).join(" ") || "Hello! What are you running on?";
const tokenVariable = TOKEN_VARIABLES.find((name) => process.env[name]);
const step = (text) => console.error(`==> ${text}`);

function subscriptionConfig(claw) {
  const config = claw.baseConfig();
  Object.assign(config.agents.defaults, { model: SUBSCRIPTION_MODEL, models: { [SUBSCRIPTION_MODEL]: ON_COPILOT } });
  return config;
}

/** Says what reached it, which shows that the whole path works. */
function describeRequest({ messages, tools = [] }) {
  const system = messages.filter(({ role }) => role === "system").map(textOf);
  return {
    text:
      `This is the scripted model. The Copilot runtime sent me your prompt, ` +
      `${system.join("").length} characters of OpenClaw's guidance and ${tools.length} tools.`,
  };
}

let model, claw;
// Ctrl-C reaches OpenClaw too. Outliving it lets the folder be removed.
process.on("SIGINT", () => {});
try {
  if (tokenVariable) {
    step(`Using GitHub Copilot, with the token in ${tokenVariable}`);
  } else {
    step("No token is set, so a scripted model answers. Set COPILOT_GITHUB_TOKEN to use GitHub Copilot.");
    model = await startModel({ record: false });
    model.intercept = describeRequest;
  }

  step("Installing the plugin in a throw-away OpenClaw");
  claw = await installOpenClaw({ offline: !tokenVariable });
  claw.writeConfig(model ? claw.scriptedConfig(model.url) : subscriptionConfig(claw));

  step("Running the turn (OpenClaw takes about 20 seconds to start)");
  const inherited = tokenVariable ? [tokenVariable, ...NETWORK_VARIABLES] : [];
  const env = Object.fromEntries(inherited.map((name) => [name, process.env[name]]));
  const { stdout } = await claw.run(["agent", "--local", "--agent", "main", "--json", `--message=${prompt}`], { env });
  const { payloads, meta } = JSON.parse(stdout);
  const answer = payloads.map(({ text }) => text).join("\n");
  if (meta.error || payloads.some(({ isError }) => isError)) throw new Error(answer || meta.error.message);

  const { provider, model: modelId, agentHarnessId } = meta.agentMeta;
  step(`${provider}/${modelId} answered through the ${agentHarnessId} harness`);
  console.log(answer);
} catch (error) {
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
} finally {
  await claw?.close();
  model?.close();
}
