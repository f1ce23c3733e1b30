// Preloaded into OpenClaw: the copilot plugin, and no other code, gets the SDK and the API that changes.mjs describes.
import fs from "node:fs";
import Module from "node:module";
import path from "node:path";
import { changeApi, changeSubpath } from "./changes.mjs";

const SDK = "openclaw/plugin-sdk/";

/** Whether a file is in the plugin's package, or in its source. */
function isOurs(file = "") {
  return ["..", "../../.."].some((up) => {
    const manifest = path.join(file, up, "openclaw.plugin.json");
    return fs.existsSync(manifest) && JSON.parse(fs.readFileSync(manifest, "utf8")).id === "copilot";
  });
}

const load = Module._load;
Module._load = function (request, parent, ...rest) {
  const real = () => load.call(this, request, parent, ...rest);
  if (request.startsWith(SDK) && isOurs(parent?.filename)) return changeSubpath(request.slice(SDK.length), real);
  if (!request.endsWith("/index.js") || !path.isAbsolute(request) || !isOurs(request)) return real();
  const plugin = real().default;
  return { default: { ...plugin, register: (api) => plugin.register(changeApi(api)) } };
};
