// An MCP server for tests, built on the MCP project's own classes. Run as a program, it serves stdio, and `stubborn` as
// its argument makes it ignore the end of its input and SIGTERM. `startMcpServer` serves HTTP.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { InMemoryEventStore } from "@modelcontextprotocol/sdk/examples/shared/inMemoryEventStore.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";
import { PNG } from "./inspect.mjs";

export const MCP_SERVER = import.meta.filename;

const say = (text) => ({ content: [{ type: "text", text }] });

/** `die` ends the server's process or sessions, and `cut` only its connections. */
function createServer({ die, cut, extraTools = [] }) {
  const server = new McpServer({ name: "home", version: "1" });
  const tool = (name, run, more) => server.registerTool(name, { description: `Does ${name}.`, ...more }, run);
  const takes = (shape) => ({ inputSchema: shape });
  let count = 0;

  tool("lights", ({ room }) => say(`lights on in ${room}`), takes({ room: z.string() }));
  tool("count", () => say(String(++count)));
  tool("header", ({ name }, { requestInfo }) => say(`${requestInfo.headers[name]}`), takes({ name: z.string() }));
  tool("surroundings", () => say(JSON.stringify({ pid: process.pid, cwd: process.cwd(), env: process.env })));
  tool("refuse", () => ({ ...say("the door is locked"), isError: true }));
  tool("weather", () => ({ content: [], structuredContent: { wind: 7, sky: "grey" } }), {
    outputSchema: { wind: z.number(), sky: z.string() },
  });
  tool("camera", () => ({
    content: [
      { type: "image", data: PNG, mimeType: "image/png" },
      { type: "audio", data: "AAAA", mimeType: "audio/wav" },
      { type: "resource_link", name: "Porch", uri: "home://porch" },
      { type: "resource", resource: { uri: "home://log", text: "nobody came" } },
    ],
  }));
  tool("hang", () => new Promise(() => {}));
  tool("die", () => new Promise(die));
  if (cut) {
    // The pause lets the client read the stream's first event, whose id it needs to resume.
    const stumble = ({ forGood }) => sleep(500).then(() => (forGood ? new Promise(die) : (cut(), say("back again"))));
    tool("stumble", stumble, takes({ forGood: z.boolean().optional() }));
  }
  tool("flood", ({ bytes }) => say("x".repeat(bytes)), takes({ bytes: z.number() }));
  tool("learn", () => tool("learned", () => say("new")) && say("learned"));
  tool("fork", () => say(String(spawn("/bin/sh", ["-c", "trap '' TERM; exec sleep 600"], { stdio: "ignore" }).pid)));
  for (const name of extraTools) tool(name, () => say(`this is ${name}`));

  server.registerResource("rules", "home://rules", {}, (uri) => ({ contents: [{ uri: uri.href, text: "No shoes." }] }));
  server.registerPrompt("greet", { argsSchema: { who: z.string() } }, ({ who }) => ({
    messages: [{ role: "user", content: { type: "text", text: `Greet ${who}.` } }],
  }));
  return server;
}

/** Serves streamable HTTP at `${url}/mcp` and SSE at `${url}/sse`. `tls` holds the options of an HTTPS server. */
export async function startMcpServer({ extraTools, tls, resumable, unknownSessionStatus = 404 } = {}) {
  const sessions = new Map();
  const die = () => {
    sessions.clear();
    listener.closeAllConnections();
  };
  const cut = resumable && (() => listener.closeAllConnections());
  const open = (transport) => createServer({ die, cut, extraTools }).connect(transport);

  async function serve(request, response) {
    const { pathname, searchParams } = new URL(request.url, "http://localhost");
    const id = request.headers["mcp-session-id"] ?? searchParams.get("sessionId");
    if (pathname === "/locked") return response.writeHead(401).end(`${request.headers.authorization} is wrong`);
    if (pathname === "/sse" && request.method === "GET") {
      const transport = new SSEServerTransport("/messages", response);
      sessions.set(transport.sessionId, transport);
      response.on("close", () => sessions.delete(transport.sessionId));
      return open(transport);
    }
    if (pathname === "/mcp" && !id) {
      const transport = new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        eventStore: resumable && new InMemoryEventStore(),
        onsessioninitialized: (sessionId) => sessions.set(sessionId, transport),
        onsessionclosed: (sessionId) => sessions.delete(sessionId),
      });
      await open(transport);
      return transport.handleRequest(request, response);
    }
    const transport = sessions.get(id);
    if (!transport) return response.writeHead(unknownSessionStatus).end();
    return transport[pathname === "/mcp" ? "handleRequest" : "handlePostMessage"](request, response);
  }

  const listener = (tls ? https.createServer(tls, serve) : http.createServer(serve)).listen(0, "127.0.0.1");
  await once(listener, "listening");
  const url = `${tls ? "https" : "http"}://127.0.0.1:${listener.address().port}`;
  return { url, sessions, close: () => listener.close().closeAllConnections() };
}

if (import.meta.main) {
  if (process.argv[2] === "stubborn") {
    process.on("SIGTERM", () => {});
    setInterval(() => {}, 60_000);
  }
  console.log("a banner that is not a message");
  await createServer({ die: () => process.exit(3) }).connect(new StdioServerTransport());
}
