// Finds the chat, job or sender that a person has named, among those that have spent something.
import { CAUSE_LABELS, rowsBy, type CauseKind } from "../usage/causes.ts";
import { BadUsage } from "./run-shim.ts";
import type { AgentUsage } from "./usage.ts";

export interface Found {
  agentId: string;
  kind: CauseKind;
  id: string;
  name: string;
}

const NAMES_IN_AN_ERROR = 8;

const normalize = (text: string) => text.normalize("NFKC").trim().toLowerCase();

/** An id outranks a name, which anyone may choose. A sender's id needs no channel. */
export function findCause(agents: AgentUsage[], kinds: CauseKind[], typed: string): Found {
  const all = agents.flatMap(({ agentId, causes = [] }) =>
    kinds.flatMap((kind) => {
      // A job's own chat is found as the job.
      const isOwn = kind !== "chat" || !kinds.includes("job");
      const known = causes.filter(({ cause }) => CAUSE_LABELS[kind](cause) && (isOwn || !cause.job));
      return rowsBy(kind, known).map(({ id, name }) => ({ agentId, kind, id, name }));
    }),
  );
  const wanted = normalize(typed);
  const hasId = ({ kind, id }: Found) =>
    [id, kind === "sender" ? id.replace(/^[^:]*:/, "") : id].map(normalize).includes(wanted);
  const matches = all.some(hasId) ? all.filter(hasId) : all.filter(({ name }) => normalize(name) === wanted);
  // A direct chat has its sender's name.
  const [first, ...others] = matches.filter(({ kind }) => kind === matches[0]!.kind);
  if (first && others.every(({ id }) => id === first.id)) return first;
  const listed = (first ? matches : all)
    .slice(0, NAMES_IN_AN_ERROR)
    .map(({ id, name }) => (id === name ? id : `${name} (${id})`));
  const problem = first
    ? `${JSON.stringify(typed)} fits several, so give its id`
    : `${JSON.stringify(typed)} has no usage in these days`;
  throw new BadUsage(`${problem}${listed.length > 0 ? `. There are: ${listed.join(", ")}` : ""}`);
}
