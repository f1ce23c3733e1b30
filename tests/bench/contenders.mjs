// The ways to run a turn that are compared. Each has its own runtime process and home, and the same interface:
// `start()`, `openChat()` whose result has `turn(exchange, {onDelta})`, and `stop()`.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { approveAll, CopilotClient, RuntimeConnection } from "@github/copilot-sdk";
import { BYOK_KEY, GITHUB_TOKEN, runtimes, scratchEnv, startShim } from "../support/shim.mjs";
import { CONTEXT_TOKENS, STOCK_POLICIES, SYSTEM_PROMPT, TOOLS } from "./workload.mjs";

const TURN_TIMEOUT_MS = 300_000;

export function checkReply(text, { expected }) {
  assert.ok(expected ? text?.trim() === expected.trim() : text, `unexpected reply: ${text?.slice(0, 200)}`);
}

class Contender {
  constructor(bench, route) {
    this.bench = bench;
    this.byok = route === "BYOK";
    this.home = fs.mkdtempSync(path.join(bench.folder, "home-"));
    this.runtimeEnv = { COPILOT_DEBUG_GITHUB_API_URL: bench.modelUrl, XDG_CACHE_HOME: path.join(this.home, ".cache") };
  }
}

/** This project's shim, driven as the adapter drives it. */
export class Harness extends Contender {
  #listeners = new Map();

  /** `config` has more keys of the plugin's config, and `program` is another build of the shim. */
  constructor(bench, route, { name = "Harness", config, program } = {}) {
    super(bench, route);
    Object.assign(this, { name, config, program });
  }

  async start() {
    this.shim = await startShim({
      program: this.program,
      home: this.home,
      env: { XDG_CACHE_HOME: path.join(this.bench.folder, "cache") },
      record: false,
      config: {
        runtime: { path: runtimes.bundled, env: this.runtimeEnv },
        byok: { allowOrigins: [this.bench.modelUrl] },
        enableSessionTelemetry: false,
        ...this.config,
      },
      handlers: {
        "attempt/event": ({ runId, type, delta }) => type === "text" && this.#listeners.get(runId)?.(delta),
      },
    });
  }

  get #route() {
    const agent = { agentId: "main", agentDir: path.join(this.home, "agent") };
    if (!this.byok) return { ...agent, model: "github-copilot/auto", resolvedApiKey: GITHUB_TOKEN };
    const endpoint = { api: "openai-completions", baseUrl: `${this.bench.modelUrl}/v1`, contextWindow: CONTEXT_TOKENS };
    return { ...agent, model: { provider: "acme", id: "acme-1", ...endpoint }, resolvedApiKey: BYOK_KEY };
  }

  async warm() {
    const { warmed, reason } = await this.shim.call("runtime/warm", this.#route);
    assert.ok(warmed, reason);
  }

  openChat() {
    const chat = {
      sessionId: randomUUID(),
      workspaceDir: this.home,
      systemPrompt: SYSTEM_PROMPT,
      tools: TOOLS,
      askUser: false,
    };
    let historyCursor;
    return {
      turn: async (exchange, { onDelta } = {}) => {
        const runId = randomUUID();
        const past = historyCursor ? { historyCursor } : { history: [] };
        this.#listeners.set(runId, onDelta);
        const result = await this.shim.run({ ...this.#route, ...chat, ...past, runId, prompt: exchange.prompt });
        this.#listeners.delete(runId);
        assert.equal(result.status, "ok", result.error?.message);
        assert.equal(result.thread.how, historyCursor ? "attached" : "created");
        checkReply(result.text, exchange);
        historyCursor = result.entries.at(-1).key;
      },
    };
  }

  async stop() {
    await this.shim?.stop();
  }
}

/** GitHub's Node SDK, with all that the shim turns off in the runtime turned off too. Its first turn starts the runtime. */
class Sdk extends Contender {
  #started;

  start() {
    const env = { ...scratchEnv(this.home), ...this.runtimeEnv, ...(this.byok && { COPILOT_OFFLINE: "true" }) };
    this.client = new CopilotClient({
      connection: RuntimeConnection.forStdio({ path: runtimes.bundled, env }),
      mode: "empty",
      baseDirectory: path.join(this.home, "copilot"),
      workingDirectory: this.home,
      useLoggedInUser: false,
      gitHubToken: this.byok ? undefined : GITHUB_TOKEN,
    });
  }

  #settings() {
    const endpoint = { baseUrl: `${this.bench.modelUrl}/v1`, apiKey: BYOK_KEY, maxPromptTokens: CONTEXT_TOKENS };
    const bridged = { handler: () => "done", overridesBuiltInTool: true, skipPermission: true, defer: "never" };
    return {
      model: this.byok ? "acme-1" : "auto",
      provider: this.byok ? { type: "openai", wireApi: "completions", ...endpoint } : undefined,
      workingDirectory: this.home,
      streaming: true,
      systemMessage: { mode: "replace", content: SYSTEM_PROMPT },
      tools: TOOLS.map((tool) => ({ ...tool, ...bridged })),
      availableTools: ["custom:*"],
      toolSearch: { enabled: false },
      largeOutput: { enabled: false },
      disabledMcpServers: ["github-mcp-server"],
      enableConfigDiscovery: false,
      onPermissionRequest: approveAll,
    };
  }

  openChat() {
    const settings = this.#settings();
    let sessionId, session;
    return {
      // `stay` is for set-up: it builds a long history without paying for a resume each turn.
      turn: async (exchange, { onDelta, stay } = {}) => {
        await (this.#started ??= this.client.start());
        session ??= await (sessionId
          ? this.client.resumeSession(sessionId, { ...settings, continuePendingWork: false })
          : this.client.createSession(settings));
        sessionId = session.sessionId;
        // The runtime can repeat an event.
        const seen = new Set();
        const unsubscribe = session.on("assistant.message_delta", ({ id, data }) => {
          if (!seen.has(id)) onDelta?.(data.deltaContent);
          seen.add(id);
        });
        const answer = await session.sendAndWait({ prompt: exchange.prompt }, TURN_TIMEOUT_MS);
        unsubscribe();
        checkReply(answer?.data.content, exchange);
        if (stay || this.staysAttached) return;
        await session.disconnect();
        session = undefined;
      },
    };
  }

  async stop() {
    await this.client?.forceStop();
  }
}

export class AttachedSdk extends Sdk {
  name = "SDK, attached";
  staysAttached = true;
}

/** Resume, send and disconnect for each turn, as the official plugin does. */
export class ResumingSdk extends Sdk {
  name = "SDK, resuming";
}

/** Has a shim compile its components, so that those which are measured start as on any day but the first. */
export async function fillCache(bench, program) {
  const harness = new Harness(bench, "BYOK", { program, config: { policies: STOCK_POLICIES } });
  await harness.start();
  await harness.stop();
}
