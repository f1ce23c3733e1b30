// What a household pays for a week: the same chats, heartbeats and jobs on each runtime and route of one gateway.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { installOpenClaw, pareDown, PROVIDER_KEY, until } from "../../openclaw/gateway.mjs";
import { dialectEntries } from "../../support/github.mjs";
import { writeFile } from "../../support/inspect.mjs";
import { startModel } from "../../support/model.mjs";
import { dollarsFor, PromptCache, RATES, tokensIn } from "../../support/prompt-cache.mjs";
import { GITHUB_TOKEN, root } from "../../support/shim.mjs";
import { startTelegram, usernameOf } from "../../support/telegram.mjs";

const [OWNER, GUEST, GROUP] = [5000, 5003, -1005000];
const DAY_MINUTES = 24 * 60;
const TEMPLATES = path.join(root, "node_modules/openclaw/docs/reference/templates");
const TIDES = Array.from({ length: 60 }, (_, n) => `Berth ${n}: high water 6:${10 + (n % 50)}, sill covered to ten.`);

const read = { tools: [{ name: "read", args: { path: "tides.txt" } }] };
const question = (n) => `When is high water at berth ${n}, and can we leave before noon?`;
const answer = (n) => `High water at berth ${n} is at 6:40, and the sill is covered until about ten. Leave by nine to \
keep a margin: the wind backs west after that, and the channel gets choppy on the ebb. If you are late, wait for the \
evening tide, and ask the harbour office whether the visitors' pontoon is free. Reference ${n}.`;

/** A day's events, each with its minute and the method of `Household` that plays it. */
function dayPlan() {
  const every = (step, from) => Array.from({ length: DAY_MINUTES / step }, (_, n) => from + n * step);
  const spells = (...hours) => hours.flatMap((hour) => [0, 2, 4].map((pause) => 60 * hour + pause));
  const minutes = {
    heartbeat: every(30, 0),
    job: every(240, 177),
    direct: spells(7.7, 12.3, 18.2, 21.6),
    group: spells(9.2, 19.7),
  };
  const events = Object.entries(minutes).flatMap(([kind, all]) => all.map((minute) => ({ kind, minute })));
  return events.sort((a, b) => a.minute - b.minute);
}

/** One agent with its bot, and its account at the provider. */
class Household {
  /** What each kind of event has cost. */
  dollars = {};
  #cache = new PromptCache();
  #steps = [];
  #event;
  #lastRequest;
  #asked = 0;
  /** By chat. */
  #answers = {};

  constructor(stage, id, bot, runtime, provider) {
    Object.assign(this, { stage, id, bot, runtime, provider });
  }

  configure(config) {
    const { id, bot, runtime, provider, stage } = this;
    const workspace = path.join(stage.claw.root, id);
    for (const name of ["AGENTS.md", "SOUL.md", "IDENTITY.md", "USER.md"])
      writeFile(path.join(workspace, name), fs.readFileSync(path.join(TEMPLATES, name)));
    writeFile(path.join(workspace, "tides.txt"), TIDES.join("\n"));
    const name = provider ? "claude-sonnet-4.6" : "claude-sonnet-4-6";
    const model = `${provider ?? id}/${name}`;
    if (!provider) {
      const cost = { ...RATES, cacheWrite1h: undefined };
      // OpenClaw knows this of Anthropic's own address.
      const compat = { supportsLongCacheRetention: true };
      const models = [
        { id: name, name, contextWindow: 200_000, maxTokens: 8000, input: ["text", "image"], cost, compat },
      ];
      const baseUrl = `${stage.model.url}/${id}`;
      config.models.providers[id] = { baseUrl, api: "anthropic-messages", apiKey: PROVIDER_KEY, models };
    }
    config.agents.defaults.models[model] = { agentRuntime: { id: runtime } };
    config.agents.entries[id] = { workspace, model, heartbeat: { every: "30m", accountId: id } };
    config.channels.telegram.accounts[id] = { botToken: `${bot}:x` };
    config.bindings.push({ agentId: id, match: { channel: "telegram", accountId: id } });
  }

  /** The week takes minutes, so each request is given its own day's date, where the system prompt has today's. */
  answer(body) {
    const { kind, minute } = this.#event;
    const step = this.#steps.shift();
    assert.ok(step, `${this.id} made a call that the week does not have`);
    const dated = JSON.stringify(body.system).replace(/\d{4}-\d\d-\d\d/g, `day ${Math.floor(minute / DAY_MINUTES)}`);
    const used = this.#cache.use({ ...body, system: JSON.parse(dated) }, minute);
    this.dollars[kind] = (this.dollars[kind] ?? 0) + dollarsFor({ ...used, output: tokensIn(step) });
    this.#lastRequest = JSON.stringify(body);
    return { ...step, promptTokens: Object.values(used).reduce((a, b) => a + b) };
  }

  async play(event) {
    this.#event = event;
    await this[event.kind]();
    assert.equal(this.#steps.length, 0, `${this.id} left out a call of a ${event.kind}`);
  }

  async addJob() {
    const { gateway } = this.stage;
    this.jobId = (
      await gateway.cron("add", {
        name: "Tide watch",
        agentId: this.id,
        schedule: { kind: "every", everyMs: 86_400_000 },
        sessionTarget: "isolated",
        payload: { kind: "agentTurn", message: "Read tides.txt, and note anything unusual." },
        delivery: { mode: "none" },
      })
    ).id;
    const isMonitor = ({ payload, agentId }) => payload.kind === "heartbeat" && agentId === this.id;
    const listJobs = async () => (await gateway.cron("list", { includeDisabled: true })).jobs;
    this.heartbeatId = (await until(async () => (await listJobs()).find(isMonitor))).id;
  }

  async #run(id, ...steps) {
    const { gateway } = this.stage;
    this.#steps.push(...steps);
    gateway.events.length = 0;
    await gateway.cron("run", { id, mode: "force" });
    const end = await gateway.payloadOf("cron", ({ jobId, action }) => jobId === id && action === "finished");
    assert.equal(end.status, "ok", JSON.stringify(end));
  }

  heartbeat() {
    return this.#run(this.heartbeatId, { text: "NO_REPLY" });
  }

  job() {
    return this.#run(this.jobId, read, { text: "Nothing unusual." });
  }

  /** Every fifth question needs a tool. The model must be shown the question, and all that was said before it. */
  async #ask(chat, mention, ...earlier) {
    const n = ++this.#asked;
    this.#steps.push(...(n % 5 === 0 ? [read] : []), { text: answer(n) });
    const { telegram, gateway } = this.stage;
    const replies = telegram.write(this.bot, chat, OWNER, { text: mention + question(n) });
    await until(() => replies().some((text) => text.includes(`Reference ${n}.`)));
    await until(async () => (await gateway.request("sessions.list")).sessions.every((it) => !it.hasActiveRun));
    const said = (this.#answers[chat] ??= []);
    for (const line of [...said, ...earlier, question(n)])
      assert.ok(this.#lastRequest.includes(line), `${this.id} was not shown: ${line}`);
    said.push(answer(n));
  }

  direct() {
    return this.#ask(OWNER, "");
  }

  group() {
    this.stage.telegram.write(this.bot, GROUP, GUEST, { text: `I moved the dinghy to mooring ${this.#asked}.` });
    return this.#ask(GROUP, `@${usernameOf(this.bot)} `);
  }
}

function configure({ claw, model, telegram }, households) {
  const config = claw.scriptedConfig(model.url);
  config.models.providers = {};
  delete config.agents.defaults.model;
  Object.assign(config.agents, { ownership: "explicit", entries: {} });
  Object.assign(config.agents.defaults, { models: {} });
  Object.assign(config, {
    bindings: [],
    channels: { telegram: { ...telegram.channel, allowFrom: [String(OWNER)], accounts: {} } },
    commands: { ownerAllowFrom: [`telegram:${OWNER}`] },
    messages: { inbound: { debounceMs: 0 } },
    session: { maintenance: { mode: "warn" } },
  });
  for (const household of households) household.configure(config);
  return pareDown(config, "telegram", "memory-core", "github-copilot");
}

export async function week(bench) {
  const [model, telegram, claw] = await Promise.all([
    startModel({ record: false }),
    startTelegram(),
    installOpenClaw(),
  ]);
  const stage = { model, telegram, claw };
  const households = [
    new Household(stage, "builtin", 100, "openclaw"),
    new Household(stage, "byok", 101, "copilot"),
    new Household(stage, "subscription", 102, "copilot", "github-copilot"),
  ];
  const start = async () => {
    await stage.gateway?.stop();
    stage.gateway = await claw.startGateway({ env: { COPILOT_GITHUB_TOKEN: GITHUB_TOKEN }, busy: true });
  };
  try {
    model.routes["/models"] = () => ({ data: dialectEntries() });
    model.intercept = (body, { url }) =>
      (households.find(({ id }) => url.startsWith(`/${id}/`)) ?? households.at(-1)).answer(body);
    claw.env.NODE_OPTIONS += ` --import=${import.meta.resolve("../quick-heartbeats.mjs")}`;
    claw.writeConfig(configure(stage, households));
    await start();
    for (const household of households) await household.addJob();
    // From here on the week starts each job and heartbeat itself.
    claw.env.OPENCLAW_SKIP_CRON = "1";
    await start();
    for (let day = 0; day < bench.rounds(7); day++) {
      for (const { kind, minute } of dayPlan()) {
        // In the middle of a conversation, where a cache has most to lose.
        if (day % 3 === 1 && kind === "direct" && minute === 60 * 12.3 + 2) await start();
        for (const household of households) await household.play({ kind, minute: day * DAY_MINUTES + minute });
      }
    }
  } finally {
    if (process.env.COPILOT_TEST_LOG) fs.writeFileSync(process.env.COPILOT_TEST_LOG, claw.log());
    await claw.close();
    telegram.close();
    model.close();
  }
  const [builtin, BYOK, subscription] = households;
  const measures = { "A week's bill": ["heartbeat", "job", "direct", "group"], "Of that, heartbeats": ["heartbeat"] };
  return Object.entries(measures).flatMap(([measure, kinds]) => {
    const billOf = ({ dollars }) => [kinds.reduce((sum, kind) => sum + dollars[kind], 0)];
    const line = { measure, unit: "USD", beside: "Built-in", theirs: billOf(builtin) };
    return Object.entries({ subscription, BYOK }).map(([route, ours]) => ({ ...line, route, ours: billOf(ours) }));
  });
}
