// Tracks Markdown's code spans and fences in streamed text. Inside them, a marker is ordinary text.

const MIN_FENCE_LENGTH = 3;

/** A run of backticks or tildes. */
interface Run {
  char: string;
  length: number;
  startsLine: boolean;
}

const isFence = ({ length, startsLine }: Run) => startsLine && length >= MIN_FENCE_LENGTH;

export class CodeTracker {
  #run?: Run;
  #opener?: Run;
  #blankLine = true;

  /** Reads a character, and returns whether it is inside code. */
  advance(char: string): boolean {
    if (this.#run && char !== this.#run.char) this.#endRun(this.#run);
    if (char === "`" || char === "~") (this.#run ??= { char, length: 0, startsLine: this.#blankLine }).length++;
    if (char === "\n" && this.#opener && !isFence(this.#opener)) this.#opener = undefined;
    this.#blankLine = char === "\n" || (this.#blankLine && (char === " " || char === "\t"));
    return this.#opener !== undefined;
  }

  #endRun(run: Run) {
    const opener = this.#opener;
    this.#run = undefined;
    if (!opener) this.#opener = isFence(run) || run.char === "`" ? run : undefined;
    else if (run.char !== opener.char) return;
    else if (isFence(opener) ? isFence(run) && run.length >= opener.length : run.length === opener.length) {
      this.#opener = undefined;
    }
  }
}
