// Finds the chat, job or sender that a person has named, among those that have spent something.
import { CAUSE_LABELS, rowsBy, type CauseKind } from "../usage/causes.ts";
import { BadUsage } from "./run-shim.ts";
import type { AgentUsage } from "./usage.ts";

export interface Found {
  agentId: string;
  kind: CauseKind;
  id: string;
  name: string;
  /** For a job, the chat in which it runs. */
  chat?: string;
}

const NAMES_IN_AN_ERROR = 8;

const normalize = (text: string) => text.normalize("NFKC").trim().toLowerCase();
const withoutChannel = (sender: string) => sender.replace(/^[^:]*:/, "");

/** Of each kind, the dearest come first. */
export function listCauses(agents: AgentUsage[], kinds: CauseKind[]): Found[] {
  return agents.flatMap(({ agentId, causes = [] }) =>
    kinds.flatMap((kind) => {
      // A job's own chat is found as the job.
      const isOwn = kind !== "chat" || !kinds.includes("job");
      const known = causes.filter(({ cause }) => CAUSE_LABELS[kind](cause) && (isOwn || !cause.job));
      const chatOf = (job: string) =>
        kind === "job" ? known.find(({ cause }) => cause.job === job)?.cause.chat : undefined;
      return rowsBy(kind, known).map(({ id, name }): Found => ({ agentId, kind, id, name, chat: chatOf(id) }));
    }),
  );
}

/** The facts of a cause's turns, and the name of the one that sets them apart. */
export function turnsOf({ agentId, kind, id, chat }: Found): { facts: Record<string, string>; named: string } {
  const [channel = "", ...sender] = id.split(":");
  const facts: Record<CauseKind, Record<string, string>> = {
    sender: { channel, sender: sender.join(":"), trigger: "user" },
    job: { job: id, trigger: "cron", ...(chat && { conversation: chat }) },
    chat: { conversation: id, trigger: "user" },
    trigger: { trigger: id },
  };
  return { facts: { agent: agentId, ...facts[kind] }, named: kind === "chat" ? "conversation" : kind };
}

/** The error's first line names nobody else, so a group may be shown it. */
export function findCause(agents: AgentUsage[], kinds: CauseKind[], typed: string): Found {
  const all = listCauses(agents, kinds);
  const wanted = normalize(typed);
  const hasId = ({ kind, id }: Found) =>
    [id, kind === "sender" ? withoutChannel(id) : id].map(normalize).includes(wanted);
  // An id outranks a name, which anyone may choose.
  const matches = all.some(hasId) ? all.filter(hasId) : all.filter(({ name }) => normalize(name) === wanted);
  const first = matches.find(({ kind }) => kind === "sender") ?? matches[0];
  // A direct chat has its sender's name.
  const isSame = ({ kind, id }: Found) =>
    id === first?.id ||
    (first?.kind === "sender" && kind === "chat" && id.endsWith(`:direct:${withoutChannel(first.id).toLowerCase()}`));
  if (first && matches.every(isSame)) return first;
  const listed = (first ? matches : all)
    .slice(0, NAMES_IN_AN_ERROR)
    .map(({ id, name }) => (id === name ? id : `${name} (${id})`));
  const problem = `${JSON.stringify(typed)} ${first ? "fits several, so give its id" : "has no usage in these days"}`;
  throw new BadUsage(`${problem}.${listed.length > 0 ? `\nThere are: ${listed.join(", ")}` : ""}`);
}
