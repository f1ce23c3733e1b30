// Preloaded into OpenClaw: the SDK subpaths that DROPPED_SUBPATHS lists fail to load, as if a later release had none.
import { registerHooks } from "node:module";

const dropped = process.env.DROPPED_SUBPATHS.split(" ").map((subpath) => `/dist/plugin-sdk/${subpath}.js`);

registerHooks({
  load(url, context, next) {
    if (dropped.some((file) => url.endsWith(file))) throw new Error(`Cannot find module ${url}`);
    return next(url, context);
  },
});
