// Which MCP servers a chat has, and which of their tools each layer of OpenClaw's tool rules leaves it.
import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { test } from "node:test";
import { takeInventory } from "../../host-shim/openclaw/src/mcp/inventory.ts";
import { createMcpAccess } from "../../host-shim/openclaw/src/mcp/access.ts";
import { writeFile } from "../support/inspect.mjs";

const TOOLS = ["home__lights", "home__Locks", "shop__buy"];
const [LIGHTS, LOCKS, BUY] = TOOLS;
const GROUP = "agent:main:irc:group:harbour";
const CHILD = "agent:main:subagent:1";
const spawned = (lists) => ({ spawnedBy: GROUP, inheritedToolPolicyVersion: 1, ...lists });
const inGroup = (rules) => ({ irc: { groups: { harbour: rules } } });
const report = (handoff) => ({
  sessionKey: GROUP,
  sessionId: "chat",
  inputProvenance: { kind: "inter_session", sourceTool: "subagent_announce", sourceSessionKey: CHILD },
  trustedInternalHandoff: {
    kind: "subagent-completion",
    sourceSessionKey: CHILD,
    targetSessionKey: GROUP,
    targetSessionId: "chat",
    provider: "acme",
    model: "m1",
    ...handoff,
  },
});
const DENY_ALL = { deny: ["*"] };

const cases = {
  "no rules": [{}, TOOLS],
  "the coding profile": [{ tools: { profile: "coding" } }, TOOLS],
  "the messaging profile": [{ tools: { profile: "messaging" } }, TOOLS],
  "the minimal profile": [{ tools: { profile: "minimal" } }, []],
  "an unknown profile": [{ tools: { profile: "novel" } }, []],
  "a profile and alsoAllow": [{ tools: { profile: "minimal", alsoAllow: ["shop__*"] } }, [BUY]],
  "alsoAllow alone": [{ tools: { alsoAllow: ["read"] } }, TOOLS],
  "an allowlist of other tools": [{ tools: { allow: ["read", "web_search", "group:web"] } }, []],
  "a denial of other tools": [{ tools: { deny: ["web_search", "group:web", "group:openclaw"] } }, TOOLS],
  "bundle-mcp allowed, one tool denied": [{ tools: { allow: ["bundle-mcp"], deny: ["HOME__locks"] } }, [LIGHTS, BUY]],
  "group:plugins denied": [{ tools: { deny: ["group:plugins"] } }, []],
  "a glob across servers": [{ tools: { allow: ["*__l*"] } }, [LIGHTS, LOCKS]],
  "the agent's list within the global one": [
    { tools: { allow: ["home__*"] }, agents: { entries: { main: { tools: { allow: [LIGHTS, BUY] } } } } },
    [LIGHTS],
  ],
  "the model's list, not its provider's": [
    { tools: { byProvider: { acme: DENY_ALL, "acme/m1": { deny: [BUY] } } } },
    [LIGHTS, LOCKS],
  ],
  "the provider's profile": [{ tools: { byProvider: { acme: { profile: "minimal" } } } }, []],
  "the sender's list": [
    { tools: { toolsBySender: { "id:7": { allow: [BUY] }, "*": DENY_ALL } }, attempt: { senderId: "7" } },
    [BUY],
  ],
  "any other sender": [{ tools: { toolsBySender: { "id:7": { allow: [BUY] }, "*": DENY_ALL } } }, []],
  "the owner in the web chat": [
    { tools: { toolsBySender: { "*": DENY_ALL } }, attempt: { senderIsOwner: true, messageChannel: "webchat" } },
    TOOLS,
  ],
  "the group's list": [{ key: GROUP, channels: inGroup({ tools: { deny: ["home__*"] } }) }, [BUY]],
  "the channel's list in place of the group's": [
    { key: GROUP, channels: inGroup({ tools: DENY_ALL }), attempt: { conversationToolPolicy: { deny: [BUY] } } },
    [LIGHTS, LOCKS],
  ],
  "a sandbox": [{ sandbox: { tools: { allow: ["exec", "shop__*"] } } }, [BUY]],
  "the run's allowlist": [{ attempt: { toolsAllow: ["read", LIGHTS] } }, [LIGHTS]],
  "the list for sub-agents": [{ key: CHILD, tools: { subagents: { tools: { deny: [BUY] } } } }, [LIGHTS, LOCKS]],
  "what a sub-agent inherits, in place of the sender's list": [
    {
      key: CHILD,
      tools: { toolsBySender: { "*": DENY_ALL } },
      stored: { own: spawned({ inheritedToolAllow: [LIGHTS, BUY], inheritedToolDeny: ["shop__*"] }) },
    },
    [LIGHTS],
  ],
  "a sender who writes to a sub-agent of a group": [
    {
      key: CHILD,
      channels: inGroup({ tools: { allow: [BUY] } }),
      attempt: { senderId: "7", spawnedBy: GROUP },
      stored: { own: spawned({ inheritedToolDeny: ["gateway"] }) },
    },
    [BUY],
  ],
  ...Object.fromEntries(
    [
      ["a sub-agent's report, in place of the group's and the sender's lists", {}, {}, [BUY]],
      ["a report that was meant for an earlier session", { targetSessionId: "old" }, {}, []],
      ["the report of another chat's sub-agent", {}, { spawnedBy: "agent:main:main" }, []],
    ].map(([name, handoff, child, allowed]) => {
      const rules = { channels: inGroup({ tools: DENY_ALL }), tools: { toolsBySender: { "*": DENY_ALL } } };
      const stored = { child: spawned({ inheritedToolAllow: [BUY], ...child }) };
      return [name, [{ key: GROUP, ...rules, attempt: report(handoff), stored }, allowed]];
    }),
  ),
  "the report of a sub-agent": [{ stored: { child: spawned({ inheritedToolAllow: [BUY] }) } }, [BUY]],
};

for (const [name, [{ key = "agent:main:main", attempt, sandbox, stored = {}, ...config }, allowed]] of Object.entries(
  cases,
)) {
  test(name, () => {
    const context = { agentId: "main", accessSessionKey: key, sandbox };
    const access = createMcpAccess({ config, provider: "acme", modelId: "m1", ...attempt }, context, stored);
    assert.deepEqual(TOOLS.filter(access.allowsTool), allowed);
    for (const tool of allowed) assert.ok(access.allowsServer(tool.split("__")[0]));
    if (allowed.length === 0) assert.deepEqual(["home", "shop"].filter(access.allowsServer), []);
  });
}

test("a bundle's servers come first, and yield to the config and to the chat's switches", async (t) => {
  const rootDir = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "bundle-")));
  t.after(() => fs.rmSync(rootDir, { recursive: true }));
  const own = { command: "${CLAUDE_PLUGIN_ROOT}/serve" };
  const mcpServers = { own, replaced: own, disabled: own, switched: own };
  writeFile(path.join(rootDir, ".claude-plugin/plugin.json"), JSON.stringify({ name: "kit" }));
  writeFile(path.join(rootDir, ".mcp.json"), JSON.stringify({ mcpServers }));
  const plugins = [{ id: "kit", format: "bundle", bundleFormat: "claude", origin: "config", channels: [], rootDir }];
  const servers = { home: { command: "home" }, replaced: { command: "mine" }, disabled: { enabled: false } };
  const attempt = {
    config: { plugins: { entries: { kit: { enabled: true } } }, mcp: { servers } },
    toolOverrides: { mcpServers: { switched: false } },
    preparedModelRuntime: { metadataSnapshot: { manifestRegistry: { plugins } } },
  };
  const { entries } = await takeInventory(attempt, rootDir);
  const commands = [...entries].map(([name, { command }]) => `${name}: ${command}`);
  assert.deepEqual(commands, [`own: ${rootDir}/serve`, "replaced: mine", "home: home"]);
});

test("a plugin's servers keep all their settings, and a `*` in one's filter costs no other", async (t) => {
  const rootDir = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "bundle-")));
  t.after(() => fs.rmSync(rootDir, { recursive: true }));
  const toolFilter = { include: ["get_*"] };
  const web = { url: "https://mcp.example/", transport: "sse", sslVerify: false, auth: "oauth", toolFilter };
  writeFile(path.join(rootDir, ".claude-plugin/plugin.json"), JSON.stringify({ mcpServers: "./more/mcp.json" }));
  writeFile(path.join(rootDir, ".mcp.json"), JSON.stringify({ web, plain: { command: "plain" } }));
  writeFile(
    path.join(rootDir, "more/mcp.json"),
    JSON.stringify({ servers: { deep: { command: "./run", toolFilter } } }),
  );
  const common = { origin: "config", channels: [], rootDir };
  const native = { command: "native", workingDirectory: "./data", env: { PORT: 7 }, toolFilter };
  const plugins = [
    { ...common, id: "kit", format: "bundle", bundleFormat: "claude" },
    { ...common, id: "native", mcpServers: { native } },
    { ...common, id: "off", mcpServers: { off: native, plain: native } },
  ];
  const entries = { kit: { enabled: true }, native: { enabled: true }, off: { enabled: false } };
  const preparedModelRuntime = { metadataSnapshot: { manifestRegistry: { plugins } } };
  const found = await takeInventory({ config: { plugins: { entries } }, preparedModelRuntime }, rootDir);
  assert.deepEqual(found.shared, ["deep", "native", "plain", "web"]);
  assert.partialDeepStrictEqual(Object.fromEntries(found.entries), {
    web,
    plain: { command: "plain", toolFilter: { include: undefined } },
    deep: { command: `${rootDir}/more/run`, cwd: `${rootDir}/more`, toolFilter },
    native: { cwd: `${rootDir}/data`, env: { PORT: 7 }, toolFilter },
  });
});

test("without a plugin's manifest, a `*` in a filter costs only that server", async (t) => {
  const root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "bundle-")));
  t.after(() => fs.rmSync(root, { recursive: true }));
  process.env.OPENCLAW_STATE_DIR = path.join(root, "state");
  const mcpServers = { picky: { command: "picky", toolFilter: { exclude: ["*"] } }, plain: { command: "plain" } };
  writeFile(path.join(root, "kit/.claude-plugin/plugin.json"), JSON.stringify({ name: "kit" }));
  writeFile(path.join(root, "kit/.mcp.json"), JSON.stringify({ mcpServers }));
  const plugins = { load: { paths: [path.join(root, "kit")] }, entries: { kit: { enabled: true } } };
  assert.deepEqual((await takeInventory({ config: { plugins } }, root)).shared, ["plain"]);
});
