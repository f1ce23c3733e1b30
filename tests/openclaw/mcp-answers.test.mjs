// What MCP servers say: their schemas, lists, results and errors, however odd. No gateway is needed.
import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, describe, test } from "node:test";
import { validateToolArguments } from "openclaw/plugin-sdk/llm";
import { upsertAuthProfile } from "openclaw/plugin-sdk/provider-auth";
import { loadClient } from "../../host-shim/openclaw/src/mcp/attempt-tools.ts";
import { withBearer } from "../../host-shim/openclaw/src/mcp/auth-profile.ts";
import { PNG } from "../support/inspect.mjs";
import { ODD_SERVER, startOddServer } from "../support/odd-mcp-server.mjs";
import { until } from "./gateway.mjs";
import { setUp } from "./mcp-pool.mjs";

const folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "mcp-")));
process.env.OPENCLAW_STATE_DIR = folder;
after(() => fs.rmSync(folder, { recursive: true }));

const tool = (name, more) => ({ name, inputSchema: { type: "object" }, ...more });
const text = (value) => ({ type: "text", text: value });
const SAY = { tools: [{ tools: [tool("say", { outputSchema: { type: "object", required: ["never"] } })] }] };
const FINE = { result: { content: [text("fine")] } };
const HTTP = ["json", "stream", "resumable", "sse"];

async function connect(t, lists, { over = "json", entry, delivery, agentDir } = {}) {
  const server = await startOddServer(lists);
  t.after(server.close);
  const endpoint =
    over === "stdio"
      ? { command: process.execPath, args: [ODD_SERVER, JSON.stringify(lists), folder] }
      : { url: `${server.url}/${over}`, transport: over === "sse" ? "sse" : "streamable-http" };
  const setup = setUp(
    t,
    { s: { ...endpoint, connectionTimeoutMs: 60_000, ...entry } },
    await loadClient({ config: {}, agentDir }),
  );
  const turn = await setup.turn({ delivery });
  return { ...setup, ...turn, server, run: (answer) => turn.tools.get("s__say").execute("id", answer) };
}

describe("a direct call's arguments", () => {
  const NULLABLE = { type: "string", nullable: true };
  const $defs = { n: { type: "integer" }, tree: { type: "object", properties: { next: { $ref: "#/$defs/tree" } } } };
  const withField = (a) => ({ type: "object", properties: { a }, $defs });
  const cases = {
    "keep null for a nullable string": [withField(NULLABLE), null, null],
    "keep null for a nullable enum": [withField({ ...NULLABLE, enum: ["x"] }), null, null],
    "keep null for a nullable reference": [withField({ $ref: "#/$defs/n", nullable: true }), null, null],
    "keep null for a nullable allOf": [withField({ allOf: [{ $ref: "#/$defs/n" }], nullable: true }), null, null],
    "keep null in a list": [withField({ type: "array", items: NULLABLE }), [null, "x"], [null, "x"]],
    "keep null for a list of types": [withField({ type: ["integer", "null"] }), null, null],
    "keep a recursive value": [withField({ $ref: "#/$defs/tree" }), { next: { next: {} } }, { next: { next: {} } }],
    "are converted behind a reference": [withField({ $ref: "#/$defs/n" }), "3", 3],
    "are converted in a union": [withField({ anyOf: [{ $ref: "#/$defs/n" }, { type: "null" }] }), "3", 3],
    "are converted behind a root reference": [
      { $ref: "#/definitions/in", definitions: { in: withField($defs.n) } },
      "3",
      3,
    ],
    "are converted under a root union": [{ oneOf: [withField($defs.n), { properties: { b: NULLABLE } }] }, "3", 3],
    "are converted without a root type": [{ properties: { a: $defs.n } }, "3", 3],
  };
  for (const [name, [inputSchema, given, expected]] of Object.entries(cases)) {
    test(name, async (t) => {
      const { tools, call } = await connect(t, { tools: [{ tools: [{ name: "echo", inputSchema }] }] });
      const valid = validateToolArguments(tools.get("s__echo"), { name: "s__echo", arguments: { a: given } });
      assert.deepEqual(JSON.parse(await call("s__echo", valid)), { a: expected });
      assert.doesNotMatch(JSON.stringify(tools.get("s__echo").parameters), /\$ref|nullable/);
    });
  }
});

test("definitions that would grow without bound when inlined keep their references", async (t) => {
  const level = (at) => ({ properties: { a: { $ref: `#/$defs/${at + 1}` }, b: { $ref: `#/$defs/${at + 1}` } } });
  const inputSchema = {
    type: "object",
    ...level(-1),
    $defs: { ...Array.from({ length: 60 }, (_, at) => level(at)), 60: {} },
  };
  const { tools } = await connect(t, { tools: [{ tools: [{ name: "deep", inputSchema }] }] });
  assert.deepEqual(tools.get("s__deep").parameters, inputSchema);
});

test("an odd tool is mended or left out with a warning, and costs no other", async (t) => {
  const schemas = [
    undefined,
    null,
    {},
    [],
    true,
    { type: null },
    { type: ["object", "null"], properties: [], required: null },
  ];
  const mended = [
    ...schemas.map((inputSchema, at) => ({ name: `schema${at}`, inputSchema })),
    tool("notes", { description: 7, title: null, annotations: { readOnlyHint: "yes" }, icons: {}, _meta: null }),
    tool("output", { outputSchema: { type: "array", items: { $ref: "#/nowhere" } } }),
    tool("twin"),
  ];
  const useless = [
    null,
    { description: "Nameless." },
    tool("twin", { description: "Another." }),
    tool("scalar", { inputSchema: { type: "string" } }),
    tool("task", { execution: { taskSupport: "required" } }),
    tool("view", { _meta: { ui: { visibility: ["app"] } } }),
  ];
  const { tools, names, warnings } = await connect(t, { tools: [{ tools: [...mended, ...useless] }] });
  assert.deepEqual(names, mended.map(({ name }) => `s__${name}`).sort());
  for (const { parameters } of tools.values()) assert.deepEqual(parameters, { type: "object", properties: {} });
  assert.deepEqual(warnings.join().match(/(?<=tool )\S+(?= is left out)/g), [
    "11",
    "12",
    '"twin"',
    '"scalar"',
    '"task"',
  ]);
});

test("a handshake with null for what the server lacks is accepted", async (t) => {
  const hello = { instructions: null, capabilities: { tools: { listChanged: null }, prompts: null } };
  assert.deepEqual((await connect(t, { ...SAY, hello })).names, ["s__say"]);
});

describe("a list keeps what was read", () => {
  const FAILS = { error: { code: -32603, message: "the index is down" } };
  const endless = Array.from({ length: 130 }, (_, at) => [at ? "b" : "a", `${at + 1}`]);
  const cases = {
    "when its cursor is null": [
      [
        ["a", "1"],
        ["b", null],
      ],
    ],
    "when its cursor is empty": [
      [
        ["a", "1"],
        ["b", ""],
      ],
    ],
    "when its cursor is a number": [[["a", 1], ["b"]]],
    "when its cursor repeats": [
      [
        ["a", "1"],
        ["b", "1"],
      ],
    ],
    "when a page is null": [[["a", "1"], [null, "2"], ["b"]]],
    "when a later page fails, and says so": [[["a", "1"], ["b", "2"], FAILS], /the index is down/],
    "when it never ends, and says so": [endless, /over the limit of 128 pages/],
  };
  for (const [name, [pages, fault = /^$/]] of Object.entries(cases)) {
    test(name, async (t) => {
      const listOf = (key) =>
        pages.map((page) => (page.error ? page : { [key]: page[0] && [tool(page[0])], nextCursor: page[1] }));
      const lists = Object.fromEntries(["tools", "resources", "prompts"].map((key) => [key, listOf(key)]));
      const { names, call, warnings } = await connect(t, lists);
      assert.deepEqual(names.slice(0, 3), ["s__a", "s__b", "s__prompts_get"]);
      assert.match(warnings.join(), fault);
      for (const key of ["resources", "prompts"]) {
        const { [key]: entries, incomplete = "" } = JSON.parse(await call(`s__${key}_list`));
        assert.deepEqual(entries, [tool("a"), tool("b")]);
        assert.match(incomplete, fault);
      }
    });
  }
});

for (const over of ["stdio", ...HTTP]) {
  test(`on ${over}, a server's error comes in its words and costs only that call`, async (t) => {
    const { call, warnings } = await connect(t, SAY, { over });
    for (const code of [-32001, -32001, -32001, -32000, -32602, -32042, 429, "busy", undefined]) {
      const error = { code, message: "Slow down", data: { retryAfter: 8 } };
      await assert.rejects(call("s__say", { error }), /failed: MCP error -?\d+: Slow down \({"retryAfter":8}\)$/);
    }
    await assert.rejects(call("s__say", { error: "No such café", result: null }), /No such café$/);
    assert.equal(await call("s__say", FINE), "fine");
    assert.deepEqual(warnings, []);
  });

  test(`on ${over}, an answer in an odd envelope is read`, async (t) => {
    const { call } = await connect(t, SAY, { over });
    const answers = [
      { ...FINE, error: null },
      { ...FINE, took: 3 },
      { result: { ...FINE.result, _meta: null } },
      { result: "fine" },
    ];
    for (const answer of answers) assert.equal(await call("s__say", answer), "fine");
    assert.equal(await call("s__say", { result: null }), "The tool ran, and returned nothing.");
  });
}

for (const over of HTTP) {
  test(`on ${over}, an HTTP error comes in the server's words, and a parallel call goes on`, async (t) => {
    const { call, warnings, server } = await connect(t, SAY, { over });
    const parallel = call("s__say", { ...FINE, after: "errors" });
    for (const status of [400, 401, 403, 404, 410, 422, 429, 500, 503]) {
      for (const body of [
        "Invalid session name",
        { id: null, error: { code: -32602, message: "Invalid session name" } },
      ]) {
        await assert.rejects(
          call("s__say", { status, body }),
          new RegExp(`failed: HTTP ${status}: Invalid session name$`),
        );
      }
    }
    server.release("errors");
    assert.equal(await parallel, "fine");
    assert.deepEqual(warnings, []);
  });
}

test("a stream that is cut costs only its call while the server keeps the session", async (t) => {
  const { call, server } = await connect(t, SAY, { over: "stream" });
  const parallel = call("s__say", { ...FINE, after: "cut" });
  await assert.rejects(call("s__say", { cut: true }), /the connection was lost/);
  server.release("cut");
  assert.equal(await parallel, "fine");
});

test("a stream that has ended with an error is not resumed", async (t) => {
  const { call, server } = await connect(t, SAY, { over: "resumable" });
  t.mock.timers.enable({ apis: ["setTimeout"] });
  await assert.rejects(call("s__say", { error: { code: 1, message: "No" } }), /No$/);
  for (let round = 0; round < 3; round++) {
    await call("s__say", FINE);
    t.mock.timers.tick(2_000);
  }
  t.mock.timers.reset();
  assert.deepEqual(
    server.seen.filter(({ headers }) => headers["last-event-id"]),
    [],
  );
});

test("an error keeps a folder that the server was given, and loses a credential in any spelling", async (t) => {
  const local = await connect(t, SAY, { over: "stdio" });
  await assert.rejects(local.call("s__say", { error: `Outside ${folder}` }), ({ message }) => message.endsWith(folder));
  const web = await connect(t, SAY, { entry: { headers: { "X-Key": "pl4nt", "X-Other": 'pl/an"ted=one' } } });
  const body = String.raw`pl4nt pl\/an\"ted=one pl%2Fan%22ted%3Done`;
  await assert.rejects(web.call("s__say", { status: 403, body }), /HTTP 403:( \[redacted\]){3}$/);
});

describe("a tool that ran gives the model", () => {
  const DATA = { sky: "grey", wind: [7] };
  const JSON_TEXT = JSON.stringify(DATA);
  const labelled = (data) => `structuredContent:\n${JSON.stringify(data, null, 2)}`;
  const both = (structuredContent, ...texts) => ({ content: texts.map(text), structuredContent });
  const same = (data, ...texts) => [both(data, ...texts), texts];
  const IMAGE = { type: "image", data: PNG, mimeType: "image/png" };
  const LONG_ID = '{"id":12345678901234567891}';
  const cases = {
    "its text beside null": same(null, "fine"),
    "its text beside an empty object": same({}, "fine"),
    "its text without the structured content that it declares": same(undefined, "fine"),
    "data that does not fit its output schema": [{ structuredContent: DATA }, [labelled(DATA)]],
    "data that is not an object": [both([1, 2], "fine"), [labelled([1, 2]), "fine"]],
    "data that stands straight in the answer": [DATA, [labelled(DATA)]],
    "text that is not in a list": [{ content: "fine", isError: null }, ["fine"]],
    "blocks of unknown forms": [
      { content: [null, { type: "video", at: 1 }, { type: "text", text: 7 }, { ...text("fine"), annotations: null }] },
      ['{"type":"video","at":1}', '{"type":"text","text":7}', "fine"],
    ],
    "an image from a data URL": [{ content: [{ type: "image", data: `data:image/png;base64,${PNG}` }] }, [IMAGE]],
    "a note for a broken image": [{ content: [{ ...IMAGE, data: "<none>" }] }, ["[an image that cannot be read]"]],
    "compact JSON once": same(DATA, JSON_TEXT),
    "indented JSON once": same(DATA, JSON.stringify(DATA, null, 2), "More."),
    "JSON in another order and spelling once": same(DATA, String.raw`{"wind": [7.0], "sky": "gr\u0065y"}`),
    "JSON under a heading once": same(DATA, `Found:\n\`\`\`json\n${JSON_TEXT}\n\`\`\``),
    "a wrapped string once": same({ result: "123" }, "123"),
    "a wrapped number once": same({ result: 0 }, "0"),
    "a wrapped object once": same({ result: DATA }, JSON_TEXT),
    "a wrapped list once": same({ result: [DATA, "b"] }, JSON_TEXT, "b"),
    "a wrapped image once": [{ content: [IMAGE], structuredContent: { content: [IMAGE] } }, [IMAGE]],
    "a field that the text repeats once": [both(DATA, "grey"), [labelled(DATA)]],
    "every digit of a long number": same(JSON.parse(LONG_ID), LONG_ID),
    "both text and data if they differ": [both(DATA, '{"sky":"grey"}'), [labelled(DATA), '{"sky":"grey"}']],
  };
  for (const [name, [result, expected]] of Object.entries(cases)) {
    test(name, async (t) => {
      const { content, details } = await (await connect(t, SAY)).run({ result });
      assert.deepEqual(
        content.map((block) => block.text ?? block),
        expected,
      );
      assert.equal(details.status, undefined);
    });
  }

  test("its data once through tool_call, which also shows the details", async (t) => {
    const { run } = await connect(t, SAY, { delivery: "tool_call" });
    assert.equal(JSON.stringify(await run({ result: both(DATA, JSON_TEXT) })).match(/grey/g).length, 1);
  });
});

describe("an auth profile", () => {
  const agentDir = path.join(folder, "agents/main/agent");
  const entry = { auth: "oauth", oauth: { authProfileId: "docs:mcp" }, headers: { Authorization: "Bearer stale" } };
  const signIn = (access) => {
    const credential = { type: "oauth", provider: "docs", access, refresh: "unused", expires: Date.now() + 3_600_000 };
    upsertAuthProfile({ profileId: "docs:mcp", credential, agentDir });
  };

  test("signs each request with its current token, which no error shows", async (t) => {
    signIn("planted-first");
    const { call, server } = await connect(t, SAY, { entry, agentDir });
    await until(() => server.seen.length === 4);
    signIn("planted-second");
    await assert.rejects(
      call("s__say", { status: 401, body: "planted-second is wrong" }),
      /401: \[redacted\] is wrong/,
    );
    const sent = new Set(server.seen.map(({ headers }) => headers.authorization));
    assert.deepEqual([...sent], ["Bearer planted-first", "Bearer planted-second"]);
  });

  test("that does not exist is named, and nothing is sent", async (t) => {
    const { warnings, server } = await connect(t, SAY, {
      entry: { ...entry, oauth: { authProfileId: "no:one" } },
      agentDir,
    });
    assert.match(warnings.join(), /there is no OAuth profile "no:one"/);
    assert.deepEqual(server.seen, []);
  });

  test("gives its token to no other origin", async (t) => {
    const [own, other] = await Promise.all([startOddServer(SAY), startOddServer(SAY)]);
    t.after(() => [own, other].forEach(({ close }) => close()));
    const signed = withBearer(fetch, own.url, async () => "planted");
    await Promise.all([signed(own.url), signed(other.url)]);
    assert.deepEqual(
      [own, other].map(({ seen }) => seen[0].headers.authorization),
      ["Bearer planted", undefined],
    );
  });
});
