// Everything in the adapter that depends on the operating system.
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import manifest from "../package.json" with { type: "json" };

/** Those that have a package on npm. */
export const PLATFORMS = ["linux-x64", "linux-arm64", "darwin-arm64"];
export const shimPackage = (platform: string): string => `${manifest.name}-${platform}`;

const thisPlatform = `${process.platform}-${process.arch}`;
export const BINARY = "bin/copilot-harness";
export const PLATFORM_RECORD = "bin/platform";
/** Holds the oldest glibc version that can run the shim. A package whose shim needs no glibc lacks this file. */
export const GLIBC_RECORD = "bin/glibc";

type Libc = { name: "glibc"; version: string } | { name: "musl" } | { name: "unknown" };

/** The part of Node's diagnostic report that identifies the C library. */
interface Report {
  header?: { glibcVersionRuntime?: string };
  sharedObjects?: string[];
}

const compareVersions = (a: string, b: string) => a.localeCompare(b, "en", { numeric: true });

const ELF_MAGIC = 0x464c457f;
const ELF_TARGETS: Record<number, string> = { 0x3e: "linux-x64", 0xb7: "linux-arm64" };
const MACH_O_MAGIC = 0xfeedfacf;
const MACH_O_TARGETS: Record<number, string> = { 0x1000007: "darwin-x64", 0x100000c: "darwin-arm64" };

/** The platform that a binary's header names. */
export function targetOf(binary: Buffer): string {
  const magic = binary.readUInt32LE(0);
  const target =
    (magic === ELF_MAGIC && ELF_TARGETS[binary.readUInt16LE(18)]) ||
    (magic === MACH_O_MAGIC && MACH_O_TARGETS[binary.readUInt32LE(4)]);
  if (!target) throw new Error("the shim is not a program for Linux or macOS on x64 or arm64");
  return target;
}

/** The highest glibc version that a binary needs. ELF lists each one as a NUL-delimited string like `GLIBC_2.34`. */
export function requiredGlibc(binary: Buffer): string | undefined {
  const versions = binary.toString("latin1").match(/(?<=\0GLIBC_)\d+(?:\.\d+)+(?=\0)/g);
  return versions?.sort(compareVersions).at(-1);
}

export function libcFromReport({ header, sharedObjects = [] }: Report): Libc {
  if (header?.glibcVersionRuntime) return { name: "glibc", version: header.glibcVersionRuntime };
  return { name: sharedObjects.some((file) => /ld-musl-|libc\.musl-/.test(file)) ? "musl" : "unknown" };
}

/** Says why `libc` cannot run a shim that needs glibc `required`. An unknown library is allowed to try. */
export function libcProblem(required: string, libc: Libc): string | undefined {
  if (libc.name === "unknown") return undefined;
  if (libc.name === "glibc" && compareVersions(libc.version, required) >= 0) return undefined;
  const found = libc.name === "glibc" ? `glibc ${libc.version}` : "musl";
  return (
    `this plugin package needs glibc ${required} or newer, but this machine has ${found}; ` +
    `run OpenClaw on a system or container image with glibc ${required} or newer`
  );
}

let detectedLibc: Libc | undefined;

/** Making a report is slow, so it is done once and without the reverse DNS lookups for open sockets. */
function detectLibc(): Libc {
  if (detectedLibc) return detectedLibc;
  const report = process.report as typeof process.report & { excludeNetwork: boolean };
  const { excludeNetwork } = report;
  report.excludeNetwork = true;
  try {
    return (detectedLibc = libcFromReport(report.getReport()));
  } finally {
    report.excludeNetwork = excludeNetwork;
  }
}

const wrongPlatform = (message: string) => Object.assign(new Error(message), { code: "WRONG_PLATFORM" });

/** A plugin from a file or from git holds its shim. One from npm has it in a package for this platform. */
function findShimRoot(pluginRoot: string, platform: string): string {
  const name = shimPackage(platform);
  const libraries = createRequire(path.join(pluginRoot, "package.json")).resolve.paths(name) ?? [];
  const roots = [pluginRoot, ...libraries.map((library) => path.join(library, name))];
  const root = roots.find((folder) => fs.existsSync(path.join(folder, PLATFORM_RECORD)));
  if (root) return root;
  throw wrongPlatform(
    PLATFORMS.includes(platform)
      ? `the package ${name} is missing; install the plugin again, and let npm install optional dependencies`
      : `this plugin has packages for ${PLATFORMS.join(", ")}, but this machine is ${platform}; build one here with ./dev build`,
  );
}

/** The path of the packaged shim. Throws if this machine cannot run it. */
export function locateShim(pluginRoot: string, platform = thisPlatform): string {
  if (platform.startsWith("win32")) throw wrongPlatform("this plugin does not run on Windows; run OpenClaw in WSL2");
  const root = findShimRoot(pluginRoot, platform);
  const read = (record: string) => fs.readFileSync(path.join(root, record), "utf8").trim();
  const builtFor = read(PLATFORM_RECORD);
  if (builtFor !== platform) {
    throw wrongPlatform(
      `this plugin package was built for ${builtFor}, but this machine is ${platform}; ` +
        `install a package for ${platform}, or build one here with ./dev build`,
    );
  }
  const problem = fs.existsSync(path.join(root, GLIBC_RECORD)) && libcProblem(read(GLIBC_RECORD), detectLibc());
  if (problem) throw wrongPlatform(problem);
  return path.join(root, BINARY);
}
