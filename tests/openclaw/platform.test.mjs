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
  requiredGlibc,
} from "../../host-shim/openclaw/src/platform.ts";

const root = fs.mkdtempSync(path.join(os.tmpdir(), "copilot-platform-"));
after(() => fs.rmSync(root, { recursive: true, force: true }));

const glibc = (version) => ({ name: "glibc", version });
const found = process.report.getReport().header.glibcVersionRuntime;
const onGlibc = { skip: !found && "this machine has no glibc" };

/** Packs a stand-in for the shim that has these strings, and returns the unpacked plugin folder. */
function pack(...strings) {
  const folder = fs.mkdtempSync(path.join(root, "pack-"));
  const [binary, archive] = [path.join(folder, "shim"), path.join(folder, "plugin.tgz")];
  fs.writeFileSync(binary, `\0${strings.join("\0")}\0`);
  execFileSync(process.execPath, [
    path.join(import.meta.dirname, "../../host-shim/openclaw/pack.mjs"),
    binary,
    archive,
  ]);
  execFileSync("tar", ["-xzf", archive, "-C", folder]);
  return path.join(folder, "package");
}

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
  assert.match(libcProblem("2.34", glibc("2.33")), /needs glibc 2\.34 or newer, .* has glibc 2\.33; .*\.\/dev build$/);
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
