// A test's side of the stand-in for OpenClaw's release of January 2027. The two share a folder.
import fs from "node:fs";
import path from "node:path";

export const VERSION = "2027.1.0-stand-in";

export function nextHost(folder) {
  const [settings, journal] = ["next-host.json", "next-host.log"].map((name) => path.join(folder, name));
  const read = (file) => (fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "");
  return {
    /** The variables that turn an OpenClaw of gateway.mjs into the stand-in. */
    envFor: ({ env }) => ({
      NEXT_HOST: folder,
      NODE_OPTIONS: `${env.NODE_OPTIONS} --import=${import.meta.resolve("./preload.mjs")}`,
    }),
    /**
     * `lacks` has further subpaths and names that are gone. `fails` has successors that reject, and `stalls` those that
     * wait until they are taken off the list. `keepsOlder` leaves the older names beside their successors, and `watched`
     * is the text on watched sessions. Whether an export exists is decided when the plugin looks it up.
     */
    set(changes) {
      fs.writeFileSync(`${settings}.new`, JSON.stringify(changes));
      fs.renameSync(`${settings}.new`, settings);
    },
    settings: () => ({ lacks: [], fails: [], stalls: [], ...JSON.parse(read(settings) || "{}") }),
    record: (line) => fs.appendFileSync(journal, `${line}\n`),
    /** Each name that was called, and each broken contract as `breach: …`. */
    journal: () => read(journal).split("\n").filter(Boolean),
  };
}
