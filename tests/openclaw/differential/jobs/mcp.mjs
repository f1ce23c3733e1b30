// The tools of MCP servers. Servers cover the whole gateway, so each is off until a job enables it for its chat.
import assert from "node:assert/strict";
import path from "node:path";
import { assertIncludes, assertLacks, inventKey, isAlive } from "../../../support/inspect.mjs";
import { MCP_SERVER, startMcpServer } from "../../../support/mcp-server.mjs";
import { startOddServer } from "../../../support/odd-mcp-server.mjs";
import { until } from "../../gateway.mjs";
import { call, systemPromptOf, toolResultsOf } from "../job.mjs";
import { stage } from "../stage.mjs";

const ODD_NAMES = ["get.time", "get-time", "Get-Time", "9lives", `${"long".repeat(20)}a`, `${"long".repeat(20)}b`];
/** The random id that marks untrusted text, and a resource's fields, which OpenClaw's client puts in another order. */
const mask = [/id=\\*"[0-9a-f]{16}/g, /(name|uri)\\": \\"(home:\/\/)?rules/g];
const SHOWN = ["picky__count", "picky__resources_list", "web__get-time"];
const TASK = {
  type: "object",
  properties: { due: { type: "string", nullable: true }, size: { $ref: "#/$defs/Size" } },
  $defs: { Size: { type: "integer" } },
};
let server;
let odd;

export const assistants = {
  coder: { agent: { tools: { codeMode: true } } },
  mcpStrict: {
    agent: {
      tools: {
        profile: "messaging",
        deny: ["web__c*"],
        toolsBySender: { "name:Eve": { deny: ["bundle-mcp"] } },
      },
    },
    telegram: { groups: { "*": { requireMention: false, tools: { deny: ["web__lights"] } } } },
  },
};

export async function configure(config) {
  server = await startMcpServer({ extraTools: ODD_NAMES });
  odd = await startOddServer({
    tools: [
      {
        tools: [
          { name: "echo", description: "Echoes.", inputSchema: TASK },
          { name: "say", inputSchema: { type: "object" } },
        ],
      },
    ],
  });
  const common = { enabled: false, requestTimeoutMs: 60_000, connectionTimeoutMs: 60_000 };
  const web = { ...common, url: `${server.url}/mcp`, transport: "streamable-http", headers: { "X-Key": "brass" } };
  const env = { COLOUR: "teal", GITHUB_TOKEN: "planted", PYTHONPATH: "/planted", LD_AUDIT: "/planted" };
  config.mcp = {
    servers: {
      home: { ...common, command: process.execPath, args: [MCP_SERVER], env, cwd: stage.claw.workspace },
      web,
      odd: { ...web, url: `${odd.url}/json` },
      "2 old.ways": { ...web, url: `${server.url}/sse`, transport: "sse" },
      picky: { ...web, toolFilter: { include: ["c*", "resources_*"], exclude: ["*era", "resources_read"] } },
      gone: { ...common, command: path.join(stage.claw.root, "no-such-server") },
      personal: { ...web, auth: "oauth", oauth: { identity: "per-requester" } },
    },
  };
  config.gateway.publicOrigin ??= `http://127.0.0.1:${stage.claw.port}`;
  stage.addPlugin(config, "tool-guard");
}

export const close = () => [server, odd].forEach(({ close }) => close());

const use = (id, args = {}) => call("tool_call", { id, args });
const DONE = { text: "Done." };

function enable(chat, names, more) {
  const mcpServers = Object.fromEntries(names.map((name) => [name, true]));
  return stage.gateway.request("sessions.patch", { key: chat.sessionKey, toolOverrides: { mcpServers, ...more } });
}

/** Plays a turn in which the model makes these calls at once, and gives their results. */
async function ask(chat, calls, { onTelegram = false } = {}) {
  chat.steps.push({ tools: calls.flatMap(({ tools }) => tools) }, DONE);
  await (onTelegram ? chat.say("Go on.") : chat.sayOnWeb("Go on."));
  return toolResultsOf(chat.requests.at(-1)).slice(-calls.length);
}

/** The JSON in a result of tool search, which may be wrapped in a warning. */
const jsonOf = (result) => JSON.parse(result.slice(result.indexOf("{"), result.lastIndexOf("}") + 1));
const textIn = (result) => jsonOf(result).result.content[0].text;
const isKnown = (result) => !result.includes("Unknown tool");

export const jobs = {
  "a stdio server runs beside one that cannot start, keeps its state, and ends with its children on a reset": {
    async play(chat) {
      await enable(chat, ["home", "gone"]);
      const first = await ask(chat, [use("home__surroundings"), use("home__fork"), use("home__count")]);
      const [surroundings, child] = first.map(textIn);
      const [count] = (await ask(chat, [use("home__count")], { onTelegram: true })).map(textIn);
      const { pid, cwd, env } = JSON.parse(surroundings);
      await stage.gateway.request("sessions.reset", { key: chat.sessionKey });
      await until(() => !isAlive(pid) && !isAlive(child));
      const { COLOUR, GITHUB_TOKEN, PYTHONPATH, LD_AUDIT, OPENCLAW_STATE_DIR } = env;
      const variables = { COLOUR, GITHUB_TOKEN, PYTHONPATH, LD_AUDIT, OPENCLAW_STATE_DIR };
      return { count, inWorkspace: cwd === stage.claw.workspace, variables };
    },
    // The value holds what matters of the results that name a process.
    mask: [...mask, /^.*home__(surroundings|fork).*$/gs],
    expect: {
      seen: ["Done."],
      value: { count: "2", inWorkspace: true, variables: { COLOUR: "teal", GITHUB_TOKEN: "planted" } },
    },
  },
  "each kind of answer reaches the model, over streamable HTTP and SSE": {
    async play(chat) {
      await enable(chat, ["web", "2 old.ways"]);
      const results = await ask(chat, [
        ...["web", "mcp-2-old-ways"].map((name) => use(`${name}__header`, { name: "x-key" })),
        ...["refuse", "camera", "resources_list", "prompts_list"].map((name) => use(`web__${name}`)),
        use("web__resources_read", { uri: "home://rules" }),
        use("web__prompts_get", { name: "greet", arguments: { who: "Ada" } }),
      ]);
      return results.slice(0, 3).map(textIn);
    },
    mask,
    expect: { value: ["brass", "brass", "the door is locked"] },
  },
  "a schema is shown with its references inlined, and arguments pass tool search unchanged": {
    async play(chat) {
      await enable(chat, ["odd"]);
      const calls = [
        call("tool_describe", { id: "odd__echo" }),
        ...[3, "3"].map((size) => use("odd__echo", { due: null, size })),
      ];
      const [described, echoed] = await ask(chat, calls);
      return [jsonOf(described).parameters.properties, textIn(echoed)];
    },
    mask,
    expect: { value: [{ due: { type: ["string", "null"] }, size: { type: "integer" } }, '{"due":null,"size":3}'] },
  },
  "structured content reaches the model once through tool search": {
    async play(chat) {
      await enable(chat, ["odd"]);
      const result = { content: [{ type: "text", text: '{"sky":"grey"}' }], structuredContent: { sky: "grey" } };
      const [said] = await ask(chat, [use("odd__say", { result })]);
      return said.match(/grey/g).length;
    },
    differs: { results: "OpenClaw repeats the data", value: "OpenClaw repeats the data" },
    check: (ours, theirs) => assert.deepEqual([ours.value, theirs.value], [1, 3]),
  },
  "a script's arguments reach the server unchanged, and it gets each answer as the server gave it": {
    assistant: "coder",
    async play(chat) {
      await enable(chat, ["odd", "web"]);
      const [echo, say, read] =
        chat.runtime === "copilot"
          ? ["odd__echo", "odd__say", "web__resources_read"]
          : ["MCP.odd.echo", "MCP.odd.say", "MCP.web.resources.read"];
      const code = `const result = { content: [{ type: "text", text: "[7]" }], structuredContent: { wind: 7 } };
        const { content, structuredContent } = await ${say}({ result });
        const { contents } = await ${read}({ uri: "home://rules" });
        const echoed = await ${echo}({ due: null, size: 3 });
        return [content[0].text, structuredContent.wind, contents[0].text, echoed.content[0].text];`;
      return jsonOf((await ask(chat, [call("exec", { code })]))[0]).value;
    },
    mask,
    differs: { results: "in code mode an MCP tool is a global function, and counts as a client's tool" },
    expect: { value: ["[7]", 7, "No shoes.", '{"due":null,"size":3}'] },
  },
  "tools are found under the same names, however odd, and their descriptions stay out of the system prompt": {
    async play(chat) {
      await enable(chat, ["web"]);
      const long = "long".repeat(15);
      const names = [
        "get-time",
        "Get-Time-2",
        "get-time-3",
        "tool-9lives",
        long.slice(0, 59),
        `${long.slice(0, 57)}-2`,
      ];
      const search = call("tool_search", { query: "lights", limit: 1 });
      const [found, ...results] = await ask(chat, [search, ...names.map((name) => use(`web__${name}`))]);
      assert.match(found, /mcp:web:web__lights/);
      assert.doesNotMatch(systemPromptOf(chat.requests[0]), /Does lights/);
      return results.map(textIn).sort();
    },
    mask,
    expect: { value: ODD_NAMES.map((name) => `this is ${name}`).sort() },
  },
  "a server's filter and the chat's own switches hide tools": {
    async play(chat) {
      await enable(chat, ["picky", "web"], { mcpToolsDeny: { web: ["count"] } });
      const names = [...SHOWN, "picky__camera", "picky__lights", "picky__resources_read", "web__count", "home__count"];
      const results = await ask(
        chat,
        names.map((name) => use(name)),
      );
      return names.filter((_, at) => isKnown(results[at]));
    },
    mask,
    expect: { value: SHOWN },
  },
  "another plugin blocks a call, changes one and has one approved": {
    async play(chat) {
      await enable(chat, ["web"]);
      const attic = `attic ${chat.user.id} of ${chat.agentId}`;
      const approve = async () => {
        const isOurs = ({ request }) => request.description === attic;
        const { id } = await stage.gateway.payloadOf("plugin.approval.requested", isOurs);
        await stage.gateway.request("plugin.approval.resolve", { id, decision: "allow-once" });
      };
      const calls = ["vault", "lounge", attic].map((room) => use("web__lights", { room }));
      const [results] = await Promise.all([ask(chat, calls), approve()]);
      return results.map((result) => (result.includes("not the vault") ? "blocked" : textIn(result).split(" ")[3]));
    },
    mask,
    expect: { value: ["blocked", "hall", "attic"] },
  },
  "the policies of an agent, a group and a sender apply": {
    assistant: "mcpStrict",
    async play(chat) {
      const calls = [use("web__get-time"), use("web__lights", { room: "den" }), use("web__count")];
      chat.moveToGroup();
      await enable(chat, ["web"]);
      const ada = (await ask(chat, calls, { onTelegram: true })).map(isKnown);
      chat.user.first_name = "Eve";
      return { ada, eve: (await ask(chat, calls, { onTelegram: true })).map(isKnown) };
    },
    mask,
    expect: { value: { ada: [true, false, false], eve: [false, false, false] } },
  },
  "code mode calls a tool, though by another name": {
    assistant: "coder",
    async play(chat) {
      await enable(chat, ["web"]);
      const name = chat.runtime === "copilot" ? "web__lights" : "MCP.web.lights";
      const [result] = await ask(chat, [
        call("exec", { code: `return (await ${name}({ room: "den" })).content[0].text;` }),
      ]);
      return jsonOf(result).value;
    },
    mask,
    differs: { results: "in code mode an MCP tool is a global function, and counts as a client's tool" },
    expect: { value: "lights on in den" },
  },
  "a key in a server's result or a script's error is masked for the model, and not for the script": {
    assistant: "coder",
    async play(chat) {
      await enable(chat, ["web"]);
      const key = inventKey("ROOM");
      const name = chat.runtime === "copilot" ? "web__lights" : "MCP.web.lights";
      const read = `const room = ${JSON.stringify([...key])}.join("");
        const { text } = (await ${name}({ room })).content[0];`;
      const scripts = [`${read} return [text, text.endsWith(room)];`, `${read} throw new Error(text);`];
      const [returned, thrown] = await ask(
        chat,
        scripts.map((code) => call("exec", { code })),
      );
      assertIncludes(thrown, "sk-ant…ROOM");
      assertLacks(JSON.stringify(chat.requests), key);
      return jsonOf(returned).value;
    },
    differs: { results: "in code mode an MCP tool is a global function, and counts as a client's tool" },
    expect: { value: ["lights on in sk-ant…ROOM", true] },
  },
  "a server that each sender signs in to offers its sign-in tool": {
    async play(chat) {
      await enable(chat, ["personal"]);
      const [result] = await ask(chat, [call("tool_describe", { id: "personal__connect" })], { onTelegram: true });
      return jsonOf(result).id;
    },
    mask,
    expect: { value: "mcp:personal:personal__connect" },
  },
};
