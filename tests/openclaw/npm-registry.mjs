// An npm registry on loopback, with one version of each package that it is given.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";

/** `publish(file)` serves a tarball as its package's latest version. `asked` lists the paths that were requested. */
export async function startRegistry() {
  const [bodies, asked] = [new Map(), []];
  const server = http.createServer((request, response) => {
    const path = decodeURIComponent(request.url);
    asked.push(path);
    response.writeHead(bodies.has(path) ? 200 : 404).end(bodies.get(path) ?? "{}");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;

  function publish(file) {
    const bytes = fs.readFileSync(file);
    const manifest = JSON.parse(execFileSync("tar", ["-xzOf", file, "package/package.json"]));
    const { name, version } = manifest;
    const path = `/${name}/-/${version}.tgz`;
    const dist = { tarball: url + path, integrity: `sha512-${createHash("sha512").update(bytes).digest("base64")}` };
    const versions = { [version]: { ...manifest, dist } };
    bodies.set(path, bytes).set(`/${name}`, JSON.stringify({ name, "dist-tags": { latest: version }, versions }));
  }

  return { url, asked, publish, close: () => server.close().closeAllConnections() };
}
