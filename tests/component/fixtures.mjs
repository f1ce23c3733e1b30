// Component files for the tests. `./dev test` builds the two variants from source.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { writeFile } from "../support/inspect.mjs";
import { embeddedComponent, root, withSection } from "../support/shim.mjs";

export const stock = embeddedComponent();
export const roguePath = path.join(root, ".dev/fixtures/rogue-guest.wasm");
export const examplePath = path.join(root, ".dev/fixtures/mistral-call-ids.wasm");

export const tagged = (tag) => withSection(stock, tag);

export const jco = (cwd, ...args) =>
  execFileSync(process.execPath, [fs.realpathSync(path.join(root, "node_modules/.bin/jco")), ...args], { cwd });

export const save = (world, name, bytes) => writeFile(path.join(world.home, name), bytes);

/** The stock component with each string replaced by another of the same length. */
export function replaced(strings) {
  const text = Object.entries(strings).reduce(
    (text, [from, to]) => text.replaceAll(from, to),
    stock.toString("latin1"),
  );
  return Buffer.from(text, "latin1");
}

/** The stock component after an edit of its text format. */
export function edited(world, edit) {
  const read = (name, encoding) => fs.readFileSync(path.join(world.home, name), encoding);
  jco(world.home, "print", save(world, "stock.wasm", stock), "-o", "stock.wat");
  jco(world.home, "parse", save(world, "edited.wat", edit(read("stock.wat", "utf8"))), "-o", "edited.wasm");
  return read("edited.wasm");
}
