// Everything in the adapter that depends on the operating system.
import fs from "node:fs";
import path from "node:path";

export const thisPlatform = `${process.platform}-${process.arch}`;
export const BINARY = process.platform === "win32" ? "bin/copilot-harness.exe" : "bin/copilot-harness";
export const PLATFORM_RECORD = "bin/platform";

/** The path of the packaged shim. Throws if this machine cannot run it. */
export function locateShim(pluginRoot: string): string {
  const builtFor = fs.readFileSync(path.join(pluginRoot, PLATFORM_RECORD), "utf8").trim();
  if (builtFor !== thisPlatform) {
    const message =
      `this plugin package was built for ${builtFor}, but this machine is ${thisPlatform}; ` +
      `install a package for ${thisPlatform}, or build one here with ./dev build`;
    throw Object.assign(new Error(message), { code: "WRONG_PLATFORM" });
  }
  return path.join(pluginRoot, BINARY);
}
