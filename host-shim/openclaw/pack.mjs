// Usage: node pack.mjs SHIM OUT.tgz [--npm FOLDER] [--git REPOSITORY]
// Packs the adapter and a shim as an OpenClaw plugin. The file and the repository hold both, so they need no registry.
// For npm they are two packages, and the plugin's is the same on every platform.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { parseArgs } from "node:util";
import { bundle } from "./bundle.mjs";
import manifest from "./package.json" with { type: "json" };
import * as platform from "./src/platform.ts";

const { positionals, values } = parseArgs({
  options: { npm: { type: "string" }, git: { type: "string" } },
  allowPositionals: true,
});
const [shim, archive] = positionals;
if (!shim || !archive) {
  console.error("usage: node pack.mjs SHIM OUT.tgz [--npm FOLDER] [--git REPOSITORY]");
  process.exit(2);
}

const read = (name) => fs.readFileSync(path.join(import.meta.dirname, name));
const json = (value) => `${JSON.stringify(value, null, 2)}\n`;

const binary = fs.readFileSync(shim);
const target = platform.targetOf(binary);
const glibc = platform.requiredGlibc(binary);

// A package is a map from paths to contents.
const licence = { LICENSE: read("../../LICENSE") };
const pluginFiles = { ...licence, ...(await bundle()), "openclaw.plugin.json": read("openclaw.plugin.json") };
const shimFiles = {
  ...licence,
  [platform.BINARY]: binary,
  [platform.PLATFORM_RECORD]: `${target}\n`,
  ...(glibc && { [platform.GLIBC_RECORD]: `${glibc}\n` }),
};
const wholePlugin = { ...pluginFiles, ...shimFiles, "package.json": json(manifest) };

/** Writes the files to a folder named `package`, as npm expects, for as long as `use` runs. */
function staged(files, use) {
  using staging = fs.mkdtempDisposableSync(path.join(os.tmpdir(), "copilot-pack-"));
  const folder = path.join(staging.path, "package");
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    fs.writeFileSync(path.join(folder, name), content, { mode: name === platform.BINARY ? 0o755 : 0o644 });
  }
  use(folder);
}

function writeArchive(files, file) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  // Without the variable, macOS's tar adds a `._` file for each one that has extended attributes.
  const env = { ...process.env, COPYFILE_DISABLE: "1" };
  staged(files, (folder) => execFileSync("tar", ["-czf", file, "-C", path.dirname(folder), "package"], { env }));
}

function writeNpmPackages(folder) {
  const { name, version, license, openclaw } = manifest;
  const shims = platform.PLATFORMS.map(platform.shimPackage);
  const plugin = {
    ...manifest,
    optionalDependencies: Object.fromEntries(shims.map((shim) => [shim, version])),
    openclaw: { ...openclaw, install: { ...openclaw.install, requiredPlatformPackages: shims } },
  };
  writeArchive({ ...pluginFiles, "package.json": json(plugin) }, path.join(folder, `${name}.tgz`));

  const [system, cpu] = target.split("-");
  const description = `The native part of ${name}, for ${target}.`;
  const native = { name: platform.shimPackage(target), version, description, license, os: [system], cpu: [cpu] };
  writeArchive({ ...shimFiles, "package.json": json(native) }, path.join(folder, `${native.name}.tgz`));
}

/** A bare repository with one commit. The builder's own git settings are left out. */
function writeRepository(repository) {
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1", GIT_DIR: path.resolve(repository) };
  const author = ["-c", `user.name=${manifest.name}`, "-c", "user.email="];
  fs.rmSync(repository, { recursive: true, force: true });
  execFileSync("git", ["init", "--quiet", "--bare", "--initial-branch", "main"], { env });
  staged(wholePlugin, (cwd) => {
    const git = (...args) => execFileSync("git", [...author, "--work-tree", ".", ...args], { cwd, env });
    git("add", "--all");
    git("commit", "--quiet", "--message", `${manifest.name} ${manifest.version} for ${target}`);
  });
}

writeArchive(wholePlugin, archive);
if (values.npm) writeNpmPackages(values.npm);
if (values.git) writeRepository(values.git);
