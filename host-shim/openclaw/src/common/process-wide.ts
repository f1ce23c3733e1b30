// OpenClaw evaluates the plugin several times in one process, so a module's own variable is not the only one.

/** The one value of this name that every copy of the plugin in the process sees. */
export function processWide<Value>(name: string, create: () => Value): Value {
  const values = globalThis as Record<symbol, Value | undefined>;
  return (values[Symbol.for(`copilot-harness.${name}`)] ??= create());
}
