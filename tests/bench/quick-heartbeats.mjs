// Preloaded into the gateway that plays a week in minutes. OpenClaw limits the heartbeats and jobs of any one minute.
import { registerHooks } from "node:module";

const LIMITS = /(?<=const DEFAULT_FLOOD_THRESHOLD = |if \(bucket\.count >= )\d+/;

registerHooks({
  load(url, context, next) {
    const loaded = next(url, context);
    if (!/\/(heartbeat-runner-scheduler|control-plane-rate-limit)-/.test(url)) return loaded;
    return { ...loaded, source: String(loaded.source).replace(LIMITS, "1e6") };
  },
});
