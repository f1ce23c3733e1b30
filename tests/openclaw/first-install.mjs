// The state folder that `openclaw plugins install` leaves. It is made once for a package, and each test gets a copy.
import fs from "node:fs";
import path from "node:path";
import { DatabaseSync } from "node:sqlite";
import { root, sha256 } from "../support/shim.mjs";

const CACHE = path.join(root, ".dev/cache/installs");
/** The file that names the folder in which the install ran. */
const ORIGIN = "origin";

function folderFor(archive) {
  const inputs = [archive, path.join(root, "package-lock.json"), import.meta.filename];
  return path.join(CACHE, sha256([root, ...inputs.map((file) => sha256(fs.readFileSync(file)))].join()));
}

const copy = (from, to) => fs.cpSync(from, to, { recursive: true, verbatimSymlinks: true });

/** Keeps the state of an OpenClaw that has just installed `archive`, in place of any older package's. */
export function keepInstall(archive, claw) {
  const folder = folderFor(archive);
  const draft = `${folder}.${process.pid}`;
  copy(claw.stateDir, path.join(draft, "state"));
  fs.writeFileSync(path.join(draft, ORIGIN), claw.root);
  try {
    fs.renameSync(draft, folder);
  } catch (error) {
    // Another test file was quicker.
    if (error.code !== "ENOTEMPTY") throw error;
    fs.rmSync(draft, { recursive: true });
  }
  for (const name of fs.readdirSync(CACHE)) {
    if (!name.startsWith(path.basename(folder))) fs.rmSync(path.join(CACHE, name), { recursive: true, force: true });
  }
}

/** Gives an OpenClaw the state that was kept for `archive`. False if there is none. */
export function reuseInstall(archive, claw) {
  const folder = folderFor(archive);
  if (!fs.existsSync(folder)) return false;
  copy(path.join(folder, "state"), claw.stateDir);
  // OpenClaw records absolute paths, and takes a plugin whose folder has moved for a lost one.
  const origin = fs.readFileSync(path.join(folder, ORIGIN), "utf8");
  for (const name of fs.globSync("openclaw.json*", { cwd: claw.stateDir })) {
    const file = path.join(claw.stateDir, name);
    fs.writeFileSync(file, fs.readFileSync(file, "utf8").replaceAll(origin, claw.root));
  }
  replaceInDatabase(path.join(claw.stateDir, "state/openclaw.sqlite"), origin, claw.root);
  return true;
}

function replaceInDatabase(file, old, replacement) {
  const database = new DatabaseSync(file);
  const columns = database.prepare(`
    SELECT t.name AS tableName, c.name FROM pragma_table_list t, pragma_table_info(t.name) c
    WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' AND c.type = 'TEXT'`);
  for (const { tableName, name } of columns.all()) {
    database
      .prepare(
        `UPDATE "${tableName}" SET "${name}" = replace("${name}", :old, :replacement) WHERE instr("${name}", :old)`,
      )
      .run({ old, replacement });
  }
  database.close();
}
