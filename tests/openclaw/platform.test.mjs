// A machine that cannot run the packaged shim is told why, before the dynamic loader fails.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import {
  BINARY,
  libcFromReport,
  libcProblem,
  locateShim,
  PLATFORMS,
  requiredGlibc,
  targetOf,
} from "../../host-shim/openclaw/src/platform.ts";
import manifest from "../../host-shim/openclaw/package.json" with { type: "json" };
import workspace from "../../package.json" with { type: "json" };
import { platform as thisPlatform } from "../support/shim.mjs";

const root = fs.mkdtempSync(path.join(os.tmpdir(), "copilot-platform-"));
after(() => fs.rmSync(root, { recursive: true, force: true }));

const glibc = (version) => ({ name: "glibc", version });
const found = process.report.getReport().header.glibcVersionRuntime;
const onGlibc = { skip: !found && "this machine has no glibc" };

/** How a program for each platform begins. */
const HEADERS = {
  "linux-x64": "7f454c4602010100000000000000000003003e00",
  "linux-arm64": "7f454c460201010000000000000000000300b700",
  "darwin-arm64": "cffaedfe0c0000010000000002000000",
};

function unpack(archive, folder) {
  fs.mkdirSync(folder, { recursive: true });
  execFileSync("tar", ["-xzf", archive, "-C", folder, "--strip-components", "1"]);
  return folder;
}

/** Packs a stand-in for the shim that has these strings, and returns the folder of its packages. */
function packFor(platform, ...strings) {
  const folder = fs.mkdtempSync(path.join(root, "pack-"));
  const binary = Buffer.concat([Buffer.from(HEADERS[platform], "hex"), Buffer.from(`\0${strings.join("\0")}\0`)]);
  fs.writeFileSync(path.join(folder, "shim"), binary);
  const script = path.join(import.meta.dirname, "../../host-shim/openclaw/pack.mjs");
  execFileSync(process.execPath, [script, "shim", "plugin.tgz", "--npm", "."], { cwd: folder });
  return folder;
}

/** The unpacked plugin file for this machine. */
function pack(...strings) {
  const folder = packFor(thisPlatform, ...strings);
  return unpack(path.join(folder, "plugin.tgz"), path.join(folder, "plugin"));
}

for (const platform of PLATFORMS) {
  test(`a shim for ${platform} is labelled so on any machine, and the plugin from npm finds it`, () => {
    const folder = packFor(platform);
    const install = (name) => unpack(path.join(folder, `${name}.tgz`), path.join(folder, "node_modules", name));
    const manifestOf = (unpacked) => JSON.parse(fs.readFileSync(path.join(unpacked, "package.json")));
    const name = `openclaw-copilot-wasm-${platform}`;

    const plugin = install("openclaw-copilot-wasm");
    assert.throws(() => locateShim(plugin, platform), { code: "WRONG_PLATFORM", message: /is missing; install/ });
    const shim = install(name);
    assert.equal(locateShim(plugin, platform), path.join(shim, BINARY));

    const [ours, native] = [manifestOf(plugin), manifestOf(shim)];
    assert.deepEqual([`${native.os}-${native.cpu}`, ours.optionalDependencies[name]], [platform, native.version]);
    assert.ok(ours.openclaw.install.requiredPlatformPackages.includes(name));
    assert.deepEqual([ours.scripts, native.scripts, ours.dependencies], [undefined, undefined, undefined]);
    assert.throws(() => locateShim(plugin, "freebsd-x64"), /has packages for linux-x64, .* is freebsd-x64/);
  });
}

test("the manifest tells ClawHub which OpenClaw the plugin was built with", () => {
  const [{ compat, build }, tested] = [manifest.openclaw, workspace.devDependencies.openclaw];
  assert.deepEqual([build.openclawVersion, build.pluginSdkVersion], [tested, tested]);
  assert.equal(compat.pluginApi, `>=${compat.minGatewayVersion}`);
});

test("a file that is no program for a known platform is not packed", () => {
  assert.equal(targetOf(fs.readFileSync(process.execPath)), thisPlatform);
  assert.throws(() => targetOf(Buffer.from("MZ".padEnd(64))), /not a program for Linux or macOS/);
});

test("Windows is told to use WSL2, whichever package it has", () => {
  for (const pluginRoot of [pack(), root]) {
    assert.throws(() => locateShim(pluginRoot, "win32-x64"), { code: "WRONG_PLATFORM", message: /OpenClaw in WSL2$/ });
  }
});

test("a binary needs the highest glibc version that it lists", () => {
  const strings = "\0GLIBC_2.9\0GLIBC_2.34\0GLIBC_2.2.5\0GLIBC_PRIVATE\0GLIBCXX_3.4\0text about GLIBC_9.9\0";
  assert.equal(requiredGlibc(Buffer.from(strings)), "2.34");
  assert.equal(requiredGlibc(Buffer.from("\0libc.so\0")), undefined);
});

test("the same or a newer glibc is accepted, and so is a C library that cannot be identified", () => {
  for (const libc of [glibc("2.34"), glibc("2.100"), glibc("3.0"), { name: "unknown" }]) {
    assert.equal(libcProblem("2.34", libc), undefined);
  }
});

test("an older glibc is refused with both versions and the remedy", () => {
  assert.match(libcProblem("2.34", glibc("2.33")), /needs glibc 2\.34 or newer, .* has glibc 2\.33; run OpenClaw on/);
  assert.match(libcProblem("2.34", glibc("2.4")), /has glibc 2\.4;/);
});

test("musl is refused by name", () => {
  assert.match(libcProblem("2.34", { name: "musl" }), /has musl; run OpenClaw on .* with glibc 2\.34 or newer$/);
});

test("a report that names no glibc means musl only if musl is loaded", () => {
  assert.deepEqual(libcFromReport({ header: { glibcVersionRuntime: "2.31" } }), glibc("2.31"));
  assert.deepEqual(libcFromReport({ header: {}, sharedObjects: ["/lib/ld-musl-x86_64.so.1"] }), { name: "musl" });
  assert.deepEqual(libcFromReport({ header: {}, sharedObjects: [] }), { name: "unknown" });
});

test("a package that needs this machine's glibc is accepted, and one report serves every check", onGlibc, (t) => {
  const pluginRoot = pack(`GLIBC_${found}`);
  const excluded = [];
  const { getReport, excludeNetwork } = process.report;
  t.mock.method(process.report, "getReport", () => (excluded.push(process.report.excludeNetwork), getReport()));
  for (let i = 0; i < 2; i++) assert.equal(locateShim(pluginRoot), path.join(pluginRoot, BINARY));
  assert.deepEqual(excluded, [true]);
  assert.equal(process.report.excludeNetwork, excludeNetwork);
});

test("a package that needs a newer glibc than this machine's is the wrong platform", onGlibc, () => {
  const pluginRoot = pack("GLIBC_2.17", "GLIBC_2.999");
  const message = new RegExp(`needs glibc 2\\.999 or newer, but this machine has glibc ${found};`);
  assert.throws(() => locateShim(pluginRoot), { code: "WRONG_PLATFORM", message });
});

test("a package whose shim needs no glibc is accepted", () => {
  const pluginRoot = pack("libc.so");
  assert.equal(locateShim(pluginRoot), path.join(pluginRoot, BINARY));
});
