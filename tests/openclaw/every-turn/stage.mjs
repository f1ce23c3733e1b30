// A gateway as the README sets one up, with no grant for the plugin, and a provider at a public HTTPS address.
import fs from "node:fs";
import path from "node:path";
import { startModel } from "../../support/model.mjs";
import { createCa, startConnectProxy } from "../../support/network.mjs";
import { ON_COPILOT } from "../../support/shim.mjs";
import { startTelegram } from "../../support/telegram.mjs";
import { installOpenClaw, pareDown, PROVIDER_KEY, until } from "../gateway.mjs";

const HOST = "api.example.com";
const BOT = 100;
const ON_BUILT_IN = { agentRuntime: { id: "openclaw" } };
/** 10,000 tokens of input cost 3 credits. */
const COST = { input: 3, output: 0, cacheRead: 0, cacheWrite: 0 };

export const [OWNER, CHILD, GUEST] = [5000, 5001, 5002];
export const HOOK_TOKEN = "planted-hook-token-0123456789";
/** Groups whose model the channel's config chooses. */
export const GROUPS = { pinned: -71, unrouted: -72, ours: -73 };

export let model, telegram, claw, gateway;
let ca, proxy, local;

function configure() {
  const config = claw.baseConfig();
  const entry = (id, cost) => ({ id, name: id, contextWindow: 200_000, cost });
  const priced = ["ours", "pinned", "unrouted", "down", "exempt"].map((id) => entry(id, COST));
  // OpenClaw's own runtime asks a hosted provider for usage only if told to, so `unrouted` reports none there.
  priced[1].compat = { supportsUsageInStreaming: true };
  const provider = { api: "openai-completions", apiKey: PROVIDER_KEY };
  config.models = {
    providers: {
      hosted: { ...provider, baseUrl: `https://${HOST}/v1`, models: [...priced, entry("free"), entry("free-pinned")] },
      local: { ...provider, baseUrl: `${local.url}/v1`, models: [entry("third"), entry("pinned")] },
    },
  };
  const { workspace } = claw;
  const fallingTo = (id) => ({ workspace, model: { primary: "hosted/down", fallbacks: [id] } });
  const beating = (id) => ({
    workspace,
    heartbeat: { every: "24h", model: id, target: "none" },
  });
  config.agents.ownership = "explicit";
  config.agents.entries = {
    main: { workspace },
    other: { workspace, model: "hosted/pinned" },
    "falls-to-pinned": fallingTo("hosted/pinned"),
    "falls-to-unrouted": fallingTo("hosted/unrouted"),
    "falls-to-third": fallingTo("local/third"),
    "beats-pinned": beating("hosted/pinned"),
  };
  Object.assign(config.agents.defaults, { model: "hosted/ours", maxConcurrent: 16 });
  config.agents.defaults.models = {
    ...Object.fromEntries(["ours", "down", "free"].map((id) => [`hosted/${id}`, ON_COPILOT])),
    ...Object.fromEntries(["pinned", "exempt", "free-pinned"].map((id) => [`hosted/${id}`, ON_BUILT_IN])),
    "hosted/unrouted": {},
    "local/pinned": ON_BUILT_IN,
    "local/third": { agentRuntime: { id: "third" } },
  };
  config.bindings = [{ agentId: "main", match: { channel: "telegram" } }];
  config.commands = { ownerAllowFrom: [`telegram:${OWNER}`] };
  config.hooks = { enabled: true, token: HOOK_TOKEN };
  config.gateway.http = { endpoints: { chatCompletions: { enabled: true } } };
  config.channels = {
    modelByChannel: {
      telegram: Object.fromEntries(Object.entries(GROUPS).map(([id, chat]) => [chat, `hosted/${id}`])),
    },
    telegram: {
      ...telegram.channel,
      botToken: `${BOT}:x`,
      allowFrom: [OWNER, CHILD, GUEST].map(String),
      groups: { "*": { requireMention: true } },
    },
  };
  const third = path.join(claw.root, "third-runtime");
  fs.cpSync(path.join(import.meta.dirname, "third-runtime"), third, { recursive: true });
  config.plugins.load = { paths: [third] };
  config.plugins.entries["third-runtime"] = { enabled: true };
  config.plugins.entries.copilot.config.pool = { prewarm: false };
  return pareDown(config, "telegram");
}

export async function setUp() {
  ca = createCa([HOST]);
  [model, local, telegram, claw] = await Promise.all([
    startModel({ tls: ca.tls }),
    startModel(),
    startTelegram(),
    installOpenClaw(),
  ]);
  model.intercept = (body) => (body.model === "down" ? { status: 404 } : undefined);
  proxy = await startConnectProxy({ [`${HOST}:443`]: model.port });
  Object.assign(claw.env, { HTTPS_PROXY: proxy.url, NO_PROXY: "127.0.0.1", NODE_EXTRA_CA_CERTS: ca.caFile });
  claw.env.OPENCLAW_BUNDLED_SKILLS_DIR = claw.workspace;
  claw.writeConfig(configure());
  gateway = await claw.startGateway({ busy: true });
  await until(() => telegram.listeners() === 1);
}

export async function tearDown() {
  if (claw && process.env.COPILOT_TEST_LOG) fs.writeFileSync(process.env.COPILOT_TEST_LOG, claw.log());
  await claw?.close();
  for (const server of [telegram, proxy, local, model]) server?.close();
  ca?.remove();
}

export const enforce = (...policies) => gateway.editConfig((_, plugin) => (plugin.policies = policies));

/** The requests that any provider got with this text in them, except those that it refused. */
export const requestsWith = (text) =>
  [...model.calls(), ...local.calls()].filter(
    ({ body }) => body.model !== "down" && JSON.stringify(body).includes(text),
  );

/** Writes to the bot in a group. Gives a function that lists what the bot has written there since. */
export function writeInGroup(group, user, text) {
  const mention = text.startsWith("/") ? "" : `@claw${BOT}_bot `;
  return telegram.write(BOT, group, user, { text: mention + text });
}

/** Writes to the bot in a group, and gives its first answer. */
export async function askInGroup(group, user, text) {
  const answers = writeInGroup(group, user, text);
  return until(() => answers()[0]);
}
