// The protocol as the adapter uses it. Every type here is derived from the generated ones.
import type * as Wire from "./protocol.generated.ts";

export type * from "./protocol.generated.ts";

export const PROTOCOL_VERSION: Wire.Protocol["version"] = 1;
export const MAX_LINE_BYTES: Wire.Protocol["maxLineBytes"] = 33_554_432;

type Calls = Wire.Protocol["callsFromHost"];
type Callbacks = Wire.Protocol["callsFromShim"];
type Notifications = Wire.Protocol["notifications"];

export type Method = keyof Calls;
export type Params<M extends Method> = Calls[M]["params"];
export type Result<M extends Method> = Calls[M]["result"];

/** What one request in flight does with the shim's calls. Any call that it leaves out gets "method not found". */
export type Handlers = {
  [M in keyof Callbacks]?: (params: Callbacks[M]["params"]) => Promise<Callbacks[M]["result"]>;
} & {
  [M in keyof Notifications]?: (params: Notifications[M]["params"]) => void;
};

/** The adapter always gives the agent's folder, and the model as an object. */
export interface Route extends Wire.Route {
  agentDir: string;
  model: Wire.Model;
}
