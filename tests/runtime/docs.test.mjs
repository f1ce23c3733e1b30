import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { deskFor, exited } from "../support/cli.mjs";
import { captures, configsIn, pages, read, topics } from "../support/docs.mjs";
import { assertIncludes } from "../support/inspect.mjs";
import { root } from "../support/shim.mjs";

const prose = (page) => read(page).replace(/^```.*?^```/gms, "");
const section = (page, heading) => read(page).split(`\n## ${heading}\n`)[1].split("\n## ")[0];
const firstColumn = (text) => captures(text, /^\| `([^`]+)`/gm);

for (const page of pages) {
  test(`the relative links of ${page} lead to a file and a heading`, () => {
    const anchor = (heading) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-");
    const broken = captures(prose(page), /\]\((?!https?:)([^)]+)\)/g).filter((link) => {
      const [file, fragment] = link.split("#");
      const target = file ? path.join(path.dirname(page), file) : page;
      if (!fs.existsSync(path.join(root, target))) return true;
      return fragment && !captures(prose(target), /^#+ (.*)/gm).some((heading) => anchor(heading) === fragment);
    });
    assert.deepEqual(broken, []);
  });
}

test("the README lists every page, and the pages for setting up each show a config", () => {
  assertIncludes(section("README.md", "Pages"), ...topics.map((name) => `(docs/${name})`));
  for (const page of ["README.md", "docs/configuration.md", "docs/authentication.md", "docs/byok.md"]) {
    assert.ok(configsIn(page).length > 0, page);
  }
});

test("the configuration page lists exactly the schema's keys, with its defaults", async (t) => {
  const desk = await deskFor(t);
  const leaves = ({ properties }, prefix = "") =>
    Object.entries(properties).flatMap(([name, schema]) =>
      schema.properties ? leaves(schema, `${prefix}${name}.`) : [[prefix + name, schema.default]],
    );
  const keys = leaves(JSON.parse(exited(await desk.cli(["schema"]), 0).stdout));
  const table = section("docs/configuration.md", "Keys");
  assert.deepEqual(firstColumn(table).sort(), keys.map(([key]) => key).sort());
  for (const [key, fallback] of keys) {
    if (["number", "boolean"].includes(typeof fallback)) assertIncludes(table, `| \`${key}\` | \`${fallback}\` |`);
  }
});

test("the page on faults has a row for every error code of the WIT", () => {
  const [cases] = captures(read("wit/types.wit"), /enum error-code \{(.*?)\}/gs);
  const codes = captures(cases, /^ +([a-z-]+),$/gm).map((name) => name.toUpperCase().replaceAll("-", "_"));
  const listed = firstColumn(section("docs/operating.md", "Errors"));
  assert.ok(codes.length > 0);
  assert.deepEqual(
    codes.filter((code) => !listed.includes(code)),
    [],
  );
});

test("the page of commands names every command of the binary", async (t) => {
  const desk = await deskFor(t);
  const commands = captures(exited(await desk.cli(["--help"]), 0).stdout, /^ {2}(?!help)([a-z]+) {2}/gm);
  assert.ok(commands.includes("doctor"));
  assertIncludes(read("docs/commands.md"), ...commands.map((name) => `| \`${name}`));
});
