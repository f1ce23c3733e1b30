// MCP servers that misbehave, and the lifetime of their processes. No gateway is needed.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, describe, test } from "node:test";
import { MAX_CHATS, McpPool } from "../../host-shim/openclaw/src/mcp/pool.ts";
import { McpServer } from "../../host-shim/openclaw/src/mcp/server.ts";
import { declinedMcpSettings, MAX_MESSAGE_BYTES, readSettings } from "../../host-shim/openclaw/src/mcp/settings.ts";
import { stagedMediaPaths } from "../../host-shim/openclaw/src/tools/staged-media.ts";
import { inventKey, isAlive } from "../support/inspect.mjs";
import { MCP_SERVER, startMcpServer } from "../support/mcp-server.mjs";
import { until } from "./gateway.mjs";
import { setUp } from "./mcp-pool.mjs";

const STDIO = { command: process.execPath, args: [MCP_SERVER], connectionTimeoutMs: 60_000 };
const STUBBORN = { ...STDIO, args: [MCP_SERVER, "stubborn"] };
const folder = fs.mkdtempSync(path.join(os.tmpdir(), "mcp-"));
after(() => fs.rmSync(folder, { recursive: true }));

const isGone = (pid) => !isAlive(pid);

async function httpServer(t, options) {
  const server = await startMcpServer(options);
  t.after(server.close);
  return server;
}

const TRANSPORTS = {
  stdio: () => STDIO,
  sse: async (t) => ({ url: `${(await httpServer(t)).url}/sse` }),
  "streamable HTTP": async (t) => ({ url: `${(await httpServer(t)).url}/mcp`, transport: "streamable-http" }),
};

for (const [transport, entryOf] of Object.entries(TRANSPORTS)) {
  test(`on ${transport}, a server that dies, floods or is cancelled costs only that call`, async (t) => {
    const { turn } = setUp(t, { s: await entryOf(t) });
    const { call } = await turn();
    assert.equal(await call("s__count"), "1");
    await assert.rejects(call("s__hang", {}, AbortSignal.timeout(20)), { name: "TimeoutError" });
    assert.equal(await call("s__count"), "2");

    await assert.rejects(
      call("s__die"),
      /MCP server "s" failed: (it exited with code 3|the connection was lost|.*fetch)/,
    );
    await until(() => call("s__count").catch(() => {}));

    // Two answers just below the limit show that it applies to each message, not to the stream.
    const bytes = MAX_MESSAGE_BYTES - 1_000;
    for (let round = 0; round < 2; round++) assert.equal((await call("s__flood", { bytes })).length, bytes);
    await assert.rejects(call("s__flood", { bytes: MAX_MESSAGE_BYTES }), /over the limit of 10 MiB/);
    assert.equal(await call("s__count"), "1");
  });
}

test("a server that has restarted and answers 400 to the old session costs at most one call", async (t) => {
  const { url, sessions } = await httpServer(t, { unknownSessionStatus: 400 });
  const { call } = await setUp(t, { s: { url: `${url}/mcp`, transport: "streamable-http" } }).turn();
  assert.equal(await call("s__count"), "1");
  sessions.clear();
  await assert.rejects(call("s__count"), /forgotten the session/);
  assert.equal(await call("s__count"), "1");
});

test("a stream that is cut is resumed if the server allows it, and given up if the server is gone", async (t) => {
  const { url } = await httpServer(t, { resumable: true });
  const { call } = await setUp(t, { s: { url: `${url}/mcp`, transport: "streamable-http" } }).turn();
  assert.equal(await call("s__count"), "1");
  assert.equal(await call("s__stumble"), "back again");
  assert.equal(await call("s__count"), "2");
  await assert.rejects(call("s__stumble", { forGood: true }), /the connection was lost/);
});

describe("a slow server", () => {
  test("times out, and is started afresh after three timeouts in a row", async (t) => {
    const { turn } = setUp(t, { s: await TRANSPORTS.sse(t) });
    const { call } = await turn();
    assert.equal(await call("s__count"), "1");
    t.mock.timers.enable({ apis: ["setTimeout"] });
    for (let round = 0; round < 3; round++) {
      const hanging = call("s__hang");
      await new Promise(setImmediate);
      t.mock.timers.tick(60_000);
      await assert.rejects(hanging, /timed out after 60000 ms/);
    }
    t.mock.timers.reset();
    assert.equal(await call("s__count"), "1");
  });

  test("that never starts delays one turn, and no other server", async (t) => {
    const mute = { command: "sleep", args: ["600"] };
    const { turn, warnings, pool } = setUp(t, { mute, s: await TRANSPORTS.sse(t) });
    t.mock.timers.enable({ apis: ["setTimeout"] });
    const waitFor = async (sessionId, ms) => {
      const waiting = turn({ sessionId });
      while (!pool.running(sessionId)[1].catalog) await new Promise(setImmediate);
      t.mock.timers.tick(ms);
      return waiting;
    };
    assert.ok((await waitFor("chat", 10_000)).names.includes("s__count"));
    assert.match(warnings[0], /"mute" was not ready in 10000 ms/);
    // Time stands still, so these would never end if they waited longer.
    await turn();
    await waitFor("another chat", 1_500);
    t.mock.timers.reset();
  });

  test("does not hold up a turn that is aborted", async (t) => {
    const { turn, warnings } = setUp(t, { mute: { command: "sleep", args: ["600"] } });
    assert.deepEqual((await turn({ signal: AbortSignal.timeout(20) })).names, []);
    assert.deepEqual(warnings, []);
  });
});

test("a changed list of tools is used from the next turn", async (t) => {
  const { turn } = setUp(t, { s: await TRANSPORTS.sse(t) });
  const first = await turn();
  await first.call("s__learn");
  assert.ok(!first.names.includes("s__learned"));
  await until(async () => (await turn()).names.includes("s__learned"));
});

test("a plugin's server, whose transport is unknown, is reached over either", async (t) => {
  const { url, sessions } = await httpServer(t);
  const { turn, pool } = setUp(t, {
    a: { url: `${url}/mcp`, transport: "either" },
    b: { url: `${url}/sse`, transport: "either" },
  });
  const { call, end } = await turn();
  assert.deepEqual([await call("a__count"), await call("b__count")], ["1", "1"]);
  await end();
  await pool.stopAll();
  await until(() => sessions.size === 0);
});

test("TLS settings apply", async (t) => {
  const [clientKey, clientCert] = ["key.pem", "cert.pem"].map((name) => path.join(folder, name));
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test".split(" ");
  execFileSync("openssl", [...request, "-keyout", clientKey, "-out", clientCert], { stdio: "ignore" });
  const [key, cert] = [clientKey, clientCert].map((file) => fs.readFileSync(file));
  const { url } = await httpServer(t, { tls: { key, cert, ca: cert, requestCert: true } });
  const entry = { url: `${url}/mcp`, transport: "streamable-http" };
  const { turn } = setUp(t, {
    verifying: { ...entry, clientCert, clientKey },
    anonymous: { ...entry, sslVerify: false },
    s: { ...entry, sslVerify: false, clientCert, clientKey },
  });
  const counters = (await turn()).names.filter((name) => name.endsWith("count"));
  assert.deepEqual(counters, ["s__count"]);
});

test("no warning holds a server's credentials", async (t) => {
  const { url } = await httpServer(t);
  const { turn, warnings } = setUp(t, {
    web: {
      url: `${url}/locked?key=planted-1`,
      transport: "streamable-http",
      headers: { Authorization: "Bearer planted-2" },
    },
    shell: { command: "sh", args: ["-c", "echo bad key $KEY >&2"], env: { KEY: "planted-3" } },
  });
  await turn();
  assert.match(warnings.join("\n"), /HTTP 401/);
  assert.match(warnings.join("\n"), /bad key \[redacted\]/);
  assert.doesNotMatch(warnings.join("\n"), /planted/);
});

test("a key in a server's error is masked before the error is cut", async () => {
  const deps = { createConnection: () => ({ open: async () => {} }) };
  const server = new McpServer(readSettings("s", STDIO), deps);
  const fail = () => Promise.reject(new Error(`${"x".repeat(3_984)} ${inventKey("LAST")}`));
  await assert.rejects(server.use(fail), /x sk-ant…LAST$/);
});

describe("the warning about a server that exits", () => {
  async function warningFor(t, script, env) {
    const { turn, warnings } = setUp(t, { s: { command: "sh", args: ["-c", script], env } });
    await turn();
    return warnings[0];
  }

  test("has its last words, also when the gateway is too busy to read them before the exit", async (t) => {
    const stall = setInterval(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5), 1);
    t.after(() => clearInterval(stall));
    const failRepeatedly = async () => {
      for (let round = 0; round < 15; round++) assert.match(await warningFor(t, "echo goodbye >&2"), /ends: goodbye$/);
    };
    await Promise.all(Array.from({ length: 4 }, failRepeatedly));
  });

  test("comes although a process that left its group holds the pipes open", async (t) => {
    const warning = await warningFor(t, "setsid sleep 600 & echo $! >&2");
    const [, pid] = /exited with code 0; its stderr ends: (\d+)$/.exec(warning);
    process.kill(Number(pid));
  });

  test("holds no part of a secret that the limit on stderr cuts", async (t) => {
    const warning = await warningFor(t, 'printf "%s\\ngoodbye" "$KEY" >&2', { KEY: "planted".repeat(400) });
    assert.match(warning, /its stderr ends: goodbye$/);
  });
});

describe("a server that ignores SIGTERM ends, with its children,", { concurrency: true }, () => {
  const causes = {
    "on a reset": ({ pool }) => pool.stop("chat"),
    "when its config changes"({ pool, config }) {
      config.mcp.servers = { s: STDIO };
      pool.sweep();
    },
    async "when it has been idle for mcp.sessionIdleTtlMs"({ pool, config }) {
      config.mcp.sessionIdleTtlMs = 1;
      await until(() => (pool.sweep(), pool.running("chat").length === 0));
    },
  };
  for (const [cause, act] of Object.entries(causes)) {
    test(cause, async (t) => {
      const setup = setUp(t, { s: STUBBORN });
      const { pids, end } = await setup.turn();
      const started = await pids();
      await end();
      setup.pool.sweep();
      assert.equal(setup.pool.running("chat").length, 1);
      await act(setup);
      await until(() => started.every(isGone));
    });
  }

  test("when the plugin is unloaded, though not before the running turn ends", async (t) => {
    const { pool, turn } = setUp(t, { s: STUBBORN });
    const { pids, call, end } = await turn();
    const started = await pids();
    await pool.stopAll();
    assert.equal(await call("s__count"), "1");
    await end();
    await until(() => started.every(isGone));
  });

  test("when the gateway is killed", async () => {
    const script = `
      import { Connection } from "${import.meta.resolve("../../host-shim/openclaw/src/mcp/connection.ts")}";
      const connection = new Connection(${JSON.stringify(readSettings("s", STUBBORN))}, {});
      await connection.open();
      const call = async (name) => (await connection.request("tools/call", { name, arguments: {} })).content[0].text;
      console.log(JSON.parse(await call("surroundings")).pid + " " + (await call("fork")));`;
    const gateway = spawn(process.execPath, ["--input-type=module", "-e", script], { stdio: ["ignore", "pipe", 2] });
    const started = String(await once(gateway.stdout, "data"))
      .trim()
      .split(" ");
    assert.deepEqual(started.map(isGone), [false, false]);
    gateway.kill("SIGKILL");
    await until(() => started.every(isGone));
  });
});

test("a one-shot run's servers wait ten seconds for another attempt, and then end", async (t) => {
  const { pool, turn } = setUp(t, { s: STDIO });
  const { pids, end } = await turn({ oneShot: true });
  const started = await pids();
  t.mock.timers.enable({ apis: ["Date"] });
  await end();
  const runningAfter = (ms) => (t.mock.timers.tick(ms), pool.sweep(), pool.running("chat").length);
  assert.deepEqual([runningAfter(10_000), runningAfter(1)], [1, 0]);
  t.mock.timers.reset();
  await until(() => started.every(isGone));
});

test("a chat beyond the limit is refused, until another ends", async () => {
  const pool = new McpPool(() => ({}), assert.fail);
  const idle = { open: async () => {}, close: async () => {}, catalog: async () => ({ entries: [] }) };
  const request = {
    wanted: [readSettings("s", STDIO)],
    signal: new AbortController().signal,
    createConnection: () => idle,
  };
  for (let chat = 0; chat < MAX_CHATS; chat++) await pool.lease({ ...request, sessionId: `${chat}` });
  await assert.rejects(pool.lease({ ...request, sessionId: "more" }), /256 chats already have MCP servers/);
  await pool.stop("0");
  await pool.lease({ ...request, sessionId: "more" });
});

test("the declined settings are named", () => {
  const url = "https://mcp.example/";
  const servers = {
    plain: { url },
    off: { url, auth: "oauth", enabled: false },
    personal: { url, auth: "oauth", oauth: { identity: "per-requester" } },
    shared: { url, auth: "oauth" },
    profile: { url, auth: "oauth", oauth: { authProfileId: "a:b" } },
    empty: {},
  };
  const subjects = declinedMcpSettings({ mcp: { servers, apps: { enabled: true } } }).map((line) => line.split(" ")[0]);
  assert.deepEqual(subjects, ["mcp.servers.shared", "mcp.servers.empty", "mcp.apps"]);
  assert.deepEqual(declinedMcpSettings({}), []);
});

test("a staged upload has short names, unless another shares them", () => {
  const staged = (name) => `media/inbound/openclaw-staged-${"a".repeat(64)}/input-${name}`;
  const media = ["file_1.png", "file_1.pdf", "photo.png"].map((name) => ({ staged: true, path: staged(name) }));
  const expected = { "file_1.png": staged("file_1.png"), "file_1.pdf": staged("file_1.pdf") };
  assert.deepEqual(Object.fromEntries(stagedMediaPaths([...media, { path: staged("file_2.png") }])), expected);
});
