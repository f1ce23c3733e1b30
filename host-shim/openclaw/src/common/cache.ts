// Maps that cannot grow without end.
import * as sdk from "../sdk/exports.ts";
import type { Config } from "./types.ts";

/** Stores a value as the most recently used, and drops the least recently used beyond `maxSize`. */
export function remember<Value>(cache: Map<string, Value>, key: string, value: Value, maxSize: number): Value {
  cache.delete(key);
  cache.set(key, value);
  sdk.pruneMapToMaxSize(cache, maxSize);
  return value;
}

/** The cache that lasts as long as this version of the config. */
export function cacheFor<Value>(caches: WeakMap<Config, Map<string, Value>>, config: Config): Map<string, Value> {
  if (!caches.has(config)) caches.set(config, new Map());
  return caches.get(config)!;
}
