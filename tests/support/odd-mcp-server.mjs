// An MCP server that says what a test tells it to, which the MCP project's own classes would refuse to send.
//
// `lists` holds the pages of each list, such as `{ tools: [page, page] }`. A cursor is a page's index, and a page with
// an `error` fails. The tool `echo` returns its arguments. Any other answers with its arguments as the whole message,
// except that over HTTP `status` and `body` make a plain response, and `cut` drops the connection.
// Run as a program, it serves stdio, with `lists` as its argument.
import { once } from "node:events";
import http from "node:http";
import readline from "node:readline";
import { json } from "node:stream/consumers";

export const ODD_SERVER = import.meta.filename;

function answer(lists, { id, method, params = {} }) {
  const reply = (fields) => ({ jsonrpc: "2.0", id, ...fields });
  if (method === "initialize") {
    const capabilities = { tools: {}, ...Object.fromEntries(Object.keys(lists).map((key) => [key, {}])) };
    const { protocolVersion } = params;
    return reply({
      result: { protocolVersion, capabilities, serverInfo: { name: "odd", version: "1" }, ...lists.hello },
    });
  }
  if (method === "ping") return reply({ result: {} });
  if (method.endsWith("/list")) {
    const page = lists[method.split("/")[0]][Number(params.cursor ?? 0)];
    return reply(page.error ? page : { result: page });
  }
  if (params.name !== "echo") return reply(params.arguments);
  return reply({ result: { content: [{ type: "text", text: JSON.stringify(params.arguments) }] } });
}

/** Serves streamable HTTP at `/json`, `/stream` and `/resumable`, and SSE at `/sse`. `seen` holds every request. */
export async function startOddServer(lists) {
  const seen = [];
  const STREAM = { "content-type": "text/event-stream", "mcp-session-id": "only" };
  // Several lines of data, and CRLF, are rare but valid.
  const event = (message) =>
    `${JSON.stringify(message, null, 1).replace(/^/gm, "data: ")}\n\n`.replaceAll("\n", "\r\n");
  let events;

  const listener = http.createServer(async (request, response) => {
    const { url, method, headers } = request;
    const message = method === "POST" ? await json(request) : {};
    seen.push({ headers, ...message });
    if (url === "/sse") return (events = response.writeHead(200, STREAM)).write("event: endpoint\ndata: /post\n\n");
    if (message.id === undefined) return response.writeHead(method === "POST" ? 202 : 405).end();
    const { status, body, cut, after, ...reply } = answer(lists, message);
    if (status) return response.writeHead(status).end(typeof body === "string" ? body : JSON.stringify(body));
    if (cut) return response.writeHead(200, STREAM).write(": wait\n\n", () => response.destroy());
    if (after) await once(listener, after);
    if (url === "/post") return response.writeHead(202).end(() => events.write(event(reply)));
    if (url !== "/json")
      return response.writeHead(200, STREAM).end((url === "/stream" ? "" : "id: 1\n") + event(reply));
    response.writeHead(200, { ...STREAM, "content-type": "application/json" }).end(JSON.stringify(reply));
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${listener.address().port}`,
    seen,
    /** Lets the calls go on that were given this name as `after`. */
    release: (name) => listener.emit(name),
    close: () => listener.close().closeAllConnections(),
  };
}

if (import.meta.main) {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const message = JSON.parse(line);
    if (message.id !== undefined) console.log(JSON.stringify(answer(JSON.parse(process.argv[2]), message)));
  }
}
