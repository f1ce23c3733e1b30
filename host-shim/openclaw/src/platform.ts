// Everything in the adapter that depends on the operating system.
import fs from "node:fs";
import path from "node:path";

export const thisPlatform = `${process.platform}-${process.arch}`;
export const BINARY = process.platform === "win32" ? "bin/copilot-harness.exe" : "bin/copilot-harness";
export const PLATFORM_RECORD = "bin/platform";
/** Holds the oldest glibc version that can run the shim. A package whose shim needs no glibc lacks this file. */
export const GLIBC_RECORD = "bin/glibc";

export type Libc = { name: "glibc"; version: string } | { name: "musl" } | { name: "unknown" };

/** The part of Node's diagnostic report that identifies the C library. */
interface Report {
  header?: { glibcVersionRuntime?: string };
  sharedObjects?: string[];
}

const compareVersions = (a: string, b: string) => a.localeCompare(b, "en", { numeric: true });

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
    `run OpenClaw on a system or container image with glibc ${required} or newer` +
    (libc.name === "glibc" ? ", or build a package here with ./dev build" : "")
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

/** Says why this machine cannot run the packaged shim, if it cannot. */
function platformProblem(pluginRoot: string): string | undefined {
  const read = (record: string) => fs.readFileSync(path.join(pluginRoot, record), "utf8").trim();
  const builtFor = read(PLATFORM_RECORD);
  if (builtFor !== thisPlatform) {
    return (
      `this plugin package was built for ${builtFor}, but this machine is ${thisPlatform}; ` +
      `install a package for ${thisPlatform}, or build one here with ./dev build`
    );
  }
  return fs.existsSync(path.join(pluginRoot, GLIBC_RECORD)) ? libcProblem(read(GLIBC_RECORD), detectLibc()) : undefined;
}

/** The path of the packaged shim. Throws if this machine cannot run it. */
export function locateShim(pluginRoot: string): string {
  const problem = platformProblem(pluginRoot);
  if (problem) throw Object.assign(new Error(problem), { code: "WRONG_PLATFORM" });
  return path.join(pluginRoot, BINARY);
}
