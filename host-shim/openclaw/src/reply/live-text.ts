// Decides how much of a reply may be shown while it is still being written. An HTTP stream cannot take text back, so
// the filter only ever appends. It drops the markers whose meaning is certain, and stops at any other until the reply
// is complete and parse.ts can judge it. It reads one character at a time, so the split into deltas makes no difference.
import * as sdk from "../sdk/exports.ts";

/** A marker's text so far is compared in lower case and without spaces. */
const DIRECTIVES = ["[[reply_to_current]]", "[[audio_as_voice]]"];
const REPLY_TO_ID = /^\[\[reply_to:[^\]]*(\]\]?)?$/;
/** The beginnings of reasoning, written tool calls, model tokens, speech tags and OpenClaw's internal context. */
const HIDDEN_MARKUP = [
  ...["think", "thought", "reasoning", "internal", "final", "antthinking", "antml:", "mm:", "relevant"],
  ...["tool_", "function", "invoke", "parameter", "minimax:"],
]
  .flatMap((name) => [`<${name}`, `</${name}`])
  .concat("<|", "<｜", "[tool_call", "[tool_result", "[toolcall", "[toolresult", "[tool:", "[historicalcontext")
  .concat("[[tts", "[[/tts");
/** Written tool calls that begin a line. These are compared without dashes and underscores too. */
const CALL_LINES = [
  ...["toolcall", "toolresult", "functioncall"].flatMap((name) => [`${name}:`, `${name}=`]),
  ...["commentary", "analysis", "final"].map((channel) => `${channel}to=`),
];
const BRACKETED_CALL = /^\[[\w-]*(\](\n\{?)?)?$/;
/** OpenClaw removes lines that imitate its own reports on tools. These begin with an icon, but so do many headings. */
const TRACE_ICONS = ["📊", "🛠", "📖", "📝", "🔍", "🔎", "⚙"];
const TRACE_START_CHARS = 32;
const CONTEXT_MARKERS = ["<<<begin_openclaw", "<<<end_openclaw"];
const SILENT_TOKEN = "NO_REPLY";
/** The words of a silent reply, which a model may wrap in quotes, emphasis or JSON. */
const SILENT_OPENINGS = [SILENT_TOKEN, `ACTION${SILENT_TOKEN}`];
const MAX_SILENT_OPENING = 40;
const FENCE = /```|~~~/;
const MEDIA_PREFIX = "media:";
const PLAIN_MEDIA_LINE = /^media:[ \t]*(~?\/|\.\/|https:\/\/)\S+\s*$/i;
/** Room for the longest message id that OpenClaw accepts in a reply tag. */
const MAX_MARKER = 300;

/** Characters that may still become a marker, and where they began. */
interface Marker {
  text: string;
  startsLine: boolean;
  at: number;
}

/** "context" is hidden like any markup, and OpenClaw removes it even from code. */
type Verdict = "text" | "undecided" | "directive" | "media" | "hidden" | "context";

export class LiveText {
  #written = "";
  /** The start of a line whose Markdown does not depend on what came before it. */
  #parseFrom = 0;
  /** The last place that was found to be inside a fenced block. */
  #fencedAt?: number;
  #marker?: Marker;
  #mediaLine?: string;
  /** Whitespace is held back until text follows it. */
  #gap = "";
  #afterDirective = false;
  #startsLine = true;
  /** The start of the reply, for as long as it may be a silent one. */
  #opening?: string = "";
  #stopped = false;
  #released = "";

  /** Reads more of the reply, and returns the text that may now be appended to what the user sees. */
  push(delta: string): string {
    const at = this.#written.length;
    this.#written += delta;
    this.#readText(delta, at);
    const released = this.#released;
    this.#released = "";
    return released;
  }

  #readText(text: string, at: number) {
    for (const char of text) {
      this.#read(char, at);
      at += char.length;
    }
  }

  #read(char: string, at: number): void {
    if (this.#stopped) return;
    if (this.#mediaLine !== undefined) return this.#readMediaLine(char);
    const mayOpenMarker = this.#startsLine ? /\S/.test(char) : "[<N".includes(char);
    if (!this.#marker && !mayOpenMarker) return this.#write(char);
    const marker = (this.#marker ??= { text: "", startsLine: this.#startsLine, at });
    marker.text += char;
    const verdict = judge(marker);
    if (verdict === "undecided") return;
    this.#marker = undefined;
    if (verdict === "text" || (verdict !== "context" && this.#isInCode(marker.at))) {
      // Another marker may begin inside the one that failed, as in "[[[audio_as_voice]]".
      const [first = ""] = marker.text;
      this.#write(first);
      this.#readText(marker.text.slice(first.length), marker.at + first.length);
    } else if (verdict === "media") this.#mediaLine = marker.text;
    else if (verdict === "directive") this.#afterDirective = true;
    else this.#stopped = true;
  }

  /** OpenClaw's parser cannot resume, so it is given little text, and none while a fence cannot have closed. */
  #isInCode(at: number): boolean {
    if (this.#fencedAt !== undefined && !FENCE.test(this.#written.slice(this.#fencedAt, at))) return true;
    const before = this.#written.slice(this.#parseFrom, at);
    const line = before.slice(before.lastIndexOf("\n") + 1);
    // "x" stands for the marker. Repeating the line's backticks closes a span that is still open.
    const regions = sdk.findCodeRegions(`${before}x ${line.match(/`+/g)?.join(" ") ?? ""}`);
    const code = regions.find(({ start, end }) => start <= before.length && before.length < end);
    this.#fencedAt = code?.block && before.slice(code.start).search(FENCE) === 0 ? at : undefined;
    if (!code?.block && !/^\s/.test(line)) this.#parseFrom = at - line.length;
    return code !== undefined;
  }

  #readMediaLine(char: string) {
    if (char !== "\n") return void (this.#mediaLine += char);
    // Any other line may be prose, such as "Media: the press was there".
    this.#stopped = !PLAIN_MEDIA_LINE.test(this.#mediaLine!);
    this.#mediaLine = undefined;
  }

  #write(char: string) {
    if (/\s/.test(char)) {
      if (char === "\n") [this.#startsLine, this.#afterDirective] = [true, false];
      if (!this.#afterDirective) this.#gap += char;
      return;
    }
    const text = (this.#gap || (this.#afterDirective ? " " : "")) + char;
    [this.#gap, this.#startsLine, this.#afterDirective] = ["", false, false];
    if (this.#opening === undefined) this.#released += text;
    else this.#writeOpening(this.#opening ? this.#opening + text : withoutBlankStart(text));
  }

  #writeOpening(opening: string) {
    const words = opening.replace(/[\s\p{P}](?<!_)/gu, "").toUpperCase();
    this.#opening = opening;
    if (SILENT_OPENINGS.includes(words)) this.#stopped = true;
    else if (opening.length > MAX_SILENT_OPENING || !SILENT_OPENINGS.some((silent) => silent.startsWith(words))) {
      [this.#released, this.#opening] = [opening, undefined];
    }
  }
}

function match(markers: string[], seen: string, verdict: Verdict): Verdict | undefined {
  if (markers.includes(seen)) return verdict;
  return markers.some((marker) => marker.startsWith(seen)) ? "undecided" : undefined;
}

function judgeLineStart(text: string): Verdict | undefined {
  if (BRACKETED_CALL.test(text)) return text.endsWith("{") ? "hidden" : "undecided";
  if (TRACE_ICONS.some((icon) => text.startsWith(icon) || icon.startsWith(text))) {
    if (text.length < TRACE_START_CHARS && !text.endsWith("\n")) return "undecided";
    return sdk.sanitizeAssistantVisibleText(text) ? "text" : "hidden";
  }
  const lower = text.toLowerCase();
  const words = lower.replace(/(?<!^)[-_ ]/g, "");
  return match([MEDIA_PREFIX], lower, "media") ?? match(CALL_LINES, words, "hidden");
}

function judge({ text, startsLine }: Marker): Verdict {
  if (text.length >= MAX_MARKER) return /^\[\[\s*reply_to/i.test(text) ? "hidden" : "text";
  const lower = text.toLowerCase();
  const compact = lower.replace(/[ \t]/g, "");
  if (REPLY_TO_ID.test(compact) && !text.endsWith("\n")) {
    return compact.endsWith("]]") ? "directive" : "undecided";
  }
  return (
    match(CONTEXT_MARKERS, lower, "context") ??
    match(DIRECTIVES, compact, "directive") ??
    match(HIDDEN_MARKUP, compact, "hidden") ??
    match([SILENT_TOKEN], text, "hidden") ??
    (startsLine ? judgeLineStart(text) : undefined) ??
    // OpenClaw also removes some reply tags that are malformed.
    (compact.startsWith("[[reply_to") ? "hidden" : "text")
  );
}

/** Keeps an indentation that makes the first line a block of code. */
function withoutBlankStart(text: string): string {
  const line = text.slice(text.lastIndexOf("\n") + 1);
  return /^( {4}|\t)/.test(line) ? line : line.trimStart();
}

/**
 * Returns what `whole` adds to `shown`, or nothing if it does not continue it. Whitespace is ignored, because OpenClaw
 * tidies that of a whole reply when it removes a marker.
 */
export function continuation(shown: string, whole: string): string | undefined {
  if (whole.startsWith(shown)) return whole.slice(shown.length);
  const spaces = /\s*/y;
  let end = 0;
  for (const char of shown.replace(/\s+/g, "")) {
    spaces.lastIndex = end;
    spaces.test(whole);
    if (!whole.startsWith(char, spaces.lastIndex)) return undefined;
    end = spaces.lastIndex + char.length;
  }
  return whole.slice(end);
}
