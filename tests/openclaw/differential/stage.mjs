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
import { installOpenClaw, pareDown, PROVIDER_KEY, until } from "../gateway.mjs";

export const RUNTIMES = ["openclaw", "copilot"];
/** Each job of an assistant has a user of its own, and so starts with an empty chat. They are all owners. */
const USERS = Array.from({ length: 80 }, (_, at) => 5000 + at);
/** For a job that has to be played again. */
const SPARE_USERS = 2;

const FILES = { "SOUL.md": "You are Quillon, a lighthouse keeper.\n", "note.txt": "the tide turns at six\n" };
const MODEL = { input: ["text", "image"], contextWindow: 200_000 };

export const loadTopic = (name) => import(`./jobs/${name}.mjs`);

class Stage {
  /** Each assistant's `{agentId, accountId, provider, bot, workspace, users}`, by its name and then by runtime. */
  assistants = {};
  /** The chats that are being played, by their provider's id. */
  playing = new Map();
  #topics;

  async start(topics) {
    this.#topics = topics;
    this.assistants = {};
    [this.model, this.telegram, this.claw] = await Promise.all([startModel(), startTelegram(), installOpenClaw()]);
    this.model.extensions = ["reasoning_content"];
    this.model.intercept = (body, request) => this.playing.get(request.url.split("/")[1])?.answer(body, request);
    this.claw.env.OPENCLAW_BUNDLED_SKILLS_DIR = this.claw.workspace;
    const config = this.#baseConfig();
    const assistants = Object.assign({ plain: { telegram: {} } }, ...topics.map((topic) => topic.assistants));
    const jobs = topics.flatMap((topic) => Object.values(topic.jobs));
    const owners = new Set(USERS);
    for (const [name, assistant] of Object.entries(assistants)) {
      // A bot takes seconds to start, so an assistant without Telegram settings borrows one, for users of its own.
      const needed = jobs.filter((job) => job.assistant === name).length + SPARE_USERS;
      const guests = Array.from({ length: needed }, (_, at) => 5000 + owners.size + at);
      const users = assistant.telegram ? USERS : guests;
      for (const user of users) owners.add(user);
      for (const runtime of RUNTIMES) this.#addAssistant(config, name, runtime, { ...assistant, users });
    }
    config.channels.telegram.allowFrom = [...owners].map(String);
    config.commands = { ownerAllowFrom: [...owners].map((id) => `telegram:${id}`) };
    for (const topic of topics) await topic.configure?.(config, this);
    this.claw.writeConfig(pareDown(config, "telegram", "memory-core", "github-copilot"));
    this.gateway = await this.claw.startGateway({ busy: true });
    await until(() => this.telegram.listeners() === Object.keys(config.channels.telegram.accounts).length, 180_000);
  }

  /** Telegram keeps what is sent meanwhile, until the bots poll again. */
  async restart() {
    await this.gateway.stop();
    this.gateway = await this.claw.startGateway({ busy: true });
  }

  async close() {
    if (this.claw && process.env.COPILOT_TEST_LOG) fs.writeFileSync(process.env.COPILOT_TEST_LOG, this.claw.log());
    await this.claw?.close();
    for (const topic of this.#topics) await topic.close?.();
    this.telegram?.close();
    this.model?.close();
  }

  /** Has the gateway load a copy of one of the plugins in fixtures/. */
  addPlugin({ plugins }, id) {
    if (plugins.entries[id]) return;
    const folder = path.join(this.claw.root, id);
    fs.cpSync(path.join(import.meta.dirname, "fixtures", id), folder, { recursive: true });
    ((plugins.load ??= {}).paths ??= []).push(folder);
    plugins.entries[id] = { enabled: true, hooks: { allowConversationAccess: true } };
  }

  #baseConfig() {
    const config = this.claw.baseConfig();
    const plugin = config.plugins.entries.copilot.config;
    plugin.runtime.env = { COPILOT_DEBUG_GITHUB_API_URL: this.model.url };
    plugin.byok = { allowOrigins: [this.model.url] };
    plugin.pool = { prewarm: false, maxRuntimes: 24 };
    Object.assign(config.agents, { ownership: "explicit", entries: {} });
    config.agents.defaults.maxConcurrent = 32;
    config.gateway.http = { endpoints: { chatCompletions: { enabled: true }, responses: { enabled: true } } };
    const telegram = { ...structuredClone(this.telegram.channel), accounts: {} };
    return {
      ...config,
      models: { providers: {} },
      bindings: [],
      channels: { telegram },
      // Pruning sessions starts a worker that holds the state database, and a Telegram message that meets it is lost.
      session: { dmScope: "per-channel-peer", maintenance: { mode: "warn" } },
      messages: {
        inbound: { debounceMs: 0 },
        // The last status reaction is the channel's only sign that it has finished with a message.
        statusReactions: { enabled: true },
        ackReaction: "👀",
        ackReactionScope: "all",
      },
    };
  }

  #addAssistant(config, name, runtime, { agent, telegram, model, settings, files, users }) {
    const id = `${name}-${runtime}`.toLowerCase();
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

    const accountId = telegram ? id : `plain-${runtime}`;
    const { accounts } = config.channels.telegram;
    accounts[accountId] ??= { botToken: `${100 + Object.keys(accounts).length}:x`, ...telegram };
    const peers = telegram ? [undefined] : users.map((user) => ({ kind: "direct", id: String(user) }));
    config.bindings.push(...peers.map((peer) => ({ agentId: id, match: { channel: "telegram", accountId, peer } })));
    const bot = parseInt(accounts[accountId].botToken);
    (this.assistants[name] ??= {})[runtime] = {
      agentId: id,
      accountId,
      provider: id,
      bot,
      workspace,
      users: [...users],
    };
  }
}

export const stage = new Stage();
