// The run's model. Like a real one it knows only its request, so it makes again any call that it is not shown,
// unless a notice has accounted for that.
import { BAD_IMAGE, FILTERED, OVERFLOWS } from "../support/chat.mjs";
import { isCompaction, PNG } from "../support/inspect.mjs";
import { tagsIn } from "./chat.mjs";
import { FAULTS } from "./plan.mjs";

export const POISON = "POISON";
const FILLER = " and so on".repeat(60);
const FAILED_CALL = "Failed to execute `work` tool";
const SUMMARY = "conversation history has been summarized";

export const answerOf = (turn, number) => `{answer ${turn.id}.${number}}${FILLER}`;

/** Leaves out the runtime's own quotes: of a failed call's arguments, and of the user's messages beside a summary. */
function tagsOf(body) {
  const blocks = (body.messages ?? body.input).flatMap((item) => (Array.isArray(item.content) ? item.content : item));
  const texts = blocks.map((block) => JSON.stringify(block)).filter((text) => !text.includes(FAILED_CALL));
  const summarized = new Set(texts.filter((text) => text.includes(SUMMARY)).flatMap(tagsIn));
  const tags = texts.filter((text) => !text.includes(SUMMARY)).flatMap(tagsIn);
  // Steering that comes during a compaction is quoted, and also stays as it is.
  for (const tag of tags) if (tag.startsWith("{steer")) summarized.delete(tag);
  return [...summarized, ...tags];
}

function refusal({ api, window }, text) {
  if (text.length > window.refusesOver) return OVERFLOWS[api];
  if (text.includes(POISON)) return FILTERED;
  if (text.includes(PNG)) return BAD_IMAGE;
}

function reply(chat, tags) {
  const { turn } = chat;
  const { step, lasts } = FAULTS[turn.fault] ?? {};
  if (step && !turn.isRetry && (turn.calls++ === 0 || lasts)) return step;
  if (turn.fault === "loop") return { tools: [{ name: "no_such_tool" }] };
  const open = turn.rounds.map((round) =>
    round.filter((call) => !tags.includes(`{call ${call}}`) && !chat.isForgotten(call)),
  );
  const next = open.find((round) => round.length > 0);
  if (next) return { tools: next.map((call) => ({ name: "work", args: { value: `{call ${call}}` } })) };
  const answers = tags.filter((tag) => tag.startsWith(`{answer ${turn.id}.`)).length;
  return { pieces: answerOf(turn, answers).split(/(?<=\})/), gapMs: 2 };
}

/** The model's step for one request. `chats` are those in play, by id. */
export function answer(chats, body) {
  const [text, tags] = [JSON.stringify(body), tagsOf(body)];
  const chat = chats.get(/chat-\d+-\d+/.exec(text)?.[0]);
  const wantsSummary = isCompaction(body);
  // A request of a turn that was aborted can arrive after the next one has begun.
  const isCurrent = tags.some(
    (tag) => tag === `{prompt ${chat?.turn.id}}` || tag.startsWith(`{steer ${chat?.turn.id}.`),
  );
  if (!chat || !(wantsSummary || isCurrent)) return { text: "too late" };
  if (!wantsSummary) chat.noteRequest(tags);
  const error = refusal(chat, text);
  if (error) return { status: 400, body: error };
  return wantsSummary ? { text: [...new Set(tags)].join(" ") } : reply(chat, tags);
}
