// What the sections of the system prompt are written from.
import type { AttemptContext } from "../common/attempt.ts";
import type { BaseAttempt, Tool } from "../common/types.ts";
import type { Channel } from "./channel.ts";

export interface PromptInputs {
  attempt: BaseAttempt;
  context: AttemptContext;
  channel?: Channel;
  /** True for a run with one narrow job, such as a sub-agent's, which needs no guidance on chatting. */
  minimal: boolean;
  /** The names of the tools that the model can call, directly or through tool search or code mode. */
  callable: Set<string>;
  /** Returns a tool's definition if the model can call it. */
  tool(name: string): Tool | undefined;
}
