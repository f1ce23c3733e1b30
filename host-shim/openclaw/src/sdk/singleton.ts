// OpenClaw evaluates the plugin several times in one process, so a module's own variable is not the only one.
import { resolveGlobalSingleton } from "./exports.ts";
import { BASICS, unmet } from "./missing.ts";

/** The one value of this name that every copy of the plugin sees. A plugin that can run no turn must still load. */
export const singleton = <Value>(name: string, create: () => Value): Value =>
  unmet(BASICS) ? create() : resolveGlobalSingleton(Symbol.for(`copilot-harness.${name}`), create);
