// Takes the gate's place on an OpenClaw that lacks a part of it. Turns can then not be told apart, so while any policy is
// enforced, each of the hooks that remain refuses them all.
import type { OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import { policiesOf } from "../common/plugin-config.ts";
import type { MissingExportError } from "../sdk/missing.ts";
import { currentConfig } from "../sdk/successors.ts";
import { DISPATCH_FIRST, refuseMessage } from "./dispatch.ts";
import { cannotAsk } from "./policed-turn.ts";

const isEnforcing = () => policiesOf(currentConfig()).some(({ mode }) => mode !== "monitor");

/** Gives the text transform. */
export function closeGate(api: OpenClawPluginApi, why: MissingExportError): (text: string) => string {
  const refusal = cannotAsk(why.message);
  api.on("before_tool_call", () => (isEnforcing() ? { block: true, blockReason: refusal } : undefined));
  api.on(
    "reply_dispatch",
    ({ ctx, sendPolicy, suppressUserDelivery }, host) => {
      const prompt = (ctx.commandText ?? ctx.Body ?? "").trimStart();
      // A command is the way to mend the config, but `/btw` calls a model.
      if (!isEnforcing() || /^\/(?!btw|side)/i.test(prompt)) return undefined;
      return refuseMessage(
        host,
        sendPolicy === "allow" && !suppressUserDelivery && host.dispatcher.sendFinalReply({ text: `⚠️ ${refusal}` }),
      );
    },
    DISPATCH_FIRST,
  );
  return (text) => {
    if (isEnforcing()) throw why;
    return text;
  };
}
