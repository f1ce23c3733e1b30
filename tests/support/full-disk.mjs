// A disk under a world's copilotHome that a test can fill and free.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";

/** Gives the world's options with the disk in place, and sets `world.disk`. */
export function withDisk(world, options = {}) {
  const [library, flag] = ["full-disk.so", "disk-is-full"].map((name) => path.join(world.home, name));
  execFileSync("cc", ["-shared", "-fPIC", "-o", library, path.join(import.meta.dirname, "full-disk.c"), "-ldl"]);
  world.disk = { fill: () => fs.writeFileSync(flag, ""), free: () => fs.rmSync(flag, { force: true }) };
  const env = { LD_PRELOAD: library, FULL_DISK_FLAG: flag, FULL_DISK_FOLDER: world.copilotHome };
  return { ...options, env, config: { ...options.config, runtime: { env } } };
}
