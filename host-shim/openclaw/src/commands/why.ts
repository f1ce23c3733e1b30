// `/copilot why`: the last things that the policies stood in the way of, and what people said to their questions.
import { userTimeZone } from "../policy/facts.ts";
import { clip, oneLine } from "../prompt/text.ts";
import * as sdk from "../sdk/exports.ts";
import type { Cause } from "../shim/protocol.ts";
import { describeOrigin } from "../usage/causes.ts";
import type { UsageSource } from "../usage/stored.ts";

const [SHOWN, MAX_WORDS_CHARS] = [10, 200];

const OUTCOMES: Record<string, string> = {
  refuse: "refused",
  deny: "denied",
  stop: "stopped",
  fault: "ended by a fault",
  approved: "approved",
  declined: "declined",
  expired: "not approved in time",
  cancelled: "not put to anyone",
};

/** The fields of the audit's records that are shown. */
interface Decision extends Record<"time" | "agent" | "policy" | "mode" | "outcome", string> {
  cause?: Cause;
  tool?: string;
  by?: string;
  reason?: string;
  notes?: string[];
}

function describe({ time, agent, policy, mode, outcome, cause = {}, tool, by, reason, notes = [] }: Decision): string {
  const when = new Date(time).toLocaleString("sv", {
    timeZone: userTimeZone(),
    dateStyle: "short",
    timeStyle: "short",
  });
  const what = `${tool ?? "the turn"} ${mode === "monitor" ? "would have been" : "was"} ${OUTCOMES[outcome]}`;
  const rule = clip([`Policy ${policy}`, ...notes].join(", "), MAX_WORDS_CHARS);
  return [
    `• ${when}, ${describeOrigin(cause) || "an unnamed chat"}, agent ${agent}: ${what}${by ? ` by ${by}` : ""}.`,
    reason ? `${rule}: ${clip(reason, MAX_WORDS_CHARS)}` : rule,
  ]
    .map(oneLine)
    .join("\n");
}

/** `whom` is an agent, or a sender's name or id. */
export async function explainDecisions({ shim, config }: UsageSource, whom: string): Promise<string> {
  const filter = whom && (sdk.listAgentIds(config).includes(whom.toLowerCase()) ? { agent: whom } : { sender: whom });
  const { records } = await shim.call("policy/log", { ...filter, outcomes: Object.keys(OUTCOMES), last: SHOWN });
  if (records.length === 0) return `No policy has refused, denied or asked anything${whom && ` of ${oneLine(whom)}`}.`;
  return [
    "The last refusals, denials and approvals, newest first:",
    ...(records as unknown as Decision[]).map(describe).reverse(),
  ].join("\n");
}
