// An npm registry on loopback, with one version of each package that it is given.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import workspace from "../../package.json" with { type: "json" };
import { writeFile } from "./inspect.mjs";
import { platform, root } from "./shim.mjs";

/** GitHub's own archive of the pinned runtime, which `./dev test` fetches. */
export const runtimeArchive = (target = platform) =>
  path.join(root, `.dev/fixtures/github-copilot-sdk-${target}-${workspace.devDependencies["@github/copilot-sdk"]}.tgz`);

/** Packs the folder `package` under `folder`, as npm would, and gives the archive's path. */
export function packArchive(folder) {
  const file = path.join(folder, "package.tgz");
  execFileSync("tar", ["-czf", file, "-C", folder, "package"]);
  return file;
}

/** Gives the user whose home this is an npm in `bin`, which asks the registry at `url`. */
export function provideNpm(url, home, bin = path.join(home, "bin")) {
  writeFile(path.join(home, ".npmrc"), `registry=${url}/\n`);
  fs.mkdirSync(bin, { recursive: true });
  const npm = execFileSync("/bin/sh", ["-c", "command -v npm"], { encoding: "utf8" }).trim();
  for (const [name, target] of Object.entries({ npm, node: process.execPath })) {
    fs.rmSync(path.join(bin, name), { force: true });
    fs.symlinkSync(target, path.join(bin, name));
  }
}

export async function startRegistry() {
  const [manifests, archives] = [new Map(), new Map()];
  const server = http.createServer((request, response) => {
    const route = decodeURIComponent(request.url);
    registry.asked.push(route);
    if (!archives.has(route)) return response.writeHead(manifests.has(route) ? 200 : 404).end(manifests.get(route));
    registry.downloads.push(path.basename(route));
    return registry.send(archives.get(route), response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const registry = {
    url: `http://127.0.0.1:${server.address().port}`,
    /** Every path that was asked for. */
    asked: [],
    /** The names of the archives that were asked for. */
    downloads: [],
    /** Sends an archive. A test may replace it. */
    send: (bytes, response) => response.end(bytes),
    /** Serves an archive as its package's latest version. */
    publish(file) {
      const bytes = fs.readFileSync(file);
      const manifest = JSON.parse(execFileSync("tar", ["-xzOf", file, "package/package.json"]));
      const { name, version } = manifest;
      const route = `/${name}/-/${path.basename(name)}-${version}.tgz`;
      const integrity = `sha512-${createHash("sha512").update(bytes).digest("base64")}`;
      const versions = { [version]: { ...manifest, dist: { tarball: registry.url + route, integrity } } };
      archives.set(route, bytes);
      manifests.set(`/${name}`, JSON.stringify({ name, "dist-tags": { latest: version }, versions }));
    },
    close: () => server.close().closeAllConnections(),
  };
  return registry;
}

/** A registry with these archives that ends with the test `t`. */
export async function registryFor(t, ...files) {
  const registry = await startRegistry();
  t.after(registry.close);
  files.forEach(registry.publish);
  return registry;
}
