// A certificate authority and a CONNECT proxy, for tests of TLS and of proxy settings.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import net from "node:net";
import os from "node:os";
import path from "node:path";

/** A new CA in `caFile`, and in `tls` a key and a certificate that it signed for 127.0.0.1 and `names`. */
export function createCa(names = []) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "copilot-harness-ca-"));
  const issue = (name, ...args) => {
    const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", `${name}.key`];
    const request = ["req", "-x509", "-days", "2", "-subj", `/CN=test ${name}`, "-out", `${name}.pem`];
    execFileSync("openssl", [...request, ...key, ...args], { cwd: folder, stdio: "pipe" });
  };
  const alternatives = ["IP:127.0.0.1", ...names.map((name) => `DNS:${name}`)].join(",");
  const extensions = ["-addext", `subjectAltName=${alternatives}`, "-addext", "basicConstraints=critical,CA:FALSE"];
  issue("ca");
  issue("server", "-CA", "ca.pem", "-CAkey", "ca.key", ...extensions);
  const read = (file) => fs.readFileSync(path.join(folder, file));
  return {
    caFile: path.join(folder, "ca.pem"),
    tls: { key: read("server.key"), cert: read("server.pem") },
    remove: () => fs.rmSync(folder, { recursive: true }),
  };
}

/** Tunnels each "host:port" in `routes` to that loopback port and refuses all else. `log` has every request. */
export async function startConnectProxy(routes = {}) {
  const log = [];
  const sockets = new Set();
  const record = ({ method, url, headers }) => log.push({ method, url, headers });
  const server = http.createServer((req, res) => {
    record(req);
    res.writeHead(403).end();
  });
  server.on("connect", (req, client, head) => {
    record(req);
    sockets.add(client.on("error", () => {}));
    if (!routes[req.url]) return void client.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    const upstream = net.connect(routes[req.url], "127.0.0.1", () => {
      client.write("HTTP/1.1 200 Connection established\r\n\r\n");
      upstream.write(head);
      client.pipe(upstream).pipe(client);
    });
    sockets.add(upstream.on("error", () => client.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    log,
    routes,
    close() {
      for (const socket of sockets) socket.destroy();
      server.closeAllConnections();
      server.close();
    },
  };
}
