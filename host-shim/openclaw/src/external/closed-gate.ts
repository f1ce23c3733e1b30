// Takes the gate's place on an OpenClaw that lacks a part of it. Turns can then not be told apart, so while any policy is
// enforced, each of the hooks that remain refuses them all.
import type { OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import { isEnforced, policiesOf } from "../common/plugin-config.ts";
import type { MissingExportError } from "../sdk/missing.ts";
import { currentConfig } from "../sdk/successors.ts";
import { DISPATCH_FIRST, promptOf, refuseMessage } from "./dispatch.ts";
import { cannotAsk } from "./policed-turn.ts";

const isEnforcing = () => policiesOf(currentConfig()).some(isEnforced);

/** Gives the text transform. */
export function closeGate(api: OpenClawPluginApi, why: MissingExportError): (text: string) => string {
  const refusal = cannotAsk(why.message);
  api.on("before_tool_call", () => (isEnforcing() ? { block: true, blockReason: refusal } : undefined));
  api.on(
    "reply_dispatch",
    (event, host) => {
      const prompt = promptOf(event).trimStart();
      // A command is the way to mend the config, but `/btw` calls a model.
      return isEnforcing() && !/^\/(?!btw|side)/i.test(prompt) ? refuseMessage(event, host, refusal) : undefined;
    },
    DISPATCH_FIRST,
  );
  return (text) => {
    if (isEnforcing()) throw why;
    return text;
  };
}
