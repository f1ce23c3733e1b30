import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import JSON5 from "json5";
import { deskFor, exited } from "../support/cli.mjs";
import { assertIncludes, tokensSeen } from "../support/inspect.mjs";
import { embeddedComponent, GITHUB_TOKEN, root, scratchEnv, sha256 } from "../support/shim.mjs";

const read = (file) => fs.readFileSync(path.join(root, file), "utf8");
const captures = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
const prose = (page) => read(page).replace(/^```.*?^```/gms, "");
const section = (page, heading) => read(page).split(`\n## ${heading}\n`)[1].split("\n## ")[0];
const firstColumn = (text) => captures(text, /^\| `([^`]+)`/gm);

const topics = fs.readdirSync(path.join(root, "docs")).filter((name) => name.endsWith(".md"));
const pages = ["README.md", ...topics.map((name) => `docs/${name}`)];
const configsIn = (page) =>
  captures(read(page), /^```json5?\n(.*?)^```/gms).filter((text) => /\b(agents|providers|plugins)"?: \{/.test(text));

/** The config with the runtime, GitHub and every provider's origin replaced by the test's own. */
function pointedAt(desk, config) {
  const typed = config.plugins?.entries?.copilot?.config ?? {};
  const origins = [];
  for (const provider of Object.values(config.models?.providers ?? {})) {
    const { origin, protocol } = new URL(provider.baseUrl);
    origins.push(origin);
    assert.ok(protocol === "https:" || typed.byok?.allowOrigins.includes(origin), `${origin} would be refused`);
    provider.baseUrl = provider.baseUrl.replace(origin, desk.model.url);
  }
  for (const origin of typed.byok?.allowOrigins ?? []) assert.ok(origins.includes(origin), `${origin} is unused`);
  const { entries } = desk.plugins({ ...typed, byok: { ...typed.byok, allowOrigins: [desk.model.url] } });
  return { ...desk.subscription(), ...config, plugins: { ...config.plugins, entries } };
}

/** Puts the embedded component where a config names a file. */
function supplyComponent(desk, config) {
  if (!config.component) return;
  const bytes = embeddedComponent(scratchEnv(desk.home));
  config.component = path.join(desk.home, "policy.wasm");
  fs.writeFileSync(config.component, bytes);
  config.componentSha256 &&= sha256(bytes);
}

for (const page of pages) {
  for (const [index, text] of configsIn(page).entries()) {
    test(`config ${index + 1} of ${page} passes doctor and runs a turn`, async (t) => {
      const desk = await deskFor(t);
      const config = pointedAt(desk, JSON5.parse(text));
      supplyComponent(desk, config.plugins.entries.copilot.config);
      desk.configure(config);
      const secrets = captures(text, /\$\{(\w+)\}/g).map((name) => [name, `secret-of-${name}`]);
      const env = { COPILOT_GITHUB_TOKEN: GITHUB_TOKEN, ...Object.fromEntries(secrets) };

      const { failures, said } = await desk.doctor([], { env });
      assert.deepEqual(failures, []);
      assertIncludes(said("route").join("\n"), "runs on copilot");
      assert.equal(exited(await desk.cli(["run", "hello"], { env }), 0).stdout, "ok\n");
      for (const [name, secret] of secrets) assert.ok(tokensSeen(desk.model.log).includes(secret), `${name} is unused`);
    });
  }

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
