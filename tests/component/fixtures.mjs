// Component files for the tests. `./dev test` builds the two variants from source.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { writeFile } from "../support/inspect.mjs";
import { embeddedComponent, root, withSection } from "../support/shim.mjs";

export const stock = embeddedComponent();
export const roguePath = path.join(root, ".dev/fixtures/rogue-guest.wasm");
export const noExecPath = path.join(root, ".dev/fixtures/no-exec.wasm");

export const tagged = (tag) => withSection(stock, tag);

export const jco = (cwd, ...args) =>
  execFileSync(process.execPath, [fs.realpathSync(path.join(root, "node_modules/.bin/jco")), ...args], { cwd });

export const save = (world, name, bytes) => writeFile(path.join(world.home, name), bytes);
