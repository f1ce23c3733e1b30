// One gateway with a real Telegram channel, in which every assistant exists twice: once on each runtime.
//
// A topic is a module in jobs/ that exports `jobs` (see job.mjs), and optionally:
//   assistants   {name: {agent, telegram, model, settings, files}}. `agent` is added to the agent's entry (it may be a
//                function of the provider's id), `telegram` to its bot's account, `model` to its model in the catalog
//                and `settings` to that model's entry in agents.defaults.models. `files` go into its workspace.
//   configure    (config, stage) => void, for settings that cover the whole gateway and so must not disturb other jobs.
//   close        () => void, to stop what `configure` started.
import fs from "node:fs";
import path from "node:path";
import { writeFile } from "../../support/inspect.mjs";
import { startModel } from "../../support/model.mjs";
import { startTelegram } from "../../support/telegram.mjs";
import { installOpenClaw, PROVIDER_KEY } from "../gateway.mjs";

export const RUNTIMES = ["openclaw", "copilot"];
/** The Telegram users who own the assistants. Each job takes the next one, and so starts with an empty chat. */
export const OWNERS = Array.from({ length: 300 }, (_, at) => 5000 + at);
/** The assistants without settings of their own. There are several, since an assistant plays one job at a time. */
export const PLAIN_ASSISTANTS = ["plain", "plain2", "plain3", "plain4"];

const FILES = { "SOUL.md": "You are Quillon, a lighthouse keeper.\n", "note.txt": "the tide turns at six\n" };
const MODEL = { input: ["text", "image"], contextWindow: 200_000 };

export const loadTopic = (name) => import(`./jobs/${name}.mjs`);

class Stage {
  /** Each assistant's `{agentId, accountId, provider, bot, workspace}`, by its name and then by runtime. */
  assistants = {};
  /** The chats that are being played, by their provider's id. */
  playing = new Map();
  #topics;

  async start(topics) {
    this.#topics = topics;
    [this.model, this.telegram, this.claw] = await Promise.all([startModel(), startTelegram(), installOpenClaw()]);
    this.model.extensions = ["reasoning_content"];
    this.model.intercept = (body, request) => this.playing.get(request.url.split("/")[1])?.answer(body, request);
    const config = this.#baseConfig();
    const assistants = Object.fromEntries(PLAIN_ASSISTANTS.map((name) => [name, {}]));
    Object.assign(assistants, ...topics.map((topic) => topic.assistants));
    for (const [name, assistant] of Object.entries(assistants)) {
      for (const runtime of RUNTIMES) this.#addAssistant(config, name, runtime, assistant);
    }
    for (const topic of topics) await topic.configure?.(config, this);
    this.claw.writeConfig(config);
    this.gateway = await this.claw.startGateway();
  }

  async close() {
    if (this.claw && process.env.COPILOT_TEST_LOG) fs.writeFileSync(process.env.COPILOT_TEST_LOG, this.claw.log());
    await this.claw?.close();
    for (const topic of this.#topics) await topic.close?.();
    this.telegram?.close();
    this.model?.close();
  }

  #baseConfig() {
    const config = this.claw.baseConfig();
    const owners = OWNERS.map(String);
    const plugin = config.plugins.entries.copilot.config;
    plugin.runtime.env = { COPILOT_DEBUG_GITHUB_API_URL: this.model.url };
    plugin.byok = { allowOrigins: [this.model.url] };
    plugin.pool = { prewarm: false, maxRuntimes: 24 };
    Object.assign(config.agents, { ownership: "explicit", entries: {} });
    config.agents.defaults.maxConcurrent = 32;
    config.gateway.http = { endpoints: { chatCompletions: { enabled: true }, responses: { enabled: true } } };
    const telegram = {
      enabled: true,
      apiRoot: this.telegram.url,
      network: { dangerouslyAllowPrivateNetwork: true },
      dmPolicy: "allowlist",
      allowFrom: owners,
      groupPolicy: "open",
      // A preview comes and goes with the machine's speed, so only the jobs about previews have one.
      streaming: { mode: "off" },
      accounts: {},
    };
    return {
      ...config,
      models: { providers: {} },
      bindings: [],
      channels: { telegram },
      commands: { ownerAllowFrom: owners.map((id) => `telegram:${id}`) },
      session: { dmScope: "per-channel-peer" },
      messages: {
        inbound: { debounceMs: 0 },
        // The last status reaction is the channel's only sign that it has finished with a message.
        statusReactions: { enabled: true },
        ackReaction: "👀",
        ackReactionScope: "all",
      },
    };
  }

  #addAssistant(config, name, runtime, { agent, telegram, model, settings, files }) {
    const id = `${name}-${runtime}`.toLowerCase();
    const bot = 100 + config.bindings.length;
    const workspace = path.join(this.claw.root, "workspaces", id);
    for (const [file, text] of Object.entries({ ...FILES, ...files })) writeFile(path.join(workspace, file), text);
    config.models.providers[id] = {
      baseUrl: `${this.model.url}/${id}/v1`,
      api: "openai-completions",
      apiKey: PROVIDER_KEY,
      models: [{ id: "m1", name: "m1", ...MODEL, ...model }],
    };
    config.agents.defaults.models[`${id}/m1`] = { agentRuntime: { id: runtime }, ...settings };
    config.agents.entries[id] = { workspace, model: `${id}/m1`, ...(typeof agent === "function" ? agent(id) : agent) };
    config.channels.telegram.accounts[id] = { botToken: `${bot}:x`, ...telegram };
    config.bindings.push({ agentId: id, match: { channel: "telegram", accountId: id } });
    (this.assistants[name] ??= {})[runtime] = { agentId: id, accountId: id, provider: id, bot, workspace };
  }
}

export const stage = new Stage();
